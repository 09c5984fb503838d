/* Tries exports with NFS itself. What was found before a failure stays in @findings. */
#pragma once

#include "probe/compound.h"
#include "probe/mountd.h"

#define PNR_WALK_MAX_DEPTH 16
#define PNR_WALK_MAX_ENTRIES 100000

struct pnr_finding {
	char *path;			 /* under the version that was asked */
	const struct pnr_listed *listed; /* the same export in MOUNT's list, or NULL */
	bool v4;
	bool pseudo_dir; /* no export: a folder of the pseudo file system, on the way to some */
	enum pnr_access access;
	uint64_t size_bytes, available_bytes;
};

/* Start from { 0 }, with @stop set. */
struct pnr_findings {
	struct pnr_finding *items;
	size_t count;
	size_t name_bytes;
	unsigned truncations;
	pnr_deadline stop; /* no call is begun after it, which leaves time to end the session */
};

/* The way out of a child. @listed pointers survive it if the listing is older than the child. */
void pnr_findings_write(const struct pnr_findings *findings, struct pnr_text *out);
void pnr_findings_read(struct pnr_xdr in, struct pnr_findings *ret);
void pnr_drop_findings(struct pnr_findings *findings);

/* Walks the namespace, and finds each export of @listing in it. @findings starts empty. */
int pnr_explore4(struct pnr_nfs4 *nfs4, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err);
/* Tries each export whose handle @listing has. */
int pnr_explore3(struct pnr_link *link, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err);

/* What is left of @path beneath the export @root, which holds it: "/" for the export itself. */
const char *pnr_path_beneath(const char *path, const char *root);
