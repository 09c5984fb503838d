/* Tries exports with NFS itself. What was found before a failure stays in @findings. */
#pragma once

#include "probe/compound.h"
#include "probe/findings.h"

/* Walks the namespace, and finds each export of @listing in it. @findings starts empty. */
int pnr_explore4(struct pnr_nfs4 *nfs4, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err);
/* Tries each export whose handle @listing has. */
int pnr_explore3(struct pnr_link *link, const struct pnr_listing *listing,
		 struct pnr_findings *findings, struct pnr_error *err);

/* What is left of @path beneath the export @root, which holds it: "/" for the export itself. */
const char *pnr_path_beneath(const char *path, const char *root);
