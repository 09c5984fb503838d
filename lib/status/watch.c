/* Live I/O figures, from the kernel's counters. No share is touched, and /etc/pve neither. */
#include <sys/param.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "node/keeper-state.h"
#include "node/node.h"
#include "status/status.h"

static json_object *io_between(const struct pnr_io_counters *before,
			       const struct pnr_io_counters *after, uint64_t bytes, double seconds)
{
	json_object *report = json_object_new_object();
	double calls = (double)(after->calls - before->calls);
	double total = (double)(after->milliseconds - before->milliseconds);
	double server = (double)(after->server_milliseconds - before->server_milliseconds);

	pnr_json_set_number(report, "iops", calls / seconds, 1);
	pnr_json_set_number(report, "bytes_per_second", (double)bytes / seconds, 0);
	/* The kernel rounds both sums to milliseconds, so the part can exceed the whole by one. */
	pnr_json_set(report, "node_ms",
		     calls ? pnr_json_decimal(MAX(total - server, 0) / calls, 3) : NULL);
	pnr_json_set(report, "server_ms", calls ? pnr_json_decimal(server / calls, 3) : NULL);
	return report;
}

/* A new mount starts again from 0, and may get the ID of the old one. */
static bool continues(const struct pnr_mount *before, const struct pnr_mount *after)
{
	return before && after && after->nfs && before->id == after->id &&
	       after->counters.reads.calls >= before->counters.reads.calls &&
	       after->counters.writes.calls >= before->counters.writes.calls &&
	       after->counters.bytes_read >= before->counters.bytes_read &&
	       after->counters.bytes_written >= before->counters.bytes_written;
}

/* The kernel counts for each superblock, and the exports of one file system have the same. */
static json_object *counted_with(const struct pnr_node *node, const struct pnr_mounts *mounts,
				 const struct pnr_mount *mount)
{
	json_object *names = json_object_new_array();

	PNR_EACH(share, &node->shares) {
		const struct pnr_mount *other = pnr_mounts_at(mounts, (*share)->storage.path);

		if (mount && mount->nfs && other && other != mount &&
		    other->device == mount->device)
			pnr_json_append(names, pnr_json_text((*share)->name));
	}
	return names;
}

static json_object *row_of(const struct pnr_watch *watch, const struct pnr_node *node,
			   const struct pnr_mounts *mounts, const struct pnr_share *share,
			   double seconds)
{
	const struct pnr_mount *before = pnr_mounts_at(&watch->mounts, share->storage.path);
	const struct pnr_mount *after = pnr_mounts_at(mounts, share->storage.path);
	json_object *row = json_object_new_object(), *reads = NULL, *writes = NULL;
	struct pnr_keeper_state keeper;

	if (continues(before, after)) {
		const struct pnr_mount_counters *old = &before->counters, *new = &after->counters;

		reads = io_between(&old->reads, &new->reads, new->bytes_read - old->bytes_read,
				   seconds);
		writes = io_between(&old->writes, &new->writes,
				    new->bytes_written - old->bytes_written, seconds);
	}
	pnr_keeper_state_load(watch->ctx, share->name, &keeper);
	pnr_json_set_string(row, "id", share->name);
	pnr_json_set_string(row, "state",
			    keeper.is_current ? pnr_state_name(keeper.health.state) : NULL);
	pnr_json_set(row, "read", reads);
	pnr_json_set(row, "write", writes);
	pnr_json_set(row, "counted_with", counted_with(node, mounts, after));
	return row;
}

static bool is_watched(const struct pnr_watch *watch, const struct pnr_share *share)
{
	for (size_t i = 0; i < watch->count; i++)
		if (pnr_equal(watch->ids[i], share->name))
			return true;
	return !watch->count;
}

int pnr_watch_sample(struct pnr_watch *watch, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_node_read(watch->ctx, PNR_READ_FSTAB, &node, err)
			?: pnr_mounts_read(watch->ctx, &mounts, err);
	pnr_deadline now = pnr_now();
	double seconds = (double)MAX(now - watch->sampled, 1) / 1000;

	for (size_t i = 0; r == 0 && i < watch->count; i++)
		if (!pnr_node_managed(&node, watch->ids[i]))
			r = pnr_fail(err, ENOENT, PNR_E_NO_STORAGE,
				     PNR_FMT("cannot watch '%.200s'", watch->ids[i]),
				     "this node has no such storage",
				     "'pve-nfs-rdma status' lists them all");
	if (r < 0)
		return r;
	*ret = json_object_new_object();
	pnr_json_set_int(*ret, "time", time(NULL));
	pnr_json_set_number(*ret, "seconds", seconds, 3);

	json_object *rows = pnr_json_set(*ret, "storages", json_object_new_array());

	PNR_EACH(share, &node.shares)
		if ((*share)->kind == PNR_MANAGED && is_watched(watch, *share))
			pnr_json_append(rows, row_of(watch, &node, &mounts, *share, seconds));
	pnr_drop_mounts(&watch->mounts);
	watch->mounts = mounts;
	watch->sampled = now;
	mounts = (struct pnr_mounts){ 0 };
	return 0;
}
