/* The steps that read or write the share itself, and what they refuse. */
#include "change/internal.h"

#include "base/file.h"
#include "base/remedies.h"
#include "node/state-file.h"

#define TRIAL_PATH PNR_RUNTIME_FOLDER "/.trial"

static bool holds(const struct pnr_plan *plan, const char *types)
{
	return pnr_share_holds(plan->now.share, plan->want.stanza, types);
}

static bool defaults_to_subvolumes(const struct pnr_stanza *stanza)
{
	return pnr_stanza_says(stanza, "format", "subvol") && pnr_stanza_holds(stanza, "rootdir");
}

bool pnr_asks_more_of_server(const struct pnr_plan *plan)
{
	const struct pnr_stanza *now = plan->now.stanza, *want = plan->want.stanza;

	return now && ((defaults_to_subvolumes(want) && !defaults_to_subvolumes(now)) ||
		       (pnr_stanza_holds(want, PNR_GUEST_DISKS) &&
			!pnr_stanza_holds(now, PNR_GUEST_DISKS)));
}

static const struct pnr_guest *guest_in_subvolume(const struct pnr_plan *plan)
{
	PNR_EACH(dependent, &plan->now.share->dependents.guests)
		PNR_EACH(volume, &dependent->guest->config)
			if (pnr_equal(volume->storage, plan->id) &&
			    pnr_equal(strrchr(volume->name, '.'), ".subvol"))
				return dependent->guest;
	return NULL;
}

/*
 * A container's disk on a Directory storage is a raw image, whose owners the server never sees.
 * Only a subvolume is a tree of files on the share. One that this node already uses from this
 * source is no worse for another run of add.
 */
static int check_subvolumes(const struct pnr_plan *plan)
{
	const struct pnr_guest *guest = guest_in_subvolume(plan);
	const char *source = PNR_SOURCE(&plan->want.storage);
	bool is_settled = plan->now.line && pnr_equal(plan->now.line->source, source);
	bool by_default = defaults_to_subvolumes(plan->want.stanza) &&
			  !(is_settled && defaults_to_subvolumes(plan->now.stanza));

	if (pnr_plan_has(plan, PNR_FLAG_ACCEPT_MAPPED_ROOT) ||
	    (!by_default && (!guest || is_settled)))
		return 0;
	return pnr_fail(plan->err, EPERM, PNR_E_ROOT_SQUASHED, PNR_FMT("cannot use %s", source),
			PNR_FMT("the server maps root to another user, so files cannot get the "
				"owners that %s needs",
				by_default ? "the format subvol"
					   : PNR_FMT("the subvolume of %s", PNR_GUEST_NAME(guest))),
			PNR_FMT("%s. Or use raw images, or give --accept-mapped-root",
				pnr_owners_remedy(PNR_OWNERS_MAPPED)));
}

/* Refuses content that needs locks or owners which the share, mounted at @path, does not give. */
static int check_rights(struct pnr_plan *plan, const char *path)
{
	struct pnr_share_rights rights = { path, pnr_plan_base(plan), plan->want.folders.data,
					   !pnr_plan_is_read_only(plan) };
	const struct pnr_error *fault = &rights.lock_error;
	int r = pnr_share_try_rights(&rights, PNR_SHARE_DEADLINE(plan), plan->err);

	if (r == 0 && rights.owners == PNR_OWNERS_MAPPED)
		r = check_subvolumes(plan);
	if (r < 0)
		return r;
	/* Proxmox VE's QEMU takes no lock on what it opens, but cannot create a disk without one.
	 */
	if (rights.locks == PNR_LOCKS_FAIL && holds(plan, PNR_GUEST_DISKS))
		return pnr_pass_on(plan->err, ENOLCK, fault);
	if (rights.locks == PNR_LOCKS_FAIL)
		pnr_plan_warn(plan, "%s: %s; %s", fault->what, fault->cause, fault->remedy);
	if (rights.owners == PNR_OWNERS_MAPPED ||
	    (rights.owners == PNR_OWNERS_BY_NAME && holds(plan, "rootdir")))
		pnr_plan_warn(plan, "%s. If you need those: %s", pnr_owners_limit(rights.owners),
			      pnr_owners_remedy(rights.owners));
	return 0;
}

/* Another address or export can lead to the same folder, and only the share itself can tell. */
static bool is_folder_of(const struct pnr_plan *plan, const char *path,
			 const struct pnr_stanza *other)
{
	const char *folder = pnr_stanza_get(other, "path");
	const struct pnr_mount *mount =
		folder ? pnr_mounts_holding(&plan->node->mounts, folder) : NULL;
	const struct pnr_marker marker = { path, "", other->id };
	struct pnr_share_check check;

	if (pnr_stanza_is_ours(other))
		return pnr_marker_check(&marker, "", PNR_SHARE_DEADLINE(plan), &check) == 0 &&
		       check.marked;
	return mount && mount->nfs &&
	       pnr_sentinel_shows(plan, path, mount->path, folder + strlen(mount->path)) > 0;
}

/* A server sends every client of two exports with one fsid to the first of them. */
static int refuse_same_directory(const struct pnr_plan *plan, const char *path)
{
	PNR_EACH(item, &plan->node->shares) {
		const struct pnr_share *other = *item;

		if (other != plan->now.share && other->stanza && other->mount &&
		    pnr_same_host(other->mount->address, plan->want.endpoint.address) &&
		    !pnr_same_export(PNR_FMT("%s%s", other->storage.export, other->use.base),
				     plan->want.storage.export) &&
		    pnr_sentinel_shows(plan, path, other->storage.path, other->use.base) > 0)
			return pnr_plan_refuse(
				plan, EEXIST, PNR_E_FOLDER_IN_USE,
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

static int refuse_folders_of_others(const struct pnr_plan *plan, const char *path)
{
	PNR_EACH(other, &plan->node->config)
		if (!other->broken && pnr_shares_disk_folder(plan, other) &&
		    is_folder_of(plan, path, other))
			return pnr_refuse_disk_folder(plan, other);
	return 0;
}

static int verify_at(struct pnr_plan *plan, const char *path)
{
	struct pnr_share_check check;
	int r = pnr_plan_check_share(plan, path, &check);

	if (r < 0)
		return r;
	if (check.error)
		return pnr_fail(plan->err, check.error, PNR_E_EXPORT_CLOSED,
				PNR_FMT("cannot read %s", path), strerror(check.error),
				check.error == EACCES
					? PNR_ROOT_MAY_NOT_WRITE_REMEDY
					: "on the server, check the export and its file system");
	plan->now.marked = check.marked;
	r = pnr_validate_source(plan, &check);
	if (r == 0 && !plan->now.stanza)
		r = refuse_same_directory(plan, path) ?: refuse_folders_of_others(plan, path);
	if (r == 0 && !pnr_plan_is_read_only(plan))
		r = pnr_share_try_io(path, PNR_SHARE_DEADLINE(plan), plan->err);
	return r < 0 ? r : check_rights(plan, path);
}

/* Only a share that shows the generation is trusted, so --accept-share must have done its part. */
static int trust_share(struct pnr_plan *plan, const char *path)
{
	bool is_read_only = pnr_plan_is_read_only(plan);
	int r = pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) && !is_read_only
			? pnr_plan_accept(plan, path)
			: 0;

	if (r < 0 || plan->want.kind != PNR_MANAGED)
		return r;
	if (!is_read_only)
		pnr_plan_trust(plan);
	if (!pnr_equal(path, plan->want.storage.path))
		return 0;
	if (is_read_only || plan->now.trust.compared)
		pnr_guard_unbar(plan->ctx, plan->id);
	else
		pnr_guard_bar(plan->ctx, plan->id);
	return 0;
}

static int verify(struct pnr_plan *plan)
{
	int r = verify_at(plan, plan->want.storage.path);

	/* This share was accepted without a marker, so the keeper must not miss one. */
	if (r == 0 && !plan->now.marked && plan->want.starts_data)
		pnr_guard_record_marker(plan->ctx, plan->id, NULL);
	if (r < 0 || (pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE) && !pnr_plan_is_read_only(plan)))
		return r;
	return trust_share(plan, plan->want.storage.path);
}

void pnr_step_verify(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_VERIFY, verify, pnr_plan_undo_trust, "%s",
		      pnr_plan_is_read_only(plan)
			      ? "read the share"
			      : "write and read back 4 KiB and 1 MiB, and take a lock");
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

static int try_elsewhere(struct pnr_plan *plan)
{
	int r = mount_trial(plan, &plan->want.storage, plan->err) ?: verify_at(plan, TRIAL_PATH);

	r = r ?: pnr_plan_prove_standbys(plan, TRIAL_PATH) ?: trust_share(plan, TRIAL_PATH);
	clear_trial(plan);
	return r;
}

void pnr_step_trial(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_TRIAL, try_elsewhere, pnr_plan_undo_trust,
		      "try %s over %s on a temporary mount", PNR_SOURCE(&plan->want.storage),
		      pnr_transport_name(plan->want.storage.transport));
}

static int make_folders(struct pnr_plan *plan)
{
	struct pnr_share_check check;
	int r = pnr_plan_check_share(plan, plan->want.storage.path, &check);

	if (r < 0 || check.folders_exist)
		return r;
	return pnr_share_make_folders(plan->want.storage.path, plan->want.folders.data,
				      PNR_SHARE_DEADLINE(plan), plan->err);
}

void pnr_step_folders(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_FOLDERS, make_folders, NULL,
		      "create the missing directories among %s", plan->want.folders.data);
}

static int mark(struct pnr_plan *plan)
{
	int r = trust_share(plan, plan->want.storage.path);

	plan->now.marked |= r == 0;
	return r;
}

void pnr_step_mark(struct pnr_plan *plan)
{
	pnr_plan_step(plan, PNR_DO_MARK, mark, NULL, "mark the share as the storage's data");
}
