#include "change/add.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/steps.h"
#include "change/validate.h"
#include "node/live.h"
#include "node/stanza.h"
#include "change/standby.h"

/* The ordering precedes the fstab line, so that no boot finds the line alone. */
static void plan_files(struct pnr_plan *plan)
{
	pnr_step_mount_point(plan);

	bool changed = pnr_step_ordering(plan);

	changed |= pnr_step_fstab(plan);
	changed |= pnr_step_units(plan);
	if (!plan->ctx->offline && (changed || !plan->now.ordering_is_loaded))
		pnr_step_reload(plan, changed ? NULL
					      : "systemd has not loaded the drop-in that makes "
						"guests wait for the mount");
}

static void plan_share(struct pnr_plan *plan, bool will_mount)
{
	/* An add that was killed may have mounted the share without getting to verify it. */
	bool unfinished = !plan->now.keeper.running ||
			  (pnr_stanza_changes(plan) && !pnr_stanza_is_ours(plan->now.stanza));
	/* Without the probe, only a real write shows that large frames pass. */
	bool unproved = pnr_asks_more_of_server(plan) ||
			(plan->want.storage.ignore_probe && pnr_fstab_changes(plan));
	bool accepts = pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE);
	bool verifies = will_mount || (plan->want.mount_action == PNR_LEAVE &&
				       (unfinished || unproved || plan->now.is_unproven ||
					(accepts && !plan->now.marked)));

	if (verifies)
		pnr_step_verify(plan);
	if (will_mount)
		pnr_step_standbys(plan);
	if (pnr_storage_is_read_only(&plan->want.storage))
		return;
	if (verifies && accepts)
		pnr_step_mark(plan);
	if ((will_mount || !plan->now.folders_exist) && plan->want.folders.length &&
	    (plan->now.stanza || plan->want.registering) &&
	    !pnr_stanza_says(plan->want.stanza, "create-subdirs", "0") &&
	    !pnr_stanza_says(plan->want.stanza, "mkdir", "0"))
		pnr_step_folders(plan);
}

/* A new source is best compared with the live mount, and so before that goes. */
static bool needs_trial(const struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;

	if (plan->want.mount_action == PNR_POSTPONE)
		return pnr_fstab_changes(plan) ||
		       (pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE) &&
			(!plan->now.marked || plan->now.is_unproven));
	return plan->want.mount_action == PNR_REMOUNT && pnr_plan_holds_data(plan) &&
	       (pnr_stanza_is_ours(plan->now.stanza) || plan->now.generation.name[0]) &&
	       !pnr_storage_is_read_only(storage) &&
	       !pnr_trust_knows(&plan->now.trust,
				pnr_source_hash(plan->want.endpoint.address, storage->export));
}

void pnr_add_steps(struct pnr_plan *plan)
{
	bool will_mount = pnr_plan_mounts(plan);
	bool live = !plan->ctx->offline;

	if (needs_trial(plan))
		pnr_step_trial(plan);
	if (plan->want.mount_action == PNR_LEAVE)
		pnr_step_standbys(plan);
	if (will_mount && plan->now.keeper.running)
		pnr_step_stop_keeper(plan);
	plan_files(plan);
	pnr_step_move(plan);
	if (plan->want.mount_action == PNR_REMOUNT)
		pnr_step_unmount(plan);
	if (will_mount)
		pnr_step_mount(plan);
	if (live)
		plan_share(plan, will_mount);
	pnr_step_link(plan);
	if (live && (will_mount || !plan->now.keeper.running))
		pnr_step_start_keeper(plan);
}
