/* Turns a finished run into its result. */
#include <inttypes.h>
#include <math.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "bench/result.h"
#include "bench/run.h"

/* Without --server-memory: what a storage server may well have. */
#define PLAUSIBLE_MEMORY (256ULL << 30)
#define SLOW_P95 PNR_STRINGIFY(PNR_SLOW_P95_MS) " ms"

enum flag {
	EXCEEDS_LINK,
	UNCONFIRMED,
	COMPANY,
	SLOW_TAIL,
	FLAG_COUNT
};

static const struct {
	const char *code, *text;
} flags[FLAG_COUNT] = {
	{ "exceeds-link", "the link cannot carry this much, so a cache answered" },
	{ "unconfirmed", "the mount's counters do not confirm that the data reached the network" },
	{ "other-traffic", "something else used the mount at the same time" },
	{ "slow-tail", "one request in twenty took over " SLOW_P95 ", which slows guests down" },
};

static void describe_place(const struct pnr_run *run, json_object *result)
{
	json_object *target = pnr_json_set(result, "target", json_object_new_object());
	json_object *node = pnr_json_set(result, "node", json_object_new_object());
	struct utsname system = { 0 };

	pnr_json_set_string(target, "name", run->request.target);
	pnr_json_set_string(target, "source", PNR_SOURCE(&run->target.share));
	pnr_json_set_string(target, "address", run->target.address);
	uname(&system);
	pnr_json_set_string(node, "name", system.nodename);
	pnr_json_set_string(node, "kernel", system.release);
	pnr_json_set_int(node, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	pnr_json_set_string(node, "interface", run->route.interface);
	pnr_json_set_string(node, "adapter", run->route.adapter);
	pnr_json_set_int(node, "link_mbps", run->route.speed_mbps);
	pnr_json_set_string(node, "fio", run->fio_version);
}

/* A slow tail counts in the @median run; the others in any run. */
static unsigned flags_of(const struct pnr_run *run, const struct pnr_sample *samples,
			 const struct pnr_sample *median)
{
	unsigned link_mbps = run->route.speed_mbps * (1 + run->target.proven.count);
	unsigned raised = (median->figures.p95_ms > PNR_SLOW_P95_MS) << SLOW_TAIL;

	for (const struct pnr_sample *one = samples; one < samples + run->request.repeat; one++)
		raised |= pnr_exceeds_link(one, link_mbps) << EXCEEDS_LINK |
			  pnr_is_unconfirmed(one) << UNCONFIRMED | pnr_had_company(one) << COMPANY;
	return raised;
}

static void describe_mount(const struct pnr_run *run, size_t index, json_object *result)
{
	json_object *mount =
		pnr_json_append(pnr_json_get(result, "mounts"), json_object_new_object());
	const struct pnr_setup *setup = &run->setups.items[index];
	unsigned asked = setup->storage.nconnect ? setup->storage.nconnect : 1;

	pnr_json_set_string(mount, "name", setup->name);
	pnr_json_set_bool(mount, "temporary", !setup->live_path);
	pnr_json_set_string(mount, "transport", pnr_transport_name(setup->transport));
	pnr_json_set_string(mount, "version", pnr_nfs_version_name(setup->version));
	pnr_json_set_int(mount, "nconnect", asked);
	pnr_json_set_int(mount, "connections", setup->connections);
	if (setup->spread)
		pnr_json_set_bool(mount, "spread", true);
	pnr_json_set_bool(mount, "measured", !setup->skipped);
	if (setup->pnfs)
		pnr_result_warn(result, "pnfs",
				PNR_FMT("%s: with pNFS the data may go to other servers, so the "
					"figures may be those of another transport",
					setup->name));
	if (setup->connections < asked)
		pnr_result_warn(result, "nconnect-ignored",
				PNR_FMT("%s: the kernel made %u of the %u connections", setup->name,
					setup->connections, asked));
}

static void describe_figures(const struct pnr_sample *median, json_object *item)
{
	const struct pnr_figures *figures = &median->figures;

	pnr_json_set_number(item, "iops", figures->total.iops, 1);
	pnr_json_set_number(item, "bytes_per_second", figures->total.bytes_per_second, 0);
	pnr_json_set_number(item, "read_bytes_per_second", figures->read.bytes_per_second, 0);
	pnr_json_set_number(item, "write_bytes_per_second", figures->write.bytes_per_second, 0);
	pnr_json_set_number(item, "mean_ms", figures->mean_ms, 4);
	pnr_json_set_number(item, "p95_ms", figures->p95_ms, 4);
	pnr_json_set_number(item, "p99_ms", figures->p99_ms, 4);
	pnr_json_set_number(item, "cpu_percent", median->cpu_percent, 1);
}

static void describe_runs(const struct pnr_run *run, const struct pnr_workload *workload,
			  const struct pnr_sample *samples, json_object *item)
{
	struct pnr_spread spread;
	const struct pnr_sample *median = pnr_median_run(samples, run->request.repeat, &spread);
	unsigned found = flags_of(run, samples, median);
	bool credible = !(found & (1 << EXCEEDS_LINK | 1 << UNCONFIRMED));
	double worst = 0;

	describe_figures(median, item);

	json_object *runs = pnr_json_set(item, "iops_runs", json_object_new_array());
	json_object *raised = pnr_json_set(item, "flags", json_object_new_array());

	for (unsigned round = 0; round < run->request.repeat; round++) {
		pnr_json_append(runs, pnr_json_decimal(samples[round].figures.total.iops, 1));
		worst = fmax(worst, samples[round].figures.max_ms);
	}
	for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
		if (found & 1 << flag)
			pnr_json_append(raised, pnr_json_text(flags[flag].code));
	pnr_json_set_number(item, "iops_min", spread.min, 1);
	pnr_json_set_number(item, "iops_max", spread.max, 1);
	pnr_json_set_number(item, "max_ms", worst, 4);
	pnr_json_set_bool(item, "credible", credible);
	pnr_json_set_string(item, "grade",
			    credible ? pnr_grade(workload->purpose, &median->figures) : NULL);
}

static void describe_job(const struct pnr_run *run, size_t index, json_object *job)
{
	const struct pnr_workload *workload = run->request.profile->items[index];

	pnr_json_set_string(job, "name", workload->name);
	pnr_json_set_string(job, "shape", PNR_WORKLOAD_SHAPE(workload));
	pnr_json_set_int(job, "block_bytes", 1024 * (int64_t)workload->block_kib);

	json_object *results = pnr_json_set(job, "results", json_object_new_array());

	for (size_t setup = 0; setup < run->setups.count; setup++) {
		if (run->setups.items[setup].skipped)
			continue;

		json_object *item = pnr_json_append(results, json_object_new_object());

		pnr_json_set_string(item, "mount", run->setups.items[setup].name);
		describe_runs(run, workload, pnr_run_samples(run, setup, index), item);
	}
}

static bool has_flag(json_object *job, json_object *item, const char *code)
{
	(void)job;
	PNR_JSON_EACH(flag, pnr_json_get(item, "flags"))
		if (pnr_equal(json_object_get_string(flag), code))
			return true;
	return false;
}

static void warn_of_cache(const struct pnr_bench_request *request, json_object *result)
{
	uint64_t memory = request->server_memory;
	const char *fit = "probably fit";

	if (request->size >= 2 * (memory ? memory : PLAUSIBLE_MEMORY))
		return;
	if (memory)
		fit = request->size <= memory ? "fit" : "largely fit";
	pnr_result_warn(result, "server-cache",
			PNR_FMT("the %" PRIu64
				" MiB of files %s in the server's cache, so reads show "
				"its memory and the network rather than its disks; for those, set "
				"--size to twice its memory",
				request->size >> 20, fit));
}

static void warn(const struct pnr_run *run, json_object *result)
{
	if (run->setups.without_rdma[0])
		pnr_result_warn(result, "no-rdma",
				PNR_FMT("only TCP was measured: %s", run->setups.without_rdma));
	for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
		pnr_result_warn_of_jobs(result, flags[flag].code, has_flag, flags[flag].text, NULL);
	if (!run->route.speed_mbps)
		pnr_result_warn(
			result, "unknown-link",
			"the speed of the link is unknown, so no figure was checked against it");
	warn_of_cache(&run->request, result);
}

json_object *pnr_run_describe(const struct pnr_run *run)
{
	const struct pnr_bench_request *request = &run->request;
	json_object *result = json_object_new_object();
	char started[32];

	strftime(started, sizeof(started), "%FT%TZ", gmtime_r(&run->started, &(struct tm){ 0 }));
	pnr_json_set_int(result, "format", PNR_BENCH_FORMAT);
	pnr_json_set_string(result, "kind", pnr_bench_kind_name(request->kind));
	pnr_json_set_string(result, "profile", request->profile->name);
	pnr_json_set_string(result, "started_at", started);
	pnr_json_set_int(result, "runtime_seconds", request->runtime);
	pnr_json_set_int(result, "repeat", request->repeat);
	pnr_json_set_int(result, "size_bytes", (int64_t)request->size);
	describe_place(run, result);
	pnr_json_set(result, "mounts", json_object_new_array());

	json_object *jobs = pnr_json_set(result, "jobs", json_object_new_array());

	pnr_json_set(result, "warnings", json_object_new_array());
	for (size_t setup = 0; setup < run->setups.count; setup++)
		describe_mount(run, setup, result);
	for (size_t job = 0; job < request->profile->count; job++)
		describe_job(run, job, pnr_json_append(jobs, json_object_new_object()));
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts"))
		pnr_guests_estimate(result, mount, request->guest_iops);
	warn(run, result);
	pnr_verdicts_add(result);
	return result;
}
