/* Finds the server name in the first bytes of a TLS connection. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The ClientHello itself, and the records around it: enough for 16 KB sent a byte to a record. */
enum { HELLO_MESSAGE_MAX = 32 << 10, HELLO_BYTES_MAX = 128 << 10 };

enum { HELLO_NAME_SIZE = 256, TLS_HANDSHAKE = 22 };

enum hello_result {
	HELLO_INCOMPLETE,
	HELLO_NAMED,
	HELLO_NAMELESS,
	HELLO_NOT_TLS,
	HELLO_MALFORMED, /* also too large, or with two names, which a server might read differently */
};

/*
 * More bytes never change a result other than HELLO_INCOMPLETE. With HELLO_NAMED the name is in lower
 * case and has no final dot, but may hold any other byte; otherwise it is empty.
 */
enum hello_result hello_parse(const uint8_t *bytes, size_t length, char name[HELLO_NAME_SIZE]);
