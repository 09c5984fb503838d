/* Asks rpcbind and MOUNT, over TCP. libnfs does it, and so it happens in a confined child. */
#pragma once

#include "base/worker.h"
#include "probe/listing.h"

struct pnr_mountd_request {
	char address[INET6_ADDRSTRLEN];
	pnr_deadline deadline;
	/* Each handle that is fetched is given back at once, so the server remembers no mount. */
	bool all_handles;
	char path[PNR_EXPORT_MAX + 1]; /* optional: fetch the handle of this folder */
};

int pnr_mountd_start(struct pnr_worker *worker, struct pnr_mountd_request request,
		     struct pnr_error *err);
/* @address and @deadline are the request's. A failure may still leave the one handle in @ret. */
int pnr_mountd_finish(struct pnr_worker *worker, const char *address, pnr_deadline deadline,
		      struct pnr_listing *ret, struct pnr_error *err);
/* Both in one. */
int pnr_mountd_ask(struct pnr_mountd_request request, struct pnr_listing *ret,
		   struct pnr_error *err);
