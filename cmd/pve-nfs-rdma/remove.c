#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/commands.h"

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;

	if (cli_value(call, "all-nodes") && cli_value(call, "this-node"))
		return cli_usage_error(call, "--all-nodes and --this-node exclude each other", err);

	int r = change_request(call, call->arguments[0], NULL, &request, err);

	if (r == 0 && cli_value(call, "all-nodes"))
		r = pnr_remove_on_all_nodes(call->ctx, request, *ret = json_object_new_object(),
					    err);
	else if (r == 0)
		r = pnr_remove_report(call->ctx, request, ret, err);
	return change_finish(call, r, *ret, err);
}

static const struct cli_option options[] = {
	{ "dry-run", NULL, "show the steps, and change nothing" },
	{ "all-nodes", NULL, "remove the storage from every node, and then from Proxmox VE" },
	{ "this-node", NULL, "remove the storage from this node only, and keep it in Proxmox VE" },
	{ "root", "DIR", "only edit the files under DIR, for example in a system image" },
	{ 0 },
};

const struct cli_command cmd_remove = {
	.name = "remove",
	.arguments = "ID",
	.summary = "Remove a storage; the data on the server stays",
	.details = "In a cluster, give --all-nodes or --this-node.",
	.options = options,
	.hints =
		(const struct cli_hint[]){
			{ "force,f,yes,y", "remove never asks for confirmation, and never removes "
					   "a storage that is in use" },
			{ "nodes,node", "run it with --this-node on each of those nodes" },
			{ 0 },
		},
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast --all-nodes",
	.run = run,
};
