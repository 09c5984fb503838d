#include "probe/frames.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "probe/nfs3.h"
#include "probe/nfs4.h"
#include "probe/versions.h"

/* About what the headers of a reply take. */
#define HEADER_BYTES 96
#define NULL_CALL_BYTES 40
#define STANDARD_FRAME_BYTES 1500
#define FIRST_WAIT_MS 2000
/* A silence tells something if it is this long, and that many times a small call's round trip. */
#define TELLING_SILENCE_MS 300
#define TELLING_ROUND_TRIPS 4

/* A first try leaves time for a second. Returns the deadline to put back. */
static pnr_deadline shorten_deadline(struct pnr_link *link, bool first)
{
	pnr_deadline full = link->deadline;

	if (first)
		link->deadline = pnr_deadline_in(MIN(pnr_time_left(full) / 3, FIRST_WAIT_MS));
	return full;
}

/*
 * Whether the failure @r looks like a lost message. Over RDMA, the side that moves the bytes runs
 * out of retries; if that is the server, all that we see is the end of the connection.
 */
static bool looks_lost(const struct pnr_link *link, int r)
{
	return r == -ETIMEDOUT || r == -ECOMM || (link->transport == PNR_RDMA && r == -ECONNRESET);
}

/* Blames the frames for the failure @r of a second try, where that fits. */
static int judge(const struct pnr_link *link, int r, const char *message, struct pnr_error *err)
{
	int64_t telling_ms =
		MAX(TELLING_SILENCE_MS, (int64_t)TELLING_ROUND_TRIPS * link->round_trip_ms);

	if (link->always_fits || !looks_lost(link, r) ||
	    (r == -ETIMEDOUT && pnr_now() - link->asked_at < telling_ms))
		return r;
	return pnr_link_fail(link, err, EMSGSIZE, PNR_E_LARGE_FRAMES_DROPPED,
			     PNR_FMT("small messages pass, but a large %s was lost twice: the "
				     "network drops large frames",
				     message),
			     "set the same MTU on this node, every switch port on the way and the "
			     "server, or lower this node's");
}

/* NULL ignores what follows it, and even a complaint proves that it arrived. */
static int call_null(struct pnr_link *link, unsigned major, size_t padding_bytes,
		     struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text padding = { 0 };

	pnr_xdr_put_zeros(&padding, padding_bytes / sizeof(uint32_t));
	return pnr_rpc(link, (struct pnr_rpc_call){ major, PNR_NULL_PROCEDURE, &padding }, NULL,
		       err);
}

static int start_again(struct pnr_link *link, unsigned major, struct pnr_error *err)
{
	int r = link->broken ? pnr_link_reopen(link, err) : 0;

	return r < 0 ? r : call_null(link, major, 0, err);
}

/*
 * No kernel sends a large NULL, so a server may well ignore it, decline it or hang up. Only its
 * host's acknowledgement counts. Over RDMA there is none for a call that the server must fetch, so
 * the second try is the largest that goes inline.
 */
static int send_again(struct pnr_link *link, unsigned major, struct pnr_error *err)
{
	size_t bytes = link->transport == PNR_RDMA ? link->inline_call_max - NULL_CALL_BYTES
						   : PNR_FULL_BYTES;
	pnr_deadline full = link->deadline;

	if (link->always_fits || bytes <= STANDARD_FRAME_BYTES)
		return 0;
	link->deadline = pnr_deadline_in(MIN(pnr_time_left(full) / 2, FIRST_WAIT_MS));

	int r = call_null(link, major, bytes, err);

	link->deadline = full;
	if (r < 0 && link->undelivered)
		return judge(link, r, "call", err);
	if (r < 0)
		r = start_again(link, major, err);
	return r < 0 ? r : (int)bytes;
}

int pnr_frames_send(struct pnr_link *link, unsigned versions, struct pnr_error *err)
{
	unsigned major = versions & PNR_VERSIONS_4 ? 4 : 3;
	pnr_deadline full = shorten_deadline(link, true);
	struct pnr_error fault;
	int r = call_null(link, major, PNR_FULL_BYTES, &fault);
	bool arrived = link->transport == PNR_TCP && r == -ETIMEDOUT && !link->undelivered;

	link->deadline = full;
	if (r >= 0 && r != PNR_RPC_TOO_LARGE)
		return PNR_FULL_BYTES;
	r = start_again(link, major, &fault);
	if (r >= 0)
		r = arrived ? PNR_FULL_BYTES : send_again(link, major, &fault);
	return r < 0 ? pnr_pass_on(err, r, &fault) : r;
}

/* Asks for a small reply, which shows that the server is not just slow, and then for a large one.
 */
struct fetch {
	struct pnr_link *link;
	struct pnr_nfs4 *nfs4;		 /* or, for NFSv3, */
	const struct pnr_handle *folder; /* what to read */
	bool asked_large;
};

static int fetch_once(struct fetch *fetch, bool first, struct pnr_error *err)
{
	struct pnr_link *link = fetch->link;
	int r = fetch->nfs4 ? pnr_nfs4_fetch_bulk(fetch->nfs4, 1, err)
			    : pnr_nfs3_fetch_bulk(link, fetch->folder, PNR_SMALL_REPLY, err);

	fetch->asked_large = r == PNR_NFS_OK && (!fetch->nfs4 || link->reply.length > HEADER_BYTES);
	if (fetch->asked_large) {
		pnr_deadline full = shorten_deadline(link, first);

		r = fetch->nfs4
			    ? pnr_nfs4_fetch_bulk(
				      fetch->nfs4,
				      PNR_FULL_BYTES / (link->reply.length - HEADER_BYTES) + 1, err)
			    : pnr_nfs3_fetch_bulk(link, fetch->folder, PNR_FULL_BYTES, err);
		link->deadline = full;
	}
	return r < 0 ? r : (int)link->reply.length;
}

static int fetch_large_reply(struct fetch fetch, struct pnr_error *err)
{
	struct pnr_link *link = fetch.link;
	struct pnr_error fault;
	int r = fetch_once(&fetch, true, &fault);

	if (r >= 0 || !fetch.asked_large || !looks_lost(link, r))
		return r < 0 ? pnr_pass_on(err, r, &fault) : r;
	r = pnr_link_reopen(link, err);
	/* A session's one slot is in doubt after a call without a reply. */
	if (r == 0 && fetch.nfs4)
		r = pnr_nfs4_open(fetch.nfs4, link, PNR_NFS_4_0 + fetch.nfs4->minor, err);
	if (r < 0)
		return r;
	r = fetch_once(&fetch, false, err);
	return r < 0 && fetch.asked_large ? judge(link, r, "reply", err) : r;
}

int pnr_frames_fetch4(struct pnr_nfs4 *nfs4, struct pnr_error *err)
{
	return fetch_large_reply((struct fetch){ nfs4->link, nfs4 }, err);
}

int pnr_frames_fetch3(struct pnr_link *link, const struct pnr_handle *folder, struct pnr_error *err)
{
	return fetch_large_reply((struct fetch){ link, .folder = folder }, err);
}
