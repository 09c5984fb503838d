/* The steps that read or write the share itself. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/remedies.h"
#include "change/accept.h"
#include "change/marker.h"
#include "change/steps.h"
#include "change/validate.h"
#include "node/live.h"
#include "node/stanza.h"
#include "node/state-file.h"
#include "change/standby.h"

#define TRIAL_PATH PNR_RUNTIME_FOLDER "/.trial"
#define UNMARK_MS 2000

static bool has_marker_of(const struct pnr_plan *plan, const char *path, const char *id)
{
	struct pnr_share_check check = { path, id };

	return pnr_task_run(pnr_share_check_run, &check, sizeof(check),
			    pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), NULL) == 0 &&
	       check.marked;
}

/* Another address or export can lead to the same folder, and only the share itself can tell. */
static bool is_folder_of(const struct pnr_plan *plan, const char *path,
			 const struct pnr_stanza *other)
{
	const char *folder = pnr_stanza_get(other, "path");
	const struct pnr_mount *mount =
		folder ? pnr_mounts_holding(&plan->node->mounts, folder) : NULL;

	if (pnr_stanza_is_ours(other))
		return has_marker_of(plan, path, other->id);
	return mount && mount->nfs &&
	       pnr_sentinel_shows(plan, path, mount->path, folder + strlen(mount->path)) > 0;
}

/* A server sends every client of two exports with one fsid to the first of them. */
static int refuse_same_directory(const struct pnr_plan *plan, const char *path,
				 struct pnr_error *err)
{
	PNR_EACH(item, &plan->node->shares) {
		const struct pnr_share *other = *item;

		if (other != plan->now.share && other->stanza && other->mount &&
		    pnr_same_host(other->mount->address, plan->want.endpoint.address) &&
		    !pnr_same_export(PNR_FMT("%s%s", other->storage.export, other->use.base),
				     plan->want.storage.export) &&
		    pnr_sentinel_shows(plan, path, other->storage.path, other->use.base) > 0)
			return pnr_fail(
				err, EEXIST, PNR_E_FOLDER_IN_USE, PNR_PLAN_WHAT(plan),
				PNR_FMT("%s shows the same directory as %s, which the storage '%s' "
					"uses",
					plan->want.storage.export, other->storage.export,
					other->name),
				PNR_FMT("on the server, give each export an fsid of its own; or, "
					"to share that directory on purpose, give %s as the source",
					PNR_SOURCE(&other->storage)));
	}
	return 0;
}

static int refuse_folders_of_others(const struct pnr_plan *plan, const char *path,
				    struct pnr_error *err)
{
	PNR_EACH(other, &plan->node->config)
		if (!other->broken && pnr_shares_disk_folder(plan, other) &&
		    is_folder_of(plan, path, other))
			return pnr_refuse_disk_folder(plan, other, err);
	return 0;
}

static int verify_at(struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	struct pnr_share_check check;
	int r = pnr_plan_check_share(plan, path, &check, err);

	if (r < 0)
		return r;
	if (check.error)
		return pnr_fail(err, check.error, PNR_E_EXPORT_CLOSED,
				PNR_FMT("cannot read %s", path), strerror(check.error),
				check.error == EACCES
					? PNR_ROOT_MAY_NOT_WRITE_REMEDY
					: "on the server, check the export and its file system");
	plan->now.marked = check.marked;
	r = pnr_validate_source(plan, &check, err);
	if (r == 0 && !plan->now.stanza)
		r = refuse_same_directory(plan, path, err)
			    ?: refuse_folders_of_others(plan, path, err);
	if (r == 0 && !pnr_storage_is_read_only(&plan->want.storage))
		r = pnr_share_try_io(path, pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);
	return r < 0 ? r : pnr_validate_rights(plan, path, err);
}

/* Only a share that shows the generation is trusted, so --accept-share must have done its part. */
static int trust_share(struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	const char *id = plan->want.storage.id;
	bool is_read_only = pnr_storage_is_read_only(&plan->want.storage);
	int r = pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE) && !is_read_only
			? pnr_plan_accept(plan, path, err)
			: 0;

	if (r < 0 || plan->want.kind != PNR_MANAGED)
		return r;
	if (!is_read_only)
		pnr_plan_trust(plan);
	if (!pnr_equal(path, plan->want.storage.path))
		return 0;
	if (is_read_only || plan->now.trust.compared)
		pnr_guard_unbar(plan->ctx, id);
	else
		pnr_guard_bar(plan->ctx, id);
	return 0;
}

static int verify(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = verify_at(plan, plan->want.storage.path, err);

	/* This share was accepted without a marker, so the keeper must not miss one. */
	if (r == 0 && !plan->now.marked && plan->want.starts_data)
		pnr_guard_record_marker(plan->ctx, plan->want.storage.id, NULL);
	if (r < 0 || (pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE) &&
		      !pnr_storage_is_read_only(&plan->want.storage)))
		return r;
	return trust_share(plan, plan->want.storage.path, err);
}

void pnr_step_verify(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_VERIFY, verify, pnr_plan_undo_trust };

	pnr_plan_step(plan, &action,
		      pnr_storage_is_read_only(&plan->want.storage)
			      ? "read the share"
			      : "write and read back 4 KiB and 1 MiB, and take a lock",
		      NULL);
}

static void clear_trial(const struct pnr_plan *plan)
{
	pnr_unmount(plan->ctx, TRIAL_PATH, pnr_deadline_in(PNR_UNMOUNT_MS), NULL);
	rmdir(TRIAL_PATH);
}

static int mount_trial(const struct pnr_plan *plan, const struct pnr_storage *storage,
		       struct pnr_error *err)
{
	struct pnr_storage trial = *storage;

	PNR_COPY(trial.id, "");
	PNR_COPY(trial.path, TRIAL_PATH);
	clear_trial(plan);

	int r = pnr_make_folders(TRIAL_PATH);

	if (r < 0)
		return pnr_fail_errno(err, r, "cannot make " TRIAL_PATH);
	return pnr_live_mount(plan->ctx, &trial, plan->want.endpoint.address,
			      plan->want.kind == PNR_PVE_NFS, err);
}

int pnr_trial_mount(const struct pnr_plan *plan, struct pnr_storage *storage, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = mount_trial(plan, storage, err) ?: pnr_mounts_read(plan->ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, TRIAL_PATH);

	if (mount)
		storage->version = mount->version;
	clear_trial(plan);
	return r;
}

static int try_elsewhere(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = mount_trial(plan, &plan->want.storage, err);

	if (r == 0)
		r = verify_at(plan, TRIAL_PATH, err);
	if (r == 0)
		r = pnr_plan_prove_standbys(plan, TRIAL_PATH, err);
	if (r == 0)
		r = trust_share(plan, TRIAL_PATH, err);
	clear_trial(plan);
	return r;
}

void pnr_step_trial(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_TRIAL, try_elsewhere,
						  pnr_plan_undo_trust };

	pnr_plan_step(plan, &action,
		      PNR_FMT("try %s over %s on a temporary mount",
			      PNR_SOURCE(&plan->want.storage),
			      pnr_transport_name(plan->want.storage.transport)),
		      NULL);
}

static int make_folders(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_share_check check;
	int r = pnr_plan_check_share(plan, plan->want.storage.path, &check, err);

	if (r < 0 || check.folders_exist)
		return r;
	return pnr_share_make_folders(plan->want.storage.path, plan->want.folders.data,
				      pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);
}

void pnr_step_folders(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_FOLDERS, make_folders };

	pnr_plan_step(plan, &action,
		      PNR_FMT("create the missing directories among %s", plan->want.folders.data),
		      NULL);
}

static int mark(struct pnr_plan *plan, struct pnr_error *err)
{
	int r = trust_share(plan, plan->want.storage.path, err);

	plan->now.marked |= r == 0;
	return r;
}

void pnr_step_mark(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_MARK, mark };

	pnr_plan_step(plan, &action, "mark the share as the storage's data", NULL);
}

/* Another installation's name keeps the marker there. A dead server is no reason to keep a storage.
 */
static int unmark(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_marker *marker = PNR_PLAN_MARKER(plan, plan->want.storage.path);
	const struct pnr_generation *generation = &plan->now.generation;

	(void)err;
	plan->done.has_unmarked =
		generation->name[0] &&
		pnr_marker_take(marker, generation->name, pnr_deadline_in(UNMARK_MS)) == 0;
	if (plan->done.has_unmarked && generation->owns_marker)
		pnr_marker_take(marker, "", pnr_deadline_in(UNMARK_MS));
	return 0;
}

static int mark_again(struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const char *path = plan->want.storage.path;
	int r = plan->done.has_unmarked ? pnr_mounts_read(plan->ctx, &mounts, err) : 0;

	if (!pnr_mounts_at(&mounts, path))
		return r;
	return pnr_marker_put(PNR_PLAN_MARKER(plan, path), plan->now.generation.name,
			      PNR_SHARE_DEADLINE(plan), err);
}

void pnr_step_unmark(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_UNMARK, unmark, mark_again };

	pnr_plan_step(plan, &action, "remove our mark from the share, if the server answers", NULL);
}
