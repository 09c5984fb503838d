/* What the files of add --all-nodes share. */
#pragma once

#include "cluster/definition.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"

#define QUESTION_MS 60000

/* The three lists have the same members, in the same order. */
struct cluster_add {
	const struct pnr_ctx *ctx;
	const struct pnr_request *request;
	bool require_all;
	struct pnr_node node;
	struct pnr_definitions definitions;
	const struct pnr_definition *definition; /* as it was at the start; may be NULL */
	struct pnr_remote_commands survey, adds, commands;
	json_object *model; /* the storage as one member has it, for those that lack it */
	size_t leader;	    /* the member that registers */
	bool is_defined;    /* at the end */
};

static inline void run(struct cluster_add *cluster_add, struct pnr_remote_commands *remotes,
		       int64_t milliseconds)
{
	pnr_remotes_run(cluster_add->ctx, remotes,
			pnr_ctx_deadline(cluster_add->ctx, 0) + milliseconds);
}

/* proof.c */
int prove_same_files(struct cluster_add *cluster_add, struct pnr_error *err);

/* outcome.c */
/* Gives the cluster a definition from what the nodes now have. */
int publish_definition(struct cluster_add *cluster_add, struct pnr_error *err);
/* Puts every node back as the survey found it. */
void roll_back(struct cluster_add *cluster_add);
