#include "probe/share.h"

#include <arpa/inet.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/remedies.h"
#include "probe/explore.h"
#include "probe/frames.h"
#include "probe/nfs3.h"
#include "probe/nfs4.h"
#include "probe/versions.h"

/* A suggestion is not worth a longer wait. */
#define SEARCH_MS 3000

struct proof {
	const struct pnr_storage *storage;
	struct pnr_link *link;
	struct pnr_nfs4 nfs4; /* without a link under NFSv3 */
	struct pnr_folder folder;
	/* With the storage's path asked for. Empty if MOUNT did not answer. */
	struct pnr_listing listing;
};

static int refuse(struct proof *proof, int errnum, enum pnr_code code, const char *cause,
		  const char *remedy, struct pnr_error *err)
{
	return pnr_fail(err, errnum, code, PNR_FMT("cannot use %s", PNR_SOURCE(proof->storage)),
			cause, remedy);
}

/* @client is an address, or a network as ADDRESS/BITS. A name is never known to match. */
static bool covers(char *client, const char *source)
{
	int family = strchr(source, ':') ? AF_INET6 : AF_INET;
	unsigned all = family == AF_INET6 ? 128 : 32, bits = all;
	const char *network = strsep(&client, "/");
	unsigned char theirs[16], ours[16];

	if (inet_pton(family, network, theirs) != 1 || inet_pton(family, source, ours) != 1 ||
	    (client && !pnr_parse_number(client, 0, all, &bits)))
		return false;
	for (unsigned bit = 0; bit < bits; bit++)
		if ((theirs[bit / 8] ^ ours[bit / 8]) & 0x80 >> bit % 8)
			return false;
	return true;
}

static bool is_listed(const char *clients, const char *source)
{
	char copy[PNR_CLIENTS_MAX + 1], *rest = copy;

	PNR_COPY(copy, clients);
	for (char *client; (client = strsep(&rest, ","));)
		if (pnr_equal(client, "*") || covers(client, source))
			return true;
	return false;
}

static int refuse_closed(struct proof *proof, const struct pnr_listed *export,
			 struct pnr_error *err)
{
	const char *source = proof->link->endpoint.source;
	const char *clients = export ? export->clients : "";
	const char *cause = PNR_FMT("the export is closed to this node's address %s%s%s", source,
				    *clients ? "; the server lists it for " : "", clients);
	const char *ports = proof->link->transport == PNR_TCP && !proof->link->low_port
				    ? ", and allow ports above 1023 with 'insecure'"
				    : "";

	return refuse(
		proof, EACCES, PNR_E_EXPORT_CLOSED, cause,
		is_listed(clients, source)
			? PNR_FMT("the server lists %s already, so check there that the "
				  "export's file system is mounted, that it allows sec=sys, and "
				  "that the directory lets in the user that root is mapped to%s",
				  source, ports)
			: PNR_FMT("on the server, add %s to the export's "
				  "clients%s. " PNR_CLIENT_LISTS,
				  source, ports),
		err);
}

static int refuse_missing(struct proof *proof, const char *cause, const char *remedy,
			  struct pnr_error *err)
{
	return refuse(proof, ENOENT, PNR_E_NO_EXPORT, cause, remedy, err);
}

static bool is_open(const struct pnr_finding *finding)
{
	return !finding->pseudo_dir && pnr_is_usable(finding->access);
}

struct nearest {
	const char *wanted, *path;
	size_t distance;
};

static void consider(struct nearest *nearest, const char *path)
{
	size_t distance = pnr_edit_distance(nearest->wanted, path);

	if (!nearest->path || distance < nearest->distance) {
		nearest->path = path;
		nearest->distance = distance;
	}
}

static const char *nearest_export(struct proof *proof, const struct pnr_findings *findings)
{
	struct nearest nearest = { proof->storage->export };

	PNR_EACH(finding, findings)
		if (is_open(finding))
			consider(&nearest, finding->path);
	if (!nearest.path || findings->truncations & PNR_TRUNCATED_TIME)
		PNR_EACH(listed, &proof->listing)
			consider(&nearest, listed->path);
	return nearest.path;
}

static int refuse_unknown(struct proof *proof, const struct pnr_findings *findings,
			  struct pnr_error *err)
{
	const char *nearest = nearest_export(proof, findings);
	const char *scan =
		PNR_FMT("'pve-nfs-rdma scan %s' lists the exports", proof->storage->server);
	const char *absent = "the server has no such export or directory";
	/* To NFSv4, what is closed is not there. */
	const char *cause = proof->listing.answered
				    ? absent
				    : PNR_FMT("%s, or hides it from this node's address %s", absent,
					      proof->link->endpoint.source);

	return refuse_missing(proof, cause,
			      nearest ? PNR_FMT("did you mean '%.300s'? %s", nearest, scan) : scan,
			      err);
}

static const struct pnr_finding *finding_of(const struct pnr_findings *findings,
					    const struct pnr_listed *export)
{
	PNR_EACH(finding, findings)
		if (export && finding->listed == export && is_open(finding))
			return finding;
	return NULL;
}

/* The path is one that NFSv3 would take. */
static int refuse_renamed(struct proof *proof, const struct pnr_finding *finding,
			  struct pnr_error *err)
{
	const char *rest = pnr_path_beneath(proof->storage->export, finding->listed->path);
	char *path = PNR_FMT("%s%s", finding->path, rest);

	pnr_path_tidy(path);
	return refuse_missing(proof,
			      "under NFSv4 the server's paths start at the export with fsid=0",
			      PNR_FMT("use the path '%s'", path), err);
}

static int explain_missing(struct proof *proof, const struct pnr_listed *export,
			   struct pnr_error *err)
{
	PNR_AUTO(findings)
	struct pnr_findings findings = {
		.stop = pnr_deadline_in(MIN(pnr_time_left(proof->link->deadline) / 2, SEARCH_MS))
	};

	if (proof->nfs4.link)
		pnr_explore4(&proof->nfs4, &proof->listing, &findings, NULL);

	const struct pnr_finding *finding = finding_of(&findings, export);

	if (finding && !pnr_equal(finding->path, finding->listed->path))
		return refuse_renamed(proof, finding, err);
	if (proof->nfs4.link && proof->listing.asked.access == PNR_GRANTED)
		return refuse_missing(
			proof, "the server offers that path under NFSv3, but not under NFSv4",
			PNR_FMT("add --nfs-version 3, or see 'pve-nfs-rdma scan %s' "
				"for the NFSv4 paths",
				proof->storage->server),
			err);
	return refuse_unknown(proof, &findings, err);
}

static int explain_by_listing(struct proof *proof, struct pnr_error *err)
{
	const struct pnr_listing *listing = &proof->listing;
	const struct pnr_listed *export = pnr_listing_find(listing, proof->storage->export);

	if (!export)
		export = pnr_listing_above(listing, proof->storage->export);
	/* MOUNT refuses a path that is not exported just as one that is closed. */
	if (export && listing->asked.access == PNR_CLOSED)
		return refuse_closed(proof, export, err);
	if (proof->folder.access == PNR_CLOSED &&
	    (proof->nfs4.link || export || !listing->answered))
		return refuse_closed(proof, export, err);
	return explain_missing(proof, export, err);
}

/* Always fails: it says why the share cannot be mounted, and what might have been meant. */
static int explain(struct proof *proof, struct pnr_error *err)
{
	switch (proof->folder.access) {
	case PNR_MISSING:
	case PNR_CLOSED:
		return explain_by_listing(proof, err);
	case PNR_KERBEROS:
		return refuse(proof, EACCES, PNR_E_NEEDS_KERBEROS, "the export wants Kerberos",
			      "allow sec=sys for this node on the server, or set Kerberos up here "
			      "and add --options sec=krb5",
			      err);
	case PNR_NOT_A_FOLDER:
		return refuse_missing(proof, "that path leads to a file or a symbolic link",
				      "give the real path of a directory", err);
	case PNR_REFERRAL:
		return refuse(
			proof, EREMOTE, PNR_E_REFERRAL,
			"the server refers that path to another, which the kernel might reach "
			"over TCP",
			"add the server that really holds the data", err);
	default:
		return refuse(
			proof, EREMOTEIO, PNR_E_SERVER_FAULT,
			"the server answers for that path with an error, or with 'try later'",
			"check on the server that its file system is mounted, and read its log",
			err);
	}
}

static int ask_mountd(struct proof *proof, int64_t milliseconds, struct pnr_error *err)
{
	struct pnr_mountd_request request = { .deadline = pnr_deadline_in(milliseconds) };
	PNR_AUTO(worker) struct pnr_worker worker = { 0 };

	PNR_COPY(request.address, proof->link->endpoint.address);
	PNR_COPY(request.path, proof->storage->export);
	return pnr_mountd_start(&worker, request, err)
		       ?: pnr_mountd_finish(&worker, request.address, request.deadline,
					    &proof->listing, err);
}

/* We have no ticket, so of a Kerberos mount we can only see that the server expects it. */
static bool would_mount(const struct pnr_storage *storage, enum pnr_access access)
{
	return pnr_is_usable(access) ||
	       (access == PNR_KERBEROS && strstr(storage->options, "sec=krb5"));
}

static int prove4(struct proof *proof, unsigned versions, struct pnr_probed_share *share,
		  struct pnr_error *err)
{
	const struct pnr_storage *storage = proof->storage;
	struct pnr_link *link = proof->link;
	struct pnr_nfs4 *nfs4 = &proof->nfs4;
	enum pnr_nfs_version lower =
		pnr_versions_highest(versions & PNR_VERSIONS_4 & ~PNR_VERSION_BIT(share->version));
	int r = pnr_nfs4_open(nfs4, link, share->version, err);

	if (r < 0)
		return r;
	share->ontap = nfs4->ontap;
	if (storage->version == PNR_NFS_ANY && lower &&
	    !pnr_version_is_supported(share->version, link->transport, nfs4->ontap)) {
		share->version = lower;
		pnr_drop_nfs4(nfs4);
		r = pnr_nfs4_open(nfs4, link, share->version, err);
	}
	if (r < 0 || (r = pnr_frames_fetch4(nfs4, err)) < 0 ||
	    (r = pnr_nfs4_look(nfs4, storage->export, &proof->folder, err)) < 0)
		return r;
	if (would_mount(storage, proof->folder.access))
		return pnr_nfs4_tell_read_only(nfs4, &proof->folder, err);
	ask_mountd(proof, pnr_time_left(link->deadline) / 3, NULL);
	return explain(proof, err);
}

static int prove3(struct proof *proof, struct pnr_error *err)
{
	struct pnr_folder *folder = &proof->folder;
	int r = ask_mountd(proof, pnr_time_left(proof->link->deadline) * 2LL / 3, err);

	/* The list only serves to explain a refusal. */
	folder->access = proof->listing.asked.access;
	if (r < 0 && folder->access == PNR_UNCHECKED)
		return r;
	if (folder->access == PNR_GRANTED &&
	    (r = pnr_nfs3_look(proof->link, &proof->listing.asked.handle, folder, err)) < 0)
		return r;
	if (!would_mount(proof->storage, folder->access))
		return explain(proof, err);
	r = folder->handle.length ? pnr_frames_fetch3(proof->link, &folder->handle, err) : 0;
	return MIN(r, 0);
}

int pnr_share_prove(struct pnr_link *link, const struct pnr_storage *storage,
		    struct pnr_probed_share *share, struct pnr_error *err)
{
	struct proof proof = { storage, link };
	unsigned versions = 0;
	int r = pnr_versions_find(link, storage->version, &versions, err);

	if (r < 0 || (r = pnr_frames_send(link, versions, err)) < 0)
		return r;
	share->version = storage->version ? storage->version : pnr_versions_highest(versions);
	r = share->version == PNR_NFS_3 ? prove3(&proof, err)
					: prove4(&proof, versions, share, err);
	share->read_only = proof.folder.access == PNR_READ_ONLY;
	share->squashed = proof.folder.access == PNR_SQUASHED;
	pnr_drop_nfs4(&proof.nfs4);
	pnr_drop_listing(&proof.listing);
	return r;
}
