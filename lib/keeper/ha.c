#include "keeper/ha.h"

#include "node/state-file.h"

#define FIRST_QUESTION_MS 15000
/* At boot, an adapter or a switch port may be this much later than those of the other nodes. */
#define BOOT_GRACE_MS 30000
#define RETRY_MS 15000
#define RESUME_MS 2000
/* The run ends its own waits sooner. This is for one that is stuck in the kernel. */
#define RUN_MS 180000
#define WRITE_MS 5000

static int run_in_child(void *data, struct pnr_error *err)
{
	(void)err;
	return pnr_handover_run(data);
}

/* Returns whether the run is over. */
static bool await_run(struct pnr_ha_watch *watch, struct pnr_keeper *keeper)
{
	int r = pnr_task_wait(&watch->task, pnr_now(), NULL);

	if (watch->task.child.pid && !pnr_expired(watch->deadline))
		return false;
	pnr_drop_task(&watch->task);

	bool is_begun = pnr_handover_is_begun(keeper->ctx, keeper->share.name);

	if (r == 0 || is_begun)
		keeper->holds_boot = false;
	watch->retry = pnr_deadline_in(is_begun ? RESUME_MS : RETRY_MS);
	return true;
}

static bool finds_occasion(struct pnr_handover *handover, const struct pnr_keeper *keeper)
{
	const struct pnr_health *health = &keeper->state.health;
	const char *id = keeper->share.name;

	handover->occasion = PNR_HANDOVER_BEGUN;
	if (pnr_handover_is_begun(keeper->ctx, id))
		return true;
	if (pnr_state_is_usable(health->state)) {
		handover->was_down_for_all = false;
		pnr_state_file_remove(keeper->ctx, id, PNR_HANDOVER_STATE);
		return false;
	}
	handover->occasion = PNR_CUT_OFF_AT_BOOT;
	/* Nothing says yet that the server has been there. */
	handover->was_down_for_all |= keeper->holds_boot && !handover->since;
	if (keeper->holds_boot)
		return pnr_expired(keeper->began + FIRST_QUESTION_MS) &&
		       (!handover->since || pnr_expired(handover->since + BOOT_GRACE_MS));
	if (!handover->storage->abandon_after || health->state != PNR_HUNG ||
	    health->fault == PNR_FAULT_ABANDONED) {
		pnr_handover_note(keeper->ctx, id, "");
		return false;
	}
	handover->occasion = PNR_CUT_OFF_RUNNING;

	struct pnr_objection objection = pnr_handover_judge_cut(handover);

	if (objection.text[0])
		pnr_handover_note(keeper->ctx, id, objection.text);
	return !objection.text[0];
}

bool pnr_ha_follow(struct pnr_ha_watch *watch, struct pnr_keeper *keeper, struct pnr_text *news)
{
	struct pnr_handover *handover = &watch->handover;

	if (watch->task.page && !await_run(watch, keeper))
		return false;
	if (pnr_handover_take_news(keeper->ctx, keeper->share.name, news))
		return true;
	handover->ctx = keeper->ctx;
	handover->storage = &keeper->share.storage;
	if (!keeper->lets_go && finds_occasion(handover, keeper) && pnr_expired(watch->retry)) {
		watch->deadline = pnr_deadline_in(RUN_MS);
		pnr_task_start(&watch->task, run_in_child, handover, sizeof(*handover), NULL);
	}
	return false;
}

bool pnr_ha_can_host(const struct pnr_keeper *keeper, const struct pnr_share *share,
		     const struct pnr_marker *marker)
{
	const struct pnr_health *health = &keeper->state.health;
	pnr_deadline deadline = pnr_deadline_in(WRITE_MS);
	struct pnr_share_check check;
	char name[PNR_RANDOM_NAME_SIZE];

	if (!pnr_state_is_usable(health->state) || share->use.lacks_plugin ||
	    health->fault == PNR_FAULT_FULL || health->fault == PNR_FAULT_READ_ONLY ||
	    share->use.registration != PNR_REGISTERED ||
	    pnr_guard_read(keeper->ctx, share->name, NULL) != PNR_GUARD_IN_PLACE)
		return false;
	if (pnr_share_is_read_only(share))
		return pnr_marker_check(marker, "", deadline, &check) == 0;
	pnr_random_name(name);
	return pnr_sentinel_try(marker, name, deadline) == 0;
}
