/* A node that is cut off from a storage gives its HA guests to nodes that are not. */
#pragma once

#include "ha/decide.h"

struct pnr_handover {
	const struct pnr_ctx *ctx;
	const struct pnr_storage *storage;
	enum pnr_occasion {
		PNR_CUT_OFF_RUNNING, /* the guests run here, so the storage is abandoned first */
		PNR_CUT_OFF_AT_BOOT,
		PNR_HANDOVER_BEGUN, /* see pnr_handover_is_begun() */
	} occasion;
	pnr_deadline since;    /* this node has been cut off alone from then on at most; or 0 */
	bool was_down_for_all; /* so the time starts anew when another node answers */
};

/* What speaks against abandoning the storage now, as far as this node can tell at once. */
struct pnr_objection pnr_handover_judge_cut(struct pnr_handover *handover);
/*
 * Asks the other nodes, decides, and acts. It waits, so it is for a child, which may be killed at
 * any point. Returns 0 if it has acted; else pnr_handover_describe() says why not.
 */
int pnr_handover_run(struct pnr_handover *handover);
/* Whether a run has decided to act, and guests may still be waiting for the rest. */
bool pnr_handover_is_begun(const struct pnr_ctx *ctx, const char *id);

/* The rest is for the keeper while no run is under way. */

/* Says why the guests stay. It may be "". */
void pnr_handover_note(const struct pnr_ctx *ctx, const char *id, const char *objection);
/* What has been done since the last call, in words; false if nothing. */
bool pnr_handover_take_news(const struct pnr_ctx *ctx, const char *id, struct pnr_text *ret);
/* Sets "handover" in a storage's @report. */
void pnr_handover_describe(const struct pnr_ctx *ctx, const char *id, json_object *report);
