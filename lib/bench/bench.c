#include "bench/bench.h"

#include "base/cleanup.h"
#include "bench/describe.h"
#include "bench/fio.h"
#include "bench/users.h"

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
	if (r == 0)
		r = pnr_fio_version(ctx, run->fio_version, sizeof(run->fio_version), err);
	if (r == 0)
		r = pnr_setups_plan(&node, &run->request, &run->target, &run->setups, err);
	if (r == 0 && !run->request.force)
		r = pnr_users_check(&node, &run->target, err);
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

	int r = samples ? prepare(&run, err) : pnr_fail_memory(err);

	if (r == 0)
		r = pnr_run_measure(&run, err);
	if (r < 0)
		return r;

	json_object *result = pnr_run_describe(&run);

	if (!result)
		return pnr_fail_memory(err);
	*ret = result;
	return 0;
}
