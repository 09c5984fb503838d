#include "doctor/doctor.h"

#include <sys/param.h>

#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/commands.h"

static bool is_in(json_object *check, const char *state)
{
	return pnr_equal(pnr_json_string(check, "state"), state);
}

static int width_of(json_object *checks, const char *key)
{
	size_t width = 0;

	PNR_JSON_EACH(check, checks)
		if (!is_in(check, "skipped"))
			width = MAX(width, strlen(pnr_json_string(check, key)));
	return (int)width;
}

static void print_checks(json_object *checks)
{
	int id_width = width_of(checks, "id"), subject_width = width_of(checks, "subject");

	PNR_JSON_EACH(check, checks) {
		enum cli_colour colour = is_in(check, "ok")	   ? CLI_GREEN
					 : is_in(check, "warning") ? CLI_YELLOW
								   : CLI_RED;

		if (is_in(check, "skipped"))
			continue;
		cli_print_coloured(stdout, colour,
				   PNR_FMT("%-7s", pnr_json_string(check, "state")));
		printf("  %-*s  %-*s  %s\n", id_width, pnr_json_string(check, "id"), subject_width,
		       pnr_json_string(check, "subject"), pnr_json_string(check, "seen"));
		if (*pnr_json_string(check, "remedy"))
			printf("%9sfix: %s\n", "", pnr_json_string(check, "remedy"));
	}
}

static void print_skipped(json_object *checks)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };
	const char *last = NULL;

	PNR_JSON_EACH(check, checks) {
		if (!is_in(check, "skipped") || pnr_equal(pnr_json_string(check, "id"), last))
			continue;
		last = pnr_json_string(check, "id");
		pnr_text_join(&names, ", ", last);
	}
	if (last)
		printf("skipped  %s (--json says why)\n", pnr_text_string(&names));
}

static void print_text(json_object *report)
{
	json_object *first = pnr_doctor_first_cause(report);

	print_checks(pnr_json_get(report, "checks"));
	print_skipped(pnr_json_get(report, "checks"));
	if (!first) {
		puts("\nNothing wrong was found.");
		return;
	}
	putchar('\n');
	cli_print_coloured(stdout, CLI_BOLD, "Start here:");
	printf(" %s: %s\n", pnr_json_string(first, "subject"), pnr_json_string(first, "seen"));
	if (*pnr_json_string(first, "remedy"))
		printf("       fix: %s\n", pnr_json_string(first, "remedy"));
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	const char *target = call->argument_count ? call->arguments[0] : NULL;
	const char *archive = cli_value(call, "report");

	if (archive && cli_value(call, "all-nodes"))
		return cli_usage_error(call, "--report describes one node, so run it on each", err);
	if (cli_names_nodes(call))
		return cli_on_all_nodes(call, print_text, err);
	if (cli_check_output(call, "report", err) < 0 ||
	    pnr_doctor_report(call->ctx, target, ret, err) < 0 ||
	    (archive && bug_report_write(call->ctx, archive, *ret, err) < 0))
		return -EINVAL;

	int status = cli_print(call, *ret, print_text);

	fflush(stdout);
	if (archive)
		pnr_log(call->ctx, LOG_INFO,
			"wrote %s; it holds this node's names and addresses, so read it before you "
			"send it",
			archive);
	return status;
}

static const struct cli_option options[] = {
	{ "all-nodes", NULL, "check every node of the cluster" },
	{ "nodes", "LIST", "with --all-nodes, use only these nodes" },
	{ "report", "FILE", "also write an archive (.tar.gz) to attach to a bug report" },
	{ "root", "DIR", "only check the files under DIR" },
	{ 0 },
};

const struct cli_command cmd_doctor = {
	.name = "doctor",
	.arguments = "[ID|SERVER]",
	.summary = "Check the node, network, server and configuration, and say what to fix",
	.details = "Nothing is changed. A mount point or SERVER:/EXPORT may be named too.\n"
		   "The exit status is 1 if a check failed; warnings leave it 0.",
	.options = options,
	.never_abbreviated = "report",
	.max_arguments = 1,
	.example = "fast",
	.run = run,
};
