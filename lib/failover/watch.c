#include "failover/watch.h"

#include <sys/prctl.h>

#include "base/cleanup.h"
#include "failover/fence.h"
#include "host/route.h"
#include "probe/rpc.h"

/* An adapter sends a lost packet again after 0.54 s, so this allows for two losses in a row. */
#define CALL_MS 1200
#define RETRY_MS 1000
/* For a child that a driver holds up beyond its own deadlines. */
#define STUCK_MS 20000

static enum pnr_reach call_until_failure(struct pnr_link *link, struct pnr_watch_order *order)
{
	link->unacknowledged_since = &order->unacknowledged_since;
	for (;;) {
		link->deadline = pnr_deadline_in(CALL_MS);

		int r = pnr_rpc(link, (struct pnr_rpc_call){ 4, PNR_NULL_PROCEDURE }, NULL,
				&order->error);

		if (r < 0)
			/* Servers also close connections that are fine. The next one will tell. */
			return link->undelivered ? PNR_SILENT
			       : r == -ETIMEDOUT ? PNR_SLOW
						 : PNR_REACH_UNKNOWN;
		order->answered_at = pnr_now();
		pnr_sleep_until(pnr_deadline_in(PNR_CALL_PERIOD_MS));
	}
}

/* It ends with its connection: librdmacm keeps an adapter open, which would hold up its removal. */
static int watch_in_child(void *data, struct pnr_error *err)
{
	struct pnr_watch_order *order = data;
	struct pnr_addresses parsed;
	int r = pnr_addresses_find(order->address, false, pnr_now(), &parsed, err);

	if (r < 0)
		return r;

	PNR_AUTO(link)
	struct pnr_link link = { order->ctx, PNR_RDMA, parsed.items[0], order->port,
				 .deadline = pnr_deadline_in(
					 pnr_probe_ms(order->ctx, PNR_RDMA, PNR_PING_MS)) };

	prctl(PR_SET_NAME, "pnr-path");
	r = pnr_link_open(&link, &order->error);
	if (r < 0)
		pnr_fence_explain(order->address, &order->error);
	order->endpoint = link.endpoint;
	order->outcome = r == 0 ? call_until_failure(&link, order)
			 : pnr_probe_failed_locally(&order->error) ? PNR_REACH_UNKNOWN
								   : PNR_SILENT;
	order->is_over = true;
	return 0;
}

static void rest(struct pnr_watch *watch, struct pnr_server_path *path, enum pnr_reach reach)
{
	if (path->reach == PNR_ANSWERS)
		path->since = path->answered_at;
	path->reach = reach;
	watch->is_resting = true;
	watch->deadline =
		pnr_deadline_in(watch->order.answered_at && reach != PNR_SILENT ? 0 : RETRY_MS);
}

static void start(struct pnr_watch *watch, const struct pnr_ctx *ctx, unsigned port,
		  struct pnr_server_path *path)
{
	struct pnr_route route;

	pnr_drop_task(&watch->task);
	if (!watch->adapter[0] && pnr_route_find(ctx, path->address, &route, NULL) == 0)
		PNR_COPY(watch->adapter, route.adapter);
	watch->order = (struct pnr_watch_order){ ctx, path->address, port };
	watch->is_resting = false;
	watch->deadline = pnr_deadline_in(STUCK_MS);
	path->since = path->since ?: pnr_now();
	if (pnr_task_start(&watch->task, watch_in_child, &watch->order, sizeof(watch->order),
			   &watch->error) < 0)
		rest(watch, path, PNR_REACH_UNKNOWN);
}

static bool take_answer(struct pnr_watch *watch, struct pnr_server_path *path)
{
	bool is_news = path->reach != PNR_ANSWERS;

	path->answered_at = watch->order.answered_at;
	path->since = is_news ? path->answered_at : path->since;
	path->reach = PNR_ANSWERS;
	watch->deadline = pnr_deadline_in(STUCK_MS);
	watch->error = (struct pnr_error){ 0 };
	if (watch->order.endpoint.adapter[0])
		PNR_COPY(watch->adapter, watch->order.endpoint.adapter);
	return is_news;
}

bool pnr_watch_step(struct pnr_watch *watch, const struct pnr_ctx *ctx, unsigned port,
		    struct pnr_server_path *path)
{
	struct pnr_error fault;

	if (!watch->task.page || watch->is_resting) {
		if (pnr_expired(watch->deadline))
			start(watch, ctx, port, path);
		return false;
	}

	/* The last word is copied once more, as the first copy may have been made during it. */
	int r = pnr_task_wait(&watch->task, pnr_now(), &fault);

	if (r == -ETIME && watch->order.is_over)
		pnr_task_wait(&watch->task, pnr_now(), NULL);

	bool is_news = watch->order.answered_at > path->answered_at && take_answer(watch, path);

	path->unacknowledged_since = watch->order.unacknowledged_since;
	if (watch->order.is_over) {
		watch->error = watch->order.error;
		rest(watch, path, watch->order.outcome);
	} else if (r != -ETIME || pnr_expired(watch->deadline)) {
		watch->error = fault;
		rest(watch, path, PNR_REACH_UNKNOWN);
	}
	return is_news;
}

void pnr_drop_watch(struct pnr_watch *watch)
{
	pnr_drop_task(&watch->task);
	*watch = (struct pnr_watch){ 0 };
}
