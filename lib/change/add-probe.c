#include "change/add.h"
#include "host/module.h"
#include "host/share.h"
#include "node/transport.h"

#define PROBE_MS 10000

static int load_module(const struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_request_has(plan->request, PNR_FLAG_DRY_RUN) ? pnr_module_check(plan->ctx, err)
								: pnr_module_load(plan->ctx, err);
}

static int probe_over(void *data, const struct pnr_storage *asked, struct pnr_error *err)
{
	struct pnr_plan *plan = data;
	struct pnr_storage storage = *asked;
	struct pnr_probed_share share;
	int r = pnr_probe_share(
		plan->ctx, &storage,
		pnr_ctx_deadline(plan->ctx, pnr_probe_ms(plan->ctx, storage.transport, PROBE_MS)),
		&share, err);

	if (r == 0 && storage.transport == PNR_RDMA)
		r = load_module(plan, err);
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
	plan->want.storage = storage;
	plan->want.endpoint = share.endpoint;
	return 0;
}

int pnr_add_probe(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_storage *storage = &plan->want.storage;
	const struct pnr_mount *mount = plan->now.mount;

	if (plan->ctx->offline) {
		if (storage->version == PNR_NFS_ANY)
			storage->version = PNR_NFS_4_2;
		return 0;
	}
	/* A mount that is adopted keeps the version that it runs. */
	if (plan->want.adopting && storage->version == PNR_NFS_ANY && mount &&
	    pnr_mount_transport(mount) == storage->transport)
		storage->version = mount->version;
	pnr_log(plan->ctx, LOG_INFO, "probe %s", PNR_SOURCE(storage));

	struct pnr_attempts attempts = { probe_over, plan, .may_use_tcp = storage->prefer_rdma };
	int r = pnr_try_transports(storage, &attempts, err);

	if (attempts.rdma_error.code[0])
		pnr_plan_warn(plan, PNR_FMT("falling back to TCP: %s: %s", attempts.rdma_error.what,
					    attempts.rdma_error.cause));
	return r;
}
