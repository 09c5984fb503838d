#include "probe/refusal.h"

#include <arpa/inet.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "base/remedies.h"
#include "probe/explore.h"

/* A suggestion is not worth a longer wait. */
#define SEARCH_MS 3000

static int refuse(const struct pnr_refusal *refusal, int errnum, enum pnr_code code,
		  const char *cause, const char *remedy, struct pnr_error *err)
{
	return pnr_fail(err, errnum, code, PNR_FMT("cannot use %s", PNR_SOURCE(refusal->storage)),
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

static int refuse_closed(const struct pnr_refusal *refusal, const struct pnr_listed *export,
			 struct pnr_error *err)
{
	const char *source = refusal->link->endpoint.source;
	const char *clients = export ? export->clients : "";
	const char *cause = PNR_FMT("the export is closed to this node's address %s%s%s", source,
				    *clients ? "; the server lists it for " : "", clients);
	const char *ports = refusal->link->transport == PNR_TCP && !refusal->link->low_port
				    ? ", and allow ports above 1023 with 'insecure'"
				    : "";

	return refuse(
		refusal, EACCES, PNR_E_EXPORT_CLOSED, cause,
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

static int refuse_missing(const struct pnr_refusal *refusal, const char *cause, const char *remedy,
			  struct pnr_error *err)
{
	return refuse(refusal, ENOENT, PNR_E_NO_EXPORT, cause, remedy, err);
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

static const char *nearest_export(const struct pnr_refusal *refusal,
				  const struct pnr_findings *findings)
{
	struct nearest nearest = { refusal->storage->export };

	PNR_EACH(finding, findings)
		if (is_open(finding))
			consider(&nearest, finding->path);
	if (!nearest.path || findings->truncations & PNR_TRUNCATED_TIME)
		PNR_EACH(listed, refusal->listing)
			consider(&nearest, listed->path);
	return nearest.path;
}

static int refuse_unknown(const struct pnr_refusal *refusal, const struct pnr_findings *findings,
			  struct pnr_error *err)
{
	const char *nearest = nearest_export(refusal, findings);
	const char *scan =
		PNR_FMT("'pve-nfs-rdma scan %s' lists the exports", refusal->storage->server);
	const char *absent = "the server has no such export or directory";
	/* To NFSv4, what is closed is not there. */
	const char *cause = refusal->listing->answered
				    ? absent
				    : PNR_FMT("%s, or hides it from this node's address %s", absent,
					      refusal->link->endpoint.source);

	return refuse_missing(refusal, cause,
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
static int refuse_renamed(const struct pnr_refusal *refusal, const struct pnr_finding *finding,
			  struct pnr_error *err)
{
	const char *rest = pnr_path_beneath(refusal->storage->export, finding->listed->path);
	char *path = PNR_FMT("%s%s", finding->path, rest);

	pnr_path_tidy(path);
	return refuse_missing(refusal,
			      "under NFSv4 the server's paths start at the export with fsid=0",
			      PNR_FMT("use the path '%s'", path), err);
}

static int explain_missing(const struct pnr_refusal *refusal, const struct pnr_listed *export,
			   struct pnr_error *err)
{
	PNR_AUTO(findings)
	struct pnr_findings findings = {
		.stop = pnr_deadline_in(MIN(pnr_time_left(refusal->link->deadline) / 2, SEARCH_MS))
	};

	if (refusal->nfs4)
		pnr_explore4(refusal->nfs4, refusal->listing, &findings, NULL);

	const struct pnr_finding *finding = finding_of(&findings, export);

	if (finding && !pnr_equal(finding->path, finding->listed->path))
		return refuse_renamed(refusal, finding, err);
	if (refusal->nfs4 && refusal->listing->asked.access == PNR_GRANTED)
		return refuse_missing(
			refusal, "the server offers that path under NFSv3, but not under NFSv4",
			PNR_FMT("add --nfs-version 3, or see 'pve-nfs-rdma scan %s' "
				"for the NFSv4 paths",
				refusal->storage->server),
			err);
	return refuse_unknown(refusal, &findings, err);
}

static int explain_by_listing(const struct pnr_refusal *refusal, struct pnr_error *err)
{
	const struct pnr_listing *listing = refusal->listing;
	const struct pnr_listed *export = pnr_listing_find(listing, refusal->storage->export);

	if (!export)
		export = pnr_listing_above(listing, refusal->storage->export);
	/* MOUNT refuses a path that is not exported just as one that is closed. */
	if (export && listing->asked.access == PNR_CLOSED)
		return refuse_closed(refusal, export, err);
	if (refusal->access == PNR_CLOSED && (refusal->nfs4 || export || !listing->answered))
		return refuse_closed(refusal, export, err);
	return explain_missing(refusal, export, err);
}

int pnr_refusal_explain(const struct pnr_refusal *refusal, struct pnr_error *err)
{
	switch (refusal->access) {
	case PNR_MISSING:
	case PNR_CLOSED:
		return explain_by_listing(refusal, err);
	case PNR_KERBEROS:
		return refuse(refusal, EACCES, PNR_E_NEEDS_KERBEROS, "the export wants Kerberos",
			      "allow sec=sys for this node on the server, or set Kerberos up here "
			      "and add --options sec=krb5",
			      err);
	case PNR_NOT_A_FOLDER:
		return refuse_missing(refusal, "that path leads to a file or a symbolic link",
				      "give the real path of a directory", err);
	case PNR_REFERRAL:
		return refuse(
			refusal, EREMOTE, PNR_E_REFERRAL,
			"the server refers that path to another, which the kernel might reach "
			"over TCP",
			"add the server that really holds the data", err);
	default:
		return refuse(
			refusal, EREMOTEIO, PNR_E_SERVER_FAULT,
			"the server answers for that path with an error, or with 'try later'",
			"check on the server that its file system is mounted, and read its log",
			err);
	}
}
