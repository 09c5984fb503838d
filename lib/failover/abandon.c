#include "failover/abandon.h"

#include <sys/mount.h>
#include <systemd/sd-journal.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/task.h"
#include "failover/group.h"
#include "failover/review.h"
#include "host/holders.h"
#include "host/systemd.h"

#define DISCARD_MS 30000
/* For the guests' processes to go, so that they are not named as being in the way. */
#define EXIT_MS 3000
#define POLL_MS 200

#define WHAT(id) PNR_FMT("cannot abandon the storage '%s'", id)
#define WHAT_RELEASE(id) PNR_FMT("cannot release the writes of the storage '%s'", id)
#define SEE_STATUS(id) PNR_FMT("'pve-nfs-rdma status %s' says what can be done", id)

struct job {
	const struct pnr_ctx *ctx;
	const struct pnr_hold *hold;
	const struct pnr_disk_users *users;
};

static void add_guest(json_object *guests, const struct pnr_disk_user *user)
{
	PNR_JSON_EACH(known, guests)
		if (pnr_json_int(known, "vmid") == user->vmid)
			return;

	json_object *guest = pnr_json_append(guests, json_object_new_object());

	pnr_json_set_int(guest, "vmid", user->vmid);
	pnr_json_set_string(guest, "name", PNR_USER_NAME(user));
}

static json_object *new_result(const char *id, const struct pnr_hold *hold)
{
	json_object *result = json_object_new_object();

	pnr_json_set_bool(result, "ok", true);
	pnr_json_set_string(result, "id", id);

	json_object *storages = pnr_json_set(result, "storages", json_object_new_array());

	PNR_EACH(mount, &hold->mounts)
		if (mount->id[0])
			pnr_json_append(storages, pnr_json_text(mount->id));
	pnr_json_set(result, "guests", json_object_new_array());
	return result;
}

/* The hold can end before a keeper has looked, so the command writes to their journals itself. */
static void log_for_keepers(json_object *result, const char *deed)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };

	PNR_JSON_EACH(guest, pnr_json_get(result, "guests"))
		pnr_text_join(&names, ", ", pnr_json_string(guest, "name"));
	PNR_JSON_EACH(storage, pnr_json_get(result, "storages")) {
		const char *id = json_object_get_string(storage);

		sd_journal_send("MESSAGE=%s is %s %s", id, deed, names.data ?: "no guest",
				"OBJECT_SYSTEMD_UNIT=" PNR_KEEPER_UNIT, id, "PRIORITY=%d",
				LOG_WARNING, "SYSLOG_IDENTIFIER=pve-nfs-rdma", NULL);
	}
}

/* A hold outlives its storage, so fstab is asked only if there is none. */
static int load(const struct pnr_ctx *ctx, const char *id, const char *what, struct pnr_hold *ret,
		struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };

	pnr_drop_hold(ret);
	if (pnr_id_is_valid(id) && pnr_hold_load(ctx, id, ret))
		return 0;

	int r = pnr_node_read(ctx, PNR_READ_FSTAB, &node, err);

	if (r < 0 || pnr_node_managed(&node, id))
		return r;
	return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE, what, "this node has no such storage",
			"'pve-nfs-rdma status' lists them all");
}

static int refuse_without_outage(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_FSTAB, &node, err)
			?: pnr_mounts_read(ctx, &mounts, err);
	const struct pnr_share *share = pnr_node_managed(&node, id);
	const struct pnr_mount *mount = share ? pnr_mounts_at(&mounts, share->storage.path) : NULL;

	if (r < 0)
		return r;
	if (mount && pnr_mount_transport(mount) == PNR_TCP)
		return pnr_fail(err, EINVAL, PNR_E_NOT_CUT_OFF, WHAT(id),
				"it is mounted over TCP, and only an RDMA path can be fenced",
				"if it hangs, reset this node before you start one of its guests "
				"on another");
	return pnr_fail(
		err, EINVAL, PNR_E_NOT_CUT_OFF, WHAT(id),
		mount ? "its keeper has not found the RDMA path dead, and holds no writes back"
		      : "it is not mounted, and no writes are held back, so nothing is left to do",
		SEE_STATUS(id));
}

static int check_hold(const struct pnr_ctx *ctx, const char *id, const struct pnr_hold *hold,
		      struct pnr_error *err)
{
	if (hold->phase != PNR_ABANDONED && !hold->is_dead && !pnr_hold_has_suspects(hold))
		return refuse_without_outage(ctx, id, err);
	if (!pnr_hold_can_discard(ctx, hold))
		return pnr_fail(err, ENOTSUP, PNR_E_CANNOT_ABANDON, WHAT(id),
				"the kernel cannot discard the requests, as before Linux 6.5 or "
				"after an unmount",
				"reset this node");
	return 0;
}

/* Some kernels would take the other mount down too, and it is not ours to end. */
static int check_strangers(const struct pnr_ctx *ctx, const char *id, const struct pnr_hold *hold,
			   struct pnr_error *err)
{
	PNR_EACH(mount, &hold->mounts) {
		PNR_AUTO(group) struct pnr_group group = { 0 };

		if (pnr_equal(mount->id, id) &&
		    pnr_group_read(ctx, mount->path, NULL, &group, NULL) == 0 &&
		    group.stranger.code[0])
			return pnr_fail(err, EBUSY, PNR_E_CANNOT_ABANDON, WHAT(id),
					group.stranger.cause, "unmount it, or reset this node");
	}
	return 0;
}

/* From here on, no keeper sends the writes, moves the connections or mounts. */
static int commit(const struct pnr_ctx *ctx, const char *id, const char *holders,
		  struct pnr_hold *hold, struct pnr_error *err)
{
	PNR_AUTO(close) int lock = pnr_hold_lock(err);
	int r = lock < 0 ? lock : load(ctx, id, WHAT(id), hold, err);

	r = r ?: check_hold(ctx, id, hold, err);
	if (r < 0)
		return r;
	hold->phase = PNR_ABANDONED;
	if (*holders)
		PNR_COPY(hold->holders, holders);
	r = pnr_hold_save(ctx, hold);
	return r < 0 ? pnr_fail_errno(err, r, "cannot write to /run") : 0;
}

/*
 * A guest is frozen first, so that it acts on no error, and ended last, because HA may start it
 * elsewhere as soon as its process is gone.
 */
static int discard_in_child(void *data, struct pnr_error *err)
{
	const struct job *job = data;
	int r = 0;

	PNR_EACH(user, job->users)
		pnr_disk_user_freeze(job->ctx, user);
	PNR_EACH(mount, &job->hold->mounts) {
		r = pnr_superblock_shut_down(job->ctx, &mount->superblock);
		if (r < 0)
			return pnr_fail_errno(
				err, r, PNR_FMT("cannot discard the requests of %s", mount->path));
	}
	PNR_EACH(user, job->users) {
		int ended = pnr_disk_user_end(job->ctx, user);

		if (ended < 0)
			r = pnr_fail_errno(err, ended,
					   PNR_FMT("cannot stop %s", PNR_USER_NAME(user)));
	}
	return r;
}

static const struct pnr_mount *find_live(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
					 const struct pnr_held_mount *held)
{
	const struct pnr_mount *mount = pnr_mounts_at(mounts, held->path);

	return held->id[0] && mount && mount->device == held->superblock.device &&
			       pnr_superblock_exists(ctx, &held->superblock)
		       ? mount
		       : NULL;
}

static void find_holders(const struct job *job, struct pnr_text *ret)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	PNR_AUTO(text) struct pnr_text siblings = { 0 };

	pnr_drop_text(ret);
	pnr_mounts_read(job->ctx, &mounts, NULL);
	PNR_EACH(held, &job->hold->mounts)
		pnr_text_join(&siblings, ",", held->path);
	PNR_EACH(held, &job->hold->mounts) {
		const struct pnr_mount *mount = find_live(job->ctx, &mounts, held);

		if (mount)
			pnr_holders_find(job->ctx, &mounts, mount, siblings.data, ret);
	}
}

/* Lazily: nothing can work on these mounts any more, and their children go with them. */
static int detach_in_child(void *data, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const struct job *job = data;
	int r = pnr_mounts_read(job->ctx, &mounts, err);

	PNR_EACH(held, &job->hold->mounts)
		if (find_live(job->ctx, &mounts, held) &&
		    umount2(held->path, MNT_DETACH | UMOUNT_NOFOLLOW) < 0)
			r = pnr_fail_errno(err, errno, PNR_FMT("cannot unmount %s", held->path));
	return r;
}

/* The superblocks last as long as any of their requests, also one that the kernel does not list. */
static int await_end(const struct pnr_ctx *ctx, const char *id, pnr_deadline deadline,
		     struct pnr_error *err)
{
	struct pnr_health health;

	pnr_log(ctx, LOG_DEBUG, "waiting for the kernel to free the old mounts");
	for (;; pnr_sleep_until(pnr_deadline_in(POLL_MS))) {
		pnr_hold_settle(ctx, id, PNR_SENT_AT_ONCE, NULL);
		health = pnr_hold_health(ctx, id);
		if (health.fault != PNR_FAULT_ABANDONED)
			return 0;
		if (pnr_expired(deadline))
			return pnr_fail(err, EBUSY, PNR_E_BUSY,
					PNR_FMT("cannot mount the storage '%s' again yet", id),
					health.cause, health.remedy);
	}
}

static int discard(const char *id, struct job job, struct pnr_hold *hold, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(job.ctx, DISCARD_MS);
	PNR_AUTO(text) struct pnr_text holders = { 0 };

	PNR_EACH(user, job.users)
		pnr_log(job.ctx, LOG_DEBUG, "stopping %s", PNR_USER_NAME(user));
	PNR_EACH(mount, &hold->mounts)
		pnr_log(job.ctx, LOG_DEBUG, "discarding the requests of %s", mount->path);

	int r = pnr_task_run(discard_in_child, &job, sizeof(job), deadline, err);

	if (r < 0 && err)
		PNR_COPY(err->remedy, "run the same command again, or reset this node; until then, "
				      "start none of its guests on another");
	if (r < 0)
		return r;
	for (pnr_deadline end = pnr_deadline_in(EXIT_MS);;
	     pnr_sleep_until(pnr_deadline_in(POLL_MS))) {
		find_holders(&job, &holders);
		if (!holders.length || pnr_expired(end))
			break;
	}
	r = holders.length ? commit(job.ctx, id, holders.data, hold, err) : 0;
	r = r ?: pnr_task_run(detach_in_child, &job, sizeof(job), deadline + EXIT_MS, err);
	return r ?: await_end(job.ctx, id, deadline, err);
}

static int add_user(struct pnr_disk_users *users, const struct pnr_disk_user *user,
		    struct pnr_error *err)
{
	PNR_EACH(known, users)
		if (known->kind == user->kind && known->vmid == user->vmid &&
		    known->number == user->number)
			return 0;

	struct pnr_disk_user *slot = PNR_APPEND(users);

	if (!slot)
		return pnr_fail_memory(err);
	*slot = *user;
	return 0;
}

/* After a lazy unmount, /proc no longer shows whose files they have open. */
static int add_writers(const struct pnr_ctx *ctx, const struct pnr_hold *hold,
		       struct pnr_disk_users *users, struct pnr_error *err)
{
	PNR_EACH(writer, &hold->writers)
		if (pnr_disk_user_runs(ctx, &writer->user) &&
		    add_user(users, &writer->user, err) < 0)
			return -ENOMEM;
	return 0;
}

/* A VM may use the share only through a helper, as for the state of its TPM. */
static int add_their_guests(const struct pnr_ctx *ctx, struct pnr_disk_users *users,
			    struct pnr_error *err)
{
	PNR_AUTO(disk_users) struct pnr_disk_users guests = { 0 };

	if (pnr_guests_find_running(ctx, &guests) < 0)
		return pnr_fail_memory(err);
	PNR_EACH(guest, &guests) {
		bool is_named = false;

		PNR_EACH(user, users)
			is_named |= user->vmid == guest->vmid;
		if (is_named && add_user(users, guest, err) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int check_root(const char *what, struct pnr_error *err)
{
	return geteuid() == 0 ? 0
			      : pnr_fail(err, EPERM, PNR_E_NOT_ROOT, what, "only root can do that",
					 "run this as root");
}

int pnr_abandon(const struct pnr_ctx *ctx, const char *id, bool dry_run, json_object **ret,
		struct pnr_error *err)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };
	PNR_AUTO(disk_users) struct pnr_disk_users users = { 0 };
	int r = load(ctx, id, WHAT(id), &hold, err) ?: check_hold(ctx, id, &hold, err);

	r = r ?: check_root(WHAT(id), err) ?: check_strangers(ctx, id, &hold, err);
	if (r == 0 && !dry_run)
		r = commit(ctx, id, "", &hold, err);
	r = r ?: pnr_hold_find_users(ctx, &hold, &users, err) ?: add_writers(ctx, &hold, &users, err);
	r = r ?: add_their_guests(ctx, &users, err);
	if (r < 0)
		return r;
	*ret = new_result(id, &hold);
	pnr_json_set_bool(*ret, "dry_run", dry_run);
	PNR_EACH(user, &users)
		add_guest(pnr_json_get(*ret, "guests"), user);
	if (dry_run)
		return 0;
	log_for_keepers(*ret, "abandoned, which discards its waiting writes and stops");
	return discard(id, (struct job){ ctx, &hold, &users }, &hold, err);
}

/* Not in advance: by the time a path answers, the guest may have run elsewhere after all. */
static int check_release(const char *id, const struct pnr_hold *hold, struct pnr_error *err)
{
	if (hold->phase != PNR_HOLDING || !pnr_hold_has_suspects(hold))
		return pnr_fail(err, EINVAL, PNR_E_NOTHING_HELD, WHAT_RELEASE(id),
				"no writes of a guest that has left are held back", SEE_STATUS(id));
	if (!hold->has_path)
		return pnr_fail(err, EHOSTDOWN, PNR_E_HUNG, WHAT_RELEASE(id),
				"the server does not answer yet",
				"repair the path, then run the same command again");
	return check_root(WHAT_RELEASE(id), err);
}

int pnr_release(const struct pnr_ctx *ctx, const char *id, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };
	int r = load(ctx, id, WHAT_RELEASE(id), &hold, err) ?: check_release(id, &hold, err);
	PNR_AUTO(close) int lock = r ?: pnr_hold_lock(err);

	r = lock < 0 ? lock : load(ctx, id, WHAT_RELEASE(id), &hold, err);
	r = r ?: check_release(id, &hold, err);
	if (r < 0)
		return r;
	*ret = new_result(id, &hold);
	PNR_EACH(writer, &hold.writers) {
		if (writer->is_suspect)
			add_guest(pnr_json_get(*ret, "guests"), &writer->user);
		writer->is_released |= writer->is_suspect;
		writer->is_suspect = false;
	}
	r = pnr_hold_save(ctx, &hold);
	pnr_drop_close(&lock);
	if (r < 0)
		return pnr_fail_errno(err, r, "cannot write to /run");
	log_for_keepers(*ret, "released, which sends the writes of");
	return pnr_hold_settle(ctx, id, PNR_SENT_AT_ONCE, err);
}
