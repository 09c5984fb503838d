/* Commands on every member. They run the program again on this node, so no library can. */
#pragma once

#include "change/request.h"
#include "cluster/remote.h"
#include "cmd/cli/cli.h"

#define PNR_ALL_NODES_MS (15 * 60 * 1000)

static inline bool cli_names_nodes(const struct cli_call *call)
{
	return cli_value(call, "all-nodes") || cli_value(call, "nodes");
}

/*
 * Runs the same command line on every member within --nodes, or else within the nodes of the one
 * storage that it names. @print_text prints one node's result. Returns as a run() does.
 */
int cli_on_all_nodes(const struct cli_call *call, void (*print_text)(json_object *result),
		     struct pnr_error *err);

/*
 * These two fill in @result, with a row for each node, also when they fail. With @require_all, a
 * member that is absent is a failure.
 */
int pnr_add_on_all_nodes(const struct pnr_ctx *ctx, const struct pnr_request *request,
			 bool require_all, json_object *result, struct pnr_error *err);
int pnr_remove_on_all_nodes(const struct pnr_ctx *ctx, struct pnr_request *request,
			    json_object *result, struct pnr_error *err);

/* Fails unless the cluster's files can be read. */
int pnr_all_nodes_observe(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err);
/* Fails with the error of the first member that was there to run its remote command, and failed. */
int pnr_all_nodes_check(const struct pnr_remote_commands *remotes, struct pnr_error *err);
/* Each absent member gets @later, what must happen there once it is back, in its remedy. */
void pnr_all_nodes_report(const struct pnr_request *request, struct pnr_remote_commands *remotes,
			  const char *later, json_object *result);
