/* Results and errors, in the format that was asked for. */
#include "cmd/cli/cli.h"
#include "cmd/cli/terminal.h"

void cli_print(const struct cli_call *call, json_object *result,
	       void (*print_text)(json_object *result))
{
	if (pnr_equal(call->format, "json"))
		puts(pnr_json_format(result));
	else
		print_text(result);
}

int cli_fail_with(const struct cli_call *call, json_object *result, const struct pnr_error *err)
{
	if (pnr_equal(call->format, "nagios")) {
		printf("NFS-RDMA UNKNOWN - %s: %s\n", err->what, err->cause);
		return CLI_EXIT_NAGIOS_UNKNOWN;
	}
	if (pnr_equal(call->format, "json")) {
		pnr_json_set_error(result, "error", err);
		puts(pnr_json_format(result));
	} else {
		cli_print_error(stderr, err);
	}
	return PNR_ERROR_IS(err, PNR_E_USAGE) ? CLI_EXIT_USAGE : EXIT_FAILURE;
}

int cli_fail(const struct cli_call *call, const struct pnr_error *err)
{
	PNR_AUTO(json) json_object *result = json_object_new_object();

	return cli_fail_with(call, result, err);
}

int cli_usage_error(const struct cli_call *call, const char *cause)
{
	const char *example = call->command ? call->command->example : NULL;
	const char *see = PNR_FMT("see '%s --help'", call->program);
	struct pnr_error err;

	pnr_error_set(&err, PNR_E_USAGE, PNR_FMT("cannot run '%s'", call->program), cause,
		      example ? PNR_FMT("write it like '%s %s', or %s", call->program, example, see)
			      : see);
	return cli_fail(call, &err);
}
