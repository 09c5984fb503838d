/* From a request to what the storage should be. The list of what is refused is at the end. */
#include "base/array.h"
#include "base/cleanup.h"
#include "change/desired.h"
#include "change/marker.h"
#include "change/phases.h"
#include "change/standby.h"
#include "change/validate.h"
#include "cluster/report.h"
#include "node/hold.h"
#include "node/keeper-state.h"
#include "node/stanza.h"

static int check_following(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_definition *definition = plan->now.definition;
	const char *id = plan->request->id;
	const char *what = PNR_FMT("cannot follow the definition of '%s'", id);

	if (pnr_request_settings(plan->request))
		return pnr_fail(
			err, EINVAL, PNR_E_USAGE, what,
			"--follow takes the source and every mount setting from the cluster",
			"leave them out, or change them with 'pve-nfs-rdma set'");
	if (pnr_node_check_config(plan->node, err) < 0)
		return -ENOTCONN;
	if (definition->state == PNR_DAMAGED)
		return pnr_pass_on(err, EINVAL, &definition->error);
	if (definition->state == PNR_DEFINED)
		return pnr_pmxcfs_check_writable(plan->ctx, err);
	if (definition->state == PNR_GONE || plan->now.stanza || plan->now.share)
		return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, what, "the cluster has none",
				PNR_FMT("run 'pve-nfs-rdma set %s' to make one", id));
	return pnr_fail(err, ENOENT, PNR_E_NO_DEFINITION, what,
			PNR_FMT("the cluster has no such storage%s",
				PNR_IS_IT(pnr_config_similar(&plan->node->config, id))),
			"'pve-nfs-rdma list' shows them all");
}

static bool starts_from_nothing(const struct pnr_plan *plan)
{
	const struct pnr_request *request = plan->request;
	const struct pnr_definition *definition = plan->now.definition;

	if (definition->state == PNR_GONE || pnr_equal(pnr_plan_type(plan), "nfs"))
		return true;
	if (plan->now.line || pnr_request_has(request, PNR_FLAG_FOLLOW))
		return false;
	/* What is adopted brings its own settings, and a new storage has none of another node's. */
	return pnr_request_has(request, PNR_FLAG_ADOPT) ||
	       (definition->state != PNR_DEFINED && request->source && !plan->now.stanza &&
		plan->scope != PNR_FOR_CLUSTER);
}

/* Without a definition, this node's report has the stanza that Proxmox VE has lost. */
static json_object *find_last_entry(const struct pnr_plan *plan)
{
	json_object *report = pnr_json_get(plan->now.reports, pnr_plan_self(plan));

	if (plan->now.definition->state != PNR_UNDEFINED || !plan->now.line)
		return plan->now.definition->entry;
	return pnr_json_get(pnr_report_storage(report, plan->request->id), "entry");
}

int pnr_find_base(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_definition *definition = plan->now.definition;
	bool follows = pnr_request_has(plan->request, PNR_FLAG_FOLLOW);
	int r = follows ? check_following(plan, err) : 0;

	if (!plan->now.stanza)
		plan->now.last_entry = find_last_entry(plan);
	if (r < 0 || starts_from_nothing(plan) ||
	    !pnr_definition_find_mount(definition, plan->node, plan->now.reports, plan->request->id,
				       &plan->now.base))
		return r;
	if (definition->state == PNR_DEFINED && !follows)
		plan->now.base = pnr_definition_mount_for(definition, pnr_plan_self(plan));
	return 0;
}

/* The stanza is dropped after the note of a removal is written. */
static int check_definition(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_definition *definition = plan->now.definition;

	if (definition->state == PNR_DAMAGED && plan->scope != PNR_FOR_THIS_NODE)
		return pnr_pass_on(err, EINVAL, &definition->error);
	if (definition->state == PNR_GONE && pnr_stanza_is_ours(plan->now.stanza))
		return pnr_fail(
			err, EBUSY, PNR_E_BUSY, PNR_PLAN_WHAT(plan),
			"its removal has begun, and is not finished",
			PNR_FMT("wait for that, or run 'pve-nfs-rdma remove %s --all-nodes'",
				plan->request->id));
	return 0;
}

static int check_path(struct pnr_plan *plan, struct pnr_error *err)
{
	return plan->converges ? pnr_validate_path(plan, err) : 0;
}

/* A change for the cluster leaves this node's exception alone, so it can only repeat that. */
static int spare_exception(struct pnr_plan *plan, pnr_settings differing, struct pnr_error *err)
{
	const struct pnr_definition *definition = plan->now.definition;
	pnr_settings own = pnr_definition_exception(definition, pnr_plan_self(plan))->own;

	/* All nodes move together. */
	if (plan->request->source && pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE))
		own &= ~PNR_SETTING_SOURCE;

	pnr_settings untried =
		own & differing & pnr_storage_diff(&plan->want.storage, &definition->mount);

	if (untried)
		return pnr_fail(err, EINVAL, PNR_E_NODE_DIFFERS, PNR_PLAN_WHAT(plan),
				PNR_FMT("this node has its own %s, so it cannot try the change",
					pnr_settings_name(untried)),
				PNR_FMT("run this on another node, or first run 'pve-nfs-rdma add "
					"%s --follow'",
					plan->request->id));
	plan->want.changes &= ~own;
	pnr_storage_take(&plan->want.storage, &plan->now.base, own & differing);
	return 0;
}

/* What was given counts even where this node has it already, since another node may not. */
static int resolve(struct pnr_plan *plan, struct pnr_error *err)
{
	pnr_settings differing = plan->now.base.server[0]
					 ? pnr_storage_diff(&plan->want.storage, &plan->now.base)
					 : PNR_ALL_SETTINGS;

	plan->want.changes = differing | pnr_request_settings(plan->request);
	if (plan->scope == PNR_FOR_CLUSTER && spare_exception(plan, differing, err) < 0)
		return -EINVAL;

	PNR_AUTO(definition) struct pnr_definition draft = pnr_plan_draft(plan);

	plan->want.cluster = draft.state == PNR_DEFINED ? draft.mount : plan->want.storage;
	return pnr_resolve_stanza(plan, err) ?: pnr_validate_settings(plan, err);
}

static int check_node(struct pnr_plan *plan, struct pnr_error *err)
{
	bool writes = pnr_stanza_changes(plan) || plan->scope != PNR_FOR_THIS_NODE;

	if ((plan->want.registering || writes) && !plan->node->has_config)
		return pnr_node_check_config(plan->node, err);
	if (writes && pnr_pmxcfs_check_writable(plan->ctx, err) < 0)
		return -EROFS;
	if (plan->converges && !plan->ctx->offline && plan->want.kind == PNR_MANAGED &&
	    !plan->now.keeper.installed)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, "cannot start the keeper",
				"systemd does not have the unit pve-nfs-rdma@.service",
				"install the package, or run 'make install'");
	return plan->converges
		       ? pnr_holds_allow(plan->ctx, &plan->want.storage,
					 !pnr_plan_leaves_trial(plan), PNR_PLAN_WHAT(plan), err)
		       : 0;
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

static int ask_server(struct pnr_plan *plan, struct pnr_error *err)
{
	/* It must be possible to switch that one off in an outage. */
	pnr_settings for_server = pnr_storage_diff(&plan->want.storage, &plan->now.base) &
				  ~PNR_SETTING(ABANDON_AFTER);

	plan->want.needs_server = !pnr_plan_leaves_trial(plan) &&
				  (plan->converges || for_server || pnr_asks_more_of_server(plan) ||
				   must_accept(plan));
	return plan->want.needs_server
		       ? pnr_ask_server(plan, err) ?: pnr_resolve_nconnect(plan, err)
		       : 0;
}

static void consider_neighbour(struct pnr_plan *plan, const char *id)
{
	const struct pnr_definition *definition = pnr_definitions_find(&plan->now.definitions, id);
	struct pnr_storage other;

	if (definition->state != PNR_GONE && !pnr_list_has(plan->want.together.data, id) &&
	    pnr_definition_find_mount(definition, plan->node, plan->now.reports, id, &other) &&
	    pnr_plan_shares_client(plan, &other) &&
	    (pnr_storage_diff(&plan->want.storage, &other) & pnr_plan_shared_changes(plan)))
		pnr_text_join(&plan->want.together, ",", id);
}

static int find_neighbours(struct pnr_plan *plan, struct pnr_error *err)
{
	if (!pnr_plan_shared_changes(plan))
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
			"the same change is made to the storages that share these connections: %s",
			plan->want.together.data);
	return plan->want.together.failed ? pnr_fail_memory(err) : 0;
}

int pnr_propose(struct pnr_plan *plan, struct pnr_error *err)
{
	static pnr_phase_fn *const phases[] = {
		/* Lay the request over what the node has, and refuse what would do harm. */
		check_definition,
		pnr_resolve_storage,
		check_path,
		pnr_plan_observe,
		pnr_plan_read_generation,
		pnr_plan_find_dependents,
		resolve,
		pnr_validate_type,
		check_node,
		/* The server's answer can change the stanza, and so what must be refused. */
		ask_server,
		pnr_resolve_standby,
		resolve,
		pnr_validate_line,
		find_neighbours,
		NULL,
	};

	return pnr_plan_go_through(plan, phases, err);
}
