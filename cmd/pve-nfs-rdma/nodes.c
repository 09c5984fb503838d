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

static void add_row(struct cli_table *table, json_object *node)
{
	const char *state = pnr_json_string(node, "state"), *sync = pnr_json_string(node, "sync");
	PNR_AUTO(text) struct pnr_text notes = { 0 };

	PNR_JSON_EACH(item, pnr_json_get(node, "addresses"))
		pnr_text_join(&notes, ", ", ADDRESS_TEXT(item));
	if (pnr_json_int(node, "moves"))
		add_note(&notes, "moves: ", PNR_FMT("%" PRId64, pnr_json_int(node, "moves")));
	add_note(&notes, "", pnr_json_string(node, "cause"));
	add_note(&notes, "", pnr_json_string(node, "detail"));
	add_note(&notes, "on purpose, ", pnr_json_string(node, "exception"));
	if (!*sync)
		add_note(&notes, "", pnr_json_string(node, "differences"));
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(node, "name"));
	cli_table_cell(table, colour_of(state), state);
	cli_table_cell(table, colour_of(sync), sync);
	cli_table_cell(table, CLI_PLAIN, pnr_text_string(&notes));
}

void nodes_print(json_object *nodes)
{
	struct cli_table table = { 0 };
	struct pnr_error fault;

	cli_table_heading(&table, "NODE,STATE,DEFINITION,DETAIL");
	PNR_JSON_EACH(node, nodes)
		add_row(&table, node);
	cli_table_finish(&table);
	PNR_JSON_EACH(node, nodes) {
		if (!pnr_json_error(node, "error", &fault))
			continue;
		PNR_COPY(fault.what,
			 PNR_FMT("on %s: %s", pnr_json_string(node, "name"), fault.what));
		cli_print_error(stdout, &fault);
	}
}
