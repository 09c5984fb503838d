/* The definitions in /etc/pve. pve-nfs-rdma-formats(5) has their format. */
#pragma once

#include "base/index.h"
#include "cluster/definition.h"

#define PNR_DEFINITIONS "/etc/pve/pve-nfs-rdma"
#define PNR_DEFINITION_PATH PNR_DEFINITIONS "/%s.json"
#define PNR_CLUSTER_LOCK "pve-nfs-rdma"
#define PNR_LEFT_OUT "left-out"

/* Fills in all but the ID of an empty @definition. */
void pnr_definition_parse(const struct pnr_text *text, struct pnr_definition *definition);
/* NULL if it needs no file. */
json_object *pnr_definition_json(const struct pnr_definition *definition);
/* Fails if it cannot be read, or is damaged. */
int pnr_definition_read(const struct pnr_ctx *ctx, const char *id, struct pnr_definition *ret,
			struct pnr_error *err);

/* Sorted by ID. Start from { 0 }. */
struct pnr_definitions {
	struct pnr_definition *items;
	size_t count;
	struct pnr_index by_id;
};

/* A node that cannot read /etc/pve has none. */
int pnr_definitions_read(const struct pnr_node *node, struct pnr_definitions *ret,
			 struct pnr_error *err);
void pnr_drop_definitions(struct pnr_definitions *definitions);
/* An empty one if there is no such file. */
const struct pnr_definition *pnr_definitions_find(const struct pnr_definitions *definitions,
						  const char *id);

/* It need not raise the revision, unless the nodes are to try the same settings again. */
typedef int pnr_definition_change_fn(struct pnr_definition *definition, const void *data,
				     struct pnr_error *err);

/*
 * Takes the cluster's lock for definitions, reads this one again, and writes what @change makes of
 * it. A damaged one is never overwritten.
 */
int pnr_definition_update(const struct pnr_ctx *ctx, const char *id,
			  pnr_definition_change_fn *change, const void *data,
			  struct pnr_error *err);
/* pnr_definition_end() in that way. */
int pnr_definition_remove(const struct pnr_ctx *ctx, const char *id,
			  const struct pnr_members *members, struct pnr_error *err);
/* Puts @former back, as a new revision. */
int pnr_definition_restore(const struct pnr_ctx *ctx, const char *id,
			   const struct pnr_definition *former, struct pnr_error *err);
