#include "bench/verdict.h"

#include <math.h>

#include "bench/guests.h"
#include "bench/reference.h"
#include "bench/request.h"
#include "bench/result.h"

/* Seconds that outlast a server's bursts, such as the flush of its write cache. */
#define STEADY_RUNTIME 30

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

static bool has_outcome(json_object *job, const char *outcome)
{
	return pnr_equal(pnr_json_string(job, "outcome"), outcome);
}

static bool suffers_from_noise(json_object *job, json_object *item, const char *code)
{
	return pnr_json_bool(item, "too_noisy") || has_outcome(job, code);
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
	else if (most < pnr_json_length(jobs))
		advise(result, chosen,
		       "no value is best in every job, and this is the smallest that is in one",
		       NULL);
	else
		advise(result, chosen, "it is the smallest that is within the noise of the best",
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
			pnr_reference_compare(job, item);
		}
		if (pnr_json_length(results) > 1)
			rank(job);
	}
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts"))
		pnr_guests_mark_noise(result, mount);
	if (pnr_equal(pnr_json_string(result, "kind"), pnr_bench_kind_name(PNR_BENCH_TUNE)))
		recommend(result, remedy);
	pnr_result_drop_warnings(result, "too-noisy");
	pnr_result_warn_of_jobs(
		result, "too-noisy", suffers_from_noise,
		PNR_FMT("runs of the same job differ by up to %.0f%%, which is too noisy to judge",
			widest),
		remedy);
}
