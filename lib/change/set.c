/* The first half of set: try a change on this node, and publish it. */
#include "change/internal.h"

#include "change/change.h"

static int check_request(struct pnr_plan *plan)
{
	PNR_EACH_FLAG(flag, plan->request)
		if (pnr_flags[flag].kind == PNR_SWITCH_FLAG && flag != PNR_FLAG_THIS_NODE)
			return pnr_plan_refuse(plan, EINVAL, PNR_E_USAGE,
					       PNR_FMT("--%s is for add", pnr_flags[flag].name),
					       "leave it out");
	if (pnr_equal(pnr_plan_type(plan), "nfs"))
		return pnr_plan_refuse(
			plan, EINVAL, PNR_E_USAGE,
			"set converts only between dir and " PNR_PLUGIN_TYPE,
			PNR_FMT("run 'pve-nfs-rdma add %s --type nfs --adopt'", plan->id));
	if (plan->ctx->offline)
		return pnr_plan_refuse(plan, EINVAL, PNR_E_USAGE, "set needs a running node",
				       "use add for the files under a root");
	if (plan->now.stanza && !pnr_stanza_is_ours(plan->now.stanza))
		return pnr_plan_refuse(
			plan, EPERM, PNR_E_NOT_OURS, "it is not managed by pve-nfs-rdma",
			PNR_FMT("take it over with 'pve-nfs-rdma add %s --adopt --all-nodes'",
				plan->id));
	return pnr_storage_set_id(&plan->want.storage, plan->id, plan->err)
		       ?: pnr_node_check_config(plan->node, plan->err)
		       ?: pnr_pmxcfs_check_writable(plan->ctx, plan->err);
}

/* The stanza is left alone unless a flag is for it, or it shows the settings. */
static int check_storage(struct pnr_plan *plan)
{
	bool changes_stanza = pnr_plan_has(plan, PNR_FLAG_TYPE);

	PNR_EACH_FLAG(flag, plan->request)
		changes_stanza |= pnr_flags[flag].kind == PNR_STANZA_FLAG;
	plan->want.registering = changes_stanza || pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE);
	if (!plan->now.base.server[0] && plan->now.definition->state != PNR_DAMAGED)
		return pnr_plan_refuse(
			plan, ENOENT, PNR_E_NO_STORAGE,
			PNR_FMT("no node has reported such a storage%s",
				PNR_IS_IT(pnr_config_similar(&plan->node->config, plan->id))),
			"'pve-nfs-rdma list' shows the storages, and 'add' makes a new one");
	if (!plan->now.stanza && changes_stanza)
		return pnr_plan_refuse(plan, ENOENT, PNR_E_NO_SUCH_STORAGE,
				       "Proxmox VE does not have it",
				       PNR_FMT("run 'pve-nfs-rdma add %s' first", plan->id));
	return 0;
}

/* Our plugin leaves the share alone while the keeper misses no directory, and it learns late of new
 * ones. */
static bool needs_folders(const struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text before = { 0 };

	pnr_stanza_folders(plan->now.stanza, plan->want.storage.path, &before);
	return pnr_plan_is_for_plugin(plan) && plan->now.mount &&
	       plan->now.link == PNR_GUARD_IN_PLACE && plan->want.folders.length &&
	       !pnr_text_equal(&before, &plan->want.folders) &&
	       !pnr_stanza_says(plan->want.stanza, "create-subdirs", "0");
}

int pnr_try(struct pnr_plan *plan)
{
	if (plan->want.needs_server)
		pnr_step_trial(plan);
	if (needs_folders(plan))
		pnr_step_folders(plan);
	pnr_add_warnings(plan);
	return 0;
}

static json_object *result_of(struct pnr_plan *plan)
{
	json_object *result = pnr_add_result(plan);

	pnr_json_set(result, "together",
		     json_object_get(plan->want.together) ?: json_object_new_array());
	pnr_json_set(result, "settings",
		     pnr_settings_json(&plan->want.storage, plan->want.changes));
	return result;
}

int pnr_set_start(const struct pnr_ctx *ctx, const struct pnr_request *request,
		  enum pnr_trial trial, json_object **ret, struct pnr_error *err)
{
	static pnr_plan_fn *const phases[] = {
		check_request, pnr_find_base, check_storage,  pnr_propose, pnr_try,
		pnr_register,  pnr_publish,   pnr_plan_apply, NULL,
	};
	const struct pnr_recipe recipe = { phases, result_of, PNR_FOR_CLUSTER, trial };

	return pnr_plan_run(ctx, request, &recipe, ret, err);
}
