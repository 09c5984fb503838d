/* What the storage's content asks of the server, against what a mount of it shows. */
#include "base/array.h"
#include "change/marker.h"
#include "change/validate.h"
#include "node/stanza.h"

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
			if (pnr_equal(volume->storage, plan->want.storage.id) &&
			    pnr_equal(strrchr(volume->name, '.'), ".subvol"))
				return dependent->guest;
	return NULL;
}

/*
 * A container's disk on a Directory storage is a raw image, whose owners the server never sees.
 * Only a subvolume is a tree of files on the share. One that this node already uses from this
 * source is no worse for another run of add.
 */
static int check_subvolumes(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_guest *guest = guest_in_subvolume(plan);
	const char *source = PNR_SOURCE(&plan->want.storage);
	bool is_settled = plan->now.line && pnr_equal(plan->now.line->source, source);
	bool by_default = defaults_to_subvolumes(plan->want.stanza) &&
			  !(is_settled && defaults_to_subvolumes(plan->now.stanza));

	if (pnr_request_has(plan->request, PNR_FLAG_ACCEPT_MAPPED_ROOT) ||
	    (!by_default && (!guest || is_settled)))
		return 0;
	return pnr_fail(err, EPERM, PNR_E_ROOT_SQUASHED, PNR_FMT("cannot use %s", source),
			PNR_FMT("the server maps root to another user, so files cannot get the "
				"owners that %s needs",
				by_default ? "the format subvol"
					   : PNR_FMT("the subvolume of %s", PNR_GUEST_NAME(guest))),
			PNR_FMT("%s. Or use raw images, or give --accept-mapped-root",
				pnr_owners_remedy(PNR_OWNERS_MAPPED)));
}

int pnr_validate_rights(struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	struct pnr_share_rights rights = { path, pnr_plan_base(plan), plan->want.folders.data,
					   !pnr_storage_is_read_only(&plan->want.storage) };
	const struct pnr_error *fault = &rights.lock_error;
	int r = pnr_share_try_rights(&rights, pnr_ctx_deadline(plan->ctx, PNR_SHARE_MS), err);

	if (r == 0 && rights.owners == PNR_OWNERS_MAPPED)
		r = check_subvolumes(plan, err);
	if (r < 0)
		return r;
	/* Proxmox VE's QEMU takes no lock on what it opens, but cannot create a disk without one.
	 */
	if (rights.locks == PNR_LOCKS_FAIL && holds(plan, PNR_GUEST_DISKS))
		return pnr_pass_on(err, ENOLCK, fault);
	if (rights.locks == PNR_LOCKS_FAIL)
		pnr_plan_warn(plan,
			      PNR_FMT("%s: %s; %s", fault->what, fault->cause, fault->remedy));
	if (rights.owners == PNR_OWNERS_MAPPED ||
	    (rights.owners == PNR_OWNERS_BY_NAME && holds(plan, "rootdir")))
		pnr_plan_warn(plan,
			      PNR_FMT("%s. If you need those: %s", pnr_owners_limit(rights.owners),
				      pnr_owners_remedy(rights.owners)));
	return 0;
}
