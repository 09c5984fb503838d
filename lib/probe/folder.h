/* A folder on a server, as NFSv3, NFSv4 and MOUNT all describe it. */
#pragma once

#include "probe/rpc.h"

#define PNR_HANDLE_MAX 128

/* The statuses that we act on. They mean the same in every protocol that has them. */
enum pnr_nfs_status {
	PNR_NFS_OK = 0,
	PNR_NFS_PERM = 1,
	PNR_NFS_NOENT = 2,
	PNR_NFS_ACCESS = 13,
	PNR_NFS_NOTDIR = 20,
	PNR_NFS_INVAL = 22,
	PNR_NFS_ROFS = 30,
	PNR_NFS_NAMETOOLONG = 63,
	PNR_NFS_SERVERFAULT = 10006,
	PNR_NFS_DELAY = 10008,
	PNR_NFS_GRACE = 10013,
	PNR_NFS_WRONGSEC = 10016,
	PNR_NFS_MOVED = 10019,
	PNR_NFS_MINOR_VERS_MISMATCH = 10021,
	PNR_NFS_SYMLINK = 10029,
	PNR_NFS_BADNAME = 10041,
	PNR_NFS_SEQ_MISORDERED = 10063,
	PNR_NFS_RETRY_UNCACHED_REP = 10068,
	PNR_NFS_SEQ_FALSE_RETRY = 10076,
};

enum {
	PNR_TYPE_FOLDER = 2,
	PNR_TYPE_SYMLINK = 5
};
/* ACCESS's bits for changing a folder's entries and adding to them. */
#define PNR_MAY_WRITE 0x0c

/* What this node's root may do there. Of two answers about one export, the later says more. */
enum pnr_access {
	PNR_UNCHECKED,
	PNR_MISSING,
	PNR_FAULTY,
	PNR_CLOSED,
	PNR_NOT_A_FOLDER,
	PNR_REFERRAL,
	PNR_KERBEROS,
	PNR_GRANTED, /* by MOUNT; NFS has not been asked yet */
	PNR_READ_ONLY,
	PNR_SQUASHED, /* the export is writable, but not for root */
	PNR_WRITABLE,
};

struct pnr_handle {
	size_t length;
	unsigned char bytes[PNR_HANDLE_MAX];
};

struct pnr_folder {
	enum pnr_access access;
	struct pnr_handle handle;
	uint64_t fsid[2];
	uint64_t size_bytes, available_bytes;
};

static inline bool pnr_is_usable(enum pnr_access access)
{
	return access >= PNR_READ_ONLY;
}

/* What a failure to reach a folder says about it. */
enum pnr_access pnr_access_after(uint32_t status);

void pnr_handle_read(struct pnr_xdr *in, struct pnr_handle *ret);
bool pnr_handle_equal(const struct pnr_handle *a, const struct pnr_handle *b);

/* pnr_rpc() for a procedure whose results open with a status, which it returns. */
int pnr_nfs_call(struct pnr_link *link, struct pnr_rpc_call call, struct pnr_xdr *results,
		 struct pnr_error *err);
