#include <inttypes.h>
#include <math.h>

#include "base/cleanup.h"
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

enum cli_colour bench_grade_colour(const char *grade)
{
	if (pnr_equal(grade, "poor"))
		return CLI_RED;
	return pnr_equal(grade, "fair") ? CLI_YELLOW : CLI_GREEN;
}

static void put(const struct bench_sink *sink, const char *label, const char *text)
{
	sink->put(sink->data, label, text, CLI_PLAIN);
}

static const char *plural(int64_t count)
{
	return count == 1 ? "" : "s";
}

static void put_mount(json_object *mount, const struct bench_sink *sink)
{
	int64_t connections = pnr_json_int(mount, "connections");

	put(sink, "Mount",
	    PNR_FMT("%s: NFS %s over %s, %" PRId64 " connection%s, %s%s",
		    pnr_json_string(mount, "name"), pnr_json_string(mount, "version"),
		    pnr_equal(pnr_json_string(mount, "transport"), "rdma") ? "RDMA" : "TCP",
		    connections, plural(connections),
		    pnr_json_bool(mount, "temporary") ? "temporary" : "live",
		    pnr_json_bool(mount, "measured") ? "" : ", not measured"));
}

void bench_facts(json_object *result, const struct bench_sink *sink)
{
	json_object *node = pnr_json_get(result, "node");
	const char *adapter = pnr_json_string(node, "adapter");
	int64_t cpus = pnr_json_int(node, "cpus"), repeat = pnr_json_int(result, "repeat");
	double speed = pnr_json_number(node, "link_mbps") / 1000;

	put(sink, "Share", pnr_json_string(pnr_json_get(result, "target"), "source"));
	put(sink, "Node",
	    PNR_FMT("%s, Linux %s, %" PRId64 " CPU%s", pnr_json_string(node, "name"),
		    pnr_json_string(node, "kernel"), cpus, plural(cpus)));
	put(sink, "Link",
	    PNR_FMT("%s, %s%s, %s", pnr_json_string(node, "interface"),
		    *adapter ? "adapter " : "no RDMA adapter", adapter,
		    speed > 0 ? PNR_FMT("%g Gbit/s", speed) : "speed unknown"));
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts"))
		put_mount(mount, sink);
	put(sink, "Method",
	    PNR_FMT("profile %s, %" PRId64 " run%s of %" PRId64 " s per job, %s of files, %s",
		    pnr_json_string(result, "profile"), repeat, plural(repeat),
		    pnr_json_int(result, "runtime_seconds"),
		    CLI_SIZE(pnr_json_number(result, "size_bytes")), pnr_json_string(node, "fio")));
	put(sink, "Started", pnr_json_string(result, "started_at"));
}

/* Counts @job under its outcome, such as "rdma wins" or "rdma and tcp-8 tie in". */
static void tally_outcome(json_object *job, json_object *tally)
{
	PNR_AUTO(text) struct pnr_text leaders = { 0 };
	bool credible = true;

	PNR_JSON_EACH(item, pnr_json_get(job, "results")) {
		credible &= pnr_json_bool(item, "credible");
		if (pnr_json_bool(item, "best"))
			pnr_text_join(&leaders, " and ", pnr_json_string(item, "mount"));
	}
	pnr_text_printf(&leaders, *pnr_json_string(job, "winner") ? " wins" : " tie in");

	const char *outcome = credible ? pnr_text_string(&leaders) : "no verdict in";

	pnr_json_set_int(tally, outcome, pnr_json_int(tally, outcome) + 1);
}

static void conclude_comparison(json_object *result, const struct bench_sink *sink)
{
	PNR_AUTO(json) json_object *tally = json_object_new_object();
	PNR_AUTO(text) struct pnr_text text = { 0 };

	if (!tally)
		return;
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs"))
		tally_outcome(job, tally);
	json_object_object_foreach(tally, outcome, number) {
		int jobs = json_object_get_int(number);

		pnr_text_join(&text, "; ", PNR_FMT("%s %d job%s", outcome, jobs, plural(jobs)));
	}
	put(sink, "Comparison", pnr_text_string(&text));
}

static void conclude_guests(json_object *mounts, const struct bench_sink *sink)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	const char *assumption = NULL;

	PNR_JSON_EACH(mount, mounts) {
		json_object *guests = pnr_json_get(mount, "guests");

		if (!guests)
			continue;
		pnr_text_join(&text, ", ", BENCH_COUNT(pnr_json_number(guests, "count")));
		if (pnr_json_length(mounts) > 1)
			pnr_text_printf(&text, " over %s", pnr_json_string(mount, "name"));
		assumption = pnr_json_string(guests, "assumption");
	}
	if (assumption)
		put(sink, "Guests",
		    PNR_FMT("about %s, assuming %s", pnr_text_string(&text), assumption));
}

static void conclude_tuning(json_object *advice, json_object *applied,
			    const struct bench_sink *sink)
{
	int64_t nconnect = pnr_json_int(advice, "nconnect");

	put(sink, "Advice",
	    PNR_FMT("%s: %s", nconnect ? PNR_FMT("nconnect=%" PRId64, nconnect) : "none",
		    pnr_json_string(advice, "reason")));
	if (applied && !pnr_json_bool(applied, "changed"))
		put(sink, "Applied", "the storage is unchanged");
	PNR_JSON_EACH(step, pnr_json_get(applied, "steps"))
		put(sink, "Applied", pnr_json_string(step, "description"));
	PNR_JSON_EACH(warning, pnr_json_get(applied, "warnings"))
		sink->put(sink->data, "Note", json_object_get_string(warning), CLI_YELLOW);
}

void bench_conclusions(json_object *result, const struct bench_sink *sink)
{
	json_object *advice = pnr_json_get(result, "recommendation");
	json_object *baseline = pnr_json_get(result, "baseline");
	bool regression = pnr_json_bool(baseline, "regression");

	if (pnr_equal(pnr_json_string(result, "kind"), "compare"))
		conclude_comparison(result, sink);
	conclude_guests(pnr_json_get(result, "mounts"), sink);
	if (advice)
		conclude_tuning(advice, pnr_json_get(result, "applied"), sink);
	if (baseline)
		sink->put(sink->data, "Baseline",
			  PNR_FMT("%s regression since %s, with a tolerance of %" PRId64 "%%",
				  regression ? "a" : "no", pnr_json_string(baseline, "started_at"),
				  pnr_json_int(baseline, "tolerance_percent")),
			  regression ? CLI_RED : CLI_GREEN);
	PNR_JSON_EACH(warning, pnr_json_get(result, "warnings"))
		sink->put(sink->data, "Note", pnr_json_string(warning, "text"), CLI_YELLOW);
}

static void put_figures(json_object *result, json_object *item, const struct bench_sink *sink)
{
	double iops = pnr_json_number(item, "iops");
	double range = pnr_json_number(item, "iops_max") - pnr_json_number(item, "iops_min");

	put(sink, ">IOPS", BENCH_COUNT(iops));
	if (pnr_json_int(result, "repeat") > 1)
		put(sink, ">SPREAD", PNR_FMT("%.0f%%", 100 * range / iops));
	put(sink, ">THROUGHPUT", BENCH_RATE(pnr_json_number(item, "bytes_per_second")));
	put(sink, ">MEAN", BENCH_TIME(pnr_json_number(item, "mean_ms")));
	put(sink, ">P95", BENCH_TIME(pnr_json_number(item, "p95_ms")));
	put(sink, ">P99", BENCH_TIME(pnr_json_number(item, "p99_ms")));
	put(sink, ">WORST", BENCH_TIME(pnr_json_number(item, "max_ms")));
	put(sink, ">CPU", PNR_FMT("%.0f%%", pnr_json_number(item, "cpu_percent")));
}

static void put_change(json_object *change, const struct bench_sink *sink)
{
	const char *verdict = pnr_json_string(change, "verdict");

	sink->put(sink->data, ">CHANGE",
		  change ? PNR_FMT("%+.0f%% %s", pnr_json_number(change, "percent"), verdict) : "",
		  pnr_list_has("worse,unknown", verdict) ? CLI_RED : CLI_PLAIN);
}

static void put_verdict(json_object *job, json_object *item, const struct bench_sink *sink)
{
	const char *grade = pnr_json_string(item, "grade"), *rank = "";

	if (!pnr_json_bool(item, "credible")) {
		sink->put(sink->data, "VERDICT", "not credible", CLI_RED);
		return;
	}
	if (pnr_json_bool(item, "best"))
		rank = *pnr_json_string(job, "winner") ? "best" : "tie";
	sink->put(sink->data, "VERDICT",
		  PNR_FMT("%s%s%s", grade, *grade && *rank ? ", " : "", rank),
		  *grade ? bench_grade_colour(grade) : CLI_PLAIN);
}

void bench_row(json_object *result, json_object *job, json_object *item,
	       const struct bench_sink *sink)
{
	put(sink, "JOB", pnr_json_string(job, "name"));
	if (pnr_json_length(pnr_json_get(result, "mounts")) > 1)
		put(sink, "MOUNT", pnr_json_string(item, "mount"));
	put_figures(result, item, sink);
	if (pnr_json_get(result, "baseline"))
		put_change(pnr_json_get(item, "change"), sink);
	put_verdict(job, item, sink);
}
