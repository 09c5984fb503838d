/* The steps that change this node's own files: the mount point, fstab, the link, and systemd's. */
#include "change/internal.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/ordering.h"

#define FSTAB_TRIES 200
/* systemd ignores a file with this ending. */
#define SET_ASIDE ".adopted"

static int set_immutable(const struct pnr_plan *plan, bool immutable)
{
	const char *path = plan->want.storage.path;
	/* An image must stay easy to delete; the keeper sets the flag at its first boot. */
	int r = plan->ctx->offline && immutable
			? 0
			: pnr_underlying_dir_protect(plan->ctx, path, immutable);

	if (r < 0 && r != -ENOENT)
		return pnr_fail_errno(plan->err, r, PNR_FMT("cannot change the flags of %s", path));
	return 0;
}

static int create_mount_point(const struct pnr_plan *plan, bool immutable)
{
	const char *path = plan->want.storage.path;
	int r = pnr_make_folders(PNR_PATH(plan->ctx, "%s", path));

	if (r < 0)
		return pnr_fail_errno(plan->err, r, PNR_FMT("cannot make %s", path));
	return set_immutable(plan, immutable);
}

static int make_mount_point(struct pnr_plan *plan)
{
	char *existing = PNR_PATH(plan->ctx, "%s", plan->want.storage.path);

	if (plan->now.underlying.exists)
		return set_immutable(plan, true);
	while (existing[1] && access(existing, F_OK) < 0)
		pnr_path_to_parent(existing);
	plan->done.existing_length = strlen(existing);
	return create_mount_point(plan, true);
}

static int unmake_mount_point(struct pnr_plan *plan)
{
	char *path = PNR_PATH(plan->ctx, "%s", plan->want.storage.path);
	int r = set_immutable(plan, false);

	for (; !plan->now.underlying.exists && strlen(path) > plan->done.existing_length;
	     pnr_path_to_parent(path))
		rmdir(path);
	return r;
}

static int remove_mount_point(struct pnr_plan *plan)
{
	int r = set_immutable(plan, false);

	if (r == 0 && rmdir(PNR_LPATH(plan->ctx, "%s", plan->want.storage.path)) < 0 &&
	    errno != ENOTEMPTY && errno != ENOENT && errno != EBUSY)
		return pnr_fail_errno(plan->err, errno,
				      PNR_FMT("cannot remove %s", plan->want.storage.path));
	return r;
}

static int restore_mount_point(struct pnr_plan *plan)
{
	return create_mount_point(plan, !plan->now.underlying.writable);
}

void pnr_step_mount_point(struct pnr_plan *plan)
{
	const struct pnr_underlying_dir *now = &plan->now.underlying;
	const char *path = plan->want.storage.path;

	if (plan->removing && now->exists)
		pnr_plan_step(plan, PNR_DO_MOUNT_POINT, remove_mount_point, restore_mount_point,
			      "remove the mount point %s", path);
	if (plan->removing || (now->exists && (!now->writable || plan->ctx->offline)))
		return;
	pnr_plan_step(plan, PNR_DO_MOUNT_POINT, make_mount_point, unmake_mount_point,
		      now->exists ? "write-protect the empty mount point %s"
				  : "create the mount point %s",
		      path);
	pnr_plan_drift(plan, now->exists ? "the empty mount point is not write-protected"
					 : "the mount point is missing");
}

typedef int splice_fn(const struct pnr_plan *plan, const struct pnr_fstab *fstab,
		      struct pnr_text *ret);

static int splice_forward(const struct pnr_plan *plan, const struct pnr_fstab *fstab,
			  struct pnr_text *ret)
{
	const struct pnr_fstab_entry *line = pnr_fstab_by_id(fstab, plan->id);

	if (plan->removing && !line) {
		pnr_text_append(ret, fstab->text->data, fstab->text->length);
		return 0;
	}
	if (plan->removing)
		return pnr_fstab_drop(fstab, line, ret, plan->err);
	if (!line && plan->now.line)
		line = pnr_fstab_by_path(fstab, plan->want.storage.path);
	return pnr_fstab_put(fstab, line, &plan->want.storage, ret, plan->err);
}

/* Someone may have saved the file since we wrote it, and then only our line goes back. */
static int splice_back(const struct pnr_plan *plan, const struct pnr_fstab *fstab,
		       struct pnr_text *ret)
{
	const struct pnr_fstab_entry *line = pnr_fstab_by_id(fstab, plan->id);
	const struct pnr_text *text = fstab->text;

	if (pnr_text_equal(text, &plan->done.fstab_after)) {
		pnr_text_append(ret, plan->done.fstab_before.data, plan->done.fstab_before.length);
	} else if (line && plan->now.line) {
		size_t end = line->line.offset + line->line.length;

		pnr_text_append(ret, text->data, line->line.offset);
		pnr_text_append(ret, plan->now.line->line.start, plan->now.line->line.length);
		pnr_text_append(ret, text->data + end, text->length - end);
	} else if (line) {
		return pnr_fstab_drop(fstab, line, ret, plan->err);
	} else if (plan->removing) {
		return pnr_fstab_put(fstab, NULL, &plan->want.storage, ret, plan->err);
	} else {
		pnr_text_append(ret, text->data, text->length);
	}
	return 0;
}

/* -ESTALE if someone else saved the file meanwhile. */
static int splice_once(struct pnr_plan *plan, splice_fn *splice)
{
	PNR_AUTO(fstab_file) struct pnr_fstab_file file = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_fstab_file_read(plan->ctx, &file, plan->err);

	if (r == 0)
		r = splice(plan, &file.entries, &text);
	if (r < 0 || (!text.failed && pnr_text_equal(&text, &file.text)))
		return r;
	r = pnr_file_replace(PNR_PATH(plan->ctx, "%s", file.path), &text, 0644, &file.text);
	if (r == -ESTALE)
		return pnr_fail(plan->err, ESTALE, PNR_E_BUSY, "cannot write " PNR_FSTAB_PATH,
				"another program keeps changing it", "run the same command again");
	if (splice == splice_forward) {
		plan->done.fstab_before = file.text;
		plan->done.fstab_after = text;
		file.text = text = (struct pnr_text){ 0 };
	}
	return r < 0 ? pnr_fail_errno(plan->err, r, PNR_FMT("cannot write %s", file.path)) : 0;
}

static int splice_fstab(struct pnr_plan *plan, splice_fn *splice)
{
	int r = -ESTALE;

	for (int i = 0; r == -ESTALE && i < FSTAB_TRIES; i++)
		r = splice_once(plan, splice);
	return r;
}

static int write_fstab(struct pnr_plan *plan)
{
	return splice_fstab(plan, splice_forward);
}

static int restore_fstab(struct pnr_plan *plan)
{
	bool was_written = plan->done.fstab_before.length || plan->done.fstab_after.length;

	return was_written ? splice_fstab(plan, splice_back) : 0;
}

bool pnr_fstab_changes(const struct pnr_plan *plan)
{
	if (plan->removing)
		return plan->now.line;
	return !plan->now.line || !pnr_entry_means(plan->now.line, &plan->want.storage);
}

void pnr_step_fstab(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };

	if (!pnr_fstab_changes(plan))
		return;
	if (plan->now.line)
		pnr_text_printf(&before, "%.*s\n", (int)plan->now.line->line.length,
				plan->now.line->line.start);
	if (!plan->removing) {
		pnr_entry_format(&plan->want.storage, &after);
		pnr_text_append(&after, "\n", 1);
	}
	pnr_step_diff(pnr_plan_step(plan, PNR_DO_FSTAB, write_fstab, restore_fstab,
				    "%s the fstab line", plan->removing ? "remove" : "write"),
		      PNR_FSTAB_PATH, &before, &after);
	pnr_plan_drift(plan, "the fstab line is not as add would write it");
}

static int place_link(struct pnr_plan *plan)
{
	/* No step has verified a mount that is left as it is, so the keeper must. */
	if (plan->want.mount_action == PNR_POSTPONE && plan->now.generation.name[0] &&
	    !plan->want.starts_data && !pnr_plan_holds_data(plan))
		pnr_guard_bar(plan->ctx, plan->id);
	return pnr_guard_place(plan->ctx, plan->id, plan->want.storage.path, plan->err);
}

static int remove_link(struct pnr_plan *plan)
{
	plan->done.records = pnr_guard_records_read(plan->ctx, plan->id);
	return pnr_guard_remove(plan->ctx, plan->id, plan->err);
}

static int bring_link_back(struct pnr_plan *plan)
{
	pnr_guard_records_restore(plan->ctx, plan->id, &plan->done.records);
	return place_link(plan);
}

static int unplace_link(struct pnr_plan *plan)
{
	return plan->now.link == PNR_GUARD_MISSING ? remove_link(plan) : 0;
}

void pnr_step_link(struct pnr_plan *plan)
{
	/* A running keeper has its reason for withdrawing the link. */
	bool is_fine = plan->now.link_is_right &&
		       (plan->now.link == PNR_GUARD_IN_PLACE || plan->now.keeper.running);

	if (plan->removing && plan->now.link != PNR_GUARD_MISSING)
		pnr_plan_step(plan, PNR_DO_LINK, remove_link, bring_link_back,
			      "remove the guard link " PNR_GUARD_LINK, plan->id);
	if (plan->removing || (is_fine && !pnr_plan_mounts(plan)))
		return;
	pnr_plan_step(plan, PNR_DO_LINK, place_link, unplace_link,
		      "create the guard link " PNR_GUARD_LINK, plan->id);
	pnr_plan_drift(plan, "the guard link is missing or wrong");
}

/* An empty @text removes the file, and its directory if nobody else has a file there. */
static int put_drop_in(const struct pnr_plan *plan, const struct pnr_text *text)
{
	const char *path = plan->steps.current->drop_in->path;
	const char *file = PNR_LPATH(plan->ctx, "%s", path);
	const char *folder = pnr_path_to_parent(PNR_LPATH(plan->ctx, "%s", path));
	int r;

	if (text->length || text->failed) {
		r = pnr_make_folders(folder);
		if (r == 0)
			r = pnr_file_replace(file, text, 0644, NULL);
		if (r == 0)
			r = pnr_sync_parent(folder);
	} else {
		r = unlink(file) < 0 && errno != ENOENT ? -errno : 0;
		rmdir(folder);
	}
	return r < 0 ? pnr_fail_errno(plan->err, r, PNR_FMT("cannot write %s", path)) : 0;
}

static int write_drop_in(struct pnr_plan *plan)
{
	return put_drop_in(plan, &plan->steps.current->drop_in->wanted);
}

static int restore_drop_in(struct pnr_plan *plan)
{
	return put_drop_in(plan, &plan->steps.current->drop_in->now);
}

/* Returns whether the file differs. */
static bool step_drop_in(struct pnr_plan *plan, enum pnr_action_kind kind,
			 const struct pnr_drop_in *drop_in, const char *description)
{
	if (!drop_in->wanted.failed && pnr_text_equal(&drop_in->wanted, &drop_in->now))
		return false;

	struct pnr_step *step =
		pnr_plan_step(plan, kind, write_drop_in, restore_drop_in, "%s", description);

	pnr_step_diff(step, drop_in->path, &drop_in->now, &drop_in->wanted);
	if (step)
		step->drop_in = drop_in;
	return true;
}

/* The administrator may edit these files, so add only ever appends to them. */
static void step_kept_ordering(struct pnr_plan *plan, enum pnr_kept_side side, const char *content)
{
	const struct pnr_text *lines = &plan->want.kept_ordering[side];
	struct pnr_drop_in *kept = &plan->drop_ins[side];

	if (!plan->removing)
		pnr_text_append(&kept->wanted, pnr_text_string(&kept->now), kept->now.length);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(lines, &line);)
		pnr_drop_in_add(&kept->wanted, PNR_FMT("%.*s", (int)line.length, line.start));
	kept->wanted.failed |= lines->failed;
	step_drop_in(plan, PNR_DO_KEPT_ORDERING, kept,
		     PNR_FMT(plan->removing ? "remove the drop-in with %s" : "keep %s in a drop-in",
			     content));
}

void pnr_step_ordering(struct pnr_plan *plan)
{
	struct pnr_drop_in *own = &plan->drop_ins[PNR_OWN_DROP_IN];
	const char *description = plan->want.storage.boot_wait
					  ? "make guests wait for the mount at boot"
					  : "try the mount at boot before guests start";

	/* Without our line or ordering, the mount point may be another storage's. */
	if (plan->removing && !plan->now.line && !own->now.length)
		return;
	step_kept_ordering(plan, PNR_KEPT_FOR_MOUNT, "what waits for the mount");
	step_kept_ordering(plan, PNR_KEPT_FOR_KEEPER, "what the mount waits for");
	if (plan->removing)
		description = "remove " PNR_OWN_DROP_IN_NAME;
	else
		pnr_ordering_format(plan->id, &own->wanted);
	if (step_drop_in(plan, PNR_DO_ORDERING, own, description))
		pnr_plan_drift(plan, own->now.length ? PNR_OWN_DROP_IN_NAME " was edited"
						     : PNR_OWN_DROP_IN_NAME " is missing");
}

static int remove_unit_link(struct pnr_plan *plan, const char *link)
{
	const char *file = PNR_LPATH(plan->ctx, "%s", link);
	struct pnr_set_aside *done = PNR_APPEND(&plan->done.set_aside);

	if (!done)
		return -ENOMEM;
	if (readlink(file, done->other, sizeof(done->other) - 1) < 0 || unlink(file) < 0)
		return errno == ENOENT ? 0 : -errno;
	done->file = link;
	done->was_link = true;
	return pnr_sync_parent(file);
}

static int rename_unit(struct pnr_plan *plan, const char *unit)
{
	const char *file = PNR_LPATH(plan->ctx, "%s", unit);
	struct pnr_set_aside *done = PNR_APPEND(&plan->done.set_aside);

	if (!done)
		return -ENOMEM;
	pnr_format(done->other, sizeof(done->other), "%s" SET_ASIDE, file);
	for (unsigned i = 2; renameat2(AT_FDCWD, file, AT_FDCWD, done->other, RENAME_NOREPLACE) < 0;
	     i++) {
		if (errno != EEXIST)
			return -errno;
		pnr_format(done->other, sizeof(done->other), "%s" SET_ASIDE "-%u", file, i);
	}
	done->file = unit;
	return pnr_sync_parent(file);
}

/*
 * No unit is stopped: that would unmount the share, and for an automount even while it is in use.
 * The links go first, because the next run finds what a kill has left by the unit's file.
 */
static int set_units_aside(struct pnr_plan *plan)
{
	PNR_EACH(unit, &plan->node->units) {
		int r = 0;

		if (!pnr_unit_is_adoptable(unit, plan->want.storage.path))
			continue;
		PNR_EACH(link, &unit->links)
			r = r ?: remove_unit_link(plan, *link);
		if (r == 0 && !unit->packaged)
			r = rename_unit(plan, unit->file);
		if (r < 0)
			return pnr_fail_errno(plan->err, r,
					      PNR_FMT("cannot disable %s", unit->file));
	}
	return 0;
}

static int bring_units_back(struct pnr_plan *plan)
{
	int r = 0;

	PNR_EACH(done, &plan->done.set_aside) {
		const char *file = done->file ? PNR_LPATH(plan->ctx, "%s", done->file) : NULL;

		if (file && (done->was_link ? symlink : rename)(done->other, file) < 0)
			r = pnr_fail_errno(plan->err, errno,
					   PNR_FMT("cannot restore %s", done->file));
	}
	return r;
}

void pnr_step_units(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };
	bool renames = false;

	PNR_EACH(unit, &plan->node->units)
		if (pnr_unit_is_adoptable(unit, plan->want.storage.path)) {
			pnr_text_join(&names, " and ", unit->name);
			renames |= !unit->packaged;
		}
	plan->steps.incomplete |= names.failed;
	if (!names.length)
		return;
	pnr_plan_step(plan, PNR_DO_UNITS, set_units_aside, bring_units_back, "disable %s%s",
		      names.data, renames ? ", and rename each file to NAME" SET_ASIDE : "");
	pnr_plan_drift(plan, PNR_FMT("systemd also has %s for the mount point", names.data));
}
