/* Any bytes as an RPC-over-RDMA message: the reply that is found lies within our own buffers. */
#undef NDEBUG
#include <assert.h>

#include "probe/rpcrdma.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool lies_within(struct pnr_xdr part, const uint8_t *start, size_t size)
{
	return part.next >= start && part.next + part.left <= start + size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const uint8_t chunk[512];
	const struct pnr_segment offers[] = { { 0 }, { 2, sizeof(chunk), 3 } };
	size_t limit = pnr_rpcrdma_send_limit(data, size);

	assert(limit >= 1024 && limit <= PNR_RPCRDMA_INLINE);
	for (size_t i = 0; i < 2; i++) {
		struct pnr_xdr reply =
			pnr_rpcrdma_find_reply(pnr_xdr_over(data, size), 1, offers[i], chunk);

		assert(reply.bad || lies_within(reply, data, size) ||
		       lies_within(reply, chunk, offers[i].length));
	}
	return 0;
}
