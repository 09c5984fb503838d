/* add: observe, plan, apply. */
#include "change/add.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/steps.h"
#include "change/validate.h"
#include "cluster/remote.h"
#include "node/live.h"
#include "node/stanza.h"
#include "pve-config/pmxcfs.h"

static bool is_pve_nfs(const struct pnr_plan *plan)
{
	return pnr_equal(plan->type, "nfs");
}

static int check_node(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_error *fault = &plan->node->config_error;

	if (plan->registering && !plan->node->has_config)
		return pnr_pass_on(err, ENOTCONN, fault);
	if (pnr_stanza_changes(plan) && pnr_pmxcfs_check_writable(plan->ctx, err) < 0)
		return -EROFS;
	if (!plan->ctx->offline && !is_pve_nfs(plan) && !plan->keeper.installed)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, "cannot start the keeper",
				"systemd does not have the unit pve-nfs-rdma@.service",
				"install the package, or run 'make install'");
	return 0;
}

/* A share that is stale, or empty where a marker should be, may come right when mounted anew. */
static int examine_share(struct pnr_plan *plan, struct pnr_error *err)
{
	bool is_leaving = plan->differences.length;
	struct pnr_share_check check = { 0 };

	if (is_leaving && pnr_dependents_idle(&plan->dependents) && !plan->adopting)
		return 0;

	int r = pnr_plan_check_share(plan, plan->storage.path, &check, err);
	bool answers = r == 0 && !check.error;
	bool lacks_marker = answers && !check.marked && pnr_marker_is_required(plan, plan->stanza);

	plan->marked = !answers || check.marked;
	plan->folders_exist = !answers || check.folders_exist;
	if (is_leaving)
		return 0;
	if (lacks_marker && !(check.empty && pnr_dependents_idle(&plan->dependents)))
		return pnr_marker_refuse(plan, err);
	if (lacks_marker || (r == 0 && check.error))
		pnr_text_join(&plan->differences, "; ",
			      lacks_marker ? "the share is empty" : strerror(check.error));
	return r;
}

static int choose_mount_action(struct pnr_plan *plan, struct pnr_error *err)
{
	if (plan->ctx->offline)
		return 0;
	if (!plan->mount) {
		plan->mount_action = PNR_MOUNT;
		return 0;
	}
	pnr_live_differences(plan->ctx, &plan->storage, plan->mount, &plan->differences);

	int r = examine_share(plan, err);

	if (plan->differences.length)
		plan->mount_action = pnr_dependents_idle(&plan->dependents) && !plan->adopting
					     ? PNR_REMOUNT
					     : PNR_POSTPONE;
	return r;
}

/* The guard makes a storage inactive wherever add has not run, and guests may be running there. */
static bool others_are_prepared(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text unprepared = { 0 };

	if (!plan->registering || !plan->stanza || pnr_stanza_is_ours(plan->stanza))
		return true;
	pnr_cluster_unprepared(plan->node, plan->desired_stanza, &unprepared);
	if (unprepared.length)
		pnr_plan_warn(
			plan,
			PNR_FMT("the stanza stays as it is until %s is prepared too: run "
				"'pve-nfs-rdma add %s --adopt' there, or here with --all-nodes",
				unprepared.data, plan->storage.id));
	return !unprepared.length;
}

static int decide(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_storage *storage = &plan->storage;
	int r = pnr_resolve_storage(plan, err);

	plan->registering = !pnr_request_has(plan->request, PNR_FLAG_NO_REGISTER);
	if (r == 0)
		r = pnr_validate_stanza_flags(plan->request, plan->node->config.version, err);
	if (r == 0)
		r = pnr_validate_path(plan, err);
	if (r == 0)
		r = pnr_resolve_stanza(plan, err);
	if (r == 0)
		r = pnr_plan_observe(plan, err);
	if (r == 0)
		r = pnr_dependents_find(plan->node, storage->id, storage->path, &plan->dependents,
					err);
	if (r == 0)
		r = pnr_validate_settings(plan, err);
	return r < 0 ? r : check_node(plan, err);
}

/* What the server says can change the desired state, and so what must be refused. */
static int consult_server(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = pnr_add_probe(plan, err);

	if (r == 0)
		r = pnr_resolve_nconnect(plan, err);
	if (r == 0)
		r = pnr_resolve_stanza(plan, err);
	if (r == 0)
		r = pnr_validate_settings(plan, err);
	return r < 0 ? r : pnr_validate_line(plan, err);
}

/*
 * A node that adopts prepares itself before it asks the others. So when all of them run at once,
 * the last to finish is sure to find the rest prepared.
 */
static int carry_out(struct pnr_plan *plan, struct pnr_error *err)
{
	bool asks_others = plan->adopting && plan->node->members.count > 1;
	int r = choose_mount_action(plan, err);

	if (r < 0)
		return r;
	pnr_add_steps(plan);
	pnr_add_warnings(plan);
	if (asks_others)
		r = pnr_plan_apply(plan, err);
	if (r == 0 && others_are_prepared(plan))
		pnr_step_register(plan);
	return r < 0 ? r : pnr_plan_apply(plan, err);
}

static void describe_live_mount(struct pnr_plan *plan, json_object *report)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

	if (!plan->ctx->offline)
		pnr_mounts_read(plan->ctx, &mounts, NULL);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, plan->storage.path);

	pnr_json_set_bool(report, "mounted", mount);
	pnr_json_set_string(report, "live_transport",
			    mount ? pnr_transport_name(pnr_mount_transport(mount)) : NULL);
	pnr_json_set_int(report, "connections", mount ? mount->connections : 0);
	if (mount && mount->pnfs)
		pnr_json_set_bool(report, "pnfs", true);
	if (mount && plan->has_mounted && mount->connections < plan->storage.nconnect)
		pnr_plan_warn(plan,
			      PNR_FMT("the kernel made %u of %u connections: before Linux 6.9 it "
				      "ignores nconnect for NFSv4 over RDMA",
				      mount->connections, plan->storage.nconnect));
}

/* Worth saying when a storage is new to the cluster, and not at every later run. */
static json_object *unprepared_members(const struct pnr_plan *plan)
{
	json_object *names = json_object_new_array();

	PNR_EACH(member, &plan->node->members)
		if (plan->registering && !is_pve_nfs(plan) && !plan->adopting &&
		    (!plan->stanza || !plan->line) && !member->self &&
		    pnr_stanza_applies_to(plan->desired_stanza, member->name))
			pnr_json_append(names, pnr_json_text(member->name));
	return names;
}

static json_object *report_of(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->storage;
	json_object *result = pnr_plan_report(plan);
	json_object *report = pnr_json_set(result, "storage", json_object_new_object());
	bool pending = plan->mount_action == PNR_POSTPONE;

	pnr_json_set_string(report, "id", storage->id);
	pnr_json_set_string(report, "type", plan->type);
	pnr_json_set_string(report, "source", PNR_SOURCE(storage));
	pnr_json_set_string(report, "path", storage->path);
	pnr_json_set_string(report, "transport", pnr_transport_name(storage->transport));
	pnr_json_set_string(report, "version", pnr_nfs_version_name(storage->version));
	pnr_json_set_bool(report, "read_only", pnr_storage_is_read_only(storage));
	describe_live_mount(plan, report);
	pnr_json_set_bool(result, "pending", pending);
	pnr_json_set(result, "guests_to_move",
		     pending ? pnr_dependents_vmids(plan->node, &plan->dependents)
			     : json_object_new_array());
	pnr_json_set(result, "unprepared_nodes", unprepared_members(plan));
	return result;
}

int pnr_add_report(const struct pnr_ctx *ctx, const struct pnr_request *request, json_object **ret,
		   struct pnr_error *err)
{
	bool dry_run = pnr_request_has(request, PNR_FLAG_DRY_RUN);
	PNR_AUTO(close) int lock = dry_run ? -1 : pnr_node_lock(ctx, request->id, err);
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = !dry_run && lock < 0 ? lock : pnr_node_observe(ctx, &node, err);

	if (r < 0)
		return r;

	PNR_AUTO(plan) struct pnr_plan plan = pnr_plan_for(&node, request);

	r = decide(&plan, err);
	if (r == 0)
		r = consult_server(&plan, err);
	if (r == 0 && is_pve_nfs(&plan) && (r = pnr_add_pve_nfs(&plan, err)) == 0)
		r = pnr_plan_apply(&plan, err);
	else if (r == 0)
		r = carry_out(&plan, err);
	if (r < 0)
		return r;
	if ((plan.has_marked || (plan.has_mounted && plan.marked)) && !*pnr_plan_base(&plan))
		pnr_guard_record_marker(ctx, plan.storage.id, true);
	*ret = report_of(&plan);
	return 0;
}
