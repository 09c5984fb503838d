#include "scan/scan.h"

#include "cmd/pve-nfs-rdma/commands.h"
#include "cmd/pve-nfs-rdma/scan-text.h"
#include "probe/address.h"

#define LOOK_UP_MS 1000

/* Takes the mount options that people paste, as far as they mean something to a scan. */
static int read_mount_options(const struct cli_call *call, struct pnr_scan_options *options,
			      struct pnr_error *err)
{
	char *rest = PNR_FMT("%s", cli_value(call, "options") ?: "");

	for (const char *word; (word = strsep(&rest, ", "));) {
		const char *port = pnr_after(word, "port=");

		if (pnr_list_has("rdma,proto=rdma,proto=rdma6", word))
			options->only_rdma = true;
		else if (*word &&
			 !(port && pnr_parse_number(port, 1, UINT16_MAX, &options->rdma_port)))
			return pnr_fail(err, EINVAL, PNR_E_USAGE,
					PNR_FMT("cannot scan with the option '%s'", word),
					"a scan knows only rdma and port=NUMBER", "use '-o rdma'");
	}
	return 0;
}

static int read_options(const struct cli_call *call, struct pnr_scan_options *options,
			struct pnr_error *err)
{
	int r = read_mount_options(call, options, err);

	if (r == 0)
		r = cli_number(call, "port", 1, UINT16_MAX, &options->rdma_port, err);
	if (r == 0)
		r = cli_number(call, "tcp-port", 1, UINT16_MAX, &options->tcp_port, err);
	return r;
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

static int run(struct cli_call *call)
{
	PNR_AUTO(json) json_object *report = NULL;
	struct pnr_scan_options options = { .names_only = pnr_after(call->format, "pvesm") };
	struct pnr_error err;

	skip_pvesm_type(call);
	if (options.names_only && call->argument_count > 1)
		return cli_usage_error(call, "the formats of pvesm hold one server");
	if (read_options(call, &options, &err) < 0 ||
	    pnr_scan_report(call->ctx, (const char *const *)call->arguments, call->argument_count,
			    &options, &report, &err) < 0)
		return cli_fail(call, &err);
	if (options.names_only)
		return scan_print_as_pvesm(report, pnr_equal(call->format, "pvesm-json"));
	cli_print(call, report, scan_print);
	if (!pnr_json_error(report, "error", &err))
		return EXIT_SUCCESS;
	return pnr_equal(call->format, "json") ? EXIT_FAILURE : cli_fail(call, &err);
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
