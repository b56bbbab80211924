# One non-recursive build. Each part lists its own sources, templates and tests in a Makemodule.am.

AM_CPPFLAGS = -include config.h -I$(srcdir)/src -DPKGLIBDIR='"$(pkglibdir)"' \
	$(COMMON_CFLAGS) $(SETUP_CFLAGS) $(GUARD_CFLAGS) $(CMOCKA_CFLAGS)
AM_CFLAGS = -std=gnu11 -pthread -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wstrict-prototypes \
	-Wmissing-prototypes -Wwrite-strings -Wvla $(HARDENING_CFLAGS) $(WERROR_CFLAGS)
AM_LDFLAGS = $(PIE_LDFLAGS) $(HARDENING_LDFLAGS)
ARFLAGS = cr

noinst_LIBRARIES = libcommon.a libguard.a
libcommon_a_SOURCES =
libsetup_a_SOURCES =
libguard_a_SOURCES =
nodist_libsetup_a_SOURCES = embedded_policies.c
nodist_libguard_a_SOURCES = embedded_templates.c
templates =
policies =
check_PROGRAMS =
TESTS = $(check_PROGRAMS)
EXTRA_DIST = build-aux/embed $(templates) $(policies)

# What a unit test links with, unless it says otherwise.
LDADD = libsetup.a libguard.a libcommon.a $(SETUP_LIBS) $(GUARD_LIBS) $(COMMON_LIBS) $(CMOCKA_LIBS)

if SETUP
noinst_LIBRARIES += libsetup.a
bin_PROGRAMS = agentbox-setup
endif
agentbox_setup_SOURCES = src/setup/main.c
agentbox_setup_LDADD = libsetup.a libcommon.a $(SETUP_LIBS) $(COMMON_LIBS)

noinst_PROGRAMS = agentbox-guard
agentbox_guard_SOURCES = src/guard/main.c
agentbox_guard_LDFLAGS = $(HARDENING_LDFLAGS) $(GUARD_LDFLAGS)
agentbox_guard_LDADD = libguard.a libcommon.a $(GUARD_LIBS) $(COMMON_LIBS)

# The guard as it is uploaded. It is data on the laptop.
guarddir = $(pkglibdir)
guard_DATA = agentbox-guard-$(host_cpu)
agentbox-guard-$(host_cpu): agentbox-guard
	$(AM_V_GEN)$(STRIP) -o $@ agentbox-guard

# The other architecture's guard comes from a build of its own below this one, with none of this one's flags.
if CROSS_GUARD
guard_DATA += agentbox-guard-$(cross_cpu)
cross/Makefile:
	$(AM_V_GEN)$(MKDIR_P) cross && cd cross && \
	case '$(srcdir)' in /*) top='$(srcdir)' ;; *) top='../$(srcdir)' ;; esac && \
	"$$top/configure" --quiet --build=$(build) --host=$(cross_cpu)-linux-gnu --disable-setup \
		$(if $(WERROR_CFLAGS),--enable-werror) \
		CC='$(CROSS_CC)' CFLAGS=-O2 PKG_CONFIG=false \
		CPPFLAGS='-isystem $(cross_libraries)/include' LDFLAGS='-L$(cross_libraries)/lib' GUARD_LDFLAGS= \
		COMMON_CFLAGS=' ' COMMON_LIBS='-ljansson -lnettle' GUARD_CFLAGS=' ' GUARD_LIBS='-lnftnl -lmnl -levent_core'
agentbox-guard-$(cross_cpu): agentbox-guard | cross/Makefile
	$(AM_V_at)$(MAKE) -C cross $@ && cp cross/$@ $@
endif

clean-local:
	rm -rf cross

embedded_policies.c: $(policies) build-aux/embed Makefile
	$(AM_V_GEN)$(srcdir)/build-aux/embed embedded_policies $(srcdir)/policies $(policies) >$@.new && mv $@.new $@
embedded_templates.c: $(templates) build-aux/embed Makefile
	$(AM_V_GEN)$(srcdir)/build-aux/embed embedded_templates $(srcdir)/templates $(templates) >$@.new && mv $@.new $@

# Needs a build by clang with -fsanitize=fuzzer-no-link, such as the one of scripts/test.
fuzz_%: tests/fuzz/fuzz_%.c $(noinst_LIBRARIES)
	$(AM_V_CCLD)$(COMPILE) -fsanitize=fuzzer $(LDFLAGS) -o $@ $< $(LDADD)

CLEANFILES = embedded_policies.c embedded_templates.c $(guard_DATA) fuzz_*

dist_man_MANS = man/agentbox-setup.1 man/agentbox-policy.5
dist_doc_DATA = README.md LICENSE
pagesdir = $(docdir)/docs
pages_DATA = $(wildcard $(srcdir)/docs/*.md)

bashcompletiondir = $(datadir)/bash-completion/completions
dist_bashcompletion_DATA = completions/bash/agentbox-setup
zshcompletiondir = $(datadir)/zsh/site-functions
dist_zshcompletion_DATA = completions/zsh/_agentbox-setup
fishcompletiondir = $(datadir)/fish/vendor_completions.d
dist_fishcompletion_DATA = completions/fish/agentbox-setup.fish

EXTRA_DIST += .ci .clang-format .clang-tidy bench debian docs scripts tests/fuzz tests/lab

# Whole directories are copied above, with whatever was built or cached in them.
dist-hook:
	chmod -R u+w $(distdir)
	find $(distdir) -depth \( -name __pycache__ -o -name .deps -o -name .dirstamp -o -name '*.o' \) -exec rm -r {} +

include src/common/Makemodule.am
include src/common/policy/Makemodule.am
include src/setup/Makemodule.am
include src/setup/provider/Makemodule.am
include src/setup/workday/Makemodule.am
include src/guard/Makemodule.am
include src/guard/baseline/Makemodule.am
include src/guard/firewall/Makemodule.am
include src/guard/gate/Makemodule.am
include src/guard/probes/Makemodule.am
