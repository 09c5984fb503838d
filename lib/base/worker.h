/* A task that hands back bytes of any length, and that need not be trusted. */
#pragma once

#include "base/task.h"

#define PNR_WORKER_OUTPUT_MAX (64 << 20)

/* Runs in the child. @output comes back even if it fails. */
typedef int pnr_worker_fn(const void *input, struct pnr_text *output, struct pnr_error *err);

struct pnr_work {
	pnr_worker_fn *fn;
	const void *input;
	/* For a decoder that trusts its peer too much. @input must then not lie in a task's data.
	 */
	bool is_confined;
};

/* Start from { 0 }, and do not move it while it runs. */
struct pnr_worker {
	struct pnr_task task;
	struct pnr_worker_output *output;
	struct pnr_worker_order {
		struct pnr_work work;
		struct pnr_worker_output *output;
	} order; /* the child can overwrite this, so it is never read again */
};

int pnr_worker_start(struct pnr_worker *worker, struct pnr_work work, struct pnr_error *err);
/* Whether it was started, and has yet to be finished. */
bool pnr_worker_runs(const struct pnr_worker *worker);
/* Returns as pnr_task_wait() does, and appends to @output. The child is gone afterwards. */
int pnr_worker_finish(struct pnr_worker *worker, pnr_deadline deadline, struct pnr_text *output,
		      struct pnr_error *err);
void pnr_drop_worker(struct pnr_worker *worker);
