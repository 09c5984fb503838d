#include "node/check.h"

#include <inttypes.h>

#include "base/cleanup.h"
#include "node/live.h"

/* With the keeper's pause between checks and the deadline of its ping, this stays under 15 s. */
#define QUIET_MS 5000
/* Proxmox VE would block when the attributes of the last check expire, after 30 s. */
#define STALLED_MS 22000
/* A mount that stands still may yet renew its lease: once, and then every so often at most. */
#define RENEWALS 2
#define RENEWAL_MS 3000
/* Another share may hang while this one is well. */
#define OTHER_SHARE_MS 1000

/*
 * A copy of a share brings the markers along. Only in one and the same directory does the other
 * storage show our very marker.
 */
static bool is_twin(const struct pnr_check_job *job, const struct pnr_mounts *mounts,
		    const char *id)
{
	char path[PATH_MAX], base[PNR_BASE_SIZE], export[PNR_EXPORT_MAX + 1];
	struct pnr_share_check theirs = { path, job->found.id, .base = base };
	const struct pnr_mount *mount = pnr_guard_read(job->ctx, id, path) == PNR_GUARD_IN_PLACE
						? pnr_mounts_at(mounts, path)
						: NULL;

	if (!mount || !pnr_guard_knows_marker(job->ctx, id, base))
		return false;
	pnr_live_export(job->ctx, id, mount, export);
	if (pnr_same_export(PNR_FMT("%s%s", export, base),
			    PNR_FMT("%s%s", job->share->storage.export, job->found.base)))
		return false;
	return pnr_task_run(pnr_share_check_run, &theirs, sizeof(theirs),
			    pnr_deadline_in(OTHER_SHARE_MS), NULL) == 0 &&
	       theirs.marked && theirs.marker.inode == job->found.marker.inode &&
	       theirs.marker.changed == job->found.marker.changed;
}

static int check_in_child(void *data, struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	struct pnr_check_job *job = data;
	int r = pnr_share_check_run(&job->found, err);

	if (!job->found.thorough)
		pnr_share_keep_renewed(job->found.path, job->found.folders);
	if (!job->found.thorough || job->found.error)
		return r;
	job->twin[0] = '\0';
	if (job->found.details.markers[0])
		pnr_mounts_read(job->ctx, &mounts, NULL);
	for (char *rest = PNR_FMT("%s", job->found.details.markers), *id;
	     (id = strsep(&rest, ","));)
		if (*id && !job->twin[0] && is_twin(job, &mounts, id))
			PNR_COPY(job->twin, id);
	return r;
}

/* A thorough check changes its child's credentials, so only the other kind uses one again. */
static int start_child(struct pnr_check *check)
{
	struct pnr_resting_child *resting = &check->resting;
	const struct pnr_share_check *order = &check->job.found;

	if (order->thorough)
		return pnr_task_start(&check->task, check_in_child, &check->job, sizeof(check->job),
				      &check->error);
	check->task = resting->task;
	resting->task = (struct pnr_task){ 0 };
	if (pnr_equal(resting->folders, order->folders) && pnr_equal(resting->base, order->base) &&
	    pnr_task_repeat(&check->task))
		return 0;
	pnr_drop_task(&check->task);
	PNR_COPY(resting->folders, order->folders);
	PNR_COPY(resting->base, order->base);
	return pnr_task_start_staying(&check->task, check_in_child, &check->job, sizeof(check->job),
				      &check->error);
}

void pnr_check_start(struct pnr_check *check, const struct pnr_ctx *ctx,
		     const struct pnr_share *share, bool thorough)
{
	const struct pnr_storage *storage = &share->storage;

	pnr_drop_task(&check->task);
	check->had_marker = pnr_share_marker_base(ctx, share, check->base);
	if (storage->id[0])
		pnr_trust_load(ctx, storage->id, &check->trust);
	check->job.ctx = ctx;
	check->job.share = share;
	check->job.found =
		(struct pnr_share_check){ storage->path,      storage->id,
					  share->use.folders, check->base,
					  thorough,	      .details = check->job.found.details };
	PNR_COPY(check->job.found.generation, check->trust.generation.name);
	check->mount_id = share->mount->id;
	check->began = check->last_progress = check->last_reply = pnr_now();
	check->replies = share->mount->counters.receives;
	check->operations = share->mount->counters.operations;
	check->result = start_child(check) ?: -ETIME;
}

bool pnr_check_is_running(const struct pnr_check *check)
{
	return check->task.page;
}

int pnr_check_wait(struct pnr_check *check, pnr_deadline deadline)
{
	if (pnr_check_is_running(check))
		check->result = pnr_task_wait(&check->task, deadline, &check->error);
	if (check->result == 0 && check->task.stays) {
		check->resting.task = check->task;
		check->task = (struct pnr_task){ 0 };
	} else if (check->result != -ETIME) {
		pnr_drop_task(&check->task);
	}
	return check->result;
}

void pnr_check_identity(const struct pnr_check *check, char ret[PNR_MOUNT_NAME_SIZE])
{
	const char *source = check->job.share->mount->source;

	pnr_format(ret, PNR_MOUNT_NAME_SIZE, "%s:%" PRIx64, check->job.found.identity,
		   pnr_hash(source, strlen(source)));
}

void pnr_drop_check(struct pnr_check *check)
{
	pnr_drop_task(&check->task);
	pnr_drop_task(&check->resting.task);
}

static bool is_more_than_renewals(uint64_t count, uint64_t before, pnr_deadline since)
{
	return count > before + RENEWALS + (pnr_now() - since) / RENEWAL_MS;
}

/* Replies are counted for the connection, which other mounts may share, and operations are not. */
void pnr_check_count(struct pnr_check *check, const struct pnr_mount *mount)
{
	if (!mount || mount->counters.receives == check->replies)
		return;
	check->replies = mount->counters.receives;
	check->last_reply = pnr_now();
	if (is_more_than_renewals(mount->counters.operations, check->operations,
				  check->last_progress)) {
		check->operations = mount->counters.operations;
		check->last_progress = pnr_now();
	}
}

enum pnr_delay pnr_check_delay(const struct pnr_check *check)
{
	if (pnr_expired(check->last_progress + STALLED_MS))
		return PNR_STALLED;
	if (!check->job.found.asked)
		return PNR_NOT_ASKED;
	if (pnr_expired(check->last_reply + QUIET_MS))
		return PNR_QUIET;
	if (check->last_progress > check->began)
		return PNR_QUEUED;
	return check->last_reply > check->began ? PNR_BEHIND_OTHERS : PNR_NO_REPLY;
}
