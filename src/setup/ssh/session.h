/* One SSH connection: the host key is checked before anything of the owner's is offered. */
#pragma once

#include <stdbool.h>

#include "setup/ssh/library.h"
#include "setup/ssh/route.h"

/* Whose word on the host key counts, in falling order; with neither, known_hosts decides. */
struct trust {
	const char *fingerprint; /* --host-key, or NULL */
	const char *pin;	 /* "TYPE BASE64", or NULL */
	bool read_only;		 /* leave known_hosts as it is */
	bool accept_any; /* only inside a rebuild that this tool started, when the provider has made a new key */
};

struct session {
	ssh_session ssh;
	char *user;
	char *host_key;	 /* "TYPE BASE64" */
	char *login_key; /* the same; NULL after a password or a certificate */
	bool logged_in;
};

#define AUTO_SESSION CLEANUP(session_close)

void session_close(struct session *session);

/* --host-key and the record's pin. ERROR_USAGE if the option is no fingerprint. */
int trust_for(const struct command *command, const struct record *record, struct trust *trust, struct error *err);

/* Fails with ERROR_CONNECT or ERROR_HOST_KEY. */
int session_connect(const struct route *route, const struct trust *trust, struct session *session, struct error *err);

/* The same, but a box that has a pin gets a few seconds: sshd refuses connections while it is reloaded. */
int session_reach(const struct route *route, const struct trust *trust, struct session *session, struct error *err);

/* The SSH_AUTH_METHOD_ bits that the server offers route->user. Asking is no failed login. */
int session_methods(struct session *session, unsigned *methods, struct error *err);

struct login {
	const struct strlist *preferred; /* public keys to offer first, or NULL */
	bool only_preferred;
	bool ask_password; /* on a terminal, if no key works */
};

/* Offers one key at a time. ERROR_LOGIN if the server refuses them all, ERROR_CONNECT if it goes away. */
int session_login(struct session *session, const struct route *route, const struct login *login, struct error *err);
