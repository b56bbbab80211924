/* All that differs between the distributions that a box may run. */
#pragma once

#include "common/base/error.h"

enum { DISTRO_TITLE_SIZE = 128 };

struct distro {
	const char *id;	    /* ID in os-release */
	const char *oldest; /* the first supported VERSION_ID */
	const char *ssh_service;
	const char *ssh_socket;
	const char *pam_account; /* the account stack that every kind of login includes */
	const char *admin_group;
	const char *reboot_flag;
};

/* The row for the text of an os-release file, or ERROR_UNSUPPORTED. title may be NULL. */
int distro_match(const char *os_release, const struct distro **distro, char title[DISTRO_TITLE_SIZE],
		 struct error *err);

/* distro_match() for this box. */
int distro_detect(const struct distro **distro, char title[DISTRO_TITLE_SIZE], struct error *err);
