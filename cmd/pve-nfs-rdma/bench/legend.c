/* Explains the labels that a result uses. */
#include "bench/judge.h"
#include "bench/reference.h"
#include "cmd/pve-nfs-rdma/bench/print.h"

static bool has_synced_job(json_object *result)
{
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		const struct pnr_workload *workload =
			pnr_workload_find(pnr_json_string(job, "name"));

		if (workload && workload->access == PNR_SYNCED)
			return true;
	}
	return false;
}

void bench_legend(json_object *result, const struct bench_sink *sink)
{
	bool synced = has_synced_job(result);

	if (synced)
		bench_put(
			sink, "sync-8k-2x4",
			"stands for writes of 8 KiB, each followed by a sync, from 2 threads that "
			"each keep up to 4 requests in flight; MEAN to WORST leave out the sync");
	if (pnr_json_int(result, "repeat") > 1)
		bench_put(
			sink, "SPREAD",
			PNR_FMT("is the gap between the slowest and the fastest run, as a share of "
				"the median; over %d%% is too noisy to judge",
				PNR_MAX_SPREAD));
	else
		bench_put(sink, "One run",
			  "does not show how noisy the figures are; --repeat 3 does");
	if (bench_has_reference(result))
		bench_put(
			sink, "VS FLASH",
			PNR_FMT("compares with a rule of thumb for RDMA and flash: about %g ms for "
				"a 4 KiB read or synced write, and %s IOPS with many at once. The "
				"grade under VERDICT is on a general scale that includes hard "
				"disks%s",
				PNR_REFERENCE_MS, BENCH_COUNT(PNR_REFERENCE_IOPS),
				synced ? ""
				       : ". To time a synced write, use --profile matrix --jobs "
					 "sync-4k-1x1"));
}

void bench_long_legend(json_object *result, const struct bench_sink *sink)
{
	bench_put(sink, "4x32",
		  "stands for 4 threads that each keep 32 requests in flight, as busy guests do. "
		  "1x1 is one request at a time");
	bench_put(sink, "4k, 1M", "are the sizes of one request: 4 KiB and 1 MiB");
	bench_put(sink, "70/30", "stands for 70% reads and 30% writes");
	if (pnr_json_length(pnr_json_get(result, "mounts")) > 1) {
		bench_put(sink, "tcp-8", "stands for a mount over TCP with nconnect=8");
		bench_put(sink, "best, tie",
			  "mark the mount that is clearly the fastest, or those that are equally "
			  "fast. If noise hides the order, the rank is unclear");
	}
	bench_put(sink, "IOPS", "are the requests completed in a second");
	bench_put(sink, "P95, P99",
		  "are the times within which 95% and 99% of the requests finished");
	bench_legend(result, sink);
}
