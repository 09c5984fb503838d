#include "keeper/keeper.h"

#include <time.h>

#include "base/cleanup.h"
#include "host/systemd.h"
#include "host/underlying-dir.h"
#include "node/hold.h"
#include "node/lock.h"
#include "node/failover-state.h"

/* systemd makes this file at the start of a shutdown. It is there in early boot too. */
#define NO_LOGIN "/run/nologin"

/* After a crash or an upgrade, the share is as it was until a check says otherwise. */
static void resume(struct pnr_keeper *keeper)
{
	struct pnr_keeper_state *state = &keeper->state;

	pnr_keeper_state_load(keeper->ctx, keeper->share.name, state);
	if (!pnr_state_withdraws(state->health.state) ||
	    pnr_guard_read(keeper->ctx, keeper->share.name, NULL) != PNR_GUARD_WITHDRAWN) {
		state->health = pnr_health_of(PNR_FAULT_STARTING, "", "", "");
		state->finding[0] = '\0';
		state->since = time(NULL);
	}
	state->checks = 0;
	state->stopped = false;
}

int pnr_keeper_open(const struct pnr_ctx *ctx, const char *id, struct pnr_keeper *keeper,
		    struct pnr_error *err)
{
	keeper->ctx = ctx;
	keeper->share.name = keeper->share.storage.id;
	keeper->began = pnr_now();

	int r = pnr_storage_set_id(&keeper->share.storage, id, err)
			?: pnr_keeper_follow_fstab(keeper, err);

	if (r < 0)
		return r;
	pnr_underlying_dir_protect(ctx, keeper->share.storage.path, true);
	resume(keeper);
	pnr_keeper_take_over(keeper);
	pnr_keeper_state_save(ctx, id, &keeper->state);
	return 0;
}

static void let_go(struct pnr_keeper *keeper)
{
	pnr_drop_check(&keeper->check);
	pnr_drop_task(&keeper->reader);
	pnr_drop_task(&keeper->ping.task);
	pnr_drop_task(&keeper->mounting.task);
	pnr_drop_task(&keeper->release.task);
}

void pnr_drop_keeper(struct pnr_keeper *keeper)
{
	pnr_keeper_stop_mover(keeper);
	let_go(keeper);
}

void pnr_keeper_hurry(struct pnr_keeper *keeper)
{
	keeper->reading_due = keeper->thorough_due = pnr_now();
}

int pnr_keeper_stopped(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	struct pnr_keeper_state state;

	pnr_keeper_state_load(ctx, id, &state);
	if (state.age >= 0 && !state.stopped) {
		state.stopped = true;
		pnr_keeper_state_save(ctx, id, &state);
	}
	/* The keeper of an earlier release has not barred it. */
	if (state.health.state == PNR_WRONG_EXPORT)
		pnr_guard_bar(ctx, id);
	if (pnr_keeper_leave_hold(ctx, id))
		return 0;
	/* add and remove update the link themselves, and the share may be dead. */
	return pnr_node_is_changing(id) ? 0 : pnr_guard_restore(ctx, id, err);
}

/* A link that cannot be moved goes into the verdict, and so into every report and notification. */
static void update_link(struct pnr_keeper *keeper, struct pnr_health *health)
{
	const struct pnr_storage *storage = &keeper->share.storage;
	bool withdraws = pnr_state_withdraws(health->state);
	struct pnr_error fault;
	int r = withdraws ? pnr_guard_withdraw(keeper->ctx, storage->id, &fault)
			  : pnr_guard_place(keeper->ctx, storage->id, storage->path, &fault);

	if (r < 0 && !keeper->link_is_stuck)
		pnr_log(keeper->ctx, LOG_ERR, "%s: %s; %s", fault.what, fault.cause, fault.remedy);
	keeper->link_is_stuck = r < 0;
	if (r < 0 && withdraws)
		PNR_COPY(
			health->cause,
			PNR_FMT("%.500s; its guard link is stuck, so Proxmox VE may hang on it: %s",
				health->cause, fault.cause));
	else if (r < 0 && pnr_state_is_usable(health->state))
		*health = pnr_health_of(PNR_FAULT_GUARD_STUCK,
					PNR_FMT("the storage is inactive in Proxmox VE: %s: %s",
						fault.what, fault.cause),
					fault.remedy, "");
}

static void explain_no_move(const struct pnr_keeper *keeper, struct pnr_health *health)
{
	struct pnr_health standbys = pnr_failover_health(keeper->ctx, &keeper->share);

	if (standbys.fault == PNR_FAULT_NO_STANDBY)
		PNR_COPY(health->cause,
			 PNR_FMT("%.300s; it is not moved, as %s", health->cause, standbys.cause));
}

static void record(struct pnr_keeper *keeper, struct pnr_health *health)
{
	PNR_COPY(keeper->state.finding, health->cause);
	if (health->fault == PNR_FAULT_HUNG)
		explain_no_move(keeper, health);
	pnr_takeover_advise(keeper->ctx, keeper->share.name, health);
	if (health->fault != PNR_FAULT_UNCHECKED)
		update_link(keeper, health);
	if (health->state != keeper->state.health.state)
		keeper->state.since = time(NULL);
	keeper->state.health = *health;
	keeper->state.checks++;
}

static pnr_deadline step_unmounted(struct pnr_keeper *keeper)
{
	struct pnr_health health;

	pnr_drop_check(&keeper->check);
	pnr_drop_task(&keeper->ping.task);
	pnr_keeper_forget_mount(keeper);
	if (!pnr_keeper_job_runs(&keeper->mounting) && pnr_node_is_remounting(keeper->share.name))
		return pnr_deadline_in(PNR_KEEPER_WAIT_MS);
	if (!pnr_keeper_heed_hold(keeper, false, &health) && !pnr_keeper_mount(keeper, &health))
		return pnr_now();
	record(keeper, &health);
	return pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
}

static pnr_deadline step_mounted(struct pnr_keeper *keeper, const struct pnr_mounts *mounts)
{
	struct pnr_health health;

	/* A check that waits for a dead server would keep sync from unmounting the share. */
	if (pnr_check_is_running(&keeper->check) && pnr_node_is_remounting(keeper->share.name)) {
		pnr_drop_check(&keeper->check);
		return pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
	}

	bool has_verdict =
		pnr_keeper_watch(keeper, mounts, &health) && pnr_keeper_admit(keeper, &health);

	if (!pnr_keeper_heed_hold(keeper, has_verdict, &health))
		return pnr_now();
	record(keeper, &health);
	/* A mount never looks its server's name up again, but a new one does. */
	if (health.fault == PNR_FAULT_HUNG && keeper->ping.order.new_address[0]) {
		keeper->ping.order.new_address[0] = '\0';
		pnr_drop_check(&keeper->check);
		pnr_keeper_release(keeper);
	}
	if (pnr_check_is_running(&keeper->check))
		return pnr_now();
	/* Nobody has seen a fresh mount yet, and only a new one can reach the server's real disk.
	 */
	if (health.state == PNR_STALE || (health.fault == PNR_FAULT_WRONG_EXPORT &&
					  (keeper->is_fresh || keeper->check.job.found.marked)))
		pnr_keeper_release(keeper);
	keeper->is_fresh &=
		!pnr_state_is_usable(health.state) || health.fault == PNR_FAULT_UNCHECKED;
	/* The pause is then spent on the reader, which ends as soon as there is quorum. */
	if (health.fault == PNR_FAULT_UNPROVEN && !keeper->review.is_quorate)
		return pnr_now();
	return pnr_expired(keeper->reading_due) && !keeper->reader.page
		       ? pnr_now()
		       : pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
}

static bool may_be_up(const char *unit)
{
	struct pnr_unit_state state;

	return pnr_systemd_state(unit, pnr_deadline_in(PNR_KEEPER_WAIT_MS), &state, NULL) < 0 ||
	       state.running || state.stopping;
}

/*
 * At shutdown, systemd unmounts after the guests and before it stops us, and a check would hold the
 * share. While checks answer and nothing points to a shutdown, systemd is not asked.
 */
static bool must_let_go(struct pnr_keeper *keeper)
{
	if (!keeper->lets_go && pnr_expired(keeper->shutdown_due) &&
	    (pnr_check_is_running(&keeper->check) || access(NO_LOGIN, F_OK) == 0)) {
		keeper->lets_go = pnr_systemd_phase(pnr_deadline_in(PNR_KEEPER_WAIT_MS)) ==
					  PNR_SHUTTING_DOWN &&
				  !may_be_up("pve-guests.service") &&
				  !may_be_up("pve-ha-lrm.service");
		keeper->shutdown_due = pnr_deadline_in(PNR_KEEPER_WAIT_MS);
	}
	return keeper->lets_go;
}

static pnr_deadline work(struct pnr_keeper *keeper)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_error fault;

	if (pnr_keeper_job_runs(&keeper->release)) {
		pnr_keeper_release(keeper);
		return pnr_now();
	}
	if (pnr_mounts_read(keeper->ctx, &mounts, &fault) < 0) {
		struct pnr_health health = pnr_keeper_cannot_check(keeper, &fault);

		record(keeper, &health);
		return pnr_deadline_in(PNR_KEEPER_PAUSE_MS);
	}
	keeper->share.mount = pnr_mounts_at(&mounts, keeper->share.storage.path);
	/* After a crash in the middle of a move, every moment counts. */
	if (!keeper->state.checks)
		pnr_keeper_follow_paths(keeper);

	pnr_deadline due = keeper->share.mount && !pnr_keeper_job_runs(&keeper->mounting)
				   ? step_mounted(keeper, &mounts)
				   : step_unmounted(keeper);

	pnr_keeper_follow_paths(keeper);
	keeper->share.mount = NULL;
	return due;
}

pnr_deadline pnr_keeper_step(struct pnr_keeper *keeper)
{
	pnr_deadline due = pnr_deadline_in(PNR_KEEPER_PAUSE_MS);

	pnr_children_reap();
	if (must_let_go(keeper)) {
		/* Only the mover can lift the fence if the server returns during the shutdown. */
		if (!pnr_keeper_has_hold(keeper))
			pnr_keeper_stop_mover(keeper);
		let_go(keeper);
	} else {
		pnr_keeper_follow_fstab(keeper, NULL);
		pnr_keeper_follow_pve(keeper);
		due = work(keeper);
	}
	keeper->holds_boot = keeper->holds_boot && pnr_keeper_is_awaited(keeper);
	pnr_keeper_state_save(keeper->ctx, keeper->share.name, &keeper->state);
	return due;
}
