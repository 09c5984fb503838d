#include "sync/challenges.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/challenge.h"
#include "cluster/generation.h"
#include "node/dependents.h"
#include "node/keeper-state.h"
#include "node/stanza.h"
#include "node/state-file.h"

static void tell_keeper(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(json) json_object *empty = json_object_new_object();

	pnr_state_file_save(ctx, id, PNR_NEWS_STATE, empty);
}

static void pass_challenge(struct pnr_node *node, const struct pnr_challenges *challenges,
			   const struct pnr_challenge *challenge)
{
	const struct pnr_share *share = pnr_node_managed(node, challenge->id);
	PNR_AUTO(text) struct pnr_text guests = { 0 };
	struct pnr_keeper_state keeper = { 0 };

	if (share && share->line)
		pnr_keeper_state_load(node->ctx, share->name, &keeper);
	if (keeper.is_current)
		return tell_keeper(node->ctx, share->name);
	/* Only a keeper can speak for a storage that is active. */
	if (share && share->mount &&
	    (pnr_guard_read(node->ctx, share->name, NULL) == PNR_GUARD_IN_PLACE ||
	     pnr_node_find_dependents(node, NULL) < 0))
		return;
	if (share && share->mount)
		pnr_share_active_guests(node, share, &guests);
	pnr_challenge_answer(node, challenges, challenge,
			     guests.length ? PNR_ANSWER_UNSURE : PNR_ANSWER_NONE,
			     pnr_text_string(&guests));
}

static void pass_generation(const struct pnr_node *node, const struct pnr_share *share,
			    json_object *generations)
{
	struct pnr_generation cluster =
		pnr_generation_parse(pnr_json_get(generations, share->name));
	struct pnr_trust trust;

	pnr_trust_load(node->ctx, share->name, &trust);
	/* A keeper that knows of a loss of quorum watches closely for its return. */
	if (node->pmxcfs.quorate && cluster.number == trust.generation.number &&
	    pnr_equal(cluster.name, trust.generation.name))
		return;
	tell_keeper(node->ctx, share->name);
	/* The keeper may have been stopped while this node was out of touch. */
	if (trust.generation.name[0] && cluster.number > trust.generation.number &&
	    !pnr_equal(cluster.name, trust.generation.name))
		pnr_guard_bar(node->ctx, share->name);
}

void pnr_sync_pass_news(struct pnr_sync_view *view)
{
	PNR_AUTO(challenges) struct pnr_challenges challenges = { 0 };
	struct pnr_node *node = &view->node;

	if (node->pmxcfs.quorate && pnr_challenges_read(node, &challenges, NULL) == 0)
		PNR_EACH(challenge, &challenges)
			pass_challenge(node, &challenges, challenge);
	PNR_EACH(share, &node->shares)
		if ((*share)->kind == PNR_MANAGED && (*share)->line &&
		    pnr_stanza_is_ours((*share)->stanza) && !pnr_share_is_read_only(*share) &&
		    pnr_generation_applies(node, (*share)->stanza))
			pass_generation(node, *share, view->generations);
}

void pnr_sync_wake_keepers(const struct pnr_node *node)
{
	PNR_EACH(share, &node->shares)
		if ((*share)->kind == PNR_MANAGED && (*share)->line)
			tell_keeper(node->ctx, (*share)->name);
}
