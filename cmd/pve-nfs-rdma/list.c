#include "sync/list.h"

#include <inttypes.h>

#include "cmd/pve-nfs-rdma/commands.h"
#include "cmd/pve-nfs-rdma/nagios.h"

static enum cli_colour colour_of(const char *word)
{
	return pnr_list_has("ok,applied", word)					? CLI_GREEN
	       : pnr_list_has("failed,hung,stale,unmounted,wrong-export", word) ? CLI_RED
	       : pnr_list_has("not-used,left-out", word)			? CLI_PLAIN
										: CLI_YELLOW;
}

/* @said has the names of the nodes for each sentence, so that none is printed twice. */
static void say(json_object *said, json_object *node, const char *sentence)
{
	if (*sentence)
		pnr_json_append(pnr_json_get(said, sentence)
					?: pnr_json_set(said, sentence, json_object_new_array()),
				json_object_get(pnr_json_get(node, "name")));
}

static void say_addresses(json_object *said, json_object *node)
{
	PNR_AUTO(text) struct pnr_text notes = { 0 };

	PNR_JSON_EACH(item, pnr_json_get(node, "addresses"))
		pnr_text_join(&notes, ", ", ADDRESS_TEXT(item));
	if (pnr_json_bool(node, "pinned"))
		pnr_text_join(&notes, "; ", "pinned");
	if (pnr_json_int(node, "moves"))
		pnr_text_join(&notes, "; ",
			      PNR_FMT("moves: %" PRId64, pnr_json_int(node, "moves")));
	say(said, node, pnr_text_string(&notes));
}

static void explain(json_object *said, json_object *node)
{
	const char *sync = pnr_json_string(node, "sync");
	const char *exception = pnr_json_string(node, "exception");

	/* With these faults, the keeper only names what the node is about to change. */
	if (!pnr_equal(sync, "pending") ||
	    !pnr_list_has("differs,few-connections,pending", pnr_json_string(node, "fault")))
		say(said, node, pnr_json_string(node, "cause"));
	/* Nodes that differ alike still wait for different guests, so each detail stands alone. */
	PNR_JSON_EACH(detail, pnr_json_get(node, "details"))
		say(said, node, json_object_get_string(detail));
	if (!pnr_json_get(node, "details"))
		say(said, node, pnr_json_string(node, "detail"));
	say(said, node, *sync ? "" : pnr_json_string(node, "differences"));
	say(said, node, *exception ? PNR_FMT("on purpose, %s", exception) : "");
	say_addresses(said, node);
}

static void print_explanations(json_object *nodes)
{
	PNR_AUTO(json) json_object *said = json_object_new_object();

	PNR_JSON_EACH(node, nodes)
		explain(said, node);
	PNR_JSON_MEMBERS(sentence, said) {
		size_t count = pnr_json_length(sentence.val);

		if (count > 2 && count == pnr_json_length(nodes))
			fputs("  all nodes", stdout);
		else
			for (size_t i = 0; i < count; i++)
				printf("%s%s", i ? ", " : "  ",
				       json_object_get_string(pnr_json_item(sentence.val, i)));
		printf(": %s\n", sentence.key);
	}
}

void list_print_nodes(json_object *nodes)
{
	struct cli_table table = { 0 };
	struct pnr_error fault;

	cli_table_heading(&table, "NODE,STATE,DEFINITION,FAULT");
	PNR_JSON_EACH(node, nodes) {
		const char *state = pnr_json_string(node, "state");
		const char *sync = pnr_json_string(node, "sync"),
			   *name = pnr_json_string(node, "fault");

		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(node, "name"));
		cli_table_cell(&table, colour_of(state), state);
		cli_table_cell(&table, colour_of(sync), sync);
		cli_table_cell(&table, CLI_PLAIN, pnr_equal(name, state) ? "" : name);
	}
	cli_table_finish(&table);
	print_explanations(nodes);
	PNR_JSON_EACH(node, nodes) {
		if (!pnr_json_error(node, "error", &fault))
			continue;
		PNR_COPY(fault.what,
			 PNR_FMT("on %s: %s", pnr_json_string(node, "name"), fault.what));
		cli_print_error(stdout, &fault);
	}
}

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
		if (storage_index)
			putchar('\n');
		print_heading(storage);
		list_print_nodes(pnr_json_get(storage, "nodes"));
	}
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	if (pnr_list_report(call->ctx, (const char *const *)call->arguments, call->argument_count,
			    ret, err) < 0)
		return -EINVAL;
	if (pnr_equal(call->format, "nagios"))
		return list_print_nagios(*ret);
	cli_print(call, *ret, print_text);
	return !cli_value(call, "check") || list_is_well(*ret) ? EXIT_SUCCESS : EXIT_FAILURE;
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
