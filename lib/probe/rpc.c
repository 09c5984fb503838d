#include "probe/rpc.h"

#include "base/cleanup.h"

#define RPC_VERSION 2
#define NFS_PROGRAM 100003
#define MAX_AUTH_BYTES 400
#define PAUSE_MS 50

/* The values on the wire, by their names in the RFC. */
#define CALL 0
#define REPLY 1
#define MSG_ACCEPTED 0
#define SUCCESS 0
#define PROG_UNAVAIL 1
#define PROG_MISMATCH 2
#define AUTH_ERROR 1
#define AUTH_TOOWEAK 5
#define AUTH_NONE 0
#define AUTH_SYS 1

static void put_credentials(struct pnr_text *out, unsigned procedure)
{
	PNR_AUTO(text) struct pnr_text body = { 0 };

	if (procedure == PNR_NULL_PROCEDURE) {
		pnr_xdr_put_u32(out, AUTH_NONE);
		pnr_xdr_put_u32(out, 0);
		return;
	}
	pnr_xdr_put_u32(&body, 0); /* stamp */
	pnr_xdr_put_string(&body, "pve-nfs-rdma");
	pnr_xdr_put_zeros(&body, 3); /* user, group, further groups */
	pnr_xdr_put_u32(out, AUTH_SYS);
	pnr_xdr_put_opaque(out, pnr_text_string(&body), body.length);
}

static void put_call(struct pnr_text *out, uint32_t xid, const struct pnr_rpc_call *call)
{
	pnr_xdr_put_u32(out, xid);
	pnr_xdr_put_u32(out, CALL);
	pnr_xdr_put_u32(out, RPC_VERSION);
	pnr_xdr_put_u32(out, NFS_PROGRAM);
	pnr_xdr_put_u32(out, call->version);
	pnr_xdr_put_u32(out, call->procedure);
	put_credentials(out, call->procedure);
	pnr_xdr_put_zeros(out, 2); /* no verifier */
	if (call->arguments) {
		pnr_text_append(out, pnr_text_string(call->arguments), call->arguments->length);
		out->failed |= call->arguments->failed;
	}
}

static enum pnr_rpc_outcome read_acceptance(struct pnr_xdr *in)
{
	pnr_xdr_u32(in); /* the verifier */
	pnr_xdr_opaque(in, MAX_AUTH_BYTES);
	switch (pnr_xdr_u32(in)) {
	case SUCCESS:
		return PNR_RPC_DONE;
	case PROG_UNAVAIL:
		return PNR_RPC_NO_PROGRAM;
	case PROG_MISMATCH:
		return PNR_RPC_NO_VERSION;
	default:
		return PNR_RPC_FAILED;
	}
}

static enum pnr_rpc_outcome read_outcome(struct pnr_xdr *in, uint32_t xid)
{
	if (pnr_xdr_u32(in) != xid || pnr_xdr_u32(in) != REPLY)
		pnr_xdr_reject(in);
	if (pnr_xdr_bool(in) == MSG_ACCEPTED)
		return read_acceptance(in);
	if (pnr_xdr_u32(in) != AUTH_ERROR)
		return PNR_RPC_FAILED;
	return pnr_xdr_u32(in) == AUTH_TOOWEAK ? PNR_RPC_TOO_WEAK : PNR_RPC_DENIED;
}

int pnr_rpc(struct pnr_link *link, struct pnr_rpc_call call, struct pnr_xdr *results,
	    struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text message = { 0 };

	put_call(&message, ++link->xid, &call);
	if (message.failed)
		return pnr_fail_memory(err);

	int r = pnr_link_exchange(link, &message, call.reply_limit, err);

	if (r < 0 && r != -EMSGSIZE)
		return r;

	struct pnr_xdr in = pnr_xdr_over(link->reply.data, link->reply.length);
	enum pnr_rpc_outcome outcome = r < 0 ? PNR_RPC_TOO_LARGE : read_outcome(&in, link->xid);

	if (results)
		*results = in;
	return in.bad ? pnr_link_fail_garbled(link, err) : (int)outcome;
}

bool pnr_rpc_pause(const struct pnr_link *link)
{
	if (pnr_time_left(link->deadline) < 4 * PAUSE_MS)
		return false;
	pnr_sleep_until(pnr_deadline_in(PAUSE_MS));
	return true;
}
