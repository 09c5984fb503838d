/* add. Its recipe is at the end. */
#include "change/add.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "change/change.h"
#include "change/phases.h"
#include "cluster/remote.h"
#include "node/health.h"
#include "node/live.h"
#include "node/stanza.h"

/*
 * The guard makes a storage inactive wherever add has not run, and guests may be running there. A
 * node that adopts prepares itself before it asks the others. So when all of them run at once, the
 * last to finish is sure to find the rest prepared.
 */
static int register_if_prepared(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text unprepared = { 0 };
	bool converts = plan->want.kind == PNR_MANAGED && plan->want.registering &&
			plan->now.stanza && !pnr_stanza_is_ours(plan->now.stanza) &&
			plan->node->members.count > 1;
	int r = converts ? pnr_plan_apply(plan, err) : 0;

	if (r == 0 && converts)
		pnr_cluster_unprepared(plan->node, plan->want.stanza, &unprepared);
	if (!unprepared.length)
		return r ?: pnr_register(plan, err);
	pnr_plan_warn(plan,
		      PNR_FMT("storage.cfg stays as it is until every node is prepared, and %s: "
			      "run 'pve-nfs-rdma add %s --adopt' there, or here with --all-nodes",
			      unprepared.data, plan->want.storage.id));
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

static void report_scope(const struct pnr_plan *plan, json_object *result)
{
	PNR_AUTO(definition) struct pnr_definition draft = pnr_plan_draft(plan);

	if (plan->scope == PNR_FOR_EVERY_NODE)
		return;
	pnr_json_set(result, "exception",
		     plan->converges
			     ? pnr_definition_describe_exception(&draft, plan->node->members.self)
			     : NULL);
	pnr_json_set_bool(result, "this_node_only",
			  plan->node->members.count > 1 && draft.state != PNR_DEFINED &&
				  plan->now.line && !plan->want.adopting &&
				  pnr_storage_diff(&plan->now.share->storage, &plan->want.storage));
}

/* An image gets no definition, so no other node follows it. */
static json_object *find_unprepared(const struct pnr_plan *plan)
{
	json_object *names = json_object_new_array();

	PNR_EACH(member, &plan->node->members)
		if (plan->ctx->offline && plan->want.kind == PNR_MANAGED &&
		    plan->want.registering && !plan->now.stanza && !member->self &&
		    pnr_stanza_applies_to(plan->want.stanza, member->name))
			pnr_json_append(names, pnr_json_text(member->name));
	return names;
}

json_object *pnr_add_result(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	json_object *result = pnr_plan_report(plan);
	json_object *report = pnr_json_set(result, "storage", json_object_new_object());
	bool pending = plan->want.mount_action == PNR_POSTPONE ||
		       (plan->want.mount_action == PNR_LEAVE && plan->now.mount &&
			pnr_live_change_is_pending(plan->ctx, storage, plan->now.mount));

	pnr_json_set_string(report, "id", storage->id);
	pnr_json_set_string(report, "type", pnr_plan_type(plan));
	pnr_json_set_string(report, "source", PNR_SOURCE(storage));
	pnr_json_set_string(report, "path", storage->path);
	pnr_json_set_string(report, "transport", pnr_transport_name(storage->transport));
	pnr_json_set_string(report, "version", pnr_nfs_version_name(storage->version));
	pnr_json_set_bool(report, "read_only", pnr_storage_is_read_only(storage));
	pnr_add_describe_mount(plan->ctx, storage->path, report);
	warn_of_connections(plan);
	report_scope(plan, result);
	pnr_json_set_bool(result, "added",
			  plan->converges && !plan->want.adopting &&
				  !(plan->want.kind == PNR_MANAGED ? (const void *)plan->now.line
								   : plan->now.stanza));
	pnr_json_set_bool(result, "pending", pending);
	pnr_json_set(result, "guests_to_move",
		     pending ? pnr_share_active_vmids(plan->node, plan->now.share)
			     : json_object_new_array());
	pnr_json_set(result, "unprepared_nodes", find_unprepared(plan));
	return result;
}

static int add(const struct pnr_ctx *ctx, const struct pnr_request *request, enum pnr_scope scope,
	       enum pnr_trial trial, json_object **ret, struct pnr_error *err)
{
	static pnr_phase_fn *const phases[] = {
		pnr_find_base,	pnr_propose,	      pnr_examine_mount,
		pnr_converge,	register_if_prepared, pnr_publish,
		pnr_plan_apply, pnr_remember,	      NULL,
	};
	const struct pnr_recipe recipe = { phases, pnr_add_result, scope, trial,
					   .converges = true };

	return pnr_plan_run(ctx, request, &recipe, ret, err);
}

int pnr_add_for_every_node(const struct pnr_ctx *ctx, const struct pnr_request *request,
			   enum pnr_trial trial, json_object **ret, struct pnr_error *err)
{
	return add(ctx, request, PNR_FOR_EVERY_NODE, trial, ret, err);
}

/* A node adopts a storage with the flags that another was given for all of them. */
int pnr_add_report(const struct pnr_ctx *ctx, const struct pnr_request *request, json_object **ret,
		   struct pnr_error *err)
{
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };
	struct pnr_request whole = *request;

	if (pnr_request_has(request, PNR_FLAG_ADOPT) &&
	    !pnr_request_has(request, PNR_FLAG_FOLLOW) && pnr_id_is_valid(request->id))
		pnr_definition_read(ctx, request->id, &definition, NULL);
	whole.source = whole.source
			       ?: (char *)json_object_get_string(
					  pnr_json_get(definition.adopt_with, "source"));
	for (size_t i = 0; i < PNR_SET_COUNT; i++)
		whole.values[i] = whole.values[i]
					  ?: json_object_get_string(pnr_json_get(
						     definition.adopt_with, pnr_flags[i].name));
	return add(ctx, &whole, PNR_FOR_THIS_NODE, PNR_TRY_HERE, ret, err);
}
