#include "failover/watch.h"

#include <signal.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "host/route.h"
#include "node/state-file.h"
#include "probe/nfs4.h"
#include "probe/rpc.h"

/* The link follows a late call with more packets, so this does not depend on the adapter. */
#define CALL_MS 1200
#define NUDGE_MS 40
#define RETRY_MS 1000
/* Where only the kernel gets through to the server, that may last for months. */
#define HOPELESS_RETRY_MS 10000
/* For a child that a driver holds up beyond its own deadlines. */
#define STUCK_MS 20000

/* It lasts until the node reboots, so that the next keeper knows it too. */
#define ANSWERED(address) PNR_FMT("answered.%s", address)

/* Linux's server keeps only 64 connections that have shown no file handle, and closes the oldest.
 */
static int show_handle(struct pnr_link *link, struct pnr_watch_order *order)
{
	link->deadline = pnr_deadline_in(PNR_PING_MS);
	if (order->version != PNR_NFS_3)
		pnr_nfs4_touch_root(link, order->version, &order->error);
	order->failed_at_handle = link->broken;
	return link->broken ? -ETIMEDOUT : 0;
}

static enum pnr_reach call_until_failure(struct pnr_link *link, struct pnr_watch_order *order)
{
	for (bool is_first = true;; is_first = false) {
		link->deadline = pnr_deadline_in(CALL_MS);
		link->nudge_ms = NUDGE_MS + (int)order->round_trip_ms;

		int r = pnr_rpc(link, (struct pnr_rpc_call){ 4, PNR_NULL_PROCEDURE }, NULL,
				&order->error);

		if (r >= 0) {
			order->round_trip_ms =
				pnr_round_trip_ms(order->round_trip_ms, link->acknowledged_ms);
			order->answered_at = pnr_now();
			r = is_first ? show_handle(link, order) : 0;
		}
		if (r < 0)
			/* Servers also close connections that are fine. The next one will tell. */
			return link->undelivered ? PNR_SILENT
			       : r == -ETIMEDOUT ? PNR_SLOW
						 : PNR_REACH_UNKNOWN;
		pnr_sleep_until(pnr_deadline_in(order->period_ms));
	}
}

/* A link that has a source has a route too, unless a fence does not let it pass. */
static bool is_broken(const struct pnr_link *link, const struct pnr_error *fault)
{
	return pnr_probe_failed_locally(fault) ||
	       (link->source.any.sa_family && PNR_ERROR_IS(fault, PNR_E_NO_ROUTE));
}

static void interrupt(int number)
{
	(void)number;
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
	struct pnr_link link = { order->ctx,
				 PNR_RDMA,
				 parsed.items[0],
				 order->port,
				 .deadline = pnr_deadline_in(
					 pnr_probe_ms(order->ctx, PNR_RDMA, PNR_PING_MS)),
				 .unacknowledged_since = &order->unacknowledged_since };

	prctl(PR_SET_NAME, "pnr-path");
	/* siw connects inside the system call, where only a signal ends the wait for TCP. */
	sigset_t alarms;

	sigemptyset(&alarms);
	sigaddset(&alarms, SIGALRM);
	sigprocmask(SIG_UNBLOCK, &alarms, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = interrupt }, NULL);
	alarm(1 + (link.deadline - pnr_now()) / 1000);
	r = pnr_link_open(&link, &order->error);
	alarm(0);
	order->endpoint = link.endpoint;
	order->outcome = r == 0				   ? call_until_failure(&link, order)
			 : is_broken(&link, &order->error) ? PNR_REACH_UNKNOWN
							   : PNR_SILENT;
	order->is_over = true;
	return 0;
}

static void rest(struct pnr_watch *watch, struct pnr_server_path *path, enum pnr_reach reach)
{
	if (path->reach == PNR_ANSWERS)
		path->since = path->answered_at;
	path->reach = reach;
	if (reach != PNR_SLOW)
		path->unacknowledged_since = 0;
	path->was_slow |= reach == PNR_SLOW;
	watch->was_cut |= reach == PNR_SILENT && !path->was_slow;
	watch->is_resting = true;
	if (watch->order.answered_at && reach != PNR_SILENT)
		watch->deadline = pnr_now();
	else
		watch->deadline = pnr_deadline_in(
			path->connections && !path->has_answered ? HOPELESS_RETRY_MS : RETRY_MS);
}

static void start(struct pnr_watch *watch, const struct pnr_ctx *ctx, const struct pnr_mount *mount,
		  struct pnr_server_path *path)
{
	struct pnr_route route;

	pnr_drop_task(&watch->task);
	if (!watch->adapter[0] && pnr_route_find(ctx, path->address, &route, NULL) == 0)
		PNR_COPY(watch->adapter, route.adapter);
	/* A server that cannot take that call must not lose every connection over it. */
	watch->order = (struct pnr_watch_order){
		ctx,
		path->address,
		mount->port ?: PNR_RDMA_PORT,
		watch->order.failed_at_handle ? PNR_NFS_3 : mount->version,
		pnr_path_period_ms(path),
		.round_trip_ms = path->round_trip_ms,
	};
	path->has_answered |= pnr_runtime_lock_exists(ANSWERED(path->address));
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
	if (watch->was_cut)
		path->returned_at = path->answered_at;
	watch->was_cut = false;
	path->reach = PNR_ANSWERS;
	path->round_trip_ms = watch->order.round_trip_ms;
	path->was_slow = false;
	if (!path->has_answered) {
		int mark = pnr_runtime_lock_open(ANSWERED(path->address));

		pnr_drop_close(&mark);
		path->has_answered = true;
	}
	watch->deadline = pnr_deadline_in(STUCK_MS);
	watch->error = (struct pnr_error){ 0 };
	if (watch->order.endpoint.adapter[0])
		PNR_COPY(watch->adapter, watch->order.endpoint.adapter);
	return is_news;
}

bool pnr_watch_step(struct pnr_watch *watch, const struct pnr_ctx *ctx,
		    const struct pnr_mount *mount, struct pnr_server_path *path)
{
	struct pnr_error fault;

	if (!watch->task.page || watch->is_resting) {
		if (pnr_expired(watch->deadline))
			start(watch, ctx, mount, path);
		return false;
	}

	((struct pnr_watch_order *)pnr_task_data(&watch->task))->period_ms =
		pnr_path_period_ms(path);

	/* The last word is copied once more, as the first copy may have been made during it. */
	int r = pnr_task_wait(&watch->task, pnr_now(), &fault);

	if (r == -ETIME && watch->order.is_over)
		pnr_task_wait(&watch->task, pnr_now(), NULL);

	bool is_news = watch->order.answered_at > path->answered_at && take_answer(watch, path);

	/* What made a path slow holds until the next child has a result. */
	if (path->reach != PNR_SLOW || watch->order.is_over)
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
