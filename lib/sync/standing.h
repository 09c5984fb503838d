/* How this node stands to the definition of a storage, and what it must do about that. */
#pragma once

#include "cluster/definition-file.h"

enum pnr_sync_action {
	PNR_SYNC_NOTHING,
	PNR_SYNC_ADD,
	PNR_SYNC_REMOUNT,
	PNR_SYNC_REMOVE,
};

/* Start from { 0 }. */
struct pnr_standing {
	const char
		*sync; /* "applied", "pending", "left-out", "not-used"; NULL without a definition */
	enum pnr_sync_action action;
	json_object *details;	  /* what is not as it should be, a sentence each */
	struct pnr_text detail;	  /* those, joined */
	struct pnr_text together; /* the IDs to remount at once, joined by commas */
	bool is_settling;	  /* the keeper is about to say more */
	struct pnr_error refusal; /* has a code if the node must not follow by itself */
	json_object *guests;	  /* the VMIDs that keep them from that */
};

/* One look at the node and the cluster's definitions. Start from { 0 }, and do not move it. */
struct pnr_sync_view {
	struct pnr_node node;
	struct pnr_definitions definitions;
	json_object *generations;
};

int pnr_sync_view_read(const struct pnr_ctx *ctx, struct pnr_sync_view *view,
		       struct pnr_error *err);
void pnr_drop_sync_view(struct pnr_sync_view *view);

/* Changes nothing, and touches no share. */
void pnr_standing_find(struct pnr_sync_view *view, const struct pnr_definition *definition,
		       struct pnr_standing *ret);
void pnr_drop_standing(struct pnr_standing *standing);
