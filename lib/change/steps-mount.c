/* The steps that change the live mount, and those that ask systemd for something. */
#include "change/internal.h"

#include "host/generator.h"

#define KEEPER(plan) PNR_FMT(PNR_KEEPER_UNIT, (plan)->id)

static int reload(struct pnr_plan *plan)
{
	plan->done.has_reloaded = true;
	pnr_generator_link(plan->ctx);
	return pnr_systemd_reload(plan->ctx, plan->err);
}

void pnr_step_reload(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_RELOAD, reload, NULL, "reload systemd");
}

static int start_keeper(struct pnr_plan *plan)
{
	return pnr_systemd_start(plan->ctx, KEEPER(plan), plan->err);
}

static int stop_keeper(struct pnr_plan *plan)
{
	return pnr_systemd_stop(plan->ctx, KEEPER(plan), plan->err);
}

/* The share was idle when the plan was made, but probing the server has taken its time. */
static int claim_idle_share(struct pnr_plan *plan)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(text) struct pnr_text guests = { 0 };

	if (!plan->now.mount || plan->guest_locks.count)
		return 0;

	int r = pnr_share_hold_back_guests(plan->ctx, plan->now.share, &plan->guest_locks,
					   plan->err)
			?: pnr_node_read(plan->ctx, PNR_READ_USUAL, &node, plan->err);
	const struct pnr_share *share =
		r < 0 ? NULL : pnr_node_expect_share(&node, plan->id, plan->want.storage.path);

	if (share && (r = pnr_node_find_dependents(&node, plan->err)) == 0)
		pnr_share_active_guests(&node, share, &guests);
	if (!guests.length)
		return r;
	return pnr_plan_refuse(plan, EBUSY, PNR_E_IN_USE,
			       PNR_FMT("%s has just begun to use it", guests.data),
			       "run the same command again");
}

/* Nobody watches the share from here on, so Proxmox VE must keep off it. */
static int stop_and_withdraw(struct pnr_plan *plan)
{
	int r = claim_idle_share(plan) ?: stop_keeper(plan);

	return r < 0 ? r : pnr_guard_withdraw(plan->ctx, plan->id, plan->err);
}

static int restore_link(const struct pnr_plan *plan, struct pnr_error *err)
{
	return plan->now.link == PNR_GUARD_IN_PLACE ? pnr_guard_restore(plan->ctx, plan->id, err)
						    : 0;
}

static int reinstate_keeper(struct pnr_plan *plan)
{
	restore_link(plan, NULL);
	return start_keeper(plan);
}

void pnr_step_stop_keeper(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_STOP_KEEPER, stop_and_withdraw, reinstate_keeper, "stop %s",
		      KEEPER(plan));
}

void pnr_step_start_keeper(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_START_KEEPER, start_keeper, stop_keeper, "start %s",
		      KEEPER(plan));
	pnr_plan_drift(plan, "the keeper is stopped");
}

/*
 * An automount point outlives its unit's file. systemd stops one by detaching all that is on its
 * path, busy or not, so this must happen only while nothing is mounted there.
 */
static int stop_automount(struct pnr_plan *plan)
{
	const char *path = plan->want.storage.path;
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	char name[PNR_UNIT_NAME_SIZE];
	int r = pnr_mounts_read(plan->ctx, &mounts, plan->err)
			?: pnr_mount_unit_name(path, name, plan->err);

	if (r < 0 || !pnr_mounts_trigger_at(&mounts, path) || pnr_mounts_at(&mounts, path))
		return r;

	const char *unit = PNR_FMT("%.*s.automount", (int)(strrchr(name, '.') - name), name);

	/* Otherwise it is left over from an earlier adoption, and cannot be started again. */
	if (plan->want.adopting)
		PNR_COPY(plan->done.stopped_automount, unit);
	return pnr_systemd_stop(plan->ctx, unit, plan->err);
}

static int unmount(struct pnr_plan *plan)
{
	int r = claim_idle_share(plan) ?: pnr_guard_withdraw(plan->ctx, plan->id, plan->err);
	bool is_known = plan->now.mount && pnr_live_read(plan->ctx, plan->id, plan->now.mount,
							 &plan->done.unmounted, NULL) == 0;

	if (r == 0)
		r = pnr_live_unmount(plan->ctx, plan->want.storage.path, plan->err);
	plan->done.has_unmounted = r == 0 && is_known;
	return r < 0 ? r : stop_automount(plan);
}

static int mount_as_before(struct pnr_plan *plan)
{
	int r = plan->done.has_unmounted
			? pnr_live_mount(plan->ctx, &plan->done.unmounted, plan->now.mount->address,
					 false, plan->err)
			: 0;
	int restored = restore_link(plan, r < 0 ? NULL : plan->err);

	return r < 0 ? r : restored;
}

void pnr_step_unmount(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_UNMOUNT, unmount, mount_as_before, "unmount %s",
		      plan->want.storage.path);
}

/* Proxmox VE must not see a share that has yet to be verified. */
static int mount(struct pnr_plan *plan)
{
	int r = pnr_guard_withdraw(plan->ctx, plan->id, plan->err);

	if (r == 0)
		r = pnr_live_unmount(plan->ctx, plan->want.storage.path, plan->err)
			    ?: stop_automount(plan);
	plan->done.has_mounted = r == 0;
	return r < 0 ? r
		     : pnr_live_mount(plan->ctx, &plan->want.storage, plan->want.endpoint.address,
				      false, plan->err);
}

static int undo_mount(struct pnr_plan *plan)
{
	int r = plan->done.has_mounted
			? pnr_live_unmount(plan->ctx, plan->want.storage.path, plan->err)
			: 0;

	return r < 0 ? r : restore_link(plan, plan->err);
}

void pnr_step_mount(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;

	pnr_plan_step(plan, PNR_DO_MOUNT, mount, undo_mount, "mount %s on %s over %s",
		      PNR_SOURCE(storage), storage->path, pnr_transport_name(storage->transport));
}
