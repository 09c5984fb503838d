/* The guests and backup jobs that refer to a storage. */
#pragma once

#include "base/ctx.h"
#include "pve-config/volumes.h"

struct pnr_guest {
	unsigned vmid;
	bool container;
	char node[65];
	bool running; /* on this node, where a guest that migrates in runs before it belongs */
	bool locked;
	bool on_boot;
};

/* Sorted by VMID. Start from { 0 }. */
struct pnr_guests {
	struct pnr_guest *items;
	size_t count;
};

/* The guests of the whole cluster whose configuration, snapshots included, names @id or @path. */
int pnr_guests_using(const struct pnr_ctx *ctx, const char *id, const char *path,
		     struct pnr_guests *ret, struct pnr_error *err);
void pnr_drop_guests(struct pnr_guests *guests);

/* What one guest refers to, on whichever node it is. Fails with -ENOENT and "no-guest". */
int pnr_guest_volumes(const struct pnr_ctx *ctx, unsigned vmid, struct pnr_guest_config *ret,
		      struct pnr_error *err);

/* Joins into @ret, by ", ", a description of each backup job or default that names @id. */
int pnr_backup_jobs_using(const struct pnr_ctx *ctx, const char *id, struct pnr_text *ret,
			  struct pnr_error *err);
