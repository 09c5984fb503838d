/* The steps that change systemd's files: the drop-ins, and the units that a storage replaces. */
#include <fcntl.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "change/steps.h"
#include "fstab-gen/ordering.h"

/* systemd ignores a file with this ending. */
#define SET_ASIDE ".adopted"

/* An empty @text removes the file, and its directory if nobody else has a file there. */
static int put_drop_in(const struct pnr_ctx *ctx, const char *path, const struct pnr_text *text,
		       struct pnr_error *err)
{
	const char *file = PNR_LPATH(ctx, "%s", path);
	const char *folder = pnr_path_to_parent(PNR_LPATH(ctx, "%s", path));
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
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot write %s", path)) : 0;
}

static int write_drop_in(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_file_edit *file = &plan->steps.current->file;

	return put_drop_in(plan->ctx, file->path, &file->after, err);
}

static int restore_drop_in(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_file_edit *file = &plan->steps.current->file;

	return put_drop_in(plan->ctx, file->path, &file->before, err);
}

/* Gives the step that was appended last its file, and takes over @after. */
static void attach(struct pnr_plan *plan, json_object *report, const char *path,
		   const struct pnr_text *before, struct pnr_text *after)
{
	if (plan->steps.incomplete)
		return;

	struct pnr_file_edit *file = &plan->steps.items[plan->steps.count - 1].file;

	pnr_step_diff(report, path, before, after);
	PNR_COPY(file->path, path);
	pnr_text_append(&file->before, pnr_text_string(before), before->length);
	file->after = *after;
	*after = (struct pnr_text){ 0 };
}

static bool step_own_ordering(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_ORDERING, write_drop_in, restore_drop_in };
	PNR_AUTO(text) struct pnr_text wanted = { 0 };

	if (!plan->removing)
		pnr_ordering_format(plan->want.storage.id, &wanted);
	if (pnr_text_equal(&wanted, &plan->now.ordering))
		return false;
	attach(plan,
	       pnr_plan_step(
		       plan, &action,
		       plan->removing ? "remove the drop-in that makes guests wait for the mount"
				      : "make guests wait for the mount at boot",
		       plan->now.ordering.length
			       ? "the drop-in that makes guests wait for the mount was edited"
			       : "the drop-in that makes guests wait for the mount is missing"),
	       plan->want.ordering_file, &plan->now.ordering, &wanted);
	return true;
}

/* The administrator may edit these files, so add only ever appends to them. */
static void format_kept(const struct pnr_plan *plan, enum pnr_kept_side side, struct pnr_text *ret)
{
	const struct pnr_text *now = &plan->now.kept_ordering[side];
	const struct pnr_text *wanted = &plan->want.kept_ordering[side];

	pnr_text_append(ret, pnr_text_string(now), now->length);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(wanted, &line);)
		pnr_drop_in_add(ret, PNR_FMT("%.*s", (int)line.length, line.start));
	ret->failed |= wanted->failed;
}

static bool step_kept_ordering(struct pnr_plan *plan, enum pnr_kept_side side, const char *content)
{
	static const struct pnr_action action = { PNR_DO_KEPT_ORDERING, write_drop_in,
						  restore_drop_in };
	PNR_AUTO(text) struct pnr_text wanted = { 0 };

	if (!plan->removing)
		format_kept(plan, side, &wanted);
	/* Without our line or ordering, the mount point may be another storage's. */
	if ((!wanted.failed && pnr_text_equal(&wanted, &plan->now.kept_ordering[side])) ||
	    (plan->removing && !plan->now.line && !plan->now.ordering.length))
		return false;
	attach(plan,
	       pnr_plan_step(plan, &action,
			     PNR_FMT(plan->removing ? "remove the drop-in with %s"
						    : "keep %s in a drop-in",
				     content),
			     NULL),
	       PNR_KEPT_ORDERING_PATH(&plan->want.storage, side), &plan->now.kept_ordering[side],
	       &wanted);
	return true;
}

bool pnr_step_ordering(struct pnr_plan *plan)
{
	bool changed = step_kept_ordering(plan, PNR_KEPT_FOR_MOUNT, "what waits for the mount");

	changed |= step_kept_ordering(plan, PNR_KEPT_FOR_KEEPER, "what the mount waits for");
	return step_own_ordering(plan) || changed;
}

static int remove_link(struct pnr_plan *plan, const char *link)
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
static int set_units_aside(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_EACH(unit, &plan->node->units) {
		int r = 0;

		if (!pnr_unit_is_adoptable(unit, plan->want.storage.path))
			continue;
		PNR_EACH(link, &unit->links)
			r = r ?: remove_link(plan, *link);
		if (r == 0 && !unit->packaged)
			r = rename_unit(plan, unit->file);
		if (r < 0)
			return pnr_fail_errno(err, r, PNR_FMT("cannot disable %s", unit->file));
	}
	return 0;
}

static int bring_units_back(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = 0;

	PNR_EACH(done, &plan->done.set_aside) {
		const char *file = done->file ? PNR_LPATH(plan->ctx, "%s", done->file) : NULL;

		if (file && (done->was_link ? symlink : rename)(done->other, file) < 0)
			r = pnr_fail_errno(err, errno, PNR_FMT("cannot restore %s", done->file));
	}
	return r;
}

bool pnr_step_units(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_UNITS, set_units_aside, bring_units_back };
	PNR_AUTO(text) struct pnr_text names = { 0 };
	bool renames = false;

	PNR_EACH(unit, &plan->node->units)
		if (pnr_unit_is_adoptable(unit, plan->want.storage.path)) {
			pnr_text_join(&names, " and ", unit->name);
			renames |= !unit->packaged;
		}
	plan->steps.incomplete |= names.failed;
	if (names.length)
		pnr_plan_step(plan, &action,
			      PNR_FMT("disable %s%s", names.data,
				      renames ? ", and rename each file to NAME" SET_ASIDE : ""),
			      PNR_FMT("systemd also has %s for the mount point", names.data));
	return names.length;
}
