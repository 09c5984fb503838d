#include "bench/setup.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "fstab-gen/entry.h"
#include "host/module.h"
#include "probe/probe.h"

#define PROBE_MS 10000
#define COMPARED_NCONNECT 8

static struct pnr_storage over(const struct pnr_storage *share, enum pnr_transport transport)
{
	struct pnr_storage storage = *share;

	if (transport != share->transport)
		storage.port = 0;
	storage.transport = transport;
	return storage;
}

static struct pnr_setup *add_setup(struct pnr_setups *setups, const struct pnr_storage *share,
				   enum pnr_transport transport, unsigned nconnect)
{
	struct pnr_setup *setup = &setups->items[setups->count++];
	const char *name = pnr_transport_name(transport);

	setup->storage = over(share, transport);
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
	return pnr_probe_share(ctx, storage, pnr_ctx_deadline(ctx, PROBE_MS), ret, err);
}

/* Returns 1 if RDMA is to be measured. TCP takes its place only where that was asked for. */
static int reach_server(const struct pnr_ctx *ctx, bool comparing, const struct pnr_storage *share,
			struct pnr_probed_share *found, struct pnr_setups *setups,
			struct pnr_error *err)
{
	struct pnr_storage rdma = over(share, PNR_RDMA), tcp = over(share, PNR_TCP);
	struct pnr_error fault;

	if (share->transport == PNR_TCP && !comparing)
		return probe(ctx, share, found, err);

	int r = probe(ctx, &rdma, found, &fault);
	bool tcp_may_work = r == 0 || pnr_probe_blames_transport(&fault);

	if (r == 0 && (r = pnr_module_load(ctx, &fault)) == 0)
		return 1;
	if (tcp_may_work && (share->prefer_rdma || share->transport == PNR_TCP)) {
		PNR_COPY(setups->without_rdma, fault.cause);
		return probe(ctx, &tcp, found, err);
	}
	return pnr_reword(err, -r, &fault, fault.what, fault.cause,
			  tcp_may_work ? PNR_FMT("%s; or measure TCP alone, with --transport tcp",
						 fault.remedy)
				       : fault.remedy);
}

/* Returns 1 if every setup can use @version; if not, says why in @reasons. */
static int try_version(const struct pnr_ctx *ctx, const struct pnr_target *target,
		       enum pnr_nfs_version version, struct pnr_setups *setups,
		       struct pnr_text *reasons, struct pnr_error *err)
{
	const char *name = pnr_nfs_version_name(version);
	const struct pnr_storage *probed = NULL;
	struct pnr_probed_share found;
	struct pnr_error fault;
	char user[PATH_MAX];
	int r = pnr_target_version_user(ctx, target, version, user, err);

	if (r < 0)
		return r;
	if (user[0]) {
		pnr_text_join(reasons, "; ", PNR_FMT("%s is used by %.200s", name, user));
		return 0;
	}
	PNR_EACH(setup, setups) {
		setup->storage.version = version;
		if (probed && probed->transport == setup->storage.transport)
			continue;
		probed = &setup->storage;
		if (probe(ctx, probed, &found, &fault) < 0) {
			pnr_text_join(reasons, "; ",
				      PNR_FMT("%s over %s: %s", name,
					      pnr_transport_name(probed->transport), fault.cause));
			return 0;
		}
	}
	return 1;
}

static int choose_version(const struct pnr_ctx *ctx, const struct pnr_target *target,
			  enum pnr_nfs_version highest, struct pnr_setups *setups,
			  struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text reasons = { 0 };
	bool fixed = target->share.version != PNR_NFS_ANY || highest == PNR_NFS_3;
	enum pnr_nfs_version lowest = fixed ? highest : PNR_NFS_4_0;

	for (enum pnr_nfs_version version = highest; version >= lowest; version--) {
		int r = try_version(ctx, target, version, setups, &reasons, err);

		if (r > 0)
			pnr_log(ctx, LOG_INFO,
				"temporary mounts use NFS %s, which no other mount of %s does",
				pnr_nfs_version_name(version), target->address);
		if (r != 0)
			return r < 0 ? r : 0;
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

int pnr_setups_plan(const struct pnr_ctx *ctx, const struct pnr_bench_request *request,
		    struct pnr_target *target, struct pnr_setups *setups, struct pnr_error *err)
{
	struct pnr_probed_share found = { 0 };

	if (request->kind == PNR_BENCH_SINGLE && target->path[0])
		return plan_live(request, target, setups, err);

	int r = apply_flags(request, &target->share, err);

	if (r == 0)
		r = reach_server(ctx, request->kind == PNR_BENCH_COMPARE, &target->share, &found,
				 setups, err);
	if (r < 0)
		return r;

	/* A name may have several addresses, and all setups must take the same way. */
	struct pnr_storage share = target->share;

	PNR_COPY(target->address, found.endpoint.address);
	PNR_COPY(share.server, found.endpoint.address);
	share.ipv6 = found.endpoint.ipv6;
	list_setups(request->kind, &share, r > 0, setups);
	return choose_version(ctx, target, found.version, setups, err);
}

size_t pnr_setup_in_turn(size_t count, unsigned rounds, unsigned round, size_t position)
{
	size_t shift = rounds >= count ? round : round * count / rounds;

	return (shift + position) % count;
}
