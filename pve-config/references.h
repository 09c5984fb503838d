/* Where Proxmox VE names a storage or a path outside its guests: backups, and directory mappings.
 */
#pragma once

#include "base/ctx.h"
#include "base/storage.h"
#include "pve-config/members.h"

struct pnr_reference {
	char by[256];			 /* "backup job nightly"; safe to print */
	char target[PNR_EXPORT_MAX + 1]; /* a storage's ID, or a path */
	char mapping[128];		 /* the name under which VMs use that path, or "" */
	char node[PNR_NODE_NAME_SIZE];	 /* "" for every node */
};

/* In the files' order. Start from { 0 }. */
struct pnr_references {
	struct pnr_reference *items;
	size_t count;
};

int pnr_references_read(const struct pnr_ctx *ctx, struct pnr_references *ret,
			struct pnr_error *err);
void pnr_drop_references(struct pnr_references *references);
