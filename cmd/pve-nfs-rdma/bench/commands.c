/* bench and tune, which share their flags and the files that they write. */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/file.h"
#include "change/change.h"
#include "cmd/pve-nfs-rdma/bench/print.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "sync/list.h"

#define MAX_GUEST_IOPS 1000000
#define MAX_TIB 1024
#define TOLERANCE PNR_STRINGIFY(PNR_DEFAULT_TOLERANCE)

/* clang-format off */
#define COMMON_OPTIONS \
	{ "jobs", "LIST", "run only these jobs, joined by commas" }, \
	{ "runtime", "SECONDS", "how long each job runs" }, \
	{ "size", "SIZE", "the size of all test files together, such as 64G" }, \
	{ "repeat", "N", "how often each job runs; repeated runs show the noise" }, \
	{ "options", "LIST", "options for temporary mounts, joined by commas" }, \
	{ "transport", "NAME", "the transport of temporary mounts: rdma, prefer-rdma or tcp" }, \
	{ "server-memory", "SIZE", "the server's memory, to tell whether the files fit in its cache" }, \
	{ "force", NULL, "run even if guests use the share" }, \
	{ "save", "FILE.json", "also write the result as JSON" }, \
	{ "report", "FILE.html", "also write a page with charts" }
/* clang-format on */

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
	request->transport = cli_value(call, "transport") ?: request->transport;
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

/* Completes @request, whose kind and profile are set, from the flags, and runs it. */
static int measure(const struct cli_call *call, struct pnr_bench_request request, json_object **ret,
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

/* Writes the files and prints the result, also if what followed the measuring has failed with @r.
 */
static int finish(const struct cli_call *call, json_object *result, int r, struct pnr_error *err)
{
	struct pnr_error fault;
	int saved = write_output(cli_value(call, "save"), format_json, result, &fault);
	int reported = write_output(cli_value(call, "report"), bench_format_html, result, &fault);

	if (r == 0 && (saved < 0 || reported < 0))
		r = pnr_pass_on(err, EIO, &fault);
	else if (saved < 0 || reported < 0)
		pnr_log(call->ctx, LOG_WARNING, "%s: %s", fault.what, fault.cause);
	if (r == 0 || !pnr_equal(call->format, "json"))
		cli_print(call, result, bench_print_text);
	return r < 0 ? cli_fail(call, result, err) : EXIT_SUCCESS;
}

static int measure_profile(const struct cli_call *call, json_object *baseline, json_object **ret,
			   struct pnr_error *err)
{
	const char *profile = cli_value(call, "profile");
	struct pnr_bench_request request = {
		.kind = cli_value(call, "compare") ? PNR_BENCH_COMPARE : PNR_BENCH_SINGLE,
		.profile = pnr_profile_find(profile ? profile : "quick"),
	};

	if (!request.profile)
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%.100s' as a profile", profile),
				"there is no such profile", "choose quick, vm or matrix");
	if (baseline && pnr_baseline_check(baseline, pnr_bench_kind_name(request.kind),
					   request.profile->name, err) < 0)
		return -EINVAL;
	return measure(call, request, ret, err);
}

static int load(const struct cli_call *call, json_object *baseline, json_object **ret,
		struct pnr_error *err)
{
	for (unsigned i = 0; i < call->given_count; i++)
		if (!pnr_list_has("load,baseline,tolerance,save,report", call->given[i].name))
			return pnr_fail(err, EINVAL, PNR_E_USAGE,
					PNR_FMT("cannot use --%s with --load", call->given[i].name),
					"nothing is measured", "leave it out");

	int r = pnr_saved_load(cli_value(call, "load"), ret, err);

	if (r < 0 || !baseline)
		return r;
	return pnr_baseline_check(baseline, pnr_json_string(*ret, "kind"),
				  pnr_json_string(*ret, "profile"), err);
}

static int run_bench(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *baseline = NULL;
	const char *baseline_path = cli_value(call, "baseline");
	bool loading = cli_value(call, "load");
	unsigned tolerance = PNR_DEFAULT_TOLERANCE;

	if (call->argument_count != !loading)
		return cli_usage_error(call, "it needs either a TARGET or --load", err);
	if (cli_number(call, "tolerance", 0, 99, &tolerance, err) < 0 ||
	    (baseline_path && pnr_saved_load(baseline_path, &baseline, err) < 0) ||
	    (loading ? load : measure_profile)(call, baseline, ret, err) < 0)
		return -EINVAL;
	return finish(call, *ret,
		      baseline ? pnr_baseline_compare(*ret, baseline, tolerance, err) : 0, err);
}

static const struct cli_option bench_options[] = {
	{ "profile", "NAME", "quick (the default, a minute), vm (9 minutes) or matrix (5)" },
	{ "compare", NULL, "run over RDMA, TCP, and TCP with nconnect" },
	{ "nconnect", "N",
	  "connections of a temporary mount; with --compare, of the third one (default 8)" },
	COMMON_OPTIONS,
	{ "guest-iops", "N", "the IOPS that one guest needs (default: a mostly idle guest)" },
	{ "baseline", "OLD.json",
	  "show the change since a saved result, and fail on a regression" },
	{ "tolerance", "PERCENT",
	  "how much slower a result may be than the baseline (default " TOLERANCE ")" },
	{ "load", "FILE.json", "show a saved result instead of measuring" },
	{ 0 },
};

const struct cli_command cmd_bench = {
	.name = "bench",
	.arguments = "TARGET",
	.summary = "Measure and grade a share with fio",
	.details = "TARGET is a storage's ID, a directory on an NFS share, or SERVER:/EXPORT, "
		   "which gets\na temporary mount. The files go into a scratch directory, which is "
		   "removed again.",
	.options = bench_options,
	.max_arguments = 1,
	.example = "fast --profile vm --report fast.html",
	.run = run_bench,
};

static int apply(const struct cli_call *call, const struct pnr_storage *storage,
		 json_object *result, struct pnr_error *err)
{
	json_object *advice = pnr_json_get(result, "recommendation"), *applied = NULL;
	int64_t nconnect = pnr_json_int(advice, "nconnect");
	PNR_AUTO(request) struct pnr_request *request = NULL;

	if (!nconnect)
		return pnr_fail(err, EINVAL, PNR_E_NO_RECOMMENDATION, "there is nothing to apply",
				pnr_json_string(advice, "reason"),
				pnr_json_string(advice, "remedy"));

	int r = pnr_request_new(call->arguments[0], NULL, &request, err);

	/* No option means one connection already. */
	if (r == 0 && (nconnect > 1 || storage->nconnect))
		r = pnr_request_put(request, PNR_FLAG_NCONNECT, PNR_FMT("%" PRId64, nconnect), err);
	if (r == 0 && pnr_json_get(advice, "spread"))
		r = pnr_request_put(request, PNR_FLAG_SPREAD,
				    pnr_json_bool(advice, "spread") ? "1" : "0", err);
	r = r ?: pnr_set_report(call->ctx, request, PNR_SET_WAIT_SECONDS, &applied, err);
	/* A node that has no cluster to tell, or has its own nconnect, changes only itself. */
	if (r < 0 && PNR_ERROR_IS(err, PNR_E_NO_PMXCFS, PNR_E_NOT_OURS, PNR_E_NODE_DIFFERS))
		r = pnr_request_put(request, PNR_FLAG_NO_REGISTER, "1", err)
			    ?: pnr_add_report(call->ctx, request, &applied, err);
	if (r == 0)
		pnr_json_set(result, "applied", applied);
	return r;
}

static int run_tune(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	struct pnr_bench_request request = { .kind = PNR_BENCH_TUNE, .profile = &pnr_tune_profile };
	bool applying = cli_value(call, "apply");
	struct pnr_storage storage = { 0 };

	if (applying && cli_value(call, "transport"))
		return cli_usage_error(
			call, "--apply needs figures from the storage's own transport", err);
	if (applying && pnr_target_managed(call->ctx, call->arguments[0], &storage, err) < 0)
		return -EINVAL;
	if (applying)
		request.transport = pnr_transport_name(storage.transport);
	if (measure(call, request, ret, err) < 0)
		return -EINVAL;
	return finish(call, *ret, applying ? apply(call, &storage, *ret, err) : 0, err);
}

static const struct cli_option tune_options[] = {
	{ "apply", NULL, "set the best value on every node" },
	COMMON_OPTIONS,
	{ 0 },
};

const struct cli_command cmd_tune = {
	.name = "tune",
	.arguments = "TARGET",
	.summary = "Measure which nconnect is best",
	.details = "It tries 1, 2, 4, 8 and 16 connections on temporary mounts, in about three "
		   "minutes.\nTARGET is a storage's ID, a directory on an NFS share, or "
		   "SERVER:/EXPORT.",
	.options = tune_options,
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast --apply",
	.run = run_tune,
};
