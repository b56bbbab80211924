/* Looking at strings, and keeping other people's strings from meaning anything. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

/* Cuts white space from both ends in place, and returns the new start. */
char *text_trim(char *text);

/* Reads plain decimal digits, and nothing else, up to max. */
bool text_to_number(const char *text, unsigned long long max, unsigned long long *number);

/*
 * Valid UTF-8 on one line that a terminal only displays: control characters, invalid bytes and
 * characters that reorder or hide text become \xNN. Escaping twice changes nothing more.
 */
char *text_printable(const char *text);

/* As text_printable(), but a backslash is escaped too, so that text_decode() gives back the bytes. */
char *text_encode(const char *bytes, size_t length);
char *text_decode(const char *encoded);

/* One word for a POSIX shell, fish or csh. Every word of a remote command line goes through this. */
char *text_shell_quote(const char *word);

/* A NULL-terminated list of words, each quoted, as one command line. */
char *text_shell_line(const char *const *words);
