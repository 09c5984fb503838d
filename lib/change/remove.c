/* remove: the reverse of add. It never deletes data, and needs no server. */
#include "change/internal.h"

#include "change/change.h"
#include "cluster/generation.h"
#include "cluster/report.h"
#include "failover/proof.h"
#include "node/hold.h"
#include "node/state-file.h"
#include "pve-config/file.h"

#define UNMARK_MS 2000

static bool drops_stanza(const struct pnr_plan *plan)
{
	return plan->now.stanza && plan->scope != PNR_FOR_THIS_NODE;
}

static int check_request(struct pnr_plan *plan)
{
	const struct pnr_node *node = plan->node;

	PNR_EACH_FLAG(flag, plan->request)
		if (flag != PNR_FLAG_DRY_RUN && flag != PNR_FLAG_THIS_NODE)
			return pnr_plan_refuse(plan, EINVAL, PNR_E_USAGE,
					       PNR_FMT("--%s is for add", pnr_flags[flag].name),
					       "leave it out");
	if (plan->scope == PNR_FOR_THIS_NODE)
		return 0;
	/* An image may well have no /etc/pve. */
	if (!node->has_config && (!plan->ctx->offline || node->pmxcfs.installed))
		return pnr_reword(plan->err, ENOTCONN, &node->config_error, PNR_PLAN_WHAT(plan),
				  node->config_error.cause,
				  PNR_FMT("%s; or leave storage.cfg alone with --this-node",
					  node->config_error.remedy));
	if (node->members.count > 1 && plan->scope != PNR_FOR_EVERY_NODE)
		return pnr_plan_refuse(
			plan, EINVAL, PNR_E_USAGE, "this node is in a cluster",
			"give --all-nodes, or --this-node to keep it for the other nodes");
	if (plan->now.stanza && !pnr_stanza_is_ours(plan->now.stanza))
		return pnr_plan_refuse(
			plan, EPERM, PNR_E_NOT_OURS,
			pnr_stanza_is(plan->now.stanza, "dir")
				? "it is not managed by pve-nfs-rdma"
				: PNR_FMT("it is of Proxmox VE's own type %s",
					  plan->now.stanza->type),
			PNR_FMT("run 'pvesm remove %s'; or keep it in Proxmox VE with --this-node",
				plan->id));
	return plan->now.stanza ? pnr_pmxcfs_check_writable(plan->ctx, plan->err) : 0;
}

/* After a kill, any one of these may be all that is left. */
static const char *find_path(struct pnr_plan *plan, char link[PATH_MAX])
{
	if (plan->now.line)
		return plan->now.line->path;
	if (pnr_guard_read(plan->ctx, plan->id, link) != PNR_GUARD_MISSING)
		return link;
	if (pnr_stanza_is_ours(plan->now.stanza))
		return pnr_stanza_get(plan->now.stanza, "path");
	return pnr_format(link, PATH_MAX, PNR_DEFAULT_PATH, plan->id);
}

/* Without a trace of this storage, whatever is at its usual path is someone else's. */
static int disown_strangers(struct pnr_plan *plan)
{
	struct pnr_text *ordering = &plan->drop_ins[PNR_OWN_DROP_IN].now;

	if (plan->now.line)
		return 0;
	if (!strstr(pnr_text_string(ordering), PNR_FMT("=" PNR_KEEPER_UNIT, plan->id)))
		pnr_drop_text(ordering);
	if (pnr_fstab_by_path(&plan->node->fstab.entries, plan->want.storage.path) ||
	    pnr_stanza_is(plan->now.stanza, "nfs") ||
	    (!ordering->length && plan->now.link == PNR_GUARD_MISSING)) {
		plan->now.mount = NULL;
		plan->now.underlying.exists = false;
	}
	return 0;
}

static int refuse_in_use(const struct pnr_plan *plan, const char *cause, const char *remedy)
{
	return pnr_plan_refuse(plan, EBUSY, PNR_E_IN_USE, cause, remedy);
}

/* Under an nfs: stanza, Proxmox VE mounts the share itself for whatever needs it later. */
static bool is_needed(const struct pnr_plan *plan)
{
	return !pnr_stanza_is(plan->now.stanza, "nfs") && (plan->now.line || drops_stanza(plan));
}

static int check_references(struct pnr_plan *plan)
{
	const struct pnr_dependents *dependents = &plan->now.share->dependents;
	const struct pnr_text *jobs = drops_stanza(plan) && dependents->jobs_by_id.length
					      ? &dependents->jobs_by_id
					      : &dependents->jobs;
	PNR_AUTO(text) struct pnr_text names = { 0 };

	if (!is_needed(plan))
		return 0;
	PNR_EACH(entry, &dependents->guests)
		if (drops_stanza(plan) || pnr_guest_is_local(plan->node, entry->guest))
			pnr_text_join(&names, ", ",
				      PNR_FMT("%s on %s", PNR_GUEST_NAME(entry->guest),
					      entry->guest->node));
	if (names.length)
		return refuse_in_use(
			plan, PNR_FMT("guests refer to it: %s", names.data),
			"move or delete their volumes, snapshots and unused disks too");
	if (jobs->length)
		return refuse_in_use(plan, PNR_FMT("these refer to it: %s", jobs->data),
				     "give them another storage or directory");
	if (dependents->folders.length)
		return refuse_in_use(plan,
				     PNR_FMT("these lead to it: %s", dependents->folders.data),
				     "put a real directory in the place of each link");
	if (dependents->lines.length)
		return refuse_in_use(plan, PNR_FMT("these need it: %s", dependents->lines.data),
				     "unmount them, and delete those lines");
	return 0;
}

/* Without the mount, Proxmox VE would make their folders again on the root disk. */
static int check_storages_within(struct pnr_plan *plan)
{
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		if (is_needed(plan) || pnr_equal(pnr_stanza_guard_id(*inner), plan->id))
			return refuse_in_use(
				plan,
				PNR_FMT("the storage '%s' lies within it, in %s", (*inner)->id,
					pnr_stanza_get(*inner, "path")),
				PNR_FMT("run 'pvesm remove %s' first, which keeps its files",
					(*inner)->id));
	return 0;
}

static int check_holders(struct pnr_plan *plan)
{
	if (!plan->now.mount)
		return 0;
	if (!pnr_is_idle(&plan->now.activity))
		return refuse_in_use(plan,
				     PNR_FMT("%s is in use by %s", plan->want.storage.path,
					     pnr_activity_text(&plan->now.activity)),
				     "stop or unmount that, then run the same command again");
	if (!plan->now.mount->nfs)
		return refuse_in_use(plan,
				     PNR_FMT("%s is mounted on %s", plan->now.mount->source,
					     plan->want.storage.path),
				     "unmount that, then run the same command again");
	return 0;
}

/* Whether Proxmox VE no longer has the storage as ours, and no other node has it at all. */
static bool is_last_trace(const struct pnr_plan *plan, const struct pnr_definition *definition)
{
	struct pnr_storage theirs;

	PNR_EACH(member, &plan->node->members)
		if (!member->self &&
		    pnr_definition_exception(definition, member->name)->part != PNR_STAYS_OUT &&
		    pnr_reported_mount(plan->now.reports, member->name, definition->id, &theirs))
			return false;
	return !pnr_stanza_is_ours(plan->now.stanza) && !pnr_definition_plugin_entry(definition);
}

static int note_removal(struct pnr_definition *definition, const void *data, struct pnr_error *err)
{
	const struct pnr_plan *plan = data;

	(void)err;
	if (plan->scope != PNR_FOR_THIS_NODE) {
		if (definition->state == PNR_DEFINED || plan->now.stanza || plan->now.line)
			pnr_definition_end(definition, &plan->node->members);
	} else if (definition->state != PNR_DEFINED) {
		pnr_definition_put_exception(definition, plan->self, (struct pnr_exception){ 0 });
	} else if (is_last_trace(plan, definition)) {
		pnr_definition_end(definition, &(struct pnr_members){ 0 });
	} else {
		pnr_definition_put_exception(definition, plan->self,
					     (struct pnr_exception){ .part = PNR_STAYS_OUT });
	}
	return 0;
}

/* A node can leave without quorum too. */
static int publish_removal(struct pnr_plan *plan)
{
	int r = pnr_definition_update(plan->ctx, plan->id, note_removal, plan, plan->err);

	if (plan->scope != PNR_FOR_THIS_NODE)
		return r < 0 || plan->now.stanza ? r : pnr_unregister(plan);
	if (r < 0)
		pnr_warn_unpublished(plan);
	return 0;
}

static int take_back_removal(struct pnr_plan *plan)
{
	return pnr_definition_restore(plan->ctx, plan->id, plan->now.definition, plan->err);
}

/* The note comes first. While it stands, no other node adds the storage or puts its stanza back. */
static int plan_publishing(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };

	pnr_plan_preview(plan, plan->id, note_removal, &before, &after);
	if (!plan->ctx->offline && plan->now.definition->state != PNR_DAMAGED &&
	    !pnr_text_equal(&before, &after))
		pnr_step_diff(pnr_plan_step(plan, PNR_DO_DEFINITION, publish_removal,
					    take_back_removal, "update the cluster's definition"),
			      PNR_FMT(PNR_DEFINITION_PATH, plan->id), &before, &after);
	if (drops_stanza(plan))
		pnr_step_unregister(plan);
	return 0;
}

static int remove_proof(struct pnr_plan *plan)
{
	pnr_proof_file_remove(plan->want.storage.path);
	return 0;
}

/* Another installation's name keeps the marker there. A dead server is no reason to keep a storage.
 */
static int unmark(struct pnr_plan *plan)
{
	const struct pnr_marker *marker = PNR_PLAN_MARKER(plan, plan->want.storage.path);
	const struct pnr_generation *generation = &plan->now.generation;

	plan->done.has_unmarked =
		generation->name[0] &&
		pnr_marker_take(marker, generation->name, pnr_deadline_in(UNMARK_MS)) == 0;
	if (plan->done.has_unmarked && generation->owns_marker)
		pnr_marker_take(marker, "", pnr_deadline_in(UNMARK_MS));
	return 0;
}

static int mark_again(struct pnr_plan *plan)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const char *path = plan->want.storage.path;
	int r = plan->done.has_unmarked ? pnr_mounts_read(plan->ctx, &mounts, plan->err) : 0;

	if (!pnr_mounts_at(&mounts, path))
		return r;
	return pnr_marker_put(PNR_PLAN_MARKER(plan, path), plan->now.generation.name,
			      PNR_SHARE_DEADLINE(plan), plan->err);
}

/* The link and the stanza go last: they are how the next run finds what a kill has left. */
static int plan_steps(struct pnr_plan *plan)
{
	const char *similar =
		plan->now.line ? NULL : pnr_config_similar(&plan->node->config, plan->id);

	if (plan->now.keeper.running)
		pnr_step_stop_keeper(plan);
	if (plan->now.mount && plan->want.storage.standby[0])
		pnr_plan_step(plan, PNR_DO_REMOVE_PROOF, remove_proof, NULL,
			      "remove the file that proves the standbys, if the server answers");
	if (plan->now.mount && plan->now.link == PNR_GUARD_IN_PLACE && plan->node->has_config &&
	    plan->scope != PNR_FOR_THIS_NODE)
		pnr_plan_step(plan, PNR_DO_UNMARK, unmark, mark_again,
			      "remove our mark from the share, if the server answers");
	if (plan->now.mount || (plan->now.line && plan->now.keeper.running))
		pnr_step_unmount(plan);

	size_t before = plan->steps.count;

	pnr_step_fstab(plan);
	pnr_step_ordering(plan);
	if (!plan->ctx->offline && (plan->steps.count > before || plan->now.ordering_is_loaded))
		pnr_step_reload(plan);
	pnr_step_mount_point(plan);
	pnr_step_link(plan);
	if (plan->now.underlying.exists && plan->now.underlying.files)
		pnr_plan_warn(plan, "%s stays, as it holds local files", plan->want.storage.path);
	if (similar)
		pnr_plan_warn(plan, "there is no storage '%s'%s", plan->id, PNR_IS_IT(similar));
	return 0;
}

/* A line that cannot be read can still be removed. */
static int find_storage(struct pnr_plan *plan)
{
	struct pnr_storage *storage = &plan->want.storage;
	char link[PATH_MAX];

	plan->removing = true;
	if (plan->now.share)
		*storage = plan->now.share->storage;

	int r = pnr_storage_set_id(storage, plan->id, plan->err) ?: check_request(plan);

	r = r ?: pnr_holds_allow(plan->ctx, storage, false, PNR_PLAN_WHAT(plan), plan->err);
	return r ?: pnr_storage_set_path(storage, find_path(plan, link), plan->err);
}

/* A storage can leave one node without it. */
static int read_generation(struct pnr_plan *plan)
{
	return plan->scope == PNR_FOR_THIS_NODE ? 0 : pnr_plan_read_generation(plan);
}

static int note_clean_up(struct pnr_definition *definition, const void *name, struct pnr_error *err)
{
	(void)err;
	if (definition->state == PNR_GONE)
		pnr_definition_put_exception(definition, name, (struct pnr_exception){ 0 });
	return 0;
}

/* These do no harm where they stay. */
static int remove_records(struct pnr_plan *plan)
{
	if (pnr_plan_has(plan, PNR_FLAG_DRY_RUN))
		return 0;
	pnr_trust_forget(plan->ctx, plan->id);
	if (plan->ctx->offline)
		return 0;
	pnr_state_files_remove(plan->ctx, plan->id);
	pnr_report_note_mount(plan->node, plan->id, NULL);
	if (plan->scope != PNR_FOR_THIS_NODE)
		pnr_generation_remove(plan->ctx, plan->id, NULL);
	if (plan->scope != PNR_FOR_THIS_NODE || plan->now.definition->state == PNR_GONE)
		pnr_definition_update(plan->ctx, plan->id, note_clean_up, plan->self, NULL);
	return 0;
}

static int plan_removal(struct pnr_plan *plan)
{
	static pnr_plan_fn *const phases[] = {
		find_storage,
		pnr_plan_observe,
		read_generation,
		pnr_plan_find_dependents,
		disown_strangers,
		/* Refuse while anything would miss the share. */
		check_references,
		check_storages_within,
		check_holders,
		plan_steps,
		NULL,
	};

	return pnr_plan_go_through(plan, phases);
}

static int remove_for(const struct pnr_ctx *ctx, const struct pnr_request *request,
		      enum pnr_scope scope, json_object **ret, struct pnr_error *err)
{
	static pnr_plan_fn *const phases[] = { plan_removal, plan_publishing, pnr_plan_apply,
					       remove_records, NULL };

	return pnr_plan_run(ctx, request, &(struct pnr_recipe){ phases, pnr_plan_report, scope },
			    ret, err);
}

int pnr_remove_report(const struct pnr_ctx *ctx, const struct pnr_request *request,
		      json_object **ret, struct pnr_error *err)
{
	bool is_local = pnr_request_has(request, PNR_FLAG_THIS_NODE);

	return remove_for(ctx, request, is_local ? PNR_FOR_THIS_NODE : PNR_FOR_CLUSTER, ret, err);
}

int pnr_remove_for_cluster(const struct pnr_ctx *ctx, const struct pnr_request *request,
			   json_object **ret, struct pnr_error *err)
{
	return remove_for(ctx, request, PNR_FOR_EVERY_NODE, ret, err);
}

static int check_due(struct pnr_plan *plan)
{
	if (pnr_definition_exception(plan->now.definition, plan->self)->part == PNR_CLEANS_UP ||
	    pnr_definition_has_moved(plan->now.definition, plan->node))
		return 0;
	return pnr_fail_outdated(plan);
}

int pnr_clean_up(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	static pnr_plan_fn *const phases[] = { check_due, plan_removal, pnr_plan_apply,
					       remove_records, NULL };

	return pnr_plan_run(ctx, &(struct pnr_request){ (char *)id },
			    &(struct pnr_recipe){ phases }, NULL, err);
}
