#include "probe/folder.h"

enum pnr_access pnr_access_after(uint32_t status)
{
	switch (status) {
	case PNR_NFS_NOENT:
	case PNR_NFS_INVAL:
	case PNR_NFS_NAMETOOLONG:
	case PNR_NFS_BADNAME:
		return PNR_MISSING;
	case PNR_NFS_PERM:
	case PNR_NFS_ACCESS:
		return PNR_CLOSED;
	case PNR_NFS_NOTDIR:
	case PNR_NFS_SYMLINK:
		return PNR_NOT_A_FOLDER;
	case PNR_NFS_WRONGSEC:
		return PNR_KERBEROS;
	case PNR_NFS_MOVED:
		return PNR_REFERRAL;
	default:
		return PNR_FAULTY;
	}
}

void pnr_handle_read(struct pnr_xdr *in, struct pnr_handle *ret)
{
	struct pnr_xdr bytes = pnr_xdr_opaque(in, sizeof(ret->bytes));

	ret->length = bytes.left;
	if (bytes.left)
		memcpy(ret->bytes, bytes.next, bytes.left);
}

bool pnr_handle_equal(const struct pnr_handle *a, const struct pnr_handle *b)
{
	return a->length && a->length == b->length && memcmp(a->bytes, b->bytes, a->length) == 0;
}

int pnr_nfs_call(struct pnr_link *link, struct pnr_rpc_call call, struct pnr_xdr *results,
		 struct pnr_error *err)
{
	int outcome = pnr_rpc(link, call, results, err);

	if (outcome < 0)
		return outcome;
	if (outcome != PNR_RPC_DONE) {
		pnr_xdr_reject(results);
		return outcome == PNR_RPC_TOO_WEAK ? PNR_NFS_WRONGSEC
		       : outcome == PNR_RPC_DENIED ? PNR_NFS_ACCESS
						   : PNR_NFS_SERVERFAULT;
	}

	uint32_t status = pnr_xdr_u32(results);

	return results->bad || status > INT_MAX ? pnr_link_fail_garbled(link, err) : (int)status;
}
