#include "node/health.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/remedies.h"
#include "host/module.h"
#include "node/failover-state.h"
#include "node/live.h"
#include "node/lost-locks.h"
#include "node/plugin.h"

/* A share is full with less than the smaller of these left. */
#define FULL_BYTES (64 << 20)
#define FULL_PERCENT 1
#define NEARLY_FULL_PERCENT 10

#define MAKE_ROOM "delete or move files, or give the export more space on the server"
#define HEALTHY pnr_health_of(PNR_FAULT_NONE, "", "", "")
#define LIST(share) PNR_FMT("pve-nfs-rdma list %s", (share)->name)
#define DOCTOR(share) PNR_FMT("pve-nfs-rdma doctor %s", (share)->name)

static const struct {
	const char *name;
	enum pnr_state state;
} faults[] = {
#define FAULT(symbol, name, state) { name, PNR_##state },
#include "node/faults.def"
#undef FAULT
};

const char *pnr_state_name(enum pnr_state state)
{
	static const char *const names[] = {
		"starting", "ok", "degraded", "unmounted", "hung", "stale", "wrong-export",
	};

	return names[state];
}

bool pnr_state_is_usable(enum pnr_state state)
{
	return state == PNR_OK || state == PNR_DEGRADED;
}

bool pnr_state_withdraws(enum pnr_state state)
{
	return state == PNR_HUNG || state == PNR_STALE || state == PNR_WRONG_EXPORT;
}

const char *pnr_fault_name(enum pnr_fault fault)
{
	return faults[fault].name;
}

enum pnr_fault pnr_fault_find(const char *name, const char *state)
{
	for (enum pnr_fault fault = 0; fault < PNR_COUNT(faults); fault++)
		if (pnr_equal(faults[fault].name, name) &&
		    pnr_equal(pnr_state_name(faults[fault].state), state))
			return fault;
	return PNR_FAULT_STARTING;
}

struct pnr_health pnr_health_of(enum pnr_fault fault, const char *cause, const char *remedy,
				const char *command)
{
	struct pnr_health health = { faults[fault].state, fault };

	pnr_escape(health.cause, sizeof(health.cause), cause);
	pnr_escape(health.remedy, sizeof(health.remedy), remedy);
	pnr_escape(health.command, sizeof(health.command), command);
	return health;
}

struct pnr_health pnr_health_unexplained(const struct pnr_share *share, enum pnr_fault fault,
					 const char *cause)
{
	return pnr_health_of(fault, cause, "", DOCTOR(share));
}

struct pnr_health pnr_health_needs_remount(const struct pnr_share *share, enum pnr_fault fault,
					   const char *cause)
{
	const char *add = PNR_ADD_COMMAND(share);
	/* Behind a stale handle, the other nodes may have other data by now. */
	const char *first = fault == PNR_FAULT_STALE ? "stop" : "stop or migrate";

	if (share->kind != PNR_MANAGED)
		return pnr_health_of(
			fault, cause,
			PNR_FMT("%s its guests, then unmount it and mount it again", first), "");
	return pnr_health_of(fault, cause, PNR_FMT("%s its guests, then run '%s'", first, add),
			     add);
}

struct pnr_health pnr_registration_health(const struct pnr_share *share)
{
	const char *remove = PNR_REMOVE_COMMAND(share);
	const char *enable = PNR_FMT("pvesm set %s --disable 0", share->name);

	switch (share->use.registration) {
	case PNR_REMOVED:
		if (share->use.id_is_taken)
			return pnr_health_of(
				PNR_FAULT_NOT_IN_USE,
				"the storage has been removed in Proxmox VE, and another "
				"storage has its ID",
				PNR_FMT("to finish that on this node, run '%s'", remove), remove);
		return pnr_health_of(PNR_FAULT_NOT_IN_USE,
				     "the storage has been removed in Proxmox VE",
				     PNR_FMT("to finish that on this node, run '%s'; or add it "
					     "again with '%s' and its --content",
					     remove, PNR_ADD_COMMAND(share)),
				     remove);
	case PNR_DISABLED:
		return pnr_health_of(
			PNR_FAULT_NOT_IN_USE, "the storage is disabled in Proxmox VE",
			PNR_FMT("to use it again, run '%s'; or take it off this node with '%s'",
				enable, remove),
			enable);
	case PNR_OTHER_NODES:
		return pnr_health_of(PNR_FAULT_NOT_IN_USE,
				     "Proxmox VE uses the storage only on other nodes",
				     PNR_FMT("to take it off this node, run '%s'; or add this node "
					     "to the storage's nodes in Proxmox VE",
					     remove),
				     remove);
	default:
		return HEALTHY;
	}
}

bool pnr_waits_for_neighbours(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
			      const struct pnr_share *share)
{
	return share->mount && share->mount->connections != (share->storage.nconnect ?: 1) &&
	       pnr_live_connection_limit(ctx, mounts, share->mount) == PNR_LIMIT_OF_NEIGHBOUR;
}

/* Mounting this share alone again would change nothing. */
static struct pnr_health needs_neighbours(const struct pnr_share *share, enum pnr_fault fault,
					  const char *cause)
{
	if (share->kind != PNR_MANAGED)
		return pnr_health_of(
			fault, cause,
			"give every mount of this server the same nconnect, and reboot", "");
	return pnr_health_of(
		fault, cause,
		PNR_FMT("the mounts of this server need the same nconnect, and take it "
			"together: after 'pve-nfs-rdma set' once all are idle, or at "
			"the next boot; '%s' names what is in the way",
			LIST(share)),
		LIST(share));
}

struct pnr_health pnr_connections_health(const struct pnr_ctx *ctx, const struct pnr_mounts *mounts,
					 const struct pnr_share *share)
{
	const struct pnr_mount *mount = share->mount;
	const char *count =
		PNR_FMT("it has %u of %u connections", mount->connections, share->storage.nconnect);

	if (share->storage.nconnect < 2 || mount->connections >= share->storage.nconnect)
		return HEALTHY;
	switch (pnr_live_connection_limit(ctx, mounts, mount)) {
	case PNR_LIMIT_OF_KERNEL:
		return pnr_health_of(PNR_FAULT_FEW_CONNECTIONS,
				     PNR_FMT("%s: Linux %s ignores nconnect for NFSv4 over RDMA",
					     count, PNR_KERNEL_RELEASE(ctx)),
				     "boot Linux " PNR_FIRST_KERNEL_WITH_NCONNECT
				     " or later, use NFSv3, or set nconnect to 1",
				     "");
	case PNR_LIMIT_OF_NEIGHBOUR:
		return needs_neighbours(
			share, PNR_FAULT_FEW_CONNECTIONS,
			PNR_FMT("%s: the first mount of a server sets the number for all", count));
	default:
		return pnr_health_needs_remount(share, PNR_FAULT_FEW_CONNECTIONS, count);
	}
}

/* Accepting the share comes last: most often it is the wrong one, and guests would write to it. */
static struct pnr_health wrong_export(const struct pnr_share *share, const char *cause)
{
	const char *add = PNR_ADD_COMMAND(share);

	return pnr_health_of(
		PNR_FAULT_WRONG_EXPORT, cause,
		PNR_FMT("on the server, check that the export is the right directory and that its "
			"disk is mounted, then run '%s'; only if this really is the storage's "
			"data, give that command --accept-share",
			add),
		add);
}

const char *pnr_accept_advice(const struct pnr_storage *storage, char buffer[512])
{
	PNR_AUTO(text) struct pnr_text source = { 0 };

	pnr_text_shell_word(&source, PNR_SOURCE(storage));
	return pnr_format(buffer, 512,
			  "only if this is the storage's data now, shut its guests down and run "
			  "'pve-nfs-rdma set %s %s --accept-share'",
			  storage->id, pnr_text_string(&source));
}

struct pnr_health pnr_split_health(const char *id, const char *sides)
{
	return pnr_health_of(
		PNR_FAULT_NODES_DIFFER,
		PNR_FMT("the nodes have been using different directories%s", sides),
		PNR_FMT("shut the guests down where they are, and copy each one's disks from its "
			"own side into one of the directories; then give that directory to "
			"'pve-nfs-rdma set %s SERVER:/EXPORT --accept-share'",
			id),
		"");
}

/* A guest that is migrated from here would go on with a disk that lacks its latest writes. */
static struct pnr_health other_generation(const struct pnr_check *check)
{
	PNR_AUTO(text) struct pnr_text add = { 0 };
	const struct pnr_share *share = check->job.share;
	const char *source = check->trust.generation.source;

	pnr_text_printf(&add, "%s", PNR_ADD_COMMAND(share));
	if (check->trust.line != PNR_LINE_HASH(&share->storage) &&
	    !pnr_equal(source, PNR_SOURCE(&share->storage))) {
		pnr_text_printf(&add, " ");
		pnr_text_shell_word(&add, source);
	}
	return pnr_health_of(
		PNR_FAULT_WRONG_EXPORT,
		"the share is not the storage's present data, but an old copy or what "
		"the storage has moved away from",
		PNR_FMT("shut down the guests that run on it here, check the export on "
			"the server, and run '%s'; %s",
			pnr_text_string(&add), PNR_ACCEPT_ADVICE(&share->storage)),
		pnr_text_string(&add));
}

static bool has_lost_marker(const struct pnr_check *check)
{
	return (check->had_marker || check->job.found.generation[0]) && !check->job.found.error &&
	       !check->job.found.marked && !pnr_storage_is_read_only(&check->job.share->storage);
}

static struct pnr_health judge_identity(const struct pnr_check *check)
{
	const struct pnr_share_check *found = &check->job.found;
	const struct pnr_share *share = check->job.share;
	char identity[PNR_MOUNT_NAME_SIZE];

	pnr_check_identity(check, identity);
	if (!share->mount->nfs ||
	    (has_lost_marker(check) && !pnr_live_has_export(&share->storage, share->mount)))
		return pnr_health_of(PNR_FAULT_WRONG_EXPORT,
				     PNR_FMT("%s is mounted in its place", share->mount->source),
				     "unmount that; if the server gives both exports one fsid, "
				     "give each its own",
				     DOCTOR(share));
	if (found->error == ESTALE)
		return pnr_health_needs_remount(
			share, PNR_FAULT_STALE,
			"the handle is stale: the server no longer knows the mounted directory");
	if ((found->error == EIO || found->error == ETIMEDOUT) &&
	    pnr_options_are_soft(share->mount->options))
		return pnr_health_unexplained(share, PNR_FAULT_HUNG,
					      "the soft mount has timed out");
	if (found->error)
		return pnr_health_of(PNR_FAULT_ERROR,
				     PNR_FMT("the share answers: %s", strerror(found->error)),
				     "run this as root, and check on the server that the export is "
				     "open to this node",
				     DOCTOR(share));
	if (has_lost_marker(check) && found->empty)
		return wrong_export(share, "the share is empty, and has lost its marker directory");
	if (has_lost_marker(check) && !pnr_trust_admits(&check->trust, identity))
		return wrong_export(share, "the share lacks the storage's marker directory, so it "
					   "is not the one that was added");
	if (found->marked && found->generation[0] && !found->has_generation &&
	    !pnr_share_is_read_only(share))
		return other_generation(check);
	return HEALTHY;
}

/* Someone else's share may be meant only for reading, without saying so. */
static bool is_written(const struct pnr_share *share)
{
	return !pnr_storage_is_read_only(&share->storage) &&
	       (share->kind == PNR_MANAGED || share->use.needs_writing);
}

static struct pnr_health judge_writing(const struct pnr_check *check)
{
	const struct pnr_share_check *found = &check->job.found;
	const struct pnr_share *share = check->job.share;

	if (check->job.twin[0])
		return pnr_health_of(
			PNR_FAULT_SAME_DIRECTORY,
			PNR_FMT("the storage '%s' has another export, but shows the same directory",
				check->job.twin),
			"on the server, give each export an fsid of its own, and move each "
			"storage's files to the right directory",
			"");
	if (!is_written(share))
		return HEALTHY;
	if (found->details.write_error == EROFS)
		return pnr_health_of(PNR_FAULT_READ_ONLY,
				     "the share is read-only, so every write fails",
				     PNR_READ_ONLY_REMEDY, "");
	if (found->details.write_error)
		return pnr_health_of(PNR_FAULT_ROOT_SQUASHED, PNR_ROOT_MAY_NOT_WRITE,
				     PNR_ROOT_MAY_NOT_WRITE_REMEDY, DOCTOR(share));
	if (found->out_of_inodes ||
	    (found->size && found->available < MIN(FULL_BYTES, found->size / 100 * FULL_PERCENT)))
		return pnr_health_of(PNR_FAULT_FULL,
				     found->out_of_inodes
					     ? "the share is full: it has no room for more files"
					     : "the share is full",
				     MAKE_ROOM, "");
	return HEALTHY;
}

static struct pnr_health judge_settings(const struct pnr_mounts *mounts,
					const struct pnr_check *check)
{
	PNR_AUTO(text) struct pnr_text differences = { 0 };
	const struct pnr_share *share = check->job.share;

	if (share->kind == PNR_MANAGED)
		pnr_live_differences(check->job.ctx, &share->storage, share->mount, &differences);
	if (!differences.length)
		return pnr_connections_health(check->job.ctx, mounts, share);
	if (pnr_live_change_is_pending(check->job.ctx, &share->storage, share->mount))
		return pnr_health_of(
			PNR_FAULT_PENDING,
			PNR_FMT("a change waits for the next mount: %s", differences.data),
			PNR_FMT("nothing needs doing; '%s' names what keeps the share busy",
				LIST(share)),
			"");
	return pnr_waits_for_neighbours(check->job.ctx, mounts, share)
		       ? needs_neighbours(share, PNR_FAULT_DIFFERS, differences.data)
		       : pnr_health_needs_remount(share, PNR_FAULT_DIFFERS, differences.data);
}

static struct pnr_health find_warning(const struct pnr_check *check)
{
	const struct pnr_share_check *found = &check->job.found;
	const struct pnr_share *share = check->job.share;

	if (has_lost_marker(check))
		return pnr_health_of(PNR_FAULT_MARKER_MISSING,
				     "the marker directory is gone, so the share will be refused "
				     "when it is next mounted",
				     PNR_FMT("if this is the right share, run '%s --accept-share'",
					     PNR_ADD_COMMAND(share)),
				     PNR_FMT("%s --accept-share", PNR_ADD_COMMAND(share)));
	if (is_written(share) && found->available < found->size / 100 * NEARLY_FULL_PERCENT)
		return pnr_health_of(
			PNR_FAULT_NEARLY_FULL,
			PNR_FMT("the share is nearly full: less than %d%% of its space is left",
				NEARLY_FULL_PERCENT),
			MAKE_ROOM, "");
	return HEALTHY;
}

/* The worst comes first. */
struct pnr_health pnr_health_judge(const struct pnr_mounts *mounts, const struct pnr_check *check)
{
	struct pnr_health health = judge_identity(check);

	if (health.fault == PNR_FAULT_NONE)
		health = judge_writing(check);
	if (health.fault == PNR_FAULT_NONE)
		health = pnr_lost_locks_health(check->job.ctx, check->job.share);
	if (health.fault == PNR_FAULT_NONE)
		health = pnr_registration_health(check->job.share);
	if (health.fault == PNR_FAULT_NONE && check->job.share->use.lacks_plugin)
		health = pnr_health_of(PNR_FAULT_NO_PLUGIN,
				       "Proxmox VE cannot use the storage on this node, because it "
				       "does not load our plugin",
				       PNR_PLUGIN_REMEDY, "");
	if (health.fault == PNR_FAULT_NONE)
		health = judge_settings(mounts, check);
	if (health.state != PNR_OK)
		return health;

	struct pnr_health paths = pnr_failover_health(check->job.ctx, check->job.share);
	struct pnr_health warning = find_warning(check);

	if (paths.state == PNR_OK && warning.fault != PNR_FAULT_NONE)
		return warning;
	return paths.fault != PNR_FAULT_NONE ? paths : health;
}
