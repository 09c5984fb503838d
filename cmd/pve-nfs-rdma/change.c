/* What add, set and remove share: their request, and the text for their result. */
#include <inttypes.h>

#include "cmd/pve-nfs-rdma/commands.h"
#include "node/node.h"

static const char *meant(const struct cli_call *call, const struct cli_given *given)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };

	if (!pnr_equal(given->name, "nodes"))
		return given->value;
	/* Only a list with "all" depends on the members. */
	if (!*pnr_nodes_meant(&node.members, given->value))
		pnr_node_read(call->ctx, PNR_READ_USUAL, &node, NULL);
	return pnr_nodes_meant(&node.members, given->value);
}

int change_request(const struct cli_call *call, const char *id, const char *source,
		   struct pnr_request **ret, struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;
	int r = pnr_request_new(id, source, &request, err);

	for (unsigned i = 0; r == 0 && i < call->given_count; i++)
		if (!pnr_list_has("root,all-nodes,require-all,server,export,wait",
				  call->given[i].name))
			r = pnr_request_set(request, call->given[i].name,
					    meant(call, &call->given[i]), err);
	if (r == 0)
		*ret = PNR_TAKE(request);
	return r;
}

static void warn(const char *warning)
{
	fflush(stdout);
	cli_log(NULL, LOG_WARNING, warning);
}

static bool has_line(const char *lines, const char *line, size_t length)
{
	for (const char *end; *lines; lines = end + (*end != '\0')) {
		end = strchrnul(lines, '\n');
		if ((size_t)(end - lines) == length && memcmp(lines, line, length) == 0)
			return true;
	}
	return false;
}

/* Those of @lines that @other lacks. */
static void print_lines(const char *lines, const char *other, const char *sign,
			enum cli_colour colour)
{
	for (const char *end; *lines; lines = end + (*end != '\0')) {
		end = strchrnul(lines, '\n');
		if (end == lines || has_line(other, lines, end - lines))
			continue;
		cli_print_coloured(stdout, colour, sign);
		printf("%.*s\n", (int)(end - lines), lines);
	}
}

static void print_plan(json_object *result)
{
	PNR_JSON_EACH(step, pnr_json_get(result, "steps")) {
		const char *before = pnr_json_string(step, "before");
		const char *after = pnr_json_string(step, "after");

		printf("would %s\n", pnr_json_string(step, "description"));
		if (pnr_json_get(step, "file"))
			printf("    %s\n", pnr_json_string(step, "file"));
		print_lines(before, after, "    - ", CLI_RED);
		print_lines(after, before, "    + ", CLI_GREEN);
	}
}

static void print_warnings(json_object *result, const char *prefix)
{
	const char *id = pnr_json_string(result, "id");

	PNR_JSON_EACH(warning, pnr_json_get(result, "warnings"))
		warn(PNR_FMT("%s%s", prefix, json_object_get_string(warning)));
	PNR_JSON_EACH(name, pnr_json_get(result, "unprepared_nodes"))
		warn(PNR_FMT("--root makes no definition, so the storage stays inactive on %s "
			     "until add has run there",
			     json_object_get_string(name)));
	if (pnr_json_get(result, "exception"))
		warn(PNR_FMT(
			"this node differs from the cluster on purpose (%s); 'pve-nfs-rdma add "
			"%s --follow' ends that, and 'set' changes every node",
			pnr_json_string(result, "exception"), id));
	if (pnr_json_bool(result, "this_node_only"))
		warn(PNR_FMT("this changes only this node; 'pve-nfs-rdma set %s' with the same "
			     "settings changes every node",
			     id));
}

/* A node has no @result if the command failed before its turn. */
static const char *verdict(json_object *result)
{
	if (!pnr_json_bool(result, "changed"))
		return !result || pnr_json_get(result, "storage")
			       ? "unchanged"
			       : "unchanged, because this node does not have it";
	if (pnr_json_bool(result, "dry_run"))
		return pnr_json_bool(result, "added") ? "would add" : "would change";
	if (pnr_json_bool(result, "added"))
		return "added";
	return pnr_json_get(result, "storage") ? "changed" : "removed";
}

static void describe_storage(json_object *result, struct pnr_text *text)
{
	json_object *storage = pnr_json_get(result, "storage");
	int64_t connections = pnr_json_int(storage, "connections");

	if (!storage)
		return;
	pnr_text_printf(text, "%s on %s, NFS %s over %s", pnr_json_string(storage, "source"),
			pnr_json_string(storage, "path"), pnr_json_string(storage, "version"),
			pnr_json_string(storage, "transport"));
	if (pnr_json_bool(result, "pending"))
		pnr_text_printf(text, " (pending)");
	else if (connections > 1)
		pnr_text_printf(text, ", %" PRId64 " connections", connections);
	if (pnr_json_bool(storage, "pnfs"))
		pnr_text_printf(text, ", with pNFS, whose data may take another transport");
	if (pnr_json_bool(storage, "read_only"))
		pnr_text_printf(text, ", read-only");
}

static void change_print(json_object *result)
{
	PNR_AUTO(text) struct pnr_text storage = { 0 };

	if (pnr_json_bool(result, "dry_run"))
		print_plan(result);
	print_warnings(result, "");
	describe_storage(result, &storage);
	printf("%s: %s%s%s\n", pnr_json_string(result, "id"), verdict(result),
	       storage.length ? ": " : "", pnr_text_string(&storage));
}

static void print_node_notes(json_object *node)
{
	const char *name = pnr_json_string(node, "name");
	json_object *result = pnr_json_get(node, "result");

	if (pnr_json_bool(result, "dry_run") && pnr_json_bool(result, "changed")) {
		cli_print_coloured(stdout, CLI_BOLD, PNR_FMT("%s:\n", name));
		print_plan(result);
	}
	print_warnings(result, PNR_FMT("%s: ", name));
}

static void warn_of_absence(json_object *result, json_object *node)
{
	struct pnr_error fault;

	if (!pnr_json_error(node, "error", &fault) ||
	    !PNR_ERROR_IS(&fault, PNR_E_NODE_OFFLINE, PNR_E_NODE_UNREACHABLE, PNR_E_NOT_INSTALLED))
		return;
	warn(PNR_FMT("%s was left out, so %s. To fix that: %s", pnr_json_string(node, "name"),
		     pnr_json_get(result, "defined")
			     ? "this command has changed nothing there, and guests that use the "
			       "storage cannot run there unless it has the storage"
			     : "it may still mount the share",
		     fault.remedy));
}

static void print_nodes(json_object *result)
{
	struct cli_table table = { 0 };

	cli_table_heading(&table, "NODE,RESULT,DETAIL");
	PNR_JSON_EACH(node, pnr_json_get(result, "nodes")) {
		json_object *outcome = pnr_json_get(node, "result");
		PNR_AUTO(text) struct pnr_text detail = { 0 };
		struct pnr_error fault;
		bool failed = pnr_json_error(node, "error", &fault);

		print_node_notes(node);
		describe_storage(outcome, &detail);
		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(node, "name"));
		cli_table_cell(&table, failed ? CLI_RED : CLI_PLAIN,
			       failed ? fault.code : verdict(outcome));
		cli_table_cell(&table, CLI_PLAIN, failed ? fault.cause : pnr_text_string(&detail));
	}
	cli_table_finish(&table);
	PNR_JSON_EACH(node, pnr_json_get(result, "nodes"))
		warn_of_absence(result, node);
}

void change_print_set(json_object *result)
{
	if (pnr_json_bool(result, "dry_run"))
		print_plan(result);
	print_warnings(result, "");
	printf("%s: %s\n", pnr_json_string(result, "id"), verdict(result));
	if (!pnr_json_bool(result, "dry_run"))
		list_print_nodes(pnr_json_get(result, "nodes"));
}

int change_finish(const struct cli_call *call, int r, json_object *result,
		  const struct pnr_error *err)
{
	PNR_AUTO(json) json_object *report = pnr_json_merge(result, NULL);
	bool has_rows = pnr_json_get(report, "nodes");

	if (r == 0 || (has_rows && !pnr_equal(call->format, "json")))
		cli_print(call, report, has_rows ? print_nodes : change_print);
	if (r == 0)
		return EXIT_SUCCESS;
	if (!has_rows)
		pnr_json_set_bool(report, "changed", false);
	return cli_fail(call, report, err);
}
