/* Holds a guest's start, or a backup job, until the storages that it needs can be used. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

#define PNR_HOOK_DEFAULT_WAIT 120 /* seconds */
#define PNR_HOOK_MAX_WAIT 86400

/* These two join into @ids, by commas, those of our storages that are needed; others are not. */
int pnr_needs_of_guest(const struct pnr_ctx *ctx, unsigned vmid, struct pnr_text *ids,
		       struct pnr_error *err);
/* For a backup to the storage @id, or else to the folder @path. */
int pnr_needs_of_backup(const struct pnr_ctx *ctx, const char *id, const char *path,
			struct pnr_text *ids, struct pnr_error *err);

/* Looks at least once. Fails with the code "storage-unusable", and the cause. */
int pnr_await_storage(const struct pnr_ctx *ctx, const char *id, pnr_deadline deadline,
		      struct pnr_error *err);

/*
 * Installs the snippet that runs the hook with *@wait seconds, or removes it if @wait is NULL.
 * Gives {ok, changed, dry_run, volume, file} and any wait. Someone else's file is left alone, and
 * so is a snippet that a guest or vzdump.conf still names.
 */
int pnr_snippet_change(const struct pnr_ctx *ctx, const char *storage, const unsigned *wait,
		       bool dry_run, json_object **ret, struct pnr_error *err);
