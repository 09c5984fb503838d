#include "probe/compound.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/remedies.h"

#define COMPOUND_PROCEDURE 1
#define WANTED_OPERATIONS 48
/* Fewer would not hold one step of a lookup. */
#define LEAST_OPERATIONS 4
#define CALLBACK_PROGRAM 0x40000000

struct pnr_text *pnr_compound_add(struct pnr_compound *compound, enum pnr_operation operation)
{
	compound->count++;
	pnr_xdr_put_u32(&compound->bytes, operation);
	return &compound->bytes;
}

void pnr_compound_expect(struct pnr_xdr *results, enum pnr_operation operation)
{
	if (pnr_xdr_u32(results) != operation || pnr_xdr_u32(results) != PNR_NFS_OK)
		pnr_xdr_reject(results);
}

void pnr_drop_compound(struct pnr_compound *compound)
{
	pnr_drop_text(&compound->bytes);
}

static void put_compound(struct pnr_text *out, const struct pnr_nfs4 *nfs4,
			 const struct pnr_compound *compound)
{
	pnr_xdr_put_string(out, ""); /* the tag */
	pnr_xdr_put_u32(out, nfs4->minor);
	pnr_xdr_put_u32(out, compound->count + nfs4->has_session);
	if (nfs4->has_session) {
		pnr_xdr_put_u32(out, PNR_OP_SEQUENCE);
		pnr_text_append(out, nfs4->session, sizeof(nfs4->session));
		pnr_xdr_put_u32(out, nfs4->sequence);
		pnr_xdr_put_zeros(out, 3); /* the slot, the highest slot, and no caching */
	}
	pnr_text_append(out, pnr_text_string(&compound->bytes), compound->bytes.length);
	out->failed |= compound->bytes.failed;
}

static int run_once(struct pnr_nfs4 *nfs4, const struct pnr_compound *compound,
		    struct pnr_xdr *results, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text arguments = { 0 };
	struct pnr_rpc_call call = { 4, COMPOUND_PROCEDURE, &arguments, compound->reply_limit };

	put_compound(&arguments, nfs4, compound);

	int status = pnr_nfs_call(nfs4->link, call, results, err);

	if (status < 0)
		return status;
	pnr_xdr_opaque(results, PNR_REPLY_MAX); /* the tag */
	pnr_xdr_u32(results);			/* how many results follow */
	if (nfs4->has_session) {
		pnr_compound_expect(results, PNR_OP_SEQUENCE);
		pnr_xdr_skip(results, sizeof(nfs4->session) + 5 * sizeof(uint32_t));
		/* The slot moves on whenever SEQUENCE succeeded, whatever came after it. */
		nfs4->sequence += !results->bad;
	}
	if (status == PNR_NFS_OK && results->bad)
		return pnr_link_fail_garbled(nfs4->link, err);
	return status;
}

int pnr_compound_run(struct pnr_nfs4 *nfs4, const struct pnr_compound *compound,
		     struct pnr_xdr *results, struct pnr_error *err)
{
	int status;

	do
		status = run_once(nfs4, compound, results, err);
	while (status == PNR_NFS_DELAY && pnr_rpc_pause(nfs4->link));
	return status;
}

int pnr_nfs4_resume(struct pnr_nfs4 *nfs4, struct pnr_link *link, struct pnr_error *err)
{
	struct pnr_xdr results;

	nfs4->link = link;

	int status = run_once(nfs4, &(struct pnr_compound){ 0 }, &results, err);

	if (status != PNR_NFS_RETRY_UNCACHED_REP && status != PNR_NFS_SEQ_FALSE_RETRY)
		return status;
	nfs4->sequence++;
	return PNR_NFS_OK;
}

int pnr_nfs4_has_version(struct pnr_link *link, enum pnr_nfs_version version, struct pnr_error *err)
{
	struct pnr_nfs4 nfs4 = { .link = link, .minor = version - PNR_NFS_4_0 };
	struct pnr_xdr results;
	int status = pnr_compound_run(&nfs4, &(struct pnr_compound){ 0 }, &results, err);

	if (status < 0)
		return status;
	return status != PNR_NFS_MINOR_VERS_MISMATCH && status != PNR_NFS_SERVERFAULT;
}

static int run_session_step(struct pnr_nfs4 *nfs4, const struct pnr_compound *compound,
			    struct pnr_xdr *results, struct pnr_error *err)
{
	int status = pnr_compound_run(nfs4, compound, results, err);

	if (status <= 0)
		return status;
	if (pnr_access_after(status) == PNR_CLOSED)
		return pnr_link_fail(
			nfs4->link, err, EACCES, PNR_E_EXPORT_CLOSED,
			PNR_FMT("the server refuses every call from %s",
				nfs4->link->endpoint.source),
			PNR_FMT("on the server, add %s to the export's clients. " PNR_CLIENT_LISTS,
				nfs4->link->endpoint.source));
	return pnr_link_fail(nfs4->link, err, EPROTO, PNR_E_NO_SESSION,
			     PNR_FMT("the server refused an NFSv4.%u session, with status %d",
				     nfs4->minor, status),
			     "read the server's log, or choose another NFS version");
}

static uint64_t hash_opaque(struct pnr_xdr *in)
{
	struct pnr_xdr bytes = pnr_xdr_opaque(in, PNR_REPLY_MAX);

	return pnr_hash(bytes.next, bytes.left);
}

/* From the rest of the reply to EXCHANGE_ID, in which a server need not name its maker. */
static void read_server(struct pnr_nfs4 *nfs4, struct pnr_xdr in)
{
	char domain[64];

	pnr_xdr_u32(&in);	   /* flags */
	if (pnr_xdr_u32(&in) != 0) /* state protection, which we did not ask for */
		return;
	nfs4->minor_owner = pnr_xdr_u64(&in);

	uint64_t major_owner = hash_opaque(&in), scope = hash_opaque(&in);

	nfs4->owner = pnr_hash((uint64_t[]){ major_owner, scope }, 2 * sizeof(uint64_t));
	nfs4->ontap = pnr_xdr_bool(&in) && pnr_xdr_string(&in, domain, sizeof(domain)) &&
		      pnr_equal(domain, "netapp.com");
}

static int exchange_id(struct pnr_nfs4 *nfs4, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { .reply_limit = PNR_REPLY_MAX };
	struct pnr_text *out = pnr_compound_add(&compound, PNR_OP_EXCHANGE_ID);
	struct pnr_xdr in;
	uint64_t unique;

	arc4random_buf(&unique, sizeof(unique));
	pnr_xdr_put_u64(out, unique); /* the verifier */
	pnr_xdr_put_string(out, PNR_FMT("pve-nfs-rdma probe %016" PRIx64, unique));
	pnr_xdr_put_zeros(out, 3); /* no flags, state protection or implementation ID */

	int r = run_session_step(nfs4, &compound, &in, err);

	if (r < 0)
		return r;
	pnr_compound_expect(&in, PNR_OP_EXCHANGE_ID);
	nfs4->client = pnr_xdr_u64(&in);
	nfs4->sequence = pnr_xdr_u32(&in);
	nfs4->has_client = !in.bad;
	read_server(nfs4, in);
	return in.bad ? pnr_link_fail_garbled(nfs4->link, err) : 0;
}

static void put_channel(struct pnr_text *out, uint32_t call, uint32_t reply, uint32_t operations)
{
	pnr_xdr_put_u32(out, 0); /* header padding */
	pnr_xdr_put_u32(out, call);
	pnr_xdr_put_u32(out, reply);
	pnr_xdr_put_u32(out, 2048); /* the longest cached reply */
	pnr_xdr_put_u32(out, operations);
	pnr_xdr_put_u32(out, 1); /* slots */
	pnr_xdr_put_u32(out, 0); /* no RDMA read depth */
}

static int create_session(struct pnr_nfs4 *nfs4, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_text *out = pnr_compound_add(&compound, PNR_OP_CREATE_SESSION);
	struct pnr_xdr in;

	pnr_xdr_put_u64(out, nfs4->client);
	pnr_xdr_put_u32(out, nfs4->sequence);
	pnr_xdr_put_u32(out, 0); /* flags: no back channel, though its sizes are still checked */
	put_channel(out, PNR_CALL_MAX, PNR_REPLY_MAX, WANTED_OPERATIONS + 1);
	put_channel(out, 4096, 4096, 2);
	pnr_xdr_put_u32(out, CALLBACK_PROGRAM);
	pnr_xdr_put_u32(out, 1); /* one flavour for callbacks, */
	pnr_xdr_put_u32(out, 0); /* which is AUTH_NONE */

	int r = run_session_step(nfs4, &compound, &in, err);

	if (r < 0)
		return r;
	pnr_compound_expect(&in, PNR_OP_CREATE_SESSION);
	pnr_xdr_fixed(&in, nfs4->session, sizeof(nfs4->session));
	pnr_xdr_skip(&in, 6 * sizeof(uint32_t)); /* sequence, flags, padding and three sizes */

	uint32_t operations = pnr_xdr_u32(&in);

	if (operations <= LEAST_OPERATIONS)
		return pnr_link_fail_garbled(nfs4->link, err);
	nfs4->max_operations = MIN(operations - 1, WANTED_OPERATIONS);
	nfs4->sequence = 1;
	nfs4->has_session = true;
	return 0;
}

int pnr_nfs4_open(struct pnr_nfs4 *nfs4, struct pnr_link *link, enum pnr_nfs_version version,
		  struct pnr_error *err)
{
	*nfs4 = (struct pnr_nfs4){ link, version - PNR_NFS_4_0, WANTED_OPERATIONS };
	if (version == PNR_NFS_4_0)
		return 0;

	int r = exchange_id(nfs4, err);

	return r < 0 ? r : create_session(nfs4, err);
}

void pnr_drop_nfs4(struct pnr_nfs4 *nfs4)
{
	PNR_AUTO(compound) struct pnr_compound session = { 0 }, client = { 0 };
	struct pnr_xdr in;

	if (nfs4->has_session) {
		nfs4->has_session = false;
		pnr_text_append(pnr_compound_add(&session, PNR_OP_DESTROY_SESSION), nfs4->session,
				sizeof(nfs4->session));
		pnr_compound_run(nfs4, &session, &in, NULL);
	}
	if (nfs4->has_client) {
		pnr_xdr_put_u64(pnr_compound_add(&client, PNR_OP_DESTROY_CLIENTID), nfs4->client);
		pnr_compound_run(nfs4, &client, &in, NULL);
	}
	*nfs4 = (struct pnr_nfs4){ 0 };
}
