#include "probe/share.h"

#include "base/cleanup.h"
#include "probe/frames.h"
#include "probe/mountd.h"
#include "probe/nfs3.h"
#include "probe/nfs4.h"
#include "probe/refusal.h"
#include "probe/versions.h"

static int ask_mountd(const struct pnr_link *link, const struct pnr_storage *storage,
		      int64_t milliseconds, struct pnr_listing *ret, struct pnr_error *err)
{
	struct pnr_mountd_request request = { .deadline = pnr_deadline_in(milliseconds) };

	PNR_COPY(request.address, link->endpoint.address);
	PNR_COPY(request.path, storage->export);
	return pnr_mountd_ask(request, ret, err);
}

/* We have no ticket, so of a Kerberos mount we can only see that the server expects it. */
static bool would_mount(const struct pnr_storage *storage, enum pnr_access access)
{
	return pnr_is_usable(access) ||
	       (access == PNR_KERBEROS && strstr(storage->options, "sec=krb5"));
}

static int prove4(struct pnr_link *link, const struct pnr_storage *storage, unsigned versions,
		  struct pnr_probed_share *share, struct pnr_folder *folder, struct pnr_error *err)
{
	PNR_AUTO(listing) struct pnr_listing listing = { 0 };
	PNR_AUTO(nfs4) struct pnr_nfs4 nfs4 = { 0 };
	enum pnr_nfs_version lower =
		pnr_versions_highest(versions & PNR_VERSIONS_4 & ~PNR_VERSION_BIT(share->version));
	int r = pnr_nfs4_open(&nfs4, link, share->version, err);

	if (r < 0)
		return r;
	share->ontap = nfs4.ontap;
	if (storage->version == PNR_NFS_ANY && lower &&
	    !pnr_version_is_supported(share->version, link->transport, nfs4.ontap)) {
		share->version = lower;
		pnr_drop_nfs4(&nfs4);
		r = pnr_nfs4_open(&nfs4, link, share->version, err);
	}
	if (r < 0 || (r = pnr_frames_fetch4(&nfs4, err)) < 0 ||
	    (r = pnr_nfs4_look(&nfs4, storage->export, folder, err)) < 0)
		return r;
	if (would_mount(storage, folder->access))
		return pnr_nfs4_tell_read_only(&nfs4, folder, err);
	ask_mountd(link, storage, pnr_time_left(link->deadline) / 3, &listing, NULL);
	return pnr_refusal_explain(
		&(struct pnr_refusal){ storage, link, &nfs4, folder->access, &listing }, err);
}

static int prove3(struct pnr_link *link, const struct pnr_storage *storage,
		  struct pnr_folder *folder, struct pnr_error *err)
{
	PNR_AUTO(listing) struct pnr_listing listing = { 0 };
	int r = ask_mountd(link, storage, pnr_time_left(link->deadline) * 2LL / 3, &listing, err);

	/* The list only serves to explain a refusal. */
	folder->access = listing.asked.access;
	if (r < 0 && folder->access == PNR_UNCHECKED)
		return r;
	if (folder->access == PNR_GRANTED &&
	    (r = pnr_nfs3_look(link, &listing.asked.handle, folder, err)) < 0)
		return r;
	if (would_mount(storage, folder->access)) {
		r = folder->handle.length ? pnr_frames_fetch3(link, &folder->handle, err) : 0;
		return r < 0 ? r : 0;
	}
	return pnr_refusal_explain(
		&(struct pnr_refusal){ storage, link, NULL, folder->access, &listing }, err);
}

int pnr_share_prove(struct pnr_link *link, const struct pnr_storage *storage,
		    struct pnr_probed_share *share, struct pnr_error *err)
{
	struct pnr_folder folder = { 0 };
	unsigned versions = 0;
	int r = pnr_versions_find(link, storage->version, &versions, err);

	if (r < 0 || (r = pnr_frames_send(link, versions, err)) < 0)
		return r;
	share->version = storage->version ? storage->version : pnr_versions_highest(versions);
	if (share->version == PNR_NFS_3)
		r = prove3(link, storage, &folder, err);
	else
		r = prove4(link, storage, versions, share, &folder, err);
	share->read_only = folder.access == PNR_READ_ONLY;
	share->squashed = folder.access == PNR_SQUASHED;
	return r;
}
