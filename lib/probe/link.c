#include "probe/link.h"

#include <stdlib.h>

int pnr_link_open(struct pnr_link *link, struct pnr_error *err)
{
	link->ops = link->transport == PNR_RDMA ? &pnr_rdma_ops : &pnr_tcp_ops;
	link->xid = arc4random();
	link->endpoint.ipv6 = link->address.any.sa_family == AF_INET6;
	pnr_address_text(&link->address.any, link->endpoint.address);
	return link->ops->connect(link, err);
}

int pnr_link_exchange(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit,
		      struct pnr_error *err)
{
	link->reply.length = 0;

	int r = link->broken ? -ENOTCONN : link->ops->exchange(link, call, reply_limit);

	if (r == 0)
		return link->reply.failed ? pnr_fail_memory(err) : 0;
	link->broken = true;
	if (pnr_is_shortage(-r))
		return pnr_fail_errno(err, r, "cannot send a call");
	if (r == -EBADMSG)
		return pnr_link_fail_garbled(link, err);
	if (r == -ETIMEDOUT || r == -ECOMM)
		return pnr_link_fail(link, err, -r, PNR_E_NO_REPLY,
				     "the connection was made, but a call got no reply",
				     "check that this port is NFS and that the server is not "
				     "overloaded, then the VLAN and flow control on the way");
	return pnr_link_fail(link, err, -r, PNR_E_CONNECTION_LOST,
			     "the connection was made, but ended before the reply came",
			     "check that this port is NFS, and read the server's log");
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
	return pnr_link_fail(link, err, ETIMEDOUT, PNR_E_NO_NEIGHBOUR,
			     "no host answers at that address, not even to ARP or neighbour "
			     "discovery",
			     "check the address, that the server is on, the cable and the VLAN");
}
