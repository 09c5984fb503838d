/*
 * Runs a probe on a server's addresses, each in a child. They start one after another, but all have
 * until the deadline, so the time that one gets does not shrink with their number.
 */
#include "probe/probe.h"

#include <poll.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"
#include "probe/share.h"
#include "probe/versions.h"

/* The child's own waits end this much earlier, so that it can say what it was waiting for. */
#define REPORT_MS 250
/* The longest that an address has to itself before the next one starts. */
#define HEAD_START_MS 1000
#define PORT_MAPPER_MS 10000

/* One address. */
struct attempt {
	const struct pnr_storage *storage;
	bool only_pings;
	struct pnr_link link; /* not yet open */

	/* Set before the link is closed, which a faulty driver can delay past the deadline. */
	bool connected;
	int result;
	struct pnr_error err;
	struct pnr_probed_share share;
};

struct race {
	struct pnr_addresses addresses;
	struct attempt model; /* what all attempts have in common */
	struct attempt attempts[PNR_MAX_ADDRESSES];
	struct pnr_task tasks[PNR_MAX_ADDRESSES];
	struct pollfd ends[PNR_MAX_ADDRESSES]; /* the descriptor is -1 once a task is over */
	size_t started, running;
};

static int attempt_in_child(void *data, struct pnr_error *unused)
{
	struct attempt *attempt = data;
	PNR_AUTO(link) struct pnr_link link = attempt->link;
	struct pnr_error err = { 0 };
	int r = pnr_link_open(&link, &err);

	(void)unused;
	attempt->connected = r == 0;
	if (r == 0)
		r = attempt->only_pings
			    ? pnr_versions_ping(&link, attempt->storage->version, &err)
			    : pnr_share_prove(&link, attempt->storage, &attempt->share, &err);
	attempt->share.endpoint = link.endpoint;
	attempt->err = err;
	attempt->result = r == -ECOMM ? -ETIMEDOUT : r;
	return 0;
}

static void start_next(struct race *race, pnr_deadline deadline)
{
	size_t i = race->started++;
	struct attempt *attempt = &race->attempts[i];

	*attempt = race->model;
	attempt->link.address = race->addresses.items[i];
	attempt->link.deadline = deadline;
	pnr_address_text(&attempt->link.address.any, attempt->link.endpoint.address);
	attempt->result = pnr_link_fail_busy(&attempt->link, &attempt->err);

	int r = pnr_task_start(&race->tasks[i], attempt_in_child, attempt, sizeof(*attempt),
			       &attempt->err);

	race->ends[i] = (struct pollfd){ r < 0 ? -1 : race->tasks[i].child.pidfd, POLLIN };
	if (r < 0)
		attempt->result = r;
	else
		race->running++;
}

/* Takes what a child has reported, whether it has ended or not. */
static void collect(struct race *race, size_t i)
{
	struct pnr_error err;
	int r = pnr_task_wait(&race->tasks[i], pnr_now(), &err);

	if (r < 0 && r != -ETIME)
		race->attempts[i].result = pnr_pass_on(&race->attempts[i].err, r, &err);
	pnr_drop_task(&race->tasks[i]);
	race->ends[i].fd = -1;
	race->running--;
}

/* Of the outcomes on several addresses, the highest counts. */
enum weight {
	NOT_CONNECTED,
	FAILED_LOCALLY, /* so that address may work, whatever the others did */
	CONNECTED,
	REFUSED, /* for the export's sake, so a later address would do no better */
	WORKS,
};

static enum weight weigh(const struct attempt *attempt)
{
	if (attempt->result == 0)
		return WORKS;
	if (pnr_probe_failed_locally(&attempt->err))
		return FAILED_LOCALLY;
	if (!attempt->connected)
		return NOT_CONNECTED;
	return pnr_probe_blames_transport(&attempt->err) ? CONNECTED : REFUSED;
}

/* Waits for at least one task to end, at most until @until. */
static void await_some(struct race *race, pnr_deadline until)
{
	if (!race->running || poll(race->ends, race->started, pnr_time_left(until)) <= 0)
		return;
	for (size_t i = 0; i < race->started; i++)
		if (race->ends[i].revents)
			collect(race, i);
}

/* A refusal must wait for the addresses before it, which a mount would try first. */
static bool is_decided(const struct race *race)
{
	bool earlier_runs = false;

	for (size_t i = 0; i < race->started; i++)
		if (race->ends[i].fd >= 0)
			earlier_runs = true;
		else if (weigh(&race->attempts[i]) >= (earlier_runs ? WORKS : REFUSED))
			return true;
	return false;
}

/* Returns the attempt that says most; of equals, the first. */
static const struct attempt *run_race(struct race *race, pnr_deadline deadline)
{
	size_t count = race->addresses.count;
	pnr_deadline childs_deadline = deadline - MIN(pnr_time_left(deadline) / 8, REPORT_MS);
	/* All have started within the first quarter of the time. */
	int head_start = MIN(pnr_time_left(deadline) / 4 / (int)count, HEAD_START_MS);
	const struct attempt *best = race->attempts;

	do {
		if (race->started < count)
			start_next(race, childs_deadline);
		await_some(race, race->started < count ? pnr_deadline_in(head_start) : deadline);
	} while (!is_decided(race) && !pnr_expired(deadline) &&
		 (race->running || race->started < count));
	for (size_t i = 0; i < race->started; i++) {
		if (race->ends[i].fd >= 0)
			collect(race, i);
		if (weigh(&race->attempts[i]) > weigh(best))
			best = &race->attempts[i];
	}
	return best;
}

static int run(const struct pnr_ctx *ctx, const struct pnr_storage *storage, bool only_pings,
	       pnr_deadline deadline, struct pnr_probed_share *ret, struct pnr_error *err)
{
	PNR_AUTO(free) struct race *race = calloc(1, sizeof(*race));
	struct pnr_link link = { ctx, storage->transport, .port = pnr_storage_port(storage),
				 .low_port = !only_pings &&
					     !pnr_list_has(storage->options, "noresvport") };

	if (!race)
		return pnr_fail_memory(err);

	int r = pnr_addresses_find(storage->server, storage->ipv6, deadline, &race->addresses, err);

	if (r < 0)
		return r;
	race->model = (struct attempt){ storage, only_pings, link };

	const struct attempt *best = run_race(race, deadline);

	if (best->result < 0)
		return pnr_pass_on(err, best->result, &best->err);
	*ret = best->share;
	return 0;
}

int pnr_probe_ping(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   pnr_deadline deadline, struct pnr_endpoint *ret, struct pnr_error *err)
{
	struct pnr_probed_share share;
	int r = run(ctx, storage, true, deadline, &share, err);

	if (r == 0 && ret)
		*ret = share.endpoint;
	return r;
}

int pnr_probe_share(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		    pnr_deadline deadline, struct pnr_probed_share *ret, struct pnr_error *err)
{
	return run(ctx, storage, false, deadline, ret, err);
}

bool pnr_probe_blames_transport(const struct pnr_error *err)
{
	return !PNR_ERROR_IS(err, PNR_E_UNKNOWN_HOST, PNR_E_EXPORT_CLOSED, PNR_E_NO_EXPORT,
			     PNR_E_NEEDS_KERBEROS, PNR_E_REFERRAL, PNR_E_SERVER_FAULT,
			     PNR_E_NO_MOUNTD, PNR_E_SYSTEM);
}

bool pnr_probe_failed_locally(const struct pnr_error *err)
{
	return PNR_ERROR_IS(err, PNR_E_SYSTEM, PNR_E_TIMEOUT, PNR_E_ADAPTER_REFUSED);
}

bool pnr_probe_is_ignored(const struct pnr_storage *storage, const struct pnr_error *err)
{
	return storage->ignore_probe || pnr_probe_failed_locally(err);
}

bool pnr_probe_may_be_wrong(const struct pnr_error *err)
{
	return PNR_ERROR_IS(err, PNR_E_NO_REPLY, PNR_E_BAD_REPLY, PNR_E_CONNECTION_LOST,
			    PNR_E_TCP_SILENT, PNR_E_TCP_FAILED, PNR_E_LARGE_FRAMES_DROPPED,
			    PNR_E_RDMA_DECLINED, PNR_E_RDMA_SILENT, PNR_E_RDMA_FAILED,
			    PNR_E_NO_VERSION, PNR_E_NO_SESSION, PNR_E_NO_MOUNTD,
			    PNR_E_NEEDS_KERBEROS, PNR_E_REFERRAL, PNR_E_SERVER_FAULT);
}

bool pnr_probe_timed_out(int result)
{
	return result == -ETIMEDOUT || result == -ETIME || result == -ECOMM;
}

int pnr_probe_ms(const struct pnr_ctx *ctx, enum pnr_transport transport, int usual_ms)
{
	if (transport != PNR_RDMA)
		return usual_ms;

	PNR_AUTO(paths) struct pnr_paths types = PNR_GLOB(ctx, "/sys/class/infiniband/*/node_type");

	PNR_EACH(type, &types)
		if (strstr(PNR_FIRST_LINE(*type), "RNIC"))
			return usual_ms + PORT_MAPPER_MS;
	return usual_ms;
}
