#include "probe/rpcrdma.h"

#include <sys/param.h>

#define VERSION 1
#define CREDITS 1
#define MAGIC 0xf6ab0e18
#define DEFAULT_INLINE 1024

enum {
	RDMA_MSG,
	RDMA_NOMSG,
	RDMA_ERROR = 4
};
enum {
	ERR_CHUNK = 2
};

/* The flags stay clear: a server that invalidated our keys would break a plain memory region. */
void pnr_rpcrdma_put_private_data(struct pnr_text *out)
{
	uint32_t size = PNR_RPCRDMA_INLINE / 1024 - 1;

	pnr_xdr_put_u32(out, MAGIC);
	pnr_xdr_put_u32(out, VERSION << 24 | size << 8 | size);
}

size_t pnr_rpcrdma_send_limit(const void *private_data, size_t length)
{
	struct pnr_xdr in = pnr_xdr_over(private_data, length);
	uint32_t magic = pnr_xdr_u32(&in), fields = pnr_xdr_u32(&in);

	if (magic != MAGIC || fields >> 24 != VERSION)
		return DEFAULT_INLINE;
	return MIN(((fields & 0xff) + 1) * 1024, PNR_RPCRDMA_INLINE);
}

static void put_segment(struct pnr_text *out, struct pnr_segment segment)
{
	pnr_xdr_put_u32(out, segment.key);
	pnr_xdr_put_u32(out, segment.length);
	pnr_xdr_put_u64(out, segment.address);
}

void pnr_rpcrdma_put_header(struct pnr_text *out, uint32_t xid, struct pnr_segment call_chunk,
			    struct pnr_segment reply_chunk)
{
	pnr_xdr_put_u32(out, xid);
	pnr_xdr_put_u32(out, VERSION);
	pnr_xdr_put_u32(out, CREDITS);
	pnr_xdr_put_u32(out, call_chunk.length ? RDMA_NOMSG : RDMA_MSG);
	if (call_chunk.length) {
		pnr_xdr_put_u32(out, true);
		pnr_xdr_put_u32(out, 0); /* its position: it is the whole call */
		put_segment(out, call_chunk);
	}
	pnr_xdr_put_zeros(out, 2); /* the ends of the read list and the write list */
	pnr_xdr_put_u32(out, reply_chunk.length > 0);
	if (reply_chunk.length) {
		pnr_xdr_put_u32(out, 1); /* segments */
		put_segment(out, reply_chunk);
	}
}

/* How many bytes the server says that it wrote into the one segment that we offered. */
static uint32_t read_reply_chunk(struct pnr_xdr *in, struct pnr_segment offered)
{
	uint32_t segments = pnr_xdr_bool(in) ? pnr_xdr_u32(in) : 0;

	if (segments == 0)
		return 0;

	uint32_t key = pnr_xdr_u32(in), length = pnr_xdr_u32(in);
	uint64_t address = pnr_xdr_u64(in);

	if (segments > 1 || key != offered.key || address != offered.address ||
	    length > offered.length)
		pnr_xdr_reject(in);
	return length;
}

bool pnr_rpcrdma_declines_chunks(struct pnr_xdr received, uint32_t xid)
{
	bool ours = pnr_xdr_u32(&received) == xid && pnr_xdr_u32(&received) == VERSION;

	pnr_xdr_u32(&received); /* credits */
	return ours && pnr_xdr_u32(&received) == RDMA_ERROR && pnr_xdr_u32(&received) == ERR_CHUNK;
}

struct pnr_xdr pnr_rpcrdma_find_reply(struct pnr_xdr received, uint32_t xid,
				      struct pnr_segment reply_chunk, const void *chunk_memory)
{
	struct pnr_xdr *in = &received;

	if (pnr_xdr_u32(in) != xid || pnr_xdr_u32(in) != VERSION)
		pnr_xdr_reject(in);
	pnr_xdr_u32(in); /* credits: one call at a time needs no accounting */

	uint32_t type = pnr_xdr_u32(in);
	uint32_t read_list = pnr_xdr_u32(in), write_list = pnr_xdr_u32(in);
	uint32_t written = read_reply_chunk(in, reply_chunk);

	if (type > RDMA_NOMSG || read_list || write_list)
		pnr_xdr_reject(in);
	return type == RDMA_NOMSG && !in->bad ? pnr_xdr_over(chunk_memory, written) : received;
}
