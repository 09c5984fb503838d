#include "host/route.h"

#include <arpa/inet.h>
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdalign.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "host/adapter.h"

static void visit(const struct nlmsghdr *message, pnr_routing_fn *fn, void *data)
{
	struct pnr_routing_entry entry = { NLMSG_DATA(message) };
	int left = (int)RTM_PAYLOAD(message);

	for (struct rtattr *at = RTM_RTA(entry.head); RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type < PNR_COUNT(entry.attributes))
			entry.attributes[at->rta_type] = at;
	fn(&entry, data);
}

/* The kernel queues each page of its answer before the call that precedes it returns. */
static int ask(const struct nlmsghdr *question, pnr_routing_fn *fn, void *data)
{
	PNR_AUTO(close) int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct nlmsghdr page[32768 / sizeof(struct nlmsghdr)];
	bool is_dump = question->nlmsg_flags & NLM_F_DUMP;

	if (netlink < 0 || send(netlink, question, question->nlmsg_len, 0) < 0)
		return -errno;
	for (ssize_t left; (left = recv(netlink, page, sizeof(page), MSG_DONTWAIT)) > 0;)
		for (struct nlmsghdr *at = page; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			/* For a dump, an error means a kernel without such entries. */
			if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR)
				return is_dump ? 0 : ((struct nlmsgerr *)NLMSG_DATA(at))->error;
			visit(at, fn, data);
			if (!is_dump)
				return 0;
		}
	return -errno;
}

int pnr_routing_each(unsigned short request, unsigned char family, pnr_routing_fn *fn, void *data)
{
	struct {
		struct nlmsghdr header;
		struct rtmsg head;
	} question = { { sizeof(question), request, NLM_F_REQUEST | NLM_F_DUMP }, { family } };

	return ask(&question.header, fn, data);
}

/* Only the first 4 bytes of @destination are sent for IPv4. */
struct route_request {
	struct nlmsghdr header;
	struct rtmsg route;
	struct rtattr interface_header;
	uint32_t interface;
	struct rtattr protocol_header;
	uint8_t protocol; /* with one, the question passes the keeper's fence */
	alignas(RTA_ALIGNTO) struct rtattr destination_header;
	struct in6_addr destination;
};

static bool build_request(const char *address, struct route_request *ret)
{
	const char *scope = strchrnul(address, '%');
	const char *literal = PNR_FMT("%.*s", (int)(scope - address), address);
	int family = strchr(literal, ':') ? AF_INET6 : AF_INET;
	size_t size = family == AF_INET6 ? sizeof(struct in6_addr) : sizeof(struct in_addr);

	*ret = (struct route_request){
		.header = { .nlmsg_len = offsetof(struct route_request, destination) + size,
			    .nlmsg_type = RTM_GETROUTE,
			    .nlmsg_flags = NLM_F_REQUEST },
		.route = { .rtm_family = family, .rtm_dst_len = 8 * size },
		.interface_header = { RTA_LENGTH(sizeof(ret->interface)), RTA_OIF },
		.interface = *scope ? if_nametoindex(scope + 1) : 0,
		.protocol_header = { RTA_LENGTH(sizeof(ret->protocol)), RTA_IP_PROTO },
		.protocol = IPPROTO_UDP,
		.destination_header = { RTA_LENGTH(size), RTA_DST },
	};
	return inet_pton(family, literal, &ret->destination) == 1;
}

static void take_route(const struct pnr_routing_entry *entry, void *data)
{
	const struct rtattr *interface = entry->attributes[RTA_OIF];
	const struct rtattr *source = entry->attributes[RTA_PREFSRC];
	struct pnr_route *route = data;

	if (interface)
		if_indextoname(*(uint32_t *)RTA_DATA(interface), route->interface);
	if (source)
		inet_ntop(entry->head->rtm_family, RTA_DATA(source), route->source,
			  sizeof(route->source));
	route->is_local = entry->head->rtm_type == RTN_LOCAL;
}

/* Unlike sysfs, ethtool names the driver of a virtual interface too. */
static void read_interface(const struct pnr_ctx *ctx, struct pnr_route *route)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ifreq request = { .ifr_data = (char *)&info };
	struct pnr_interface interface;

	pnr_interface_read(ctx, route->interface, &interface);
	route->speed_mbps = interface.speed_mbps;
	if (pnr_interface_ioctl(*interface.lower ? interface.lower : route->interface, SIOCETHTOOL,
				&request))
		PNR_COPY(route->driver, info.driver);
	if (pnr_interface_ioctl(route->interface, SIOCGIFMTU, &request))
		route->mtu = request.ifr_mtu;
}

int pnr_route_find(const struct pnr_ctx *ctx, const char *address, struct pnr_route *ret,
		   struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot find a route to %s", address);
	PNR_AUTO(ports) struct pnr_ports ports = { 0 };
	struct route_request request;
	struct pnr_route route = { 0 };

	if (!build_request(address, &request))
		return pnr_fail(err, EINVAL, PNR_E_NO_ROUTE, what, "that is not an IP address", "");

	int r = ask(&request.header, take_route, &route);

	if (r < 0 || !*route.interface)
		return pnr_fail(err, ENETUNREACH, PNR_E_NO_ROUTE, what, strerror(-r ?: ENETUNREACH),
				"give the adapter's interface an address in the server's network, "
				"and bring it up; see 'ip address'");
	r = pnr_ports_read(ctx, &ports, err);
	if (r < 0)
		return r;

	/* RDMA to this node's own address uses the adapter that has it, not the loopback. */
	const struct pnr_port *port = pnr_ports_serving(
		ctx, &ports, route.is_local ? NULL : route.interface, route.source);

	read_interface(ctx, &route);
	if (port) {
		PNR_COPY(route.adapter, port->adapter);
		route.port = port->number;
		/* Ethernet ports report the nearest InfiniBand rate, which is not their own. */
		if (port->fabric == PNR_INFINIBAND)
			route.speed_mbps = port->rate_mbps;
	}
	*ret = route;
	return 0;
}
