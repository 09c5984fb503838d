/* Notes that last until the next boot. Each is a hint: everything works without it. */
#pragma once

#include "base/ctx.h"
#include "base/json.h"

#define PNR_RUNTIME_FOLDER "/run/pve-nfs-rdma"

#define PNR_NOTE_MOUNT "mount"	 /* how the share was mounted */
#define PNR_NOTE_KEEPER "keeper" /* what the keeper last saw */

/* NULL if there is none. */
json_object *pnr_note_load(const struct pnr_ctx *ctx, const char *id, const char *kind);
void pnr_note_save(const struct pnr_ctx *ctx, const char *id, const char *kind, json_object *note);
void pnr_notes_forget(const struct pnr_ctx *ctx, const char *id);
