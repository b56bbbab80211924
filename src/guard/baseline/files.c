/* The system's files: one walk from the root, in the order of an inventory. */
#include <fcntl.h>
#include <nettle/base16.h>
#include <nettle/sha2.h>
#include <string.h>

#include "common/base/text.h"
#include "guard/baseline/describe.h"
#include "guard/baseline/inventory.h"
#include "guard/baseline/scope.h"

/* A directory this far down is one fact, with a digest of all that is below it. */
enum { FOLD_DEPTH = 32, FOLD_PATH_LENGTH = 2048 };

struct files {
	const struct inventory *inventory;
	struct stream *stream;
	enum scope scope;	/* of the directory being read */
	struct sha256_ctx tree; /* while folding */
	int tree_status;
};

static bool is_deep(const struct walk *walk)
{
	return walk->depth >= FOLD_DEPTH || walk->path.length >= FOLD_PATH_LENGTH;
}

/* True for what a file gives that was removed since it was listed. */
static bool has_vanished(int status)
{
	return status == -ENOENT || status == -ESTALE;
}

static int enter(struct walk *walk, const struct walk_entry *entry)
{
	const int fd = walk_open(entry);
	const int status = fd < 0 ? fd : walk_into(walk, fd);

	return has_vanished(status) ? 0 : status;
}

static void fold_entry(struct walk *walk, struct walk_entry *entry)
{
	struct files *files = walk->context;
	struct buffer line = { 0 };
	int status = walk_stat(entry);

	if (status == 0) {
		fact_begin(&line, FACT_FILE, entry->name);
		fact_addf(&line, "depth", "%u", walk->depth);
		describe_entry(&line, entry, NULL);
		sha256_update(&files->tree, line.length + 1, (const uint8_t *)line.data);
		buffer_free(&line);
		if (S_ISDIR(entry->status.st_mode))
			status = enter(walk, entry);
	}
	if (status < 0 && !has_vanished(status))
		files->tree_status = status;
	walk->stopped = !stream_pulse(files->stream);
}

static void fold(struct walk *walk, const struct walk_entry *entry, struct buffer *line)
{
	struct files *files = walk->context;
	struct walk below = { .sorted = true, .visit = fold_entry, .context = files };
	uint8_t sum[SHA256_DIGEST_SIZE];
	char hex[2 * SHA256_DIGEST_SIZE + 1] = "";

	sha256_init(&files->tree);
	files->tree_status = 0;

	const int status = enter(&below, entry);

	buffer_free(&below.path);
	sha256_digest(&files->tree, sizeof(sum), sum);
	base16_encode_update(hex, sizeof(sum), sum);
	describe_entry(line, entry, NULL);
	fact_add(line, "tree-sha256", hex);
	if (status < 0 || files->tree_status < 0)
		describe_failure(line, status < 0 ? status : files->tree_status);
}

static void submit(struct walk *walk, struct buffer *line, int fd)
{
	const struct files *files = walk->context;
	const struct package *owner = installed_owner(&files->inventory->installed, walk->path.data);

	walk->stopped = !stream_add(files->stream, line, fd, owner ? owner->name : NULL);
}

static void record(struct walk *walk, const struct walk_entry *entry)
{
	AUTO_BUFFER struct buffer line = { 0 };
	const int fd = S_ISREG(entry->status.st_mode) ? walk_open(entry) : -1;

	if (has_vanished(fd))
		return;
	fact_begin(&line, FACT_FILE, walk->path.data);
	if (S_ISDIR(entry->status.st_mode) && is_deep(walk))
		fold(walk, entry, &line);
	else if (fd < 0 && S_ISREG(entry->status.st_mode))
		describe_failure(&line, fd);
	else if (fd < 0)
		describe_entry(&line, entry, NULL);
	submit(walk, &line, fd);
}

static void record_failure(struct walk *walk, const char *suffix, int status)
{
	AUTO_BUFFER struct buffer line = { 0 };

	fact_begin(&line, FACT_FILE, walk->path.data);
	buffer_add_text(&line, suffix);
	describe_failure(&line, status);
	submit(walk, &line, -1);
}

static void descend(struct walk *walk, const struct walk_entry *entry, enum scope scope)
{
	struct files *files = walk->context;
	const enum scope outer = files->scope;

	files->scope = scope;

	const int status = enter(walk, entry);

	files->scope = outer;
	/* Nothing below was visited, and "PATH/" comes straight after the directory's own fact. */
	if (status < 0 && scope == SCOPE_RECORD)
		record_failure(walk, "/", status);
}

static bool is_left_out(const struct inventory *inventory, const char *path)
{
	return fact_path_ignored(&inventory->ignore, path) || strlist_has(&inventory->foreign_mounts, path);
}

static void visit(struct walk *walk, struct walk_entry *entry)
{
	const struct files *files = walk->context;
	const struct account *agent = &files->inventory->agent;
	const enum scope scope = scope_of(walk->path.data, files->scope);

	if (scope == SCOPE_SKIP || is_left_out(files->inventory, walk->path.data))
		return;

	/* Most entries are these, and their status is taken once they are open. */
	const int status = scope == SCOPE_RECORD && S_ISREG(entry->status.st_mode) ? 0 : walk_stat(entry);

	if (status < 0) {
		if (scope == SCOPE_RECORD && !has_vanished(status))
			record_failure(walk, "", status);
		return;
	}

	const bool agents = entry->status.st_uid == agent->uid;

	if (scope == SCOPE_SKIM)
		walk->stopped = !stream_pulse(files->stream);
	if (scope == SCOPE_RECORD || describe_is_privileged(entry, agent->uid, agent->gid))
		record(walk, entry);
	if (S_ISDIR(entry->status.st_mode) && !is_deep(walk) && !(agents && text_equal(walk->path.data, agent->home)))
		descend(walk, entry, scope);
}

int inventory_files(const struct inventory *inventory, struct stream *stream, struct error *err)
{
	struct files files = { .inventory = inventory, .stream = stream, .scope = SCOPE_RECORD };
	struct walk walk = { .sorted = true, .visit = visit, .context = &files };
	struct buffer line = { 0 };
	const int root = open("/", O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	if (root < 0)
		return error_errno(err, "cannot open /");
	fact_begin(&line, FACT_FILE, "/");
	describe_open(&line, root, NULL);
	stream_add(stream, &line, -1, NULL);

	const int status = walk_into(&walk, root);

	buffer_free(&walk.path);
	if (status < 0)
		return error_set(err, ERROR_SYSTEM, "cannot list /: %s", strerror(-status));
	return walk.stopped ? error_set(err, ERROR_CONNECT, "the laptop has gone") : 0;
}
