#include "change/accept.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "change/marker.h"
#include "cluster/generation.h"
#include "cluster/report.h"
#include "node/keeper-state.h"
#include "node/live.h"
#include "node/stanza.h"

/* The old server may well be dead. */
#define RETIRE_MS 2000
#define WHAT(plan)                                                                                 \
	PNR_FMT("cannot move the storage '%s' to %s", (plan)->want.storage.id,                     \
		PNR_SOURCE(&(plan)->want.storage))

bool pnr_plan_keeper_answers(const struct pnr_plan *plan)
{
	struct pnr_keeper_state keeper;

	pnr_keeper_state_load(plan->ctx, plan->want.storage.id, &keeper);
	return keeper.is_current;
}

static int refuse_guests(const struct pnr_plan *plan, const struct pnr_tally *tally,
			 struct pnr_error *err)
{
	const char *here = pnr_text_string(&plan->now.activity.guests);

	if (!*here && !tally->guests.length)
		return 0;
	return pnr_fail(
		err, EBUSY, PNR_E_IN_USE, WHAT(plan),
		PNR_FMT("guests are running on the old data: %s",
			tally->guests.data ?: PNR_FMT("%s on %s", here, plan->node->members.self)),
		"shut them down where they are, bring the copy up to date, and run the same "
		"command again");
}

/* The caller ends the @challenge. */
static int ask(const struct pnr_plan *plan, struct pnr_challenge *challenge,
	       struct pnr_tally *tally, struct pnr_error *err)
{
	pnr_random_name(challenge->name);
	PNR_COPY(challenge->id, plan->want.storage.id);
	return pnr_challenge_post(plan->node, challenge, pnr_plan_keeper_answers(plan), err)
		       ?: pnr_challenge_await(plan->ctx, challenge, tally, err);
}

int pnr_plan_refuse_guests(struct pnr_plan *plan, bool asks_others, struct pnr_error *err)
{
	PNR_AUTO(tally) struct pnr_tally tally = { 0 };
	struct pnr_challenge challenge = { 0 };
	int r = asks_others ? ask(plan, &challenge, &tally, err) : 0;

	pnr_challenge_end(plan->node, &challenge);
	return r ?: refuse_guests(plan, &tally, err);
}

/* A node that has lost only its cluster's network may go on writing to the old data. */
static int check_offline(struct pnr_plan *plan, const char *names, struct pnr_error *err)
{
	PNR_AUTO(free) char *copy = strdup(names);

	if (!copy)
		return pnr_fail_memory(err);
	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		PNR_AUTO(text) struct pnr_text guests = { 0 };

		pnr_share_guests_on(plan->now.share, name, &guests);
		if (guests.length &&
		    !pnr_json_bool(pnr_json_get(plan->now.reports, name), "shut_down") &&
		    !pnr_request_has(plan->request, PNR_FLAG_OFFLINE_GUESTS_STOPPED))
			return pnr_fail(
				err, EHOSTDOWN, PNR_E_NODE_OFFLINE, WHAT(plan),
				PNR_FMT("%s is offline, and these may still be running there: %s",
					name, guests.data),
				"make sure that the node is switched off, and run the same command "
				"with --offline-guests-stopped");
	}
	return 0;
}

static int check_answers(struct pnr_plan *plan, const struct pnr_tally *tally,
			 struct pnr_error *err)
{
	int r = refuse_guests(plan, tally, err);

	if (r == 0 && tally->silent.length)
		return pnr_fail(err, EHOSTDOWN, PNR_E_NODE_UNREACHABLE, WHAT(plan),
				PNR_FMT("these nodes have not confirmed that their guests are "
					"stopped: %s",
					tally->silent.data),
				"install or upgrade the package there, and see that the storage's "
				"keeper and pve-nfs-rdma-sync run; or shut those nodes down");
	return r ?: check_offline(plan, pnr_text_string(&tally->offline), err);
}

/* add would give the source to this node alone, and leave all others on the old data. */
static int check_scope(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_storage *storage = &plan->want.storage;
	PNR_AUTO(text) struct pnr_text source = { 0 };

	if (plan->now.definition->state != PNR_DEFINED || plan->scope != PNR_FOR_THIS_NODE ||
	    plan->node->members.count < 2 ||
	    pnr_equal(PNR_SOURCE(&plan->now.definition->mount), PNR_SOURCE(storage)))
		return 0;
	pnr_text_shell_word(&source, PNR_SOURCE(storage));
	return pnr_fail(
		err, ENOMEDIUM, PNR_E_WRONG_SHARE, WHAT(plan),
		"it is not known to be the directory of the other nodes, and all nodes must "
		"move together",
		PNR_FMT("run 'pve-nfs-rdma set %s %s --accept-share'", storage->id,
			pnr_text_string(&source)));
}

/* Only the guard link keeps Proxmox VE off the old data. */
static int check_inner_storages(const struct pnr_plan *plan, struct pnr_error *err)
{
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		if (!pnr_equal(pnr_stanza_guard_id(*inner), plan->want.storage.id) &&
		    !pnr_stanza_says(*inner, "disable", "1"))
			return pnr_fail(
				err, EBUSY, PNR_E_IN_USE, WHAT(plan),
				PNR_FMT("the storage '%s' lies on the share without its guard "
					"link, and would stay active on the old data",
					(*inner)->id),
				PNR_FMT("run '%s' first; or disable that storage until every "
					"node has moved",
					PNR_ADD_COMMAND(plan->now.share)));
	return 0;
}

int pnr_plan_check_move(struct pnr_plan *plan, const struct pnr_tally *tally, struct pnr_error *err)
{
	return check_scope(plan, err) ?: check_inner_storages(plan, err)
		       ?: tally ? check_answers(plan, tally, err)
				: pnr_plan_refuse_guests(plan, true, err);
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

static int move(struct pnr_plan *plan, const char *path, struct pnr_error *err)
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

	int r = ask(plan, &challenge, &tally, err) ?: check_answers(plan, &tally, err);

	r = r ?: pnr_plan_put_generation(plan, path, &next, err);
	if (r == 0) {
		if (!pnr_equal(path, plan->want.storage.path))
			pnr_guard_bar(plan->ctx, plan->want.storage.id);
		pnr_plan_trust(plan);
	}
	pnr_challenge_end(plan->node, &challenge);
	if (r < 0)
		return r;
	plan->want.moves_data = false;
	plan->done.has_moved_data = true;
	retire(plan, path, former.name);
	if (tally.offline.length)
		pnr_plan_warn(plan, PNR_FMT("these nodes are offline, and change to the new data "
					    "when they are back: %s",
					    tally.offline.data));
	return 0;
}

int pnr_plan_accept(struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	if (plan->want.moves_data)
		return move(plan, path, err);
	return pnr_marker_put(PNR_PLAN_MARKER(plan, path),
			      plan->want.starts_data ? "" : plan->now.generation.name,
			      PNR_SHARE_DEADLINE(plan), err);
}

int pnr_plan_record_source(const struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_generation *former = &plan->now.generation;
	const char *source = PNR_SOURCE(&plan->want.storage);
	struct pnr_generation next = *former;

	if (!plan->want.proven || !former->name[0] || !(plan->want.changes & PNR_SETTING_SOURCE) ||
	    pnr_equal(source, former->source))
		return 0;
	next.number++;
	/* The new server has taken over the old one's address. */
	if (pnr_equal(source, former->former_source))
		next.former_source[0] = '\0';
	PNR_COPY(next.source, source);
	PNR_COPY(next.address, plan->want.proven_address);

	int r = pnr_generation_publish(plan->ctx, plan->want.storage.id, former, &next, err);

	return r < 0 ? r : 0;
}

void pnr_warn_of_untried_source(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;
	PNR_AUTO(text) struct pnr_text guests = { 0 };

	if (!pnr_request_has(plan->request, PNR_FLAG_DRY_RUN) || !plan->now.generation.name[0] ||
	    pnr_storage_is_read_only(storage) || !plan->request->source ||
	    (pnr_plan_holds_data(plan) && pnr_live_has_source(plan->ctx, storage, plan->now.mount)))
		return;
	PNR_EACH(entry, &plan->now.share->dependents.guests)
		pnr_text_join(&guests, ", ", PNR_GUEST_NAME(entry->guest));
	pnr_plan_warn(
		plan,
		PNR_FMT("a dry run cannot tell whether %.300s is a copy; if so, a real run %s%s%s",
			PNR_SOURCE(storage),
			pnr_request_has(plan->request, PNR_FLAG_ACCEPT_SHARE)
				? "moves every node to it"
				: "refuses it without --accept-share",
			guests.length ? ", and these guests must be shut down first: " : "",
			pnr_text_string(&guests)));
}
