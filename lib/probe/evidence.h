/* What a server shows of itself through one address, for comparing that with another address. */
#pragma once

#include "probe/compound.h"

/* Handles are kept as hashes. It holds no pointer, so it can be copied and stored. */
struct pnr_export_evidence {
	enum pnr_access access;
	uint64_t folder;

	/* Only if a file was named. */
	uint32_t write_status; /* the next two are 0 unless this is PNR_NFS_OK */
	uint64_t file;
	uint64_t verifier; /* of writes: a server changes it whenever it starts */
};

/* Looks at the directory @path, and writes a few bytes into its @file unless that is NULL. */
int pnr_evidence_gather(struct pnr_nfs4 *nfs4, const char *path, const char *file,
			struct pnr_export_evidence *ret, struct pnr_error *err);
/* Returns 1 if the session of @nfs4 also works through @other, 0 if not, or a negative errno. */
int pnr_session_works_through(struct pnr_nfs4 *nfs4, struct pnr_link *other, struct pnr_error *err);
