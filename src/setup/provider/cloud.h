/* What the clouds have in common. A struct cloud holds the paths, words and bodies in which they differ. */
#pragma once

#include "setup/provider/provider.h"

enum cloud_deed { DEED_CREATE, DEED_SNAPSHOT, DEED_REBUILD, DEED_POWER_ON, DEED_COUNT };

/* What is read from the provider's object for a server. */
struct cloud_server {
	struct strlist addresses; /* public ones, the best first */
	struct strlist attached;  /* what is billed apart, and outlives the server */
	const char *image;	  /* the name of a stock image, or "" */
};

struct cloud {
	struct api_service service;
	const char *image; /* defaults for create */
	const char *size;
	const char *region;

	const char *servers; /* the last part of the path, and the member that holds a list */
	const char *server;  /* the member that holds one */
	const char *tag_query;
	const char *running; /* a server's status */
	const char *keys_path;
	const char *snapshots; /* as servers */
	const char *snapshots_query;
	const char *snapshot_name; /* the member that holds it */
	const char *action_member; /* that says what an action does */
	const char *action_done;
	const char *action_failed;
	struct {
		const char *action; /* the value of action_member */
		const char *path;   /* below the server's */
	} deeds[DEED_COUNT];

	json_t *(*create_body)(const struct hosting *hosting, const char *user_data, json_t *key_ids);
	json_t *(*snapshot_body)(const json_t *snapshot);
	/* Takes the reference to image, which is an id or a name. */
	json_t *(*rebuild_body)(json_t *image, const char *user_data);
	json_t *(*power_on_body)(void);
	void (*describe)(const json_t *object, struct cloud_server *server);
	/* The id of the account's key with this MD5 fingerprint, or 0. */
	int (*find_key)(struct api *api, const char *fingerprint, json_int_t *id, struct error *err);
	/* The id of the server that a snapshot was taken of. */
	json_int_t (*snapshot_source)(const json_t *snapshot);
};

extern const char *const cloud_options[];

int cloud_plan(struct hosting *hosting, struct error *err);
int cloud_create(struct hosting *hosting, const struct first_boot *boot, struct error *err);
int cloud_start(struct hosting *hosting, struct error *err);
int cloud_link(struct hosting *hosting, const struct strlist *addresses, struct error *err);
int cloud_arrived(struct hosting *hosting, struct error *err);
int cloud_snapshot(struct hosting *hosting, json_t *snapshot, struct error *err);
int cloud_has_snapshot(struct hosting *hosting, const char *id, struct error *err);
int cloud_restore(struct hosting *hosting, const json_t *snapshot, const struct first_boot *boot, struct error *err);
int cloud_replace_keys(struct hosting *hosting, const char *key, const struct strlist *retired, struct error *err);
int cloud_destroy(struct hosting *hosting, bool keep_snapshots, struct strlist *billed, struct error *err);

#define CLOUD_PROVIDER(provider_name, description)                                                              \
	{                                                                                                       \
		.name = (provider_name), .cloud = &(description), .options = cloud_options, .plan = cloud_plan, \
		.create = cloud_create, .start = cloud_start, .link = cloud_link, .arrived = cloud_arrived,     \
		.snapshot = cloud_snapshot, .has_snapshot = cloud_has_snapshot, .restore = cloud_restore,       \
		.replace_keys = cloud_replace_keys, .destroy = cloud_destroy,                                   \
	}

/* The path of the recorded server with something after it, for the caller to free. */
char *cloud_server_path(const struct hosting *hosting, const char *rest);

/*
 * Has the provider do the operation's one irreversible deed, once however often this is called and
 * killed, and waits for it. Takes the reference to body.
 */
int cloud_order(struct hosting *hosting, enum cloud_deed deed, json_t *body, struct error *err);

/* 1 as soon as the server is gone; 0 if it is still there, and idle, after so many polls. */
int cloud_await_gone(struct hosting *hosting, int polls, struct error *err);

/* Adds the key's id in the account to ids, and uploads the key first if need be. */
int cloud_add_key(struct hosting *hosting, const char *key, json_t *ids, struct error *err);

/* How many polls a provider's lists may take to show what it may have accepted, and what it says that it has. */
enum { CLOUD_SETTLE_POLLS = 10, CLOUD_PATIENT_POLLS = 40 };
