/* The keeper's part in outages of an RDMA path: it runs the mover, and heeds its hold. */
#include "failover/fence.h"
#include "failover/mover.h"
#include "host/systemd.h"
#include "keeper/keeper.h"
#include "node/failover-state.h"
#include "node/state-file.h"

/* A new mover gets this long for its first report. */
#define FIRST_REPORT_MS 20000
#define SYSTEMD_MS 10000

static int move_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;

	return pnr_mover_run(keeper->ctx, &keeper->share.storage, err);
}

void pnr_keeper_sweep_fences(const struct pnr_ctx *ctx)
{
	struct pnr_error fault;

	if (!ctx->offline && pnr_fences_sweep(&fault) < 0)
		pnr_log(ctx, LOG_ERR, "%s: %s; see 'ip rule'", fault.what, fault.cause);
}

void pnr_keeper_stop_mover(struct pnr_keeper *keeper)
{
	if (!pnr_keeper_job_runs(&keeper->mover))
		return;
	pnr_drop_task(&keeper->mover.task);
	pnr_keeper_sweep_fences(keeper->ctx);
}

bool pnr_keeper_has_hold(const struct pnr_keeper *keeper)
{
	return pnr_state_file_age(keeper->ctx, keeper->share.name, PNR_HOLD_STATE) >= 0;
}

/* For standbys, the mover writes to the share, which must be the right one. */
static bool wants_mover(const struct pnr_keeper *keeper)
{
	const struct pnr_share *share = &keeper->share;
	enum pnr_state state = keeper->state.health.state;

	if (keeper->ctx->offline || pnr_keeper_has_hold(keeper))
		return !keeper->ctx->offline;
	if (!share->mount || !share->mount->nfs || keeper->is_fresh)
		return false;
	if (!share->storage.standby[0])
		return pnr_mount_transport(share->mount) == PNR_RDMA;
	/* After a crash, that is known. */
	return pnr_state_is_usable(state) || state == PNR_HUNG ||
	       (state == PNR_STARTING &&
		pnr_state_file_age(keeper->ctx, share->name, PNR_FAILOVER_STATE) >= 0);
}

static void check_mover(struct pnr_keeper *keeper)
{
	struct pnr_error fault;
	int r = pnr_task_wait(&keeper->mover.task, pnr_now(), &fault);

	if (r == -ETIME && !(pnr_expired(keeper->mover.deadline) &&
			     pnr_failover_state_is_stale(keeper->ctx, keeper->share.name)))
		return;
	if (!PNR_ERROR_IS(&fault, PNR_E_NOT_MOUNTED, PNR_E_NO_STORAGE))
		pnr_log(keeper->ctx, LOG_ERR, "restarting the watch over the paths: %s: %s",
			fault.what, fault.cause);
	pnr_keeper_stop_mover(keeper);
}

void pnr_keeper_follow_paths(struct pnr_keeper *keeper)
{
	struct pnr_keeper_job *mover = &keeper->mover;
	const struct pnr_share *share = &keeper->share;
	bool is_wanted = wants_mover(keeper);
	bool lost_standbys = keeper->had_standbys && !share->storage.standby[0];
	struct pnr_error fault;

	keeper->had_standbys = share->storage.standby[0];
	if (pnr_keeper_job_runs(mover) && (!is_wanted || lost_standbys)) {
		pnr_keeper_stop_mover(keeper);
		pnr_state_file_remove(keeper->ctx, share->name, PNR_FAILOVER_STATE);
		if (share->mount && lost_standbys)
			pnr_proof_file_remove(share->storage.path);
	}
	if (pnr_keeper_job_runs(mover))
		check_mover(keeper);
	if (pnr_keeper_job_runs(mover) || !is_wanted)
		return;
	/* What a keeper left long ago is no news of today's mover. */
	if (!mover->deadline && pnr_failover_state_is_stale(keeper->ctx, share->name))
		pnr_state_file_remove(keeper->ctx, share->name, PNR_FAILOVER_STATE);
	mover->order = (struct pnr_keeper_order){ keeper };
	mover->deadline = pnr_deadline_in(FIRST_REPORT_MS);
	if (pnr_task_start(&mover->task, move_in_child, &mover->order, sizeof(mover->order),
			   &fault) < 0)
		pnr_log(keeper->ctx, LOG_ERR, "cannot watch the paths: %s", fault.cause);
}

bool pnr_keeper_heed_hold(const struct pnr_keeper *keeper, bool has_verdict,
			  struct pnr_health *health)
{
	struct pnr_health held = pnr_hold_health(keeper->ctx, keeper->share.name);
	struct pnr_health paths = pnr_failover_health(keeper->ctx, &keeper->share);
	enum pnr_fault last = keeper->state.health.fault;
	bool waits = pnr_check_is_running(&keeper->check);

	if (held.fault != PNR_FAULT_NONE && (held.fault != PNR_FAULT_HUNG || waits)) {
		*health = held;
		return true;
	}
	if (paths.fault == PNR_FAULT_HUNG && (!has_verdict || pnr_state_is_usable(health->state))) {
		*health = paths;
		return true;
	}
	if (waits && (last == PNR_FAULT_WRITES_HELD || last == PNR_FAULT_SENDING)) {
		*health = pnr_health_unexplained(&keeper->share, PNR_FAULT_HUNG,
						 "the kernel has yet to connect again");
		return true;
	}
	return has_verdict;
}

bool pnr_keeper_leave_hold(const struct pnr_ctx *ctx, const char *id)
{
	struct pnr_error fault;

	if (pnr_state_file_age(ctx, id, PNR_HOLD_STATE) < 0)
		return false;

	bool shuts_down = pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS)) == PNR_SHUTTING_DOWN;

	if (pnr_hold_settle(ctx, id, shuts_down ? PNR_NODE_STOPS : PNR_KEEPER_STOPS, &fault) < 0)
		pnr_log(ctx, LOG_ERR, "%s: %s; see 'ip rule'", fault.what, fault.cause);

	struct pnr_health held = pnr_hold_health(ctx, id);

	if (held.fault != PNR_FAULT_WRITES_HELD && held.fault != PNR_FAULT_ABANDONED)
		return false;
	pnr_log(ctx, LOG_WARNING, "the fence of %s stays: %s", id, held.cause);
	pnr_log(ctx, LOG_WARNING, "%s", held.remedy);
	return true;
}
