/* What this node must do to match a storage. */
#include "change/internal.h"

#include "cluster/report.h"

/* A share that is stale, or has been refused for lack of its marker, may come right on a new mount.
 */
static int examine_share(struct pnr_plan *plan)
{
	bool is_leaving = plan->want.differences.length, is_idle = pnr_is_idle(&plan->now.activity);
	struct pnr_share_check check = { 0 };

	if (is_leaving && is_idle && !plan->want.adopting)
		return 0;

	int r = pnr_plan_check_share(plan, plan->want.storage.path, &check);
	bool answers = r == 0 && !check.error;
	bool misses = answers && pnr_plan_misses_data(plan, &check);

	plan->now.marked = !answers || (check.marked && !misses);
	plan->now.is_unproven = answers && !misses && check.has_generation &&
				(!pnr_plan_holds_data(plan) || plan->now.generation.differing[0]);
	plan->now.folders_exist = !answers || check.folders_exist;
	if (is_leaving || r < 0)
		return is_leaving ? 0 : r;

	bool refuses = misses && !pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE);
	bool was_refused = (!plan->now.marked || plan->now.is_unproven) && plan->now.is_barred;

	if (check.error || (is_idle && (was_refused || (refuses && check.empty))))
		pnr_text_join(&plan->want.differences, "; ",
			      check.error ? strerror(check.error)
					  : "the share is not known to be the storage's data");
	else if (refuses)
		return pnr_marker_refuse(plan, &check);
	return 0;
}

int pnr_examine_mount(struct pnr_plan *plan)
{
	if (plan->ctx->offline || plan->want.kind != PNR_MANAGED || pnr_plan_leaves_trial(plan))
		return 0;
	if (!plan->now.mount) {
		plan->want.mount_action = PNR_MOUNT;
		return 0;
	}
	pnr_live_remount_reasons(plan->ctx, &plan->node->mounts, &plan->want.storage,
				 plan->now.mount, &plan->want.differences);

	int r = examine_share(plan);

	if (plan->want.differences.length)
		plan->want.mount_action = pnr_is_idle(&plan->now.activity) && !plan->want.adopting
						  ? PNR_REMOUNT
						  : PNR_POSTPONE;
	return r;
}

/* The ordering precedes the fstab line, so that no boot finds the line alone. */
static void plan_files(struct pnr_plan *plan)
{
	pnr_step_mount_point(plan);

	size_t before = plan->steps.count;

	pnr_step_ordering(plan);
	pnr_step_fstab(plan);
	pnr_step_units(plan);

	bool has_changed = plan->steps.count > before;

	if (plan->ctx->offline || (!has_changed && plan->now.ordering_is_loaded))
		return;
	pnr_step_reload(plan);
	if (!has_changed)
		pnr_plan_drift(plan, "systemd has not loaded " PNR_OWN_DROP_IN_NAME);
}

static void plan_share(struct pnr_plan *plan, bool will_mount)
{
	/* An add that was killed may have mounted the share without getting to verify it. */
	bool unfinished = !plan->now.keeper.running ||
			  (pnr_stanza_changes(plan) && !pnr_stanza_is_ours(plan->now.stanza));
	/* Without the probe, only a real write shows that large frames pass. */
	bool unproved = pnr_asks_more_of_server(plan) ||
			(plan->want.storage.ignore_probe && pnr_fstab_changes(plan));
	bool accepts = pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE);
	bool verifies = will_mount || (plan->want.mount_action == PNR_LEAVE &&
				       (unfinished || unproved || plan->now.is_unproven ||
					(accepts && !plan->now.marked)));

	if (verifies)
		pnr_step_verify(plan);
	if (will_mount)
		pnr_step_standbys(plan);
	if (pnr_plan_is_read_only(plan))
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
		return pnr_fstab_changes(plan) || (pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) &&
						   (!plan->now.marked || plan->now.is_unproven));
	return plan->want.mount_action == PNR_REMOUNT && pnr_plan_holds_data(plan) &&
	       (pnr_stanza_is_ours(plan->now.stanza) || plan->now.generation.name[0]) &&
	       !pnr_storage_is_read_only(storage) &&
	       !pnr_trust_knows(&plan->now.trust,
				pnr_source_hash(plan->want.endpoint.address, storage->export));
}

void pnr_converge_steps(struct pnr_plan *plan)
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

/* What the probe has found out, such as the version, then holds for every node. */
static int note_trial(struct pnr_definition *definition, const void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;

	(void)err;
	if (definition->is_untried && definition->revision == plan->now.definition->revision &&
	    !pnr_request_settings(plan->request) &&
	    !pnr_definition_exception(definition, plan->self)->own)
		definition->mount = plan->want.storage;
	definition->is_untried = false;
	return 0;
}

static int end_trial(struct pnr_plan *plan)
{
	int r = pnr_plan_is_read_only(plan) ? 0 : pnr_marker_start(plan);

	return r ?: pnr_definition_update(plan->ctx, plan->id, note_trial, plan, plan->err);
}

int pnr_converge(struct pnr_plan *plan)
{
	if (plan->want.kind == PNR_PVE_NFS)
		return pnr_add_pve_nfs(plan);
	if (pnr_plan_leaves_trial(plan))
		return 0;
	pnr_converge_steps(plan);
	pnr_add_warnings(plan);
	if (plan->now.definition->is_untried && !plan->ctx->offline)
		pnr_plan_step(plan, PNR_DO_MARK, end_trial, pnr_marker_undo,
			      "mark the share, which no node has mounted before");
	return 0;
}

int pnr_remember(struct pnr_plan *plan)
{
	struct pnr_trust trust;

	if (plan->ctx->offline || plan->want.kind != PNR_MANAGED || pnr_plan_leaves_trial(plan) ||
	    pnr_plan_has(plan, PNR_FLAG_DRY_RUN))
		return 0;
	if (pnr_trust_load(plan->ctx, plan->id, &trust) && pnr_fstab_changes(plan)) {
		trust.line = PNR_LINE_HASH(&plan->want.storage);
		pnr_trust_save(plan->ctx, plan->id, &trust);
	}
	if (plan->now.definition->state != PNR_DEFINED && !plan->want.registering &&
	    pnr_fstab_changes(plan))
		pnr_report_note_mount(plan->node, plan->id, &plan->want.storage);
	if (plan->done.has_marked || (plan->done.has_mounted && plan->now.marked))
		pnr_guard_record_marker(plan->ctx, plan->id, pnr_plan_base(plan));
	/* The keeper must not miss a stanza that Proxmox VE has yet to write. */
	if (plan->want.registering || (plan->node->has_config && !plan->now.stanza))
		pnr_guard_record_registered(plan->ctx, plan->id,
					    plan->now.stanza || plan->done.has_registered, NULL);
	return 0;
}
