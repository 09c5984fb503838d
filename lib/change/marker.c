#include "change/marker.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "node/live.h"
#include "node/stanza.h"

#define WITNESS_MS 5000
/* Relative to the mount point. */
#define MARK_OF(plan, id) (PNR_FMT("%s/" PNR_MARK, pnr_plan_base(plan), id) + 1)
#define MARK(plan) MARK_OF(plan, (plan)->storage.id)

const char *pnr_plan_base(const struct pnr_plan *plan)
{
	const char *path =
		pnr_stanza_is(plan->stanza, "dir") ? pnr_stanza_get(plan->stanza, "path") : "";

	return *path && pnr_path_within(path, plan->storage.path)
		       ? path + strlen(plan->storage.path)
		       : "";
}

int pnr_plan_look(const struct pnr_plan *plan, const char *path, struct pnr_look *look,
		  struct pnr_error *err)
{
	*look = (struct pnr_look){ path, plan->storage.id, plan->folders.data,
				   pnr_plan_base(plan) };

	int r = pnr_task_run(pnr_share_look, look, sizeof(*look),
			     pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);

	if (r == -ETIME)
		return pnr_fail(err, ETIME, "hung", PNR_FMT("cannot look at %s", path),
				"the mount does not answer",
				PNR_FMT("run 'pve-nfs-rdma doctor %s'", plan->storage.id));
	return r;
}

bool pnr_mark_is_required(const struct pnr_plan *plan, const struct pnr_stanza *stanza)
{
	return pnr_stanza_is_ours(stanza) && pnr_stanza_says(stanza, "shared", "1") &&
	       !pnr_storage_is_read_only(&plan->storage) &&
	       !pnr_request_has(plan->request, "accept-share");
}

int pnr_mark_refuse(const struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_fail(
		err, ENOMEDIUM, "wrong-share",
		PNR_FMT("cannot use %s for the storage '%s'", PNR_SOURCE(&plan->storage),
			plan->storage.id),
		PNR_FMT("it lacks the mark %s, so it is not the share that was registered",
			MARK(plan)),
		"check the export, and that the server has mounted its disk; if this is the "
		"right data, run again with --accept-share");
}

int pnr_witness(const struct pnr_plan *plan, const char *path, const char *other, const char *base)
{
	const char *name = PNR_FMT("witness-%08x%08x", arc4random(), arc4random());
	struct pnr_look look = { other, name, .base = base };
	int r = pnr_share_make_folders(path, MARK_OF(plan, name),
				       pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), NULL);

	if (r < 0)
		return r;
	r = pnr_task_run(pnr_share_look, &look, sizeof(look),
			 pnr_ctx_deadline(plan->ctx, WITNESS_MS), NULL);
	pnr_share_remove_folder(path, MARK_OF(plan, name),
				pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), NULL);
	return r < 0 ? r : look.error ? -look.error : look.marked;
}

int pnr_mark_make_at(const struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	return pnr_share_make_folders(path, MARK(plan), pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS),
				      err);
}

int pnr_mark_make(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = pnr_mark_make_at(plan, plan->storage.path, err);

	plan->has_marked |= r == 0 && !plan->marked;
	plan->marked |= r == 0;
	return r;
}

int pnr_mark_remove(const struct pnr_plan *plan, pnr_deadline deadline, struct pnr_error *err)
{
	return pnr_share_remove_folder(plan->storage.path, MARK(plan), deadline, err);
}

int pnr_mark_undo(struct pnr_plan *plan, struct pnr_error *err)
{
	if (!plan->has_marked)
		return 0;
	plan->has_marked = false;
	pnr_guard_note_mark(plan->ctx, plan->storage.id, false);
	return pnr_mark_remove(plan, pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);
}
