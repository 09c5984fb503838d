/*
 * A connection that carries one RPC call at a time, over RDMA or TCP.
 *
 * Open one only in a child process: librdmacm keeps descriptors for the life of a process, which
 * that process's later children would find closed.
 */
#pragma once

#include "base/fabric.h"
#include "probe/address.h"
#include "probe/probe.h"

#define PNR_CALL_MAX 16384
#define PNR_REPLY_MAX 32768
/* What every server can send inline: 1 KiB, less the RPC-over-RDMA header. */
#define PNR_SMALL_REPLY 996

struct pnr_link;

struct pnr_link_ops {
	/* Sets the link's @state and the near end of its @endpoint. */
	int (*connect)(struct pnr_link *link, struct pnr_error *err);
	/*
	 * Sends @call and fills in the link's @reply, for which @reply_limit bytes must be room
	 * enough. Fails with -ETIMEDOUT, -ECOMM if the adapter gave up sending, -EBADMSG for a
	 * reply that breaks the protocol, or another errno for a lost connection; it then sets
	 * @undelivered. -EMSGSIZE is the server's ERR_CHUNK, after which the link still works.
	 */
	int (*exchange)(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit);
	/* Also after a connect() that failed. */
	void (*close)(void *state);
};

extern const struct pnr_link_ops pnr_rdma_ops, pnr_tcp_ops;

/* The caller fills in the first group, and leaves the rest zero. */
struct pnr_link {
	const struct pnr_ctx *ctx;
	enum pnr_transport transport;
	union pnr_address address;
	unsigned port;
	bool low_port;	       /* TCP: connect from below 1024; cleared if that is not allowed */
	pnr_deadline deadline; /* of every wait */
	/* RDMA, optional: when what the server has yet to acknowledge was sent, or 0 */
	_Atomic pnr_deadline *unacknowledged_since;
	int nudge_ms; /* RDMA, optional: an empty packet follows such a call at this interval */

	const struct pnr_link_ops *ops;
	void *state;
	struct pnr_endpoint endpoint;
	enum pnr_fabric fabric; /* RDMA, once the address is resolved */
	bool always_fits;	/* no MTU on the way can be too small for its packets */
	size_t inline_call_max; /* RDMA: a longer call is not sent, but fetched by the server */
	struct pnr_text reply;
	uint32_t xid;
	pnr_deadline asked_at;	  /* when the latest wait began */
	int round_trip_ms;	  /* of the latest call that was answered */
	int acknowledged_ms;	  /* RDMA: how long the server's adapter took to acknowledge that */
	union pnr_address source; /* RDMA: bound only where there is no route without it */
	bool broken;
	bool undelivered; /* the server's host has not acknowledged the call that failed */
};

int pnr_link_open(struct pnr_link *link, struct pnr_error *err);
/* Replaces the connection, broken or not, by a new one. */
int pnr_link_reopen(struct pnr_link *link, struct pnr_error *err);
/* Keeps the errno of the transport. Any failure but -EMSGSIZE sets @err and breaks the link. */
int pnr_link_exchange(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit,
		      struct pnr_error *err);
void pnr_drop_link(struct pnr_link *link);

/* Whether @errnum means that this process ran out of memory or descriptors. */
static inline bool pnr_is_shortage(int errnum)
{
	return errnum == ENOMEM || errnum == ENOBUFS || errnum == EMFILE || errnum == ENFILE;
}

/* pnr_fail(), with the link's far end as what failed. */
int pnr_link_fail(const struct pnr_link *link, struct pnr_error *err, int errnum,
		  enum pnr_code code, const char *cause, const char *remedy);
/*
 * For a wait that ran out, which proves nothing. @checks, on what else could explain it, is left
 * out if the wait was too short to expect an answer.
 */
int pnr_link_fail_timeout(const struct pnr_link *link, struct pnr_error *err, enum pnr_code code,
			  const char *awaited, const char *checks);
/* For a deadline that passed while nothing was awaited from the network. */
int pnr_link_fail_busy(const struct pnr_link *link, struct pnr_error *err);
/* For a reply that breaks the protocol. */
int pnr_link_fail_garbled(struct pnr_link *link, struct pnr_error *err);
/* What both transports can meet on the way to a server. */
int pnr_link_fail_no_route(const struct pnr_link *link, struct pnr_error *err);
int pnr_link_fail_no_neighbour(const struct pnr_link *link, struct pnr_error *err);
