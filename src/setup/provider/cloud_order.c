/*
 * Ordering a server, a snapshot or a wipe exactly once, from APIs that have no idempotency key.
 *
 * The record says "sent" before the request leaves. If no answer is recorded, the request may still
 * have arrived, so its effect is looked for: a server with our random tag, or an action of that kind
 * that is newer than the newest from before. It is sent again only when that has stayed absent for as
 * long as the provider's lists can lag.
 */
#include "common/base/alloc.h"
#include "common/base/clock.h"
#include "common/base/text.h"
#include "setup/output.h"
#include "setup/provider/cloud.h"
#include "setup/provider/operation.h"

enum { SENDS_MAX = 3 };

static const char *const deed_words[] = {
	[DEED_CREATE] = "the new server",
	[DEED_SNAPSHOT] = "the snapshot",
	[DEED_REBUILD] = "the provider to replace the disk",
};

static int list_actions(struct hosting *hosting, json_t **actions, struct error *err)
{
	AUTO_FREE char *path = cloud_server_path(hosting, "/actions");

	return api_list(&hosting->api, path, "actions", actions, err);
}

static bool action_does(const struct cloud *cloud, const json_t *action, enum cloud_deed deed)
{
	return text_equal(json_get_string(action, cloud->action_member), cloud->deeds[deed].action);
}

/* 1 if it is done, 0 if it goes on, or the provider's reason for its failure. */
static int action_result(const struct cloud *cloud, const json_t *action, struct error *err)
{
	const char *status = json_get_string(action, "status");
	const char *reason = json_get_string(json_object_get(action, "error"), "message");

	if (!text_equal(status, cloud->action_failed))
		return text_equal(status, cloud->action_done);
	return error_set(err, ERROR_PROVIDER, "%s's action %lld (%s) failed: %s", cloud->service.title, api_id(action),
			 json_get_string(action, cloud->action_member), *reason ? reason : "no reason was given");
}

/* The id of the server's newest action that does the deed; 0 if there is none. */
static int newest_action(struct hosting *hosting, enum cloud_deed deed, json_int_t *newest, struct error *err)
{
	AUTO_JSON json_t *actions = NULL;
	json_t *action = NULL;
	size_t i = 0;

	if (list_actions(hosting, &actions, err) < 0)
		return -EINVAL;
	*newest = 0;
	json_array_foreach(actions, i, action)
		if (action_does(hosting->provider->cloud, action, deed) && api_id(action) > *newest)
			*newest = api_id(action);
	return 0;
}

static int tagged_server(struct hosting *hosting, json_int_t *id, struct error *err)
{
	const struct cloud *cloud = hosting->provider->cloud;
	AUTO_FREE char *path =
		xasprintf("/%s?%s%s", cloud->servers, cloud->tag_query, json_get_string(hosting->state, "tag"));
	AUTO_JSON json_t *servers = NULL;

	if (api_list(&hosting->api, path, cloud->servers, &servers, err) < 0)
		return -EINVAL;
	if (json_array_size(servers) > 1)
		return error_set(err, ERROR_PROVIDER, "%zu servers have the tag %s; delete the spare ones in the panel",
				 json_array_size(servers), json_get_string(hosting->state, "tag"));
	*id = api_id(json_array_get(servers, 0));
	return 0;
}

static json_int_t receipt(const struct hosting *hosting, enum cloud_deed deed)
{
	if (deed == DEED_CREATE)
		return json_get_integer(hosting->state, "server");
	return json_get_integer(hosting->operation, "action");
}

static int note_receipt(struct hosting *hosting, enum cloud_deed deed, json_int_t id, struct error *err)
{
	if (deed != DEED_CREATE)
		return operation_note(hosting, "action", json_integer(id), err);
	json_object_set_new(hosting->state, "server", json_integer(id));
	return record_save(hosting->record, err);
}

/* 1 once the order's effect is found and noted, 0 if it had time to show and did not. */
static int look_for_effect(struct hosting *hosting, enum cloud_deed deed, struct error *err)
{
	struct pace pace = { .patience = &hosting->patience, .what = "a sign of the request that got no answer" };
	const int64_t settled = clock_ms() + hosting_polls(hosting, CLOUD_SETTLE_POLLS);

	while (receipt(hosting, deed) == 0) {
		const bool last = clock_left(settled) == 0;
		json_int_t id = 0;

		if ((deed == DEED_CREATE ? tagged_server(hosting, &id, err) : newest_action(hosting, deed, &id, err)) <
		    0)
			return -EINVAL;
		if (id > json_get_integer(hosting->operation, "after"))
			return note_receipt(hosting, deed, id, err) < 0 ? -EIO : 1;
		if (last)
			return 0;
		if (pace_pause(&pace, err) < 0)
			return -ETIMEDOUT;
	}
	return 1;
}

int cloud_await_gone(struct hosting *hosting, int polls, struct error *err)
{
	struct pace pace = { .patience = &hosting->patience, .what = "the server to be deleted" };
	const int64_t settled = clock_ms() + hosting_polls(hosting, polls);
	AUTO_FREE char *path = cloud_server_path(hosting, "");

	for (;;) {
		AUTO_JSON json_t *reply = NULL;
		const int status = api_get(&hosting->api, path, &reply, err);
		const json_t *server = json_object_get(reply, hosting->provider->cloud->server);

		if (status < 0)
			return status == -ENOENT ? 1 : status;
		if (clock_left(settled) == 0 && !json_get_bool(server, "locked") &&
		    !text_equal(json_get_string(server, "status"), "deleting"))
			return 0;
		if (pace_pause(&pace, err) < 0)
			return -ETIMEDOUT;
	}
}

int cloud_arrived(struct hosting *hosting, struct error *err)
{
	if (operation_is(hosting, "create"))
		return look_for_effect(hosting, DEED_CREATE, err);
	if (operation_is(hosting, "destroy"))
		return cloud_await_gone(hosting, CLOUD_SETTLE_POLLS, err);
	return look_for_effect(hosting, operation_is(hosting, "snapshot") ? DEED_SNAPSHOT : DEED_REBUILD, err);
}

/* 1 if the order is known to have arrived, 0 if it is known not to have. */
static int send_order(struct hosting *hosting, enum cloud_deed deed, json_t *body, struct error *err)
{
	const struct cloud *cloud = hosting->provider->cloud;
	AUTO_FREE char *path = deed == DEED_CREATE ? xasprintf("/%s", cloud->servers)
						   : cloud_server_path(hosting, cloud->deeds[deed].path);
	AUTO_JSON json_t *reply = NULL;

	if (operation_sending(hosting, err) < 0)
		return -EIO;

	const int status = api_post(&hosting->api, path, json_incref(body), &reply, err);
	const json_int_t id = api_id(json_object_get(reply, deed == DEED_CREATE ? cloud->server : "action"));

	if (status < 0 && status != API_UNKNOWN) {
		operation_unsend(hosting);
		return status;
	}
	if (id > 0)
		return note_receipt(hosting, deed, id, err) < 0 ? -EIO : 1;
	if (status == 0)
		error_format(err, ERROR_PROVIDER, "%s answered without an id", cloud->service.title);
	output_progress("%s", err->message);
	return look_for_effect(hosting, deed, err);
}

static int place_order(struct hosting *hosting, enum cloud_deed deed, json_t *body, struct error *err)
{
	json_int_t after = 0;
	int arrived = 0;

	if (deed != DEED_CREATE && newest_action(hosting, deed, &after, err) < 0)
		return -EINVAL;
	json_object_set_new(hosting->operation, "after", json_integer(after));
	for (int sends = 0; arrived == 0 && sends < SENDS_MAX; sends++)
		arrived = send_order(hosting, deed, body, err);
	return arrived > 0 ? 0 : -EINVAL;
}

static int await_action(struct hosting *hosting, enum cloud_deed deed, struct error *err)
{
	struct pace pace = { .patience = &hosting->patience, .what = deed_words[deed] };
	AUTO_FREE char *path = xasprintf("/actions/%lld", receipt(hosting, deed));
	int result = 0;

	while (result == 0) {
		AUTO_JSON json_t *reply = NULL;

		if (api_get(&hosting->api, path, &reply, err) < 0)
			return -EINVAL;
		result = action_result(hosting->provider->cloud, json_object_get(reply, "action"), err);
		if (result == 0 && pace_pause(&pace, err) < 0)
			return -ETIMEDOUT;
	}
	if (result > 0)
		return 0;
	operation_unsend(hosting);
	return result;
}

static int creation_result(struct hosting *hosting, struct error *err)
{
	const struct cloud *cloud = hosting->provider->cloud;
	AUTO_JSON json_t *actions = NULL;
	json_t *action = NULL;
	size_t i = 0;
	bool busy = false;

	if (list_actions(hosting, &actions, err) < 0)
		return -EINVAL;
	json_array_foreach(actions, i, action) {
		const int result = action_result(cloud, action, err);

		if (result < 0 && action_does(cloud, action, DEED_CREATE)) {
			err->code = ERROR_REFUSED;
			error_append(err, "Clear up with \"agentbox-setup destroy %s\"", hosting->record->name);
			return result;
		}
		busy = busy || result == 0;
	}
	return !busy;
}

int cloud_order(struct hosting *hosting, enum cloud_deed deed, json_t *body, struct error *err)
{
	AUTO_JSON json_t *owned = body;
	struct pace pace = { .patience = &hosting->patience, .what = deed_words[deed] };
	int done = 0;

	if (receipt(hosting, deed) == 0 && place_order(hosting, deed, owned, err) < 0)
		return -EINVAL;
	if (deed != DEED_CREATE)
		return await_action(hosting, deed, err);
	while ((done = creation_result(hosting, err)) == 0)
		if (pace_pause(&pace, err) < 0)
			return -ETIMEDOUT;
	return done < 0 ? done : 0;
}
