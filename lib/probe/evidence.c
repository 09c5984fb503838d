#include "probe/evidence.h"

#include "base/cleanup.h"
#include "probe/nfs4.h"

static uint64_t hash_of(const struct pnr_handle *handle)
{
	return pnr_hash(handle->bytes, handle->length);
}

static void put_handle(struct pnr_compound *compound, const struct pnr_handle *handle)
{
	pnr_xdr_put_opaque(pnr_compound_add(compound, PNR_OP_PUTFH), handle->bytes, handle->length);
}

/* Returns an NFS status or a negative errno. */
static int look_up(struct pnr_nfs4 *nfs4, const struct pnr_handle *folder, const char *name,
		   struct pnr_handle *file, struct pnr_export_evidence *ret, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	put_handle(&compound, folder);
	pnr_xdr_put_string(pnr_compound_add(&compound, PNR_OP_LOOKUP), name);
	pnr_compound_add(&compound, PNR_OP_GETFH);
	pnr_xdr_put_u32(pnr_compound_add(&compound, PNR_OP_ACCESS), PNR_MAY_WRITE);

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status != PNR_NFS_OK)
		return status;
	pnr_compound_expect(&in, PNR_OP_PUTFH);
	pnr_compound_expect(&in, PNR_OP_LOOKUP);
	pnr_compound_expect(&in, PNR_OP_GETFH);
	pnr_handle_read(&in, file);
	pnr_compound_expect(&in, PNR_OP_ACCESS);
	pnr_xdr_u32(&in); /* which bits the server can judge */
	ret->is_writable = pnr_xdr_u32(&in) & PNR_MAY_WRITE;
	if (in.bad)
		return pnr_link_fail_garbled(nfs4->link, err);
	ret->file = hash_of(file);
	return PNR_NFS_OK;
}

/* COMMIT tells the verifier also during a grace period. Returns as above. */
static int commit(struct pnr_nfs4 *nfs4, const struct pnr_handle *file, uint64_t *verifier,
		  struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	put_handle(&compound, file);
	pnr_xdr_put_zeros(pnr_compound_add(&compound, PNR_OP_COMMIT), 3); /* the whole file */

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status != PNR_NFS_OK)
		return status;
	pnr_compound_expect(&in, PNR_OP_PUTFH);
	pnr_compound_expect(&in, PNR_OP_COMMIT);
	*verifier = pnr_xdr_u64(&in);
	return in.bad ? pnr_link_fail_garbled(nfs4->link, err) : PNR_NFS_OK;
}

int pnr_evidence_gather(struct pnr_nfs4 *nfs4, const char *path, const char *file,
			bool wants_verifier, struct pnr_export_evidence *ret, struct pnr_error *err)
{
	struct pnr_folder folder;
	struct pnr_handle handle = { 0 };
	int status = pnr_nfs4_look(nfs4, path, &folder, err);

	if (status < 0)
		return status;

	struct pnr_export_evidence shown = { folder.access, hash_of(&folder.handle) };

	if (file && pnr_is_usable(folder.access))
		status = look_up(nfs4, &folder.handle, file, &handle, &shown, err);
	if (status == PNR_NFS_OK && shown.is_writable && wants_verifier)
		status = commit(nfs4, &handle, &shown.verifier, err);
	if (status == PNR_NFS_DELAY)
		return pnr_link_fail_timeout(nfs4->link, err, PNR_E_NO_REPLY,
					     "the server to show a file", "read the server's log");
	if (status < 0)
		return status;
	*ret = shown;
	return 0;
}
