#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/change.h"
#include "cmd/pve-nfs-rdma/commands.h"

static int run(struct cli_call *call)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;
	PNR_AUTO(json) json_object *result = NULL;
	struct pnr_error err;
	int r = change_request(call, &request, &err);

	if (r == 0 && cli_value(call, "all-nodes"))
		r = pnr_add_on_all_nodes(call->ctx, request, result = json_object_new_object(),
					 &err);
	else if (r == 0)
		r = pnr_add_report(call->ctx, request, &result, &err);
	return change_finish(call, r, result, &err);
}

static const struct cli_option options[] = {
#define FLAG(constant, flag, placeholder, help, kind) { flag, placeholder, help },
#include "change/flags.def"
	{ "all-nodes", NULL, "prepare every node of the cluster, then add it to Proxmox VE" },
	{ "root", "DIR", "edit the files under DIR; touch no server, mount or systemd" },
	{ 0 },
};

const struct cli_command cmd_add = {
	.name = "add",
	.arguments = "ID [SERVER:/EXPORT]",
	.summary = "Probe, write, mount, verify and register a storage; safe to repeat",
	.details = "The source may be left out where the node has the storage already. A setting "
		   "that\n"
		   "is left out stays as it is, and an empty value deletes one from the stanza.",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 2,
	.run = run,
};
