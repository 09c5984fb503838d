/* /etc/pve: its state, its lock, and storage.cfg in it. */
#pragma once

#include "base/ctx.h"
#include "pve-config/edit.h"
#include "pve-config/file.h"

#define PNR_CONFIG_PATH "/etc/pve/storage.cfg"

struct pnr_pmxcfs {
	bool installed; /* false only if there is no /etc/pve at all */
	bool quorate;
	bool is_image; /* a plain folder under a root */
};

/* Fails with the code "no-pmxcfs" unless it is mounted and answers. @ret is set all the same. */
int pnr_pmxcfs_state(const struct pnr_ctx *ctx, struct pnr_pmxcfs *ret, struct pnr_error *err);
/* Fail with the code "no-pmxcfs", or "no-quorum". Under a root, a plain folder passes both. */
int pnr_pmxcfs_check_mounted(const struct pnr_ctx *ctx, struct pnr_error *err);
int pnr_pmxcfs_check_writable(const struct pnr_ctx *ctx, struct pnr_error *err);

/* From dpkg's records under the root. PNR_PVE_NEWEST where PVE is not installed. */
pnr_pve_version pnr_pve_installed(const struct pnr_ctx *ctx);
/* Reads "9.0.5", or just "8", and ignores what Debian may add around it. */
bool pnr_pve_version_parse(const char *text, pnr_pve_version *ret);

/* Reads storage.cfg into @text and parses it. A missing file is an empty one. */
int pnr_config_load(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_config *ret,
		    struct pnr_error *err);

/*
 * Takes PVE's cluster lock, reads the file again, and writes what @change gives unless that is the
 * same. Returns 1 if it wrote and 0 if not. No signal that can be blocked leaves the lock behind.
 */
int pnr_config_update(const struct pnr_ctx *ctx, pnr_config_change_fn *change, void *data,
		      struct pnr_error *err);
