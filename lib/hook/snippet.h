/* Proxmox VE runs a guest's hook only from a storage's snippets; this one calls our program. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

#define PNR_SNIPPET_NAME "pve-nfs-rdma-hook"

/* Gives {ok, changed, dry_run, volume, file, wait}. Someone else's file is left alone. */
int pnr_snippet_install(const struct pnr_ctx *ctx, const char *storage, unsigned wait_seconds,
			bool dry_run, json_object **ret, struct pnr_error *err);
/* Gives the same without wait. Refuses while a guest or vzdump.conf names the snippet. */
int pnr_snippet_remove(const struct pnr_ctx *ctx, const char *storage, bool dry_run,
		       json_object **ret, struct pnr_error *err);
