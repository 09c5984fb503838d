#include "cluster/vouch.h"

#include "node/health.h"

#define SHARE_DEADLINE(candidate) pnr_ctx_deadline((candidate)->node->ctx, PNR_SHARE_MS)
/* A sentinel that stays behind does no harm. */
#define CLEAR_MS 2000

bool pnr_source_is_own(const struct pnr_node *node, const struct pnr_storage *storage,
		       const struct pnr_definition *definition, const struct pnr_trust *trust)
{
	/* A node that has just joined has forgotten its line. Nobody has proven its exception. */
	const struct pnr_storage mount =
		trust->compared && !trust->line
			? definition->mount
			: pnr_definition_mount_for(definition, node->members.self);
	const struct pnr_generation *generation = &trust->generation;
	const char *source = PNR_SOURCE(storage), *defined = PNR_SOURCE(&mount);

	/* A restored definition names it again, and replication may have brought the name there. */
	if (pnr_equal(source, generation->former_source))
		return false;
	if (definition->state == PNR_DEFINED && !pnr_equal(defined, generation->former_source))
		return pnr_equal(source, defined);
	return pnr_equal(source, generation->source) || PNR_LINE_HASH(storage) == trust->line;
}

int pnr_refuse_source(const struct pnr_storage *storage, const char *cause, const char *first,
		      struct pnr_error *err)
{
	return pnr_fail(
		err, ENOMEDIUM, PNR_E_WRONG_SHARE,
		PNR_FMT("cannot use %s for the storage '%s'", PNR_SOURCE(storage), storage->id),
		cause, PNR_FMT("%s; %s", first, PNR_ACCEPT_ADVICE(storage)));
}

int pnr_vouch_begin(const struct pnr_candidate *candidate, struct pnr_challenge *challenge,
		    struct pnr_error *err)
{
	struct pnr_error fault;

	*challenge = (struct pnr_challenge){ 0 };
	pnr_random_name(challenge->name);
	PNR_COPY(challenge->id, candidate->marker.id);
	if (pnr_sentinel_put(&candidate->marker, challenge->name, SHARE_DEADLINE(candidate),
			     &fault) == 0)
		return 0;
	return pnr_refuse_source(
		candidate->storage,
		PNR_FMT("only a write can tell it from a copy, and that fails: %s", fault.cause),
		"on the server, let this node write to it", err);
}

int pnr_vouch_ask(const struct pnr_candidate *candidate, struct pnr_challenge *challenge,
		  bool asks_self, struct pnr_error *err)
{
	int r = pnr_challenge_post(candidate->node, challenge, asks_self, err);

	if (r == 0)
		pnr_marker_stamp(&candidate->marker, challenge->name, SHARE_DEADLINE(candidate));
	return r;
}

/*
 * No node has the data mounted, as after a cold start. If this is a copy after all, a new name
 * keeps the others from going on with the original. It also gives a restored /etc/pve a name of its
 * own.
 */
static int accept_alone(struct pnr_candidate *candidate, struct pnr_error *err)
{
	const struct pnr_generation former = candidate->generation;
	struct pnr_generation next = former;

	if (!former.name[0] ||
	    (!candidate->is_first && pnr_same_host(candidate->address, former.address) &&
	     pnr_equal(PNR_SOURCE(candidate->storage), former.source)))
		return 0;
	next.number++;
	PNR_COPY(next.source, PNR_SOURCE(candidate->storage));
	PNR_COPY(next.address, candidate->address);

	int r = pnr_generation_start(candidate->node->ctx, &candidate->marker, &former, &next, err);

	if (r == -ENOSPC || r == -EDQUOT)
		return 0;
	if (r < 0)
		return r;

	/* A name that another node has only just made is as good as a sentinel. */
	struct pnr_share_check check;

	candidate->generation = next;
	if (pnr_marker_check(&candidate->marker, next.name, SHARE_DEADLINE(candidate), &check) <
		    0 ||
	    !check.has_generation)
		return pnr_refuse_source(candidate->storage,
					 "another node has just started on other data",
					 "see 'pve-nfs-rdma list'", err);
	return 0;
}

int pnr_vouch_judge(struct pnr_candidate *candidate, const struct pnr_tally *tally,
		    struct pnr_error *err)
{
	const struct pnr_storage *storage = candidate->storage;

	if (tally->same.length)
		return 0;
	if (!tally->is_final)
		return -EAGAIN;
	if (tally->other.length)
		return pnr_refuse_source(storage,
					 PNR_FMT("it is a copy, and not the directory that is in "
						 "use on %s",
						 tally->other.data),
					 "check the server and the export", err);
	if (tally->unsure.length)
		return pnr_refuse_source(storage,
					 PNR_FMT("nobody can tell it from a copy, as the share "
						 "does not work on %s",
						 tally->unsure.data),
					 "try again when the storage works on one node", err);
	if (tally->silent.length)
		return pnr_refuse_source(storage,
					 PNR_FMT("nobody can tell it from a copy, as no answer has "
						 "come from %s",
						 tally->silent.data),
					 "upgrade the package there, or start its keeper", err);
	if (!candidate->is_own)
		return pnr_refuse_source(storage,
					 "nobody can tell it from a copy, as no node has the "
					 "storage's data mounted",
					 "try again when the storage works on one node", err);
	return accept_alone(candidate, err);
}

void pnr_vouch_end(const struct pnr_candidate *candidate, struct pnr_challenge *challenge)
{
	if (challenge->name[0])
		pnr_sentinel_take(&candidate->marker, challenge->name, pnr_deadline_in(CLEAR_MS));
	if (challenge->posted)
		pnr_challenge_end(candidate->node, challenge);
	*challenge = (struct pnr_challenge){ 0 };
}
