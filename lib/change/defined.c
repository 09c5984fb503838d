#include "change/defined.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "change/marker.h"
#include "change/plugin-type.h"
#include "cluster/generation.h"
#include "cluster/mirror.h"
#include "cluster/report.h"
#include "node/stanza.h"

#define SELF(plan) ((plan)->node->members.self)
#define WHAT(plan) PNR_FMT("cannot follow the definition of '%s'", (plan)->request->id)

int pnr_plan_read_definitions(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_error fault;
	int r = pnr_definitions_read(plan->node, &plan->now.definitions, &fault);
	const struct pnr_definition *definition =
		pnr_definitions_find(&plan->now.definitions, plan->request->id);

	plan->now.definition = definition;
	if (definition && definition->error.code[0])
		r = pnr_pass_on(&fault, EINVAL, &definition->error);
	if (r == 0)
		return 0;
	if (plan->request->origin != PNR_BY_USER ||
	    pnr_request_has(plan->request, PNR_FLAG_FOLLOW) || pnr_request_is_hook(plan->request))
		return pnr_pass_on(err, r, &fault);
	pnr_plan_warn(plan, PNR_FMT("%s: %s; %s", fault.what, fault.cause, fault.remedy));
	return 0;
}

/* A command may have changed the definition while sync waited for the node's lock. */
static int check_still(const struct pnr_plan *plan, bool is_due, struct pnr_error *err)
{
	if (plan->request->origin != PNR_BY_SYNC || is_due)
		return 0;
	return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, WHAT(plan), "it has just changed", "");
}

int pnr_plan_read_removal(struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_plan_read_definitions(plan, err)
		       ?: check_still(plan,
				      pnr_definition_notes(plan->now.definition, SELF(plan),
							   PNR_TO_CLEAN_UP) ||
					      pnr_definition_has_moved(plan->now.definition,
								       plan->node),
				      err);
}

/* What is adopted brings its own settings. */
static bool brings_settings(const struct pnr_plan *plan)
{
	return !pnr_request_has(plan->request, PNR_FLAG_FOLLOW) &&
	       pnr_request_has(plan->request, PNR_FLAG_ADOPT) &&
	       !(plan->now.line && plan->now.line->id);
}

static int check_following(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *id = plan->request->id;

	if (pnr_request_has_settings(plan->request))
		return pnr_fail(
			err, EINVAL, PNR_E_USAGE, WHAT(plan),
			"--follow takes the source and every mount setting from the cluster",
			"leave them out, or change them with 'pve-nfs-rdma set'");
	if (pnr_node_check_config(plan->node, err) < 0)
		return -ENOTCONN;
	if (!plan->now.definition && !pnr_node_stanza(plan->node, id) &&
	    !pnr_node_managed(plan->node, id))
		return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, WHAT(plan),
				PNR_FMT("the cluster has no such storage%s",
					PNR_IS_IT(pnr_config_similar(&plan->node->config, id))),
				"'pve-nfs-rdma list' shows them all");
	if (!pnr_definition_settings(plan->now.definition))
		return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, WHAT(plan),
				"the cluster has none",
				PNR_FMT("run 'pve-nfs-rdma set %s' to make one", id));
	return pnr_pmxcfs_check_writable(plan->ctx, err);
}

/* Without a definition, this node's report has the stanza that Proxmox VE has lost. */
static void find_last_entry(struct pnr_plan *plan)
{
	PNR_AUTO(json) json_object *report = NULL;
	json_object *holder = plan->now.definition ? plan->now.definition->json : NULL;

	if (plan->now.stanza || !plan->node->has_config)
		return;
	if (!holder && plan->now.line && pnr_report_read(plan->node, &report, NULL) == 0)
		holder = pnr_report_storage(report, plan->request->id);
	plan->now.last_entry = json_object_get(pnr_json_get(holder, "entry"));
}

/* What Proxmox VE adds has nothing of an earlier storage with that ID. */
static int start_afresh(struct pnr_plan *plan, struct pnr_error *err)
{
	plan->now.has_base = true;
	return pnr_storage_set_id(&plan->now.base, plan->request->id, err);
}

/* A stanza of our own type that has lost its definition still shows the settings. */
static json_object *settings_in_stanza(const struct pnr_plan *plan)
{
	PNR_AUTO(json) json_object *entry = pnr_entry_of(&plan->node->config, plan->request->id);

	return plan->now.line || plan->request->origin == PNR_BY_SYNC
		       ? NULL
		       : pnr_mirror_settings(entry, plan->request->id);
}

int pnr_plan_follow(struct pnr_plan *plan, struct pnr_error *err)
{
	bool ends_exception = pnr_request_has(plan->request, PNR_FLAG_FOLLOW);
	int r = pnr_plan_read_definitions(plan, err);

	if (r < 0 || (ends_exception && (r = check_following(plan, err)) < 0))
		return r;
	if (pnr_request_is_hook(plan->request))
		return start_afresh(plan, err);
	find_last_entry(plan);

	PNR_AUTO(json)
	json_object *settings =
		pnr_definition_settings_for(plan->now.definition, ends_exception ? "" : SELF(plan))
			?: settings_in_stanza(plan);

	r = check_still(
		plan,
		settings && !pnr_definition_notes(plan->now.definition, SELF(plan), PNR_LEFT_OUT),
		err);
	if (r < 0 || !settings || brings_settings(plan) ||
	    pnr_equal(pnr_request_get(plan->request, PNR_FLAG_TYPE), "nfs"))
		return r;

	PNR_AUTO(json)
	json_object *written = plan->now.line ? pnr_settings_of(&plan->now.share->storage) : NULL;
	PNR_AUTO(json) json_object *differing = pnr_settings_differing(written, settings);

	/* A line that agrees stays as it is spelled. */
	plan->now.has_base = !written || differing;
	return pnr_settings_read(settings, plan->request->id, &plan->now.base, err);
}

bool pnr_plan_changes_along(const struct pnr_plan *plan, const char *id)
{
	PNR_AUTO(json)
	json_object *theirs = pnr_definition_settings_for(
		pnr_definitions_find(&plan->now.definitions, id), SELF(plan));

	if (plan->request->origin == PNR_BY_SET && pnr_json_get(plan->want.changes, "nconnect"))
		return *id;
	return pnr_equal(pnr_json_string(theirs, "nconnect"),
			 PNR_FMT("%u", plan->want.storage.nconnect ?: 1));
}

static bool has_own_settings(const struct pnr_plan *plan)
{
	return pnr_request_has_settings(plan->request) ||
	       (plan->want.adopting && !pnr_request_has(plan->request, PNR_FLAG_FOLLOW));
}

/* A node that stands alone is the whole cluster. */
static bool speaks_for_cluster(const struct pnr_plan *plan)
{
	return plan->request->origin == PNR_BY_USER && has_own_settings(plan) &&
	       (plan->node->members.count == 1 || pnr_request_is_hook(plan->request));
}

json_object *pnr_plan_cluster_settings(const struct pnr_plan *plan)
{
	json_object *defined = pnr_definition_settings(plan->now.definition);

	return defined && !speaks_for_cluster(plan) ? pnr_json_merge(defined, plan->want.changes)
						    : pnr_settings_of(&plan->want.storage);
}

json_object *pnr_plan_reported_settings(const struct pnr_plan *plan, const char *name,
					const char *id)
{
	json_object *report = pnr_report_storage(pnr_json_get(plan->now.reports, name), id);
	struct pnr_storage storage;

	return pnr_settings_read(pnr_json_get(report, "settings"), id, &storage, NULL) == 0
		       ? pnr_settings_of(&storage)
		       : NULL;
}

void pnr_plan_define_as_found(const struct pnr_plan *plan, struct pnr_definition *definition,
			      json_object *settings, json_object *changes)
{
	pnr_definition_put_settings(definition, settings);
	PNR_EACH(member, &plan->node->members) {
		PNR_AUTO(json)
		json_object *theirs = member->self ? NULL
						   : pnr_plan_reported_settings(plan, member->name,
										definition->id);

		PNR_JSON_MEMBERS(change, changes)
			pnr_json_delete(theirs, change.key);
		pnr_definition_put_note(definition, member->name,
					pnr_settings_differing(theirs, settings));
	}
}

/* A stanza of our own type always has a definition. */
static bool makes_definition(const struct pnr_plan *plan)
{
	return plan->want.has_stanza && pnr_plan_is_for_plugin(plan);
}

static int note_add(struct pnr_definition *definition, void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	PNR_AUTO(json) json_object *own = pnr_settings_of(&plan->want.storage);
	json_object *settings = pnr_definition_settings(definition), *note = NULL;

	(void)err;
	if (!settings && makes_definition(plan) && plan->now.stanza)
		pnr_plan_define_as_found(plan, definition, own, NULL);
	else if (settings ? speaks_for_cluster(plan) : makes_definition(plan))
		pnr_definition_put_settings(definition, own);
	else if (settings && has_own_settings(plan))
		note = pnr_settings_differing(own, settings);
	else if (!pnr_request_has(plan->request, PNR_FLAG_FOLLOW))
		note = json_object_get(pnr_definition_exception(definition, SELF(plan)));
	pnr_definition_put_note(definition, SELF(plan), note);
	/* A node that has missed a removal would take its old share for the new storage. */
	if (!settings && plan->want.registering && plan->want.kind == PNR_MANAGED &&
	    pnr_definition_awaits_clean_up(definition))
		pnr_definition_put_settings(definition, own);
	if (pnr_request_is_hook(plan->request))
		pnr_definition_put_untried(definition, pnr_plan_is_for_others(plan));
	if (plan->want.has_stanza)
		pnr_definition_put_entry(definition, &plan->want.config);
	return 0;
}

static int note_removal(struct pnr_definition *definition, void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	const struct pnr_request *request = plan->request;
	bool is_defined = pnr_definition_settings(definition);

	(void)err;
	if (!pnr_request_has(request, PNR_FLAG_THIS_NODE) &&
	    (is_defined || plan->now.stanza || plan->now.line))
		pnr_definition_put_removal(definition, request->absent_nodes ?: "");
	else if (request->origin != PNR_BY_SYNC || !is_defined)
		pnr_definition_put_note(definition, SELF(plan),
					is_defined ? pnr_json_text(PNR_LEFT_OUT) : NULL);
	return 0;
}

/* What a node has done for itself holds without quorum too, as it did before there was a cluster.
 */
static int define(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_error fault;
	/* The first node to mount it must not find the generation of an earlier storage. */
	int r = pnr_plan_is_for_others(plan)
			? pnr_generation_remove(plan->ctx, plan->request->id, &fault)
			: 0;

	r = r
		    ?: pnr_definition_update(plan->ctx, plan->request->id,
					     plan->removing ? note_removal : note_add, plan,
					     &fault);
	if (r >= 0)
		return 0;
	if (pnr_request_is_hook(plan->request) ||
	    (pnr_request_has(plan->request, PNR_FLAG_FOLLOW) && !plan->want.registering))
		return pnr_pass_on(err, r, &fault);
	pnr_plan_warn(plan, PNR_FMT("the cluster's definition does not have this change, and "
				    "will override it: %s; %s",
				    fault.cause, fault.remedy));
	return 0;
}

static void describe(const struct pnr_definition *definition, struct pnr_text *text)
{
	if (pnr_definition_plugin_entry(definition))
		pnr_text_printf(text, "%s: type " PNR_PLUGIN_TYPE "\n", definition->id);
	PNR_JSON_MEMBERS(setting, pnr_definition_settings(definition))
		pnr_text_printf(text, "%s: %s %s\n", definition->id, setting.key,
				json_object_get_string(setting.val));
	PNR_JSON_MEMBERS(node, pnr_json_get(definition->json, "nodes")) {
		if (!pnr_definition_exception(definition, node.key))
			pnr_text_printf(text, "%s on %s: %s\n", definition->id, node.key,
					json_object_get_string(node.val));
		PNR_JSON_MEMBERS(setting, node.val)
			pnr_text_printf(text, "%s on %s: %s %s\n", definition->id, node.key,
					setting.key, json_object_get_string(setting.val));
	}
}

void pnr_plan_preview(struct pnr_plan *plan, const char *id, pnr_definition_change_fn *change,
		      struct pnr_text *before, struct pnr_text *after)
{
	const struct pnr_definition *found = pnr_definitions_find(&plan->now.definitions, id);
	struct pnr_definition copy = { 0 };

	PNR_COPY(copy.id, id);
	if (found && found->json)
		json_object_deep_copy(found->json, &copy.json, NULL);
	describe(&copy, before);
	change(&copy, plan, NULL);
	describe(&copy, after);
	json_object_put(copy.json);
}

void pnr_step_define(struct pnr_plan *plan)
{
	static const struct pnr_action action = { "definition", define };
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
	const char *id = plan->request->id;

	if (plan->ctx->offline || (plan->now.definition && !plan->now.definition->json))
		return;
	pnr_plan_preview(plan, id, plan->removing ? note_removal : note_add, &before, &after);
	if (!pnr_text_equal(&before, &after) || pnr_request_is_hook(plan->request))
		pnr_step_diff(pnr_plan_step(plan, &action, "update the cluster's definition", NULL),
			      PNR_FMT(PNR_DEFINITION_PATH, id), &before, &after);
}

/* What the probe has found out, such as the version, then holds for every node. */
static int note_trial(struct pnr_definition *definition, void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	PNR_AUTO(json) json_object *own = pnr_settings_of(&plan->want.storage);

	(void)err;
	if (!pnr_definition_is_untried(definition))
		return 0;
	if (pnr_definition_revision(definition) == pnr_definition_revision(plan->now.definition) &&
	    !has_own_settings(plan) && !pnr_definition_exception(definition, SELF(plan)))
		pnr_definition_put_settings(definition, own);
	pnr_definition_put_untried(definition, false);
	return 0;
}

static int end_trial(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = pnr_storage_is_read_only(&plan->want.storage)
			? 0
			: pnr_marker_make(plan, err) ?: pnr_plan_start_generation(plan, err);

	r = r ?: pnr_definition_update(plan->ctx, plan->request->id, note_trial, plan, err);
	return r < 0 ? r : 0;
}

void pnr_step_end_trial(struct pnr_plan *plan)
{
	static const struct pnr_action action = { "mark", end_trial, pnr_marker_undo };

	if (pnr_definition_is_untried(plan->now.definition) && !plan->ctx->offline &&
	    !pnr_request_is_hook(plan->request))
		pnr_plan_step(plan, &action, "mark the share, which no node has mounted before",
			      NULL);
}

void pnr_plan_report_scope(const struct pnr_plan *plan, json_object *report)
{
	json_object *settings = pnr_definition_settings(plan->now.definition);
	PNR_AUTO(json) json_object *own = pnr_settings_of(&plan->want.storage);
	PNR_AUTO(json)
	json_object *before = plan->now.line ? pnr_settings_of(&plan->now.share->storage) : NULL;
	bool in_cluster = plan->node->members.count > 1 && plan->request->origin == PNR_BY_USER &&
			  (settings || !makes_definition(plan));

	pnr_json_set(report, "exception",
		     in_cluster && settings ? pnr_settings_describe(own, settings) : NULL);
	pnr_json_set_bool(report, "this_node_only",
			  in_cluster && !settings && before && !plan->want.adopting &&
				  !json_object_equal(before, own));
}
