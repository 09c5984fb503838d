/* The first half of set: try a change on this node, and publish it. Its recipe is at the end. */
#include "base/array.h"
#include "base/cleanup.h"
#include "change/accept.h"
#include "change/add.h"
#include "change/change.h"
#include "change/defined.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/plugin-type.h"
#include "change/steps.h"
#include "change/validate.h"
#include "cluster/mirror.h"
#include "cluster/report.h"
#include "node/keeper-state.h"
#include "node/stanza.h"

#define SELF(plan) ((plan)->node->members.self)

/* What a node still has or reports of such a storage must not bring it back. */
static bool is_removed(const struct pnr_plan *plan, const char *id)
{
	return pnr_definition_awaits_clean_up(pnr_definitions_find(&plan->now.definitions, id)) &&
	       !pnr_stanza_is_ours(pnr_node_stanza(plan->node, id));
}

/* The definition's. A storage without one gets this node's, another node's, or its stanza's. */
static json_object *cluster_settings(const struct pnr_plan *plan, const char *id)
{
	const struct pnr_share *share = pnr_node_managed(plan->node, id);
	json_object *settings = json_object_get(
		pnr_definition_settings(pnr_definitions_find(&plan->now.definitions, id)));

	if (!settings && is_removed(plan, id))
		return NULL;
	if (!settings && share && share->line && !share->error.code[0])
		settings = pnr_settings_of(&share->storage);
	PNR_EACH(member, &plan->node->members)
		settings = settings ?: pnr_plan_reported_settings(plan, member->name, id);
	if (settings)
		return settings;

	PNR_AUTO(json) json_object *entry = pnr_entry_of(&plan->node->config, id);

	return pnr_mirror_settings(entry, id);
}

static bool changes_stanza(const struct pnr_request *request)
{
	PNR_EACH_FLAG(flag, request)
		if (pnr_flags[flag].kind == PNR_STANZA_FLAG)
			return true;
	return pnr_request_has(request, PNR_FLAG_TYPE);
}

static int check_request(struct pnr_plan *plan, struct pnr_error *err)
{
	static const enum pnr_flag foreign[] = { PNR_FLAG_NO_REGISTER, PNR_FLAG_ADOPT,
						 PNR_FLAG_FOLLOW };
	const char *id = plan->request->id;

	for (size_t i = 0; i < PNR_COUNT(foreign); i++)
		if (pnr_request_has(plan->request, foreign[i]))
			return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_PLAN_WHAT(plan),
					PNR_FMT("--%s is for add", pnr_flags[foreign[i]].name),
					"leave it out");
	if (pnr_equal(pnr_plan_type(plan), "nfs"))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_PLAN_WHAT(plan),
				"set converts only between dir and " PNR_PLUGIN_TYPE,
				PNR_FMT("run 'pve-nfs-rdma add %s --type nfs --adopt'", id));
	if (plan->ctx->offline)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_PLAN_WHAT(plan),
				"set needs a running node", "use add for the files under a root");
	if (plan->now.stanza && !pnr_stanza_is_ours(plan->now.stanza))
		return pnr_fail(
			err, EPERM, PNR_E_NOT_OURS, PNR_PLAN_WHAT(plan),
			"it is not managed by pve-nfs-rdma",
			PNR_FMT("take it over with 'pve-nfs-rdma add %s --adopt --all-nodes'", id));
	return pnr_storage_set_id(&plan->want.storage, id, err)
		       ?: pnr_node_check_config(plan->node, err)
		       ?: pnr_pmxcfs_check_writable(plan->ctx, err);
}

static int find_base(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *id = plan->request->id;
	int r = pnr_reports_read(plan->node, &plan->now.reports, err);
	PNR_AUTO(json) json_object *shared = cluster_settings(plan, id);
	PNR_AUTO(json)
	json_object *own =
		pnr_json_merge(shared, pnr_definition_exception(plan->now.definition, SELF(plan)));

	if (r < 0)
		return r;
	if (!shared)
		return pnr_fail(
			err, ENOENT, PNR_E_NO_STORAGE, PNR_PLAN_WHAT(plan),
			PNR_FMT("no node has reported such a storage%s",
				PNR_IS_IT(pnr_config_similar(&plan->node->config, id))),
			"'pve-nfs-rdma list' shows the storages, and 'add' makes a new one");
	if (!plan->now.stanza && changes_stanza(plan->request))
		return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, PNR_PLAN_WHAT(plan),
				"Proxmox VE does not have it",
				PNR_FMT("run 'pve-nfs-rdma add %s' first", id));
	plan->now.has_base = true;
	return pnr_settings_read(own, id, &plan->now.base, err);
}

static bool was_given(const struct pnr_request *request, const char *key)
{
	PNR_EACH_FLAG(flag, request)
		if (pnr_equal(pnr_flags[flag].name, key))
			return true;
	return request->source && pnr_equal(key, "source");
}

/* A play may give that flag at every run, and then it changes nothing while the storage is well. */
static bool must_accept(const struct pnr_plan *plan)
{
	struct pnr_keeper_state keeper;
	struct pnr_share_check check;

	if (!pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE) ||
	    pnr_storage_is_read_only(&plan->want.storage))
		return false;
	pnr_keeper_state_load(plan->ctx, plan->request->id, &keeper);
	return !pnr_plan_holds_data(plan) || pnr_state_withdraws(keeper.health.state) ||
	       pnr_plan_check_share(plan, plan->want.storage.path, &check, NULL) < 0 ||
	       check.error || pnr_plan_misses_data(plan, &check);
}

/* What was given counts even where this node has it already, since another node may not. */
static int find_changes(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *base = pnr_settings_of(&plan->now.base);
	PNR_AUTO(json) json_object *wanted = pnr_settings_of(&plan->want.storage);
	json_object *exception = pnr_definition_exception(plan->now.definition, SELF(plan));

	plan->want.registering =
		changes_stanza(plan->request) || pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE);
	plan->want.changes = plan->want.changes ?: json_object_new_object();
	PNR_JSON_MEMBERS(setting, wanted) {
		bool differs = !json_object_equal(setting.val, pnr_json_get(base, setting.key));
		json_object *defined =
			pnr_json_get(pnr_definition_settings(plan->now.definition), setting.key);

		if (!pnr_json_get(exception, setting.key)) {
			if (differs || was_given(plan->request, setting.key))
				pnr_json_set(plan->want.changes, setting.key,
					     json_object_get(setting.val));
		} else if (differs && !json_object_equal(setting.val, defined)) {
			return pnr_fail(
				err, EINVAL, PNR_E_NODE_DIFFERS, PNR_PLAN_WHAT(plan),
				PNR_FMT("this node has its own %s, so it cannot try the change",
					setting.key),
				PNR_FMT("run this on another node, or first run 'pve-nfs-rdma add "
					"%s --follow'",
					plan->request->id));
		}
	}

	PNR_AUTO(json) json_object *tried = pnr_json_merge(base, plan->want.changes);

	plan->want.needs_trial =
		(!json_object_equal(tried, base) || pnr_asks_more_of_server(plan) ||
		 must_accept(plan)) &&
		!pnr_plan_is_for_others(plan) &&
		(!pnr_request_is_hook(plan->request) || pnr_request_has_settings(plan->request));
	/* A value that only repeats the definition leaves this node's exception alone. */
	return json_object_equal(tried, wanted)
		       ? 0
		       : pnr_settings_read(tried, plan->request->id, &plan->want.storage, err);
}

static int ask_server(struct pnr_plan *plan, struct pnr_error *err)
{
	return plan->want.needs_trial ? pnr_add_probe(plan, err) ?: pnr_resolve_nconnect(plan, err)
				      : 0;
}

/* Storages that share connections have these settings in common. */
#define SHARED_SETTINGS "nconnect,standby"

static bool must_follow(const struct pnr_plan *plan, const struct pnr_storage *other)
{
	PNR_AUTO(json) json_object *theirs = pnr_settings_of(other);

	PNR_JSON_MEMBERS(change, plan->want.changes)
		if (pnr_list_has(SHARED_SETTINGS, change.key) &&
		    !json_object_equal(change.val, pnr_json_get(theirs, change.key)))
			return true;
	return false;
}

static void consider_neighbour(struct pnr_plan *plan, const char *id)
{
	PNR_AUTO(json) json_object *settings = cluster_settings(plan, id);
	struct pnr_storage other;

	if (settings && !pnr_list_has(plan->want.together.data, id) &&
	    pnr_settings_read(settings, id, &other, NULL) == 0 &&
	    pnr_plan_shares_client(plan, &other) && must_follow(plan, &other))
		pnr_text_join(&plan->want.together, ",", id);
}

static int find_neighbours(struct pnr_plan *plan, struct pnr_error *err)
{
	bool counts = pnr_json_get(plan->want.changes, "nconnect");
	bool lists = pnr_json_get(plan->want.changes, "standby");

	if (!counts && !lists)
		return 0;
	PNR_EACH(definition, &plan->now.definitions)
		consider_neighbour(plan, definition->id);
	PNR_EACH(share, &plan->node->shares)
		consider_neighbour(plan, (*share)->storage.id);
	PNR_JSON_MEMBERS(report, plan->now.reports)
		PNR_JSON_MEMBERS(storage, pnr_json_get(report.val, "storages"))
			consider_neighbour(plan, storage.key);
	if (plan->want.together.length)
		pnr_log(plan->ctx, LOG_WARNING,
			"%s for the storages that share these connections: %s",
			counts && lists ? "nconnect and standby also change"
			: counts	? "nconnect also changes"
					: "standby also changes",
			plan->want.together.data);
	return plan->want.together.failed ? pnr_fail_memory(err) : 0;
}

static bool any_node_has_failed(const struct pnr_plan *plan, const char *id)
{
	PNR_JSON_MEMBERS(report, plan->now.reports)
		if (pnr_equal(pnr_json_string(pnr_report_storage(report.val, id), "sync"),
			      "failed"))
			return true;
	return false;
}

/* After a move to a copy, the source of a node's own leads to the old data. */
static void drop_own_sources(struct pnr_definition *definition)
{
	PNR_AUTO(json)
	json_object *notes = pnr_json_merge(pnr_json_get(definition->json, "nodes"), NULL);

	PNR_JSON_MEMBERS(note, notes) {
		if (!pnr_json_get(note.val, "source"))
			continue;

		PNR_AUTO(json) json_object *rest = pnr_json_merge(note.val, NULL);

		pnr_json_delete(rest, "source");
		pnr_definition_put_note(definition, note.key,
					rest && json_object_object_length(rest) ? PNR_TAKE(rest)
										: NULL);
	}
}

/* This also holds when the command is run again after a kill. */
static bool is_move(const struct pnr_plan *plan, const struct pnr_definition *definition)
{
	const char *source = pnr_json_string(plan->want.changes, "source");

	return pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE) &&
	       pnr_equal(definition->id, plan->request->id) && *source &&
	       pnr_equal(source, plan->now.generation.source) &&
	       !pnr_equal(source, pnr_json_string(pnr_definition_settings(definition), "source"));
}

/* Only the changes are written, so another set at the same time loses nothing. */
static int edit(struct pnr_definition *definition, void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;
	PNR_AUTO(json) json_object *changes = json_object_new_object();

	PNR_JSON_MEMBERS(change, plan->want.changes)
		if (pnr_equal(definition->id, plan->request->id) ||
		    pnr_list_has(SHARED_SETTINGS, change.key))
			pnr_json_set(changes, change.key, json_object_get(change.val));
	if (!pnr_definition_settings(definition)) {
		if (pnr_definition_settings(
			    pnr_definitions_find(&plan->now.definitions, definition->id)))
			return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, PNR_PLAN_WHAT(plan),
					PNR_FMT("someone has just removed '%s'", definition->id),
					"see 'pve-nfs-rdma list'");

		PNR_AUTO(json) json_object *found = cluster_settings(plan, definition->id);

		pnr_plan_define_as_found(plan, definition, found, changes);
	}

	PNR_AUTO(json)
	json_object *settings = pnr_json_merge(pnr_definition_settings(definition), changes);

	if (is_move(plan, definition))
		drop_own_sources(definition);
	pnr_definition_put_settings(definition, settings);
	pnr_definition_put_entry(definition,
				 plan->want.registering ? &plan->want.config : &plan->node->config);
	if (any_node_has_failed(plan, definition->id) || plan->done.has_moved_data)
		pnr_definition_revise(definition);
	return 0;
}

/* The storages whose definitions change, this one last. */
static char *all_ids(const struct pnr_plan *plan, struct pnr_text *ids)
{
	pnr_text_printf(ids, "%s", pnr_text_string(&plan->want.together));
	pnr_text_join(ids, ",", plan->request->id);
	return ids->data;
}

static int publish(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text ids = { 0 };
	int r = pnr_plan_record_source(plan, err);

	for (char *rest = all_ids(plan, &ids), *id; r >= 0 && (id = strsep(&rest, ","));)
		r = pnr_definition_update(plan->ctx, id, edit, plan, err);
	return ids.failed ? pnr_fail_memory(err) : r < 0 ? r : 0;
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

static int plan_steps(struct pnr_plan *plan, struct pnr_error *err)
{
	static const struct pnr_action action = { "definition", publish };
	PNR_AUTO(text) struct pnr_text ids = { 0 }, before = { 0 }, after = { 0 };

	(void)err;
	if (plan->want.needs_trial)
		pnr_step_trial(plan);
	if (needs_folders(plan))
		pnr_step_folders(plan);
	pnr_step_register(plan);
	for (char *rest = all_ids(plan, &ids), *id; (id = strsep(&rest, ","));)
		pnr_plan_preview(plan, id, edit, &before, &after);
	if (!pnr_text_equal(&before, &after) || pnr_request_is_hook(plan->request) ||
	    any_node_has_failed(plan, plan->request->id) ||
	    (plan->want.needs_trial && pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE)))
		pnr_step_diff(
			pnr_plan_step(plan, &action, "publish the cluster's definition", NULL),
			PNR_FMT(PNR_DEFINITION_PATH, plan->request->id), &before, &after);
	pnr_add_warnings(plan);
	return 0;
}

static json_object *report_of(struct pnr_plan *plan)
{
	json_object *report = pnr_add_result(plan);
	json_object *together = pnr_json_set(report, "together", json_object_new_array());

	pnr_json_set(report, "settings", json_object_get(plan->want.changes));
	for (char *rest = plan->want.together.data, *id; (id = strsep(&rest, ","));)
		pnr_json_append(together, pnr_json_text(id));
	return report;
}

int pnr_publish_report(const struct pnr_ctx *ctx, const struct pnr_request *request,
		       json_object **ret, struct pnr_error *err)
{
	static pnr_phase_fn *const recipe[] = {
		check_request,
		pnr_plan_read_definitions,
		find_base,
		/* Plan as add would, so that the same things are refused. */
		pnr_resolve_storage,
		pnr_plan_observe,
		pnr_plan_read_generation,
		pnr_plan_find_dependents,
		pnr_resolve_stanza,
		find_changes,
		pnr_validate_settings,
		pnr_validate_type,
		ask_server,
		pnr_resolve_stanza,
		find_changes,
		pnr_resolve_stanza,
		pnr_validate_settings,
		pnr_validate_line,
		find_neighbours,
		/* This node's files stay as they are: it follows the definition like any other. */
		plan_steps,
		pnr_plan_apply,
		NULL,
	};
	struct pnr_request by_set = *request;

	by_set.origin = PNR_BY_SET;
	return pnr_plan_run(ctx, &by_set, recipe, report_of, ret, err);
}
