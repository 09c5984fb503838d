/* Finds exports in a server's NFSv4 namespace. */
#pragma once

#include "probe/compound.h"
#include "probe/findings.h"

#define PNR_WALK_MAX_DEPTH 16
#define PNR_WALK_MAX_ENTRIES 100000

/* Adds the root first, then what lies beneath. What @listing knows as an export is not entered. */
int pnr_walk(struct pnr_nfs4 *nfs4, const struct pnr_listing *listing,
	     struct pnr_findings *findings, struct pnr_error *err);
