/* The keeper's part in failover: it runs the mover for a storage that has standbys. */
#include "failover/fence.h"
#include "failover/mover.h"
#include "keeper/keeper.h"
#include "node/failover-state.h"
#include "node/state-file.h"

/* A new mover gets this long for its first report. */
#define FIRST_REPORT_MS 20000

static int move_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;

	return pnr_mover_run(keeper->ctx, keeper->share.storage.path, err);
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

/* The mover writes to the share, which must be the right one. After a crash, that is known. */
static bool wants_mover(const struct pnr_keeper *keeper)
{
	const struct pnr_share *share = &keeper->share;
	enum pnr_state state = keeper->state.health.state;

	if (!share->storage.standby[0] || keeper->ctx->offline || !share->mount ||
	    !share->mount->nfs || keeper->is_fresh)
		return false;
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
	if (!PNR_ERROR_IS(&fault, PNR_E_NOT_MOUNTED))
		pnr_log(keeper->ctx, LOG_ERR, "restarting the watch over the standbys: %s: %s",
			fault.what, fault.cause);
	pnr_keeper_stop_mover(keeper);
}

void pnr_keeper_follow_standbys(struct pnr_keeper *keeper)
{
	struct pnr_keeper_job *mover = &keeper->mover;
	const struct pnr_share *share = &keeper->share;
	bool is_wanted = wants_mover(keeper);
	struct pnr_error fault;

	if (pnr_keeper_job_runs(mover) && !is_wanted) {
		pnr_keeper_stop_mover(keeper);
		pnr_state_file_remove(keeper->ctx, share->name, PNR_FAILOVER_STATE);
		if (share->mount && !share->storage.standby[0])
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
		pnr_log(keeper->ctx, LOG_ERR, "cannot watch the standbys: %s", fault.cause);
}
