/* --all-nodes for the commands that only look. */
#pragma once

#include "cmd/cli/cli.h"

static inline bool cli_names_nodes(const struct cli_call *call)
{
	return cli_value(call, "all-nodes") || cli_value(call, "nodes");
}

/*
 * Runs the same command line on every member within --nodes, or else within the nodes of the one
 * storage that it names. @print_text prints one node's result. Returns the exit status.
 */
int cli_on_all_nodes(const struct cli_call *call, void (*print_text)(json_object *result));
