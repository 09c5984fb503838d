/* The warnings and conclusions that follow from the figures of a result. */
#include "bench/result.h"

#include <math.h>

#include "base/cleanup.h"
#include "bench/bench.h"

/* Seconds that outlast a server's bursts, such as the flush of its write cache. */
#define STEADY_RUNTIME 30
#define MAX_NAMED 3
/* The reference is rough, so a result may be this many times slower and still meet it. */
#define MARGIN 1.5
/* A rule of thumb: 20,000 mixed 8k IOPS carry 300 mostly idle guests. */
#define IDLE_GUEST_IOPS (20000.0 / 300)

/* What a mount gives under the guests' mix of requests. */
struct capacity {
	double iops; /* 0 for unknown */
	bool derived, too_noisy;
};

struct pnr_spread pnr_result_spread(json_object *item)
{
	return (struct pnr_spread){ pnr_json_number(item, "iops"),
				    pnr_json_number(item, "iops_min"),
				    pnr_json_number(item, "iops_max") };
}

json_object *pnr_result_find(json_object *array, const char *key, const char *value)
{
	PNR_JSON_EACH(item, array)
		if (pnr_equal(pnr_json_string(item, key), value))
			return item;
	return NULL;
}

void pnr_result_warn(json_object *result, const char *code, const char *text)
{
	json_object *warning =
		pnr_json_append(pnr_json_get(result, "warnings"), json_object_new_object());

	pnr_json_set_string(warning, "code", code);
	pnr_json_set_string(warning, "text", text);
}

void pnr_result_drop_warnings(json_object *result, const char *prefix)
{
	json_object *warnings = pnr_json_get(result, "warnings");

	for (size_t i = pnr_json_length(warnings); i--;)
		if (pnr_after(pnr_json_string(pnr_json_item(warnings, i), "code"), prefix))
			json_object_array_del_idx(warnings, i, 1);
}

void pnr_result_warn_of_jobs(json_object *result, const char *code, pnr_applies_fn *applies,
			     const char *text, const char *remedy)
{
	PNR_AUTO(text) struct pnr_text jobs = { 0 };
	unsigned count = 0;

	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		bool named = false;

		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			named |= applies(job, item, code);
		if (named && ++count <= MAX_NAMED)
			pnr_text_join(&jobs, ", ", pnr_json_string(job, "name"));
	}
	if (count > MAX_NAMED)
		pnr_text_printf(&jobs, " and %u more", count - MAX_NAMED);
	if (count)
		pnr_result_warn(result, code,
				PNR_FMT("%s (%s)%s%s", text, pnr_text_string(&jobs),
					remedy ? "; " : "", remedy ? remedy : ""));
}

/* NULL if no job has that purpose, or its figures cannot be true. */
static json_object *result_for(json_object *result, json_object *mount, enum pnr_purpose purpose)
{
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		const struct pnr_workload *workload =
			pnr_workload_find(pnr_json_string(job, "name"));
		json_object *item = pnr_result_find(pnr_json_get(job, "results"), "mount",
						    pnr_json_string(mount, "name"));

		if (workload && workload->purpose == purpose && pnr_json_bool(item, "credible"))
			return item;
	}
	return NULL;
}

static struct capacity capacity_of(json_object *result, json_object *mount)
{
	json_object *mix = result_for(result, mount, PNR_GUEST_ESTIMATE);
	json_object *reads = result_for(result, mount, PNR_READ_GRADE);
	json_object *writes = result_for(result, mount, PNR_WRITE_GRADE);

	if (mix || !reads || !writes)
		return (struct capacity){ .iops = pnr_json_number(mix, "iops"),
					  .too_noisy = pnr_json_bool(mix, "too_noisy") };
	return (struct capacity){
		.iops = 100 / (PNR_GUEST_READS / pnr_json_number(reads, "iops") +
			       (100 - PNR_GUEST_READS) / pnr_json_number(writes, "iops")),
		.derived = true,
		.too_noisy =
			pnr_json_bool(reads, "too_noisy") || pnr_json_bool(writes, "too_noisy"),
	};
}

void pnr_guests_estimate(json_object *result, json_object *mount, unsigned guest_iops)
{
	struct capacity capacity = capacity_of(result, mount);
	double each = guest_iops ? guest_iops : IDLE_GUEST_IOPS;
	const char *mix = PNR_FMT("a %d/%d mix of the 4k random jobs", PNR_GUEST_READS,
				  100 - PNR_GUEST_READS);
	json_object *guests =
		pnr_json_set(mount, "guests", capacity.iops > 0 ? json_object_new_object() : NULL);

	pnr_json_set_number(guests, "count", floor(capacity.iops / each + 1e-9), 0);
	pnr_json_set_string(guests, "assumption",
			    PNR_FMT("%.0f IOPS for each%s, applied to %s", each,
				    guest_iops ? "" : " mostly idle guest (a rule of thumb)",
				    capacity.derived ? mix : "the virtual-machines job"));
}

/* Even noisy runs answer the question if all of them fall on one side. */
static const char *reference_verdict(json_object *item, double slowdown)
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

/* In IOPS or in milliseconds; 0 if the job has nothing to match the reference. */
static double reference_figure(const struct pnr_workload *workload, json_object *item, bool by_rate)
{
	if (by_rate)
		return pnr_json_number(item, "iops");
	if (workload && workload->purpose == PNR_LATENCY_GRADE)
		return pnr_json_number(item, "mean_ms");
	/* fio's latency leaves out the fdatasync, but the rate does not. */
	if (workload && workload->access == PNR_SYNCED && workload->block_kib == 4 &&
	    workload->threads * workload->depth == 1)
		return 1000 / pnr_json_number(item, "iops");
	return 0;
}

static void compare_with_reference(json_object *job, json_object *item)
{
	const struct pnr_workload *workload = pnr_workload_find(pnr_json_string(job, "name"));
	bool by_rate = workload && (workload->purpose == PNR_READ_GRADE ||
				    workload->purpose == PNR_WRITE_GRADE);
	double measured = reference_figure(workload, item, by_rate);
	json_object *reference =
		pnr_json_set(item, "reference", measured > 0 ? json_object_new_object() : NULL);

	if (!reference)
		return;

	double slowdown = by_rate ? PNR_REFERENCE_IOPS / measured : measured / PNR_REFERENCE_MS;

	pnr_json_set_string(reference, "unit", by_rate ? "iops" : "ms");
	pnr_json_set_number(reference, "expected", by_rate ? PNR_REFERENCE_IOPS : PNR_REFERENCE_MS,
			    4);
	pnr_json_set_number(reference, "measured", measured, 4);
	pnr_json_set_number(reference, "slowdown", slowdown, 2);
	pnr_json_set_string(reference, "verdict", reference_verdict(item, slowdown));
}

/* Returns the spread in percent. A single run shows none, so its noise is unknown. */
static double judge_noise(json_object *item, bool repeated)
{
	struct pnr_spread spread = pnr_result_spread(item);
	double percent = pnr_spread_percent(&spread);

	pnr_json_set(item, "spread_percent", repeated ? pnr_json_decimal(percent, 0) : NULL);
	pnr_json_set_bool(item, "too_noisy", pnr_is_too_noisy(&spread));
	return percent;
}

static json_object *fastest_credible(json_object *results)
{
	json_object *fastest = NULL;

	PNR_JSON_EACH(item, results)
		if (pnr_json_bool(item, "credible") &&
		    pnr_json_number(item, "iops") > pnr_json_number(fastest, "iops"))
			fastest = item;
	return fastest;
}

/* A lead that is wider than the noise wins however noisy the runs are. A tie needs steady runs. */
static void rank(json_object *job)
{
	json_object *results = pnr_json_get(job, "results"), *fastest = fastest_credible(results);
	struct pnr_spread best = pnr_result_spread(fastest);
	bool credible = true, tied = false, by_noise = false;

	PNR_JSON_EACH(item, results) {
		struct pnr_spread spread = pnr_result_spread(item);
		bool leads = pnr_json_bool(item, "credible") && pnr_is_tie(&spread, &best);

		pnr_json_set_bool(item, "best", leads);
		credible &= pnr_json_bool(item, "credible");
		if (leads && item != fastest) {
			tied = true;
			by_noise |= pnr_is_tie_by_noise(&spread, &best, PNR_MAX_SPREAD);
		}
	}

	const char *outcome = tied ? "tie" : "win";

	if (!credible)
		outcome = "not-credible";
	else if (by_noise)
		outcome = "too-noisy";
	pnr_json_set_string(job, "winner",
			    credible && !tied ? pnr_json_string(fastest, "mount") : NULL);
	pnr_json_set_string(job, "outcome", outcome);
}

static bool suffers_from_noise(json_object *job, json_object *item, const char *code)
{
	return pnr_json_bool(item, "too_noisy") || pnr_equal(pnr_json_string(job, "outcome"), code);
}

static size_t jobs_led(json_object *jobs, json_object *mount)
{
	const char *name = pnr_json_string(mount, "name");
	size_t count = 0;

	PNR_JSON_EACH(job, jobs)
		count += pnr_json_bool(pnr_result_find(pnr_json_get(job, "results"), "mount", name),
				       "best");
	return count;
}

/* Noise in a value that clearly lost does not weaken the advice. */
static bool is_lead_too_noisy(json_object *jobs)
{
	PNR_JSON_EACH(job, jobs)
		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			if (pnr_json_bool(item, "best") &&
			    suffers_from_noise(job, item, "too-noisy"))
				return true;
	return false;
}

static void advise(json_object *result, json_object *mount, const char *reason, const char *remedy)
{
	json_object *advice = pnr_json_set(result, "recommendation", json_object_new_object());

	pnr_json_set(advice, "nconnect", json_object_get(pnr_json_get(mount, "nconnect")));
	PNR_JSON_EACH(tried, pnr_json_get(result, "mounts"))
		if (mount && pnr_json_bool(tried, "spread"))
			pnr_json_set_bool(advice, "spread", pnr_json_bool(mount, "spread"));
	pnr_json_set_string(advice, "reason", reason);
	pnr_json_set_bool(advice, "too_noisy", remedy != NULL);
	pnr_json_set_string(advice, "remedy", remedy);
}

/* The fewest connections that tie with the best in the most jobs. */
static void recommend(json_object *result, const char *noise_remedy)
{
	json_object *jobs = pnr_json_get(result, "jobs"), *chosen = NULL;
	size_t most = 0, measured = 0;

	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts")) {
		measured += pnr_json_bool(mount, "measured");
		if (jobs_led(jobs, mount) > most) {
			most = jobs_led(jobs, mount);
			chosen = mount;
		}
	}
	if (measured < 2)
		advise(result, NULL,
		       "this kernel ignores nconnect for this transport and NFS version", NULL);
	else if (pnr_result_find(jobs, "outcome", "not-credible"))
		advise(result, NULL, "some figures cannot be true", NULL);
	else if (is_lead_too_noisy(jobs))
		advise(result, NULL, "the figures are too noisy to tell which value is best",
		       noise_remedy);
	else
		advise(result, chosen,
		       most < pnr_json_length(jobs)
			       ? "no value is best in every job, and this is the smallest that is "
				 "in one"
			       : "it is the smallest that is within the noise of the best",
		       NULL);
}

void pnr_verdicts_add(json_object *result)
{
	/* More runs would be no remedy: they can only widen the range. */
	double runtime = fmax(2 * pnr_json_number(result, "runtime_seconds"), STEADY_RUNTIME);
	const char *remedy = PNR_FMT("stop other load on this node, the network and the server, "
				     "and measure again with --runtime %.0f",
				     fmin(runtime, PNR_BENCH_MAX_RUNTIME));
	bool repeated = pnr_json_int(result, "repeat") > 1;
	double widest = 0;

	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		json_object *results = pnr_json_get(job, "results");

		PNR_JSON_EACH(item, results) {
			widest = fmax(widest, judge_noise(item, repeated));
			compare_with_reference(job, item);
		}
		if (pnr_json_length(results) > 1)
			rank(job);
	}
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts"))
		if (json_object_is_type(pnr_json_get(mount, "guests"), json_type_object))
			pnr_json_set_bool(pnr_json_get(mount, "guests"), "too_noisy",
					  capacity_of(result, mount).too_noisy);
	if (pnr_equal(pnr_json_string(result, "kind"), pnr_bench_kind_name(PNR_BENCH_TUNE)))
		recommend(result, remedy);
	pnr_result_drop_warnings(result, "too-noisy");
	pnr_result_warn_of_jobs(
		result, "too-noisy", suffers_from_noise,
		PNR_FMT("runs of the same job differ by up to %.0f%%, which is too noisy to judge",
			widest),
		remedy);
}
