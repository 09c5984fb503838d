/* The keeper's children. */
#include "keeper/keeper.h"

/* Each job ends its own waits much sooner. This is for one that is stuck in the kernel. */
#define JOB_MS 180000
#define CHILD_MARGIN_MS 1000

struct ping {
	const struct pnr_ctx *ctx;
	const struct pnr_storage *storage;
	pnr_deadline deadline;
	struct pnr_endpoint endpoint;
};

bool pnr_keeper_job_runs(const struct pnr_keeper_job *job)
{
	return job->task.page;
}

int pnr_keeper_run(struct pnr_keeper *keeper, struct pnr_keeper_job *job, pnr_task_fn *fn,
		   int wait_ms, struct pnr_error *err)
{
	if (!pnr_keeper_job_runs(job)) {
		job->order = (struct pnr_keeper_order){ keeper };
		job->deadline = pnr_deadline_in(JOB_MS);

		int r = pnr_task_start(&job->task, fn, &job->order, sizeof(job->order), err);

		if (r < 0)
			return r;
	}

	int r = pnr_task_wait(&job->task, pnr_deadline_in(wait_ms), err);

	if (job->task.child.pid && !pnr_expired(job->deadline))
		return -ETIME;
	pnr_drop_task(&job->task);
	return r == -ETIME ? -ETIMEDOUT : r;
}

static int ping_in_child(void *data, struct pnr_error *err)
{
	struct ping *ping = data;

	return pnr_probe_ping(ping->ctx, ping->storage, ping->deadline, &ping->endpoint, err);
}

int pnr_keeper_ping(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		    struct pnr_endpoint *ret, struct pnr_error *err)
{
	struct ping ping = { ctx, storage,
			     pnr_deadline_in(pnr_probe_ms(ctx, storage->transport, PNR_PING_MS)) };
	int r = pnr_task_run(ping_in_child, &ping, sizeof(ping), ping.deadline + CHILD_MARGIN_MS,
			     err);

	*ret = ping.endpoint;
	return r;
}
