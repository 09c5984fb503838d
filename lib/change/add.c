/* add: what it warns of, its result, and at the end its recipe. */
#include "change/internal.h"

#include "change/change.h"
#include "cluster/remote.h"
#include "node/health.h"

static void warn_of_untried_source(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	PNR_AUTO(text) struct pnr_text guests = { 0 };

	if (!pnr_plan_has(plan, PNR_FLAG_DRY_RUN) || !plan->now.generation.name[0] ||
	    pnr_storage_is_read_only(storage) || !plan->request->source ||
	    (pnr_plan_holds_data(plan) && pnr_live_has_source(plan->ctx, storage, plan->now.mount)))
		return;
	PNR_EACH(entry, &plan->now.share->dependents.guests)
		pnr_text_join(&guests, ", ", PNR_GUEST_NAME(entry->guest));
	pnr_plan_warn(
		plan, "a dry run cannot tell whether %.300s is a copy; if so, a real run %s%s%s",
		PNR_SOURCE(storage),
		pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) ? "moves every node to it"
							  : "refuses it without --accept-share",
		guests.length ? ", and these guests must be shut down first: " : "",
		pnr_text_string(&guests));
}

static void warn_of_pending(struct pnr_plan *plan)
{
	const char *differences = pnr_text_string(&plan->want.differences);
	const char *add = PNR_FMT("pve-nfs-rdma add %s%s", plan->id,
				  plan->want.registering ? "" : " --no-register");

	if (plan->want.mount_action != PNR_POSTPONE)
		return;
	if (!pnr_is_idle(&plan->now.activity))
		pnr_plan_warn(plan,
			      "the change is pending, because the share is in use (%s); move or "
			      "stop %s%s",
			      differences, pnr_activity_text(&plan->now.activity),
			      plan->want.registering ? ", and it takes effect by itself"
						     : PNR_FMT(", then run '%s' or reboot", add));
	else
		pnr_plan_warn(plan,
			      "the change is pending, because adopting does not touch the live "
			      "mount (%s); run '%s' later, or reboot",
			      differences, add);
}

static void warn_of_automount(struct pnr_plan *plan)
{
	if (plan->want.adopting && plan->now.mount &&
	    pnr_mounts_trigger_at(&plan->node->mounts, plan->want.storage.path))
		pnr_plan_warn(plan, "the automount point stays beneath the share until the next "
				    "remount or boot; do not stop its unit, as that would take the "
				    "share away from running guests");
}

static void warn_of_hidden_files(struct pnr_plan *plan)
{
	if (plan->now.underlying.files)
		pnr_plan_warn(plan,
			      "the mount hides %llu local file%s (%llu MiB) in %s; 'pve-nfs-rdma "
			      "doctor %s' shows how to reach them",
			      (unsigned long long)plan->now.underlying.files,
			      plan->now.underlying.files > 1 ? "s" : "",
			      (unsigned long long)plan->now.underlying.bytes >> 20,
			      plan->want.storage.path, plan->id);
}

static void warn_of_scope(struct pnr_plan *plan)
{
	struct pnr_error fault;

	if (pnr_check_node_names(plan, &fault) < 0)
		pnr_plan_warn(plan, "check --nodes: %s", fault.cause);
	if (plan->node->members.count > 1 && !plan->want.adopting &&
	    (plan->want.kept_ordering[PNR_KEPT_FOR_MOUNT].length ||
	     plan->want.kept_ordering[PNR_KEPT_FOR_KEEPER].length))
		pnr_plan_warn(plan, "the ordering in the x-systemd options holds only for this "
				    "node; run add with those options on each node that needs it");
	if (plan->want.registering && !plan->ctx->offline &&
	    !pnr_stanza_applies_to(plan->want.stanza, plan->self))
		pnr_plan_warn(plan, "this node, %s, is not among the storage's nodes", plan->self);
}

static void warn_of_config(struct pnr_plan *plan)
{
	struct pnr_error fault;

	if (plan->want.registering && pnr_config_check(&plan->want.config, &fault) < 0)
		pnr_plan_warn(plan, "%s: %s; %s", fault.what, fault.cause, fault.remedy);
	if (plan->want.registering && plan->node->members.count > 1 &&
	    !pnr_stanza_says(plan->want.stanza, "shared", "1"))
		pnr_plan_warn(plan,
			      "the storage is not marked as shared, so migration copies its disks; "
			      "if every node mounts the same data, run 'pvesm set %s --shared 1'",
			      plan->id);
}

static void warn_of_dependents(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text guests = { 0 };
	const struct pnr_storage *storage = &plan->want.storage;

	if (!storage->boot_wait && !storage->without_guest_disks)
		pnr_share_boot_guests(plan->node, plan->now.share, &guests);
	if (guests.length)
		pnr_plan_warn(plan,
			      "with a boot wait of 0, these guests fail to start if the share is "
			      "late: %s",
			      guests.data);
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		if (plan->want.registering &&
		    pnr_share_must_guard(plan->now.share,
					 pnr_config_find(&plan->want.config, (*inner)->id)))
			pnr_plan_warn(plan,
				      "the storage '%s' lies on this share and can hang Proxmox VE "
				      "in an outage; it cannot have the guard link, because it is "
				      "also used on nodes that '%s' is not",
				      (*inner)->id, storage->id);
}

void pnr_add_warnings(struct pnr_plan *plan)
{
	warn_of_untried_source(plan);
	warn_of_pending(plan);
	pnr_warn_of_standbys(plan);
	warn_of_automount(plan);
	warn_of_hidden_files(plan);
	warn_of_scope(plan);
	warn_of_dependents(plan);
	warn_of_config(plan);
}

/*
 * The guard makes a storage inactive wherever add has not run, and guests may be running there. A
 * node that adopts prepares itself before it asks the others. So when all of them run at once, the
 * last to finish is sure to find the rest prepared.
 */
static int register_if_prepared(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text unprepared = { 0 };
	bool converts = plan->want.kind == PNR_MANAGED && plan->want.registering &&
			plan->now.stanza && !pnr_stanza_is_ours(plan->now.stanza) &&
			plan->node->members.count > 1;
	int r = converts ? pnr_plan_apply(plan) : 0;

	if (r == 0 && converts)
		pnr_cluster_unprepared(plan->node, plan->want.stanza, &unprepared);
	if (!unprepared.length)
		return r ?: pnr_register(plan);
	pnr_plan_warn(plan,
		      "storage.cfg stays as it is until every node is prepared, and %s: run "
		      "'pve-nfs-rdma add %s --adopt' there, or here with --all-nodes",
		      unprepared.data, plan->id);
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
	struct pnr_share share = { PNR_MANAGED, plan->id, plan->want.storage };

	if (plan->done.has_mounted && pnr_mounts_read(plan->ctx, &mounts, NULL) == 0)
		share.mount = pnr_mounts_at(&mounts, share.storage.path);
	if (!share.mount)
		return;

	struct pnr_health health = pnr_connections_health(plan->ctx, &mounts, &share);

	if (health.cause[0])
		pnr_plan_warn(plan, "%s; %s", health.cause, health.remedy);
}

static void report_scope(const struct pnr_plan *plan, json_object *result)
{
	PNR_AUTO(definition) struct pnr_definition draft = pnr_plan_draft(plan);

	if (plan->scope == PNR_FOR_EVERY_NODE)
		return;
	pnr_json_set(result, "exception",
		     plan->converges ? pnr_definition_describe_exception(&draft, plan->self)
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
	static pnr_plan_fn *const phases[] = {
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
