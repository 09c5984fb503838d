/* ONC RPC (RFC 5531) calls to the NFS program. */
#pragma once

#include "probe/link.h"
#include "probe/xdr.h"

#define PNR_NULL_PROCEDURE 0

enum pnr_rpc_outcome {
	PNR_RPC_DONE,
	PNR_RPC_NO_PROGRAM,
	PNR_RPC_NO_VERSION,
	PNR_RPC_DENIED,	   /* the credentials were refused */
	PNR_RPC_TOO_WEAK,  /* their kind was */
	PNR_RPC_TOO_LARGE, /* RDMA: the server declined the chunks */
	PNR_RPC_FAILED,
};

struct pnr_rpc_call {
	unsigned version, procedure;
	const struct pnr_text *arguments; /* optional */
	size_t reply_limit;		  /* 0: it is small */
};

/*
 * Calls as root, like a mount. Returns the outcome, or a negative errno if no proper reply came.
 * @results, which is optional, is good until the link's next call.
 */
int pnr_rpc(struct pnr_link *link, struct pnr_rpc_call call, struct pnr_xdr *results,
	    struct pnr_error *err);
/* For a server that says "try later". Waits a little; false if there is no time for that. */
bool pnr_rpc_pause(const struct pnr_link *link);
