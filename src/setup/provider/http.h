/*
 * One HTTP exchange that carries a bearer token. The token goes to the endpoint and nowhere else:
 * redirects are not followed, callers give paths and never addresses, and plain http is for loopback.
 */
#pragma once

#include <curl/curl.h>

#include "common/base/buffer.h"
#include "common/base/error.h"

struct http {
	CURL *curl;
	struct curl_slist *headers;
	char *endpoint;
};

enum http_outcome {
	HTTP_ANSWERED,
	HTTP_NOT_SENT, /* no byte of the request left */
	HTTP_LOST,     /* the server may have acted on it */
};

struct http_reply {
	enum http_outcome outcome;
	long status;
	int64_t retry_after_ms;
	struct buffer body;
	char failure[CURL_ERROR_SIZE];
};

/* ERROR_USAGE for an endpoint or a token that is not fit to use. */
int http_open(struct http *http, const char *endpoint, const char *token, struct error *err);
void http_close(struct http *http);

/* body is JSON text, or NULL. */
void http_exchange(struct http *http, const char *method, const char *path, const char *body, struct http_reply *reply);
void http_reply_free(struct http_reply *reply);
