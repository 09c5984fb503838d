/* The keeper's dealings with the cluster about the storage's data. They run in its reader. */
#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/vouch.h"
#include "keeper/ha.h"
#include "node/dependents.h"
#include "node/live.h"
#include "node/lock.h"
#include "node/stanza.h"

#define LOOK_MS 5000
#define RETRY_MS 30000

struct reviewer {
	const struct pnr_keeper *keeper;
	struct pnr_node *node;
	const struct pnr_share *share;
	struct pnr_review *review;
	struct pnr_marker marker;
	struct pnr_definition definition;
	struct pnr_trust trust;
};

static void pnr_drop_reviewer(struct reviewer *reviewer)
{
	pnr_drop_definition(&reviewer->definition);
}

static bool can_ask_share(const struct reviewer *reviewer)
{
	const struct pnr_mount *mount = reviewer->share->mount;
	enum pnr_state state = reviewer->keeper->state.health.state;

	return mount && mount->nfs && state != PNR_HUNG && state != PNR_STALE;
}

static int look(const struct reviewer *reviewer, const char *generation,
		struct pnr_share_check *ret)
{
	return can_ask_share(reviewer) ? pnr_marker_check(&reviewer->marker, generation,
							  pnr_deadline_in(LOOK_MS), ret)
				       : -ENOTCONN;
}

static uint64_t mounted_source(const struct reviewer *reviewer)
{
	return pnr_mount_hash(reviewer->node->ctx, reviewer->share->name, reviewer->share->mount);
}

enum standing {
	AS_IT_IS,
	FORGOTTEN,    /* nothing of the record holds any more */
	CARRIED_OVER, /* the mount that is active stays so */
	WRITTEN_HERE, /* the same, and the generation was made through it */
};

static void follow(struct reviewer *reviewer, const struct pnr_generation *generation,
		   enum standing standing)
{
	const struct pnr_share *share = reviewer->share;
	struct pnr_trust *trust = &reviewer->trust, before;

	pnr_trust_load(reviewer->node->ctx, share->name, trust);
	before = *trust;
	if (standing == FORGOTTEN)
		*trust = (struct pnr_trust){ 0 };
	if (generation->number >= trust->generation.number)
		pnr_trust_follow(trust, generation);
	if (standing == CARRIED_OVER || standing == WRITTEN_HERE) {
		PNR_COPY(trust->mount, before.mount);
		/* Replication may have brought an inherited name here, so that needs a proof too.
		 */
		trust->mounted = standing == CARRIED_OVER && generation->is_inherited
					 ? 0
					 : mounted_source(reviewer);
	}
	if (!trust->line && !before.generation.name[0] && standing != FORGOTTEN)
		trust->line = PNR_LINE_HASH(&share->storage);
	trust->was_alone = pnr_node_is_alone(reviewer->node, share->stanza);
	trust->compared = true;
	pnr_trust_save(reviewer->node->ctx, share->name, trust);
	/* The gate would do so too, but only after the next check. */
	if (before.mount[0] && !trust->mount[0] && trust->generation.name[0])
		pnr_guard_bar(reviewer->node->ctx, share->name);
}

/* Until a node has mounted it, or after its removal, a storage has no data to agree on. */
static bool is_in_service(const struct reviewer *reviewer)
{
	return !reviewer->definition.is_untried && reviewer->definition.state != PNR_GONE;
}

/*
 * A storage from before there were generations gets one from the first node that has it active. It
 * has the lowest number, so that one which another node remembers will hold instead.
 */
static int inherit(struct reviewer *reviewer, struct pnr_generation *ret)
{
	const struct pnr_share *share = reviewer->share;
	const struct pnr_generation none = { 0 };
	struct pnr_generation first = { .number = 1, .is_inherited = true };
	struct pnr_share_check check;

	if (!reviewer->trust.mount[0] || !is_in_service(reviewer) ||
	    pnr_node_is_changing(share->name) || look(reviewer, "", &check) < 0 ||
	    (!check.marked && pnr_guard_knows_marker(reviewer->node->ctx, share->name, NULL)))
		return 0;
	PNR_COPY(first.source, PNR_SOURCE(&share->storage));
	PNR_COPY(first.address, share->mount->address);

	int r = pnr_generation_start(reviewer->node->ctx, &reviewer->marker, &none, &first, NULL);

	if (r >= 0)
		*ret = first;
	return r;
}

static int declare_split(const struct reviewer *reviewer, struct pnr_generation *generation)
{
	const char *self = reviewer->node->members.self;
	int r = 0;

	while (r == 0 && generation->is_inherited && !pnr_list_has(generation->differing, self)) {
		const struct pnr_generation former = *generation;

		generation->number++;
		PNR_COPY(generation->differing,
			 former.differing[0] ? PNR_FMT("%s,%s", former.differing, self) : self);
		r = pnr_generation_publish(reviewer->node->ctx, reviewer->share->name, &former,
					   generation, NULL);
	}
	return r;
}

/* This node has used the storage without a generation, and now meets its first. */
static void meet_first(struct reviewer *reviewer, struct pnr_generation *generation)
{
	const struct pnr_share *share = reviewer->share;
	bool was_active =
		reviewer->trust.mount[0] ||
		(share->mount && pnr_trust_knows(&reviewer->trust, mounted_source(reviewer)));
	bool was_used =
		was_active || (pnr_guard_knows_marker(reviewer->node->ctx, share->name, NULL) &&
			       pnr_source_is_own(reviewer->node, &share->storage,
						 &reviewer->definition, &reviewer->trust));
	bool may_differ = was_used && generation->is_inherited;
	struct pnr_share_check check = { 0 };
	int r = was_used ? look(reviewer, generation->name, &check) : -ENOENT;

	if (may_differ && r == 0 && !check.has_generation && (was_active || check.marked))
		r = declare_split(reviewer, generation);
	reviewer->review->is_undecided = may_differ && r < 0;
	if (!reviewer->review->is_undecided)
		follow(reviewer, generation,
		       was_active && r == 0 && check.has_generation ? CARRIED_OVER : AS_IT_IS);
}

static int compare(struct reviewer *reviewer)
{
	const struct pnr_node *node = reviewer->node;
	const struct pnr_share *share = reviewer->share;
	struct pnr_generation cluster = { 0 }, own = reviewer->trust.generation;

	if (!pnr_stanza_is_ours(share->stanza) || pnr_share_is_read_only(share)) {
		follow(reviewer, &own, AS_IT_IS);
		return 0;
	}
	if (!pnr_generation_applies(node, share->stanza)) {
		follow(reviewer, &cluster, own.name[0] ? FORGOTTEN : AS_IT_IS);
		return 0;
	}

	int r = pnr_generation_read(node->ctx, share->name, &cluster, &reviewer->review->refusal);

	if (r < 0)
		return r;
	if (pnr_node_has_joined(node, &reviewer->trust, &cluster)) {
		follow(reviewer, &cluster, FORGOTTEN);
		return 0;
	}
	/* An older /etc/pve has been restored. */
	if (own.number > cluster.number && is_in_service(reviewer))
		pnr_generation_publish(node->ctx, share->name, &cluster, &own, NULL);
	if (!own.name[0] && !cluster.name[0] && inherit(reviewer, &cluster) > 0)
		follow(reviewer, &cluster, WRITTEN_HERE);
	else if (!own.name[0] && cluster.name[0])
		meet_first(reviewer, &cluster);
	else
		follow(reviewer, own.number > cluster.number ? &own : &cluster, AS_IT_IS);
	return 0;
}

static void describe_side(const struct reviewer *reviewer, bool differs, struct pnr_text *ret)
{
	PNR_EACH(member, &reviewer->node->members) {
		PNR_AUTO(text) struct pnr_text guests = { 0 };

		if (pnr_list_has(reviewer->trust.generation.differing, member->name) != differs ||
		    !pnr_stanza_applies_to(reviewer->share->stanza, member->name))
			continue;
		pnr_share_guests_on(reviewer->share, member->name, &guests);
		pnr_text_join(ret, " and ",
			      PNR_FMT("%s (%s)", member->name, guests.data ?: "no guest"));
	}
}

static void describe_split(struct reviewer *reviewer)
{
	PNR_AUTO(text) struct pnr_text these = { 0 }, those = { 0 };

	if (!reviewer->trust.generation.differing[0] ||
	    pnr_node_find_dependents(reviewer->node, NULL) < 0)
		return;
	describe_side(reviewer, false, &these);
	describe_side(reviewer, true, &those);
	pnr_format(reviewer->review->sides, sizeof(reviewer->review->sides),
		   ": on one side %.330s, on the other %.330s", pnr_text_string(&these),
		   pnr_text_string(&those));
}

/* A negative errno while the answer has to wait. */
static int judge_sentinel(const struct reviewer *reviewer, const struct pnr_challenge *challenge)
{
	const struct pnr_share *share = reviewer->share;

	if (challenge->seeks_host)
		return pnr_ha_can_host(reviewer->keeper, share, &reviewer->marker)
			       ? PNR_ANSWER_SAME
			       : PNR_ANSWER_UNSURE;
	if (!pnr_trust_holds(reviewer->node->ctx, share, &reviewer->trust, true))
		return PNR_ANSWER_NONE;
	if (!can_ask_share(reviewer))
		return PNR_ANSWER_UNSURE;

	int r = pnr_sentinel_look(&reviewer->marker, challenge->name, pnr_deadline_in(LOOK_MS));

	if (r == -ETIME)
		return r;
	if (r < 0 || reviewer->keeper->state.health.fault == PNR_FAULT_WRONG_EXPORT)
		return PNR_ANSWER_UNSURE;
	return r ? PNR_ANSWER_SAME : PNR_ANSWER_OTHER;
}

/* The guests that are counted for a stop have been read since the link went. */
static void answer(struct reviewer *reviewer, const struct pnr_challenges *challenges)
{
	PNR_AUTO(text) struct pnr_text guests = { 0 };
	const struct pnr_share *share = reviewer->share;
	bool had_stopped = reviewer->keeper->review.must_stop, must_stop = false;
	bool is_inactive = had_stopped && pnr_guard_read(reviewer->node->ctx, share->name, NULL) !=
						  PNR_GUARD_IN_PLACE;

	PNR_EACH(challenge, challenges) {
		if (!pnr_equal(challenge->id, share->name))
			continue;
		if (pnr_node_find_dependents(reviewer->node, NULL) < 0)
			return;
		pnr_drop_text(&guests);
		pnr_share_active_guests(reviewer->node, share, &guests);
		must_stop |= challenge->stops && (had_stopped || !guests.length);

		int word = !challenge->stops ? judge_sentinel(reviewer, challenge)
			   : guests.length   ? PNR_ANSWER_UNSURE
			   : is_inactive     ? PNR_ANSWER_STOPPED
					     : -EAGAIN;

		if (word >= 0)
			pnr_challenge_answer(reviewer->node, challenges, challenge, word,
					     pnr_text_string(&guests));
	}
	reviewer->review->must_stop = must_stop;
}

static void note_proof(struct reviewer *reviewer, const struct pnr_generation *generation)
{
	struct pnr_trust *trust = &reviewer->trust;

	pnr_trust_load(reviewer->node->ctx, reviewer->share->name, trust);
	if (generation->number < trust->generation.number &&
	    !pnr_equal(generation->name, trust->generation.name))
		return;
	pnr_trust_follow(trust, generation);
	trust->mounted = reviewer->review->asked_for;
	pnr_trust_save(reviewer->node->ctx, reviewer->share->name, trust);
}

/* This mount has stayed active since before its generation, so any doubt concerns all nodes. */
static int judge_inherited(struct reviewer *reviewer, struct pnr_candidate *candidate,
			   const struct pnr_tally *tally, struct pnr_error *err)
{
	if (!tally->is_final)
		return -EAGAIN;
	if (tally->other.length && declare_split(reviewer, &candidate->generation) >= 0)
		follow(reviewer, &candidate->generation, AS_IT_IS);
	if (!tally->other.length &&
	    (tally->same.length || !(tally->unsure.length || tally->offline.length)))
		return 0;
	*err = (struct pnr_error){ 0 };
	return -ENOMEDIUM;
}

/* Each reading takes this one step further, so that the keeper goes on answering meanwhile. */
static void prove(struct reviewer *reviewer)
{
	PNR_AUTO(tally) struct pnr_tally tally = { 0 };
	const struct pnr_share *share = reviewer->share;
	const struct pnr_trust *trust = &reviewer->trust;
	struct pnr_review *review = reviewer->review;
	struct pnr_challenge *challenge = &review->challenge;
	struct pnr_candidate candidate = { reviewer->node, reviewer->marker, &share->storage,
					   .generation = trust->generation };
	bool is_inherited = trust->mount[0] && !trust->mounted && trust->generation.is_inherited;
	struct pnr_share_check check;
	struct pnr_error fault;
	int r;

	if (!can_ask_share(reviewer) || !trust->generation.name[0] ||
	    (trust->mount[0] && !is_inherited) || trust->generation.differing[0] ||
	    review->must_stop || pnr_share_is_read_only(share) ||
	    pnr_trust_knows(trust, mounted_source(reviewer)) ||
	    look(reviewer, trust->generation.name, &check) < 0 || !check.has_generation)
		return pnr_vouch_end(&candidate, challenge);
	if (review->asked_for != mounted_source(reviewer) ||
	    !pnr_equal(review->asked_in, trust->generation.name)) {
		pnr_vouch_end(&candidate, challenge);
		review->asked_for = mounted_source(reviewer);
		PNR_COPY(review->asked_in, trust->generation.name);
		review->refusal = (struct pnr_error){ 0 };
		review->retry = 0;
	}
	if (!pnr_expired(review->retry))
		return;
	candidate.address = share->mount->address;
	candidate.is_own =
		pnr_live_has_source(reviewer->node->ctx, &share->storage, share->mount) &&
		pnr_source_is_own(reviewer->node, &share->storage, &reviewer->definition, trust);
	if (!challenge->name[0])
		r = pnr_vouch_begin(&candidate, challenge, &fault)
			    ?: pnr_vouch_ask(&candidate, challenge, false, &fault);
	else
		r = 0;
	r = r ?: pnr_challenge_tally(reviewer->node, challenge, &tally, &fault);
	if (r == 0)
		r = is_inherited ? judge_inherited(reviewer, &candidate, &tally, &fault)
				 : pnr_vouch_judge(&candidate, &tally, &fault);
	if (r == -EAGAIN)
		return;
	pnr_vouch_end(&candidate, challenge);
	review->refusal = r < 0 ? fault : (struct pnr_error){ 0 };
	review->retry = r < 0 ? pnr_deadline_in(tally.other.length || is_inherited ? RETRY_MS
										   : RETRY_MS / 6)
			      : 0;
	if (r == 0)
		note_proof(reviewer, &candidate.generation);
}

void pnr_keeper_review(const struct pnr_keeper *keeper, struct pnr_node *node,
		       struct pnr_review *review)
{
	const struct pnr_storage *storage = &keeper->share.storage;
	struct pnr_share *share = pnr_node_expect_share(node, storage->id, storage->path);
	char base[PNR_BASE_SIZE];

	if (!share)
		return;
	/* While the line in fstab is damaged, what was last read from it holds. */
	share->storage = *storage;
	share->name = share->storage.id;

	PNR_AUTO(challenges) struct pnr_challenges challenges = { 0 };
	PNR_AUTO(reviewer)
	struct reviewer reviewer = { keeper, node, share, review,
				     .marker = { share->storage.path, base, share->name } };

	pnr_share_marker_base(node->ctx, share, base);
	pnr_trust_load(node->ctx, share->name, &reviewer.trust);
	/* A move publishes its generation before it ends its challenge, hence this order. */
	review->is_quorate = node->has_config && node->pmxcfs.quorate &&
			     pnr_challenges_read(node, &challenges, NULL) == 0;
	if (!node->pmxcfs.installed)
		review->is_quorate = review->has_compared = true;
	if (!node->has_config || !review->is_quorate)
		return;
	review->is_undecided = false;
	if (pnr_definition_read(node->ctx, share->name, &reviewer.definition, NULL) < 0 &&
	    reviewer.definition.state != PNR_DAMAGED)
		return;
	if (compare(&reviewer) < 0)
		return;
	review->has_compared = true;
	answer(&reviewer, &challenges);
	prove(&reviewer);
	describe_split(&reviewer);
}
