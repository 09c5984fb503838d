/* Where each of a mount's connections belongs, and when it moves. This reads and changes nothing.
 */
#pragma once

#include <netinet/in.h>
#include <stddef.h>

#include "base/deadline.h"
#include "base/storage.h"

#define PNR_PATHS_MAX 8
#define PNR_NO_PATH (-1)
/* A path that is back sooner has only lost a few packets. */
#define PNR_DOWN_MS 3000

enum pnr_reach {
	PNR_REACH_UNKNOWN,
	PNR_ANSWERS,
	PNR_SLOW,   /* the server's adapter has taken a call, so the path works */
	PNR_SILENT, /* it has not, or no connection can be made */
};

enum pnr_proven {
	PNR_UNPROVEN,
	PNR_PROVEN,
	PNR_UNFINISHED, /* the last proof or move failed, and that shows nothing */
	PNR_REFUTED,
};

/* The way to one address of the server. */
struct pnr_server_path {
	char address[INET6_ADDRSTRLEN];
	bool is_allowed;      /* every mount on the connections may use it */
	unsigned connections; /* of the kernel's, that point at it */
	bool is_busy;	      /* they carry many calls */
	enum pnr_reach reach;
	pnr_deadline since; /* when it began to answer, or else when it last did */
	pnr_deadline answered_at;
	pnr_deadline unacknowledged_since; /* of a call or a request to connect, or 0 */
	int64_t round_trip_ms;		   /* to the server's adapter; see pnr_round_trip_ms() */
	bool has_answered;		   /* at any time since the node booted */
	bool was_slow;			   /* since its last answer */
	pnr_deadline returned_at;	   /* when it last answered after a silence, or 0 */
	pnr_deadline heard_at;		   /* when the kernel was last seen to get a reply on it */
	pnr_deadline overheard_at; /* the same, but only while our own connection was silent */
	enum pnr_proven proven;
	pnr_deadline proven_at; /* when the last proof ended, either way */
};

/* The index of a path for each connection. The first is the main one, which takes the callbacks. */
struct pnr_places {
	int items[PNR_NCONNECT_MAX];
	size_t count;
};

struct pnr_situation {
	struct pnr_server_path items[PNR_PATHS_MAX];
	size_t count;
	struct pnr_places places;
	bool spreads;
	pnr_deadline now, proof_due;
	pnr_deadline failed_at; /* when connections last moved for a failure */
	int64_t return_ms;	/* for which a path must have answered after that */

	/* Each is an index, or PNR_NO_PATH. */
	int preferred;
	int requested, pinned; /* by 'switch': now, and earlier */
};

struct pnr_decision {
	enum {
		PNR_STAY,
		PNR_AWAIT_ANSWER, /* a path may die as it passes its proof, and a planned move can
				     wait */
		PNR_PROVE_ALL,	  /* against the address of the main connection */
		PNR_PROVE_BLIND,  /* the target alone, against what that address last showed */
		PNR_MOVE,
	} action;
	int target; /* of a blind proof */
	enum pnr_move_reason {
		PNR_FOR_FAILURE,
		PNR_ON_REQUEST,
		PNR_TO_RETURN,
	} reason;
	bool rescues; /* a path has failed or is in doubt, and its connections have a place to go */
	struct pnr_places places; /* after the move */
};

struct pnr_decision pnr_decide(const struct pnr_situation *situation);

/* How the paths that have connections are doing. */
enum pnr_contact {
	PNR_IN_CONTACT,
	PNR_NO_NEWS, /* the watcher cannot tell */
	PNR_IN_DOUBT,
	PNR_CUT_OFF,
};

enum pnr_contact pnr_contact(const struct pnr_situation *situation);
/* The usual round trip, after a call that took @latest_ms. One lost packet moves it little. */
int64_t pnr_round_trip_ms(int64_t usual_ms, int64_t latest_ms);
/* The path that has all connections, or PNR_NO_PATH. */
int pnr_path_in_use(const struct pnr_situation *situation);
/* Whether @path has been answering, but is late to acknowledge. */
bool pnr_path_is_in_doubt(const struct pnr_server_path *path, pnr_deadline now);
/* Whether the connections on @path should leave it, if they can. */
bool pnr_path_has_failed(const struct pnr_server_path *path, pnr_deadline now);
/* From an answer on @path to the watcher's next call. */
int pnr_path_period_ms(const struct pnr_server_path *path);
/* The earliest moment at which a @path that answers can be in doubt. */
pnr_deadline pnr_path_doubt_due(const struct pnr_server_path *path);
/* The wait before going back after a failure. It grows while failures follow each other. */
int64_t pnr_return_ms(int64_t last_return_ms, int64_t ms_since_last_failure);
