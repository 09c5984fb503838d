/* Finds out why a share cannot be mounted, and what might have been meant. */
#pragma once

#include "probe/compound.h"
#include "probe/listing.h"

struct pnr_refusal {
	const struct pnr_storage *storage;
	const struct pnr_link *link;
	struct pnr_nfs4 *nfs4; /* NULL under NFSv3 */
	enum pnr_access access;
	/* With the storage's path asked for. Empty if MOUNT did not answer. */
	const struct pnr_listing *listing;
};

/* Always fails. */
int pnr_refusal_explain(const struct pnr_refusal *refusal, struct pnr_error *err);
