/* The sentences around the table: what was measured, what follows, and what the labels mean. */
#include <inttypes.h>

#include "base/cleanup.h"
#include "cmd/pve-nfs-rdma/bench/print.h"

static void put_mount(json_object *mount, const struct bench_sink *sink)
{
	int64_t connections = pnr_json_int(mount, "connections");

	bench_put(sink, "Mount",
		  PNR_FMT("%s: NFS %s over %s, %" PRId64 " connection%s, %s%s",
			  pnr_json_string(mount, "name"), pnr_json_string(mount, "version"),
			  pnr_equal(pnr_json_string(mount, "transport"), "rdma") ? "RDMA" : "TCP",
			  connections, bench_plural(connections),
			  pnr_json_bool(mount, "temporary") ? "temporary" : "live",
			  pnr_json_bool(mount, "measured") ? "" : ", not measured"));
}

void bench_facts(json_object *result, const struct bench_sink *sink)
{
	json_object *node = pnr_json_get(result, "node");
	const char *adapter = pnr_json_string(node, "adapter");
	int64_t cpus = pnr_json_int(node, "cpus"), repeat = pnr_json_int(result, "repeat");
	double speed = pnr_json_number(node, "link_mbps") / 1000;

	bench_put(sink, "Share", pnr_json_string(pnr_json_get(result, "target"), "source"));
	bench_put(sink, "Node",
		  PNR_FMT("%s, Linux %s, %" PRId64 " CPU%s", pnr_json_string(node, "name"),
			  pnr_json_string(node, "kernel"), cpus, bench_plural(cpus)));
	bench_put(sink, "Link",
		  PNR_FMT("%s, %s%s, %s", pnr_json_string(node, "interface"),
			  *adapter ? "adapter " : "no RDMA adapter", adapter,
			  speed > 0 ? PNR_FMT("%g Gbit/s", speed) : "speed unknown"));
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts"))
		put_mount(mount, sink);
	bench_put(sink, "Method",
		  PNR_FMT("profile %s, %" PRId64 " run%s of %" PRId64 " s per job, %s of files, %s",
			  pnr_json_string(result, "profile"), repeat, bench_plural(repeat),
			  pnr_json_int(result, "runtime_seconds"),
			  CLI_SIZE(pnr_json_number(result, "size_bytes")),
			  pnr_json_string(node, "fio")));
	bench_put(sink, "Started", pnr_json_string(result, "started_at"));
}

/* "rdma, tcp and tcp-8" */
static void list_leaders(json_object *job, struct pnr_text *text)
{
	const char *last = NULL;

	PNR_JSON_EACH(item, pnr_json_get(job, "results")) {
		if (!pnr_json_bool(item, "best"))
			continue;
		if (last)
			pnr_text_join(text, ", ", last);
		last = pnr_json_string(item, "mount");
	}
	if (last)
		pnr_text_join(text, " and ", last);
}

/* Counts @job under its outcome, such as "rdma wins" or "rdma and tcp-8 tie in". */
static void tally_outcome(json_object *job, json_object *tally)
{
	PNR_AUTO(text) struct pnr_text words = { 0 };
	const char *outcome = pnr_json_string(job, "outcome");

	if (pnr_equal(outcome, "win") || pnr_equal(outcome, "tie")) {
		list_leaders(job, &words);
		pnr_text_printf(&words, pnr_equal(outcome, "win") ? " wins" : " tie in");
	} else {
		pnr_text_printf(&words, pnr_equal(outcome, "too-noisy")
						? "too noisy to name a winner in"
						: "no verdict in");
	}

	const char *key = pnr_text_string(&words);

	pnr_json_set_int(tally, key, pnr_json_int(tally, key) + 1);
}

static void conclude_comparison(json_object *result, const struct bench_sink *sink)
{
	PNR_AUTO(json) json_object *tally = json_object_new_object();
	PNR_AUTO(text) struct pnr_text text = { 0 };

	PNR_JSON_EACH(job, pnr_json_get(result, "jobs"))
		tally_outcome(job, tally);
	PNR_JSON_MEMBERS(outcome, tally) {
		int jobs = json_object_get_int(outcome.val);

		pnr_text_join(&text, "; ",
			      PNR_FMT("%s %d job%s", outcome.key, jobs, bench_plural(jobs)));
	}
	bench_put(sink, "Comparison", pnr_text_string(&text));
}

/* Lists the jobs whose first result has this @verdict against the reference. */
static void list_references(json_object *result, const char *verdict, struct pnr_text *text)
{
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		json_object *reference = bench_job_reference(job);

		if (pnr_equal(pnr_json_string(reference, "verdict"), verdict))
			pnr_text_join(text, ", ",
				      PNR_FMT("%s (%s against about %s)",
					      pnr_json_string(job, "name"),
					      BENCH_FIGURE(reference, "measured"),
					      BENCH_FIGURE(reference, "expected")));
	}
}

/* For the first mount, which in a comparison is the one over RDMA. */
static void conclude_reference(json_object *result, const struct bench_sink *sink)
{
	PNR_AUTO(text) struct pnr_text slower = { 0 };
	PNR_AUTO(text) struct pnr_text meets = { 0 };
	json_object *mounts = pnr_json_get(result, "mounts");
	const char *mount = pnr_json_string(pnr_json_item(mounts, 0), "name");
	const char *subject =
		pnr_json_length(mounts) > 1 ? PNR_FMT("over %s, the share", mount) : "the share";

	list_references(result, "slower", &slower);
	list_references(result, "meets", &meets);
	if (slower.length)
		sink->put(
			sink->data, "Flash",
			PNR_FMT("%s is slower than RDMA and flash should be in %s. If the server "
				"has flash, run 'pve-nfs-rdma doctor' and check the server's load",
				subject, pnr_text_string(&slower)),
			CLI_YELLOW);
	else if (meets.length)
		bench_put(sink, "Flash",
			  PNR_FMT("%s gives what RDMA and flash should in %s", subject,
				  pnr_text_string(&meets)));
}

static void conclude_guests(json_object *mounts, const struct bench_sink *sink)
{
	PNR_AUTO(text) struct pnr_text counts = { 0 };
	PNR_AUTO(text) struct pnr_text noisy = { 0 };
	const char *assumption = NULL;

	PNR_JSON_EACH(mount, mounts) {
		json_object *guests = pnr_json_get(mount, "guests");

		if (pnr_json_bool(guests, "too_noisy")) {
			pnr_text_join(&noisy, ", ", pnr_json_string(mount, "name"));
		} else if (guests) {
			pnr_text_join(&counts, ", ", BENCH_COUNT(pnr_json_number(guests, "count")));
			if (pnr_json_length(mounts) > 1)
				pnr_text_printf(&counts, " over %s",
						pnr_json_string(mount, "name"));
			assumption = pnr_json_string(guests, "assumption");
		}
	}
	if (assumption)
		bench_put(sink, "Guests",
			  PNR_FMT("about %s, assuming %s%s%s", pnr_text_string(&counts), assumption,
				  noisy.length ? "; too noisy to estimate over " : "",
				  pnr_text_string(&noisy)));
	else if (noisy.length)
		bench_put(sink, "Guests", "too noisy to estimate");
}

static void conclude_tuning(json_object *advice, json_object *applied,
			    const struct bench_sink *sink)
{
	int64_t nconnect = pnr_json_int(advice, "nconnect");

	bench_put(sink, "Advice",
		  PNR_FMT("%s: %s", nconnect ? PNR_FMT("nconnect=%" PRId64, nconnect) : "none",
			  pnr_json_string(advice, "reason")));
	if (pnr_json_get(advice, "spread"))
		bench_put(sink, "Advice",
			  pnr_json_bool(advice, "spread")
				  ? "spread=1: all addresses at once are faster than one"
				  : "spread=0: all addresses at once do not pay");
	if (applied && !pnr_json_bool(applied, "changed"))
		bench_put(sink, "Applied", "the storage is unchanged");
	PNR_JSON_EACH(step, pnr_json_get(applied, "steps"))
		bench_put(sink, "Applied", pnr_json_string(step, "description"));
	PNR_JSON_EACH(warning, pnr_json_get(applied, "warnings"))
		sink->put(sink->data, "Note", json_object_get_string(warning), CLI_YELLOW);
}

static void conclude_baseline(json_object *baseline, const struct bench_sink *sink)
{
	const char *finding = "no regression";
	enum cli_colour colour = CLI_GREEN;

	if (pnr_json_bool(baseline, "regression")) {
		finding = "a regression";
		colour = CLI_RED;
	} else if (pnr_json_bool(baseline, "too_noisy")) {
		finding = "too noisy to rule out a regression";
		colour = CLI_YELLOW;
	}
	sink->put(sink->data, "Baseline",
		  PNR_FMT("%s since %s, with a tolerance of %" PRId64 "%%", finding,
			  pnr_json_string(baseline, "started_at"),
			  pnr_json_int(baseline, "tolerance_percent")),
		  colour);
}

void bench_conclusions(json_object *result, const struct bench_sink *sink)
{
	json_object *advice = pnr_json_get(result, "recommendation");
	json_object *baseline = pnr_json_get(result, "baseline");
	json_object *warnings = pnr_json_get(result, "warnings");
	json_object *noise = pnr_result_find(warnings, "code", "too-noisy");

	/* It comes first, because it limits all the rest. */
	if (noise)
		sink->put(sink->data, "Noise", pnr_json_string(noise, "text"), CLI_YELLOW);
	if (pnr_equal(pnr_json_string(result, "kind"), "compare"))
		conclude_comparison(result, sink);
	conclude_reference(result, sink);
	conclude_guests(pnr_json_get(result, "mounts"), sink);
	if (advice)
		conclude_tuning(advice, pnr_json_get(result, "applied"), sink);
	if (baseline)
		conclude_baseline(baseline, sink);
	PNR_JSON_EACH(warning, warnings)
		if (warning != noise)
			sink->put(sink->data, "Note", pnr_json_string(warning, "text"), CLI_YELLOW);
}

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
