#include "base/worker.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/cleanup.h"

/* Only the pages that are written cost memory. */
struct pnr_worker_output {
	size_t length;
	char bytes[PNR_WORKER_OUTPUT_MAX];
};

static int work_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_worker_order *order = data;
	PNR_AUTO(text) struct pnr_text output = { 0 };
	int r = order->work.confine ? order->work.confine(order, order->output) : 0;

	if (r < 0)
		return pnr_fail_errno(err, r, "cannot give up root's privileges in a child");
	r = order->work.fn(order->work.input, &output, err);
	if (output.failed || output.length > sizeof(order->output->bytes))
		return pnr_fail_memory(err);
	memcpy(order->output->bytes, pnr_text_string(&output), output.length);
	order->output->length = output.length;
	return r;
}

int pnr_worker_start(struct pnr_worker *worker, struct pnr_work work, struct pnr_error *err)
{
	void *output = mmap(NULL, sizeof(*worker->output), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (output == MAP_FAILED)
		return pnr_fail_memory(err);
	*worker = (struct pnr_worker){ .output = output, .order = { work, output } };

	int r = pnr_task_start(&worker->task, work_in_child, &worker->order, sizeof(worker->order),
			       err);

	if (r < 0)
		pnr_drop_worker(worker);
	return r;
}

bool pnr_worker_runs(const struct pnr_worker *worker)
{
	return worker->output;
}

#define TERMINATED(array) ((array)[sizeof(array) - 1] = '\0', array)

int pnr_worker_finish(struct pnr_worker *worker, pnr_deadline deadline, struct pnr_text *output,
		      struct pnr_error *err)
{
	struct pnr_error theirs = { 0 };
	int r = pnr_task_wait(&worker->task, deadline, &theirs);

	pnr_drop_task(&worker->task);

	size_t length = worker->output->length;

	pnr_text_append(output, worker->output->bytes, MIN(length, sizeof(worker->output->bytes)));
	pnr_drop_worker(worker);
	if (r >= 0)
		return output->failed ? pnr_fail_memory(err) : 0;
	pnr_error_set_named(err, TERMINATED(theirs.code), TERMINATED(theirs.what),
			    TERMINATED(theirs.cause), TERMINATED(theirs.remedy));
	return r;
}

void pnr_drop_worker(struct pnr_worker *worker)
{
	pnr_drop_task(&worker->task);
	if (worker->output)
		munmap(worker->output, sizeof(*worker->output));
	worker->output = NULL;
}
