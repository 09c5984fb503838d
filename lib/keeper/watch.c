/*
 * The keeper's watch. A check of the share may queue behind guests' I/O for long, so its delay
 * alone proves nothing. The kernel's count of replies tells a queue from silence.
 */
#include "base/cleanup.h"
#include "keeper/keeper.h"
#include "node/guard.h"
#include "node/live.h"

#define WAIT_MS 1000
/* With the pause between checks and the ping's deadline, this stays under 15 s. */
#define QUIET_MS 5000
/* Proxmox VE would block when the attributes of the last check expire, after 30 s. */
#define STALLED_MS 22000
/* Fewer than this are just the renewal of the lease. */
#define OPERATIONS_OF_A_QUEUE 10

static int start_check(struct pnr_keeper *keeper, const struct pnr_mount *mount)
{
	pnr_drop_task(&keeper->task);
	keeper->check = (struct pnr_share_check){ keeper->storage.path, keeper->storage.id,
						  keeper->folders };
	keeper->check.had_marker = pnr_guard_knows_marker(keeper->ctx, keeper->storage.id);
	keeper->mount_id = mount->id;
	keeper->last_progress = keeper->last_reply = pnr_now();
	keeper->replies = mount->counters.receives;
	keeper->operations = mount->counters.operations;
	return pnr_task_start(&keeper->task, pnr_share_check_run, &keeper->check,
			      sizeof(keeper->check), NULL);
}

/* Replies are counted for the connection, which other mounts may share, and operations are not. */
static void count_replies(struct pnr_keeper *keeper, const struct pnr_mount *mount)
{
	if (!mount || mount->counters.receives == keeper->replies)
		return;
	keeper->replies = mount->counters.receives;
	keeper->last_reply = pnr_now();
	if (mount->counters.operations - keeper->operations >= OPERATIONS_OF_A_QUEUE) {
		keeper->operations = mount->counters.operations;
		keeper->last_progress = pnr_now();
	}
}

static bool is_quiet(const struct pnr_keeper *keeper)
{
	return pnr_expired(keeper->last_reply + QUIET_MS);
}

/* Asks the way that the live mount goes, which need not be the way that fstab says. */
static bool server_is_silent(struct pnr_keeper *keeper, const struct pnr_mount *mount,
			     struct pnr_error *fault)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	char address[INET6_ADDRSTRLEN];
	struct pnr_storage live;

	if (pnr_live_read(keeper->ctx, keeper->storage.id, mount, &live, NULL) < 0)
		live = keeper->storage;
	pnr_storage_set_server(&live, mount->address, NULL);
	if (pnr_keeper_ping(keeper, &live, address, fault) == 0)
		return false;
	pnr_mounts_read(keeper->ctx, &mounts, NULL);
	count_replies(keeper, pnr_mounts_at(&mounts, mount->path));
	return is_quiet(keeper);
}

static struct pnr_health judge_delay(struct pnr_keeper *keeper, const struct pnr_mount *mount)
{
	struct pnr_error fault;

	if (keeper->health.state == PNR_HUNG)
		return keeper->health;
	if (pnr_expired(keeper->last_progress + STALLED_MS))
		return pnr_health_of(PNR_HUNG, "the mount has stopped, though the server is there");
	if (is_quiet(keeper) && server_is_silent(keeper, mount, &fault))
		return pnr_health_of(PNR_HUNG, PNR_FMT("%s: %s", fault.what, fault.cause));
	return keeper->health;
}

struct pnr_health pnr_keeper_watch(struct pnr_keeper *keeper, const struct pnr_mount *mount)
{
	if ((!keeper->task.page || keeper->mount_id != mount->id) && start_check(keeper, mount) < 0)
		return keeper->health;
	count_replies(keeper, mount);

	int r = pnr_task_wait(&keeper->task, pnr_deadline_in(WAIT_MS), NULL);

	if (r == -ETIME)
		return judge_delay(keeper, mount);
	pnr_drop_task(&keeper->task);
	if (r < 0)
		return keeper->health;
	if (!keeper->check.error)
		keeper->last_success = time(NULL);
	if (keeper->check.marked)
		pnr_guard_record_marker(keeper->ctx, keeper->storage.id, true);
	return pnr_health_judge(keeper->ctx, &keeper->storage, mount, &keeper->check);
}
