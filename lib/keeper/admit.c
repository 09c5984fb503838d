/*
 * The one gate between a mount and Proxmox VE: a storage is active only while its mount shows the
 * current generation, through a source that has been proven.
 */
#include "keeper/keeper.h"
#include "node/live.h"

static bool has_compared(const struct pnr_keeper *keeper, const struct pnr_trust *trust)
{
	return trust->compared || keeper->review.has_compared;
}

/* A release without this gate has let the mount in, and guests may be running on it. */
void pnr_keeper_take_over(const struct pnr_keeper *keeper)
{
	const struct pnr_share *share = &keeper->share;
	struct pnr_mounts mounts = { 0 };
	struct pnr_trust trust;

	if (!pnr_trust_load(keeper->ctx, share->name, &trust) &&
	    pnr_mounts_read(keeper->ctx, &mounts, NULL) == 0 &&
	    pnr_mounts_at(&mounts, share->storage.path) &&
	    (keeper->state.health.state == PNR_HUNG ||
	     pnr_guard_read(keeper->ctx, share->name, NULL) == PNR_GUARD_IN_PLACE)) {
		trust.compared = true;
		PNR_COPY(trust.mount, PNR_ANY_MOUNT);
		pnr_trust_save(keeper->ctx, share->name, &trust);
	}
	pnr_drop_mounts(&mounts);
}

void pnr_keeper_forget_mount(const struct pnr_keeper *keeper)
{
	struct pnr_trust trust;

	if (!pnr_trust_load(keeper->ctx, keeper->share.name, &trust) || !trust.mount[0])
		return;
	trust.mount[0] = '\0';
	pnr_trust_save(keeper->ctx, keeper->share.name, &trust);
}

bool pnr_keeper_awaits_quorum(const struct pnr_keeper *keeper)
{
	struct pnr_trust trust;

	if (keeper->review.has_compared || pnr_storage_is_read_only(&keeper->share.storage))
		return false;
	pnr_trust_load(keeper->ctx, keeper->share.name, &trust);
	return !trust.compared;
}

static struct pnr_health unproven(const char *cause, const char *remedy)
{
	return pnr_health_of(PNR_FAULT_UNPROVEN, cause, remedy, "");
}

/* What keeps any mount out, also one that has been let in before. */
static struct pnr_health find_objection(const struct pnr_keeper *keeper,
					const struct pnr_trust *trust)
{
	if (keeper->review.must_stop)
		return unproven("the storage is about to move to a copy",
				"wait for that command; if it has failed, run it again");
	if (trust->generation.differing[0])
		return pnr_split_health(keeper->share.name, keeper->review.sides);
	return pnr_health_of(PNR_FAULT_NONE, "", "", "");
}

/* Why a mount that has answered is not let in yet. */
static struct pnr_health find_doubt(const struct pnr_keeper *keeper, const struct pnr_trust *trust,
				    const struct pnr_health *health)
{
	const struct pnr_share_check *found = &keeper->check.job.found;
	const struct pnr_review *review = &keeper->review;
	const struct pnr_share *share = &keeper->share;
	bool is_proven =
		!trust->generation.name[0] ||
		(found->has_generation &&
		 pnr_trust_knows(trust, pnr_mount_hash(keeper->ctx, share->name, share->mount)));

	if (found->error)
		return unproven(health->cause, health->remedy);
	if (is_proven && has_compared(keeper, trust) && !review->is_undecided)
		return pnr_health_of(PNR_FAULT_NONE, "", "", "");
	if (!review->is_quorate)
		return unproven("the share cannot be compared with the cluster's data, as /etc/pve "
				"has no quorum or does not answer",
				"see 'pvecm status'; the storage becomes active by itself");
	if (review->refusal.code[0])
		return unproven(PNR_FMT("%s: %s", review->refusal.what, review->refusal.cause),
				review->refusal.remedy);
	return unproven("the other nodes are being asked whether the share is their directory",
			"wait a moment");
}

static void let_in(struct pnr_keeper *keeper, struct pnr_trust *trust)
{
	const struct pnr_share *share = &keeper->share;
	uint64_t source = pnr_mount_hash(keeper->ctx, share->name, share->mount);

	trust->mounted = source;
	if (trust->next == source)
		trust->next = 0;
	if (!trust->line || pnr_live_has_source(keeper->ctx, &share->storage, share->mount))
		trust->line = PNR_LINE_HASH(&share->storage);
	pnr_check_identity(&keeper->check, trust->mount);
	pnr_trust_save(keeper->ctx, share->name, trust);
	/* The storage may have no generation yet, and can get one now. */
	if (!trust->generation.name[0])
		keeper->reading_due = pnr_now();
}

bool pnr_keeper_admit(struct pnr_keeper *keeper, struct pnr_health *health)
{
	const struct pnr_share *share = &keeper->share;
	bool has_answered =
		pnr_state_is_usable(health->state) && health->fault != PNR_FAULT_UNCHECKED;
	char identity[PNR_MOUNT_NAME_SIZE];
	struct pnr_trust trust;

	pnr_trust_load(keeper->ctx, share->name, &trust);
	pnr_check_identity(&keeper->check, identity);

	/* The generation has changed while the check ran. */
	if (has_answered && !pnr_equal(keeper->check.job.found.generation, trust.generation.name))
		return false;

	struct pnr_health doubt = find_objection(keeper, &trust);
	bool is_in =
		pnr_share_is_read_only(share) ||
		(has_answered && !keeper->check.job.found.error ? pnr_trust_admits(&trust, identity)
								: trust.mount[0]);

	if (doubt.fault == PNR_FAULT_NONE && has_answered && !is_in) {
		doubt = find_doubt(keeper, &trust, health);
		if (doubt.fault != PNR_FAULT_NONE && !keeper->review.has_run)
			return false;
		if (doubt.fault == PNR_FAULT_NONE)
			let_in(keeper, &trust);
		else
			pnr_keeper_forget_mount(keeper);
		is_in = doubt.fault == PNR_FAULT_NONE;
	} else if (has_answered && !keeper->check.job.found.error &&
		   pnr_equal(trust.mount, PNR_ANY_MOUNT)) {
		PNR_COPY(trust.mount, identity);
		pnr_trust_save(keeper->ctx, share->name, &trust);
	}
	if (doubt.fault != PNR_FAULT_NONE && health->state != PNR_HUNG &&
	    health->state != PNR_STALE)
		*health = doubt;
	if (doubt.fault != PNR_FAULT_NONE || health->state == PNR_WRONG_EXPORT ||
	    (!is_in && trust.generation.name[0]))
		pnr_guard_bar(keeper->ctx, share->name);
	else if (has_answered)
		pnr_guard_unbar(keeper->ctx, share->name);
	return true;
}
