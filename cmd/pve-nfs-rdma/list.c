#include "sync/list.h"

#include "cmd/cli/terminal.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "cmd/pve-nfs-rdma/nagios.h"
#include "cmd/pve-nfs-rdma/nodes.h"

static void print_heading(json_object *storage)
{
	json_object *settings = pnr_json_get(storage, "settings");
	const char *id = pnr_json_string(storage, "id");
	const char *definition = pnr_json_string(storage, "definition");
	struct pnr_error fault;

	cli_print_coloured(stdout, CLI_BOLD, id);
	if (settings)
		printf(": %s on %s\n ", pnr_json_string(settings, "source"),
		       pnr_json_string(settings, "path"));
	PNR_JSON_MEMBERS(setting, settings) {
		const char *value = json_object_get_string(setting.val);

		if (!pnr_list_has("source,path", setting.key) && *value &&
		    !(pnr_equal(setting.key, "port") && pnr_equal(value, "0")))
			printf(" --%s %s", setting.key, value);
	}
	putchar('\n');
	if (pnr_json_error(storage, "error", &fault))
		cli_print_error(stdout, &fault);
	else if (pnr_equal(definition, "removed"))
		puts("  It has been removed, and the nodes that still have it clean up.");
	else if (pnr_equal(definition, "none"))
		printf("  It has no definition yet; 'pve-nfs-rdma set %s' makes one now.\n", id);
	if (pnr_json_bool(storage, "unmanaged_stanza"))
		printf("  Its entry in storage.cfg is not managed by pve-nfs-rdma; "
		       "'pve-nfs-rdma add %s --adopt --all-nodes' takes it over.\n",
		       id);
	else if (!pnr_json_bool(storage, "registered") && !pnr_equal(definition, "removed"))
		printf("  It is not in Proxmox VE; 'pve-nfs-rdma add %s' puts it there.\n", id);
}

static void print_text(json_object *result)
{
	json_object *storages = pnr_json_get(result, "storages");

	if (!pnr_json_bool(result, "quorate"))
		cli_log(NULL, LOG_WARNING, "this node has no quorum, so this may be out of date");
	if (!pnr_json_length(storages))
		puts("The cluster has no storage yet; 'pve-nfs-rdma add' makes one.");
	PNR_JSON_EACH(storage, storages) {
		if (storage != pnr_json_item(storages, 0))
			putchar('\n');
		print_heading(storage);
		nodes_print(pnr_json_get(storage, "nodes"));
	}
}

static int run(struct cli_call *call)
{
	PNR_AUTO(json) json_object *result = NULL;
	struct pnr_error err;

	if (pnr_list_report(call->ctx, (const char *const *)call->arguments, call->argument_count,
			    &result, &err) < 0)
		return cli_fail(call, &err);
	if (pnr_equal(call->format, "nagios"))
		return list_print_nagios(result);
	cli_print(call, result, print_text);
	return !cli_value(call, "check") || list_is_well(result) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct cli_command cmd_list = {
	.name = "list",
	.arguments = "[ID...]",
	.summary = "Show every storage of the cluster, and its state on every node",
	.details = "It reads the nodes' reports in /etc/pve, and uses neither SSH nor any share.\n"
		   "--output-format also takes nagios.",
	.options =
		(const struct cli_option[]){
			{ "check", NULL, "exit with 1 unless all is well on every node" },
			{ "all-nodes", NULL, "no effect, since list always shows every node" },
			{ "root", "DIR", "read the files under DIR" },
			{ 0 },
		},
	.more_formats = "nagios",
	.max_arguments = CLI_ANY_NUMBER,
	.takes_list = true,
	.example = "--check",
	.run = run,
};
