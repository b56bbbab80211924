/*
 * A cloud's JSON API. Rate limits and busy servers are waited out. A GET or a DELETE is repeated after
 * any doubt; a POST never is, since none of these APIs has an idempotency key. No body is ever shown,
 * only the code and message of an error.
 */
#pragma once

#include "common/base/json.h"
#include "setup/provider/http.h"
#include "setup/provider/pace.h"

/* What api_post() returns when the provider may or may not have acted. */
enum { API_UNKNOWN = -EINPROGRESS };

struct api_service {
	const char *title;
	const char *const *token_variables; /* the first that is set counts */
	const char *endpoint_variable;
	const char *endpoint; /* when that variable is not set */
	const char *prefix;   /* of every path */
	int page_size;
	/* Finds the code and the message in the body of an error. */
	void (*read_error)(const json_t *body, const char **code, const char **message);
	/* True if that error only means "not now". */
	bool (*is_busy)(const char *code, const char *message);
	bool (*has_next_page)(const json_t *body);
};

struct api {
	const struct api_service *service;
	const struct patience *patience;
	struct http http;
	char *token;
};

/* Takes the token out of the environment, so that no child inherits it. ERROR_USAGE without one. */
int api_open(struct api *api, const struct api_service *service, const struct patience *patience, struct error *err);
/* Takes an all-zero one too. */
void api_close(struct api *api);

/* All of these give -ENOENT for "not found". reply may be NULL; the reference to body is taken. */
int api_get(struct api *api, const char *path, json_t **reply, struct error *err);
int api_post(struct api *api, const char *path, json_t *body, json_t **reply, struct error *err);
int api_delete(struct api *api, const char *path, struct error *err);

/* The arrays called member on all pages, as one. Pages are counted: no address in a reply is followed. */
int api_list(struct api *api, const char *path, const char *member, json_t **items, struct error *err);

/* An object's "id", which may be a number or a string of digits; 0 if it is neither. */
json_int_t api_id(const json_t *object);
