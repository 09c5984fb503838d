#include "probe/evidence.h"

#include "base/cleanup.h"
#include "probe/nfs4.h"

#define CONTENT "pve-nfs-rdma writes here to prove a standby address.\n"

static uint64_t hash_of(const struct pnr_handle *handle)
{
	return pnr_hash(handle->bytes, handle->length);
}

static void put_handle(struct pnr_compound *compound, const struct pnr_handle *handle)
{
	pnr_xdr_put_opaque(pnr_compound_add(compound, PNR_OP_PUTFH), handle->bytes, handle->length);
}

/* COMMIT tells the verifier also during a grace period. Returns an NFS status or a negative errno.
 */
static int commit(struct pnr_nfs4 *nfs4, const struct pnr_handle *folder, const char *name,
		  struct pnr_handle *file, uint64_t *verifier, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	put_handle(&compound, folder);
	pnr_xdr_put_string(pnr_compound_add(&compound, PNR_OP_LOOKUP), name);
	pnr_compound_add(&compound, PNR_OP_GETFH);
	pnr_xdr_put_zeros(pnr_compound_add(&compound, PNR_OP_COMMIT), 3); /* the whole file */

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status != PNR_NFS_OK)
		return status;
	pnr_compound_expect(&in, PNR_OP_PUTFH);
	pnr_compound_expect(&in, PNR_OP_LOOKUP);
	pnr_compound_expect(&in, PNR_OP_GETFH);
	pnr_handle_read(&in, file);
	pnr_compound_expect(&in, PNR_OP_COMMIT);
	*verifier = pnr_xdr_u64(&in);
	return in.bad ? pnr_link_fail_garbled(nfs4->link, err) : PNR_NFS_OK;
}

static int write_into(struct pnr_nfs4 *nfs4, const struct pnr_handle *file, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	put_handle(&compound, file);

	struct pnr_text *out = pnr_compound_add(&compound, PNR_OP_WRITE);

	pnr_xdr_put_zeros(out, 7); /* the anonymous state ID, offset 0, and no wait for the disk */
	pnr_xdr_put_string(out, CONTENT);

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	/* Guests' writes wait out a grace period too, and COMMIT has checked the right to write. */
	return status == PNR_NFS_GRACE ? PNR_NFS_OK : status;
}

int pnr_evidence_gather(struct pnr_nfs4 *nfs4, const char *path, const char *file,
			struct pnr_export_evidence *ret, struct pnr_error *err)
{
	struct pnr_folder folder;
	struct pnr_handle handle = { 0 };
	uint64_t verifier = 0;
	int status = pnr_nfs4_look(nfs4, path, &folder, err);

	if (status < 0)
		return status;
	*ret = (struct pnr_export_evidence){ folder.access, hash_of(&folder.handle) };
	if (!file || !pnr_is_usable(folder.access))
		return 0;
	status = commit(nfs4, &folder.handle, file, &handle, &verifier, err)
			 ?: write_into(nfs4, &handle, err);
	if (status == PNR_NFS_DELAY || status == PNR_NFS_GRACE)
		return pnr_link_fail_timeout(nfs4->link, err, PNR_E_NO_REPLY,
					     "the server to accept a write",
					     "read the server's log");
	if (status < 0)
		return status;
	ret->write_status = status;
	ret->file = status == PNR_NFS_OK ? hash_of(&handle) : 0;
	ret->verifier = status == PNR_NFS_OK ? verifier : 0;
	return 0;
}

int pnr_session_works_through(struct pnr_nfs4 *nfs4, struct pnr_link *other, struct pnr_error *err)
{
	struct pnr_link *own = nfs4->link;
	struct pnr_xdr in;

	nfs4->link = other;

	int status = pnr_compound_run(nfs4, &(struct pnr_compound){ 0 }, &in, err);

	nfs4->link = own;
	return status < 0 ? status : status == PNR_NFS_OK;
}
