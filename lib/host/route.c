#include "host/route.h"

#include <arpa/inet.h>
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <stdalign.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "host/adapter.h"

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

/* The kernel has queued its reply by the time send() returns, so nothing here waits. */
static int ask_kernel(const struct route_request *request, struct pnr_route *route, bool *local)
{
	PNR_AUTO(close) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		union {
			struct rtmsg route;
			struct nlmsgerr error;
			char bytes[4096];
		};
	} reply;

	if (fd < 0 || send(fd, request, request->header.nlmsg_len, 0) < 0 ||
	    recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return -errno;
	if (reply.header.nlmsg_type == NLMSG_ERROR)
		return reply.error.error;
	if (reply.header.nlmsg_len > sizeof(reply))
		return -EMSGSIZE;

	int left = RTM_PAYLOAD(&reply.header);

	for (struct rtattr *at = RTM_RTA(reply.bytes); RTA_OK(at, left); at = RTA_NEXT(at, left))
		if (at->rta_type == RTA_OIF)
			if_indextoname(*(uint32_t *)RTA_DATA(at), route->interface);
		else if (at->rta_type == RTA_PREFSRC)
			inet_ntop(reply.route.rtm_family, RTA_DATA(at), route->source,
				  sizeof(route->source));
	*local = reply.route.rtm_type == RTN_LOCAL;
	return *route->interface ? 0 : -ENETUNREACH;
}

static unsigned interface_mtu(const char *interface)
{
	PNR_AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ifreq request = { 0 };

	PNR_COPY(request.ifr_name, interface);
	return fd < 0 || ioctl(fd, SIOCGIFMTU, &request) < 0 ? 0 : request.ifr_mtu;
}

/* Unlike sysfs, this names the driver of a virtual interface too. */
static void read_driver(const char *interface, struct pnr_route *route)
{
	PNR_AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ifreq request = { .ifr_data = (char *)&info };

	PNR_COPY(request.ifr_name, interface);
	if (fd >= 0 && ioctl(fd, SIOCETHTOOL, &request) == 0)
		PNR_COPY(route->driver, info.driver);
}

int pnr_route_find(const struct pnr_ctx *ctx, const char *address, struct pnr_route *ret,
		   struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot find a route to %s", address);
	PNR_AUTO(ports) struct pnr_ports ports = { 0 };
	struct route_request request;
	struct pnr_interface interface;
	struct pnr_route route = { 0 };
	bool local = false;

	if (!build_request(address, &request))
		return pnr_fail(err, EINVAL, PNR_E_NO_ROUTE, what, "that is not an IP address", "");

	int r = ask_kernel(&request, &route, &local);

	if (r < 0)
		return pnr_fail(err, ENETUNREACH, PNR_E_NO_ROUTE, what, strerror(-r),
				"give the adapter's interface an address in the server's network, "
				"and bring it up; see 'ip address'");
	r = pnr_ports_read(ctx, &ports, err);
	if (r < 0)
		return r;

	/* RDMA to this node's own address uses the adapter that has it, not the loopback. */
	const struct pnr_port *port =
		pnr_ports_serving(ctx, &ports, local ? NULL : route.interface, route.source);

	pnr_interface_read(ctx, route.interface, &interface);
	read_driver(*interface.lower ? interface.lower : route.interface, &route);
	route.mtu = interface_mtu(route.interface);
	route.speed_mbps = interface.speed_mbps;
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
