/*
 * add and remove on every member. Only the command may call these, since they run it again on this
 * node. They fill in @result, with a row for each node, also when they fail.
 */
#pragma once

#include "change/request.h"
#include "cluster/remote.h"

#define PNR_ALL_NODES_MS (15 * 60 * 1000)

/* With @require_all, a member that is absent is a failure. */
int pnr_add_on_all_nodes(const struct pnr_ctx *ctx, const struct pnr_request *request,
			 bool require_all, json_object *result, struct pnr_error *err);
int pnr_remove_on_all_nodes(const struct pnr_ctx *ctx, struct pnr_request *request,
			    json_object *result, struct pnr_error *err);

/* What those two share. */

/* Fails unless the cluster's files can be read. */
int pnr_all_nodes_observe(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err);
/* Fails with the error of the first member that was there to run its remote command, and failed. */
int pnr_all_nodes_check(const struct pnr_remote_commands *remotes, struct pnr_error *err);
/* Each absent member gets @later, what must happen there once it is back, in its remedy. */
void pnr_all_nodes_report(const struct pnr_request *request, struct pnr_remote_commands *remotes,
			  const char *later, json_object *result);
