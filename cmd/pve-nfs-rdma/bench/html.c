/* The report. Its charts are plain boxes, so they scale, print and need no script. */
#include <math.h>

#include "cmd/pve-nfs-rdma/bench/print.h"

/* From this block size on, a job is about bytes rather than requests. */
#define LARGE_BLOCK (128 << 10)
#define COLOURS 5

static const char head[] =
	"<!DOCTYPE html>\n<html lang=en>\n<meta charset=utf-8>\n"
	"<meta name=viewport content='width=device-width,initial-scale=1'>\n"
	"<meta http-equiv=Content-Security-Policy\n"
	" content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	"*{box-sizing:border-box;print-color-adjust:exact}\n"
	"body{font:15px/1.45 system-ui,'Liberation Sans',sans-serif;color:#1c2530;background:#fff;"
	"max-width:1040px;margin:0 auto;padding:32px 24px}\n"
	"h1{font-size:28px;margin:0;overflow-wrap:anywhere}\n"
	"h2{font-size:18px;margin:36px 0 2px;break-after:avoid}\n"
	"p{margin:0 0 14px}p,small,dt,th{color:#5b6775}small{display:block;font-size:12px}\n"
	"dl{display:grid;grid-template-columns:100px 1fr;gap:6px 16px;margin:12px 0}\n"
	"dd{margin:0;overflow-wrap:anywhere}\n"
	".red{color:#b3261e}.yellow{color:#8a5a00}.green{color:#17703c}\n"
	".cards{display:flex;flex-wrap:wrap;gap:12px;margin:22px 0}\n"
	".card{flex:1 1 300px;border:1px solid #dde2e8;border-radius:8px;padding:12px 16px}\n"
	".card h3{font-size:14px;margin:0}.card b{font-size:19px;white-space:nowrap}\n"
	".card div{display:flex;gap:10px;align-items:center;margin-top:8px}\n"
	".card span{min-width:44px}.card p{margin:0 0 0 auto;text-align:right}\n"
	".card em{display:block;font-style:normal;font-weight:600;font-size:13px}\n"
	".card em+em{font-weight:400}\n"
	".job{display:grid;grid-template-columns:200px 1fr;align-items:center;padding:7px 0;"
	"border-top:1px solid #edf0f3;break-inside:avoid}\n"
	".row{display:flex;align-items:center;gap:10px;font-size:13px;margin:2px 0}\n"
	".row>span{flex:0 0 58px}.row>b{flex:0 0 130px;text-align:right;font-weight:400}\n"
	".track{flex:1;position:relative;height:16px}.track i{position:absolute;height:100%}\n"
	".bar{background:var(--c);border-radius:2px}.faint{opacity:.3}\n"
	".track .range{top:4px;height:8px;border:solid #1c2530;border-width:0 1px;"
	"background:linear-gradient(#1c2530,#1c2530) center/100% 1px no-repeat}\n"
	".track .span{top:6px;height:4px;background:var(--c);opacity:.45}\n"
	".track .dot{top:2px;width:12px;height:12px;margin-left:-6px;border-radius:6px;"
	"background:var(--c)}\n"
	".track .mark{width:2px;background:var(--c)}\n"
	".track .rule{top:-2px;height:20px;border-left:1px solid #dde2e8}\n"
	".track .tick{font-style:normal;color:#5b6775;transform:translate(-50%);white-space:pre}\n"
	".c0{--c:#1f6fc5}.c1{--c:#e08a1e}.c2{--c:#2a9d8f}.c3{--c:#8561c5}.c4{--c:#c5527a}"
	".old{--c:#b4bcc6}\n"
	".wide{overflow-x:auto}table{border-collapse:collapse;width:100%;font-size:13px}\n"
	"td,th{padding:5px 6px;text-align:left;white-space:nowrap}th{font-size:11px}\n"
	"td:nth-last-child(-n+2){white-space:normal}\n"
	".first td{border-top:1px solid #dde2e8}.number{text-align:right}\n"
	"@media(max-width:640px){.job{display:block}.row>b{flex-basis:84px}.tick{font-size:8px}}\n"
	"</style>\n";

static const char *const classes[] = {
	[CLI_PLAIN] = "",      [CLI_BOLD] = "",		[CLI_RED] = "red",
	[CLI_GREEN] = "green", [CLI_YELLOW] = "yellow",
};

struct chart {
	struct pnr_text *page;
	json_object *jobs;
	bool several;	  /* mounts */
	double low, high; /* the ends of the axis */
};

/* Every string of the result reaches the page through here. @tag may hold attributes. */
static void element(struct pnr_text *page, const char *tag, const char *text)
{
	pnr_text_printf(page, "<%s>", tag);
	for (; *text; text++) {
		if (strchr("<>&\"'", *text))
			pnr_text_printf(page, "&#%d;", *text);
		else
			pnr_text_append(page, text, 1);
	}
	pnr_text_printf(page, "</%.*s>", (int)strcspn(tag, " "), tag);
}

static void put_term(void *page, const char *label, const char *text, enum cli_colour colour)
{
	element(page, PNR_FMT("dt class='%s'", classes[colour]), label);
	element(page, "dd", text);
	pnr_text_printf(page, "\n");
}

static void list(json_object *result, void (*fill)(json_object *, const struct bench_sink *),
		 struct pnr_text *page)
{
	pnr_text_printf(page, "<dl>\n");
	fill(result, &(struct bench_sink){ put_term, page });
	pnr_text_printf(page, "</dl>\n");
}

static void put_remark(void *page, const char *label, const char *text, enum cli_colour colour)
{
	(void)label;
	element(page, PNR_FMT("em class='%s'", classes[colour]), text);
}

static void card(const struct chart *chart, json_object *job)
{
	const struct bench_sink remarks = { put_remark, chart->page };

	pnr_text_printf(chart->page, "<div class=card>");
	element(chart->page, "h3", pnr_json_string(job, "name"));
	element(chart->page, "small",
		PNR_FMT("RDMA and flash should give about %s",
			BENCH_FIGURE(bench_job_reference(job), "expected")));
	PNR_JSON_EACH(item, pnr_json_get(job, "results")) {
		pnr_text_printf(chart->page, "<div>");
		if (chart->several)
			element(chart->page, "span", pnr_json_string(item, "mount"));
		element(chart->page, "b",
			BENCH_FIGURE(pnr_json_get(item, "reference"), "measured"));
		pnr_text_printf(chart->page, "<p>");
		bench_verdict(NULL, item, &remarks);
		bench_versus_flash(item, &remarks);
		pnr_text_printf(chart->page, "</p></div>");
	}
	pnr_text_printf(chart->page, "</div>\n");
}

static void cards(const struct chart *chart)
{
	pnr_text_printf(chart->page, "<div class=cards>\n");
	PNR_JSON_EACH(job, chart->jobs)
		if (bench_job_reference(job))
			card(chart, job);
	pnr_text_printf(chart->page, "</div>\n");
}

static void open_job(const struct chart *chart, json_object *job)
{
	const struct pnr_workload *workload = pnr_workload_find(pnr_json_string(job, "name"));

	pnr_text_printf(chart->page, "<div class=job><div>");
	element(chart->page, "div", pnr_json_string(job, "name"));
	element(chart->page, "small", pnr_json_string(job, "shape"));
	if (workload)
		element(chart->page, "small",
			PNR_FMT("%u thread%s x %u in flight", workload->threads,
				bench_plural(workload->threads), workload->depth));
	pnr_text_printf(chart->page, "</div><div>\n");
}

static void open_row(const struct chart *chart, const char *colour, const char *label)
{
	pnr_text_printf(chart->page, "<div class='row %s'>", colour);
	element(chart->page, "span", label);
	pnr_text_printf(chart->page, "<div class=track>");
}

static void close_row(const struct chart *chart, const char *value)
{
	pnr_text_printf(chart->page, "</div>");
	element(chart->page, "b", value);
	pnr_text_printf(chart->page, "</div>\n");
}

static double percent(const struct chart *chart, double value)
{
	return fmin(fmax(100 * (value - chart->low) / (chart->high - chart->low), 0), 100);
}

static void box(const struct chart *chart, const char *class, double from, double to)
{
	pnr_text_printf(chart->page, "<i class='%s' style='left:%.1f%%;width:%.1f%%'></i>", class,
			percent(chart, from), percent(chart, to) - percent(chart, from));
}

static void point(const struct chart *chart, const char *class, double at, const char *text)
{
	element(chart->page, PNR_FMT("i class=%s style='left:%.1f%%'", class, percent(chart, at)),
		text);
}

static bool is_large(json_object *job)
{
	return pnr_json_int(job, "block_bytes") >= LARGE_BLOCK;
}

/* What turns the job's IOPS into the unit of its chart. */
static double unit_of(json_object *job)
{
	return is_large(job) ? pnr_json_number(job, "block_bytes") : 1;
}

static double longest_bar(json_object *job)
{
	double iops = 0;

	PNR_JSON_EACH(item, pnr_json_get(job, "results"))
		iops = fmax(fmax(iops, pnr_json_number(item, "iops_max")),
			    pnr_json_number(pnr_json_get(item, "change"), "baseline_iops"));
	return iops * unit_of(job);
}

static void bars(const struct chart *chart, json_object *job, json_object *item, size_t index)
{
	double unit = unit_of(job), value = unit * pnr_json_number(item, "iops");
	double least = unit * pnr_json_number(item, "iops_min");
	double most = unit * pnr_json_number(item, "iops_max");
	double old = unit * pnr_json_number(pnr_json_get(item, "change"), "baseline_iops");
	bool sound = pnr_json_bool(item, "credible") && !pnr_json_bool(item, "too_noisy");

	open_row(chart, PNR_FMT("c%zu", index % COLOURS), pnr_json_string(item, "mount"));
	box(chart, sound ? "bar" : "bar faint", 0, value);
	if (most > least)
		box(chart, "range", least, most);
	close_row(chart, is_large(job) ? BENCH_RATE(pnr_json_number(item, "bytes_per_second"))
				       : BENCH_COUNT(value));
	if (old > 0) {
		open_row(chart, "old", "baseline");
		box(chart, "bar", 0, old);
		close_row(chart, is_large(job) ? BENCH_RATE(old) : BENCH_COUNT(old));
	}
}

static void bar_chart(struct chart chart, bool large, bool repeated)
{
	PNR_JSON_EACH(job, chart.jobs)
		if (is_large(job) == large)
			chart.high = fmax(chart.high, longest_bar(job));
	if (chart.high == 0)
		return;
	element(chart.page, "h2", large ? "Large blocks: throughput" : "Small blocks: IOPS");
	element(chart.page, "p",
		PNR_FMT("Longer is better. A pale bar is too noisy or not credible.%s%s",
			repeated ? " Whiskers span the slowest and the fastest run." : "",
			chart.several ? " Each job has its own scale." : ""));
	PNR_JSON_EACH(job, chart.jobs) {
		if (is_large(job) != large)
			continue;
		if (chart.several)
			chart.high = longest_bar(job);
		open_job(&chart, job);
		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			bars(&chart, job, item, item_index);
		pnr_text_printf(chart.page, "</div></div>\n");
	}
}

/* The place of a latency on an axis of powers of ten, from a microsecond to 1000 s. */
static double power_of(json_object *item, const char *key)
{
	return log10(fmin(fmax(pnr_json_number(item, key), 1e-3), 1e6));
}

static void latency_row(const struct chart *chart, json_object *item, size_t index)
{
	double mean = power_of(item, "mean_ms"), p99 = power_of(item, "p99_ms");

	open_row(chart, PNR_FMT("c%zu", index % COLOURS), pnr_json_string(item, "mount"));
	for (int power = (int)chart->low; power <= chart->high; power++)
		point(chart, "rule", power, "");
	box(chart, "span", fmin(mean, p99), fmax(mean, p99));
	point(chart, "mark", power_of(item, "p95_ms"), "");
	point(chart, "mark", p99, "");
	point(chart, "dot", mean, "");
	close_row(chart, PNR_FMT("%s / %s", BENCH_TIME(pnr_json_number(item, "mean_ms")),
				 BENCH_TIME(pnr_json_number(item, "p99_ms"))));
}

static void latency_chart(struct chart chart)
{
	chart.low = 6;
	chart.high = -3;
	PNR_JSON_EACH(job, chart.jobs)
		PNR_JSON_EACH(item, pnr_json_get(job, "results")) {
			double mean = power_of(item, "mean_ms"), p99 = power_of(item, "p99_ms");

			chart.low = fmin(chart.low, floor(fmin(mean, p99)));
			chart.high = fmax(chart.high, floor(fmax(mean, p99)) + 1);
		}
	element(chart.page, "h2", "Latency");
	element(chart.page, "p",
		"Further left is better. The dot is the mean, and the marks are p95 and p99.");
	pnr_text_printf(chart.page, "<div class=job style='border:0'><div></div>");
	open_row(&chart, "", "");
	for (int power = (int)chart.low; power <= chart.high; power++)
		point(&chart, "tick", power, PNR_FMT("%g ms", pow(10, power)));
	close_row(&chart, "mean / p99");
	pnr_text_printf(chart.page, "</div>\n");
	PNR_JSON_EACH(job, chart.jobs) {
		open_job(&chart, job);
		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			latency_row(&chart, item, item_index);
		pnr_text_printf(chart.page, "</div></div>\n");
	}
}

static void put_title(void *page, const char *label, const char *text, enum cli_colour colour)
{
	(void)text, (void)colour;
	element(page, *label == '>' ? "th class=number" : "th", label + (*label == '>'));
}

static void put_cell(void *page, const char *label, const char *text, enum cli_colour colour)
{
	element(page, PNR_FMT("td class='%s%s'", *label == '>' ? "number " : "", classes[colour]),
		text);
}

static void table(json_object *result, struct pnr_text *page)
{
	element(page, "h2", "All figures");
	element(page, "p",
		"Direct I/O, as fio reported it for the median run. CPU is that of the whole "
		"node.");
	pnr_text_printf(page, "<div class=wide><table>\n<tr>");
	bench_row(result, NULL, NULL, &(struct bench_sink){ put_title, page });
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs"))
		PNR_JSON_EACH(item, pnr_json_get(job, "results")) {
			pnr_text_printf(page, "\n<tr%s>", item_index ? "" : " class=first");
			bench_row(result, job, item, &(struct bench_sink){ put_cell, page });
		}
	pnr_text_printf(page, "\n</table></div>\n");
}

void bench_format_html(json_object *result, struct pnr_text *page)
{
	const char *title = PNR_FMT("Storage benchmark: %s",
				    pnr_json_string(pnr_json_get(result, "target"), "name"));
	const struct chart chart = { page, pnr_json_get(result, "jobs"),
				     pnr_json_length(pnr_json_get(result, "mounts")) > 1 };
	bool repeated = pnr_json_int(result, "repeat") > 1;

	pnr_text_printf(page, "%s", head);
	element(page, "title", title);
	element(page, "h1", title);
	element(page, "p",
		PNR_FMT("Measured from %s on %.10s by pve-nfs-rdma",
			pnr_json_string(pnr_json_get(result, "node"), "name"),
			pnr_json_string(result, "started_at")));
	cards(&chart);
	list(result, bench_conclusions, page);
	bar_chart(chart, false, repeated);
	bar_chart(chart, true, repeated);
	latency_chart(chart);
	table(result, page);
	element(page, "h2", "How to read this page");
	list(result, bench_long_legend, page);
	element(page, "h2", "Set-up");
	list(result, bench_facts, page);
	pnr_text_printf(page, "</html>\n");
}
