/* One list of exports, merged from what MOUNT and each transport said. */
#pragma once

#include "probe/survey.h"

/* Its strings belong to the survey. */
struct pnr_export {
	const char *path;		 /* under the highest version that can use it */
	const struct pnr_listed *listed; /* NULL if only the walk found it */
	unsigned versions[2];		 /* by transport: those that this node can use it with */
	enum pnr_access access;
	uint64_t size_bytes, available_bytes;
};

/* Sorted by path. Start from { 0 }. */
struct pnr_exports {
	struct pnr_export *items;
	size_t count;
	bool truncated; /* at PNR_MAX_EXPORTS */
};

/* Returns 0 or -ENOMEM. */
int pnr_exports_merge(const struct pnr_survey *survey, struct pnr_exports *ret);
void pnr_drop_exports(struct pnr_exports *exports);
