/* The wire format of RPC-over-RDMA version 1 (RFC 8166), and its private data (RFC 8797). */
#pragma once

#include "probe/xdr.h"

/* The size of our Send and Receive buffers. */
#define PNR_RPCRDMA_INLINE 4096
/* The longest header that a call with its message inline has: one with a reply chunk. */
#define PNR_RPCRDMA_HEADER_MAX 48

/* Memory that the server may read or write. A @length of 0 stands for none. */
struct pnr_segment {
	uint32_t key, length;
	uint64_t address;
};

void pnr_rpcrdma_put_private_data(struct pnr_text *out);
/* The longest Send that the server takes, by the private data of its answer. */
size_t pnr_rpcrdma_send_limit(const void *private_data, size_t length);

/* Without a @call_chunk, the caller appends the call itself. */
void pnr_rpcrdma_put_header(struct pnr_text *out, uint32_t xid, struct pnr_segment call_chunk,
			    struct pnr_segment reply_chunk);
/* Whether @received is ERR_CHUNK: a proper answer, from a server that will not take those chunks.
 */
bool pnr_rpcrdma_declines_chunks(struct pnr_xdr received, uint32_t xid);
/*
 * Finds the RPC reply that @received announces: within it, or in @chunk_memory, which was offered
 * as @reply_chunk. The result is bad if there is none.
 */
struct pnr_xdr pnr_rpcrdma_find_reply(struct pnr_xdr received, uint32_t xid,
				      struct pnr_segment reply_chunk, const void *chunk_memory);
