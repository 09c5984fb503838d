#include "keeper/shutdown.h"

#include <sys/param.h>
#include <sys/sysmacros.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "host/superblock.h"
#include "host/systemd.h"
#include "keeper/keeper.h"
#include "node/hold.h"
#include "node/live.h"
#include "node/node.h"

/* Long enough for a server to restart, or for the kernel to reconnect and sit out its grace. */
#define PATIENCE_MS 120000
/* Of those, the least that must fall within the shutdown. */
#define LAST_CHANCE_MS 30000
#define QUIET_MS 3000
#define POLL_MS 250
#define SYSTEMD_MS 10000
/* Since Linux 6.5, each superblock has a directory here, with a link to its set of connections. */
#define CONNECTIONS_OF "/sys/fs/nfs/%s/nfs*_client/switch"

struct watch {
	const struct pnr_ctx *ctx;
	struct pnr_storage storage;
	char connections[PATH_MAX];
	uint64_t replies;
	pnr_deadline last_answer, last_silence;
};

static bool find_connections(const struct pnr_mount *mount, char ret[PATH_MAX])
{
	const char *device = PNR_FMT("%u:%u", major(mount->device), minor(mount->device));
	PNR_AUTO(paths) struct pnr_paths links = pnr_glob(PNR_FMT(CONNECTIONS_OF, device));

	return links.count && realpath(links.items[0], ret);
}

static void fail_requests(const struct watch *watch, const char *link)
{
	char *colon;
	unsigned first = strtoul(link + strlen("/sys/fs/nfs/"), &colon, 10);
	struct pnr_superblock superblock =
		pnr_superblock_of(watch->ctx, makedev(first, strtoul(colon + 1, NULL, 10)));
	int r = pnr_superblock_shut_down(watch->ctx, &superblock);

	if (r < 0)
		pnr_log(watch->ctx, LOG_ERR, "cannot fail the waiting writes: %s", strerror(-r));
}

/*
 * Whether a superblock still uses the connections. One that has left the mount table does until
 * its last write has ended. @visit may be NULL.
 */
static bool find_superblocks(const struct watch *watch,
			     void (*visit)(const struct watch *watch, const char *link))
{
	PNR_AUTO(paths) struct pnr_paths links = pnr_glob(PNR_FMT(CONNECTIONS_OF, "*:*"));
	char target[PATH_MAX];
	bool found = false;

	PNR_EACH(link, &links) {
		if (!realpath(*link, target) || !pnr_equal(target, watch->connections))
			continue;
		found = true;
		if (visit)
			visit(watch, *link);
	}
	return found;
}

static bool open_watch(struct watch *watch, const char *id)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_keeper_state kept;

	if (pnr_node_read(watch->ctx, PNR_READ_FSTAB, &node, NULL) < 0 ||
	    pnr_mounts_read(watch->ctx, &mounts, NULL) < 0)
		return false;

	const struct pnr_share *share = pnr_node_managed(&node, id);
	const struct pnr_mount *mount = share ? pnr_mounts_at(&mounts, share->storage.path) : NULL;

	if (!mount || !mount->nfs || !find_connections(mount, watch->connections))
		return false;
	if (pnr_live_read(watch->ctx, id, mount, &watch->storage, NULL) < 0)
		watch->storage = share->storage;
	watch->storage.ignore_probe = share->storage.ignore_probe;
	watch->replies = mount->counters.receives;
	watch->last_answer = pnr_now();
	pnr_keeper_state_load(watch->ctx, id, &kept);
	if (kept.is_current && kept.health.state == PNR_HUNG && kept.last_success)
		watch->last_answer -= MIN(MAX(1000 * (time(NULL) - kept.last_success), 0),
					  PATIENCE_MS - LAST_CHANCE_MS);
	return true;
}

/*
 * A server that is only slow still replies, or at least takes a new connection. Our own passes the
 * fence, so it says nothing about writes that are held behind that.
 */
static bool is_answered(struct watch *watch, const char *id)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_endpoint endpoint;
	struct pnr_error fault;

	if (pnr_hold_health(watch->ctx, id).fault == PNR_FAULT_WRITES_HELD)
		return false;
	pnr_mounts_read(watch->ctx, &mounts, NULL);

	const struct pnr_mount *mount = pnr_mounts_at(&mounts, watch->storage.path);
	bool has_replies = mount && mount->counters.receives != watch->replies;

	if (mount) {
		watch->replies = mount->counters.receives;
		pnr_storage_set_server(&watch->storage, mount->address, NULL);
	}
	return has_replies ||
	       pnr_keeper_ping(watch->ctx, &watch->storage, &endpoint, &fault) == 0 ||
	       pnr_probe_is_ignored(&watch->storage, &fault);
}

/* systemd stops it after the guests, and after it has tried to unmount. */
static bool keeper_has_stopped(const char *id)
{
	struct pnr_unit_state state;

	return pnr_systemd_state(PNR_FMT(PNR_KEEPER_UNIT, id), pnr_deadline_in(SYSTEMD_MS), &state,
				 NULL) == 0 &&
	       !state.running && !state.stopping;
}

/*
 * After a silence, the writes need the network for a while yet. They may have kept systemd from
 * unmounting, and it tries again only when the network has gone.
 */
static bool is_still_sending(const struct watch *watch)
{
	if (!watch->last_silence || pnr_expired(watch->last_silence + PATIENCE_MS))
		return false;
	pnr_live_unmount(watch->ctx, watch->storage.path, NULL);
	return true;
}

void pnr_shutdown_watch(const struct pnr_ctx *ctx, const char *id)
{
	struct watch watch = { ctx };

	if (!open_watch(&watch, id) ||
	    pnr_systemd_phase(pnr_deadline_in(SYSTEMD_MS)) != PNR_SHUTTING_DOWN)
		return;
	for (; find_superblocks(&watch, NULL); pnr_sleep_until(pnr_deadline_in(POLL_MS))) {
		if (!pnr_expired(watch.last_answer + QUIET_MS))
			continue;
		if (is_answered(&watch, id)) {
			watch.last_answer = pnr_now();
			if (keeper_has_stopped(id) && !is_still_sending(&watch))
				return;
		} else if (!pnr_expired(watch.last_answer + PATIENCE_MS)) {
			watch.last_silence = pnr_now();
		} else {
			pnr_log(ctx, LOG_ERR,
				"nothing of %s has reached its server for %d s or more, so the "
				"shutdown goes on, and the writes that wait are lost",
				id, PATIENCE_MS / 1000);
			find_superblocks(&watch, fail_requests);
			return;
		}
	}
}
