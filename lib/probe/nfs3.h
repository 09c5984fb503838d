/* The few NFSv3 calls (RFC 1813) that describe an export. Its handle comes from MOUNT. */
#pragma once

#include "probe/folder.h"

/* A refusal is no failure: it shows in @ret's access. */
int pnr_nfs3_look(struct pnr_link *link, const struct pnr_handle *handle, struct pnr_folder *ret,
		  struct pnr_error *err);
/* Fetches up to @bytes of a folder's entries for the size of the reply, and reads none of them. */
int pnr_nfs3_fetch_bulk(struct pnr_link *link, const struct pnr_handle *handle, size_t bytes,
			struct pnr_error *err);
