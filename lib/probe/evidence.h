/*
 * What a server shows of an export through one address, for comparing that with another address.
 * Nothing here writes, so a file system that is frozen or full answers like any other.
 */
#pragma once

#include "probe/compound.h"

/* Handles are kept as hashes. It holds no pointer, so it can be copied and stored. */
struct pnr_export_evidence {
	enum pnr_access access;
	uint64_t folder;

	/* Only if a file was named. */
	uint64_t file; /* 0 if it is not there */
	bool is_writable;
	uint64_t verifier; /* Linux draws a new one at each start, and after each failed write */
};

/* Looks at the directory @path, and at its @file unless that is NULL. */
int pnr_evidence_gather(struct pnr_nfs4 *nfs4, const char *path, const char *file,
			bool wants_verifier, struct pnr_export_evidence *ret,
			struct pnr_error *err);
