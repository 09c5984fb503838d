/* add. Its recipe is at the end. */
#include "change/add.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "change/defined.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/plugin-type.h"
#include "change/steps.h"
#include "change/validate.h"
#include "cluster/remote.h"
#include "node/health.h"
#include "node/live.h"
#include "node/stanza.h"
#include "node/hold.h"
#include "pve-config/pmxcfs.h"
#include "change/standby.h"

static int check_node(struct pnr_plan *plan, struct pnr_error *err)
{
	if (plan->want.registering && !plan->node->has_config)
		return pnr_node_check_config(plan->node, err);
	if (pnr_stanza_changes(plan) && pnr_pmxcfs_check_writable(plan->ctx, err) < 0)
		return -EROFS;
	if (!plan->ctx->offline && plan->want.kind == PNR_MANAGED && !plan->now.keeper.installed)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, "cannot start the keeper",
				"systemd does not have the unit pve-nfs-rdma@.service",
				"install the package, or run 'make install'");
	return pnr_holds_allow(plan->ctx, &plan->want.storage, !pnr_plan_is_for_others(plan),
			       PNR_PLAN_WHAT(plan), err);
}

/* A share that is stale, or has been refused for lack of its marker, may come right on a new mount.
 */
static int examine_share(struct pnr_plan *plan, struct pnr_error *err)
{
	bool is_leaving = plan->want.differences.length, is_idle = pnr_is_idle(&plan->now.activity);
	struct pnr_share_check check = { 0 };

	if (is_leaving && is_idle && !plan->want.adopting)
		return 0;

	int r = pnr_plan_check_share(plan, plan->want.storage.path, &check, err);
	bool answers = r == 0 && !check.error;
	bool misses = answers && pnr_plan_misses_data(plan, &check);

	plan->now.marked = !answers || (check.marked && !misses);
	plan->now.is_unproven = answers && !misses && check.has_generation &&
				(!pnr_plan_holds_data(plan) || plan->now.generation.differing[0]);
	plan->now.folders_exist = !answers || check.folders_exist;
	if (is_leaving || r < 0)
		return is_leaving ? 0 : r;

	bool refuses = misses && !pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE);
	bool was_refused = (!plan->now.marked || plan->now.is_unproven) && plan->now.is_barred;

	if (check.error || (is_idle && (was_refused || (refuses && check.empty))))
		pnr_text_join(&plan->want.differences, "; ",
			      check.error ? strerror(check.error)
					  : "the share is not known to be the storage's data");
	else if (refuses)
		return pnr_marker_refuse(plan, &check, err);
	return 0;
}

static int choose_mount_action(struct pnr_plan *plan, struct pnr_error *err)
{
	if (plan->ctx->offline)
		return 0;
	/* Where there is a mount, or a keeper to make one, sync writes only the files. */
	if (plan->request->origin == PNR_BY_SYNC && plan->now.line &&
	    (plan->now.mount || plan->now.keeper.running)) {
		plan->want.mount_action = PNR_POSTPONE;
		plan->now.marked = plan->now.folders_exist = true;
		return 0;
	}
	if (!plan->now.mount) {
		plan->want.mount_action = PNR_MOUNT;
		return 0;
	}
	pnr_live_differences(plan->ctx, &plan->want.storage, plan->now.mount,
			     &plan->want.differences);
	if (!plan->want.differences.length && plan->now.mount->nfs &&
	    plan->want.storage.nconnect > 1 &&
	    plan->now.mount->connections < plan->want.storage.nconnect &&
	    pnr_live_connection_limit(plan->ctx, &plan->node->mounts, plan->now.mount) ==
		    PNR_NO_LIMIT)
		pnr_text_join(&plan->want.differences, "; ", "it has too few connections");

	int r = examine_share(plan, err);

	if (plan->want.differences.length)
		plan->want.mount_action = pnr_is_idle(&plan->now.activity) && !plan->want.adopting
						  ? PNR_REMOUNT
						  : PNR_POSTPONE;
	return r;
}

/* The guard makes a storage inactive wherever add has not run, and guests may be running there. */
static bool others_are_prepared(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text unprepared = { 0 };

	if (!plan->want.registering || !plan->now.stanza || pnr_stanza_is_ours(plan->now.stanza))
		return true;
	pnr_cluster_unprepared(plan->node, plan->want.stanza, &unprepared);
	if (unprepared.length)
		pnr_plan_warn(
			plan,
			PNR_FMT("storage.cfg stays as it is until every node is prepared, and %s: "
				"run 'pve-nfs-rdma add %s --adopt' there, or here with --all-nodes",
				unprepared.data, plan->want.storage.id));
	return !unprepared.length;
}

/*
 * A node that adopts prepares itself before it asks the others. So when all of them run at once,
 * the last to finish is sure to find the rest prepared.
 */
static int plan_steps(struct pnr_plan *plan, struct pnr_error *err)
{
	if (plan->want.kind == PNR_PVE_NFS)
		return pnr_add_pve_nfs(plan, err);
	if (pnr_plan_is_for_others(plan)) {
		plan->want.has_stanza = true;
		pnr_step_define(plan);
		return 0;
	}

	int r = choose_mount_action(plan, err);

	if (r < 0)
		return r;
	pnr_plan_consider_move(plan);
	pnr_add_steps(plan);
	pnr_add_warnings(plan);
	if (plan->want.adopting && plan->node->members.count > 1)
		r = pnr_plan_apply(plan, err);
	pnr_step_end_trial(plan);
	if (r == 0 && others_are_prepared(plan))
		pnr_step_register(plan);
	pnr_step_define(plan);
	return r;
}

/* The keeper would note both soon, but an outage or a removal may come sooner. */
static int remember(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *id = plan->want.storage.id;
	struct pnr_trust trust;

	(void)err;
	if (plan->ctx->offline || plan->want.kind != PNR_MANAGED || pnr_plan_is_for_others(plan) ||
	    pnr_request_has(plan->request, PNR_FLAG_DRY_RUN))
		return 0;
	if (pnr_trust_load(plan->ctx, id, &trust) && pnr_fstab_changes(plan)) {
		trust.line = PNR_LINE_HASH(&plan->want.storage);
		pnr_trust_save(plan->ctx, id, &trust);
	}
	if (plan->done.has_marked || (plan->done.has_mounted && plan->now.marked))
		pnr_guard_record_marker(plan->ctx, id, pnr_plan_base(plan));
	/* After a hook, the stanza is yet to be written, and the keeper must not miss it. */
	if (plan->want.registering || (plan->node->has_config && !plan->now.stanza))
		pnr_guard_record_registered(
			plan->ctx, id,
			plan->want.registering && !pnr_request_is_hook(plan->request), NULL);
	return 0;
}

void pnr_add_describe_mount(const struct pnr_ctx *ctx, const char *path, json_object *report)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	if (!ctx->offline)
		pnr_mounts_read(ctx, &mounts, NULL);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, path);

	pnr_json_set_bool(report, "mounted", mount);
	pnr_json_set_string(report, "live_transport",
			    mount ? pnr_transport_name(pnr_mount_transport(mount)) : NULL);
	pnr_json_set_int(report, "connections", mount ? mount->connections : 0);
	if (mount && mount->pnfs)
		pnr_json_set_bool(report, "pnfs", true);
}

static void warn_of_connections(struct pnr_plan *plan)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_share share = { PNR_MANAGED, plan->want.storage.id, plan->want.storage };

	if (plan->done.has_mounted && pnr_mounts_read(plan->ctx, &mounts, NULL) == 0)
		share.mount = pnr_mounts_at(&mounts, share.storage.path);
	if (!share.mount)
		return;

	struct pnr_health health = pnr_connections_health(plan->ctx, &mounts, &share);

	if (health.cause[0])
		pnr_plan_warn(plan, PNR_FMT("%s; %s", health.cause, health.remedy));
}

/* Worth saying when a storage is new to the cluster, and not at every later run. */
static json_object *unprepared_members(const struct pnr_plan *plan)
{
	json_object *names = json_object_new_array();

	PNR_EACH(member, &plan->node->members)
		if (plan->want.registering && pnr_equal(pnr_plan_type(plan), "dir") &&
		    !pnr_definition_settings(plan->now.definition) && !plan->want.adopting &&
		    (!plan->now.stanza || !plan->now.line) && !member->self &&
		    pnr_stanza_applies_to(plan->want.stanza, member->name))
			pnr_json_append(names, pnr_json_text(member->name));
	return names;
}

json_object *pnr_add_result(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	json_object *result = pnr_plan_report(plan);
	json_object *report = pnr_json_set(result, "storage", json_object_new_object());
	bool pending = !plan->want.moves_live && plan->want.mount_action == PNR_POSTPONE;

	pnr_json_set_string(report, "id", storage->id);
	pnr_json_set_string(report, "type", pnr_plan_type(plan));
	pnr_json_set_string(report, "source", PNR_SOURCE(storage));
	pnr_json_set_string(report, "path", storage->path);
	pnr_json_set_string(report, "transport", pnr_transport_name(storage->transport));
	pnr_json_set_string(report, "version", pnr_nfs_version_name(storage->version));
	pnr_json_set_bool(report, "read_only", pnr_storage_is_read_only(storage));
	pnr_add_describe_mount(plan->ctx, storage->path, report);
	warn_of_connections(plan);
	pnr_plan_report_scope(plan, result);
	pnr_json_set_bool(result, "added",
			  plan->request->origin != PNR_BY_SET && !plan->want.adopting &&
				  !(plan->want.kind == PNR_MANAGED ? (const void *)plan->now.line
								   : plan->now.stanza));
	pnr_json_set_bool(result, "pending", pending);
	pnr_json_set(result, "guests_to_move",
		     pending ? pnr_share_active_vmids(plan->node, plan->now.share)
			     : json_object_new_array());
	pnr_json_set(result, "unprepared_nodes", unprepared_members(plan));
	return result;
}

int pnr_add_report(const struct pnr_ctx *ctx, const struct pnr_request *request, json_object **ret,
		   struct pnr_error *err)
{
	static pnr_phase_fn *const recipe[] = {
		/* Lay the request over what the node has, and refuse what would do harm. */
		pnr_plan_follow,
		pnr_resolve_storage,
		pnr_validate_path,
		pnr_plan_observe,
		pnr_plan_read_generation,
		pnr_plan_find_dependents,
		pnr_resolve_stanza,
		pnr_validate_settings,
		pnr_validate_type,
		check_node,
		/* Ask the server. Its answer can change the stanza, and so what must be refused. */
		pnr_add_probe,
		pnr_resolve_nconnect,
		pnr_resolve_standby,
		pnr_resolve_stanza,
		pnr_validate_settings,
		pnr_validate_line,
		/* Only now does anything change. */
		plan_steps,
		pnr_plan_apply,
		remember,
		NULL,
	};

	return pnr_plan_run(ctx, request, recipe, pnr_add_result, ret, err);
}
