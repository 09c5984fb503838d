#include "failover/group.h"

#include <arpa/inet.h>
#include <sys/file.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/standby.h"
#include "node/live.h"
#include "node/state-file.h"

/* "NV SERVER PORT DEV FSID FSC", with the address that was mounted, in hexadecimal. */
#define VOLUMES "/proc/fs/nfsfs/volumes"

static void find_mounted_address(const struct pnr_text *volumes, const struct pnr_mount *mount,
				 char ret[INET6_ADDRSTRLEN])
{
	const char *device = PNR_FMT("%u:%u", major(mount->device), minor(mount->device));

	ret[0] = '\0';
	for (struct pnr_line line = { 0 }; pnr_text_next_line(volumes, &line);) {
		char server[40], found[24];
		unsigned char bytes[sizeof(server) / 2] = { 0 };

		if (sscanf(line.start, "%*s %39s %*s %23s", server, found) != 2 ||
		    !pnr_equal(found, device))
			continue;
		for (size_t i = 0; i < strlen(server) / 2; i++)
			bytes[i] = strtoul(PNR_FMT("%.2s", server + 2 * i), NULL, 16);
		inet_ntop(strlen(server) == 2 * sizeof(struct in_addr) ? AF_INET : AF_INET6, bytes,
			  ret, INET6_ADDRSTRLEN);
	}
}

/* Two clients have the same address once one has moved to where the other was mounted. */
static bool is_in_group(const struct pnr_group *group, const struct pnr_text *volumes,
			const struct pnr_mount *other)
{
	char address[INET6_ADDRSTRLEN];

	if (!other->nfs || other->version != group->mount->version ||
	    pnr_mount_transport(other) != pnr_mount_transport(group->mount))
		return false;
	find_mounted_address(volumes, other, address);
	return other == group->mount || (*address && pnr_equal(address, group->mounted_address));
}

static const struct pnr_storage *storage_on(const struct pnr_node *node, const char *path)
{
	const struct pnr_share *share = pnr_index_get(&node->shares_by_path, path);

	return share && share->kind == PNR_MANAGED && share->line && !share->error.code[0]
		       ? &share->storage
		       : NULL;
}

static void forbid(const struct pnr_group *group, struct pnr_error *obstacle, const char *cause,
		   const char *remedy)
{
	pnr_error_set(obstacle, PNR_E_CANNOT_MOVE,
		      PNR_FMT("cannot move the connections of %s", group->mount->path), cause,
		      remedy);
}

static bool is_bind_mount(const struct pnr_group *group, const struct pnr_mount *other)
{
	PNR_EACH(member, group)
		if (pnr_mount_is_bind_of(other, member->mount))
			return true;
	return false;
}

static int find_members(struct pnr_group *group, const struct pnr_text *volumes)
{
	PNR_EACH(mount, &group->node.mounts) {
		const struct pnr_storage *storage = mount == group->mount
							    ? group->storage
							    : storage_on(&group->node, mount->path);

		if ((!storage && !mount->automatic) || !is_in_group(group, volumes, mount))
			continue;

		struct pnr_group_mount *member = PNR_APPEND(group);

		if (!member)
			return -ENOMEM;
		*member = (struct pnr_group_mount){ mount, storage };
		pnr_live_export(group->node.ctx, storage ? storage->id : "", mount, member->export);
	}
	return 0;
}

/* A trial of add is no stranger: nothing else uses it, and it is gone in a moment. */
static void find_stranger(struct pnr_group *group, const struct pnr_text *volumes)
{
	PNR_EACH(mount, &group->node.mounts)
		if (mount != group->mount && !mount->automatic &&
		    is_in_group(group, volumes, mount) && !storage_on(&group->node, mount->path) &&
		    !pnr_path_within(mount->path, PNR_RUNTIME_FOLDER) &&
		    !is_bind_mount(group, mount))
			forbid(group, &group->stranger,
			       PNR_FMT("%s shares the connections, and is not managed by "
				       "pve-nfs-rdma",
				       mount->path),
			       PNR_FMT("unmount it, or take it over with "
				       "'pve-nfs-rdma add ID --adopt --path %s'",
				       mount->path));
}

/* The live mount may be older than the settings. */
static void judge_fitness(struct pnr_group *group)
{
	const struct pnr_mount *mount = group->mount;
	struct pnr_storage live = *group->storage;

	pnr_storage_set_server(&live, mount->address, NULL);
	live.transport = pnr_mount_transport(mount);
	live.version = mount->version;
	PNR_COPY(live.options, mount->options);
	if (pnr_storage_check_movable(&live, &group->unfit) < 0)
		return;
	if (!group->mounted_address[0])
		forbid(group, &group->unfit, VOLUMES " does not list the mount", "");
	if (group->count > PNR_GROUP_MAX)
		forbid(group, &group->unfit,
		       "more than " PNR_STRINGIFY(PNR_GROUP_MAX) " mounts share the connections",
		       "mount some of them through another address of the server");
	PNR_EACH(member, group)
		if (member->mount->pnfs)
			forbid(group, &group->unfit,
			       "the server uses pNFS, whose layouts it cannot recall after a move",
			       "switch pNFS off on the server and mount again, or use a bond");
}

int pnr_group_read(const struct pnr_ctx *ctx, const char *path, const struct pnr_storage *storage,
		   struct pnr_group *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text volumes = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_FSTAB, &ret->node, err)
			?: pnr_mounts_read(ctx, &ret->node.mounts, err);

	if (r < 0)
		return r;
	ret->storage = storage ?: storage_on(&ret->node, path);
	ret->mount = pnr_mounts_at(&ret->node.mounts, path);
	if (!ret->mount || !ret->mount->nfs)
		return pnr_fail(err, ENOENT, PNR_E_NOT_MOUNTED,
				PNR_FMT("cannot move the connections of %s", path),
				"the share is not mounted", "see 'pve-nfs-rdma status'");
	if (!ret->storage)
		return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE,
				PNR_FMT("cannot move the connections of %s", path),
				"fstab has no usable line for it", "run 'pve-nfs-rdma add'");
	pnr_file_read(PNR_PATH(ctx, VOLUMES), PNR_MOUNTS_MAX_SIZE, &volumes);
	find_mounted_address(&volumes, ret->mount, ret->mounted_address);
	pnr_format(ret->name, sizeof(ret->name), "%s-%s-%s",
		   ret->mounted_address[0] ? ret->mounted_address : PNR_FMT("%d", ret->mount->id),
		   pnr_transport_name(pnr_mount_transport(ret->mount)),
		   pnr_nfs_version_name(ret->mount->version));
	if (find_members(ret, &volumes) < 0)
		return pnr_fail_memory(err);
	find_stranger(ret, &volumes);
	judge_fitness(ret);
	return 0;
}

void pnr_drop_group(struct pnr_group *group)
{
	free(group->items);
	pnr_drop_node(&group->node);
}

int pnr_group_allows(const struct pnr_group *group, const char *address, struct pnr_error *err)
{
	if (group->unfit.code[0] || group->stranger.code[0])
		return pnr_pass_on(err, ENOTSUP,
				   group->unfit.code[0] ? &group->unfit : &group->stranger);
	PNR_EACH(member, group) {
		const struct pnr_storage *storage = member->storage;

		if (storage && !pnr_storage_has_address(storage, address) &&
		    !pnr_equal(address, group->mounted_address))
			return pnr_fail(err, ENOTSUP, PNR_E_CANNOT_MOVE,
					PNR_FMT("cannot move the connections to %s", address),
					PNR_FMT("the storage '%s' shares the connections, and does "
						"not have that address",
						storage->id),
					PNR_FMT("run 'pve-nfs-rdma set %s --standby %s%s%s'",
						storage->id, storage->standby,
						storage->standby[0] ? "," : "", address));
	}
	return 0;
}

bool pnr_group_spreads(const struct pnr_group *group)
{
	PNR_EACH(member, group)
		if (member->storage && member->storage->spread)
			return true;
	return false;
}

uint64_t pnr_group_signature(const struct pnr_group *group)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_text_printf(&text, "%s %s", group->unfit.cause, group->stranger.cause);
	PNR_EACH(member, group)
		pnr_text_printf(&text, " %d %s %s", member->mount->id,
				member->storage ? member->storage->server : "",
				member->storage ? member->storage->standby : "");
	return pnr_hash(pnr_text_string(&text), text.length);
}

int pnr_group_lead(const char *group, bool waits)
{
	int fd = pnr_runtime_lock_open(PNR_FMT("mover.%s", group));

	if (fd < 0 || TEMP_FAILURE_RETRY(flock(fd, LOCK_EX | (waits ? 0 : LOCK_NB))) == 0)
		return fd;

	int error = errno;

	close(fd);
	return -error;
}
