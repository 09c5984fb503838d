/* remove: the reverse of add. It never deletes data, and needs no server. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "change/change.h"
#include "change/steps.h"
#include "fstab-gen/entry.h"
#include "node/stanza.h"
#include "node/state-file.h"
#include "pve-config/pmxcfs.h"

#define WHAT(plan) PNR_FMT("cannot remove the storage '%s'", (plan)->request->id)

static bool drops_stanza(const struct pnr_plan *plan)
{
	return plan->stanza && !pnr_request_has(plan->request, PNR_FLAG_THIS_NODE);
}

static int check_request(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_node *node = plan->node;

	PNR_EACH_FLAG(flag, plan->request)
		if (flag != PNR_FLAG_DRY_RUN && flag != PNR_FLAG_THIS_NODE)
			return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(plan),
					PNR_FMT("--%s is for add", pnr_flags[flag].name),
					"leave it out");
	if (pnr_request_has(plan->request, PNR_FLAG_THIS_NODE))
		return 0;
	/* An image may well have no /etc/pve. */
	if (!node->has_config &&
	    !(plan->ctx->offline && PNR_ERROR_IS(&node->config_error, PNR_E_NO_PMXCFS)))
		return pnr_reword(err, ENOTCONN, &node->config_error, WHAT(plan),
				  node->config_error.cause,
				  PNR_FMT("%s; or leave storage.cfg alone with --this-node",
					  node->config_error.remedy));
	if (node->members.count > 1 && !plan->request->others_are_done)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(plan), "this node is in a cluster",
				"give --all-nodes, or --this-node to keep it for the other nodes");
	if (plan->stanza && !pnr_stanza_is_ours(plan->stanza))
		return pnr_fail(
			err, EPERM, PNR_E_NOT_OURS, WHAT(plan),
			pnr_stanza_is(plan->stanza, "dir")
				? "its stanza does not have our guard"
				: PNR_FMT("it is of Proxmox VE's own type %s", plan->stanza->type),
			PNR_FMT("run 'pvesm remove %s'; or keep the stanza with --this-node",
				plan->request->id));
	return plan->stanza ? pnr_pmxcfs_check_writable(plan->ctx, err) : 0;
}

/* After a kill, any one of these may be all that is left. */
static const char *find_path(struct pnr_plan *plan, char link[PATH_MAX])
{
	const char *id = plan->request->id, *usual = PNR_FMT(PNR_DEFAULT_PATH, id);

	if (plan->line)
		return plan->line->path;
	if (pnr_guard_read(plan->ctx, id, link) != PNR_GUARD_MISSING)
		return link;
	pnr_copy(link, PATH_MAX,
		 pnr_stanza_is_ours(plan->stanza) ? pnr_stanza_get(plan->stanza, "path") : usual);
	return link;
}

/* Without a trace of this storage, whatever is at its usual path is someone else's. */
static void disown_strangers(struct pnr_plan *plan)
{
	const char *keeper = PNR_FMT("=" PNR_KEEPER_UNIT, plan->storage.id);

	if (plan->line)
		return;
	if (!strstr(pnr_text_string(&plan->ordering), keeper))
		pnr_drop_text(&plan->ordering);
	if (pnr_fstab_by_path(&plan->node->fstab.entries, plan->storage.path) ||
	    pnr_stanza_is(plan->stanza, "nfs") ||
	    (!plan->ordering.length && plan->link == PNR_GUARD_MISSING)) {
		plan->mount = NULL;
		plan->underlying.exists = false;
	}
}

static int refuse_in_use(const struct pnr_plan *plan, const char *cause, const char *remedy,
			 struct pnr_error *err)
{
	return pnr_fail(err, EBUSY, PNR_E_IN_USE, WHAT(plan), cause, remedy);
}

static int check_references(const struct pnr_plan *plan, struct pnr_error *err)
{
	/* Under an nfs: stanza, Proxmox VE mounts the share itself for guests that are stopped. */
	bool is_needed = !pnr_stanza_is(plan->stanza, "nfs") && (plan->line || drops_stanza(plan));
	PNR_AUTO(text) struct pnr_text names = { 0 };

	PNR_EACH(guest, &plan->dependents.guests)
		if (is_needed &&
		    (drops_stanza(plan) || pnr_equal(guest->node, plan->node->members.self)))
			pnr_text_join(&names, ", ",
				      PNR_FMT("%s on %s", PNR_GUEST_NAME(guest), guest->node));
	if (names.length)
		return refuse_in_use(plan, PNR_FMT("guests refer to it: %s", names.data),
				     "move or delete their volumes, snapshots and unused disks too",
				     err);

	int r = drops_stanza(plan) ? pnr_backup_jobs_using(plan->ctx, plan->storage.id, &names, err)
				   : 0;

	if (r == 0 && names.length)
		return refuse_in_use(plan, PNR_FMT("backups refer to it: %s", names.data),
				     "give them another storage", err);
	return r;
}

/* Without the mount, Proxmox VE would make their folders anew on the root disk. */
static int check_storages_within(const struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_EACH(other, &plan->node->config) {
		const char *path = other->broken ? NULL : pnr_stanza_get(other, "path");

		if (plan->line && other != plan->stanza && path &&
		    pnr_path_within(path, plan->storage.path) &&
		    pnr_stanza_applies_to(other, plan->node->members.self))
			return refuse_in_use(
				plan,
				PNR_FMT("the storage '%s' lies within it, in %s", other->id, path),
				"remove that storage first", err);
	}
	return 0;
}

static int check_holders(const struct pnr_plan *plan, struct pnr_error *err)
{
	if (!plan->mount)
		return 0;
	if (plan->dependents.holders.length || plan->dependents.active_guests.length)
		return refuse_in_use(plan,
				     PNR_FMT("%s is held by %s", plan->storage.path,
					     pnr_dependents_text(&plan->dependents)),
				     "stop or unmount that, then run the same command again", err);
	if (!plan->mount->nfs)
		return refuse_in_use(
			plan,
			PNR_FMT("%s is mounted on %s", plan->mount->source, plan->storage.path),
			"unmount that, then run the same command again", err);
	return 0;
}

/* The link and the stanza go last: they are how the next run finds what a kill has left. */
static void plan_steps(struct pnr_plan *plan)
{
	if (plan->keeper.running)
		pnr_step_stop_keeper(plan);
	if (plan->mount && plan->link == PNR_GUARD_IN_PLACE && plan->node->has_config &&
	    !pnr_request_has(plan->request, PNR_FLAG_THIS_NODE))
		pnr_step_unmark(plan);
	if (plan->mount || (plan->line && plan->keeper.running))
		pnr_step_unmount(plan);

	bool changed = pnr_step_fstab(plan);

	changed |= pnr_step_ordering(plan);
	if (!plan->ctx->offline && (changed || plan->ordering_is_loaded))
		pnr_step_reload(plan, NULL);
	pnr_step_mount_point(plan);
	pnr_step_link(plan);
	if (drops_stanza(plan))
		pnr_step_unregister(plan);
	if (plan->underlying.exists && plan->underlying.files)
		pnr_plan_warn(plan,
			      PNR_FMT("%s stays, as it holds local files", plan->storage.path));
}

static int decide(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_storage *storage = &plan->storage;
	char link[PATH_MAX];

	/* A line that cannot be read can still be removed. */
	if (plan->line)
		pnr_entry_read(plan->line, storage, NULL, NULL);

	int r = pnr_storage_set_id(storage, plan->request->id, err);

	if (r == 0)
		r = check_request(plan, err);
	if (r == 0)
		r = pnr_storage_set_path(storage, find_path(plan, link), err);
	if (r == 0)
		r = pnr_plan_observe(plan, err);
	if (r == 0)
		r = pnr_dependents_find(plan->node, storage->id, storage->path, &plan->dependents,
					err);
	if (r < 0)
		return r;
	disown_strangers(plan);
	r = check_references(plan, err);
	if (r == 0)
		r = check_storages_within(plan, err);
	return r < 0 ? r : check_holders(plan, err);
}

int pnr_remove_report(const struct pnr_ctx *ctx, const struct pnr_request *request,
		      json_object **ret, struct pnr_error *err)
{
	bool dry_run = pnr_request_has(request, PNR_FLAG_DRY_RUN);
	PNR_AUTO(close) int lock = dry_run ? -1 : pnr_node_lock(ctx, request->id, err);
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = !dry_run && lock < 0 ? lock : pnr_node_observe(ctx, &node, err);

	if (r < 0)
		return r;

	PNR_AUTO(plan) struct pnr_plan plan = pnr_plan_for(&node, request);

	plan.removing = true;
	r = decide(&plan, err);
	if (r < 0)
		return r;
	plan_steps(&plan);
	if (!plan.line && pnr_config_similar(&node.config, request->id))
		pnr_plan_warn(&plan,
			      PNR_FMT("there is no storage '%s'%s", request->id,
				      PNR_IS_IT(pnr_config_similar(&node.config, request->id))));
	r = pnr_plan_apply(&plan, err);
	if (r < 0)
		return r;
	if (!dry_run && !ctx->offline)
		pnr_state_files_remove(ctx, plan.storage.id);
	*ret = pnr_plan_report(&plan);
	return 0;
}
