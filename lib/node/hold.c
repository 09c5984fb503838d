/* A hold's file. The next release must be able to read it, so keys may only be added. */
#include "node/hold.h"

#include <sys/file.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "node/state-file.h"

#define LOCK_MS 3000
#define LOCK_POLL_MS 5
#define WHAT_LOCK "cannot take a lock in /run"

static const char *const phases[] = { "", "holding", "sending", "abandoned" };
static const char *const kinds[] = { "process", "loop", "container" };

int pnr_hold_lock(struct pnr_error *err)
{
	pnr_deadline deadline = pnr_deadline_in(LOCK_MS);
	int fd = pnr_runtime_lock_open("holds");

	if (fd < 0)
		return pnr_fail_errno(err, fd, WHAT_LOCK);
	while (flock(fd, LOCK_EX | LOCK_NB) < 0) {
		if (pnr_expired(deadline)) {
			close(fd);
			return pnr_fail(err, EBUSY, PNR_E_BUSY, WHAT_LOCK,
					"another process keeps it", "run the same command again");
		}
		pnr_sleep_until(pnr_deadline_in(LOCK_POLL_MS));
	}
	return fd;
}

static unsigned index_of(const char *const names[], unsigned count, const char *name)
{
	while (--count && !pnr_equal(names[count], name))
		;
	return count;
}

static json_object *describe_mount(const struct pnr_held_mount *mount)
{
	json_object *saved = json_object_new_object();

	pnr_json_set_string(saved, "id", mount->id);
	pnr_json_set(saved, "path", json_object_new_string(mount->path));
	pnr_json_set_int(saved, "device", (int64_t)mount->superblock.device);
	pnr_json_set_int(saved, "instance", (int64_t)mount->superblock.instance);
	return saved;
}

static void read_mount(json_object *saved, struct pnr_held_mount *ret)
{
	PNR_COPY(ret->id, pnr_json_string(saved, "id"));
	PNR_COPY(ret->path, pnr_json_string(saved, "path"));
	ret->superblock.device = pnr_json_int(saved, "device");
	ret->superblock.instance = pnr_json_int(saved, "instance");
}

static json_object *describe_writer(const struct pnr_writer *writer)
{
	json_object *saved = json_object_new_object();

	pnr_json_set_string(saved, "kind", kinds[writer->user.kind]);
	pnr_json_set_int(saved, "vmid", writer->user.vmid);
	pnr_json_set_int(saved, "number", writer->user.number);
	pnr_json_set_int(saved, "instance", (int64_t)writer->user.instance);
	pnr_json_set_int(saved, "device", (int64_t)writer->user.device);
	pnr_json_set_bool(saved, "ended", writer->has_ended);
	if (writer->has_stamp)
		pnr_json_set_int(saved, "stamp", writer->stamp);
	pnr_json_set_string(saved, "left_for", writer->left_for);
	pnr_json_set_bool(saved, "released", writer->is_released);
	pnr_json_set_bool(saved, "suspect", writer->is_suspect);
	return saved;
}

static void read_writer(json_object *saved, struct pnr_writer *ret)
{
	ret->user = (struct pnr_disk_user){
		index_of(kinds, PNR_COUNT(kinds), pnr_json_string(saved, "kind")),
		pnr_json_int(saved, "vmid"),
		pnr_json_int(saved, "number"),
		pnr_json_int(saved, "instance"),
		pnr_json_int(saved, "device"),
		true,
	};
	ret->has_ended = pnr_json_bool(saved, "ended");
	ret->has_stamp = pnr_json_get(saved, "stamp");
	ret->stamp = pnr_json_int(saved, "stamp");
	PNR_COPY(ret->left_for, pnr_json_string(saved, "left_for"));
	ret->is_released = pnr_json_bool(saved, "released");
	ret->is_suspect = pnr_json_bool(saved, "suspect");
}

static json_object *describe(const struct pnr_hold *hold)
{
	json_object *saved = json_object_new_object();

	pnr_json_set_string(saved, "phase", phases[hold->phase]);
	pnr_json_set_string(saved, "group", hold->group);
	pnr_json_set_int(saved, "began", hold->began);
	pnr_json_set_string(saved, "fenced", hold->fenced);
	pnr_json_set_bool(saved, "writers_listed", hold->has_writers_listed);
	pnr_json_set_bool(saved, "sealed", hold->is_sealed);
	pnr_json_set_bool(saved, "dead", hold->is_dead);
	pnr_json_set_bool(saved, "has_path", hold->has_path);
	pnr_json_set_error(saved, "silence", &hold->silence);
	pnr_json_set_string(saved, "weakness", hold->weakness);
	pnr_json_set_string(saved, "bystanders", hold->bystanders);
	pnr_json_set_string(saved, "holders", hold->holders);

	json_object *mounts = pnr_json_set(saved, "mounts", json_object_new_array());
	json_object *writers = pnr_json_set(saved, "writers", json_object_new_array());

	PNR_EACH(mount, &hold->mounts)
		pnr_json_append(mounts, describe_mount(mount));
	PNR_EACH(writer, &hold->writers)
		pnr_json_append(writers, describe_writer(writer));
	return saved;
}

static bool read_lists(json_object *saved, struct pnr_hold *ret)
{
	PNR_JSON_EACH(item, pnr_json_get(saved, "mounts")) {
		struct pnr_held_mount *mount = PNR_APPEND(&ret->mounts);

		if (!mount)
			return false;
		read_mount(item, mount);
	}
	PNR_JSON_EACH(item, pnr_json_get(saved, "writers")) {
		struct pnr_writer *writer = PNR_APPEND(&ret->writers);

		if (!writer)
			return false;
		read_writer(item, writer);
	}
	return true;
}

bool pnr_hold_load(const struct pnr_ctx *ctx, const char *id, struct pnr_hold *hold)
{
	PNR_AUTO(json) json_object *saved = pnr_state_file_load(ctx, id, PNR_HOLD_STATE);
	struct pnr_hold found = {
		index_of(phases, PNR_COUNT(phases), pnr_json_string(saved, "phase")),
		.began = pnr_json_int(saved, "began"),
		.has_writers_listed = pnr_json_bool(saved, "writers_listed"),
		.is_sealed = pnr_json_bool(saved, "sealed"),
		.is_dead = pnr_json_bool(saved, "dead"),
		.has_path = pnr_json_bool(saved, "has_path"),
	};

	if (!found.phase || !read_lists(saved, &found)) {
		pnr_drop_hold(&found);
		return false;
	}
	PNR_COPY(found.group, pnr_json_string(saved, "group"));
	PNR_COPY(found.fenced, pnr_json_string(saved, "fenced"));
	pnr_json_error(saved, "silence", &found.silence);
	PNR_COPY(found.weakness, pnr_json_string(saved, "weakness"));
	PNR_COPY(found.bystanders, pnr_json_string(saved, "bystanders"));
	PNR_COPY(found.holders, pnr_json_string(saved, "holders"));
	pnr_drop_hold(hold);
	*hold = found;
	return true;
}

static int save_copy(const struct pnr_ctx *ctx, const char *id, json_object *wanted)
{
	PNR_AUTO(json) json_object *found = pnr_state_file_load(ctx, id, PNR_HOLD_STATE);
	int r = wanted && !json_object_equal(found, wanted)
			? pnr_state_file_save(ctx, id, PNR_HOLD_STATE, wanted)
			: 0;

	if (r < 0 || !wanted)
		pnr_state_file_remove(ctx, id, PNR_HOLD_STATE);
	return r;
}

int pnr_hold_save(const struct pnr_ctx *ctx, const struct pnr_hold *hold)
{
	PNR_AUTO(json) json_object *saved = hold->phase ? describe(hold) : NULL;
	int r = 0;

	PNR_EACH(mount, &hold->mounts)
		if (mount->id[0])
			r = save_copy(ctx, mount->id, saved) ?: r;
	return r;
}

void pnr_drop_hold(struct pnr_hold *hold)
{
	free(hold->mounts.items);
	free(hold->writers.items);
	*hold = (struct pnr_hold){ 0 };
}

struct pnr_paths pnr_holds_list(void)
{
	struct pnr_paths files = pnr_glob(PNR_RUNTIME_FOLDER "/*." PNR_HOLD_STATE);

	PNR_EACH(file, &files) {
		const char *name = basename(*file);

		*strrchr(*file, '.') = '\0';
		memmove(*file, name, strlen(name) + 1);
	}
	return files;
}

bool pnr_holds_fence(const char *address)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };
	PNR_AUTO(paths) struct pnr_paths ids = pnr_holds_list();

	PNR_EACH(id, &ids)
		if (pnr_hold_load(&(struct pnr_ctx){ 0 }, *id, &hold) &&
		    pnr_list_has(hold.fenced, address))
			return true;
	return false;
}

bool pnr_hold_has_suspects(const struct pnr_hold *hold)
{
	PNR_EACH(writer, &hold->writers)
		if (writer->is_suspect)
			return true;
	return false;
}

bool pnr_hold_can_discard(const struct pnr_ctx *ctx, const struct pnr_hold *hold)
{
	PNR_EACH(mount, &hold->mounts)
		if (pnr_superblock_exists(ctx, &mount->superblock) &&
		    !pnr_superblock_can_shut_down(ctx, mount->superblock.device))
			return false;
	return true;
}
