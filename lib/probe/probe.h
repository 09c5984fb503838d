/* What a node asks a server before it mounts. Nothing here mounts, or outlasts its deadline. */
#pragma once

#include <netinet/in.h>

#include "base/ctx.h"
#include "base/storage.h"

/* Time for a ping: three tries of ARP, and a call. Pass it through pnr_probe_ms(). */
#define PNR_PING_MS 4000

/*
 * How long to allow a probe over @transport that needs @usual_ms on most fabrics. With an iWARP
 * adapter it is 10 s more, which each connection waits if the server's port mapper does not answer.
 */
int pnr_probe_ms(const struct pnr_ctx *ctx, enum pnr_transport transport, int usual_ms);

/* The two ends of a connection that worked. */
struct pnr_endpoint {
	char address[INET6_ADDRSTRLEN]; /* the server's */
	char source[INET6_ADDRSTRLEN];	/* this node's */
	char adapter[64];		/* "" over TCP */
	bool ipv6;
};

/*
 * Connects with the transport and port of @storage, to the first of its server's addresses that
 * works, and makes one NULL call. -ETIMEDOUT means silence, and is never a local failure.
 */
int pnr_probe_ping(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   pnr_deadline deadline, struct pnr_endpoint *ret, struct pnr_error *err);

struct pnr_probed_share {
	struct pnr_endpoint endpoint;
	enum pnr_nfs_version version;
	bool ontap; /* the server says so, which it can from 4.1 on */
	bool read_only;
	bool squashed; /* the export can be written, but not by root */
};

/*
 * Proves that @storage could be mounted: its version (or, for PNR_NFS_ANY, the highest supported)
 * answers on its transport, full frames pass both ways, and its export, or folder inside an export,
 * is open to this node under that version.
 */
int pnr_probe_share(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		    pnr_deadline deadline, struct pnr_probed_share *ret, struct pnr_error *err);

/* Whether @err, from a probe, blames the transport rather than the export: TCP might still work. */
bool pnr_probe_blames_transport(const struct pnr_error *err);
/*
 * Whether @err, from a probe, says nothing about the server or about what the kernel's client could
 * do: programs cannot open the adapter or get memory from it, a system call failed, or this node
 * was too slow to ask. A node whose kernel has no adapter is not such a case.
 */
bool pnr_probe_failed_locally(const struct pnr_error *err);
/* Whether the kernel is to be asked about @storage in spite of @err, from a probe. */
bool pnr_probe_is_ignored(const struct pnr_storage *storage, const struct pnr_error *err);
/*
 * Whether the kernel's client might not meet @err, from a probe: it makes other calls, waits
 * longer, and may have credentials. What the route, the fabric or the server's list of exports
 * says, holds.
 */
bool pnr_probe_may_be_wrong(const struct pnr_error *err);
/* Whether a probe's @result is a wait that ran out: neither a yes nor a no. */
bool pnr_probe_timed_out(int result);
