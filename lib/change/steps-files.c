/* The steps that change this node's own files. */
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "change/marker.h"
#include "change/steps.h"
#include "fstab-gen/entry.h"

#define FSTAB_TRIES 200

static int set_immutable(const struct pnr_plan *plan, bool immutable, struct pnr_error *err)
{
	const char *path = plan->want.storage.path;
	/* An image must stay easy to delete; the keeper sets the flag at its first boot. */
	int r = plan->ctx->offline && immutable
			? 0
			: pnr_underlying_dir_protect(plan->ctx, path, immutable);

	if (r < 0 && r != -ENOENT)
		return pnr_fail_errno(err, r, PNR_FMT("cannot change the flags of %s", path));
	return 0;
}

static int make_mount_point(struct pnr_plan *plan, struct pnr_error *err)
{
	char *path = PNR_PATH(plan->ctx, "%s", plan->want.storage.path);
	int r = 0;

	if (!plan->now.underlying.exists) {
		char *existing = PNR_PATH(plan->ctx, "%s", plan->want.storage.path);

		while (existing[1] && access(existing, F_OK) < 0)
			pnr_path_to_parent(existing);
		plan->done.existing_length = strlen(existing);
		r = pnr_make_folders(path);
	}
	if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot make %s", plan->want.storage.path));
	return set_immutable(plan, true, err);
}

static int unmake_mount_point(struct pnr_plan *plan, struct pnr_error *err)
{
	char *path = PNR_PATH(plan->ctx, "%s", plan->want.storage.path);
	int r = set_immutable(plan, false, err);

	for (; !plan->now.underlying.exists && strlen(path) > plan->done.existing_length;
	     pnr_path_to_parent(path))
		rmdir(path);
	return r;
}

static int remove_mount_point(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = set_immutable(plan, false, err);

	if (r == 0 && rmdir(PNR_LPATH(plan->ctx, "%s", plan->want.storage.path)) < 0 &&
	    errno != ENOTEMPTY && errno != ENOENT && errno != EBUSY)
		return pnr_fail_errno(err, errno,
				      PNR_FMT("cannot remove %s", plan->want.storage.path));
	return r;
}

static int restore_mount_point(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = pnr_make_folders(PNR_PATH(plan->ctx, "%s", plan->want.storage.path));

	if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot make %s", plan->want.storage.path));
	return set_immutable(plan, !plan->now.underlying.writable, err);
}

bool pnr_step_mount_point(struct pnr_plan *plan)
{
	static const struct pnr_action making = { PNR_DO_MOUNT_POINT, make_mount_point,
						  unmake_mount_point };
	static const struct pnr_action removing = { PNR_DO_MOUNT_POINT, remove_mount_point,
						    restore_mount_point };
	const char *path = plan->want.storage.path;

	if (plan->removing && plan->now.underlying.exists)
		pnr_plan_step(plan, &removing, PNR_FMT("remove the mount point %s", path), NULL);
	else if (!plan->removing && !plan->now.underlying.exists)
		pnr_plan_step(plan, &making, PNR_FMT("create the mount point %s", path),
			      "the mount point is missing");
	else if (!plan->removing && plan->now.underlying.writable && !plan->ctx->offline)
		pnr_plan_step(plan, &making,
			      PNR_FMT("write-protect the empty mount point %s", path),
			      "the empty mount point is not write-protected");
	else
		return false;
	return true;
}

typedef int splice_fn(const struct pnr_plan *plan, const struct pnr_fstab *fstab,
		      struct pnr_text *ret, struct pnr_error *err);

static int splice_forward(const struct pnr_plan *plan, const struct pnr_fstab *fstab,
			  struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_fstab_entry *line = pnr_fstab_by_id(fstab, plan->want.storage.id);

	if (plan->removing && !line) {
		pnr_text_append(ret, fstab->text->data, fstab->text->length);
		return 0;
	}
	if (plan->removing)
		return pnr_fstab_drop(fstab, line, ret, err);
	if (!line && plan->now.line)
		line = pnr_fstab_by_path(fstab, plan->want.storage.path);
	return pnr_fstab_put(fstab, line, &plan->want.storage, ret, err);
}

/* Someone may have saved the file since we wrote it, and then only our line goes back. */
static int splice_back(const struct pnr_plan *plan, const struct pnr_fstab *fstab,
		       struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_fstab_entry *line = pnr_fstab_by_id(fstab, plan->want.storage.id);
	const struct pnr_text *text = fstab->text;

	if (pnr_text_equal(text, &plan->done.fstab_after)) {
		pnr_text_append(ret, plan->done.fstab_before.data, plan->done.fstab_before.length);
	} else if (line && plan->now.line) {
		size_t end = line->line.offset + line->line.length;

		pnr_text_append(ret, text->data, line->line.offset);
		pnr_text_append(ret, plan->now.line->line.start, plan->now.line->line.length);
		pnr_text_append(ret, text->data + end, text->length - end);
	} else if (line) {
		return pnr_fstab_drop(fstab, line, ret, err);
	} else if (plan->removing) {
		return pnr_fstab_put(fstab, NULL, &plan->want.storage, ret, err);
	} else {
		pnr_text_append(ret, text->data, text->length);
	}
	return 0;
}

/* -ESTALE if someone else saved the file meanwhile. */
static int splice_once(struct pnr_plan *plan, splice_fn *splice, struct pnr_error *err)
{
	PNR_AUTO(fstab_file) struct pnr_fstab_file file = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_fstab_file_read(plan->ctx, &file, err);

	if (r == 0)
		r = splice(plan, &file.entries, &text, err);
	if (r < 0 || (!text.failed && pnr_text_equal(&text, &file.text)))
		return r;
	r = pnr_file_replace(PNR_PATH(plan->ctx, "%s", file.path), &text, 0644, &file.text);
	if (r == -ESTALE)
		return pnr_fail(err, ESTALE, PNR_E_BUSY, "cannot write " PNR_FSTAB_PATH,
				"another program keeps changing it", "run the same command again");
	if (splice == splice_forward) {
		plan->done.fstab_before = file.text;
		plan->done.fstab_after = text;
		file.text = text = (struct pnr_text){ 0 };
	}
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot write %s", file.path)) : 0;
}

static int splice_fstab(struct pnr_plan *plan, splice_fn *splice, struct pnr_error *err)
{
	int r = -ESTALE;

	for (int i = 0; r == -ESTALE && i < FSTAB_TRIES; i++)
		r = splice_once(plan, splice, err);
	return r;
}

static int write_fstab(struct pnr_plan *plan, struct pnr_error *err)
{
	return splice_fstab(plan, splice_forward, err);
}

static int restore_fstab(struct pnr_plan *plan, struct pnr_error *err)
{
	bool was_written = plan->done.fstab_before.length || plan->done.fstab_after.length;

	return was_written ? splice_fstab(plan, splice_back, err) : 0;
}

bool pnr_fstab_changes(const struct pnr_plan *plan)
{
	if (plan->removing)
		return plan->now.line;
	return !plan->now.line || !pnr_entry_means(plan->now.line, &plan->want.storage);
}

bool pnr_step_fstab(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_FSTAB, write_fstab, restore_fstab };
	PNR_AUTO(text) struct pnr_text before = { 0 };
	PNR_AUTO(text) struct pnr_text after = { 0 };

	if (!pnr_fstab_changes(plan))
		return false;
	if (plan->now.line)
		pnr_text_printf(&before, "%.*s\n", (int)plan->now.line->line.length,
				plan->now.line->line.start);
	if (!plan->removing) {
		pnr_entry_format(&plan->want.storage, &after);
		pnr_text_append(&after, "\n", 1);
	}
	pnr_step_diff(
		pnr_plan_step(plan, &action,
			      plan->removing ? "remove the fstab line" : "write the fstab line",
			      "the fstab line is not as add would write it"),
		PNR_FSTAB_PATH, &before, &after);
	return true;
}

static int place_link(struct pnr_plan *plan, struct pnr_error *err)
{
	/* No step has verified a mount that is left as it is, so the keeper must. */
	if (plan->want.mount_action == PNR_POSTPONE && plan->now.generation.name[0] &&
	    !plan->want.starts_data && !pnr_plan_holds_data(plan))
		pnr_guard_bar(plan->ctx, plan->want.storage.id);
	return pnr_guard_place(plan->ctx, plan->want.storage.id, plan->want.storage.path, err);
}

static int remove_link(struct pnr_plan *plan, struct pnr_error *err)
{
	plan->done.records = pnr_guard_records_read(plan->ctx, plan->want.storage.id);
	return pnr_guard_remove(plan->ctx, plan->want.storage.id, err);
}

static int bring_link_back(struct pnr_plan *plan, struct pnr_error *err)
{
	pnr_guard_records_restore(plan->ctx, plan->want.storage.id, &plan->done.records);
	return place_link(plan, err);
}

static int unplace_link(struct pnr_plan *plan, struct pnr_error *err)
{
	return plan->now.link == PNR_GUARD_MISSING ? remove_link(plan, err) : 0;
}

bool pnr_step_link(struct pnr_plan *plan)
{
	static const struct pnr_action placing = { PNR_DO_LINK, place_link, unplace_link };
	static const struct pnr_action removing = { PNR_DO_LINK, remove_link, bring_link_back };
	const char *link = PNR_FMT(PNR_GUARD_LINK, plan->want.storage.id);
	bool will_mount = pnr_plan_mounts(plan);
	/* A running keeper has its reason for withdrawing the link. */
	bool is_fine = plan->now.link_is_right &&
		       (plan->now.link == PNR_GUARD_IN_PLACE || plan->now.keeper.running);

	if (plan->removing && plan->now.link != PNR_GUARD_MISSING)
		pnr_plan_step(plan, &removing, PNR_FMT("remove the guard link %s", link), NULL);
	else if (!plan->removing && (will_mount || !is_fine))
		pnr_plan_step(plan, &placing, PNR_FMT("create the guard link %s", link),
			      "the guard link is missing or wrong");
	else
		return false;
	return true;
}
