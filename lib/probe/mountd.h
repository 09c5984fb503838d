/* Asks rpcbind and MOUNT, over TCP. libnfs does it, and so it happens in a confined child. */
#pragma once

#include "base/worker.h"
#include "probe/folder.h"

#define PNR_MAX_EXPORTS 20000
#define PNR_CLIENTS_MAX 4096
/* Of all the paths and clients in one list. */
#define PNR_MAX_NAME_BYTES (4 << 20)

/* Why a list lacks something. A set of these is or-ed together. */
enum pnr_truncation {
	PNR_TRUNCATED_TIME = 1 << 0,
	PNR_TRUNCATED_EXPORTS = 1 << 1,
	PNR_TRUNCATED_ENTRIES = 1 << 2,
	PNR_TRUNCATED_DEPTH = 1 << 3,
	PNR_TRUNCATED_NAMES = 1 << 4,
	PNR_TRUNCATED_FAULT = 1 << 5,
	PNR_TRUNCATED_PRIVILEGE = 1 << 6,
};

/* What MOUNT said to a request for one path. */
struct pnr_grant {
	enum pnr_access access;
	struct pnr_handle handle;
};

struct pnr_listed {
	char *path;
	char *clients; /* joined by commas; "" for everyone */
	struct pnr_grant grant;
	size_t position; /* in the server's own order */
};

/* Start from { 0 }. */
struct pnr_listing {
	struct pnr_listed *items;
	size_t count;
	size_t name_bytes;
	bool answered;
	unsigned truncations;
	struct pnr_grant asked; /* for the one path of the request, if it had one */
};

/* Trusts nothing. Sorts by path, and keeps the last of a path that is repeated. */
bool pnr_listing_read(struct pnr_xdr in, struct pnr_listing *ret);
void pnr_drop_listing(struct pnr_listing *listing);

/* These need the order that pnr_listing_read() gives. They return NULL if there is none. */
const struct pnr_listed *pnr_listing_find(const struct pnr_listing *listing, const char *path);
/* The nearest export above @path. */
const struct pnr_listed *pnr_listing_above(const struct pnr_listing *listing, const char *path);

struct pnr_mountd_request {
	char address[INET6_ADDRSTRLEN];
	pnr_deadline deadline;
	/* Each handle that is fetched is given back at once, so the server remembers no mount. */
	bool all_handles;
	char path[PNR_EXPORT_MAX + 1]; /* optional: fetch the handle of this folder */
};

int pnr_mountd_start(struct pnr_worker *worker, struct pnr_mountd_request request,
		     struct pnr_error *err);
/* @address and @deadline are the request's. A failure may still leave the one handle in @ret. */
int pnr_mountd_finish(struct pnr_worker *worker, const char *address, pnr_deadline deadline,
		      struct pnr_listing *ret, struct pnr_error *err);
