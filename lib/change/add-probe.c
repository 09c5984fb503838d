#include "change/add.h"
#include "host/module.h"
#include "host/share.h"
#include "node/live.h"

#define PROBE_MS 10000

static int probe_over(struct pnr_plan *plan, enum pnr_transport transport, struct pnr_error *err)
{
	struct pnr_storage storage = pnr_storage_over(&plan->storage, transport);
	struct pnr_probed_share share;
	int r = pnr_probe_share(plan->ctx, &storage, pnr_ctx_deadline(plan->ctx, PROBE_MS), &share,
				err);

	if (r < 0)
		return r;
	if (share.squashed && !pnr_storage_is_read_only(&storage))
		return pnr_share_refuse_squashed(
			PNR_FMT("cannot use %s", PNR_SOURCE(&storage)),
			"root may not write there: the server squashes root", err);
	storage.version = share.version;
	storage.ipv6 = share.endpoint.ipv6;
	if (share.read_only && !pnr_storage_is_read_only(&storage))
		PNR_COPY(storage.options,
			 storage.options[0] ? PNR_FMT("ro,%s", storage.options) : "ro");
	plan->storage = storage;
	plan->endpoint = share.endpoint;
	return 0;
}

static int load_module(const struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_request_has(plan->request, PNR_FLAG_DRY_RUN) ? pnr_module_check(plan->ctx, err)
								: pnr_module_load(plan->ctx, err);
}

static int probe_rdma_first(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_error fault;
	int r = probe_over(plan, PNR_RDMA, &fault);
	bool tcp_may_work = r == 0 || pnr_probe_blames_transport(&fault);

	if (r == 0)
		r = load_module(plan, &fault);
	if (r == 0)
		return 0;
	if (!plan->storage.prefer_rdma || !tcp_may_work)
		return pnr_pass_on(err, r, &fault);
	pnr_plan_warn(plan, PNR_FMT("falling back to TCP: %s: %s", fault.what, fault.cause));
	return probe_over(plan, PNR_TCP, err);
}

int pnr_add_probe(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_storage *storage = &plan->storage;
	const struct pnr_mount *mount = plan->mount;

	if (plan->ctx->offline) {
		if (storage->version == PNR_NFS_ANY)
			storage->version = PNR_NFS_4_2;
		return 0;
	}
	/* A mount that is adopted keeps the version that it runs. */
	if (plan->adopting && storage->version == PNR_NFS_ANY && mount &&
	    pnr_mount_transport(mount) == storage->transport)
		storage->version = mount->version;
	pnr_log(plan->ctx, LOG_INFO, "probe %s", PNR_SOURCE(storage));
	if (storage->transport == PNR_RDMA || storage->prefer_rdma)
		return probe_rdma_first(plan, err);
	return probe_over(plan, PNR_TCP, err);
}
