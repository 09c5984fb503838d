#include "node/verdict.h"

#include "base/cleanup.h"
#include "node/hold.h"
#include "node/state-file.h"

/* Only a keeper watches for long enough to tell an outage from a slow server or a slow node. */
static struct pnr_health judge_delay(const struct pnr_share_verdict *verdict)
{
	const struct pnr_health *kept = &verdict->keeper.health;
	enum pnr_delay delay = pnr_check_delay(&verdict->check);
	bool is_watched = verdict->keeper.is_current;
	const char *waited = PNR_FMT("%.1f s", (double)(pnr_now() - verdict->check.began) / 1000);

	if (is_watched && kept->state == PNR_HUNG)
		return *kept;
	if (delay == PNR_QUEUED || (delay == PNR_BEHIND_OTHERS && is_watched))
		return is_watched && kept->state == PNR_DEGRADED
			       ? *kept
			       : pnr_health_of(
					 PNR_FAULT_BUSY,
					 "the server is busy, and the check waits behind other I/O",
					 "lower the load, or spread it with a higher nconnect", "");
	if (delay == PNR_NOT_ASKED || (is_watched && delay != PNR_STALLED))
		return pnr_health_of(PNR_FAULT_UNCHECKED,
				     PNR_FMT("the check timed out after %s, and it is not known "
					     "yet whether the server is down or only slow",
					     waited),
				     "run the same command again, or raise --timeout", "");
	return pnr_health_unexplained(verdict->share, PNR_FAULT_HUNG,
				      PNR_FMT("the mount has had no answer for %s", waited));
}

static struct pnr_health judge_unmounted(const struct pnr_ctx *ctx,
					 const struct pnr_share_verdict *verdict)
{
	const struct pnr_share *share = verdict->share;
	const struct pnr_health *kept = &verdict->keeper.health;
	const char *add = PNR_ADD_COMMAND(share);
	struct pnr_error fault;

	if (!share->line && pnr_sync_has_failed(ctx, share->name, &fault))
		return pnr_health_of(PNR_FAULT_UNMOUNTED,
				     PNR_FMT("%s: %s", fault.what, fault.cause), fault.remedy, add);
	if (!share->line)
		return pnr_health_of(PNR_FAULT_UNMOUNTED, "add has not run on this node", "", add);
	if (!verdict->keeper.is_current)
		return pnr_health_of(PNR_FAULT_UNMOUNTED, "its keeper does not run", "", add);
	if (kept->state == PNR_UNMOUNTED || kept->state == PNR_WRONG_EXPORT)
		return *kept;
	return pnr_health_unexplained(share, PNR_FAULT_UNMOUNTED,
				      "the keeper mounts it as soon as the server answers");
}

static bool is_mounted(const struct pnr_share *share)
{
	return share->mount && (share->line || share->kind != PNR_MANAGED);
}

static struct pnr_health judge(const struct pnr_node *node, const struct pnr_share_verdict *verdict)
{
	const struct pnr_share *share = verdict->share;
	const struct pnr_health *kept = &verdict->keeper.health;
	struct pnr_health held = pnr_hold_health(node->ctx, share->storage.id);

	/* That holds with or without a keeper. */
	if (held.fault != PNR_FAULT_NONE && held.fault != PNR_FAULT_HUNG)
		return held;
	if (!is_mounted(share))
		return judge_unmounted(node->ctx, verdict);
	/* Whatever we see, Proxmox VE goes by the link. */
	if (verdict->keeper.is_current &&
	    (pnr_state_withdraws(kept->state) || kept->fault == PNR_FAULT_GUARD_STUCK) &&
	    pnr_guard_read(node->ctx, share->storage.id, NULL) == PNR_GUARD_WITHDRAWN)
		return *kept;
	if (verdict->check.result == -ETIME)
		return judge_delay(verdict);
	if (verdict->check.result < 0)
		return pnr_health_of(
			PNR_FAULT_UNCHECKED,
			PNR_FMT("%s: %s", verdict->check.error.what, verdict->check.error.cause),
			verdict->check.error.remedy, "");
	/* Only root can ask the server whether root may write. */
	if (geteuid() != 0 && verdict->keeper.is_current && kept->state == PNR_DEGRADED)
		return *kept;

	struct pnr_health health = pnr_health_judge(&node->mounts, &verdict->check);

	if (pnr_state_is_usable(health.state) && share->kind == PNR_MANAGED &&
	    pnr_guard_is_barred(node->ctx, share->name))
		return kept->state == PNR_WRONG_EXPORT
			       ? *kept
			       : pnr_health_of(PNR_FAULT_UNPROVEN,
					       "the keeper has not let the mount in yet",
					       PNR_FMT("run '%s'", PNR_ADD_COMMAND(share)),
					       PNR_ADD_COMMAND(share));

	/* A keeper would put the link back at its next step. */
	if (health.state == PNR_OK && share->kind == PNR_MANAGED && !verdict->keeper.is_current &&
	    pnr_guard_read(node->ctx, share->storage.id, NULL) != PNR_GUARD_IN_PLACE)
		return pnr_health_of(PNR_FAULT_GUARD_STUCK,
				     "the storage is inactive in Proxmox VE: its guard link is "
				     "missing, and no keeper puts it back",
				     PNR_FMT("run '%s'", PNR_ADD_COMMAND(share)),
				     PNR_ADD_COMMAND(share));
	return health;
}

void pnr_shares_check(const struct pnr_node *node, struct pnr_share_verdict *verdicts, size_t count,
		      pnr_deadline deadline)
{
	PNR_AUTO(mounts) struct pnr_mounts later = { 0 };
	struct pnr_share_verdict *end = verdicts + count, *verdict;
	bool any_waits = false;

	for (verdict = verdicts; verdict < end; verdict++) {
		verdict->check.result = -ENOENT;
		if (is_mounted(verdict->share))
			pnr_check_start(&verdict->check, node->ctx, verdict->share, true);
	}
	for (verdict = verdicts; verdict < end; verdict++)
		any_waits |= pnr_check_wait(&verdict->check, deadline) == -ETIME;
	if (any_waits)
		pnr_mounts_read(node->ctx, &later, NULL);
	for (verdict = verdicts; verdict < end; verdict++) {
		/* All at once, so that none is waited for before the next is told. */
		pnr_child_kill(&verdict->check.task.child);
		pnr_check_count(&verdict->check,
				pnr_mounts_at(&later, verdict->share->storage.path));
		pnr_keeper_state_load(node->ctx, verdict->share->storage.id, &verdict->keeper);
		verdict->health = judge(node, verdict);
		if (verdict->share->kind == PNR_MANAGED)
			pnr_takeover_advise(node->ctx, verdict->share->name, &verdict->health);
	}
	for (verdict = verdicts; verdict < end; verdict++)
		pnr_drop_check(&verdict->check);
}
