/* The ways of mounting that one benchmark measures. */
#include "base/array.h"
#include "base/cleanup.h"
#include "bench/run.h"
#include "fstab-gen/entry.h"
#include "host/module.h"
#include "node/transport.h"
#include "probe/probe.h"

#define PROBE_MS 10000
#define COMPARED_NCONNECT 8

static struct pnr_setup *add_setup(struct pnr_setups *setups, const struct pnr_storage *share,
				   enum pnr_transport transport, unsigned nconnect)
{
	struct pnr_setup *setup = &setups->items[setups->count++];
	const char *name = pnr_transport_name(transport);

	setup->storage = pnr_storage_over(share, transport);
	setup->storage.nconnect = nconnect > 1 ? nconnect : 0;
	PNR_COPY(setup->name, nconnect > 1 ? PNR_FMT("%s-%u", name, nconnect) : name);
	return setup;
}

static int plan_live(const struct pnr_bench_request *request, const struct pnr_target *target,
		     struct pnr_setups *setups, struct pnr_error *err)
{
	const struct pnr_storage *share = &target->share;

	if (request->options || request->transport || request->nconnect)
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				"cannot use --options, --transport or --nconnect here",
				PNR_FMT("%s is measured as it is mounted", target->path),
				PNR_FMT("give %s as the target, to get a temporary mount",
					PNR_SOURCE(share)));
	add_setup(setups, share, share->transport, share->nconnect)->live_path = target->path;
	return 0;
}

static int apply_flags(const struct pnr_bench_request *request, struct pnr_storage *share,
		       struct pnr_error *err)
{
	int r = 0;

	share->version = PNR_NFS_ANY;
	if (request->kind != PNR_BENCH_SINGLE)
		share->nconnect = 0;
	if (request->options)
		r = pnr_entry_set_options(share, request->options, NULL, err);
	if (r == 0 && request->transport)
		r = pnr_mount_settings[PNR_SET_TRANSPORT].set(share, request->transport, err);
	if (request->nconnect)
		share->nconnect = request->nconnect;
	if (r == 0 && request->kind == PNR_BENCH_COMPARE && share->nconnect == 1)
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot compare with nconnect=1",
				"TCP with one connection is measured anyway", "give 2 to 16");
	return r;
}

static int probe(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		 struct pnr_probed_share *ret, struct pnr_error *err)
{
	return pnr_probe_share(
		ctx, storage,
		pnr_ctx_deadline(ctx, pnr_probe_ms(ctx, storage->transport, PROBE_MS)), ret, err);
}

struct reach {
	const struct pnr_ctx *ctx;
	struct pnr_probed_share *found;
	bool rdma;
};

static int reach_over(void *data, const struct pnr_storage *storage, struct pnr_error *err)
{
	struct reach *reach = data;
	int r = probe(reach->ctx, storage, reach->found, err);

	reach->rdma = storage->transport == PNR_RDMA;
	return r == 0 && reach->rdma ? pnr_module_load(reach->ctx, err) : r;
}

/* Returns 1 if RDMA is to be measured. TCP takes its place only where that was asked for. */
static int reach_server(struct pnr_run *run, struct pnr_probed_share *found, struct pnr_error *err)
{
	const struct pnr_storage *share = &run->target.share;
	struct reach reach = { run->ctx, found };
	struct pnr_attempts attempts = { reach_over, &reach, run->request.kind == PNR_BENCH_COMPARE,
					 share->prefer_rdma || share->transport == PNR_TCP };
	struct pnr_error fault;
	int r = pnr_try_transports(share, &attempts, &fault);

	PNR_COPY(run->setups.without_rdma, attempts.rdma_error.cause);
	if (r == 0)
		return reach.rdma;
	return pnr_reword(
		err, -r, &fault, fault.what, fault.cause,
		reach.rdma && pnr_tcp_may_work(&fault)
			? PNR_FMT("%s; or measure TCP alone, with --transport tcp", fault.remedy)
			: fault.remedy);
}

/* The mount point that keeps a temporary mount of @target from using @version, or NULL. */
static const char *version_user(const struct pnr_node *node, const struct pnr_target *target,
				enum pnr_nfs_version version)
{
	PNR_EACH(mount, &node->mounts)
		if (mount->nfs && mount->version == version &&
		    pnr_equal(mount->address, target->address))
			return mount->path;
	/* A keeper may mount its storage at any moment, and would then inherit our connections. */
	PNR_EACH(share, &node->shares) {
		const struct pnr_storage *storage = &(*share)->storage;

		if ((*share)->kind == PNR_MANAGED && storage->version == version &&
		    (pnr_equal(storage->server, target->address) ||
		     pnr_equal(storage->server, target->share.server)))
			return storage->path;
	}
	return NULL;
}

/* Whether every setup can use @version; if not, says why in @reasons. */
static bool try_version(const struct pnr_node *node, const struct pnr_target *target,
			enum pnr_nfs_version version, struct pnr_setups *setups,
			struct pnr_text *reasons)
{
	const char *name = pnr_nfs_version_name(version);
	const struct pnr_storage *probed = NULL;
	struct pnr_probed_share found;
	struct pnr_error fault;
	const char *user = version_user(node, target, version);

	if (user) {
		pnr_text_join(reasons, "; ", PNR_FMT("%s is used by %.200s", name, user));
		return false;
	}
	PNR_EACH(setup, setups) {
		setup->storage.version = version;
		if (probed && probed->transport == setup->storage.transport)
			continue;
		probed = &setup->storage;
		if (probe(node->ctx, probed, &found, &fault) < 0) {
			pnr_text_join(reasons, "; ",
				      PNR_FMT("%s over %s: %s", name,
					      pnr_transport_name(probed->transport), fault.cause));
			return false;
		}
	}
	return true;
}

static int choose_version(const struct pnr_node *node, const struct pnr_target *target,
			  enum pnr_nfs_version highest, struct pnr_setups *setups,
			  struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text reasons = { 0 };
	bool fixed = target->share.version != PNR_NFS_ANY || highest == PNR_NFS_3;
	enum pnr_nfs_version lowest = fixed ? highest : PNR_NFS_4_0;

	for (enum pnr_nfs_version version = highest; version >= lowest; version--) {
		if (!try_version(node, target, version, setups, &reasons))
			continue;
		pnr_log(node->ctx, LOG_INFO,
			"temporary mounts use NFS %s, which no other mount of %s does",
			pnr_nfs_version_name(version), target->address);
		return 0;
	}
	return pnr_fail(
		err, EBUSY, PNR_E_NO_FREE_VERSION,
		PNR_FMT("no NFS version is free for a temporary mount of %s", target->address),
		pnr_text_string(&reasons),
		"it would share the connections of a mount with its version: name another "
		"with --options vers=, or use another address of the server");
}

static void list_setups(enum pnr_bench_kind kind, const struct pnr_storage *share, bool rdma,
			struct pnr_setups *setups)
{
	enum pnr_transport transport = rdma ? PNR_RDMA : PNR_TCP;

	switch (kind) {
	case PNR_BENCH_SINGLE:
		add_setup(setups, share, transport, share->nconnect);
		break;
	case PNR_BENCH_COMPARE:
		if (rdma)
			add_setup(setups, share, PNR_RDMA, 1);
		add_setup(setups, share, PNR_TCP, 1);
		add_setup(setups, share, PNR_TCP,
			  share->nconnect ? share->nconnect : COMPARED_NCONNECT);
		break;
	case PNR_BENCH_TUNE:
		for (unsigned nconnect = 1; nconnect <= PNR_NCONNECT_MAX; nconnect *= 2)
			add_setup(setups, share, transport, nconnect);
		break;
	}
}

int pnr_setups_plan(const struct pnr_node *node, struct pnr_run *run, struct pnr_error *err)
{
	const struct pnr_bench_request *request = &run->request;
	struct pnr_target *target = &run->target;
	struct pnr_probed_share found = { 0 };

	if (request->kind == PNR_BENCH_SINGLE && target->path[0])
		return plan_live(request, target, &run->setups, err);

	int r = apply_flags(request, &target->share, err) ?: reach_server(run, &found, err);

	if (r < 0)
		return r;

	/* A name may have several addresses, and all setups must take the same way. */
	struct pnr_storage share = target->share;

	PNR_COPY(target->address, found.endpoint.address);
	PNR_COPY(share.server, found.endpoint.address);
	share.ipv6 = found.endpoint.ipv6;
	list_setups(request->kind, &share, r > 0, &run->setups);
	/* It comes last, so that it is recommended only if it beats every count of connections. */
	if (r > 0 && request->kind == PNR_BENCH_TUNE && target->proven.count) {
		struct pnr_setup *setup =
			add_setup(&run->setups, &share, PNR_RDMA, 2 * (1 + target->proven.count));

		PNR_COPY(setup->name, PNR_FMT("spread-%u", setup->storage.nconnect));
		setup->spread = &target->proven;
	}
	return choose_version(node, target, found.version, &run->setups, err);
}

size_t pnr_setup_in_turn(size_t count, unsigned rounds, unsigned round, size_t position)
{
	size_t shift = rounds >= count ? round : round * count / rounds;

	return (shift + position) % count;
}
