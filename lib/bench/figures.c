#include "bench/figures.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/json.h"

#define NS_PER_MS 1e6
/* Far above any real figure, and far enough below overflow to calculate with. */
#define MAX_FIGURE 1e18

static int unusable(struct pnr_error *err, const char *cause)
{
	return pnr_fail(err, EBADMSG, PNR_E_BAD_FIO_RESULT, "cannot use fio's result", cause,
			"use fio 3.33 or later; --verbose shows the command");
}

static bool read_number(json_object *object, const char *key, double unit, double *ret)
{
	json_object *member = pnr_json_get(object, key);
	double value = json_object_get_double(member);

	*ret = value / unit;
	return (json_object_is_type(member, json_type_int) ||
		json_object_is_type(member, json_type_double)) &&
	       value >= 0 && value <= MAX_FIGURE;
}

static bool read_flow(json_object *job, const char *key, struct pnr_flow *flow)
{
	json_object *direction = pnr_json_get(job, key);
	double bytes;

	if (!read_number(direction, "io_bytes", 1, &bytes))
		return false;
	flow->bytes = (uint64_t)bytes;
	return read_number(direction, "iops", 1, &flow->iops) &&
	       read_number(direction, "bw_bytes", 1, &flow->bytes_per_second);
}

static bool read_latency(json_object *job, struct pnr_figures *figures)
{
	json_object *latency = pnr_json_get(pnr_json_get(job, "mixed"), "lat_ns");
	json_object *percentiles = pnr_json_get(latency, "percentile");

	return read_number(latency, "mean", NS_PER_MS, &figures->mean_ms) &&
	       read_number(latency, "max", NS_PER_MS, &figures->max_ms) &&
	       read_number(percentiles, "95.000000", NS_PER_MS, &figures->p95_ms) &&
	       read_number(percentiles, "99.000000", NS_PER_MS, &figures->p99_ms);
}

/* fio writes its notes to the same stream, ahead of the JSON. */
static json_object *parse_after_notes(const struct pnr_text *output)
{
	struct pnr_line line = { 0 };

	while (pnr_text_next_line(output, &line))
		if (line.start[0] == '{')
			return pnr_json_parse(&(struct pnr_text){ output->data + line.offset,
								  output->length - line.offset });
	return NULL;
}

int pnr_figures_parse(const struct pnr_text *output, struct pnr_figures *ret, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *result = parse_after_notes(output);
	json_object *jobs = pnr_json_get(result, "jobs"), *job = pnr_json_item(jobs, 0);
	int64_t error = pnr_json_int(job, "error");
	struct pnr_figures figures;

	if (pnr_json_length(jobs) != 1)
		return unusable(err, "it is not JSON with one group of jobs");
	if (error)
		return pnr_fail_errno(err, error > 0 && error < INT_MAX ? (int)error : EIO,
				      "fio could not finish a job");
	if (!read_flow(job, "read", &figures.read) || !read_flow(job, "write", &figures.write) ||
	    !read_flow(job, "mixed", &figures.total))
		return unusable(err, "a rate is missing or impossible");
	if (!figures.total.bytes || figures.total.iops == 0)
		return unusable(err, "not one request was completed");
	if (!read_latency(job, &figures))
		return unusable(err, "a latency is missing or impossible");
	*ret = figures;
	return 0;
}
