#include "bench/saved.h"
#include "cmd/pve-nfs-rdma/bench/call.h"
#include "cmd/pve-nfs-rdma/commands.h"

#define TOLERANCE PNR_STRINGIFY(PNR_DEFAULT_TOLERANCE)

static int measure(const struct cli_call *call, json_object *baseline, json_object **ret,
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
	return bench_run(call, request, ret, err);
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

static int run(struct cli_call *call)
{
	PNR_AUTO(json) json_object *baseline = NULL;
	PNR_AUTO(json) json_object *result = NULL;
	const char *baseline_path = cli_value(call, "baseline");
	bool loading = cli_value(call, "load");
	unsigned tolerance = PNR_DEFAULT_TOLERANCE;
	struct pnr_error err;

	if (call->argument_count != !loading)
		return cli_usage_error(call, "it needs either a TARGET or --load");
	if (cli_number(call, "tolerance", 0, 99, &tolerance, &err) < 0 ||
	    (baseline_path && pnr_saved_load(baseline_path, &baseline, &err) < 0) ||
	    (loading ? load : measure)(call, baseline, &result, &err) < 0)
		return cli_fail(call, &err);

	bool regressed = baseline && pnr_baseline_compare(result, baseline, tolerance, &err) < 0;

	return bench_finish(call, result, regressed ? &err : NULL);
}

static const struct cli_option options[] = {
	{ "profile", "NAME", "quick (the default, a minute), vm (9 minutes) or matrix (5)" },
	{ "compare", NULL, "run over RDMA, TCP, and TCP with nconnect" },
	{ "nconnect", "N",
	  "connections of a temporary mount; with --compare, of the third one (default 8)" },
	BENCH_COMMON_OPTIONS,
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
	.options = options,
	.max_arguments = 1,
	.example = "fast --profile vm --report fast.html",
	.run = run,
};
