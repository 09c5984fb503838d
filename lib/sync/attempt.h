/* This node's attempts to follow a definition. A failure is remembered until the next boot. */
#pragma once

#include "sync/standing.h"

/* Whether the last attempt at this revision of @definition failed. @due is when to try again. */
bool pnr_attempt_has_failed(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
			    struct pnr_error *why, pnr_deadline *due);
/* Takes the standing's action, and remembers how that went. */
void pnr_attempt(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		 const struct pnr_standing *standing);
