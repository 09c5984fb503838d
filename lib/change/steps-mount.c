/* The steps that change the live mount, and those that ask systemd for something. */
#include "base/cleanup.h"
#include "change/steps.h"
#include "host/generator.h"
#include "node/live.h"

#define KEEPER(plan) PNR_FMT(PNR_KEEPER_UNIT, (plan)->want.storage.id)

static int reload(struct pnr_plan *plan, struct pnr_error *err)
{
	plan->done.has_reloaded = true;
	pnr_generator_link(plan->ctx);
	return pnr_systemd_reload(plan->ctx, err);
}

void pnr_step_reload(struct pnr_plan *plan, const char *drift)
{
	static const struct pnr_action action = { PNR_DO_RELOAD, reload };

	pnr_plan_step(plan, &action, "reload systemd", drift);
}

static int start_keeper(struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_systemd_start(plan->ctx, KEEPER(plan), err);
}

static int stop_keeper(struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_systemd_stop(plan->ctx, KEEPER(plan), err);
}

/* The share was idle when the plan was made, but probing the server has taken its time. */
static int claim_idle_share(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(text) struct pnr_text guests = { 0 };

	if (!plan->now.mount || plan->guest_locks.count)
		return 0;

	int r = pnr_share_hold_back_guests(plan->ctx, plan->now.share, &plan->guest_locks, err)
			?: pnr_node_read(plan->ctx, PNR_READ_USUAL, &node, err);
	const struct pnr_share *share = r < 0 ? NULL
					      : pnr_node_expect_share(&node, plan->want.storage.id,
								      plan->want.storage.path);

	if (share && (r = pnr_node_find_dependents(&node, err)) == 0)
		pnr_share_active_guests(&node, share, &guests);
	if (!guests.length)
		return r;
	return pnr_fail(err, EBUSY, PNR_E_IN_USE, PNR_PLAN_WHAT(plan),
			PNR_FMT("%s has just begun to use it", guests.data),
			"run the same command again");
}

/* Nobody watches the share from here on, so Proxmox VE must keep off it. */
static int stop_and_withdraw(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = claim_idle_share(plan, err) ?: stop_keeper(plan, err);

	return r < 0 ? r : pnr_guard_withdraw(plan->ctx, plan->want.storage.id, err);
}

static int restore_link(const struct pnr_plan *plan, struct pnr_error *err)
{
	return plan->now.link == PNR_GUARD_IN_PLACE
		       ? pnr_guard_restore(plan->ctx, plan->want.storage.id, err)
		       : 0;
}

static int reinstate_keeper(struct pnr_plan *plan, struct pnr_error *err)
{
	restore_link(plan, NULL);
	return start_keeper(plan, err);
}

void pnr_step_stop_keeper(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_STOP_KEEPER, stop_and_withdraw,
						  reinstate_keeper };

	pnr_plan_step(plan, &action, PNR_FMT("stop %s", KEEPER(plan)), NULL);
}

void pnr_step_start_keeper(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_START_KEEPER, start_keeper, stop_keeper };

	pnr_plan_step(plan, &action, PNR_FMT("start %s", KEEPER(plan)), "the keeper is stopped");
}

/*
 * An automount point outlives its unit's file. systemd stops one by detaching all that is on its
 * path, busy or not, so this must happen only while nothing is mounted there.
 */
static int stop_automount(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *path = plan->want.storage.path;
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	char name[PNR_UNIT_NAME_SIZE];
	int r = pnr_mounts_read(plan->ctx, &mounts, err) ?: pnr_mount_unit_name(path, name, err);

	if (r < 0 || !pnr_mounts_trigger_at(&mounts, path) || pnr_mounts_at(&mounts, path))
		return r;

	const char *unit = PNR_FMT("%.*s.automount", (int)(strrchr(name, '.') - name), name);

	/* Otherwise it is left over from an earlier adoption, and cannot be started again. */
	if (plan->want.adopting)
		PNR_COPY(plan->done.stopped_automount, unit);
	return pnr_systemd_stop(plan->ctx, unit, err);
}

static int unmount(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *id = plan->want.storage.id;
	int r = claim_idle_share(plan, err) ?: pnr_guard_withdraw(plan->ctx, id, err);
	bool is_known = plan->now.mount && pnr_live_read(plan->ctx, id, plan->now.mount,
							 &plan->done.unmounted, NULL) == 0;

	if (r == 0)
		r = pnr_live_unmount(plan->ctx, plan->want.storage.path, err);
	plan->done.has_unmounted = r == 0 && is_known;
	return r < 0 ? r : stop_automount(plan, err);
}

static int mount_as_before(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = plan->done.has_unmounted ? pnr_live_mount(plan->ctx, &plan->done.unmounted,
							  plan->now.mount->address, false, err)
					 : 0;
	int restored = restore_link(plan, r < 0 ? NULL : err);

	return r < 0 ? r : restored;
}

void pnr_step_unmount(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_UNMOUNT, unmount, mount_as_before };

	pnr_plan_step(plan, &action, PNR_FMT("unmount %s", plan->want.storage.path), NULL);
}

/* Proxmox VE must not see a share that has yet to be verified. */
static int mount(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = pnr_guard_withdraw(plan->ctx, plan->want.storage.id, err);

	if (r == 0)
		r = pnr_live_unmount(plan->ctx, plan->want.storage.path, err)
			    ?: stop_automount(plan, err);
	plan->done.has_mounted = r == 0;
	return r < 0 ? r
		     : pnr_live_mount(plan->ctx, &plan->want.storage, plan->want.endpoint.address,
				      false, err);
}

static int undo_mount(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = plan->done.has_mounted ? pnr_live_unmount(plan->ctx, plan->want.storage.path, err)
				       : 0;

	return r < 0 ? r : restore_link(plan, err);
}

void pnr_step_mount(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_MOUNT, mount, undo_mount };
	const struct pnr_storage *storage = &plan->want.storage;

	pnr_plan_step(plan, &action,
		      PNR_FMT("mount %s on %s over %s", PNR_SOURCE(storage), storage->path,
			      pnr_transport_name(storage->transport)),
		      NULL);
}
