/* The choice between RDMA and TCP, which add, the keeper and bench make alike. */
#pragma once

#include "base/ctx.h"
#include "base/storage.h"

/* Tries @storage as it is, and returns 0 or a negative errno. */
typedef int pnr_attempt_fn(void *data, const struct pnr_storage *storage, struct pnr_error *err);

struct pnr_attempts {
	pnr_attempt_fn *fn;
	void *data;
	bool rdma_first;	     /* even for a storage that is on TCP */
	bool may_use_tcp;	     /* after RDMA has failed */
	struct pnr_error rdma_error; /* why TCP was tried; without a code if it was not */
};

/* Whether @fault, of an attempt over RDMA, leaves hope for TCP. A closed export does not. */
bool pnr_tcp_may_work(const struct pnr_error *fault);
/* Returns as the last attempt did. */
int pnr_try_transports(const struct pnr_storage *storage, struct pnr_attempts *attempts,
		       struct pnr_error *err);
