#include "keeper/outage.h"

#include <sys/param.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "host/mount.h"
#include "node/dependents.h"
#include "node/state-file.h"

#define CHILD_UNMOUNT_MS 2000

/* Only what the kernel has mounted comes back by itself. With NFSv3, mount.nfs leaves a trace. */
static bool comes_back(const struct pnr_node *node, const struct pnr_mount *child)
{
	return child->automatic && !strstr(child->options, ",mountaddr=") &&
	       !pnr_index_get(&node->shares_by_path, child->path);
}

/*
 * Before it runs its generators, systemd visits every mount, and the way to a child file system
 * leads through the share. So they must go while that way is still cached. One that is in use
 * stays: detached, it would hide the guests that write to it.
 */
static int unmount_children(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int r = pnr_node_read(keeper->ctx, PNR_READ_FSTAB, &node, err)
			?: pnr_mounts_read(keeper->ctx, &mounts, err);
	const struct pnr_mount *share = pnr_mounts_at(&mounts, keeper->share.storage.path);

	PNR_EACH(child, &mounts) {
		struct pnr_error fault;

		if (share && child->parent_id == share->id && comes_back(&node, child) &&
		    pnr_unmount(keeper->ctx, child->path, pnr_deadline_in(CHILD_UNMOUNT_MS),
				&fault) < 0)
			r = pnr_pass_on(err, EBUSY, &fault);
	}
	return r;
}

static void follow_children(struct pnr_outage *outage, struct pnr_keeper *keeper)
{
	struct pnr_error fault;
	int r = pnr_keeper_run(keeper, &outage->children, unmount_children, 0, &fault);

	if (r < 0 && r != -ETIME)
		pnr_log(keeper->ctx, LOG_WARNING,
			"%s: %s; until the server is back, a reload of systemd can block",
			fault.what, fault.cause);
}

/* No guest can start on an inactive storage, but by its end some may have been stopped. */
static int note_guests(void *data, struct pnr_error *err)
{
	const struct pnr_keeper *keeper = ((struct pnr_keeper_order *)data)->keeper;
	PNR_AUTO(json) json_object *waiting = json_object_new_object();
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(keeper->ctx, PNR_READ_USUAL, &node, err)
			?: pnr_node_find_dependents(&node, err);
	const struct pnr_share *share = pnr_node_managed(&node, keeper->share.name);

	if (r < 0 || !share || !node.has_config)
		return r;
	pnr_json_set(waiting, "guests", pnr_share_active_vmids(&node, share));
	pnr_state_file_save(keeper->ctx, keeper->share.name, PNR_WAITING_STATE, waiting);
	return 0;
}

static void sum_up(const struct pnr_keeper *keeper)
{
	const char *id = keeper->share.name;
	PNR_AUTO(json)
	json_object *waiting = pnr_state_file_load(keeper->ctx, id, PNR_WAITING_STATE);
	PNR_AUTO(json) json_object *summary = json_object_new_object();
	int64_t began = keeper->state.outage_began;

	pnr_json_set_int(summary, "began", began);
	pnr_json_set_int(summary, "seconds", MAX(time(NULL) - began, 0));
	pnr_json_set(summary, "guests", json_object_get(pnr_json_get(waiting, "guests")));
	pnr_state_file_save(keeper->ctx, id, PNR_OUTAGE_STATE, summary);
	pnr_log(keeper->ctx, LOG_NOTICE, "the outage of %s is over: %s", id,
		PNR_OUTAGE_TEXT(summary));
}

void pnr_outage_follow(struct pnr_outage *outage, struct pnr_keeper *keeper)
{
	struct pnr_keeper_state *state = &keeper->state;
	bool begins = !outage->has_begun && state->health.state == PNR_HUNG;
	bool ends = state->outage_began && pnr_state_is_usable(state->health.state) &&
		    !state->health.could_not_check;
	bool is_new = begins && !state->outage_began;

	if (is_new) {
		state->outage_began = state->last_success ?: state->since;
		pnr_state_file_remove(keeper->ctx, keeper->share.name, PNR_WAITING_STATE);
	}
	if (ends) {
		sum_up(keeper);
		state->outage_began = 0;
	}
	outage->has_begun = (outage->has_begun || begins) && !ends;
	if (begins || pnr_keeper_job_runs(&outage->children))
		follow_children(outage, keeper);
	if (is_new || pnr_keeper_job_runs(&outage->guests))
		pnr_keeper_run(keeper, &outage->guests, note_guests, 0, NULL);
}
