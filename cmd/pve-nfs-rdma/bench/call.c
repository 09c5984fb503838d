#include "cmd/pve-nfs-rdma/bench/call.h"

#include <ctype.h>
#include <math.h>

#include "base/file.h"
#include "base/storage.h"
#include "cmd/cli/output-file.h"
#include "cmd/pve-nfs-rdma/bench/print.h"
#include "cmd/pve-nfs-rdma/bench/progress.h"

#define MAX_GUEST_IOPS 1000000
#define MAX_TIB 1024

/* "512M", "1.5 GiB" or "4gb". As with fio, each unit is 1024 of the one before. */
static bool parse_size(const char *string, double *ret)
{
	static const char units[] = "KMGT";
	char *rest;
	double number = strtod(string, &rest);

	rest += strspn(rest, " ");

	const char *unit = *rest ? strchr(units, toupper((unsigned char)*rest)) : NULL;

	*ret = unit ? number * pow(1024, (double)(unit - units + 1)) : number;
	rest += unit != NULL;
	return isdigit((unsigned char)string[0]) &&
	       (!*rest || strcasecmp(rest, "B") == 0 || strcasecmp(rest, "iB") == 0);
}

static int read_size(const struct cli_call *call, const char *name, uint64_t *size,
		     struct pnr_error *err)
{
	const char *value = cli_value(call, name);
	double bytes;

	if (!value)
		return 0;
	if (!parse_size(value, &bytes) || bytes < PNR_BENCH_MIN_SIZE || bytes > MAX_TIB * 0x1p40)
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%.100s' for --%s", value, name),
				PNR_FMT("it is not a size from %dM to %dT",
					(int)(PNR_BENCH_MIN_SIZE >> 20), MAX_TIB),
				"write it like 512M or 1.5G");
	*size = (uint64_t)bytes;
	return 0;
}

static int read_flags(const struct cli_call *call, struct pnr_bench_request *request,
		      struct pnr_error *err)
{
	bool ranked = request->kind != PNR_BENCH_SINGLE;

	request->target = call->arguments[0];
	request->options = cli_value(call, "options");
	if (cli_value(call, "transport"))
		request->transport = cli_value(call, "transport");
	request->force = cli_value(call, "force");
	request->runtime = request->profile->runtime;
	request->size = request->profile->size;
	request->repeat = ranked ? 3 : 1;
	/* One run shows no noise, and without that nothing can be ranked. */
	if (cli_number(call, "repeat", ranked ? 2 : 1, PNR_BENCH_MAX_REPEAT, &request->repeat,
		       err) < 0 ||
	    cli_number(call, "runtime", 1, PNR_BENCH_MAX_RUNTIME, &request->runtime, err) < 0 ||
	    cli_number(call, "nconnect", 1, PNR_NCONNECT_MAX, &request->nconnect, err) < 0 ||
	    cli_number(call, "guest-iops", 1, MAX_GUEST_IOPS, &request->guest_iops, err) < 0 ||
	    read_size(call, "size", &request->size, err) < 0 ||
	    read_size(call, "server-memory", &request->server_memory, err) < 0)
		return -EINVAL;
	return 0;
}

int bench_run(const struct cli_call *call, struct pnr_bench_request request, json_object **ret,
	      struct pnr_error *err)
{
	const char *jobs = cli_value(call, "jobs");
	struct pnr_selection selection;

	if ((jobs && pnr_profile_select(request.profile, jobs, &selection, err) < 0) ||
	    read_flags(call, &request, err) < 0 || cli_check_output(call, "save", err) < 0 ||
	    cli_check_output(call, "report", err) < 0)
		return -EINVAL;
	if (jobs)
		request.profile = &selection.profile;
	request.watch = bench_progress_start(call->ctx);

	int r = pnr_bench_report(call->ctx, &request, ret, err);

	bench_progress_end();
	return r;
}

static void format_json(json_object *result, struct pnr_text *text)
{
	pnr_text_printf(text, "%s\n", pnr_json_format(result));
}

static int write_output(const char *name, void (*format)(json_object *, struct pnr_text *),
			json_object *result, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	char path[PATH_MAX];

	if (!name)
		return 0;

	int r = cli_find_output(name, path, err);

	if (r < 0)
		return r;
	format(result, &text);
	r = text.failed ? -ENOMEM : pnr_file_replace(path, &text, 0644, NULL);
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot write '%s'", name)) : 0;
}

int bench_finish(const struct cli_call *call, json_object *result, const struct pnr_error *failure)
{
	struct pnr_error err;
	int saved = write_output(cli_value(call, "save"), format_json, result, &err);
	int reported = write_output(cli_value(call, "report"), bench_format_html, result, &err);

	if (!failure && (saved < 0 || reported < 0))
		failure = &err;
	else if (saved < 0 || reported < 0)
		pnr_log(call->ctx, LOG_WARNING, "%s: %s", err.what, err.cause);
	if (!failure || !pnr_equal(call->format, "json"))
		cli_print(call, result, bench_print_text);
	return failure ? cli_fail_with(call, result, failure) : EXIT_SUCCESS;
}
