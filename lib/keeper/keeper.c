#include "keeper/keeper.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "fstab-gen/entry.h"
#include "host/systemd.h"
#include "host/underlying-dir.h"
#include "node/guard.h"
#include "node/node.h"
#include "node/stanza.h"
#include "node/state-file.h"

/*
 * The keeper runs for months, so whatever needs much memory, or /etc/pve, which can block, is done
 * in a child.
 */
#define READ_MS 5000
#define FOLDERS_MS 2000
#define FOLDERS_PERIOD_MS 60000
#define USUAL_FOLDERS "images,private,dump,template/iso,template/cache,snippets,import"

struct reading {
	const struct pnr_ctx *ctx;
	struct pnr_storage storage;
	char folders[sizeof(((struct pnr_keeper *)NULL)->folders)];
};

static int read_line(void *data, struct pnr_error *err)
{
	struct reading *reading = data;
	const char *id = reading->storage.id;
	PNR_AUTO(fstab_file) struct pnr_fstab_file file = { 0 };
	int r = pnr_fstab_file_read(reading->ctx, &file, err);
	const struct pnr_fstab_entry *line = pnr_fstab_by_id(&file.entries, id);

	if (r == 0 && !line)
		return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE, PNR_FMT("cannot keep '%s'", id),
				"fstab has no line for it", "run 'pve-nfs-rdma add'");
	return r < 0 ? r : pnr_entry_read(line, &reading->storage, NULL, err);
}

static int read_folders(void *data, struct pnr_error *err)
{
	struct reading *reading = data;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(text) struct pnr_text folders = { 0 };
	int r = pnr_node_observe(reading->ctx, &node, err);

	pnr_stanza_folders(pnr_config_find(&node.config, reading->storage.id),
			   reading->storage.path, &folders);
	return r == 0 && folders.length && PNR_COPY(reading->folders, folders.data) ? 0 : -ENOENT;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_ino == b->st_ino && a->st_size == b->st_size &&
	       a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

/* When fstab is damaged, what was last read from it still holds. */
static int follow_fstab(struct pnr_keeper *keeper, struct pnr_error *err)
{
	struct reading reading = { keeper->ctx, keeper->storage };
	struct stat now = { 0 };

	if (stat(PNR_PATH(keeper->ctx, PNR_FSTAB_PATH), &now) == 0 &&
	    is_same_file(&now, &keeper->fstab))
		return 0;

	int r = pnr_task_run(read_line, &reading, sizeof(reading), pnr_deadline_in(READ_MS), err);

	if (r != -ETIME)
		keeper->fstab = now;
	if (r == 0 &&
	    (!keeper->storage.path[0] || pnr_equal(keeper->storage.path, reading.storage.path)))
		keeper->storage = reading.storage;
	return r;
}

static void follow_stanza(struct pnr_keeper *keeper)
{
	struct reading reading = { keeper->ctx, keeper->storage };

	if (!pnr_expired(keeper->folders_due))
		return;
	if (pnr_task_run(read_folders, &reading, sizeof(reading), pnr_deadline_in(FOLDERS_MS),
			 NULL) == 0)
		PNR_COPY(keeper->folders, reading.folders);
	keeper->folders_due = pnr_deadline_in(FOLDERS_PERIOD_MS);
}

int pnr_keeper_open(const struct pnr_ctx *ctx, const char *id, struct pnr_keeper *keeper,
		    struct pnr_error *err)
{
	int r = pnr_storage_set_id(&keeper->storage, id, err);

	keeper->ctx = ctx;
	keeper->since = time(NULL);
	PNR_COPY(keeper->folders, USUAL_FOLDERS);
	if (r == 0)
		r = follow_fstab(keeper, err);
	if (r == 0)
		pnr_underlying_dir_protect(ctx, keeper->storage.path, true);
	return r;
}

void pnr_drop_keeper(struct pnr_keeper *keeper)
{
	pnr_drop_task(&keeper->task);
}

static void update_link(const struct pnr_keeper *keeper, bool withdraw)
{
	const struct pnr_storage *storage = &keeper->storage;
	struct pnr_error fault;
	int r = withdraw ? pnr_guard_withdraw(keeper->ctx, storage->id, &fault)
			 : pnr_guard_place(keeper->ctx, storage->id, storage->path, &fault);

	if (r < 0)
		pnr_log(keeper->ctx, LOG_ERR, "%s: %s", fault.what, fault.cause);
}

static void record(struct pnr_keeper *keeper, const struct pnr_health *health)
{
	PNR_AUTO(json) json_object *saved = json_object_new_object();

	if (health->state != keeper->health.state)
		keeper->since = time(NULL);
	keeper->health = *health;
	pnr_json_set_string(saved, "state", pnr_state_name(health->state));
	pnr_json_set_string(saved, "cause", health->cause);
	pnr_json_set_int(saved, "since", keeper->since);
	pnr_json_set_int(saved, "last_success", keeper->last_success);
	pnr_json_set_int(saved, "checks", (int64_t)++keeper->checks);
	pnr_state_file_save(keeper->ctx, keeper->storage.id, PNR_KEEPER_STATE, saved);
}

static pnr_deadline step_unmounted(struct pnr_keeper *keeper)
{
	pnr_drop_task(&keeper->task);

	struct pnr_health health = pnr_keeper_mount(keeper);

	if (keeper->is_fresh)
		return pnr_now();
	update_link(keeper, false);
	record(keeper, &health);
	return pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
}

static pnr_deadline step_mounted(struct pnr_keeper *keeper, const struct pnr_mount *mount)
{
	if (!keeper->task.page)
		follow_stanza(keeper);

	struct pnr_health health = pnr_keeper_watch(keeper, mount);
	bool is_waiting = keeper->task.page;

	if (is_waiting && health.state != PNR_HUNG)
		return pnr_now();
	update_link(keeper, pnr_state_withdraws(health.state));
	record(keeper, &health);
	/* Nobody has been shown a fresh mount, and only a new one can reach the server's real disk.
	 */
	if (health.state == PNR_STALE || (health.state == PNR_WRONG_EXPORT && keeper->is_fresh))
		pnr_keeper_release(keeper);
	keeper->is_fresh &= !pnr_state_is_usable(health.state);
	return pnr_deadline_in(is_waiting ? 0 : PNR_KEEPER_PAUSE_MS);
}

static bool is_up(const char *unit)
{
	struct pnr_unit_state state;

	return pnr_systemd_state(unit, &state, NULL) == 0 && (state.running || state.stopping);
}

pnr_deadline pnr_keeper_step(struct pnr_keeper *keeper)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	bool shuts_down = pnr_systemd_phase() == PNR_SHUTTING_DOWN;

	/* systemd unmounts after the guests and before it stops us, so we must not hold the share.
	 */
	if (shuts_down && !is_up("pve-guests.service") && !is_up("pve-ha-lrm.service")) {
		pnr_drop_task(&keeper->task);
		return pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
	}
	follow_fstab(keeper, NULL);
	if (pnr_mounts_read(keeper->ctx, &mounts, NULL) < 0)
		return pnr_deadline_in(PNR_KEEPER_PAUSE_MS);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, keeper->storage.path);

	if (mount)
		return step_mounted(keeper, mount);
	return shuts_down ? pnr_deadline_in(PNR_KEEPER_PAUSE_MS) : step_unmounted(keeper);
}
