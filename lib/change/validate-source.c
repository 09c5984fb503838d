/* A source that is new to this node must be proven to be the cluster's directory, and no copy. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "change/accept.h"
#include "change/marker.h"
#include "change/validate.h"
#include "cluster/report.h"
#include "cluster/vouch.h"
#include "node/health.h"
#include "node/stanza.h"

#define ACCEPTS(plan) pnr_request_has((plan)->request, PNR_FLAG_ACCEPT_SHARE)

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

static int refuse_copy(const struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_refuse_source(&plan->want.storage,
				 PNR_FMT("it is a copy, and not the directory that %s shows",
					 plan->now.mount->source),
				 "check the server and the export", err);
}

/* -ENOMEDIUM if nobody vouches, and @tally then tells who else has a say. */
static int ask_cluster(struct pnr_plan *plan, struct pnr_candidate *candidate,
		       struct pnr_tally *tally, struct pnr_error *err)
{
	struct pnr_challenge challenge;
	int r = pnr_vouch_begin(candidate, &challenge, err);

	challenge.needs_all = ACCEPTS(plan);
	r = r ?: pnr_node_check_config(plan->node, err);
	if (r == 0)
		pnr_log(plan->ctx, LOG_INFO, "ask the nodes whether this is their directory");
	r = r ?: pnr_vouch_ask(candidate, &challenge, pnr_plan_keeper_answers(plan), err);
	r = r ?: pnr_challenge_await(plan->ctx, &challenge, tally, err);
	r = r ?: pnr_vouch_judge(candidate, tally, err);
	pnr_vouch_end(candidate, &challenge);
	return r;
}

/* Adopting trusts the live mount. A storage that is gone from Proxmox VE may still be in use. */
static int check_new_data(struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	const char *live = plan->want.storage.path;

	if (plan->want.adopting && !ACCEPTS(plan) && plan->now.mount && !pnr_equal(path, live) &&
	    pnr_sentinel_shows(plan, path, live, pnr_plan_base(plan)) == 0)
		return pnr_fail(err, ENOMEDIUM, PNR_E_WRONG_SHARE,
				PNR_FMT("cannot use %s for the storage '%s'",
					PNR_SOURCE(&plan->want.storage), plan->want.storage.id),
				PNR_FMT("it does not show the files that %s shows",
					plan->now.mount->source),
				"check the server and the export, or leave the source out");
	if (plan->want.kind != PNR_MANAGED || !plan->now.generation.name[0] || plan->want.adopting)
		return 0;
	return pnr_plan_refuse_guests(plan, is_reported(plan, false), err);
}

static int prove(struct pnr_plan *plan, struct pnr_candidate *candidate, bool misses,
		 struct pnr_error *err)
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
		return refuse_copy(plan, err);
	if (!is_shared)
		return ACCEPTS(plan) ? pnr_plan_refuse_guests(plan, false, err)
				     : refuse_copy(plan, err);
	candidate->is_own = shows == -ENOENT && !misses && is_own_source(plan);
	r = ask_cluster(plan, candidate, &tally, err);
	plan->now.generation = candidate->generation;
	if (r != -ENOMEDIUM || !ACCEPTS(plan) || !tally.is_final)
		return r;
	plan->want.moves_data = true;
	return pnr_plan_check_move(plan, &tally, err);
}

static int check_source(struct pnr_plan *plan, const struct pnr_share_check *check,
			struct pnr_error *err)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	const struct pnr_storage *storage = &plan->want.storage;
	int r = pnr_mounts_read(plan->ctx, &mounts, err);
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, check->path);
	bool misses = pnr_plan_misses_data(plan, check);

	if (r < 0 || !mount || pnr_storage_is_read_only(storage))
		return r;
	plan->want.proven = pnr_source_hash(mount->address, storage->export);
	PNR_COPY(plan->want.proven_address, mount->address);
	plan->want.starts_data = pnr_plan_starts_data(plan, check);
	if (plan->want.starts_data || plan->want.kind != PNR_MANAGED)
		return check_new_data(plan, check->path, err);
	if (plan->now.generation.differing[0]) {
		struct pnr_health split = pnr_split_health(storage->id, "");

		plan->want.moves_data = true;
		return ACCEPTS(plan) ? pnr_plan_check_move(plan, NULL, err)
				     : pnr_fail(err, ENOMEDIUM, PNR_E_WRONG_SHARE,
						PNR_PLAN_WHAT(plan), split.cause, split.remedy);
	}
	if (misses && !ACCEPTS(plan))
		return pnr_marker_refuse(plan, check, err);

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

	return prove(plan, &candidate, misses, err);
}

/* A source that nobody has typed comes from a file that was edited or restored. */
int pnr_validate_source(struct pnr_plan *plan, const struct pnr_share_check *check,
			struct pnr_error *err)
{
	const struct pnr_storage *storage = &plan->want.storage;
	const struct pnr_generation *generation = &plan->now.generation;
	PNR_AUTO(text) struct pnr_text source = { 0 };
	struct pnr_error fault;
	int r = check_source(plan, check, &fault);

	if (r == 0)
		return 0;
	if (!PNR_ERROR_IS(&fault, PNR_E_WRONG_SHARE) || plan->request->source ||
	    !generation->name[0] || generation->differing[0] ||
	    pnr_equal(generation->source, PNR_SOURCE(storage)) ||
	    (pnr_definition_exception(plan->now.definition, plan->node->members.self)->own &
	     PNR_SETTING_SOURCE))
		return pnr_pass_on(err, r, &fault);
	pnr_text_shell_word(&source, generation->source);
	return pnr_refuse_source(storage, fault.cause,
				 PNR_FMT("to use the data that the cluster knows, run "
					 "'pve-nfs-rdma %s %s %s'",
					 plan->now.definition->state == PNR_DEFINED ? "set" : "add",
					 storage->id, pnr_text_string(&source)),
				 err);
}
