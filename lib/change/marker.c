/* What add, set and remove know of the storage's data, and write into its marker directory. */
#include "change/internal.h"

#include <sys/param.h>
#include <time.h>

#include "base/path.h"
#include "cluster/report.h"
#include "cluster/vouch.h"

#define SENTINEL_MS 5000

const char *pnr_plan_base(const struct pnr_plan *plan)
{
	const char *path = pnr_stanza_is_directory(plan->now.stanza)
				   ? pnr_stanza_get(plan->now.stanza, "path")
				   : pnr_json_string(plan->now.last_entry, "path");

	return *path && pnr_path_within(path, plan->want.storage.path)
		       ? path + strlen(plan->want.storage.path)
		       : "";
}

int pnr_plan_read_generation(struct pnr_plan *plan)
{
	struct pnr_trust *trust = &plan->now.trust;
	struct pnr_generation cluster = { 0 };

	if (plan->ctx->offline)
		return 0;

	int r = plan->node->has_config
			? pnr_generation_read(plan->ctx, plan->id, &cluster, plan->err)
			: 0;

	plan->now.has_trust = pnr_trust_load(plan->ctx, plan->id, trust);
	plan->now.is_barred = pnr_guard_is_barred(plan->ctx, plan->id);
	plan->done.trust_before = *trust;
	plan->want.forgets_trust =
		plan->node->has_config && (pnr_node_has_joined(plan->node, trust, &cluster) ||
					   (plan->now.definition->is_untried && !cluster.name[0]));
	if (plan->want.forgets_trust)
		*trust = (struct pnr_trust){ 0 };
	if (pnr_generation_applies(plan->node, plan->now.stanza))
		plan->now.generation = pnr_generation_in_force(plan->node, trust, &cluster);
	if (plan->now.generation.name[0] && trust->generation.name[0])
		pnr_trust_follow(trust, &plan->now.generation);
	return r;
}

int pnr_plan_check_share(const struct pnr_plan *plan, const char *path,
			 struct pnr_share_check *check)
{
	*check = (struct pnr_share_check){ path, plan->id, plan->want.folders.data,
					   pnr_plan_base(plan) };
	PNR_COPY(check->generation, plan->now.generation.name);

	int r = pnr_task_run(pnr_share_check_run, check, sizeof(*check), PNR_SHARE_DEADLINE(plan),
			     plan->err);

	if (r == -ETIME)
		return pnr_fail(plan->err, ETIME, PNR_E_HUNG, PNR_FMT("cannot check %s", path),
				"the mount did not answer in time",
				PNR_FMT("run 'pve-nfs-rdma doctor %s'", plan->id));
	return r;
}

bool pnr_plan_holds_data(const struct pnr_plan *plan)
{
	const struct pnr_share *share = plan->now.share;

	if (!plan->now.generation.name[0])
		return plan->now.mount && plan->now.mount->nfs && !plan->now.is_barred;
	return share &&
	       pnr_trust_holds(plan->ctx, share, &plan->now.trust, plan->now.keeper.running);
}

bool pnr_marker_is_required(const struct pnr_plan *plan)
{
	bool is_ours = pnr_stanza_is_ours(plan->now.stanza);
	bool was_seen = pnr_guard_knows_marker(plan->ctx, plan->id, NULL) &&
			(is_ours || !plan->request->source);

	return (was_seen || (is_ours && pnr_stanza_says(plan->now.stanza, "shared", "1"))) &&
	       !plan->now.definition->is_untried && !pnr_plan_is_read_only(plan);
}

bool pnr_plan_starts_data(const struct pnr_plan *plan, const struct pnr_share_check *check)
{
	if (!plan->now.generation.name[0])
		return plan->now.definition->is_untried ||
		       (!pnr_stanza_is_ours(plan->now.stanza) && !pnr_marker_is_required(plan));
	/* That generation is left over from a storage that has been removed in Proxmox VE. */
	return !pnr_stanza_is_ours(plan->now.stanza) && !check->has_generation &&
	       (plan->request->source || plan->want.adopting ||
		!plan->now.trust.generation.name[0]);
}

bool pnr_plan_misses_data(const struct pnr_plan *plan, const struct pnr_share_check *check)
{
	if (plan->want.kind != PNR_MANAGED || pnr_plan_is_read_only(plan) ||
	    pnr_plan_starts_data(plan, check))
		return false;
	return plan->now.generation.name[0] ? !check->has_generation
					    : !check->marked && pnr_marker_is_required(plan);
}

int pnr_marker_refuse(const struct pnr_plan *plan, const struct pnr_share_check *check)
{
	const struct pnr_storage *storage = &plan->want.storage;
	const char *source = plan->now.generation.source;

	if (!check->marked)
		return pnr_refuse_source(
			storage,
			PNR_FMT("it lacks the marker directory %s, so it is not the share that was "
				"added",
				PNR_FMT("%s/" PNR_MARKER, pnr_plan_base(plan), storage->id) + 1),
			"check the export, and that the server has mounted its disk", plan->err);
	return pnr_refuse_source(
		storage,
		PNR_FMT("it lacks the mark of the data that the cluster knows%s; so it is an old "
			"copy, or /etc/pve is from before a move",
			pnr_equal(source, PNR_SOURCE(storage)) ? "" : PNR_FMT(" on %s", source)),
		"check the server and the export", plan->err);
}

int pnr_sentinel_shows(const struct pnr_plan *plan, const char *path, const char *other,
		       const char *base)
{
	const struct pnr_marker there = { other, base, plan->id };
	char name[PNR_RANDOM_NAME_SIZE];

	pnr_random_name(name);

	int r = pnr_sentinel_put(PNR_PLAN_MARKER(plan, path), name, PNR_SHARE_DEADLINE(plan), NULL);

	if (r < 0)
		return r;
	r = pnr_sentinel_look(&there, name, pnr_ctx_deadline(plan->ctx, SENTINEL_MS));
	pnr_sentinel_take(PNR_PLAN_MARKER(plan, path), name, PNR_SHARE_DEADLINE(plan));
	return r;
}

static void save_trust(struct pnr_plan *plan, struct pnr_trust *trust)
{
	const struct pnr_node *node = plan->node;

	trust->compared |= !node->pmxcfs.installed || (node->has_config && node->pmxcfs.quorate);
	trust->was_alone =
		node->has_config ? pnr_node_is_alone(node, plan->want.stanza) : trust->was_alone;
	plan->now.trust = *trust;
	plan->done.has_trusted = plan->now.line || plan->converges;
	if (plan->done.has_trusted)
		pnr_trust_save(plan->ctx, plan->id, trust);
}

void pnr_plan_trust(struct pnr_plan *plan)
{
	const struct pnr_generation *generation =
		plan->want.starts_data ? &(struct pnr_generation){ 0 } : &plan->now.generation;
	struct pnr_trust trust;

	pnr_trust_load(plan->ctx, plan->id, &trust);
	if (plan->want.forgets_trust || (plan->want.starts_data && trust.generation.name[0]))
		trust = (struct pnr_trust){ 0 };
	plan->want.forgets_trust = false;
	if (generation->number >= trust.generation.number)
		pnr_trust_follow(&trust, generation);
	if (trust.mounted != plan->want.proven)
		trust.next = plan->want.proven;
	save_trust(plan, &trust);
}

/* A generation that has been published stays so. */
int pnr_plan_undo_trust(struct pnr_plan *plan)
{
	if (!plan->done.has_trusted)
		return 0;
	if (!plan->now.has_trust)
		pnr_trust_forget(plan->ctx, plan->id);
	else if (plan->want.starts_data)
		pnr_trust_save(plan->ctx, plan->id, &plan->done.trust_before);
	if (plan->now.is_barred)
		pnr_guard_bar(plan->ctx, plan->id);
	else if (!plan->now.line)
		pnr_guard_unbar(plan->ctx, plan->id);
	return 0;
}

int pnr_marker_make(struct pnr_plan *plan)
{
	struct pnr_share_check check;
	int r = pnr_plan_check_share(plan, plan->want.storage.path, &check);

	if (r < 0)
		return r;
	plan->want.starts_data = pnr_plan_starts_data(plan, &check);
	plan->done.has_marked |= !check.marked;
	return pnr_marker_put(PNR_PLAN_MARKER(plan, plan->want.storage.path), "",
			      PNR_SHARE_DEADLINE(plan), plan->err);
}

int pnr_marker_undo(struct pnr_plan *plan)
{
	if (plan->done.has_marked && pnr_marker_take(PNR_PLAN_MARKER(plan, plan->want.storage.path),
						     "", PNR_SHARE_DEADLINE(plan)) == 0)
		pnr_guard_record_marker(plan->ctx, plan->id, NULL);
	return 0;
}

/* The clock and the reports know of generations that a restored /etc/pve has forgotten. */
struct pnr_generation pnr_plan_next_generation(struct pnr_plan *plan, const char *address)
{
	struct pnr_generation next = { .number = MAX(time(NULL), plan->now.generation.number + 1) };

	PNR_JSON_MEMBERS(report, plan->now.reports) {
		int64_t number =
			pnr_json_int(pnr_report_storage(report.val, plan->id), "generation");

		next.number = number < INT64_MAX / 4 ? MAX(next.number, number + 1) : next.number;
	}
	next.owns_marker = plan->done.has_marked;
	PNR_COPY(next.source, PNR_SOURCE(&plan->want.storage));
	PNR_COPY(next.address, address);
	return next;
}

int pnr_plan_put_generation(struct pnr_plan *plan, const char *path, struct pnr_generation *next)
{
	struct pnr_share_check check;
	int r = pnr_generation_start(plan->ctx, PNR_PLAN_MARKER(plan, path), &plan->now.generation,
				     next, plan->err);

	if (r < 0)
		return r;
	plan->now.generation = *next;
	plan->want.starts_data = false;
	/* A name that another node has only just made is as good as a sentinel. */
	if (r == 0 && (r = pnr_plan_check_share(plan, path, &check)) == 0 && !check.has_generation)
		return pnr_refuse_source(&plan->want.storage,
					 PNR_FMT("another node has just given the storage other "
						 "data, on %s",
						 next->source),
					 "check that the source leads to the same server and "
					 "export on both nodes",
					 plan->err);
	return r < 0 ? r : 0;
}

/* The name is written through the live mount, which so stays active without a break. */
int pnr_plan_start_generation(struct pnr_plan *plan)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const struct pnr_storage *storage = &plan->want.storage;
	int r = pnr_mounts_read(plan->ctx, &mounts, plan->err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, storage->path);
	struct pnr_trust trust, before;

	if (r < 0 || !mount || !plan->want.starts_data ||
	    !pnr_generation_applies(plan->node, plan->want.stanza))
		return r;

	struct pnr_generation next = pnr_plan_next_generation(plan, mount->address);

	next.is_inherited = plan->want.adopting;
	r = pnr_plan_put_generation(plan, storage->path, &next);
	/* The storage is in Proxmox VE by now, and without a generation its keeper starts one. */
	if (r < 0)
		return PNR_ERROR_IS(plan->err, PNR_E_WRONG_SHARE) ? r : 0;
	pnr_trust_load(plan->ctx, storage->id, &before);
	trust = (struct pnr_trust){ next, pnr_mount_hash(plan->ctx, storage->id, mount),
				    plan->want.proven };
	trust.next = trust.next == trust.mounted ? 0 : trust.next;
	PNR_COPY(trust.mount, before.mount);
	save_trust(plan, &trust);
	return 0;
}

int pnr_marker_start(struct pnr_plan *plan)
{
	return pnr_marker_make(plan) ?: pnr_plan_start_generation(plan);
}
