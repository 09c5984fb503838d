#include "failover/decide.h"

#include <sys/param.h>

#include "base/array.h"

/* The keeper's checks make the kernel get a reply every few seconds on a path that works. */
#define REFUTED_MS 5000
/* A path that carries the kernel's replies is not dead, whatever our own connection says. */
#define KERNEL_QUIET_MS 500
/*
 * The kernel's own connection breaks about 4 s into a silence, but a busy one over Soft-RoCE after
 * 0.6 s. The fence must stand by then. A false alarm fails other programs' new connections, so this
 * comes on top of the path's round trip.
 */
#define DOUBT_MS 100
/* A target must have answered this long into the silence: else the server itself may be gone. */
#define OUTLIVED_MS 600
/* After an outage of every path, the one in use gets this long to come back too. */
#define SETTLE_MS 6000
#define PROOF_FRESH_MS 1500
#define PROOF_RETRY_MS 5000

#define FIRST_RETURN_MS (3 * 60 * 1000)
#define LONGEST_RETURN_MS (60 * 60 * 1000)
/* A path that has lasted this long after the return has not been flapping. */
#define FORGIVEN_MS (60 * 60 * 1000)

int64_t pnr_return_ms(int64_t last_return_ms, int64_t ms_since_last_failure)
{
	if (!last_return_ms || ms_since_last_failure > last_return_ms + FORGIVEN_MS)
		return FIRST_RETURN_MS;
	return MIN(2 * last_return_ms, LONGEST_RETURN_MS);
}

int pnr_path_in_use(const struct pnr_situation *situation)
{
	int found = PNR_NO_PATH;

	for (int i = 0; i < (int)situation->count; i++) {
		if (situation->items[i].connections && found != PNR_NO_PATH)
			return PNR_NO_PATH;
		if (situation->items[i].connections)
			found = i;
	}
	return found;
}

pnr_deadline pnr_path_doubt_due(const struct pnr_server_path *path)
{
	return (path->unacknowledged_since ?: path->answered_at + PNR_CALL_PERIOD_MS) + DOUBT_MS +
	       path->round_trip_ms * 3 / 2;
}

int64_t pnr_round_trip_ms(int64_t usual_ms, int64_t latest_ms)
{
	return MAX(MIN(latest_ms, 2 * usual_ms + DOUBT_MS), usual_ms * 7 / 8);
}

bool pnr_path_is_in_doubt(const struct pnr_server_path *path, pnr_deadline now)
{
	return path->reach == PNR_ANSWERS && path->unacknowledged_since &&
	       now >= pnr_path_doubt_due(path);
}

static const struct pnr_server_path *find_dead(const struct pnr_situation *situation)
{
	PNR_EACH(path, situation)
		if (path->connections && path->reach == PNR_SILENT)
			return path;
	return NULL;
}

static enum pnr_contact contact_of(const struct pnr_situation *situation,
				   const struct pnr_server_path *path)
{
	if (path->reach != PNR_SILENT)
		return path->reach == PNR_REACH_UNKNOWN		    ? PNR_NO_NEWS
		       : pnr_path_is_in_doubt(path, situation->now) ? PNR_IN_DOUBT
								    : PNR_IN_CONTACT;
	if (situation->refuted_at > path->since &&
	    situation->now - situation->refuted_at < REFUTED_MS)
		return PNR_IN_CONTACT;
	/* The kernel may reach a server that has never answered us. */
	return path->has_answered ? PNR_CUT_OFF : PNR_NO_NEWS;
}

enum pnr_contact pnr_contact(const struct pnr_situation *situation)
{
	enum pnr_contact worst = PNR_IN_CONTACT;

	PNR_EACH(path, situation)
		if (path->connections)
			worst = MAX(worst, contact_of(situation, path));
	return worst;
}

static bool is_open(const struct pnr_situation *situation, int target)
{
	return target != PNR_NO_PATH && situation->items[target].is_allowed &&
	       situation->items[target].reach == PNR_ANSWERS;
}

static bool is_freshly_proven(const struct pnr_situation *situation, int target)
{
	const struct pnr_server_path *path = &situation->items[target];

	return path->proven == PNR_PROVEN && situation->now - path->proven_at <= PROOF_FRESH_MS;
}

static bool can_rescue(const struct pnr_situation *situation, int target,
		       const struct pnr_server_path *dead)
{
	const struct pnr_server_path *path = &situation->items[target];

	if (!is_open(situation, target) ||
	    (path->proven == PNR_PROOF_FAILED && situation->now - path->proven_at < PROOF_RETRY_MS))
		return false;
	if (situation->requested != PNR_NO_PATH)
		return target == situation->requested;
	return !dead || (path->answered_at - dead->since >= OUTLIVED_MS &&
			 (path->since <= dead->since || situation->now - path->since >= SETTLE_MS));
}

/* Higher is better. Among equals, the order of the list counts. */
static int rank(const struct pnr_situation *situation, int target)
{
	const struct pnr_server_path *path = &situation->items[target];

	return 4 * (path->proven != PNR_PROOF_FAILED) + 2 * (path->connections > 0) +
	       (target == situation->preferred);
}

/* The address in use cannot be asked: it is @dead, or there are several. */
static struct pnr_decision rescue(const struct pnr_situation *situation,
				  const struct pnr_server_path *dead)
{
	int target = PNR_NO_PATH;

	for (int i = 0; i < (int)situation->count; i++)
		if (can_rescue(situation, i, dead) &&
		    (target == PNR_NO_PATH || rank(situation, i) > rank(situation, target)))
			target = i;
	if (target == PNR_NO_PATH)
		return (struct pnr_decision){ PNR_STAY, PNR_NO_PATH };
	/* A fence also keeps the dead path from returning, so a likely refusal gets none. */
	return (struct pnr_decision){ is_freshly_proven(situation, target) ? PNR_MOVE
									   : PNR_PROVE_BLIND,
				      target,
				      target == situation->requested ? PNR_ON_REQUEST
				      : dead			     ? PNR_FOR_FAILURE
								     : PNR_TO_FINISH,
				      dead && situation->items[target].proven != PNR_PROOF_FAILED };
}

/* No proof begins meanwhile: it would only hang if the path is dead. */
static struct pnr_decision await_verdict(const struct pnr_situation *situation, int in_use)
{
	struct pnr_decision decision = { PNR_STAY, PNR_NO_PATH };

	for (int i = 0; i < (int)situation->count; i++)
		decision.fences |= i != in_use && is_open(situation, i) &&
				   situation->items[i].proven != PNR_PROOF_FAILED;
	return decision;
}

static struct pnr_decision find_wish(const struct pnr_situation *situation)
{
	int preferred = situation->preferred;

	if (situation->requested != PNR_NO_PATH)
		return (struct pnr_decision){ PNR_MOVE, situation->requested, PNR_ON_REQUEST };
	if (situation->only_safe != PNR_NO_PATH)
		return (struct pnr_decision){ PNR_MOVE, situation->only_safe, PNR_FOR_DELEGATIONS };
	if (!situation->is_pinned && preferred != PNR_NO_PATH &&
	    situation->now - MAX(situation->items[preferred].since, situation->moved_at) >=
		    situation->return_ms)
		return (struct pnr_decision){ PNR_MOVE, preferred, PNR_TO_RETURN };
	return (struct pnr_decision){ PNR_STAY, PNR_NO_PATH };
}

static struct pnr_decision plan(const struct pnr_situation *situation, int in_use)
{
	struct pnr_decision wish = find_wish(situation);
	bool is_possible = wish.target != in_use && is_open(situation, wish.target) &&
			   situation->items[wish.target].proven != PNR_PROOF_FAILED;

	if (is_possible && is_freshly_proven(situation, wish.target))
		return wish;
	return (struct pnr_decision){ is_possible || situation->now >= situation->proof_due
					      ? PNR_PROVE_ALL
					      : PNR_STAY,
				      PNR_NO_PATH };
}

struct pnr_decision pnr_decide(const struct pnr_situation *situation)
{
	const struct pnr_server_path *dead = find_dead(situation);
	int in_use = pnr_path_in_use(situation);
	bool is_split = false;

	PNR_EACH(path, situation)
		is_split |= path->connections && in_use == PNR_NO_PATH;
	if (is_split || (dead && situation->now - situation->heard_at >= KERNEL_QUIET_MS))
		return rescue(situation, dead);
	if (in_use == PNR_NO_PATH || situation->items[in_use].reach != PNR_ANSWERS)
		return (struct pnr_decision){ PNR_STAY, PNR_NO_PATH };
	return pnr_path_is_in_doubt(&situation->items[in_use], situation->now)
		       ? await_verdict(situation, in_use)
		       : plan(situation, in_use);
}
