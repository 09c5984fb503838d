#include "bench/fio.h"

#include <inttypes.h>
#include <signal.h>

#include "base/cleanup.h"
#include "base/json.h"

#define MAX_WORDS (2 * PNR_BENCH_FILES + 40)
#define NS_PER_MS 1e6
/* Far above any real figure, and far enough below overflow to calculate with. */
#define MAX_FIGURE 1e18

int pnr_fio_version(const struct pnr_ctx *ctx, char *buffer, size_t size, struct pnr_error *err)
{
	PNR_AUTO(program) struct pnr_program fio = { 0 };
	int r = pnr_program_start(ctx, &fio, (const char *const[]){ "fio", "--version", NULL },
				  err);

	if (r == -ENOENT)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, "cannot measure without fio",
				"it is not installed, or not in PATH", "run 'apt install fio'");
	if (r == 0)
		r = pnr_program_wait(&fio, pnr_deadline_in(60000), err);
	if (r != 0)
		return r < 0 ? r : -EIO;

	const char *version = pnr_text_string(&fio.output);

	pnr_format(buffer, size, "%.*s", (int)strcspn(version, "\n"), version);
	return 0;
}

/* These append words, each followed by a line feed. */
static void describe_method(struct pnr_text *words)
{
	/* fio dies with us, even by SIGKILL; and its threads, unlike its processes, die with it. */
	pnr_text_printf(words, "setpriv\n--pdeathsig=KILL\nfio\n--thread\n");
	pnr_text_printf(words, "--direct=1\n--ioengine=libaio\n--fallocate=none\n"
			       "--allow_file_create=0\n--randrepeat=0\n--norandommap\n");
	pnr_text_printf(words, "--output-format=json\n--eta=never\n--disk_util=0\n"
			       "--group_reporting\n--unified_rw_reporting=both\n"
			       "--lat_percentiles=1\n--percentile_list=95:99\n");
}

static void describe_workload(const struct pnr_workload *workload, struct pnr_text *words)
{
	bool random = workload->access == PNR_RANDOM;
	const char *direction = workload->read_percent ? "read" : "write";

	if (workload->read_percent % 100) {
		direction = "rw";
		pnr_text_printf(words, "--rwmixread=%u\n", workload->read_percent);
	}
	pnr_text_printf(words, "--rw=%s%s\n--bs=%uk\n--iodepth=%u\n--file_service_type=%s\n",
			random ? "rand" : "", direction, workload->block_kib, workload->depth,
			random ? "roundrobin" : "sequential");
	if (workload->access == PNR_SYNCED)
		pnr_text_printf(words, "--fdatasync=1\n");
}

/* Like guests, the threads have their own files; together they cover all the data. */
static void describe_threads(const struct pnr_workload *workload, struct pnr_text *words)
{
	for (unsigned thread = 0; thread < workload->threads; thread++) {
		pnr_text_printf(words, "--name=%s\n--filename=%u", workload->name, thread);
		for (unsigned file = thread + workload->threads; file < PNR_BENCH_FILES;
		     file += workload->threads)
			pnr_text_printf(words, ":%u", file);
		pnr_text_printf(words, "\n");
	}
}

int pnr_fio_start(const struct pnr_ctx *ctx, const struct pnr_workload *workload,
		  const char *folder, uint64_t size, unsigned runtime, struct pnr_program *fio,
		  struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text words = { 0 };
	const char *argv[MAX_WORDS + 1] = { 0 };

	describe_method(&words);
	describe_workload(workload, &words);
	pnr_text_printf(&words, "--directory=%s\n--filesize=%" PRIu64 "\n", folder,
			size / PNR_BENCH_FILES);
	if (runtime)
		pnr_text_printf(&words, "--time_based\n--runtime=%u\n", runtime);
	else
		pnr_text_printf(&words, "--refill_buffers\n--end_fsync=1\n");
	describe_threads(workload, &words);
	if (words.failed)
		return pnr_fail_memory(err);

	char *rest = words.data;

	for (size_t i = 0; i < MAX_WORDS && *rest; i++)
		argv[i] = strsep(&rest, "\n");

	int r = pnr_program_start(ctx, fio, argv, err);

	PNR_COPY(fio->name, "fio");
	return r;
}

void pnr_fio_stop(struct pnr_program *fio, pnr_deadline deadline)
{
	if (!fio->child.pid)
		return;
	kill(-fio->child.pid, SIGKILL);
	pnr_child_wait(&fio->child, deadline);
}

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
