/*
 * A source that is new to this node must be proven to be the cluster's directory, and no copy. With
 * --accept-share it becomes the storage's data anyway; if it may be a copy, that is a move.
 */
#include "change/internal.h"

#include "base/escape.h"
#include "cluster/generation.h"
#include "cluster/report.h"
#include "cluster/vouch.h"
#include "node/health.h"
#include "node/keeper-state.h"

/* The old server may well be dead. */
#define RETIRE_MS 2000
#define WHAT(plan)                                                                                 \
	PNR_FMT("cannot move the storage '%s' to %s", (plan)->id, PNR_SOURCE(&(plan)->want.storage))
#define ACCEPTS(plan) pnr_plan_has(plan, PNR_FLAG_ACCEPT_SHARE)

/* Whether this node's keeper is there to answer a challenge. */
static bool keeper_answers(const struct pnr_plan *plan)
{
	struct pnr_keeper_state keeper;

	pnr_keeper_state_load(plan->ctx, plan->id, &keeper);
	return keeper.is_current;
}

static int refuse_guests(const struct pnr_plan *plan, const struct pnr_tally *tally)
{
	const char *here = pnr_text_string(&plan->now.activity.guests);

	if (!*here && !tally->guests.length)
		return 0;
	return pnr_fail(
		plan->err, EBUSY, PNR_E_IN_USE, WHAT(plan),
		PNR_FMT("guests are running on the old data: %s",
			tally->guests.data ?: PNR_FMT("%s on %s", here, plan->self)),
		"shut them down where they are, bring the copy up to date, and run the same "
		"command again");
}

/* The caller ends the @challenge. */
static int ask(const struct pnr_plan *plan, struct pnr_challenge *challenge,
	       struct pnr_tally *tally)
{
	pnr_random_name(challenge->name);
	PNR_COPY(challenge->id, plan->id);
	return pnr_challenge_post(plan->node, challenge, keeper_answers(plan), plan->err)
		       ?: pnr_challenge_await(plan->ctx, challenge, tally, plan->err);
}

/* Fails if a guest uses the storage on this node or, if it @asks_others, on any that is online. */
static int check_guests(struct pnr_plan *plan, bool asks_others)
{
	PNR_AUTO(tally) struct pnr_tally tally = { 0 };
	struct pnr_challenge challenge = { 0 };
	int r = asks_others ? ask(plan, &challenge, &tally) : 0;

	pnr_challenge_end(plan->node, &challenge);
	return r ?: refuse_guests(plan, &tally);
}

/* A node that has lost only its cluster's network may go on writing to the old data. */
static int check_offline(struct pnr_plan *plan, const char *names)
{
	PNR_EACH(member, &plan->node->members) {
		PNR_AUTO(text) struct pnr_text guests = { 0 };

		if (pnr_list_has(names, member->name))
			pnr_share_guests_on(plan->now.share, member->name, &guests);
		if (guests.length &&
		    !pnr_json_bool(pnr_json_get(plan->now.reports, member->name), "shut_down") &&
		    !pnr_plan_has(plan, PNR_FLAG_OFFLINE_GUESTS_STOPPED))
			return pnr_fail(
				plan->err, EHOSTDOWN, PNR_E_NODE_OFFLINE, WHAT(plan),
				PNR_FMT("%s is offline, and these may still be running there: %s",
					member->name, guests.data),
				"make sure that the node is switched off, and run the same command "
				"with --offline-guests-stopped");
	}
	return 0;
}

static int check_answers(struct pnr_plan *plan, const struct pnr_tally *tally)
{
	int r = refuse_guests(plan, tally);

	if (r == 0 && tally->silent.length)
		return pnr_fail(plan->err, EHOSTDOWN, PNR_E_NODE_UNREACHABLE, WHAT(plan),
				PNR_FMT("these nodes have not confirmed that their guests are "
					"stopped: %s",
					tally->silent.data),
				"install or upgrade the package there, and see that the storage's "
				"keeper and pve-nfs-rdma-sync run; or shut those nodes down");
	return r ?: check_offline(plan, pnr_text_string(&tally->offline));
}

/* add would give the source to this node alone, and leave all others on the old data. */
static int check_scope(const struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	PNR_AUTO(text) struct pnr_text source = { 0 };

	if (plan->now.definition->state != PNR_DEFINED || plan->scope != PNR_FOR_THIS_NODE ||
	    plan->node->members.count < 2 ||
	    pnr_equal(PNR_SOURCE(&plan->now.definition->mount), PNR_SOURCE(storage)))
		return 0;
	pnr_text_shell_word(&source, PNR_SOURCE(storage));
	return pnr_fail(
		plan->err, ENOMEDIUM, PNR_E_WRONG_SHARE, WHAT(plan),
		"it is not known to be the directory of the other nodes, and all nodes must "
		"move together",
		PNR_FMT("run 'pve-nfs-rdma set %s %s --accept-share'", storage->id,
			pnr_text_string(&source)));
}

/* Only the guard link keeps Proxmox VE off the old data. */
static int check_inner_storages(const struct pnr_plan *plan)
{
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		if (!pnr_equal(pnr_stanza_guard_id(*inner), plan->id) &&
		    !pnr_stanza_says(*inner, "disable", "1"))
			return pnr_fail(
				plan->err, EBUSY, PNR_E_IN_USE, WHAT(plan),
				PNR_FMT("the storage '%s' lies on the share without its guard "
					"link, and would stay active on the old data",
					(*inner)->id),
				PNR_FMT("run '%s' first; or disable that storage until every "
					"node has moved",
					PNR_ADD_COMMAND(plan->now.share)));
	return 0;
}

/* Refuses a move before any node has stopped. @tally is of a challenge just made, or NULL. */
static int check_move(struct pnr_plan *plan, const struct pnr_tally *tally)
{
	return check_scope(plan) ?: check_inner_storages(plan)
		       ?: tally ? check_answers(plan, tally)
				: check_guests(plan, true);
}

/* Without its name, the old data is refused even by a node that has forgotten the move. */
static void retire(const struct pnr_plan *plan, const char *path, const char *name)
{
	const char *live = plan->want.storage.path;

	if (*name)
		pnr_marker_take(PNR_PLAN_MARKER(plan, path), name, PNR_SHARE_DEADLINE(plan));
	if (*name && plan->now.mount && !pnr_equal(path, live))
		pnr_marker_take(PNR_PLAN_MARKER(plan, live), name, pnr_deadline_in(RETIRE_MS));
}

static int move(struct pnr_plan *plan, const char *path)
{
	PNR_AUTO(tally) struct pnr_tally tally = { 0 };
	struct pnr_challenge challenge = { .stops = true, .needs_all = true };
	const struct pnr_generation former = plan->now.generation;
	struct pnr_generation next = pnr_plan_next_generation(plan, plan->want.proven_address);
	const struct pnr_definition *definition = plan->now.definition;

	PNR_COPY(next.former_source,
		 definition->state == PNR_DEFINED ? PNR_SOURCE(&definition->mount) : former.source);
	if (pnr_equal(next.former_source, next.source))
		PNR_COPY(next.former_source,
			 pnr_equal(former.former_source, next.source) ? "" : former.former_source);
	pnr_log(plan->ctx, LOG_INFO, "make the storage inactive on every node");

	int r = ask(plan, &challenge, &tally) ?: check_answers(plan, &tally);

	r = r ?: pnr_plan_put_generation(plan, path, &next);
	if (r == 0) {
		if (!pnr_equal(path, plan->want.storage.path))
			pnr_guard_bar(plan->ctx, plan->id);
		pnr_plan_trust(plan);
	}
	pnr_challenge_end(plan->node, &challenge);
	if (r < 0)
		return r;
	plan->want.moves_data = false;
	plan->done.has_moved_data = true;
	retire(plan, path, former.name);
	if (tally.offline.length)
		pnr_plan_warn(plan,
			      "these nodes are offline, and change to the new data when they are "
			      "back: %s",
			      tally.offline.data);
	return 0;
}

int pnr_plan_accept(struct pnr_plan *plan, const char *path)
{
	if (plan->want.moves_data)
		return move(plan, path);
	return pnr_marker_put(PNR_PLAN_MARKER(plan, path),
			      plan->want.starts_data ? "" : plan->now.generation.name,
			      PNR_SHARE_DEADLINE(plan), plan->err);
}

/* Whether another node reports the storage, and with the wanted source if it @must_match. */
static bool is_reported(const struct pnr_plan *plan, bool must_match)
{
	const struct pnr_storage *storage = &plan->want.storage;
	struct pnr_storage theirs;

	PNR_EACH(member, &plan->node->members)
		if (!member->self &&
		    pnr_reported_mount(plan->now.reports, member->name, storage->id, &theirs) &&
		    (!must_match || pnr_equal(PNR_SOURCE(&theirs), PNR_SOURCE(storage))))
			return true;
	return false;
}

static bool is_own_source(const struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	struct pnr_trust trust = plan->now.trust;

	trust.generation = plan->now.generation;
	if (!pnr_stanza_is_ours(plan->now.stanza) && plan->request->source)
		return true;
	if (trust.generation.name[0] || plan->now.definition->state == PNR_DEFINED)
		return pnr_source_is_own(plan->node, storage, plan->now.definition, &trust);
	if (plan->now.line && plan->now.line->id)
		return PNR_LINE_HASH(storage) == PNR_LINE_HASH(&plan->now.share->storage);
	return is_reported(plan, true) || !is_reported(plan, false);
}

/* 1 if the live mount shows what @path shows, and 0 if not. -ENOENT without such a mount. */
static int ask_live_mount(const struct pnr_plan *plan, const char *path)
{
	const char *live = plan->want.storage.path;

	return pnr_equal(path, live) || !pnr_plan_holds_data(plan)
		       ? -ENOENT
		       : pnr_sentinel_shows(plan, path, live, pnr_plan_base(plan));
}

static int refuse_copy(const struct pnr_plan *plan)
{
	return pnr_refuse_source(&plan->want.storage,
				 PNR_FMT("it is a copy, and not the directory that %s shows",
					 plan->now.mount->source),
				 "check the server and the export", plan->err);
}

/* -ENOMEDIUM if nobody vouches, and @tally then tells who else has a say. */
static int ask_cluster(struct pnr_plan *plan, struct pnr_candidate *candidate,
		       struct pnr_tally *tally)
{
	struct pnr_challenge challenge;
	int r = pnr_vouch_begin(candidate, &challenge, plan->err);

	challenge.needs_all = ACCEPTS(plan);
	r = r ?: pnr_node_check_config(plan->node, plan->err);
	if (r == 0)
		pnr_log(plan->ctx, LOG_INFO, "ask the nodes whether this is their directory");
	r = r ?: pnr_vouch_ask(candidate, &challenge, keeper_answers(plan), plan->err);
	r = r ?: pnr_challenge_await(plan->ctx, &challenge, tally, plan->err);
	r = r ?: pnr_vouch_judge(candidate, tally, plan->err);
	pnr_vouch_end(candidate, &challenge);
	return r;
}

/* Adopting trusts the live mount. A storage that is gone from Proxmox VE may still be in use. */
static int check_new_data(struct pnr_plan *plan, const char *path)
{
	const char *live = plan->want.storage.path;

	if (plan->want.adopting && !ACCEPTS(plan) && plan->now.mount && !pnr_equal(path, live) &&
	    pnr_sentinel_shows(plan, path, live, pnr_plan_base(plan)) == 0)
		return pnr_fail(plan->err, ENOMEDIUM, PNR_E_WRONG_SHARE,
				PNR_FMT("cannot use %s for the storage '%s'",
					PNR_SOURCE(&plan->want.storage), plan->id),
				PNR_FMT("it does not show the files that %s shows",
					plan->now.mount->source),
				"check the server and the export, or leave the source out");
	if (plan->want.kind != PNR_MANAGED || !plan->now.generation.name[0] || plan->want.adopting)
		return 0;
	return check_guests(plan, is_reported(plan, false));
}

static int prove(struct pnr_plan *plan, struct pnr_candidate *candidate, bool misses)
{
	PNR_AUTO(tally) struct pnr_tally tally = { 0 };
	const char *path = candidate->marker.path;
	bool is_shared = pnr_generation_applies(plan->node, plan->now.stanza);
	int shows = ask_live_mount(plan, path), r;

	if (shows > 0)
		return 0;
	/* With no generation anywhere, the marker is all that an earlier release has left. */
	if (shows == -ENOENT && !plan->now.generation.name[0] &&
	    (!is_shared ||
	     (misses ? !plan->now.line && !is_reported(plan, false) : is_own_source(plan))))
		return 0;
	if (shows == 0 && !ACCEPTS(plan))
		return refuse_copy(plan);
	if (!is_shared)
		return ACCEPTS(plan) ? check_guests(plan, false) : refuse_copy(plan);
	candidate->is_own = shows == -ENOENT && !misses && is_own_source(plan);
	r = ask_cluster(plan, candidate, &tally);
	plan->now.generation = candidate->generation;
	if (r != -ENOMEDIUM || !ACCEPTS(plan) || !tally.is_final)
		return r;
	plan->want.moves_data = true;
	return check_move(plan, &tally);
}

static int check_source(struct pnr_plan *plan, const struct pnr_share_check *check)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const struct pnr_storage *storage = &plan->want.storage;
	int r = pnr_mounts_read(plan->ctx, &mounts, plan->err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, check->path);
	bool misses = pnr_plan_misses_data(plan, check);

	if (r < 0 || !mount || pnr_storage_is_read_only(storage))
		return r;
	plan->want.proven = pnr_source_hash(mount->address, storage->export);
	PNR_COPY(plan->want.proven_address, mount->address);
	plan->want.starts_data = pnr_plan_starts_data(plan, check);
	if (plan->want.starts_data || plan->want.kind != PNR_MANAGED)
		return check_new_data(plan, check->path);
	if (plan->now.generation.differing[0]) {
		struct pnr_health split = pnr_split_health(storage->id, "");

		plan->want.moves_data = true;
		return ACCEPTS(plan) ? check_move(plan, NULL)
				     : pnr_plan_refuse(plan, ENOMEDIUM, PNR_E_WRONG_SHARE,
						       split.cause, split.remedy);
	}
	if (misses && !ACCEPTS(plan))
		return pnr_marker_refuse(plan, check);

	bool is_live =
		plan->want.mount_action == PNR_LEAVE && pnr_equal(check->path, storage->path);

	/* A mount that the keeper has let in is the data, also once its marker has been deleted. */
	if (misses ? is_live && !plan->now.is_barred && pnr_plan_holds_data(plan)
		   : pnr_trust_knows(&plan->now.trust, plan->want.proven) ||
			     (is_live && pnr_plan_holds_data(plan)))
		return 0;

	struct pnr_candidate candidate = { plan->node,
					   *PNR_PLAN_MARKER(plan, check->path),
					   storage,
					   mount->address,
					   plan->now.generation,
					   .is_first = !plan->now.trust.generation.name[0] };

	return prove(plan, &candidate, misses);
}

/* A source that nobody has typed comes from a file that was edited or restored. */
int pnr_validate_source(struct pnr_plan *plan, const struct pnr_share_check *check)
{
	const struct pnr_storage *storage = &plan->want.storage;
	const struct pnr_generation *generation = &plan->now.generation;
	PNR_AUTO(text) struct pnr_text source = { 0 };
	int r = check_source(plan, check);

	if (r == 0 || !PNR_ERROR_IS(plan->err, PNR_E_WRONG_SHARE) || plan->request->source ||
	    !generation->name[0] || generation->differing[0] ||
	    pnr_equal(generation->source, PNR_SOURCE(storage)) ||
	    (pnr_definition_exception(plan->now.definition, plan->self)->own & PNR_SETTING_SOURCE))
		return r;
	pnr_text_shell_word(&source, generation->source);
	return pnr_refuse_source(storage, plan->err->cause,
				 PNR_FMT("to use the data that the cluster knows, run "
					 "'pve-nfs-rdma %s %s %s'",
					 plan->now.definition->state == PNR_DEFINED ? "set" : "add",
					 storage->id, pnr_text_string(&source)),
				 plan->err);
}
