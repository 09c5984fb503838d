/* One result as a row of the table: its figures and its verdicts. */
#include <math.h>

#include "cmd/pve-nfs-rdma/bench/print.h"

char *bench_count(char buffer[BENCH_BUFFER_SIZE], double number)
{
	const char *digits = PNR_FMT("%.0f", fmin(fabs(number), 1e18));
	char *end = buffer;

	for (size_t left = strlen(digits); left; left--) {
		*end++ = *digits++;
		if (left % 3 == 1 && left > 1)
			*end++ = ',';
	}
	*end = '\0';
	return buffer;
}

char *bench_time(char buffer[BENCH_BUFFER_SIZE], double ms)
{
	int decimals = (ms < 100) + (ms < 10) + (ms < 0.1);

	return pnr_format(buffer, BENCH_BUFFER_SIZE, "%.*f ms", decimals, ms);
}

char *bench_figure(char buffer[BENCH_BUFFER_SIZE], json_object *reference, const char *key)
{
	double value = pnr_json_number(reference, key);

	if (pnr_equal(pnr_json_string(reference, "unit"), "ms"))
		return bench_time(buffer, value);
	return pnr_format(buffer, BENCH_BUFFER_SIZE, "%s IOPS", BENCH_COUNT(value));
}

const char *bench_plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static void put_figures(json_object *result, json_object *item, const struct bench_sink *sink)
{
	bench_put(sink, ">IOPS", BENCH_COUNT(pnr_json_number(item, "iops")));
	if (pnr_json_int(result, "repeat") > 1)
		bench_put(sink, ">SPREAD",
			  PNR_FMT("%.0f%%", pnr_json_number(item, "spread_percent")));
	bench_put(sink, ">THROUGHPUT", BENCH_RATE(pnr_json_number(item, "bytes_per_second")));
	bench_put(sink, ">MEAN", BENCH_TIME(pnr_json_number(item, "mean_ms")));
	bench_put(sink, ">P95", BENCH_TIME(pnr_json_number(item, "p95_ms")));
	bench_put(sink, ">P99", BENCH_TIME(pnr_json_number(item, "p99_ms")));
	bench_put(sink, ">WORST", BENCH_TIME(pnr_json_number(item, "max_ms")));
	bench_put(sink, ">CPU", PNR_FMT("%.0f%%", pnr_json_number(item, "cpu_percent")));
}

static void put_change(json_object *change, const struct bench_sink *sink)
{
	const char *verdict = pnr_json_string(change, "verdict");
	enum cli_colour colour = pnr_list_has("worse,unknown", verdict) ? CLI_RED : CLI_PLAIN;

	if (pnr_json_bool(change, "too_noisy")) {
		verdict = "too noisy";
		colour = CLI_YELLOW;
	}
	sink->put(sink->data, ">CHANGE",
		  change ? PNR_FMT("%+.0f%% %s", pnr_json_number(change, "percent"), verdict) : "",
		  colour);
}

static bool reference_is(json_object *item, const char *verdict)
{
	return pnr_equal(pnr_json_string(pnr_json_get(item, "reference"), "verdict"), verdict);
}

/* The grades suit hard disks too, so only a result that also meets the reference is green. */
static enum cli_colour grade_colour(json_object *item)
{
	const char *grade = pnr_json_string(item, "grade");

	if (!*grade)
		return CLI_PLAIN;
	if (pnr_equal(grade, "poor"))
		return CLI_RED;
	return reference_is(item, "meets") ? CLI_GREEN : CLI_YELLOW;
}

static const char *rank_of(json_object *job, json_object *item)
{
	const char *outcome = pnr_json_string(job, "outcome");

	if (!pnr_json_bool(item, "best"))
		return "";
	if (pnr_equal(outcome, "win"))
		return "best";
	if (pnr_equal(outcome, "too-noisy"))
		return "rank unclear";
	return pnr_equal(outcome, "tie") ? "tie" : "";
}

void bench_verdict(json_object *job, json_object *item, const struct bench_sink *sink)
{
	const char *grade = pnr_json_string(item, "grade"), *rank = rank_of(job, item);

	if (!pnr_json_bool(item, "credible"))
		sink->put(sink->data, "VERDICT", "not credible", CLI_RED);
	else if (pnr_json_bool(item, "too_noisy"))
		sink->put(sink->data, "VERDICT",
			  pnr_equal(rank, "best") ? "best, but noisy" : "too noisy", CLI_YELLOW);
	else
		sink->put(sink->data, "VERDICT",
			  PNR_FMT("%s%s%s", grade, *grade && *rank ? ", " : "", rank),
			  grade_colour(item));
}

void bench_versus_flash(json_object *item, const struct bench_sink *sink)
{
	double slowdown = pnr_json_number(pnr_json_get(item, "reference"), "slowdown");

	if (reference_is(item, "meets"))
		sink->put(sink->data, "VS FLASH", "as expected", CLI_GREEN);
	else if (reference_is(item, "slower") && pnr_json_bool(item, "too_noisy"))
		sink->put(sink->data, "VS FLASH", "slower in all runs", CLI_YELLOW);
	else if (reference_is(item, "slower"))
		sink->put(sink->data, "VS FLASH",
			  slowdown < 10 ? PNR_FMT("%.1fx slower", slowdown)
					: PNR_FMT("%sx slower", BENCH_COUNT(slowdown)),
			  CLI_YELLOW);
	else
		sink->put(sink->data, "VS FLASH",
			  reference_is(item, "too-noisy") ? "too noisy" : "", CLI_YELLOW);
}

json_object *bench_job_reference(json_object *job)
{
	return pnr_json_get(pnr_json_item(pnr_json_get(job, "results"), 0), "reference");
}

bool bench_has_reference(json_object *result)
{
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs"))
		if (bench_job_reference(job))
			return true;
	return false;
}

void bench_row(json_object *result, json_object *job, json_object *item,
	       const struct bench_sink *sink)
{
	bench_put(sink, "JOB", pnr_json_string(job, "name"));
	if (pnr_json_length(pnr_json_get(result, "mounts")) > 1)
		bench_put(sink, "MOUNT", pnr_json_string(item, "mount"));
	put_figures(result, item, sink);
	if (pnr_json_get(result, "baseline"))
		put_change(pnr_json_get(item, "change"), sink);
	bench_verdict(job, item, sink);
	if (bench_has_reference(result))
		bench_versus_flash(item, sink);
}
