/* The live mounts, as the kernel reports them. Reading them never touches a server. */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/ctx.h"
#include "base/storage.h"

#define PNR_MOUNTS_MAX_SIZE (256 << 20)

/* The READ or WRITE calls that have ended, and the sums of their times. */
struct pnr_io_counters {
	uint64_t calls;
	uint64_t milliseconds;	      /* from the call's start on this node to its end */
	uint64_t server_milliseconds; /* of those, from sending it to its reply */
};

/* From mountstats. The connections' counters are summed, and shared by all mounts of a client. */
struct pnr_mount_counters {
	uint64_t connects, sends, receives, bad_xids;
	uint64_t marshal_failures, bad_replies, recycled_mrs, orphaned_mrs; /* RDMA only */
	uint64_t operations, transmissions, timeouts;			    /* of this mount */
	uint64_t bytes_read, bytes_written; /* that this mount exchanged with the server */
	struct pnr_io_counters reads, writes;
	uint64_t replies[PNR_NCONNECT_MAX]; /* the receives of each connection */
};

struct pnr_mount {
	int id, parent_id;
	dev_t device;
	char *path, *source, *type;
	char *options; /* of the mount and of its file system */

	/* The rest is for NFS only. */
	bool nfs;
	bool automatic; /* a child file system that the kernel has mounted within a share */
	char address[INET6_ADDRSTRLEN];
	enum pnr_nfs_version version;
	unsigned port;	   /* as asked for, which is no proof of the transport */
	unsigned nconnect; /* as the shared client was told: 1 or more */
	unsigned connections, rdma_connections;
	unsigned lease; /* for how many seconds the server keeps a silent client's locks; or 0 */
	bool pnfs;	/* data may go to other servers, on connections that are not counted here */
	struct pnr_mount_counters counters;
};

/* In the kernel's order. Start from { 0 }. */
struct pnr_mounts {
	struct pnr_mount *items;
	size_t count;
};

/* Reads /proc/self/mountinfo and mountstats under the root, replacing the content of @ret. */
int pnr_mounts_read(const struct pnr_ctx *ctx, struct pnr_mounts *ret, struct pnr_error *err);
/* Appends the mounts in the text of a mountinfo file. Returns 0 or a negative errno. */
int pnr_mounts_parse(const struct pnr_text *mountinfo, struct pnr_mounts *mounts);
/* Fills in connections and counters from the text of a mountstats file. */
void pnr_mounts_parse_stats(const struct pnr_text *mountstats, struct pnr_mounts *mounts);
void pnr_drop_mounts(struct pnr_mounts *mounts);

/* The topmost mount at exactly @path, or NULL. An automount point does not count as one. */
const struct pnr_mount *pnr_mounts_at(const struct pnr_mounts *mounts, const char *path);
/* The automount point at @path, which may have a mount on top of it; or NULL. */
const struct pnr_mount *pnr_mounts_trigger_at(const struct pnr_mounts *mounts, const char *path);
/* The mount that @path lies on, or NULL. */
const struct pnr_mount *pnr_mounts_holding(const struct pnr_mounts *mounts, const char *path);

/* RDMA only if every connection is. */
enum pnr_transport pnr_mount_transport(const struct pnr_mount *mount);
/* The path in an NFS mount's source. */
const char *pnr_mount_export(const struct pnr_mount *mount);
/*
 * Whether @other shows @mount, or a directory of it, again. All exports of one file system share a
 * device, so only the source can tell.
 */
bool pnr_mount_is_bind_of(const struct pnr_mount *other, const struct pnr_mount *mount);
