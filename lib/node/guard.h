/* The guard link, through which Proxmox VE finds a storage's mount point, or does not. */
#pragma once

#include "base/ctx.h"
#include "base/storage.h"

/* For where a storage lies beneath its mount point, such as "/pve"; as a rule, "". */
#define PNR_BASE_SIZE 512

enum pnr_guard_state {
	PNR_GUARD_MISSING,
	PNR_GUARD_WITHDRAWN,
	PNR_GUARD_IN_PLACE,
};

/* @target, which may be NULL, gets the mount point or "". */
enum pnr_guard_state pnr_guard_read(const struct pnr_ctx *ctx, const char *id,
				    char target[PATH_MAX]);

/*
 * Each of these does nothing if there is nothing to do. On a read-only root, withdrawing mounts a
 * link that leads nowhere over the guard link.
 */
int pnr_guard_place(const struct pnr_ctx *ctx, const char *id, const char *path,
		    struct pnr_error *err);
int pnr_guard_withdraw(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
int pnr_guard_restore(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
int pnr_guard_remove(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);

/*
 * Withdraws the link because the mount may show other data. Until it is unbarred, neither placing
 * nor restoring puts it back, whoever asks, and that outlasts a boot.
 */
void pnr_guard_bar(const struct pnr_ctx *ctx, const char *id);
void pnr_guard_unbar(const struct pnr_ctx *ctx, const char *id);
bool pnr_guard_is_barred(const struct pnr_ctx *ctx, const char *id);

/*
 * Whether this node has ever seen the marker: only a share that had one can have lost it. @base,
 * which may be NULL, gets the directory that it lay in, so that the keeper needs no /etc/pve.
 */
bool pnr_guard_knows_marker(const struct pnr_ctx *ctx, const char *id, char base[PNR_BASE_SIZE]);
/* A NULL @base forgets it. */
void pnr_guard_record_marker(const struct pnr_ctx *ctx, const char *id, const char *base);

/* Whether this node has ever seen the storage in storage.cfg. */
bool pnr_guard_was_registered(const struct pnr_ctx *ctx, const char *id);
int pnr_guard_record_registered(const struct pnr_ctx *ctx, const char *id, bool registered,
				struct pnr_error *err);

/* What pnr_guard_remove() takes with the link, for whoever may have to undo that. */
struct pnr_guard_records {
	bool knows_marker, was_registered, is_barred;
	char base[PNR_BASE_SIZE];
};

struct pnr_guard_records pnr_guard_records_read(const struct pnr_ctx *ctx, const char *id);
void pnr_guard_records_restore(const struct pnr_ctx *ctx, const char *id,
			       const struct pnr_guard_records *records);
