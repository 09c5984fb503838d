#include "sync/remount.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "node/dependents.h"
#include "node/keeper-state.h"
#include "node/live.h"
#include "node/lock.h"

#define REMOUNT_MS 45000
#define POLL_MS 200

struct remount {
	struct pnr_sync_view view;
	struct {
		struct remounted {
			const struct pnr_share *share;
			struct pnr_storage before;
			uint64_t checks; /* of its keeper, when the mount went */
		} * items;
		size_t count;
	} shares;
	struct pnr_guest_locks guest_locks;
};

static void pnr_drop_remount(struct remount *remount)
{
	pnr_drop_guest_locks(&remount->guest_locks);
	free(remount->shares.items);
	pnr_drop_sync_view(&remount->view);
}

static int gather(struct remount *remount, const char *ids, struct pnr_error *err)
{
	struct pnr_node *node = &remount->view.node;
	int r = pnr_node_find_dependents(node, err);

	PNR_EACH(item, &node->shares) {
		if (r < 0 || (*item)->kind != PNR_MANAGED || !(*item)->mount ||
		    !pnr_list_has(ids, (*item)->name))
			continue;

		struct remounted *slot = PNR_APPEND(&remount->shares);

		if (!slot)
			return pnr_fail_memory(err);
		slot->share = *item;
		if (pnr_live_read(node->ctx, (*item)->name, (*item)->mount, &slot->before, NULL) <
		    0)
			slot->before = (*item)->storage;
		r = pnr_share_hold_back_guests(node->ctx, *item, &remount->guest_locks, err);
	}
	return r;
}

/* While sync waited for the lock, add may have remounted the share, or a guest have started. */
static bool is_still_due(const struct pnr_ctx *ctx, const char *id, const char *ids)
{
	PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
	PNR_AUTO(standing) struct pnr_standing standing = { 0 };

	if (pnr_sync_view_read(ctx, &view, NULL) == 0)
		pnr_standing_find(&view, pnr_definitions_find(&view.definitions, id), &standing);
	return standing.action == PNR_SYNC_REMOUNT &&
	       pnr_equal(pnr_text_string(&standing.together), ids);
}

/* The keepers go on, and mount again when the lock goes. So a kill leaves nothing to finish. */
static int unmount(const struct pnr_ctx *ctx, struct remount *remount, const char *id,
		   const char *ids, struct pnr_error *err)
{
	PNR_AUTO(close) int lock = pnr_node_lock_for_remount(ctx, ids, err);
	int r = lock < 0 ? lock
			 : pnr_sync_view_read(ctx, &remount->view, err) ?: gather(remount, ids, err);
	struct pnr_keeper_state keeper;

	if (r == 0 && !is_still_due(ctx, id, ids))
		return -EALREADY;
	PNR_EACH(item, &remount->shares)
		r = r ?: pnr_guard_withdraw(ctx, item->share->name, err)
			 ?: pnr_live_unmount(ctx, item->share->storage.path, err);
	PNR_EACH(item, &remount->shares) {
		pnr_keeper_state_load(ctx, item->share->name, &keeper);
		item->checks = keeper.checks;
	}
	return r;
}

/* 1 once all are active, and 0 until then. Fails if a keeper has failed to mount. */
static int look(const struct pnr_ctx *ctx, const struct remount *remount, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_keeper_state keeper;
	bool are_back = true;

	pnr_mounts_read(ctx, &mounts, NULL);
	PNR_EACH(item, &remount->shares) {
		const struct pnr_share *share = item->share;
		bool is_mounted = pnr_mounts_at(&mounts, share->storage.path);

		pnr_keeper_state_load(ctx, share->name, &keeper);
		if (!is_mounted && keeper.health.state == PNR_UNMOUNTED &&
		    keeper.checks > item->checks)
			return pnr_fail(
				err, ENOEXEC, PNR_E_MOUNT_FAILED,
				PNR_FMT("cannot mount '%s' with its new settings", share->name),
				keeper.health.cause,
				PNR_FMT("run 'pve-nfs-rdma doctor %s' there", share->name));
		are_back &=
			is_mounted && pnr_guard_read(ctx, share->name, NULL) == PNR_GUARD_IN_PLACE;
	}
	return are_back;
}

static int await_keepers(const struct pnr_ctx *ctx, const struct remount *remount,
			 struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, REMOUNT_MS);
	int r;

	while ((r = look(ctx, remount, err)) == 0 && !pnr_expired(deadline))
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
	return MIN(r, 0);
}

/* Returns whether it has mounted any. The keepers then let these mounts in like any other. */
static bool mount_as_before(const struct pnr_ctx *ctx, const struct remount *remount,
			    const char *ids)
{
	PNR_AUTO(close) int lock = pnr_node_lock_for_remount(ctx, ids, NULL);
	bool has_mounted = false;

	PNR_EACH(item, &remount->shares) {
		PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };

		if (lock >= 0 && !pnr_guard_is_barred(ctx, item->share->name) &&
		    pnr_mounts_read(ctx, &mounts, NULL) == 0 &&
		    !pnr_mounts_at(&mounts, item->before.path) &&
		    pnr_guard_withdraw(ctx, item->share->name, NULL) == 0)
			has_mounted |=
				pnr_live_mount(ctx, &item->before, item->share->mount->address,
					       false, NULL) == 0;
	}
	return has_mounted;
}

int pnr_sync_remount(const struct pnr_ctx *ctx, const char *id, const char *ids,
		     struct pnr_error *err)
{
	PNR_AUTO(remount) struct remount remount = { 0 };
	int r = unmount(ctx, &remount, id, ids, err);

	if (r == -EALREADY)
		return r;

	int mounted = await_keepers(ctx, &remount, r < 0 ? NULL : err);

	if (r < 0 || mounted == 0)
		return r;
	if (!mount_as_before(ctx, &remount, ids))
		return -EIO;
	await_keepers(ctx, &remount, NULL);
	return -ENOEXEC;
}
