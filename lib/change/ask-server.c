/* The probe is asked first. Where the answer does not count, the kernel is. */
#include "change/internal.h"

#include "host/module.h"
#include "host/share.h"
#include "node/transport.h"

#define PROBE_MS 10000

static int load_module(const struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_plan_has(plan, PNR_FLAG_DRY_RUN) ? pnr_module_check(plan->ctx, err)
						    : pnr_module_load(plan->ctx, err);
}

/* Whether the storage has been mounted from this source before, on this node or by definition. */
static bool is_established(const struct pnr_plan *plan)
{
	const struct pnr_definition *definition = plan->now.definition;
	const char *source = plan->now.line && plan->now.line->id ? plan->now.line->source
								  : PNR_SOURCE(&definition->mount);

	return pnr_equal(source, PNR_SOURCE(&plan->want.storage)) && !definition->is_untried;
}

static int take_answer(struct pnr_plan *plan, struct pnr_storage *storage,
		       const struct pnr_probed_share *share, struct pnr_error *err)
{
	/* The probe has seen only the top directory, which a storage further down does not need. */
	if (share->squashed && !pnr_storage_is_read_only(storage) && !storage->ignore_probe &&
	    !*pnr_plan_base(plan))
		return pnr_share_refuse_squashed(PNR_FMT("cannot use %s", PNR_SOURCE(storage)),
						 err);
	/* That may pass, as when the server runs on a mirror, so it must not become a setting. */
	if (share->read_only && !pnr_storage_is_read_only(storage) && is_established(plan))
		return pnr_fail(
			err, EROFS, PNR_E_READ_ONLY, PNR_PLAN_WHAT(plan),
			"the export is read-only at present",
			"try again when the server takes writes; or give --options ro if it "
			"is to stay so");
	storage->version = share->version;
	storage->ipv6 = share->endpoint.ipv6;
	/* A line forgets --ignore-probe once the probe passes on the transport that is wanted. */
	if (!share->squashed && (storage->transport == PNR_RDMA || !storage->prefer_rdma))
		storage->ignore_probe = pnr_plan_has(plan, PNR_FLAG_IGNORE_PROBE);
	if (share->read_only && !pnr_storage_is_read_only(storage))
		PNR_COPY(storage->options,
			 storage->options[0] ? PNR_FMT("ro,%s", storage->options) : "ro");
	plan->want.endpoint = share->endpoint;
	return 0;
}

static bool is_mounted_as(const struct pnr_plan *plan, const struct pnr_storage *storage)
{
	PNR_AUTO(text) struct pnr_text differences = { 0 };

	if (!plan->now.mount || pnr_mount_transport(plan->now.mount) != storage->transport)
		return false;
	pnr_live_differences(plan->ctx, storage, plan->now.mount, &differences);
	return !differences.length;
}

/* The steps mount the share anyway. Only an open choice of version or transport cannot wait. */
static int ask_kernel(struct pnr_plan *plan, struct pnr_storage *storage, struct pnr_error *err)
{
	char *address = plan->want.endpoint.address;

	if (is_mounted_as(plan, storage)) {
		storage->version = plan->now.mount->version;
		PNR_COPY(plan->want.endpoint.address, plan->now.mount->address);
		return 0;
	}

	int r = pnr_live_address(plan->ctx, storage, address, err);

	storage->ipv6 = strchr(address, ':');
	if (r < 0 || (storage->version != PNR_NFS_ANY && !storage->prefer_rdma))
		return r;
	if (!pnr_plan_has(plan, PNR_FLAG_DRY_RUN))
		return pnr_trial_mount(plan, storage, err);
	pnr_plan_warn(
		plan,
		"a dry run mounts nothing, so the version and transport that it shows are a guess");
	storage->version = storage->version ?: PNR_NFS_4_2;
	return 0;
}

static int refuse(int errnum, const struct pnr_error *fault, struct pnr_error *err)
{
	if (!pnr_probe_may_be_wrong(fault))
		return pnr_pass_on(err, errnum, fault);
	return pnr_reword(
		err, -errnum, fault, fault->what, fault->cause,
		PNR_FMT("%s; or give --ignore-probe to let the kernel try", fault->remedy));
}

/* While the storage runs on a standby, its first address may be dead. */
static struct pnr_storage on_address_in_use(const struct pnr_plan *plan,
					    const struct pnr_storage *storage)
{
	const struct pnr_mount *mount = plan->now.mount;
	struct pnr_storage moved = *storage;

	if (mount && storage->standby[0] && pnr_list_has(storage->standby, mount->address))
		PNR_COPY(moved.server, mount->address);
	return moved;
}

static int probe_over(void *data, const struct pnr_storage *asked, struct pnr_error *err)
{
	struct pnr_plan *plan = data;
	struct pnr_storage storage = *asked;
	struct pnr_probed_share share;
	struct pnr_error fault;
	struct pnr_storage asked_at = on_address_in_use(plan, asked);
	int probed = pnr_probe_share(
		plan->ctx, &asked_at,
		pnr_ctx_deadline(plan->ctx, pnr_probe_ms(plan->ctx, storage.transport, PROBE_MS)),
		&share, &fault);

	if (probed < 0 && !pnr_probe_is_ignored(&storage, &fault))
		return refuse(probed, &fault, err);

	int r = storage.transport == PNR_RDMA ? load_module(plan, err) : 0;

	if (r == 0)
		r = probed == 0 ? take_answer(plan, &storage, &share, err)
				: ask_kernel(plan, &storage, err);
	if (r < 0)
		return r;
	if (probed < 0)
		pnr_plan_warn(plan, "the probe failed%s, so the kernel decides: %s: %s",
			      pnr_probe_failed_locally(&fault) ? " on this node" : "", fault.what,
			      fault.cause);
	plan->want.storage = storage;
	return 0;
}

int pnr_ask_server(struct pnr_plan *plan)
{
	struct pnr_storage *storage = &plan->want.storage;
	const struct pnr_mount *mount = plan->now.mount;

	storage->ignore_probe |= pnr_plan_has(plan, PNR_FLAG_IGNORE_PROBE);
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
	int r = pnr_try_transports(storage, &attempts, plan->err);

	if (attempts.rdma_error.code[0])
		pnr_plan_warn(plan, "falling back to TCP: %s: %s", attempts.rdma_error.what,
			      attempts.rdma_error.cause);
	return r;
}
