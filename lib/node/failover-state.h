/* What a storage's keeper has last seen of its addresses, and what that means for its health. */
#pragma once

#include "base/json.h"
#include "node/health.h"

/* The states of an address. Programs compare these names, so none may change or go. */
#define PNR_ADDRESS_ACTIVE "active"
#define PNR_ADDRESS_READY "ready"
#define PNR_ADDRESS_CHECKING "checking" /* only before the first verdict */
#define PNR_ADDRESS_UNPROVEN "unproven"
#define PNR_ADDRESS_UNSAFE "unsafe"
#define PNR_ADDRESS_DOWN "down"
#define PNR_ADDRESS_UNKNOWN "unknown" /* nothing watches it */

/* Sets "addresses", "moves", "last_move", "pinned" and "away" in @report. @mount may be NULL. */
void pnr_failover_describe(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
			   const struct pnr_mount *mount, json_object *report);
/* Sets "takeover" and "false_alarms". */
void pnr_hold_describe(const struct pnr_ctx *ctx, const char *id, const struct pnr_mount *mount,
		       json_object *report);
/* "moved from A to B because ...", for such a "last_move", until the end of the enclosing block. */
#define PNR_MOVE_TEXT(move) pnr_move_text(move, (char[256]){ 0 })
const char *pnr_move_text(json_object *move, char buffer[256]);

/* PNR_FAULT_NONE if every address could be used, or if there is only one. */
struct pnr_health pnr_failover_health(const struct pnr_ctx *ctx, const struct pnr_share *share);
/* Whether a report exists, and has not been renewed for too long. */
bool pnr_failover_state_is_stale(const struct pnr_ctx *ctx, const char *id);
