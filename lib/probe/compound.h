/* NFSv4's COMPOUND (RFC 7530), and the session that it needs from version 4.1 on (RFC 8881). */
#pragma once

#include "probe/folder.h"

enum pnr_operation {
	PNR_OP_ACCESS = 3,
	PNR_OP_COMMIT = 5,
	PNR_OP_GETATTR = 9,
	PNR_OP_GETFH = 10,
	PNR_OP_LOOKUP = 15,
	PNR_OP_PUTFH = 22,
	PNR_OP_PUTROOTFH = 24,
	PNR_OP_READDIR = 26,
	PNR_OP_SETATTR = 34,
	PNR_OP_WRITE = 38,
	PNR_OP_EXCHANGE_ID = 42,
	PNR_OP_CREATE_SESSION = 43,
	PNR_OP_DESTROY_SESSION = 44,
	PNR_OP_SEQUENCE = 53,
	PNR_OP_DESTROY_CLIENTID = 57,
};

/* Start from { 0 }. */
struct pnr_nfs4 {
	struct pnr_link *link;
	unsigned minor;
	unsigned max_operations; /* in one compound, beside SEQUENCE */
	bool has_client, has_session;
	bool ontap;		     /* known only with a session */
	uint64_t owner, minor_owner; /* likewise; the first is a hash, and covers the scope too */
	uint64_t client;
	unsigned char session[16];
	uint32_t sequence;
};

/* Start from { 0 }. An operation's arguments are appended to @bytes after pnr_compound_add(). */
struct pnr_compound {
	struct pnr_text bytes;
	unsigned count;
	size_t reply_limit; /* 0: it is small */
};

/* Returns 1 if the server has that minor version, 0 if not, or a negative errno. */
int pnr_nfs4_has_version(struct pnr_link *link, enum pnr_nfs_version version,
			 struct pnr_error *err);
/* A session is opened under an identity that is new each time, and so never the kernel's. */
int pnr_nfs4_open(struct pnr_nfs4 *nfs4, struct pnr_link *link, enum pnr_nfs_version version,
		  struct pnr_error *err);
/*
 * Takes a session up on @link, also after a call that got no reply, and renews its lease. Returns
 * as pnr_compound_run(). PNR_NFS_DELAY means that the server still works on that call.
 */
int pnr_nfs4_resume(struct pnr_nfs4 *nfs4, struct pnr_link *link, struct pnr_error *err);
/* Ends the session. If the link is broken, the server does that when the lease runs out. */
void pnr_drop_nfs4(struct pnr_nfs4 *nfs4);

/* Returns @compound's bytes. */
struct pnr_text *pnr_compound_add(struct pnr_compound *compound, enum pnr_operation operation);
/* Returns the compound's status or a negative errno. After OK, @results is at the first result. */
int pnr_compound_run(struct pnr_nfs4 *nfs4, const struct pnr_compound *compound,
		     struct pnr_xdr *results, struct pnr_error *err);
/* Steps over the head of a result, which must be a success of @operation. */
void pnr_compound_expect(struct pnr_xdr *results, enum pnr_operation operation);
void pnr_drop_compound(struct pnr_compound *compound);
