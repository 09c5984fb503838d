#include "probe/frames.h"

#include "base/cleanup.h"
#include "probe/nfs3.h"
#include "probe/nfs4.h"
#include "probe/versions.h"

/* About what the headers of a reply take. */
#define HEADER_BYTES 96
/* A shorter silence only shows that the deadline was near. */
#define TELLING_SILENCE_MS 300

/*
 * Blames the frames for the failure @r of a large message. Over RDMA, the side that moves the bytes
 * runs out of retries; if that is the server, all that we see is the end of the connection.
 */
static int judge(const struct pnr_link *link, int r, pnr_deadline began, const char *message,
		 struct pnr_error *err)
{
	bool gave_up = link->transport == PNR_RDMA && (r == -ECOMM || r == -ECONNRESET);
	bool silent = r == -ETIMEDOUT && pnr_now() - began >= TELLING_SILENCE_MS;

	if (!gave_up && !silent)
		return r;
	return pnr_link_fail(
		link, err, EMSGSIZE, PNR_E_LARGE_FRAMES_DROPPED,
		PNR_FMT("small messages pass, but a large %s is lost: the network drops jumbo "
			"frames",
			message),
		"set the same MTU on this node, every switch port on the way and the server, or "
		"lower this node's to 1500");
}

int pnr_frames_send(struct pnr_link *link, unsigned versions, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text padding = { 0 };
	struct pnr_rpc_call call = { versions & PNR_VERSIONS_4 ? 4 : 3, PNR_NULL_PROCEDURE,
				     &padding };
	pnr_deadline began = pnr_now();

	/* NULL ignores what follows it, and even a complaint would prove that it arrived. */
	pnr_xdr_put_zeros(&padding, PNR_FULL_BYTES / sizeof(uint32_t));

	int r = pnr_rpc(link, call, NULL, err);

	return r < 0 ? judge(link, r, began, "call", err) : PNR_FULL_BYTES;
}

int pnr_frames_fetch4(struct pnr_nfs4 *nfs4, struct pnr_error *err)
{
	const struct pnr_text *reply = &nfs4->link->reply;
	/* Once at first: that shows the size, and that the server is not just slow to answer it. */
	int status = pnr_nfs4_fetch_bulk(nfs4, 1, err);

	if (status == PNR_NFS_OK && reply->length > HEADER_BYTES) {
		unsigned times = PNR_FULL_BYTES / (reply->length - HEADER_BYTES) + 1;
		pnr_deadline began = pnr_now();

		status = pnr_nfs4_fetch_bulk(nfs4, times, err);
		if (status < 0)
			return judge(nfs4->link, status, began, "reply", err);
	}
	return status < 0 ? status : (int)reply->length;
}

int pnr_frames_fetch3(struct pnr_link *link, const struct pnr_handle *folder, struct pnr_error *err)
{
	int r = pnr_nfs3_fetch_bulk(link, folder, PNR_SMALL_REPLY, err);
	pnr_deadline began = pnr_now();

	if (r < 0)
		return r;
	r = pnr_nfs3_fetch_bulk(link, folder, PNR_FULL_BYTES, err);
	return r < 0 ? judge(link, r, began, "reply", err) : (int)link->reply.length;
}
