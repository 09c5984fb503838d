#include "probe/link.h"

#include "base/cleanup.h"

/* A shorter silence only shows that the deadline was near. */
#define FAIR_WAIT_MS 1000
/*
 * After a crash of this node the server still has its old connections, and refuses each new one
 * that happens to get the queue number of one of those. The next try has another number.
 */
#define STALE_TRIES 64

/*
 * The keeper's fence hides the route from RDMA connections without a source address, to stop the
 * kernel's. Ours must still see the path as it is. Connecting a UDP socket sends nothing.
 */
static bool may_pass_fence(struct pnr_link *link, const struct pnr_error *fault)
{
	if (link->transport != PNR_RDMA || link->source.any.sa_family ||
	    !PNR_ERROR_IS(fault, PNR_E_NO_ROUTE))
		return false;

	union pnr_address server = pnr_address_with_port(&link->address, link->port),
			  source = { 0 };
	PNR_AUTO(close) int fd = socket(server.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || connect(fd, &server.any, sizeof(server)) < 0 ||
	    getsockname(fd, &source.any, &(socklen_t){ sizeof(source) }) < 0)
		return false;
	link->source = pnr_address_with_port(&source, 0);
	return true;
}

int pnr_link_reopen(struct pnr_link *link, struct pnr_error *err)
{
	struct pnr_error fault;
	int r, tries = 0;

	do {
		pnr_drop_link(link);
		link->asked_at = pnr_now();
		r = link->ops->connect(link, &fault);
	} while (r < 0 &&
		 (PNR_ERROR_IS(&fault, PNR_E_RDMA_STALE) || may_pass_fence(link, &fault)) &&
		 ++tries < STALE_TRIES && !pnr_expired(link->deadline));
	link->broken = r < 0;
	if (r < 0 && err)
		*err = fault;
	return r;
}

int pnr_link_open(struct pnr_link *link, struct pnr_error *err)
{
	link->ops = link->transport == PNR_RDMA ? &pnr_rdma_ops : &pnr_tcp_ops;
	link->xid = arc4random();
	link->endpoint.ipv6 = link->address.any.sa_family == AF_INET6;
	pnr_address_text(&link->address.any, link->endpoint.address);
	return pnr_link_reopen(link, err);
}

static int explain_exchange(struct pnr_link *link, int r, struct pnr_error *err)
{
	bool roce = link->transport == PNR_RDMA && link->fabric == PNR_ROCE;

	if (pnr_is_shortage(-r))
		return pnr_fail_errno(err, r, "cannot send a call");
	if (r == -EBADMSG)
		return pnr_link_fail_garbled(link, err);
	if (r != -ETIMEDOUT && r != -ECOMM)
		return pnr_link_fail(link, err, -r, PNR_E_CONNECTION_LOST,
				     "the connection was made, but ended before the reply came",
				     "check that this port is NFS, and read the server's log");
	pnr_link_fail_timeout(
		link, err, PNR_E_NO_REPLY, "the reply to a call",
		!link->undelivered ? "check that this port is NFS, and read the server's log"
		: roce ? "look for lost packets, and check the VLAN and flow control on the way"
		       : "look for lost packets on the way");
	return r;
}

int pnr_link_exchange(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit,
		      struct pnr_error *err)
{
	link->reply.length = 0;
	link->undelivered = false;
	link->asked_at = pnr_now();

	int r = link->broken ? -ENOTCONN : link->ops->exchange(link, call, reply_limit);

	if (r == 0 || r == -EMSGSIZE) {
		link->round_trip_ms = (int)(pnr_now() - link->asked_at);
		return link->reply.failed ? pnr_fail_memory(err) : r;
	}
	link->broken = true;
	return explain_exchange(link, r, err);
}

void pnr_drop_link(struct pnr_link *link)
{
	if (link->state)
		link->ops->close(link->state);
	link->state = NULL;
	pnr_drop_text(&link->reply);
}

int pnr_link_fail(const struct pnr_link *link, struct pnr_error *err, int errnum,
		  enum pnr_code code, const char *cause, const char *remedy)
{
	return pnr_fail(err, errnum, code,
			PNR_FMT("cannot use NFS over %s on %s port %u",
				link->transport == PNR_RDMA ? "RDMA" : "TCP",
				link->endpoint.address, link->port),
			cause, remedy);
}

int pnr_link_fail_timeout(const struct pnr_link *link, struct pnr_error *err, enum pnr_code code,
			  const char *awaited, const char *checks)
{
	return pnr_link_fail(link, err, ETIMEDOUT, code,
			     PNR_FMT("timed out waiting for %s", awaited),
			     pnr_now() - link->asked_at < FAIR_WAIT_MS
				     ? "try again with a larger --timeout"
				     : PNR_FMT("if this node or the server is busy, raise "
					       "--timeout; otherwise %s",
					       checks));
}

int pnr_link_fail_busy(const struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail(link, err, ETIME, PNR_E_TIMEOUT,
			     "timed out waiting for this node itself",
			     "try again with a larger --timeout; 'uptime' shows the load, and "
			     "'dmesg' a driver that hangs");
}

int pnr_link_fail_garbled(struct pnr_link *link, struct pnr_error *err)
{
	link->broken = true;
	return pnr_link_fail(link, err, EBADMSG, PNR_E_BAD_REPLY,
			     "the server's reply is cut short, too long, or not NFS",
			     "check that this port is NFS; if it is, read the server's log");
}

int pnr_link_fail_no_route(const struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail(link, err, ENETUNREACH, PNR_E_NO_ROUTE,
			     "this node has no route to that address",
			     "give the storage interface an address in the server's network, and "
			     "bring it up; see 'ip address'");
}

int pnr_link_fail_no_neighbour(const struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail(link, err, EHOSTUNREACH, PNR_E_NO_NEIGHBOUR,
			     "no host answers at that address, not even to ARP or neighbour "
			     "discovery",
			     "check the address, that the server is on, the cable and the VLAN");
}
