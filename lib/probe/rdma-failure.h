/* What each way of failing to connect over RDMA means, and what to do about it. */
#pragma once

#include "probe/link.h"

enum pnr_rdma_step {
	PNR_RDMA_OPEN,
	PNR_RDMA_ADDRESS,
	PNR_RDMA_ROUTE,
	PNR_RDMA_QUEUES,
	PNR_RDMA_CONNECT,
};

/*
 * @status is a negative errno, or the positive reason of an InfiniBand or RoCE rejection. -ETIME is
 * our own deadline, while with -ETIMEDOUT the kernel gave up.
 */
int pnr_rdma_explain(const struct pnr_link *link, enum pnr_rdma_step step, int status,
		     struct pnr_error *err);
