#include "cmd/pve-nfs-rdma/nodes.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "cmd/cli/terminal.h"
#include "cmd/pve-nfs-rdma/addresses.h"

static void add_note(struct pnr_text *notes, const char *label, const char *text)
{
	if (*text)
		pnr_text_printf(notes, "%s%s%s", notes->length ? "; " : "", label, text);
}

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
		add_note(&notes, "", "on request");
	if (pnr_json_int(node, "moves"))
		add_note(&notes, "moves: ", PNR_FMT("%" PRId64, pnr_json_int(node, "moves")));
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

static void add_row(struct cli_table *table, json_object *node)
{
	const char *state = pnr_json_string(node, "state"), *sync = pnr_json_string(node, "sync");
	const char *fault = pnr_json_string(node, "fault");

	cli_table_cell(table, CLI_PLAIN, pnr_json_string(node, "name"));
	cli_table_cell(table, colour_of(state), state);
	cli_table_cell(table, colour_of(sync), sync);
	cli_table_cell(table, CLI_PLAIN, pnr_equal(fault, state) ? "" : fault);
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

void nodes_print(json_object *nodes)
{
	struct cli_table table = { 0 };
	struct pnr_error fault;

	cli_table_heading(&table, "NODE,STATE,DEFINITION,FAULT");
	PNR_JSON_EACH(node, nodes)
		add_row(&table, node);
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
