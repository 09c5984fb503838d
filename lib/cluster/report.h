/* What each node tells the cluster about its storages. pve-nfs-rdma-formats(5) has the format. */
#pragma once

#include "base/json.h"
#include "node/node.h"

#define PNR_REPORT_PATH "/etc/pve/nodes/%s/pve-nfs-rdma.json"

/*
 * An object with each node's report under its name. For an unusable one, a string says why. One
 * that an earlier installation of that name has written is left out.
 */
int pnr_reports_read(const struct pnr_node *node, json_object **ret, struct pnr_error *err);
/* Deletes those of nodes that have left the cluster, whose names a new machine may get. */
int pnr_reports_prune(const struct pnr_node *node, struct pnr_error *err);
/* This node's alone, or NULL. */
int pnr_report_read(const struct pnr_node *node, json_object **ret, struct pnr_error *err);

/* Joins by ", " the members other than @known whose @reports do not show the plugin. */
void pnr_reports_lacking_plugin(const struct pnr_node *node, json_object *reports,
				const char *known, struct pnr_text *ret);
/* The storage @id as the node @name has it in fstab. False if its report does not say. */
bool pnr_reported_mount(json_object *reports, const char *name, const char *id,
			struct pnr_storage *ret);

/*
 * Puts @mount into this node's report at once, or with NULL takes the storage @id out of it. A
 * definition that is made from the reports then does not depend on sync's next round.
 */
void pnr_report_note_mount(const struct pnr_node *node, const char *id,
			   const struct pnr_storage *mount);

/* A report without storages yet. */
json_object *pnr_report_new(void);
/* Notes which installation of this node has made @report. */
void pnr_report_sign(const struct pnr_node *node, json_object *report);
int pnr_report_write(const struct pnr_node *node, json_object *report, struct pnr_error *err);

/* What @report, which may be NULL, says about the storage @id. */
static inline json_object *pnr_report_storage(json_object *report, const char *id)
{
	return pnr_json_get(pnr_json_get(report, "storages"), id);
}
