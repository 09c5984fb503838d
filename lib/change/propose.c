/* From a request to what the storage should be. The list of what is refused is at the end. */
#include "change/internal.h"

#include "base/path.h"
#include "change/change.h"
#include "cluster/report.h"
#include "fstab-gen/entry.h"
#include "node/hold.h"
#include "node/keeper-state.h"

static int choose_type(struct pnr_plan *plan)
{
	const char *type = pnr_request_get(plan->request, PNR_FLAG_TYPE);

	plan->want.kind = pnr_equal(type, "nfs") ? PNR_PVE_NFS : PNR_MANAGED;
	if (type && !pnr_equal(type, pnr_plan_type(plan)))
		return pnr_fail(plan->err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%s' as a type", type), "there is no such type",
				"choose dir, " PNR_PLUGIN_TYPE " or nfs");
	if (pnr_plan_has(plan, PNR_FLAG_THIS_NODE))
		return pnr_plan_refuse(plan, EINVAL, PNR_E_USAGE, "--this-node is for remove",
				       "leave it out");
	return 0;
}

/* A share has one fstab line and one keeper, whatever storages lie on it. */
static int refuse_inner_storage(const struct pnr_plan *plan)
{
	const struct pnr_share *share = plan->now.stanza && !plan->now.line
						? pnr_node_share_of(plan->node, plan->id, NULL)
						: NULL;

	if (!share || share->stanza == plan->now.stanza ||
	    (share->kind != PNR_MANAGED && share->kind != PNR_PVE_NFS))
		return 0;
	return pnr_plan_refuse(plan, EEXIST, PNR_E_PATH_IN_USE,
			       PNR_FMT("it lies on the share of the storage '%s', and is mounted "
				       "and guarded along with that",
				       share->name),
			       PNR_FMT("run '%s' instead", PNR_ADD_COMMAND(share)));
}

static int check_stanza(struct pnr_plan *plan)
{
	const struct pnr_stanza *stanza = plan->now.stanza;
	bool pve_nfs = plan->want.kind == PNR_PVE_NFS;

	if (!stanza || (pve_nfs ? pnr_stanza_is(stanza, "nfs") : pnr_stanza_is_ours(stanza)))
		return 0;

	const char *cause = PNR_FMT("storage.cfg has that ID for a%s storage of the type %s",
				    stanza->broken ? " broken" : "", stanza->type);
	bool adoptable =
		pve_nfs ? pnr_stanza_is_ours(stanza)
			: stanza->line && !pnr_equal(stanza->id, "local") &&
				  (pnr_stanza_is(stanza, "dir") || pnr_stanza_is(stanza, "nfs"));

	if (!adoptable)
		return pnr_plan_refuse(plan, EEXIST, PNR_E_ID_IN_USE, cause, "choose another ID");
	plan->want.adopting = true;
	if (pnr_plan_has(plan, PNR_FLAG_ADOPT) ||
	    (plan->now.line && pnr_plan_has(plan, PNR_FLAG_NO_REGISTER)))
		return 0;
	return pnr_plan_refuse(plan, EEXIST, PNR_E_ID_IN_USE, cause,
			       "choose another ID, or take that storage over with --adopt");
}

static const char *present_path(const struct pnr_plan *plan, const char *registered)
{
	/* A hand-made storage may lie in a folder of its share. */
	const struct pnr_share *holder =
		pnr_stanza_is_directory(plan->now.stanza)
			? pnr_index_above(&plan->node->shares_by_path, registered)
			: NULL;

	if (plan->now.line)
		return plan->now.line->path;
	if (plan->now.base.server[0])
		return plan->now.base.path;
	if (holder && holder->kind != PNR_PVE_NFS)
		return holder->storage.path;
	return registered;
}

static int choose_path(struct pnr_plan *plan)
{
	const char *given = pnr_request_get(plan->request, PNR_FLAG_PATH);
	const char *registered = plan->now.stanza ? pnr_stanza_get(plan->now.stanza, "path") : NULL;
	const char *present = present_path(plan, registered);
	const char *usual = present ? present : PNR_FMT(PNR_DEFAULT_PATH, plan->id);
	int r = pnr_storage_set_path(&plan->want.storage, given ? given : usual, plan->err);

	if (r < 0)
		return r;
	if (plan->now.line && !pnr_equal(plan->now.line->path, plan->want.storage.path))
		present = plan->now.line->path;
	else if (registered && !pnr_path_within(registered, plan->want.storage.path))
		present = registered;
	else
		return 0;
	return pnr_plan_refuse(plan, EEXIST, PNR_E_ID_IN_USE,
			       PNR_FMT("its path is %s, not %s, and a path cannot change", present,
				       plan->want.storage.path),
			       "leave --path out, or remove the storage first");
}

/* A line that agrees stays as it is spelled. */
static void start_from_base(struct pnr_plan *plan)
{
	struct pnr_storage base = plan->now.base;

	if (!base.server[0] || (plan->now.line && plan->now.line->id &&
				!pnr_storage_departures(&plan->now.share->storage, &base)))
		return;
	PNR_COPY(base.path, plan->want.storage.path);
	base.ignore_probe = plan->want.storage.ignore_probe;
	plan->want.storage = base;
}

static int apply_flags(struct pnr_plan *plan, struct pnr_text *dropped)
{
	const struct pnr_request *request = plan->request;
	int r = request->source
			? pnr_storage_set_source(&plan->want.storage, request->source, plan->err)
			: 0;
	PNR_AUTO(text) struct pnr_text warnings = { 0 };
	const struct pnr_storage before = plan->want.storage;

	if (r < 0 ||
	    (r = pnr_entry_apply(&plan->want.storage, request->values, dropped, plan->err)) < 0)
		return r;
	pnr_entry_explain(&before, &plan->want.storage, request->values, &warnings);
	for (char *rest = warnings.data, *warning; (warning = strsep(&rest, "\n"));)
		pnr_plan_warn(plan, "%s", warning);
	return 0;
}

/* Fills in the plan's storage, and what it adopts. */
static int resolve_storage(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text dropped = { 0 };

	plan->want.storage.boot_wait = PNR_DEFAULT_BOOT_WAIT;

	int r = pnr_storage_set_id(&plan->want.storage, plan->id, plan->err) ?: choose_type(plan);

	r = r ?: refuse_inner_storage(plan) ?: check_stanza(plan);
	r = r ?: choose_path(plan) ?: pnr_inherit(plan, &dropped);
	if (r < 0)
		return r;
	start_from_base(plan);
	r = apply_flags(plan, &dropped);
	if (r == 0 && plan->want.kind == PNR_MANAGED)
		r = pnr_keep_ordering(plan, &dropped);
	if (r == 0 && pnr_plan_has(plan, PNR_FLAG_ADOPT) &&
	    (!plan->want.adopting || !plan->want.storage.server[0]))
		r = pnr_explain_nothing_to_adopt(plan);
	if (r < 0)
		return r;
	if (dropped.length)
		pnr_plan_warn(plan,
			      "dropped %s from the options: the keeper mounts the share, and "
			      "retries by itself",
			      dropped.data);
	if (plan->want.storage.server[0])
		return pnr_validate_stanza_flags(plan->request, plan->node->config.version,
						 plan->err);

	const struct pnr_share *share =
		pnr_index_get(&plan->node->shares_by_path, plan->want.storage.path);

	return pnr_plan_refuse(
		plan, EINVAL, PNR_E_USAGE,
		PNR_FMT("this node has no source for it yet%s",
			PNR_IS_IT(pnr_config_similar(&plan->node->config, plan->id))),
		share && share->kind != PNR_MANAGED
			? "give SERVER:/EXPORT, or take over the existing mount with --adopt"
			: "give SERVER:/EXPORT after the ID");
}

static int check_following(struct pnr_plan *plan)
{
	const struct pnr_definition *definition = plan->now.definition;
	const char *what = PNR_FMT("cannot follow the definition of '%s'", plan->id);

	if (pnr_request_settings(plan->request))
		return pnr_fail(
			plan->err, EINVAL, PNR_E_USAGE, what,
			"--follow takes the source and every mount setting from the cluster",
			"leave them out, or change them with 'pve-nfs-rdma set'");
	if (pnr_node_check_config(plan->node, plan->err) < 0)
		return -ENOTCONN;
	if (definition->state == PNR_DAMAGED)
		return pnr_pass_on(plan->err, EINVAL, &definition->error);
	if (definition->state == PNR_DEFINED)
		return pnr_pmxcfs_check_writable(plan->ctx, plan->err);
	if (definition->state == PNR_GONE || plan->now.stanza || plan->now.share)
		return pnr_fail(plan->err, ENOENT, PNR_E_NO_DEFINITION, what,
				"the cluster has none",
				PNR_FMT("run 'pve-nfs-rdma set %s' to make one", plan->id));
	return pnr_fail(plan->err, ENOENT, PNR_E_NO_DEFINITION, what,
			PNR_FMT("the cluster has no such storage%s",
				PNR_IS_IT(pnr_config_similar(&plan->node->config, plan->id))),
			"'pve-nfs-rdma list' shows them all");
}

static bool starts_from_nothing(const struct pnr_plan *plan)
{
	const struct pnr_definition *definition = plan->now.definition;

	if (definition->state == PNR_GONE || pnr_equal(pnr_plan_type(plan), "nfs"))
		return true;
	if (plan->now.line || pnr_plan_has(plan, PNR_FLAG_FOLLOW))
		return false;
	/* What is adopted brings its own settings, and a new storage has none of another node's. */
	return pnr_plan_has(plan, PNR_FLAG_ADOPT) ||
	       (definition->state != PNR_DEFINED && plan->request->source && !plan->now.stanza &&
		plan->scope != PNR_FOR_CLUSTER);
}

/* Without a definition, this node's report has the stanza that Proxmox VE has lost. */
static json_object *find_last_entry(const struct pnr_plan *plan)
{
	json_object *report = pnr_json_get(plan->now.reports, plan->self);

	if (plan->now.definition->state != PNR_UNDEFINED || !plan->now.line)
		return plan->now.definition->entry;
	return pnr_json_get(pnr_report_storage(report, plan->id), "entry");
}

int pnr_find_base(struct pnr_plan *plan)
{
	const struct pnr_definition *definition = plan->now.definition;
	bool follows = pnr_plan_has(plan, PNR_FLAG_FOLLOW);
	int r = follows ? check_following(plan) : 0;

	plan->now.line_is_left_over =
		plan->request->source && !pnr_plan_has(plan, PNR_FLAG_ADOPT) &&
		pnr_definition_exception(definition, plan->self)->part == PNR_CLEANS_UP;
	if (!plan->now.stanza)
		plan->now.last_entry = find_last_entry(plan);
	if (r < 0 || starts_from_nothing(plan) ||
	    !pnr_definition_find_mount(definition, plan->node, plan->now.reports, plan->id,
				       &plan->now.base))
		return r;
	if (definition->state == PNR_DEFINED && !follows)
		plan->now.base = pnr_definition_mount_for(definition, plan->self);
	return 0;
}

/* The stanza is dropped after the note of a removal is written. */
static int check_definition(struct pnr_plan *plan)
{
	const struct pnr_definition *definition = plan->now.definition;

	if (definition->state == PNR_DAMAGED && plan->scope != PNR_FOR_THIS_NODE)
		return pnr_pass_on(plan->err, EINVAL, &definition->error);
	if (definition->state == PNR_GONE && pnr_stanza_is_ours(plan->now.stanza))
		return pnr_plan_refuse(
			plan, EBUSY, PNR_E_BUSY, "its removal has begun, and is not finished",
			PNR_FMT("wait for that, or run 'pve-nfs-rdma remove %s --all-nodes'",
				plan->id));
	return 0;
}

/* A change for the cluster leaves this node's exception alone, so it can only repeat that. */
static int spare_exception(struct pnr_plan *plan, pnr_settings differing)
{
	const struct pnr_definition *definition = plan->now.definition;
	pnr_settings own = pnr_definition_exception(definition, plan->self)->own;

	/* All nodes move together. */
	if (plan->request->source && pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE))
		own &= ~PNR_SETTING_SOURCE;

	pnr_settings untried =
		own & differing & pnr_storage_diff(&plan->want.storage, &definition->mount);

	if (untried)
		return pnr_plan_refuse(
			plan, EINVAL, PNR_E_NODE_DIFFERS,
			PNR_FMT("this node has its own %s, so it cannot try the change",
				pnr_settings_name(untried)),
			PNR_FMT("run this on another node, or first run 'pve-nfs-rdma add %s "
				"--follow'",
				plan->id));
	plan->want.changes &= ~own;
	pnr_storage_take(&plan->want.storage, &plan->now.base, own & differing);
	return 0;
}

/* What was given counts even where this node has it already, since another node may not. */
static int resolve(struct pnr_plan *plan)
{
	pnr_settings differing = plan->now.base.server[0]
					 ? pnr_storage_diff(&plan->want.storage, &plan->now.base)
					 : PNR_ALL_SETTINGS;

	plan->want.changes = differing | pnr_request_settings(plan->request);
	if (plan->scope == PNR_FOR_CLUSTER && spare_exception(plan, differing) < 0)
		return -EINVAL;

	PNR_AUTO(definition) struct pnr_definition draft = pnr_plan_draft(plan);

	plan->want.cluster = draft.state == PNR_DEFINED ? draft.mount : plan->want.storage;
	return pnr_resolve_stanza(plan) ?: pnr_validate_settings(plan);
}

static int check_node(struct pnr_plan *plan)
{
	bool writes = pnr_stanza_changes(plan) || plan->scope != PNR_FOR_THIS_NODE;

	if ((plan->want.registering || writes) && !plan->node->has_config)
		return pnr_node_check_config(plan->node, plan->err);
	if (writes && pnr_pmxcfs_check_writable(plan->ctx, plan->err) < 0)
		return -EROFS;
	if (plan->converges && !plan->ctx->offline && plan->want.kind == PNR_MANAGED &&
	    !plan->now.keeper.installed)
		return pnr_fail(plan->err, ENOENT, PNR_E_NOT_INSTALLED, "cannot start the keeper",
				"systemd does not have the unit pve-nfs-rdma@.service",
				"install the package, or run 'make install'");
	return plan->converges ? pnr_holds_allow(plan->ctx, &plan->want.storage,
						 !pnr_plan_leaves_trial(plan), PNR_PLAN_WHAT(plan),
						 plan->err)
			       : 0;
}

/* A play may give that flag at every run, and then it changes nothing while the storage is well. */
static bool must_accept(const struct pnr_plan *plan)
{
	struct pnr_keeper_state keeper;
	struct pnr_share_check check;

	if (!pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) || pnr_plan_is_read_only(plan))
		return false;
	pnr_keeper_state_load(plan->ctx, plan->id, &keeper);
	return !pnr_plan_holds_data(plan) || pnr_state_withdraws(keeper.health.state) ||
	       pnr_plan_check_share(plan, plan->want.storage.path, &check) < 0 || check.error ||
	       pnr_plan_misses_data(plan, &check);
}

static int ask_server(struct pnr_plan *plan)
{
	/* It must be possible to switch that one off in an outage. */
	pnr_settings for_server = pnr_storage_diff(&plan->want.storage, &plan->now.base) &
				  ~PNR_SETTING(ABANDON_AFTER);

	plan->want.needs_server = !pnr_plan_leaves_trial(plan) &&
				  (plan->converges || for_server || pnr_asks_more_of_server(plan) ||
				   must_accept(plan));
	return plan->want.needs_server ? pnr_ask_server(plan) ?: pnr_resolve_nconnect(plan) : 0;
}

int pnr_propose(struct pnr_plan *plan)
{
	static pnr_plan_fn *const phases[] = {
		/* Lay the request over what the node has, and refuse what would do harm. */
		check_definition,
		resolve_storage,
		pnr_validate_path,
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
		pnr_find_neighbours,
		NULL,
	};

	return pnr_plan_go_through(plan, phases);
}
