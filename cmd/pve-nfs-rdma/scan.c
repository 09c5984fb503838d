#include "scan/scan.h"

#include <sys/param.h>

#include "cmd/pve-nfs-rdma/commands.h"
#include "probe/address.h"

#define LOOK_UP_MS 1000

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

static void print_text(json_object *report)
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

/* For a report on one server. Reports its failure too, and returns the exit status. */
static int print_as_pvesm(json_object *report, bool as_json)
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

/* Takes the mount options that people paste, as far as they mean something to a scan. */
static int read_mount_options(const struct cli_call *call, struct pnr_survey_options *options,
			      struct pnr_error *err)
{
	char *rest = PNR_FMT("%s", cli_value(call, "options") ?: "");

	for (const char *word; (word = strsep(&rest, ", "));) {
		const char *port = pnr_after(word, "port=");

		if (pnr_list_has("rdma,proto=rdma,proto=rdma6", word))
			options->only_rdma = true;
		else if (*word && !(port && pnr_parse_number(port, 1, UINT16_MAX,
							     &options->ports[PNR_RDMA])))
			return pnr_fail(err, EINVAL, PNR_E_USAGE,
					PNR_FMT("cannot scan with the option '%s'", word),
					"a scan knows only rdma and port=NUMBER", "use '-o rdma'");
	}
	return 0;
}

/* 'pvesm scan nfs SERVER' names a type first, but a server may be called nfs too. */
static void skip_pvesm_type(struct cli_call *call)
{
	struct pnr_addresses addresses;

	if (call->argument_count > 1 && pnr_equal(call->arguments[0], "nfs") &&
	    (pnr_after(call->format, "pvesm") ||
	     pnr_addresses_find("nfs", false, pnr_ctx_deadline(call->ctx, LOOK_UP_MS), &addresses,
				NULL) < 0)) {
		call->arguments++;
		call->argument_count--;
	}
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	struct pnr_survey_options options = { 0 };
	bool as_pvesm = pnr_after(call->format, "pvesm");

	skip_pvesm_type(call);
	if (as_pvesm && call->argument_count > 1)
		return cli_usage_error(call, "the formats of pvesm hold one server", err);
	if (read_mount_options(call, &options, err) < 0 ||
	    cli_number(call, "port", 1, UINT16_MAX, &options.ports[PNR_RDMA], err) < 0 ||
	    cli_number(call, "tcp-port", 1, UINT16_MAX, &options.ports[PNR_TCP], err) < 0)
		return -EINVAL;
	options.names_only = as_pvesm && !options.only_rdma;
	if (pnr_scan_report(call->ctx, (const char *const *)call->arguments, call->argument_count,
			    &options, ret, err) < 0)
		return -EINVAL;
	if (as_pvesm)
		return print_as_pvesm(*ret, pnr_equal(call->format, "pvesm-json"));

	int status = cli_print(call, *ret, print_text);

	return !pnr_equal(call->format, "json") && pnr_json_error(*ret, "error", err) ? -EIO
										      : status;
}

const struct cli_command cmd_scan = {
	.name = "scan",
	.arguments = "SERVER...",
	.summary = "List exports, and the NFS versions that answer over RDMA and over TCP",
	.details =
		"Nothing is mounted. All servers, with all their addresses, are asked at once and "
		"under\none deadline of 5 seconds.",
	.options =
		(const struct cli_option[]){
			{ "options", "LIST", "with 'rdma', list only what works over RDMA" },
			{ "port", "PORT", "the RDMA port (20049)" },
			{ "tcp-port", "PORT", "the TCP port (2049)" },
			{ 0 },
		},
	.hints =
		(const struct cli_hint[]){
			{ "server,host", "the servers are its arguments" },
			{ "rdma,transport,proto", "'-o rdma' lists only what works over RDMA" },
			{ 0 },
		},
	.more_formats = "pvesm,pvesm-json",
	.min_arguments = 1,
	.max_arguments = CLI_ANY_NUMBER,
	.takes_list = true,
	.example = "192.0.2.1",
	.run = run,
};
