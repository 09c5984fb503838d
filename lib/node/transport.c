#include "node/transport.h"

#include "probe/probe.h"

bool pnr_tcp_may_work(const struct pnr_error *fault)
{
	return !PNR_ERROR_IS(fault, PNR_E_ROOT_SQUASHED) &&
	       (pnr_probe_blames_transport(fault) || pnr_probe_failed_locally(fault));
}

int pnr_try_transports(const struct pnr_storage *storage, struct pnr_attempts *attempts,
		       struct pnr_error *err)
{
	struct pnr_storage rdma = pnr_storage_over(storage, PNR_RDMA),
			   tcp = pnr_storage_over(storage, PNR_TCP);
	struct pnr_error fault;

	if (storage->transport == PNR_RDMA || storage->prefer_rdma || attempts->rdma_first) {
		int r = attempts->fn(attempts->data, &rdma, &fault);

		if (r == 0)
			return 0;
		if (!attempts->may_use_tcp || !pnr_tcp_may_work(&fault))
			return pnr_pass_on(err, r, &fault);
		attempts->rdma_error = fault;
	}
	return attempts->fn(attempts->data, &tcp, err);
}
