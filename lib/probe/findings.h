/* What NFS itself says about each export, on one link. */
#pragma once

#include "probe/listing.h"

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

/* NULL, with a gap noted, if there is no room. */
struct pnr_finding *pnr_findings_add(struct pnr_findings *findings, const char *path, bool v4,
				     const struct pnr_folder *folder);
/* Whether there is time for another call. If not, a gap is noted. */
bool pnr_findings_have_time(struct pnr_findings *findings);
void pnr_findings_sort(struct pnr_findings *findings);
/* Searches the first @count, which are sorted. */
struct pnr_finding *pnr_findings_find(const struct pnr_findings *findings, size_t count,
				      const char *path);

/* The way out of a child. @listed pointers survive it if the listing is older than the child. */
void pnr_findings_write(const struct pnr_findings *findings, struct pnr_text *out);
void pnr_findings_read(struct pnr_xdr in, struct pnr_findings *ret);
void pnr_drop_findings(struct pnr_findings *findings);
