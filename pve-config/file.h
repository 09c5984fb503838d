/* Reads and replaces storage.cfg: the cluster's, or an ordinary file. */
#pragma once

#include "pve-config/edit.h"
#include "pve-config/pmxcfs.h"

#define PNR_CONFIG_PATH "/etc/pve/storage.cfg"

/* From dpkg's records under the root. PNR_PVE_NEWEST where PVE is not installed. */
pnr_pve_version pnr_pve_installed(const struct pnr_ctx *ctx);
/* Reads "9.0.5", or just "8", and ignores what Debian may add around it. */
bool pnr_pve_version_parse(const char *text, pnr_pve_version *ret);

/* Gives the new text for @config, as it was just read. It may be called more than once. */
typedef int pnr_config_change_fn(const struct pnr_config *config, void *data, struct pnr_text *ret,
				 struct pnr_error *err);

/* Reads @path into @text and parses it. A missing file is an empty one. */
int pnr_config_load_file(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
			 struct pnr_text *text, struct pnr_config *ret, struct pnr_error *err);
/* The same for the cluster's file. */
int pnr_config_load(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_config *ret,
		    struct pnr_error *err);

/*
 * Replaces @path, which is no symbolic link or lies under a root, with what @change gives, and
 * starts again if someone else saved it meanwhile. Returns 1 if it wrote and 0 if nothing changed.
 */
int pnr_config_update_file(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
			   pnr_config_change_fn *change, void *data, struct pnr_error *err);

/*
 * Takes PVE's cluster lock, reads the file again, and writes what @change gives unless that is the
 * same. Returns 1 if it wrote and 0 if not. No signal that can be blocked leaves the lock behind.
 */
int pnr_config_update(const struct pnr_ctx *ctx, pnr_config_change_fn *change, void *data,
		      struct pnr_error *err);
