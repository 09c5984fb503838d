/* The keeper's watch over a mounted share. */
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "keeper/keeper.h"
#include "node/live.h"

#define THOROUGH_PERIOD_MS 30000
#define CAUSE_PERIOD_MS 5000
#define NOTE_LOCKS_MS 5000

/* Asks the way that the live mount goes, which need not be the way that fstab says. */
static int ping_live_mount(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;
	const struct pnr_share *share = &keeper->share;
	struct pnr_endpoint endpoint;
	struct pnr_storage live;

	if (pnr_live_read(keeper->ctx, share->name, share->mount, &live, NULL) < 0)
		live = share->storage;
	pnr_storage_set_server(&live, share->mount->address, NULL);
	return pnr_keeper_ping(keeper->ctx, &live, &endpoint, err);
}

static int ping_both_addresses(void *data, struct pnr_error *err)
{
	struct pnr_keeper_order *order = data;
	const struct pnr_share *share = &order->keeper->share;
	struct pnr_endpoint endpoint;
	int r = ping_live_mount(data, err);

	if (r < 0 && !pnr_server_is_address(share->storage.server) &&
	    pnr_keeper_ping(order->keeper->ctx, &share->storage, &endpoint, NULL) == 0 &&
	    !pnr_equal(endpoint.address, share->mount->address))
		PNR_COPY(order->new_address, endpoint.address);
	return r;
}

static struct pnr_health has_moved(const struct pnr_share *share, const char *address)
{
	return pnr_health_of(
		PNR_FAULT_HUNG,
		PNR_FMT("the mount waits for %s, but %s now leads to %s, which answers",
			share->mount->address, share->storage.server, address),
		"stop its guests; an idle share is mounted again at the new address", "");
}

/* What began as a dead cable may by now be a server that has not started its service. */
static struct pnr_health judge_outage(struct pnr_keeper *keeper)
{
	struct pnr_health last = keeper->state.health;
	struct pnr_error fault;

	PNR_COPY(last.cause, keeper->state.finding);
	if (!pnr_keeper_job_runs(&keeper->ping) && !pnr_expired(keeper->ping_due))
		return last;

	int r = pnr_keeper_run(keeper, &keeper->ping, ping_both_addresses, 0, &fault);

	keeper->ping_due = pnr_deadline_in(CAUSE_PERIOD_MS);
	if (r == -ETIME || (r < 0 && pnr_probe_is_ignored(&keeper->share.storage, &fault)))
		return last;
	if (keeper->ping.order.new_address[0])
		return has_moved(&keeper->share, keeper->ping.order.new_address);
	return pnr_health_unexplained(
		&keeper->share, PNR_FAULT_HUNG,
		r < 0 ? PNR_FMT("%s: %s", fault.what, fault.cause)
		      : "the server takes new connections, but the mount does "
			"not answer; it may have yet to reconnect");
}

static bool judge_delay(struct pnr_keeper *keeper, struct pnr_health *ret)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const struct pnr_share *share = &keeper->share;
	struct pnr_error fault;

	if (keeper->state.health.state == PNR_HUNG && !keeper->state.health.could_not_check) {
		*ret = judge_outage(keeper);
		return true;
	}
	keeper->ping_due = pnr_deadline_in(CAUSE_PERIOD_MS);
	if (pnr_mounts_read(keeper->ctx, &mounts, NULL) == 0)
		pnr_check_count(&keeper->check, pnr_mounts_at(&mounts, share->storage.path));

	enum pnr_delay delay = pnr_check_delay(&keeper->check);

	if (delay == PNR_STALLED) {
		*ret = pnr_health_unexplained(
			share, PNR_FAULT_HUNG,
			"the mount has stopped answering, though the server may be there");
		return true;
	}
	if (delay != PNR_QUIET) {
		pnr_drop_task(&keeper->ping.task);
		return false;
	}

	int r = pnr_keeper_run(keeper, &keeper->ping, ping_live_mount, 0, &fault);

	if (r == 0 || r == -ETIME || pnr_probe_is_ignored(&share->storage, &fault))
		return false;
	*ret = pnr_health_unexplained(share, PNR_FAULT_HUNG,
				      PNR_FMT("%s: %s", fault.what, fault.cause));
	return true;
}

/* Nothing is known, so a share that was kept from Proxmox VE stays so. */
struct pnr_health pnr_keeper_cannot_check(const struct pnr_keeper *keeper,
					  const struct pnr_error *fault)
{
	const struct pnr_health *last = &keeper->state.health;
	struct pnr_health health = pnr_health_of(
		pnr_state_withdraws(last->state) ? last->fault : PNR_FAULT_UNCHECKED,
		PNR_FMT("the keeper cannot check the share: %s: %s", fault->what, fault->cause),
		"see 'dmesg' for a lack of memory or of processes", "");

	health.could_not_check = true;
	return health;
}

static struct pnr_health judge_answer(struct pnr_keeper *keeper, const struct pnr_mounts *mounts)
{
	const struct pnr_share_check *found = &keeper->check.job.found;
	struct pnr_health health = pnr_health_judge(mounts, &keeper->check);

	if (found->error)
		return health;
	keeper->state.last_success = time(NULL);
	keeper->state.size = found->size;
	keeper->state.used = found->used;
	keeper->state.available = found->available;
	keeper->state.folders_exist = found->folders_exist;
	if (found->thorough)
		keeper->thorough_due = pnr_deadline_in(THOROUGH_PERIOD_MS);
	if (found->marked)
		pnr_guard_record_marker(keeper->ctx, keeper->share.name, found->base);
	/* Another node stamps the marker when it has a question, or a new generation. */
	if (found->marked && keeper->marker_changed &&
	    keeper->marker_changed != found->marker.changed)
		keeper->reading_due = pnr_now();
	keeper->marker_changed = found->marked ? found->marker.changed : 1;
	return health;
}

struct lock_order {
	const struct pnr_keeper *keeper;
	const struct pnr_mounts *mounts;
};

static int note_lost_locks(void *data, struct pnr_error *err)
{
	const struct lock_order *order = data;

	(void)err;
	pnr_lost_locks_note(order->keeper->ctx, order->mounts, &order->keeper->share);
	return 0;
}

/* A program may end at its first error, so the loss is logged whoever is left. */
static void follow_locks(struct pnr_keeper *keeper, const struct pnr_mounts *mounts)
{
	struct lock_order order = { keeper, mounts };

	if (!pnr_locks_were_lost(&keeper->locks, keeper->ctx, mounts, keeper->share.mount))
		return;
	pnr_log(keeper->ctx, LOG_WARNING, "this node has lost its locks on the server of %s",
		keeper->share.name);
	pnr_task_run(note_lost_locks, &order, sizeof(order), pnr_deadline_in(NOTE_LOCKS_MS), NULL);
}

/* The way to a child file system must be cached at the start of an outage, to unmount it then. */
static void watch_ways_to_children(struct pnr_share *share, const struct pnr_mounts *mounts)
{
	char *folders = share->use.folders;

	PNR_EACH(child, mounts) {
		if (!child->automatic || child->parent_id != share->mount->id)
			continue;

		const char *way = pnr_after(pnr_path_to_parent(PNR_FMT("%s", child->path)),
					    PNR_FMT("%s/", share->storage.path));
		size_t used = strlen(folders), room = sizeof(share->use.folders) - used;

		if (way && !strchr(way, ',') && !pnr_list_has(folders, way) &&
		    strlen(way) + 1 < room)
			pnr_format(folders + used, room, ",%s", way);
	}
}

bool pnr_keeper_watch(struct pnr_keeper *keeper, const struct pnr_mounts *mounts,
		      struct pnr_health *ret)
{
	struct pnr_check *check = &keeper->check;
	bool is_another_mount = check->mount_id != keeper->share.mount->id;

	watch_ways_to_children(&keeper->share, mounts);
	if (!pnr_check_is_running(check) || is_another_mount)
		pnr_check_start(check, keeper->ctx, &keeper->share,
				is_another_mount || keeper->is_fresh ||
					pnr_expired(keeper->thorough_due));

	int r = pnr_check_wait(check, pnr_deadline_in(PNR_KEEPER_WAIT_MS));

	follow_locks(keeper, mounts);
	if (r == -ETIME)
		return judge_delay(keeper, ret);
	pnr_drop_task(&keeper->ping.task);
	*ret = r < 0 ? pnr_keeper_cannot_check(keeper, &check->error)
		     : judge_answer(keeper, mounts);
	return true;
}
