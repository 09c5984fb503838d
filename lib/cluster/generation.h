/* The cluster's record of each storage's generation. pve-nfs-rdma-formats(5) has the format. */
#pragma once

#include "cluster/definition-file.h"
#include "node/marker.h"
#include "node/trust.h"

#define PNR_GENERATION_PATH PNR_DEFINITIONS "/%s.generation"

/* Whether the nodes must all see the same data of a storage with this @stanza, which may be NULL.
 */
bool pnr_generation_applies(const struct pnr_node *node, const struct pnr_stanza *stanza);

/* A file that is missing or damaged gives none; the nodes then write back what they remember. */
int pnr_generation_read(const struct pnr_ctx *ctx, const char *id, struct pnr_generation *ret,
			struct pnr_error *err);
/* An object with that of each storage under its ID, for pnr_generation_parse(). */
int pnr_generations_read(const struct pnr_ctx *ctx, json_object **ret, struct pnr_error *err);
/* The one that holds on this node: the @cluster's, unless it remembers a higher one. */
struct pnr_generation pnr_generation_in_force(const struct pnr_node *node,
					      const struct pnr_trust *trust,
					      const struct pnr_generation *cluster);
/* Whether no other node has a say in its data. */
static inline bool pnr_node_is_alone(const struct pnr_node *node, const struct pnr_stanza *stanza)
{
	return node->members.count < 2 || !pnr_generation_applies(node, stanza);
}

/* Whether it was so when it last compared, and what it brings along is not the @cluster's. */
bool pnr_node_has_joined(const struct pnr_node *node, const struct pnr_trust *trust,
			 const struct pnr_generation *cluster);

/*
 * Stores @generation in the place of @former, or of an older one. Returns 1, or 0 if another node
 * has been quicker; @generation is then that node's.
 */
int pnr_generation_publish(const struct pnr_ctx *ctx, const char *id,
			   const struct pnr_generation *former, struct pnr_generation *generation,
			   struct pnr_error *err);
/* The same, but it first gives @generation a new name, and writes that into the @marker. */
int pnr_generation_start(const struct pnr_ctx *ctx, const struct pnr_marker *marker,
			 const struct pnr_generation *former, struct pnr_generation *generation,
			 struct pnr_error *err);
int pnr_generation_remove(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err);
