/* A storage.cfg as an ordinary file, outside pmxcfs. */
#pragma once

#include "base/ctx.h"
#include "pve-config/config.h"

/* How long a writer waits for the others. PVE gives up after 10 s, which a busy cluster can take.
 */
#define PNR_CONFIG_WAIT_MS 30000

/* Gives the new text for @config, as it was just read. It may be called more than once. */
typedef int pnr_config_change_fn(const struct pnr_config *config, void *data, struct pnr_text *ret,
				 struct pnr_error *err);

/* Reads @path into @text and parses it. A missing file is an empty one. */
int pnr_config_load_file(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
			 struct pnr_text *text, struct pnr_config *ret, struct pnr_error *err);
/* Reads @path into @before, and has @change make @after. Returns 1 if they differ and 0 if not. */
int pnr_config_prepare(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
		       pnr_config_change_fn *change, void *data, struct pnr_text *before,
		       struct pnr_text *after, struct pnr_error *err);
/*
 * Replaces @path, which is no symbolic link or lies under a root, with what @change gives, and
 * starts again if someone else saved it meanwhile. Returns 1 if it wrote and 0 if nothing changed.
 */
int pnr_config_update_file(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
			   pnr_config_change_fn *change, void *data, struct pnr_error *err);
