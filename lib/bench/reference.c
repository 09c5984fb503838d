#include "bench/reference.h"

#include "bench/result.h"

/* The reference is rough, so a result may be this many times slower and still meet it. */
#define MARGIN 1.5

struct comparison {
	const char *unit;
	double expected, measured, slowdown;
};

static struct comparison by_time(double ms)
{
	return (struct comparison){ "ms", PNR_REFERENCE_MS, ms, ms / PNR_REFERENCE_MS };
}

static struct comparison compare(const struct pnr_workload *workload, json_object *item)
{
	double iops = pnr_json_number(item, "iops");

	if (workload->purpose == PNR_LATENCY_GRADE)
		return by_time(pnr_json_number(item, "mean_ms"));
	if (workload->purpose == PNR_READ_GRADE || workload->purpose == PNR_WRITE_GRADE)
		return (struct comparison){ "iops", PNR_REFERENCE_IOPS, iops,
					    PNR_REFERENCE_IOPS / iops };
	/* fio's latency leaves out the fdatasync, but the rate does not. */
	if (workload->access == PNR_SYNCED && workload->block_kib == 4 &&
	    workload->threads * workload->depth == 1)
		return by_time(1000 / iops);
	return (struct comparison){ 0 };
}

/* Even noisy runs answer the question if all of them fall on one side. */
static const char *verdict(json_object *item, double slowdown)
{
	struct pnr_spread spread = pnr_result_spread(item);
	bool fastest_meets = slowdown * spread.median / spread.max <= MARGIN;
	bool slowest_meets = slowdown * spread.median / spread.min <= MARGIN;

	if (!pnr_json_bool(item, "credible"))
		return "not-credible";
	if (pnr_is_too_noisy(&spread) && fastest_meets != slowest_meets)
		return "too-noisy";
	return slowdown <= MARGIN ? "meets" : "slower";
}

void pnr_reference_compare(json_object *job, json_object *item)
{
	const struct pnr_workload *workload = pnr_workload_find(pnr_json_string(job, "name"));
	struct comparison found = workload ? compare(workload, item) : (struct comparison){ 0 };
	json_object *reference = pnr_json_set(item, "reference",
					      found.measured > 0 ? json_object_new_object() : NULL);

	if (!reference)
		return;
	pnr_json_set_string(reference, "unit", found.unit);
	pnr_json_set_number(reference, "expected", found.expected, 4);
	pnr_json_set_number(reference, "measured", found.measured, 4);
	pnr_json_set_number(reference, "slowdown", found.slowdown, 2);
	pnr_json_set_string(reference, "verdict", verdict(item, found.slowdown));
}
