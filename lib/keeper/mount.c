/* The keeper's mounting and unmounting. */
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/standby.h"
#include "host/module.h"
#include "host/systemd.h"
#include "host/underlying-dir.h"
#include "keeper/keeper.h"
#include "node/dependents.h"
#include "node/live.h"
#include "node/stanza.h"
#include "node/transport.h"

#define SYSTEMD_MS 5000
/* How long prefer-rdma waits for an adapter that is late. */
#define RDMA_WAIT_MS 60000
/*
 * The kernel may mount where our ping fails, so it is asked now and then. A silent server holds
 * such an attempt up, which delays the mount when it returns; hence the longer period and the
 * deadline.
 */
#define FORCED_PERIOD_MS 20000
#define FORCED_PERIOD_IN_SILENCE_MS 150000
#define FORCED_MOUNT_MS 15000

static int mount_at(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		    const char *address, struct pnr_error *err)
{
	if (pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS)) == PNR_SHUTTING_DOWN)
		return pnr_fail(err, ESHUTDOWN, PNR_E_SYSTEM, "not mounting", "the node shuts down",
				"");
	/* Proxmox VE must not see the share before it has been checked. */
	pnr_guard_withdraw(ctx, storage->id, NULL);

	int r = pnr_live_mount(ctx, storage, address, false, err);

	if (r == 0)
		pnr_guard_bar(ctx, storage->id);
	return r;
}

static bool is_time_to_force(const struct pnr_keeper *keeper, int ping_result)
{
	return keeper->failing_since &&
	       pnr_expired(keeper->last_forced + (pnr_probe_timed_out(ping_result)
							  ? FORCED_PERIOD_IN_SILENCE_MS
							  : FORCED_PERIOD_MS));
}

/* Fails as the first address did. */
static int ping_each(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		     struct pnr_endpoint *ret, struct pnr_error *err)
{
	struct pnr_address_list list = pnr_storage_addresses(storage);
	struct pnr_storage one = *storage;
	int first = 0;

	if (!storage->standby[0] || pnr_storage_check_standby(storage, NULL) < 0)
		return pnr_keeper_ping(ctx, storage, ret, err);
	for (size_t i = 0; i < list.count; i++) {
		PNR_COPY(one.server, list.items[i]);

		int r = pnr_keeper_ping(ctx, &one, ret, i ? NULL : err);

		if (r == 0)
			return 0;
		first = first ?: r;
	}
	return first;
}

static int mount_over(void *data, const struct pnr_storage *storage, struct pnr_error *err)
{
	struct pnr_keeper_order *order = data;
	struct pnr_ctx ctx = *order->keeper->ctx;
	struct pnr_endpoint endpoint;
	struct pnr_error fault;
	int r = storage->transport == PNR_RDMA ? pnr_module_load(&ctx, err) : 0;

	if (r < 0)
		return r;
	r = ping_each(&ctx, storage, &endpoint, &fault);
	if (r == 0)
		return mount_at(&ctx, storage, endpoint.address, err);
	if (pnr_probe_is_ignored(storage, &fault))
		return pnr_live_address(&ctx, storage, endpoint.address, err)
			       ?: mount_at(&ctx, storage, endpoint.address, err);
	if (is_time_to_force(order->keeper, r)) {
		order->tried_anyway = true;
		ctx.timeout_ms = FORCED_MOUNT_MS;
		if (pnr_live_address(&ctx, storage, endpoint.address, NULL) == 0 &&
		    mount_at(&ctx, storage, endpoint.address, NULL) == 0)
			return 0;
	}
	return pnr_pass_on(err, r, &fault);
}

/* A line that says TCP shows that add found no RDMA either, and then there is no point waiting. */
static bool may_fall_back(const struct pnr_keeper *keeper)
{
	const struct pnr_storage *storage = &keeper->share.storage;
	int64_t half_the_wait = 500LL * storage->boot_wait;

	return storage->prefer_rdma &&
	       (storage->transport == PNR_TCP ||
		(keeper->failing_since &&
		 pnr_expired(keeper->failing_since +
			     (half_the_wait ? MIN(half_the_wait, RDMA_WAIT_MS) : RDMA_WAIT_MS))));
}

static int mount_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;
	const struct pnr_storage *storage = &keeper->share.storage;
	struct pnr_attempts attempts = { mount_over, data, .may_use_tcp = may_fall_back(keeper) };
	int r = pnr_make_folders(storage->path);

	if (r < 0)
		return pnr_fail_errno(err, r, PNR_FMT("cannot make %s", storage->path));
	pnr_underlying_dir_protect(keeper->ctx, storage->path, true);
	return pnr_try_transports(storage, &attempts, err);
}

bool pnr_keeper_mount(struct pnr_keeper *keeper, struct pnr_health *ret)
{
	struct pnr_error fault;
	int r = pnr_keeper_run(keeper, &keeper->mounting, mount_in_child, PNR_KEEPER_WAIT_MS,
			       &fault);

	if (r == -ETIME)
		return false;
	keeper->is_fresh = r == 0;
	if (!keeper->failing_since || keeper->mounting.order.tried_anyway)
		keeper->last_forced = pnr_now();
	keeper->failing_since = r == 0 ? 0 : keeper->failing_since ?: pnr_now();
	if (r < 0)
		*ret = pnr_health_unexplained(&keeper->share, PNR_FAULT_UNMOUNTED,
					      PNR_FMT("%s: %s", fault.what, fault.cause));
	return r < 0;
}

static int release_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(activity) struct pnr_activity activity = { 0 };
	int r = pnr_node_read(keeper->ctx, PNR_READ_USUAL, &node, err)
			?: pnr_node_find_dependents(&node, err);
	const struct pnr_share *share = pnr_node_managed(&node, keeper->share.name);

	/* Under an nfs: stanza, Proxmox VE would mount the share again, over TCP. */
	if (r < 0 || !share || pnr_stanza_is(share->stanza, "nfs") ||
	    pnr_share_activity(&node, share, &activity, err) < 0)
		return -EBUSY;
	/* No guest can have started on a fresh mount, whatever locks an earlier boot has left. */
	if (keeper->is_fresh ? activity.holders.length : !pnr_is_idle(&activity))
		return -EBUSY;
	return pnr_unmount(keeper->ctx, share->storage.path, pnr_deadline_in(PNR_UNMOUNT_MS), err);
}

void pnr_keeper_release(struct pnr_keeper *keeper)
{
	pnr_keeper_run(keeper, &keeper->release, release_in_child, PNR_KEEPER_WAIT_MS, NULL);
}
