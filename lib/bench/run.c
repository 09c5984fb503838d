/* Runs the jobs. However that ends, it leaves no file, mount or process. */
#include "bench/run.h"

#include <math.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "bench/private-mount.h"

#define TICK_MS 250
#define STALL_MS 60000
#define STOP_MS 15000

struct session {
	struct pnr_run *run;
	struct pnr_private_mount private_mount;
	struct pnr_bench_progress progress;
	pnr_deadline started, jobs_started, step_started;
};

struct cpu_ticks {
	double busy, all;
};

static const struct pnr_workload layout = { "layout", PNR_SEQUENTIAL, 0, 1024, 4, 4 };

/* The whole node's, because kernel threads and interrupts do most of NFS's work, not fio. */
static struct cpu_ticks read_cpu(const struct pnr_ctx *ctx)
{
	enum {
		IDLE = 3,
		IOWAIT,
		STEAL = 7
	};
	struct cpu_ticks ticks = { 0 };
	char line[256] = "cpu", *rest = line + strlen("cpu");

	pnr_file_read_line(PNR_PATH(ctx, "/proc/stat"), line, sizeof(line));
	for (int column = 0; column <= STEAL; column++) {
		double value = (double)strtoull(rest, &rest, 10);

		ticks.all += value;
		if (column != IDLE && column != IOWAIT && column != STEAL)
			ticks.busy += value;
	}
	return ticks;
}

/* In seconds. Step 1 lays the files out, of which @written bytes are done; the rest are jobs. */
static double time_left(const struct session *session, uint64_t written)
{
	const struct pnr_bench_request *request = &session->run->request;
	const struct pnr_bench_progress *progress = &session->progress;
	double in_step = (double)(pnr_now() - session->step_started) / 1000;
	double per_job = request->runtime + 0.5;

	if (progress->number > 2)
		per_job = (double)(session->step_started - session->jobs_started) / 1000 /
			  (progress->number - 2);

	double later = per_job * (progress->steps - progress->number);

	if (progress->number > 1)
		return later + fmax(per_job - in_step, 0);
	return later +
	       (written ? in_step * fmax((double)request->size / (double)written - 1, 0) : 0);
}

static int report_progress(struct session *session, uint64_t written, struct pnr_error *err)
{
	pnr_bench_watch_fn *watch = session->run->request.watch;
	double left = time_left(session, written);
	double spent = (double)(pnr_now() - session->started) / 1000;

	session->progress.seconds_left = (unsigned)fmin(ceil(left), UINT_MAX);
	session->progress.fraction = spent / fmax(spent + left, 1);
	if (!watch || watch(&session->progress))
		return 0;
	return pnr_fail(err, ECANCELED, PNR_E_INTERRUPTED, "the benchmark did not finish",
			"it was interrupted", "");
}

/* A job has its runtime and a margin. The layout may take any time, as long as it moves. */
static int follow(struct session *session, struct pnr_program *fio, unsigned runtime,
		  const struct pnr_mount *before, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = session->run->ctx;
	pnr_deadline deadline = pnr_ctx_deadline(ctx, STALL_MS) + 1000 * (int64_t)runtime;
	struct pnr_mount now = *before;
	int r;

	while ((r = pnr_program_wait(fio, pnr_deadline_in(TICK_MS), err)) == -ETIME) {
		uint64_t written = now.counters.bytes_written;

		if (!runtime &&
		    pnr_private_mount_observe(&session->private_mount, &now, NULL) == 0 &&
		    now.counters.bytes_written > written)
			deadline = pnr_ctx_deadline(ctx, STALL_MS);
		if (pnr_expired(deadline))
			return pnr_fail(err, ETIME, PNR_E_TIMEOUT, "fio did not finish",
					"the share has stopped answering",
					"run 'pve-nfs-rdma doctor', or raise --timeout");
		r = report_progress(
			session, now.counters.bytes_written - before->counters.bytes_written, err);
		if (r < 0)
			return r;
	}
	return r > 0 ? -EIO : r;
}

static int run_step(struct session *session, const char *name, const struct pnr_workload *workload,
		    unsigned runtime, struct pnr_sample *sample, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = session->run->ctx;
	PNR_AUTO(program) struct pnr_program fio = { 0 };
	struct pnr_mount before = { 0 }, after = { 0 };
	struct cpu_ticks start = read_cpu(ctx);

	session->progress.step = name;
	session->step_started = pnr_now();
	if (++session->progress.number == 2)
		session->jobs_started = session->step_started;

	int r = report_progress(session, 0, err)
			?: pnr_private_mount_observe(&session->private_mount, &before, err);

	if (r == 0)
		r = pnr_fio_start(ctx, workload, session->private_mount.scratch.path,
				  session->run->request.size, runtime, &fio, err);
	if (r == 0)
		r = follow(session, &fio, runtime, &before, err);
	pnr_fio_stop(&fio, pnr_ctx_deadline(ctx, STOP_MS));

	struct cpu_ticks end = read_cpu(ctx);

	if (r == 0)
		r = pnr_private_mount_observe(&session->private_mount, &after, err);
	if (r < 0)
		return r;
	sample->cpu_percent = 100 * (end.busy - start.busy) / fmax(end.all - start.all, 1);
	sample->bytes_read = after.counters.bytes_read - before.counters.bytes_read;
	sample->bytes_written = after.counters.bytes_written - before.counters.bytes_written;
	return pnr_figures_parse(&fio.output, &sample->figures, err);
}

static int measure_setup(struct session *session, size_t index, unsigned round,
			 struct pnr_error *err)
{
	struct pnr_run *run = session->run;
	const struct pnr_profile *profile = run->request.profile;
	struct pnr_setup *setup = &run->setups.items[index];
	int r = setup->skipped ? 0 : pnr_private_mount_replace(&session->private_mount, setup, err);

	if (r == 0 && !setup->skipped && index && setup->storage.nconnect &&
	    setup->connections == 1) {
		setup->skipped = true;
		session->progress.steps -= profile->count * (run->request.repeat - round);
	}
	for (size_t job = 0; r == 0 && !setup->skipped && job < profile->count; job++)
		r = run_step(session, PNR_FMT("%s over %s", profile->items[job]->name, setup->name),
			     profile->items[job], run->request.runtime,
			     pnr_run_samples(run, index, job) + round, err);
	return r;
}

static int measure_all(struct pnr_run *run, struct pnr_error *err)
{
	struct session session = { .run = run, .started = pnr_now() };
	size_t count = run->setups.count;
	unsigned rounds = run->request.repeat;
	struct pnr_sample unused;

	session.progress.steps = 1 + rounds * count * run->request.profile->count;

	int r = pnr_private_mount_enter(run->ctx, &run->setups.items[0], run->request.size,
					&session.private_mount, err)
			?: run_step(&session, "creating the test files", &layout, 0, &unused, err);

	for (unsigned round = 0; round < rounds; round++)
		for (size_t position = 0; r == 0 && position < count; position++)
			r = measure_setup(&session,
					  pnr_setup_in_turn(count, rounds, round, position), round,
					  err);
	pnr_drop_private_mount(&session.private_mount);
	return r;
}

/* Everything that can refuse before a byte is written. */
static int prepare(struct pnr_run *run, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = run->ctx;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_ALL, &node, err)
			?: pnr_target_find(&node, run->request.target, &run->target, err);

	if (r == 0 && geteuid() != 0)
		r = pnr_fail(err, EPERM, PNR_E_NOT_ROOT, "cannot start a benchmark",
			     "it mounts the share, which only root may do", "run it as root");
	r = r ?: pnr_fio_version(ctx, run->fio_version, sizeof(run->fio_version), err);
	r = r ?: pnr_setups_plan(&node, run, err);
	if (r == 0 && !run->request.force)
		r = pnr_target_check_users(&node, &run->target, err);
	/* Without a route, the result only lacks the adapter and the speed of the link. */
	if (r == 0)
		pnr_route_find(ctx, run->target.address, &run->route, NULL);
	return r;
}

int pnr_bench_report(const struct pnr_ctx *ctx, const struct pnr_bench_request *request,
		     json_object **ret, struct pnr_error *err)
{
	size_t count = PNR_MAX_SETUPS * request->profile->count * request->repeat;
	PNR_AUTO(free) struct pnr_sample *samples = calloc(count, sizeof(*samples));
	struct pnr_run run = { ctx, *request, .started = time(NULL), .samples = samples };

	/* Each file holds a whole number of the largest blocks. */
	run.request.size -= request->size % PNR_BENCH_MIN_SIZE;

	int r = samples ? prepare(&run, err) ?: measure_all(&run, err) : pnr_fail_memory(err);

	if (r < 0)
		return r;
	*ret = pnr_run_describe(&run);
	return *ret ? 0 : pnr_fail_memory(err);
}
