#include "change/marker.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "node/live.h"
#include "node/stanza.h"

#define SENTINEL_MS 5000
/* Relative to the mount point. */
#define MARKER_OF(plan, id) (PNR_FMT("%s/" PNR_MARKER, pnr_plan_base(plan), id) + 1)
#define MARKER(plan) MARKER_OF(plan, (plan)->want.storage.id)

const char *pnr_plan_base(const struct pnr_plan *plan)
{
	const char *path = pnr_stanza_is_directory(plan->now.stanza)
				   ? pnr_stanza_get(plan->now.stanza, "path")
				   : pnr_json_string(plan->now.last_entry, "path");

	return *path && pnr_path_within(path, plan->want.storage.path)
		       ? path + strlen(plan->want.storage.path)
		       : "";
}

int pnr_plan_check_share(const struct pnr_plan *plan, const char *path,
			 struct pnr_share_check *check, struct pnr_error *err)
{
	*check = (struct pnr_share_check){ path, plan->want.storage.id, plan->want.folders.data,
					   pnr_plan_base(plan) };

	int r = pnr_task_run(pnr_share_check_run, check, sizeof(*check),
			     pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);

	if (r == -ETIME)
		return pnr_fail(err, ETIME, PNR_E_HUNG, PNR_FMT("cannot check %s", path),
				"the mount did not answer in time",
				PNR_FMT("run 'pve-nfs-rdma doctor %s'", plan->want.storage.id));
	return r;
}

bool pnr_marker_is_required(const struct pnr_plan *plan, const struct pnr_stanza *stanza)
{
	bool is_ours = pnr_stanza_is_ours(stanza);
	bool was_seen = pnr_guard_knows_marker(plan->ctx, plan->want.storage.id, NULL) &&
			(is_ours || !plan->request->source);

	return (was_seen || (is_ours && pnr_stanza_says(stanza, "shared", "1"))) &&
	       !pnr_definition_is_untried(plan->now.definition) &&
	       !pnr_storage_is_read_only(&plan->want.storage) &&
	       !pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE);
}

int pnr_marker_refuse(const struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_fail(
		err, ENOMEDIUM, PNR_E_WRONG_SHARE,
		PNR_FMT("cannot use %s for the storage '%s'", PNR_SOURCE(&plan->want.storage),
			plan->want.storage.id),
		PNR_FMT("it lacks the marker directory %s, so it is not the share that was added",
			MARKER(plan)),
		"check the export, and that the server has mounted its disk; if this is the "
		"right data, run again with --accept-share");
}

int pnr_sentinel_shows(const struct pnr_plan *plan, const char *path, const char *other,
		       const char *base)
{
	const char *name = PNR_FMT("witness-%08x%08x", arc4random(), arc4random());
	struct pnr_share_check check = { other, name, .base = base };
	int r = pnr_share_make_folders(path, MARKER_OF(plan, name),
				       pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), NULL);

	if (r < 0)
		return r;
	r = pnr_task_run(pnr_share_check_run, &check, sizeof(check),
			 pnr_ctx_deadline(plan->ctx, SENTINEL_MS), NULL);
	pnr_share_remove_folder(path, MARKER_OF(plan, name),
				pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), NULL);
	return r < 0 ? r : check.error ? -check.error : check.marked;
}

int pnr_marker_make_at(const struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	return pnr_share_make_folders(path, MARKER(plan), pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS),
				      err);
}

int pnr_marker_make(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = pnr_share_claim_folder(plan->want.storage.path, MARKER(plan),
				       pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);

	plan->done.has_marked |= r > 0;
	plan->now.marked |= r >= 0;
	return r < 0 ? r : 0;
}

bool pnr_marker_is_claimed(const struct pnr_plan *plan)
{
	struct pnr_share_check check;

	return pnr_plan_check_share(plan, plan->want.storage.path, &check, NULL) == 0 &&
	       check.claimed;
}

int pnr_marker_remove(const struct pnr_plan *plan, pnr_deadline deadline, struct pnr_error *err)
{
	return pnr_share_remove_folder(plan->want.storage.path, MARKER(plan), deadline, err);
}

int pnr_marker_undo(struct pnr_plan *plan, struct pnr_error *err)
{
	if (!plan->done.has_marked || pnr_marker_is_claimed(plan))
		return 0;
	plan->done.has_marked = false;
	pnr_guard_record_marker(plan->ctx, plan->want.storage.id, NULL);
	return pnr_marker_remove(plan, pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);
}
