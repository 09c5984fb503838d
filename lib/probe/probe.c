/* Runs a probe in a child, on each of a server's addresses in turn. */
#include "probe/probe.h"

#include <glob.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"
#include "probe/rdma-failure.h"
#include "probe/share.h"
#include "probe/versions.h"

/* The child's own waits end this much earlier, so that it can say what it was waiting for. */
#define REPORT_MS 250
#define PORT_MAPPER_MS 10000

typedef int probe_fn(struct pnr_link *link, const struct pnr_storage *storage,
		     struct pnr_probed_share *share, struct pnr_error *err);

struct probe {
	const struct pnr_ctx *ctx;
	const struct pnr_storage *storage;
	probe_fn *fn;
	bool low_port;
	struct pnr_addresses addresses;
	pnr_deadline deadline;

	/* Set before a link is closed, which a faulty driver can delay past the deadline. */
	int result;
	struct pnr_error err;
	struct pnr_probed_share share;
};

/* Returns whether the outcome is final: another address would do no better. */
static bool try_address(struct probe *probe, size_t index)
{
	size_t untried = probe->addresses.count - index;
	PNR_AUTO(link)
	struct pnr_link link = {
		.ctx = probe->ctx,
		.transport = probe->storage->transport,
		.address = probe->addresses.items[index],
		.port = pnr_storage_port(probe->storage),
		.low_port = probe->low_port,
		.deadline = pnr_deadline_in(pnr_time_left(probe->deadline) / untried),
	};
	struct pnr_error err;
	int r = pnr_link_open(&link, &err);
	bool connected = r == 0;

	if (connected)
		r = probe->fn(&link, probe->storage, &probe->share, &err);
	probe->share.endpoint = link.endpoint;
	/* Of several failures, one that came further says more. */
	if (r < 0 && (connected || index == 0))
		probe->err = err;
	if (connected || index == 0)
		probe->result = r == -ECOMM ? -ETIMEDOUT : r;
	return r == 0 || (connected && !pnr_probe_blames_transport(&err));
}

static int probe_in_child(void *data, struct pnr_error *err)
{
	struct probe *probe = data;

	(void)err;
	for (size_t i = 0; i < probe->addresses.count; i++)
		if (try_address(probe, i))
			break;
	return 0;
}

static int run(struct probe *probe, pnr_deadline deadline, struct pnr_error *err)
{
	const struct pnr_storage *storage = probe->storage;
	int r = pnr_addresses_find(storage->server, storage->ipv6, deadline, &probe->addresses,
				   err);

	if (r < 0)
		return r;
	probe->deadline = deadline - MIN(pnr_time_left(deadline) / 8, REPORT_MS);
	probe->result = pnr_fail(
		&probe->err, ETIME, PNR_E_TIMEOUT, PNR_FMT("cannot ask %s", storage->server),
		"the probe timed out on this node, which is busy or has a driver that hangs",
		"try again with a larger --timeout, and see 'uptime' and 'dmesg'");
	r = pnr_task_run(probe_in_child, probe, sizeof(*probe), deadline, err);
	if (r < 0 && r != -ETIME)
		return r;
	if (probe->result < 0 && err)
		*err = probe->err;
	return probe->result;
}

static int ping(struct pnr_link *link, const struct pnr_storage *storage,
		struct pnr_probed_share *share, struct pnr_error *err)
{
	(void)share;
	return pnr_versions_ping(link, storage->version, err);
}

int pnr_probe_ping(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   pnr_deadline deadline, struct pnr_endpoint *ret, struct pnr_error *err)
{
	struct probe probe = { ctx, storage, ping };
	int r = run(&probe, deadline, err);

	if (r == 0 && ret)
		*ret = probe.share.endpoint;
	return r;
}

int pnr_probe_share(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		    pnr_deadline deadline, struct pnr_probed_share *ret, struct pnr_error *err)
{
	struct probe probe = { ctx, storage, pnr_share_prove,
			       .low_port = !pnr_list_has(storage->options, "noresvport") };
	int r = run(&probe, deadline, err);

	if (r == 0)
		*ret = probe.share;
	return r;
}

bool pnr_probe_blames_transport(const struct pnr_error *err)
{
	return !PNR_ERROR_IS(err, PNR_E_UNKNOWN_HOST, PNR_E_EXPORT_CLOSED, PNR_E_NO_EXPORT,
			     PNR_E_NEEDS_KERBEROS, PNR_E_REFERRAL, PNR_E_SERVER_FAULT,
			     PNR_E_NO_MOUNTD, PNR_E_SYSTEM);
}

bool pnr_probe_failed_locally(const struct pnr_error *err)
{
	return PNR_ERROR_IS(err, PNR_E_SYSTEM, PNR_E_TIMEOUT, PNR_E_ADAPTER_REFUSED) ||
	       pnr_rdma_lacks_provider(err);
}

int pnr_probe_ms(const struct pnr_ctx *ctx, enum pnr_transport transport, int usual_ms)
{
	bool iwarp = false;
	glob_t files;
	char type[32];

	if (transport != PNR_RDMA ||
	    glob(PNR_PATH(ctx, "/sys/class/infiniband/*/node_type"), 0, NULL, &files) != 0)
		return usual_ms;
	for (size_t i = 0; !iwarp && i < files.gl_pathc; i++) {
		pnr_file_read_line(files.gl_pathv[i], type, sizeof(type));
		iwarp = strstr(type, "RNIC");
	}
	globfree(&files);
	return usual_ms + (iwarp ? PORT_MAPPER_MS : 0);
}
