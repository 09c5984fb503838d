#include "cmd/pve-nfs-rdma/scan-text.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "cmd/cli/terminal.h"

/* Replaces the content of @text. */
static const char *join(struct pnr_text *text, json_object *strings, const char *separator)
{
	pnr_drop_text(text);
	PNR_JSON_EACH(string, strings)
		pnr_text_join(text, separator, json_object_get_string(string));
	return pnr_text_string(text);
}

static const char *clients_of(struct pnr_text *text, json_object *export)
{
	json_object *clients = pnr_json_get(export, "clients");

	if (!clients)
		return "(unknown)";
	return pnr_json_length(clients) ? join(text, clients, ",") : "(everyone)";
}

/* A transport that could not be asked may still work. */
static bool is_unknown(json_object *transport)
{
	return pnr_json_bool(transport, "timed_out") || pnr_json_bool(transport, "failed_locally");
}

static void print_transport(const char *title, json_object *transport)
{
	PNR_AUTO(text) struct pnr_text versions = { 0 };
	const char *adapter = pnr_json_string(transport, "adapter");
	struct pnr_error err;

	if (!transport)
		return;
	printf("  %-6s", title);
	if (pnr_json_error(transport, "error", &err)) {
		if (is_unknown(transport))
			cli_print_coloured(stdout, CLI_YELLOW, "unknown");
		else
			cli_print_coloured(stdout, CLI_RED, "no");
		printf(": %s\n", err.cause);
		if (*err.remedy)
			printf("        fix: %s\n", err.remedy);
		return;
	}
	cli_print_coloured(stdout, CLI_GREEN, "yes");
	printf(": NFS %s on port %d, from %s%s%s\n",
	       join(&versions, pnr_json_get(transport, "versions"), ", "),
	       (int)pnr_json_int(transport, "port"), pnr_json_string(transport, "source"),
	       *adapter ? " on " : "", adapter);
}

static void add_size(struct cli_table *table, json_object *export, const char *key)
{
	cli_table_cell(table, CLI_PLAIN,
		       pnr_json_get(export, key) ? CLI_SIZE(pnr_json_int(export, key)) : "");
}

static void add_versions(struct cli_table *table, json_object *entry, json_object *export,
			 const char *transport)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	cli_table_cell(table, CLI_PLAIN,
		       is_unknown(pnr_json_get(entry, transport))
			       ? "?"
			       : join(&text, pnr_json_get(export, transport), ","));
}

static void print_exports(json_object *entry, json_object *exports)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct cli_table table = { 0 };

	cli_table_heading(&table, "EXPORT,RDMA,TCP,ACCESS,>SIZE,>FREE,CLIENTS");
	PNR_JSON_EACH(export, exports) {
		const char *access = pnr_json_string(export, "access");

		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(export, "path"));
		add_versions(&table, entry, export, "rdma");
		add_versions(&table, entry, export, "tcp");
		cli_table_cell(&table, pnr_equal(access, "read-write") ? CLI_PLAIN : CLI_YELLOW,
			       access);
		add_size(&table, export, "size_bytes");
		add_size(&table, export, "available_bytes");
		cli_table_cell(&table, CLI_PLAIN, clients_of(&text, export));
	}
	printf("\n");
	cli_table_finish(&table);
}

static void print_notes(FILE *stream, json_object *entry)
{
	PNR_JSON_EACH(note, pnr_json_get(entry, "notes"))
		fprintf(stream, "note: %s\n", json_object_get_string(note));
}

static void print_other_paths(json_object *exports)
{
	PNR_JSON_EACH(export, exports) {
		const char *path = pnr_json_string(export, "path");
		const char *v3_path = pnr_json_string(export, "v3_path");

		if (*v3_path && !pnr_equal(path, v3_path))
			printf("note: under NFSv3, %s is %s\n", path, v3_path);
	}
}

/* Once, however many exports share it. */
static void print_remedy(json_object *exports)
{
	PNR_JSON_EACH(export, exports)
		if (pnr_json_get(export, "remedy")) {
			printf("fix for %s: %s\n", pnr_json_string(export, "access"),
			       pnr_json_string(export, "remedy"));
			return;
		}
}

static void print_entry(json_object *entry)
{
	const char *server = pnr_json_string(entry, "server");
	const char *address = pnr_json_string(entry, "address");
	json_object *exports = pnr_json_get(entry, "exports");
	struct pnr_error err;

	cli_print_coloured(stdout, CLI_BOLD, server);
	if (*address && !pnr_equal(server, address))
		printf(" (%s)", address);
	printf("\n");
	print_transport("RDMA", pnr_json_get(entry, "rdma"));
	print_transport("TCP", pnr_json_get(entry, "tcp"));
	if (pnr_json_length(exports))
		print_exports(entry, exports);
	else if (!pnr_json_error(entry, "error", &err))
		printf("  It exports nothing that this node can see.\n");
	else if (!*address || PNR_ERROR_IS(&err, PNR_E_CANNOT_LIST, PNR_E_NO_RDMA_EXPORT))
		printf("  %s: %s\n", err.what, err.cause);
	print_remedy(exports);
	print_other_paths(exports);
	print_notes(stdout, entry);
}

void scan_print(json_object *report)
{
	PNR_JSON_EACH(entry, pnr_json_get(report, "servers")) {
		if (entry_index)
			printf("\n");
		print_entry(entry);
	}
}

/* Proxmox pads by bytes, not by characters. */
static void print_pvesm_lines(json_object *exports)
{
	PNR_AUTO(text) struct pnr_text clients = { 0 };
	int width = 0;

	PNR_JSON_EACH(export, exports)
		width = MAX(width, (int)strlen(pnr_json_string(export, "path")));
	PNR_JSON_EACH(export, exports)
		printf("%-*s %s\n", width, pnr_json_string(export, "path"),
		       clients_of(&clients, export));
}

static void print_pvesm_json(json_object *exports)
{
	PNR_AUTO(json) json_object *list = json_object_new_array();
	PNR_AUTO(text) struct pnr_text clients = { 0 };

	PNR_JSON_EACH(export, exports) {
		json_object *item = pnr_json_append(list, json_object_new_object());

		pnr_json_set_string(item, "options", clients_of(&clients, export));
		pnr_json_set_string(item, "path", pnr_json_string(export, "path"));
	}
	puts(json_object_to_json_string_ext(list, JSON_C_TO_STRING_NOSLASHESCAPE));
}

/* Of the addresses that answered, the first that has exports, or else the first. */
static json_object *best_entry(json_object *entries)
{
	json_object *best = NULL;

	PNR_JSON_EACH(entry, entries) {
		if (pnr_json_length(pnr_json_get(entry, "exports")))
			return entry;
		if (!best && !pnr_json_get(entry, "error"))
			best = entry;
	}
	return best ?: pnr_json_item(entries, 0);
}

int scan_print_as_pvesm(json_object *report, bool as_json)
{
	json_object *entry = best_entry(pnr_json_get(report, "servers"));
	struct pnr_error err;

	if (!pnr_json_error(report, "error", &err)) {
		(as_json ? print_pvesm_json : print_pvesm_lines)(pnr_json_get(entry, "exports"));
		print_notes(stderr, entry);
		return EXIT_SUCCESS;
	}
	if (PNR_ERROR_IS(&err, PNR_E_UNKNOWN_HOST)) {
		fprintf(stderr, "unable to resolve address for server '%s'\n",
			pnr_json_string(entry, "server"));
		return ENOENT; /* as Proxmox's does */
	}
	cli_print_error(stderr, &err);
	return EXIT_FAILURE;
}
