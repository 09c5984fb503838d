#include "status/status.h"

#include <inttypes.h>
#include <time.h>

#include "base/file.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "cmd/pve-nfs-rdma/nagios.h"
#include "cmd/pve-nfs-rdma/prometheus.h"
#include "node/failover-state.h"
#include "node/keeper-state.h"

/* The member @key of @object as a date, until the end of the enclosing block; or "". */
#define DATE(object, key) format_date(pnr_json_int(object, key), (char[64]){ 0 })

static const char *format_date(time_t moment, char buffer[64])
{
	struct tm parts;

	return moment && localtime_r(&moment, &parts) && strftime(buffer, 64, "%F %T %Z", &parts)
		       ? buffer
		       : "";
}

static enum cli_colour colour_of(const char *state)
{
	return pnr_equal(state, "ok")	      ? CLI_GREEN
	       : pnr_equal(state, "degraded") ? CLI_YELLOW
					      : CLI_RED;
}

static void add_mount_cells(struct cli_table *table, json_object *mount)
{
	int64_t connections = pnr_json_int(mount, "connections");

	cli_table_cell(table, CLI_PLAIN,
		       PNR_FMT("%s%s", pnr_json_string(mount, "transport"),
			       pnr_json_bool(mount, "pnfs") ? "+pnfs" : ""));
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(mount, "version"));
	cli_table_cell(table, CLI_PLAIN, connections ? PNR_FMT("%" PRId64, connections) : "");
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(mount, "adapter"));
}

static void print_storages(json_object *storages)
{
	struct cli_table table = { 0 };

	cli_table_heading(
		&table, "ID,STATE,TRANSPORT,VERSION,>CONNECTIONS,ADAPTER,>USED,>SIZE,DRIFT,SOURCE");
	PNR_JSON_EACH(storage, storages) {
		const char *state = pnr_json_string(storage, "state");
		int64_t size = pnr_json_int(storage, "size_bytes");
		bool drifts = pnr_json_length(pnr_json_get(storage, "drift"));

		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(storage, "id"));
		cli_table_cell(&table, colour_of(state), state);
		add_mount_cells(&table, storage);
		cli_table_cell(&table, CLI_PLAIN,
			       size ? CLI_SIZE(pnr_json_int(storage, "used_bytes")) : "");
		cli_table_cell(&table, CLI_PLAIN, size ? CLI_SIZE(size) : "");
		cli_table_cell(&table, drifts ? CLI_YELLOW : CLI_PLAIN, drifts ? "yes" : "no");
		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(storage, "source"));
	}
	cli_table_finish(&table);
}

static void print_detail(const char *label, const char *text)
{
	if (*text)
		printf("  %-10s%s\n", label, text);
}

const char *address_text(json_object *item, char buffer[256])
{
	const char *adapter = pnr_json_string(item, "adapter");
	int64_t count = pnr_json_int(item, "connections"), calls = pnr_json_int(item, "calls");

	return pnr_format(
		buffer, 256, "%s%s%s is %s%s%s", pnr_json_string(item, "address"),
		*adapter ? " on " : "", adapter, pnr_json_string(item, "state"),
		count ? PNR_FMT(" with %" PRId64 " connection%s", count, count > 1 ? "s" : "") : "",
		calls ? PNR_FMT(" (%" PRId64 " calls)", calls) : "");
}

void addresses_print(json_object *storage)
{
	json_object *move = pnr_json_get(storage, "last_move");
	bool pinned = pnr_json_bool(storage, "pinned");

	PNR_JSON_EACH(item, pnr_json_get(storage, "addresses"))
		printf("  address:  %s%s\n", ADDRESS_TEXT(item),
		       pinned && pnr_json_bool(item, "in_use") ? ", and pinned" : "");
	if (pnr_json_bool(storage, "away"))
		print_detail(
			"note:",
			"away from the mounted address, the server cannot recall delegations: a "
			"migration may fail once, and a program that locks a file may get errors");
	if (move)
		printf("  moves:    %" PRId64 "; at %s it %s\n", pnr_json_int(storage, "moves"),
		       DATE(move, "time"), PNR_MOVE_TEXT(move));
}

static void print_details(json_object *storage)
{
	const char *state = pnr_json_string(storage, "state");
	json_object *definition = pnr_json_get(storage, "definition");
	const char *exception = pnr_json_bool(definition, "left_out")
					? "this node is left out"
					: pnr_json_string(definition, "exception");

	if (!pnr_json_get(storage, "cause") && !*exception &&
	    !pnr_json_get(storage, "next_command") &&
	    !pnr_json_length(pnr_json_get(storage, "addresses")))
		return;
	printf("\n%s is %s\n", pnr_json_string(storage, "id"), state);
	print_detail(pnr_equal(state, "ok") ? "note:" : "cause:",
		     pnr_json_string(storage, "cause"));
	if (!pnr_equal(state, "ok")) {
		print_detail("since:", DATE(storage, "since"));
		print_detail("route:", pnr_json_string(storage, "route"));
		print_detail("identity:", pnr_json_string(storage, "identity"));
		print_detail("used by:", pnr_json_string(storage, "held_by"));
		print_detail("ha:", pnr_json_string(storage, "handover"));
	}
	addresses_print(storage);
	PNR_JSON_EACH(drift, pnr_json_get(storage, "drift"))
		print_detail("drift:", json_object_get_string(drift));
	print_detail("cluster:", *exception ? PNR_FMT("on purpose, %s", exception) : "");
	print_detail("fix:", pnr_json_string(storage, "remedy"));
	print_detail("next:", pnr_json_string(storage, "next_command"));
}

static void print_other_mounts(json_object *mounts)
{
	struct cli_table table = { 0 };

	puts("\nOther NFS/RDMA mounts:");
	cli_table_heading(&table, "PATH,SOURCE,TRANSPORT,VERSION,>CONNECTIONS,ADAPTER");
	PNR_JSON_EACH(mount, mounts) {
		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(mount, "path"));
		cli_table_cell(&table, CLI_PLAIN, pnr_json_string(mount, "source"));
		add_mount_cells(&table, mount);
	}
	cli_table_finish(&table);
	PNR_JSON_EACH(mount, mounts)
		printf("To take %s over, run '%s'.\n", pnr_json_string(mount, "path"),
		       pnr_json_string(mount, "next_command"));
}

static void print_text(json_object *result)
{
	json_object *storages = pnr_json_get(result, "storages");

	if (pnr_json_length(storages))
		print_storages(storages);
	else
		puts(STATUS_NO_STORAGE);
	PNR_JSON_EACH(storage, storages)
		print_details(storage);
	PNR_JSON_EACH(storage, storages) {
		json_object *outage = pnr_json_get(storage, "last_outage");

		if (outage)
			printf("\nThe last outage of %s began at %s; %s.\n",
			       pnr_json_string(storage, "id"), DATE(outage, "began"),
			       PNR_OUTAGE_TEXT(outage));
	}
	if (pnr_json_length(pnr_json_get(result, "other_mounts")))
		print_other_mounts(pnr_json_get(result, "other_mounts"));
}

static int write_metrics(json_object *result, const char *file, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	status_format_prometheus(result, &text);
	if (text.failed)
		return pnr_fail_memory(err);
	if (!file) {
		fputs(text.data, stdout);
		return 0;
	}

	int r = pnr_file_replace(file, &text, 0644, NULL);

	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot write %s", file)) : 0;
}

static const char *find_conflict(const struct cli_call *call)
{
	if (cli_value(call, "output") && !pnr_equal(call->format, "prometheus"))
		return "--output needs --output-format prometheus";
	if (cli_value(call, "all-nodes") && pnr_equal(call->format, "nagios"))
		return "for every node, list has that format, and needs no SSH";
	if (cli_value(call, "all-nodes") && !pnr_list_has("text,json", call->format))
		return "--all-nodes prints text or JSON; monitor each node by itself";
	if (!cli_value(call, "watch") && (cli_value(call, "interval") || cli_value(call, "count")))
		return "--interval and --count need --watch";
	if (cli_value(call, "watch") &&
	    (cli_names_nodes(call) || !pnr_list_has("text,json", call->format)))
		return "--watch shows this node, as text or as JSON";
	return NULL;
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	if (find_conflict(call))
		return cli_usage_error(call, find_conflict(call), err);
	if (cli_value(call, "watch"))
		return status_watch(call, err);
	if (cli_names_nodes(call))
		return cli_on_all_nodes(call, print_text, err);
	if (pnr_status_report(call->ctx, (const char *const *)call->arguments, call->argument_count,
			      ret, err) < 0)
		return -EINVAL;
	if (pnr_equal(call->format, "nagios"))
		return status_print_nagios(*ret);
	if (!pnr_equal(call->format, "prometheus"))
		return cli_print(call, *ret, print_text);
	return write_metrics(*ret, cli_value(call, "output"), err)
		       ?: pnr_json_bool(*ret, "ok") ? EXIT_SUCCESS
						    : EXIT_FAILURE;
}

static const struct cli_option options[] = {
	{ "watch", NULL, "show IOPS, throughput and latency until Ctrl-C" },
	{ "interval", "SECONDS", "with --watch, the time between two tables (2)" },
	{ "count", "N", "with --watch, stop after this many tables" },
	{ "all-nodes", NULL, "show every node of the cluster" },
	{ "nodes", "LIST", "with --all-nodes, use only these nodes" },
	{ "output", "FILE", "with the format prometheus, replace FILE atomically" },
	{ "root", "DIR", "only check the files under DIR" },
	{ 0 },
};

const struct cli_command cmd_status = {
	.name = "status",
	.arguments = "[ID...]",
	.summary = "Show whether each storage on this node works, and what to do if not",
	.details =
		"The exit status is 1 unless all is well. --output-format also takes prometheus\n"
		"and nagios.",
	.options = options,
	.more_formats = "prometheus,nagios",
	.max_arguments = CLI_ANY_NUMBER,
	.takes_list = true,
	.example = "fast --all-nodes",
	.run = run,
};
