#include "bench/run.h"

#include <math.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "bench/fio.h"
#include "bench/private-mount.h"
#include "bench/scratch.h"

#define TICK_MS 250
#define STALL_MS 60000
#define STOP_MS 15000

struct session {
	struct pnr_run *run;
	struct pnr_private_mount private_mount;
	struct pnr_scratch scratch;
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
		  const struct pnr_mount_counters *before, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = session->run->ctx;
	pnr_deadline deadline = pnr_ctx_deadline(ctx, STALL_MS) + 1000 * (int64_t)runtime;
	struct pnr_mount_counters now = *before;
	int r;

	while ((r = pnr_program_wait(fio, pnr_deadline_in(TICK_MS), err)) == -ETIME) {
		uint64_t written = now.bytes_written;

		if (!runtime &&
		    pnr_private_mount_counters(&session->private_mount, &now, NULL) == 0 &&
		    now.bytes_written > written)
			deadline = pnr_ctx_deadline(ctx, STALL_MS);
		if (pnr_expired(deadline))
			return pnr_fail(err, ETIME, PNR_E_TIMEOUT, "fio did not finish",
					"the share has stopped answering",
					"run 'pve-nfs-rdma doctor', or raise --timeout");
		r = report_progress(session, now.bytes_written - before->bytes_written, err);
		if (r < 0)
			return r;
	}
	return r > 0 ? -EIO : r;
}

static int run_job(struct session *session, const struct pnr_workload *workload, unsigned runtime,
		   struct pnr_sample *sample, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = session->run->ctx;
	PNR_AUTO(program) struct pnr_program fio = { 0 };
	struct pnr_mount_counters before = { 0 }, after = { 0 };
	struct cpu_ticks start = read_cpu(ctx);
	int r = pnr_private_mount_counters(&session->private_mount, &before, err);

	if (r == 0)
		r = pnr_fio_start(ctx, workload, session->scratch.path, session->scratch.size,
				  runtime, &fio, err);
	if (r == 0)
		r = follow(session, &fio, runtime, &before, err);
	pnr_fio_stop(&fio, pnr_ctx_deadline(ctx, STOP_MS));

	struct cpu_ticks end = read_cpu(ctx);

	if (r == 0)
		r = pnr_private_mount_counters(&session->private_mount, &after, err);
	if (r < 0)
		return r;
	sample->cpu_percent = 100 * (end.busy - start.busy) / fmax(end.all - start.all, 1);
	sample->bytes_read = after.bytes_read - before.bytes_read;
	sample->bytes_written = after.bytes_written - before.bytes_written;
	return pnr_figures_parse(&fio.output, &sample->figures, err);
}

static int run_step(struct session *session, const char *name, const struct pnr_workload *workload,
		    unsigned runtime, struct pnr_sample *sample, struct pnr_error *err)
{
	session->progress.step = name;
	session->step_started = pnr_now();
	if (++session->progress.number == 2)
		session->jobs_started = session->step_started;

	int r = report_progress(session, 0, err);

	return r < 0 ? r : run_job(session, workload, runtime, sample, err);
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

static int measure_all(struct session *session, struct pnr_error *err)
{
	struct pnr_run *run = session->run;
	size_t count = run->setups.count;
	unsigned rounds = run->request.repeat;
	struct pnr_sample unused;
	int r = pnr_private_mount_replace(&session->private_mount, &run->setups.items[0], err);

	session->progress.steps = 1 + rounds * count * run->request.profile->count;
	if (r == 0)
		r = pnr_scratch_make(run->ctx, PNR_PRIVATE_MOUNT, run->request.size,
				     &session->scratch, err);
	if (r == 0)
		r = run_step(session, "creating the test files", &layout, 0, &unused, err);
	for (unsigned round = 0; round < rounds; round++)
		for (size_t position = 0; r == 0 && position < count; position++)
			r = measure_setup(session,
					  pnr_setup_in_turn(count, rounds, round, position), round,
					  err);
	return r;
}

static void clear_up(struct session *session)
{
	struct pnr_run *run = session->run;
	struct pnr_error err;

	if (!session->scratch.made)
		return;
	if ((!session->private_mount.mounted &&
	     pnr_private_mount_replace(&session->private_mount, &run->setups.items[0], &err) < 0) ||
	    pnr_scratch_remove(run->ctx, &session->scratch, &err) < 0)
		pnr_log(run->ctx, LOG_WARNING,
			"the directory %s is left on the share (%s); the next run removes it",
			session->scratch.name, err.cause);
}

int pnr_run_measure(struct pnr_run *run, struct pnr_error *err)
{
	struct session session = { .run = run, .started = pnr_now() };
	int r = pnr_private_mount_enter(run->ctx, &session.private_mount, err);

	if (r == 0)
		r = measure_all(&session, err);
	clear_up(&session);
	pnr_drop_private_mount(&session.private_mount);
	return r;
}
