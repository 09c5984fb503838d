/* Between the files of this directory. */
#pragma once

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/definition-file.h"
#include "cluster/report.h"
#include "node/keeper-state.h"
#include "node/stanza.h"

enum pnr_sync_action {
	PNR_SYNC_NOTHING,
	PNR_SYNC_ADD,
	PNR_SYNC_REMOUNT,
	PNR_SYNC_REMOVE,
};

/* How this node stands to a definition. Start from { 0 }. */
struct pnr_standing {
	const char *sync; /* "applied", "pending", "left-out" or "not-used"; NULL if undefined */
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

/* standing.c */
int pnr_sync_view_read(const struct pnr_ctx *ctx, struct pnr_sync_view *view,
		       struct pnr_error *err);
void pnr_drop_sync_view(struct pnr_sync_view *view);
/* Changes nothing, and touches no share. */
void pnr_standing_find(struct pnr_sync_view *view, const struct pnr_definition *definition,
		       struct pnr_standing *ret);
void pnr_drop_standing(struct pnr_standing *standing);

/* attempt.c */
/* Whether the last attempt at this revision of @definition failed. @due is when to try again. */
bool pnr_attempt_has_failed(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
			    struct pnr_error *why, pnr_deadline *due);
/* Forgets the failure at any other revision, for those who ask pnr_sync_has_failed(). */
void pnr_attempt_forget_outdated(const struct pnr_ctx *ctx,
				 const struct pnr_definition *definition);
/* Takes the standing's action, and remembers how that went. */
void pnr_attempt(const struct pnr_ctx *ctx, const struct pnr_definition *definition,
		 const struct pnr_standing *standing);

/* entries.c */
/*
 * Puts back each erased stanza of our own type, and has the others show their definition's
 * settings. Returns whether it has changed anything; @err is set if any has failed.
 */
bool pnr_entries_mend(const struct pnr_sync_view *view, struct pnr_error *err);
/* Copies each stanza that has changed into its definition. */
void pnr_entries_keep(const struct pnr_sync_view *view);
/* Defines each storage of Proxmox VE that lacks that, which changes no mount. True if it has. */
bool pnr_sync_migrate(const struct pnr_sync_view *view);

/* own-report.c */
/* @last, the report that the cluster has, may be NULL. */
json_object *pnr_own_report(struct pnr_sync_view *view, json_object *last);
/* Renews only what the keepers say, for while a change is half done. */
void pnr_own_report_renew(const struct pnr_node *node, json_object *report);
