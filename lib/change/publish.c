/* What a plan makes of the cluster's definitions. */
#include "change/internal.h"

#include "cluster/generation.h"
#include "cluster/report.h"

int pnr_check_not_removed(const struct pnr_plan *plan, const struct pnr_definition *definition,
			  struct pnr_error *err)
{
	const struct pnr_definition *seen =
		pnr_definitions_find(&plan->now.definitions, definition->id);

	if (definition->state == seen->state || definition->state == PNR_DEFINED ||
	    (definition->state != PNR_GONE && seen->state != PNR_DEFINED))
		return 0;
	return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, PNR_PLAN_WHAT(plan),
			PNR_FMT("someone has just removed '%s'", definition->id),
			"see 'pve-nfs-rdma list'");
}

int pnr_fail_outdated(const struct pnr_plan *plan)
{
	return pnr_plan_refuse(plan, ENOENT, PNR_E_NO_DEFINITION, "its definition has just changed",
			       "");
}

void pnr_warn_unpublished(struct pnr_plan *plan)
{
	pnr_plan_warn(
		plan,
		"the cluster's definition does not have this change, and will override it: %s; %s",
		plan->err->cause, plan->err->remedy);
}

static void end_exceptions(struct pnr_definition *definition, pnr_settings settings)
{
	PNR_EACH(exception, &definition->nodes)
		exception->own &= ~settings;
}

/* What every node has been given is the cluster's, as when a play runs the same add on each. */
static void merge_unanimous(const struct pnr_plan *plan, struct pnr_definition *definition)
{
	const struct pnr_storage own = pnr_definition_mount_for(definition, plan->self);
	pnr_settings common = pnr_definition_exception(definition, plan->self)->own;

	PNR_EACH(member, &plan->node->members) {
		const struct pnr_storage theirs =
			pnr_definition_mount_for(definition, member->name);

		if (pnr_definition_exception(definition, member->name)->part != PNR_STAYS_OUT &&
		    (!plan->now.stanza || pnr_stanza_applies_to(plan->now.stanza, member->name)))
			common &= ~pnr_storage_diff(&own, &theirs);
	}
	pnr_storage_take(&definition->mount, &own, common);
	end_exceptions(definition, common);
}

static void put_own_exception(const struct pnr_plan *plan, struct pnr_definition *definition)
{
	struct pnr_exception exception = { .mount = pnr_definition_mount_for(definition,
									     plan->self) };

	pnr_storage_take(&exception.mount, &plan->want.storage, plan->want.changes);
	exception.own = pnr_storage_departures(&exception.mount, &definition->mount);
	pnr_definition_put_exception(definition, plan->self, exception);
	merge_unanimous(plan, definition);
}

/* A node that gets the storage stays out no longer. */
static void take_part(const struct pnr_plan *plan, struct pnr_definition *definition)
{
	struct pnr_exception exception = *pnr_definition_exception(definition, plan->self);

	exception.part = PNR_FOLLOWS;
	if (pnr_plan_has(plan, PNR_FLAG_FOLLOW))
		exception.own = 0;
	pnr_definition_put_exception(definition, plan->self, exception);
}

static bool has_own_settings(const struct pnr_plan *plan)
{
	return pnr_request_settings(plan->request) ||
	       (plan->want.adopting && !pnr_plan_has(plan, PNR_FLAG_FOLLOW));
}

/* Whether the nodes' own sources lead to old data. This also holds for a second run after a kill.
 */
static bool is_move(const struct pnr_plan *plan, const struct pnr_definition *definition)
{
	const char *source = PNR_SOURCE(&plan->want.storage);

	return plan->request->source && pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) &&
	       pnr_equal(source, plan->now.generation.source) &&
	       (!pnr_equal(source, PNR_SOURCE(&definition->mount)) ||
		plan->done.trust_before.generation.differing[0]);
}

static bool any_node_has_failed(const struct pnr_plan *plan)
{
	PNR_JSON_MEMBERS(report, plan->now.reports)
		if (pnr_equal(pnr_json_string(pnr_report_storage(report.val, plan->id), "sync"),
			      "failed"))
			return true;
	return false;
}

/* Whoever puts a storage back into Proxmox VE says what it is now. */
static bool restores_stanza(const struct pnr_plan *plan)
{
	return plan->now.definition->state == PNR_DEFINED && plan->now.base.server[0] &&
	       plan->want.registering && !plan->now.stanza;
}

/* Only the changes are written, so another command at the same time loses nothing. */
static void put_settings(const struct pnr_plan *plan, struct pnr_definition *definition)
{
	switch (plan->scope) {
	case PNR_FOR_THIS_NODE:
		if (restores_stanza(plan))
			pnr_storage_take(
				&definition->mount, &plan->want.storage,
				pnr_storage_departures(&plan->want.storage, &plan->now.base));
		if (has_own_settings(plan))
			put_own_exception(plan, definition);
		break;
	case PNR_FOR_CLUSTER:
		end_exceptions(definition, is_move(plan, definition) ? PNR_SETTING_SOURCE : 0);
		pnr_storage_take(&definition->mount, &plan->want.storage, plan->want.changes);
		definition->revision += any_node_has_failed(plan) || plan->done.has_moved_data;
		break;
	case PNR_FOR_EVERY_NODE:
		end_exceptions(definition, has_own_settings(plan) ? plan->want.changes : 0);
		pnr_storage_take(&definition->mount, &plan->want.storage,
				 has_own_settings(plan) ? plan->want.changes : 0);
		break;
	}
}

static json_object *given_flags(const struct pnr_request *request)
{
	json_object *flags = json_object_new_object();

	if (request->source)
		pnr_json_set_string(flags, "source", request->source);
	PNR_EACH_FLAG(flag, request)
		if (pnr_flags[flag].kind == PNR_MOUNT_FLAG)
			pnr_json_set_string(flags, pnr_flags[flag].name, request->values[flag]);
	return flags;
}

/* Nodes that follow a storage without a stanza must know its content too. */
static bool keeps_wanted_stanza(const struct pnr_plan *plan)
{
	return plan->want.has_stanza || (plan->scope == PNR_FOR_EVERY_NODE && !plan->now.stanza &&
					 !pnr_plan_is_for_plugin(plan));
}

static int change_own(struct pnr_definition *definition, const void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	bool is_new = !plan->now.base.server[0];

	if (pnr_check_not_removed(plan, definition, err) < 0)
		return -ENOENT;
	if (definition->state != PNR_DEFINED &&
	    (plan->want.registering || plan->scope != PNR_FOR_THIS_NODE)) {
		pnr_definition_start(definition, &plan->want.storage, &plan->node->members,
				     plan->now.reports);
		if (plan->scope == PNR_FOR_CLUSTER)
			end_exceptions(definition, plan->want.changes);
	}
	if (plan->converges)
		take_part(plan, definition);
	if (definition->state != PNR_DEFINED)
		return 0;
	put_settings(plan, definition);
	if (is_new && plan->scope == PNR_FOR_EVERY_NODE)
		definition->is_untried = pnr_plan_leaves_trial(plan);
	if (plan->scope == PNR_FOR_EVERY_NODE && pnr_plan_has(plan, PNR_FLAG_ADOPT) &&
	    (is_new || !pnr_stanza_is_ours(plan->now.stanza))) {
		json_object_put(definition->adopt_with);
		definition->adopt_with = given_flags(plan->request);
	}
	pnr_definition_put_entry(definition, keeps_wanted_stanza(plan) ? &plan->want.config
								       : &plan->node->config);
	return 0;
}

static int change_neighbour(struct pnr_definition *definition, const void *data,
			    struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	struct pnr_storage found;

	if (pnr_check_not_removed(plan, definition, err) < 0)
		return -ENOENT;
	if (definition->state == PNR_UNDEFINED &&
	    pnr_definition_find_mount(definition, plan->node, plan->now.reports, definition->id,
				      &found)) {
		pnr_definition_start(definition, &found, &plan->node->members, plan->now.reports);
		end_exceptions(definition, pnr_plan_shared_changes(plan));
		pnr_definition_put_entry(definition, &plan->node->config);
	}
	pnr_storage_take(&definition->mount, &plan->want.storage, pnr_plan_shared_changes(plan));
	return 0;
}

static struct pnr_definition draft(const struct pnr_plan *plan, const char *id,
				   pnr_definition_change_fn *change)
{
	struct pnr_definition copy =
		pnr_definition_copy(pnr_definitions_find(&plan->now.definitions, id));

	PNR_COPY(copy.id, id);
	change(&copy, plan, NULL);
	return copy;
}

struct pnr_definition pnr_plan_draft(const struct pnr_plan *plan)
{
	return draft(plan, plan->id, change_own);
}

/* Appends @definition in lines. */
static void show(const struct pnr_definition *definition, struct pnr_text *text)
{
	PNR_AUTO(json) json_object *json = pnr_definition_json(definition);
	const char *id = definition->id;

	if (pnr_definition_plugin_entry(definition))
		pnr_text_printf(text, "%s: type " PNR_PLUGIN_TYPE "\n", id);
	PNR_JSON_MEMBERS(setting, pnr_json_get(json, "settings"))
		pnr_text_printf(text, "%s: %s %s\n", id, setting.key,
				json_object_get_string(setting.val));
	PNR_JSON_MEMBERS(flag, definition->adopt_with)
		pnr_text_printf(text, "%s: adopt with %s %s\n", id, flag.key,
				json_object_get_string(flag.val));
	PNR_JSON_MEMBERS(node, pnr_json_get(json, "nodes")) {
		if (!pnr_definition_exception(definition, node.key)->own)
			pnr_text_printf(text, "%s on %s: %s\n", id, node.key,
					json_object_get_string(node.val));
		PNR_JSON_MEMBERS(setting, node.val)
			pnr_text_printf(text, "%s on %s: %s %s\n", id, node.key, setting.key,
					json_object_get_string(setting.val));
	}
}

/* Notes in the generation that its data has the new source, which the trial has proven. */
static int record_source(const struct pnr_plan *plan)
{
	const struct pnr_generation *former = &plan->now.generation;
	const char *source = PNR_SOURCE(&plan->want.storage);
	struct pnr_generation next = *former;

	if (!plan->want.proven || !former->name[0] || !(plan->want.changes & PNR_SETTING_SOURCE) ||
	    pnr_equal(source, former->source))
		return 0;
	next.number++;
	/* The new server has taken over the old one's address. */
	if (pnr_equal(source, former->former_source))
		next.former_source[0] = '\0';
	PNR_COPY(next.source, source);
	PNR_COPY(next.address, plan->want.proven_address);

	int r = pnr_generation_publish(plan->ctx, plan->id, former, &next, plan->err);

	return r < 0 ? r : 0;
}

static int write_definitions(struct pnr_plan *plan)
{
	int r = 0;

	/* The first node to mount it must not find the generation of an earlier storage. */
	if (pnr_plan_leaves_trial(plan) && !plan->now.base.server[0])
		r = pnr_generation_remove(plan->ctx, plan->id, plan->err);
	if (plan->scope != PNR_FOR_THIS_NODE)
		r = r ?: record_source(plan);
	PNR_JSON_EACH(id, plan->want.together)
		if (r == 0)
			r = pnr_definition_update(plan->ctx, json_object_get_string(id),
						  change_neighbour, plan, plan->err);
	return r ?: pnr_definition_update(plan->ctx, plan->id, change_own, plan, plan->err);
}

/* What a node has done for itself holds without quorum too. */
static int publish(struct pnr_plan *plan)
{
	int r = write_definitions(plan);

	if (r == 0 || plan->scope != PNR_FOR_THIS_NODE ||
	    PNR_ERROR_IS(plan->err, PNR_E_NO_DEFINITION) ||
	    (pnr_plan_has(plan, PNR_FLAG_FOLLOW) && !plan->want.registering))
		return r;
	pnr_warn_unpublished(plan);
	return 0;
}

void pnr_plan_preview(const struct pnr_plan *plan, const char *id, pnr_definition_change_fn *change,
		      struct pnr_text *before, struct pnr_text *after)
{
	PNR_AUTO(definition) struct pnr_definition changed = draft(plan, id, change);

	show(pnr_definitions_find(&plan->now.definitions, id), before);
	show(&changed, after);
}

int pnr_publish(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
	bool has_retry = plan->scope == PNR_FOR_CLUSTER &&
			 (any_node_has_failed(plan) ||
			  (plan->want.needs_server && pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE)));

	if (plan->ctx->offline || plan->want.kind != PNR_MANAGED ||
	    plan->now.definition->state == PNR_DAMAGED)
		return 0;
	PNR_JSON_EACH(id, plan->want.together)
		pnr_plan_preview(plan, json_object_get_string(id), change_neighbour, &before,
				 &after);
	pnr_plan_preview(plan, plan->id, change_own, &before, &after);
	if (!pnr_text_equal(&before, &after) || has_retry ||
	    (after.length && plan->want.has_stanza && pnr_stanza_changes(plan)))
		pnr_step_diff(pnr_plan_step(plan, PNR_DO_DEFINITION, publish, NULL, "%s",
					    before.length || plan->node->members.count < 2
						    ? "update the cluster's definition"
						    : "define the storage for the cluster, whose "
						      "nodes follow by themselves"),
			      PNR_FMT(PNR_DEFINITION_PATH, plan->id), &before, &after);
	return 0;
}
