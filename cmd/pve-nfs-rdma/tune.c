#include <inttypes.h>

#include "bench/target.h"
#include "change/change.h"
#include "cmd/pve-nfs-rdma/bench/call.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "sync/list.h"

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

static int run(struct cli_call *call)
{
	struct pnr_bench_request request = { .kind = PNR_BENCH_TUNE, .profile = &pnr_tune_profile };
	PNR_AUTO(json) json_object *result = NULL;
	bool applying = cli_value(call, "apply");
	struct pnr_storage storage = { 0 };
	struct pnr_error err;

	if (applying && cli_value(call, "transport"))
		return cli_usage_error(call,
				       "--apply needs figures from the storage's own transport");
	if (applying && pnr_target_managed(call->ctx, call->arguments[0], &storage, &err) < 0)
		return cli_fail(call, &err);
	if (applying)
		request.transport = pnr_transport_name(storage.transport);
	if (bench_run(call, request, &result, &err) < 0)
		return cli_fail(call, &err);
	return bench_finish(call, result,
			    applying && apply(call, &storage, result, &err) < 0 ? &err : NULL);
}

static const struct cli_option options[] = {
	{ "apply", NULL, "set the best value on every node" },
	BENCH_COMMON_OPTIONS,
	{ 0 },
};

const struct cli_command cmd_tune = {
	.name = "tune",
	.arguments = "TARGET",
	.summary = "Measure which nconnect is best",
	.details = "It tries 1, 2, 4, 8 and 16 connections on temporary mounts, in about three "
		   "minutes.\nTARGET is a storage's ID, a directory on an NFS share, or "
		   "SERVER:/EXPORT.",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast --apply",
	.run = run,
};
