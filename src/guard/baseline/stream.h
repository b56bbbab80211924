/*
 * Sends facts to the laptop in the order given, while threads on every core read the files that they
 * are about. Only a fixed window of facts is ever held. An item is a string of whole lines.
 */
#pragma once

#include "common/base/buffer.h"
#include "guard/request.h"

struct stream;

struct stream *stream_open(struct request *request);

/*
 * Queues a fact, and takes its text from line. Unless fd is negative it is taken too, and described in
 * the fact. package, unless NULL, becomes a note, and must outlive the stream. False once the laptop is gone.
 */
bool stream_add(struct stream *stream, struct buffer *line, int fd, const char *package);

/* Shows that the guard is alive, if it has been silent for long. False once the laptop is gone. */
bool stream_pulse(struct stream *stream);

/* Sends what is left, frees the stream, and returns how many facts there were. */
size_t stream_close(struct stream *stream);
