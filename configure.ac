AC_PREREQ([2.69])
AC_INIT([agentbox], [0.1.0])
AC_CONFIG_SRCDIR([src/setup/main.c])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB
AC_CHECK_TOOL([STRIP], [strip])

PKG_CHECK_MODULES([COMMON], [jansson >= 2.13 nettle])
PKG_CHECK_MODULES([SETUP], [libssh >= 0.9 libconfig libcurl])
PKG_CHECK_MODULES([GUARD], [libnftnl libmnl libevent_core])
PKG_CHECK_MODULES([CMOCKA], [cmocka])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

AC_ARG_VAR([GUARD_LDFLAGS], [linker flags for the guard, such as -L for a libmnl.a])
AC_MSG_CHECKING([whether the guard can be linked statically])
saved_ldflags=$LDFLAGS saved_libs=$LIBS
LDFLAGS="$LDFLAGS $GUARD_LDFLAGS -static-pie" LIBS="$GUARD_LIBS $COMMON_LIBS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([])], [static=yes], [static=no])
LDFLAGS=$saved_ldflags LIBS=$saved_libs
AC_MSG_RESULT([$static])
AS_IF([test "$static" = yes], [GUARD_LDFLAGS="$GUARD_LDFLAGS -static-pie"],
	[AC_MSG_WARN([the guard will be linked dynamically, and runs only on a box that has its libraries])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
