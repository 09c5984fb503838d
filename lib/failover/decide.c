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
#define CALL_PERIOD_MS 250
#define BUSY_CALL_PERIOD_MS 30
/*
 * A call that has been in doubt for this long was not lost alone: the watcher has sent packets
 * after it. A connection that breaks before it is moved sleeps for 3 s, so the move cannot wait.
 */
#define LOST_MS 150
/* The time to doubt for a new watcher's request to connect, which the server's kernel must answer.
 */
#define FIRST_DOUBT_MS 1000
/* A target must have answered this long into the silence: else the server itself may be gone. */
#define OUTLIVED_MS 600
/* After an outage of every path, the one in use gets this long to come back too. */
#define SETTLE_MS 6000
#define PROOF_FRESH_MS 1500
#define PROOF_RETRY_MS 2000

/* It is short, as the server cannot recall a delegation away from the mounted address. */
#define FIRST_RETURN_MS (15 * 1000)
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

int pnr_path_period_ms(const struct pnr_server_path *path)
{
	return path->is_busy ? BUSY_CALL_PERIOD_MS : CALL_PERIOD_MS;
}

pnr_deadline pnr_path_doubt_due(const struct pnr_server_path *path)
{
	return (path->unacknowledged_since ?: path->answered_at + pnr_path_period_ms(path)) +
	       DOUBT_MS + path->round_trip_ms * 3 / 2;
}

int64_t pnr_round_trip_ms(int64_t usual_ms, int64_t latest_ms)
{
	return MAX(MIN(latest_ms, 2 * usual_ms + DOUBT_MS), usual_ms * 7 / 8);
}

bool pnr_path_is_in_doubt(const struct pnr_server_path *path, pnr_deadline now)
{
	if (!path->unacknowledged_since)
		return false;
	if (path->reach == PNR_REACH_UNKNOWN)
		return path->has_answered && now - path->unacknowledged_since >= FIRST_DOUBT_MS;
	return path->reach == PNR_ANSWERS && now >= pnr_path_doubt_due(path);
}

bool pnr_path_has_failed(const struct pnr_server_path *path, pnr_deadline now)
{
	switch (path->reach) {
	case PNR_ANSWERS:
		return pnr_path_is_in_doubt(path, now - LOST_MS - path->round_trip_ms) &&
		       path->heard_at < path->unacknowledged_since;
	case PNR_SLOW:
		/* On iWARP only the reply acknowledges a call, so a dead path looks like this. */
		return path->unacknowledged_since && now - path->heard_at >= KERNEL_QUIET_MS;
	case PNR_SILENT:
		return now - path->heard_at >= KERNEL_QUIET_MS;
	default:
		/* Only the kernel can tell a failed adapter from a fault of our own. */
		return path->has_answered && now - MAX(path->since, path->heard_at) >= REFUTED_MS;
	}
}

static enum pnr_contact contact_of(const struct pnr_situation *situation,
				   const struct pnr_server_path *path)
{
	if (pnr_path_is_in_doubt(path, situation->now))
		return PNR_IN_DOUBT;
	if (path->reach != PNR_SILENT)
		return path->reach == PNR_REACH_UNKNOWN ? PNR_NO_NEWS : PNR_IN_CONTACT;
	if (path->overheard_at > path->since && situation->now - path->overheard_at < REFUTED_MS)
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
		       const struct pnr_server_path *from)
{
	const struct pnr_server_path *path = &situation->items[target];
	pnr_deadline now = situation->now;

	if (path == from || !is_open(situation, target) ||
	    (path->connections && pnr_path_is_in_doubt(path, now)))
		return false;
	if (situation->requested != PNR_NO_PATH)
		return target == situation->requested;
	if (from->reach == PNR_ANSWERS)
		return path->proven == PNR_PROVEN;
	if (path->proven > PNR_PROVEN && path->proven_at > from->since &&
	    now - path->proven_at < PROOF_RETRY_MS)
		return false;
	return path->answered_at - from->since >= OUTLIVED_MS &&
	       (path->returned_at <= from->since || now - path->returned_at >= SETTLE_MS);
}

/* Higher is better. Among equals, the order of the list counts. */
static int rank(const struct pnr_situation *situation, int target)
{
	const struct pnr_server_path *path = &situation->items[target];

	return 8 * (path->proven != PNR_REFUTED) + 4 * (path->proven != PNR_UNFINISHED) +
	       2 * (path->connections > 0) + (target == situation->preferred);
}

/* @from cannot be asked. Its connections all go to one path, so that one proof is enough. */
static struct pnr_decision rescue(const struct pnr_situation *situation,
				  const struct pnr_server_path *from)
{
	struct pnr_decision decision = { PNR_STAY, PNR_NO_PATH, .places = situation->places };

	for (int i = 0; i < (int)situation->count; i++)
		if (can_rescue(situation, i, from) &&
		    (decision.target == PNR_NO_PATH ||
		     rank(situation, i) > rank(situation, decision.target)))
			decision.target = i;
	if (decision.target == PNR_NO_PATH)
		return decision;

	const struct pnr_server_path *target = &situation->items[decision.target];
	bool is_requested = decision.target == situation->requested;

	decision.reason = is_requested ? PNR_ON_REQUEST : PNR_FOR_FAILURE;
	decision.rescues = target->proven != PNR_REFUTED;
	/* A proof that ends during a doubt also shows that the server has outlived the path. */
	if (!is_freshly_proven(situation, decision.target) ||
	    (from->reach == PNR_ANSWERS && target->proven_at < pnr_path_doubt_due(from)))
		decision.action = PNR_PROVE_BLIND;
	else if (is_requested || pnr_path_has_failed(from, situation->now))
		decision.action = PNR_MOVE;
	PNR_EACH(place, &decision.places)
		if (is_requested || &situation->items[*place] == from)
			*place = decision.target;
	return decision;
}

static bool is_usable(const struct pnr_situation *situation, int index)
{
	const struct pnr_server_path *path = &situation->items[index];

	if (path->connections)
		return path->is_allowed && path->proven != PNR_REFUTED;
	if (!is_open(situation, index) || path->proven > PNR_PROVEN)
		return false;
	return index == situation->requested ||
	       situation->now - MAX(path->returned_at, situation->failed_at) >=
		       situation->return_ms;
}

/*
 * Each connection has a home, and is there whenever that is usable. So the failure and the return
 * of a path touch no connection but its own.
 */
static struct pnr_places place(const struct pnr_situation *situation)
{
	int present = situation->places.items[0], chosen = situation->requested;
	int homes[PNR_PATHS_MAX], usable[PNR_PATHS_MAX];
	size_t home_count = 0, usable_count = 0, homeless = 0;
	struct pnr_places places = situation->places;

	if (chosen == PNR_NO_PATH)
		chosen = situation->pinned;
	homes[home_count++] = chosen == PNR_NO_PATH ? situation->preferred : chosen;
	if (homes[0] == PNR_NO_PATH)
		homes[0] = present;
	usable[usable_count++] = is_usable(situation, homes[0]) ? homes[0] : present;
	for (int i = 0; situation->spreads && chosen == PNR_NO_PATH && i < (int)situation->count;
	     i++) {
		if (i != homes[0] && situation->items[i].is_allowed)
			homes[home_count++] = i;
		if (i != usable[0] && is_usable(situation, i))
			usable[usable_count++] = i;
	}
	for (size_t i = 0; i < places.count; i++) {
		int home = homes[i % home_count];

		places.items[i] =
			is_usable(situation, home) ? home : usable[homeless++ % usable_count];
	}
	return places;
}

static struct pnr_decision plan(const struct pnr_situation *situation)
{
	struct pnr_decision decision = { PNR_STAY, PNR_NO_PATH,
					 situation->requested == PNR_NO_PATH ? PNR_TO_RETURN
									     : PNR_ON_REQUEST,
					 .places = place(situation) };

	for (size_t i = 0; i < decision.places.count; i++) {
		int to = decision.places.items[i];
		const struct pnr_server_path *target = &situation->items[to];

		if (to == situation->places.items[i])
			continue;
		if (!target->connections && !is_freshly_proven(situation, to))
			return (struct pnr_decision){ PNR_PROVE_ALL, PNR_NO_PATH };
		if (!target->connections && target->answered_at < target->proven_at)
			return (struct pnr_decision){ PNR_AWAIT_ANSWER, PNR_NO_PATH };
		decision.action = PNR_MOVE;
	}
	if (decision.action == PNR_STAY && situation->now >= situation->proof_due)
		decision.action = PNR_PROVE_ALL;
	return decision;
}

struct pnr_decision pnr_decide(const struct pnr_situation *situation)
{
	const struct pnr_server_path *doubted = NULL, *unwell = NULL;

	PNR_EACH(path, situation) {
		if (!path->connections)
			continue;
		if (pnr_path_has_failed(path, situation->now))
			return rescue(situation, path);
		if (pnr_path_is_in_doubt(path, situation->now))
			doubted = path;
		if (path->reach != PNR_ANSWERS)
			unwell = path;
	}
	if (doubted)
		return rescue(situation, doubted);
	if (unwell && situation->requested != PNR_NO_PATH)
		return rescue(situation, unwell);
	if (unwell || !situation->places.count)
		return (struct pnr_decision){ PNR_STAY, PNR_NO_PATH };
	return plan(situation);
}
