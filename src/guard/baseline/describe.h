/* The fields of a file's fact. Times are not among them: they prove nothing, and a restore changes them. */
#pragma once

#include "common/base/buffer.h"
#include "guard/baseline/walk.h"

enum { MD5_HEX_SIZE = 33 };

/*
 * Adds the type, mode, owner, capabilities and ACLs of an open file or directory, and a file's size and
 * digest. md5, unless NULL, gets dpkg's kind of digest of the very same bytes, or "".
 */
void describe_open(struct buffer *line, int fd, char md5[MD5_HEX_SIZE]);

/* The same for an entry that is not opened: a link, a device, a FIFO or a socket. */
void describe_unopened(struct buffer *line, const struct walk_entry *entry);

/* Whichever of the two fits an entry that has its status. */
void describe_entry(struct buffer *line, const struct walk_entry *entry, char md5[MD5_HEX_SIZE]);

/* Says that something could not be read, given a negative errno. */
void describe_failure(struct buffer *line, int status);

/* True for a program that gives whoever runs it an identity or capabilities, unless the agent could have made it. */
bool describe_is_privileged(const struct walk_entry *entry, uid_t agent, gid_t agents_group);
