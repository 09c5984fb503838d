#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "config.h"
#include "hook/hook.h"

static void print_installed(json_object *result)
{
	const char *volume = pnr_json_string(result, "volume");
	const char *verb = pnr_json_bool(result, "dry_run") ? "would write" : "wrote";

	printf("%s %s\n", pnr_json_bool(result, "changed") ? verb : "unchanged:",
	       pnr_json_string(result, "file"));
	printf("For a VM, run:    qm set VMID --hookscript %s\n", volume);
	printf("For backups, add: 'script: " PNR_LIBEXECDIR "/hook' to /etc/vzdump.conf\n");
}

static void print_removed(json_object *result)
{
	const char *verb = pnr_json_bool(result, "dry_run") ? "would remove" : "removed";

	printf("%s %s\n", pnr_json_bool(result, "changed") ? verb : "unchanged, as there is no",
	       pnr_json_string(result, "file"));
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	const char *storage = call->argument_count > 1 ? call->arguments[1] : "local";
	unsigned wait = PNR_HOOK_DEFAULT_WAIT;
	bool removing = pnr_equal(call->arguments[0], "remove");
	void (*print_text)(json_object *) = removing ? print_removed : print_installed;

	if (removing && cli_value(call, "wait"))
		return cli_usage_error(call, "--wait is for install", err);
	if (cli_number(call, "wait", 0, PNR_HOOK_MAX_WAIT, &wait, err) < 0)
		return -EINVAL;
	if (cli_names_nodes(call))
		return cli_on_all_nodes(call, print_text, err);
	if (pnr_snippet_change(call->ctx, storage, removing ? NULL : &wait,
			       cli_value(call, "dry-run"), ret, err) < 0)
		return -EIO;
	return cli_print(call, *ret, print_text);
}

static const struct cli_option options[] = {
	{ "wait", "SECONDS", "how long a guest's start waits for its storages (120)" },
	{ "all-nodes", NULL, "do it on every node of the cluster" },
	{ "nodes", "LIST", "with --all-nodes, use only these nodes" },
	{ "dry-run", NULL, "say whether the snippet would change, and change nothing" },
	{ "root", "DIR", "write under DIR" },
	{ 0 },
};

const struct cli_command cmd_hook = {
	.name = "hook",
	.arguments = "install|remove [STORAGE]",
	.summary = "Install or remove the snippet that makes a guest's start wait for its storages",
	.details = "STORAGE is where the snippet is kept: 'local' unless another is named.",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 2,
	.example = "install --all-nodes",
	.run = run,
};
