#include "failover/switch.h"

#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/commands.h"

static void print_text(json_object *result)
{
	const char *id = pnr_json_string(result, "id");

	printf("%s: %s\n", id, pnr_json_bool(result, "changed") ? "changed" : "unchanged");
	addresses_print(result);
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	if (cli_names_nodes(call))
		return cli_on_all_nodes(call, print_text, err);
	if (pnr_switch_report(call->ctx, call->arguments[0], call->arguments[1],
			      cli_value(call, "restarted"), ret, err) < 0)
		return -EINVAL;
	return cli_print(call, *ret, print_text);
}

static const struct cli_option options[] = {
	{ "restarted", NULL, "the server has restarted, and only this address came back" },
	{ "all-nodes", NULL, "do it on every node of the cluster" },
	{ "nodes", "LIST", "with --all-nodes, only these" },
	{ 0 },
};

const struct cli_command cmd_switch = {
	.name = "switch",
	.arguments = "ID ADDRESS",
	.summary = "Move a storage to another of its addresses, with guests running",
	.details = "It stays there until that path fails. With '" PNR_SWITCH_AUTO
		   "' for the address, the keeper\nchooses again.",
	.options = options,
	.min_arguments = 2,
	.max_arguments = 2,
	.example = "fast 198.51.100.1",
	.run = run,
};
