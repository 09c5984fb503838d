/* The way from this node to one server. No packet is sent. */
#include "doctor/check.h"

/* What the kernel sets aside for RoCE's headers in each frame. */
#define ROCE_OVERHEAD 96
#define ROCE_LARGEST_PACKET 4096
#define ROCE_USUAL_PACKET 1024
#define ANY_PRIORITY 0xff
#define TOS_FOLDER "/sys/kernel/config/rdma_cm/%s"
#define TOS_FILE TOS_FOLDER "/ports/%u/default_roce_tos"

void pnr_check_route(const struct check_context *context)
{
	struct doctor_server *server = context->server;
	struct pnr_error err;

	if (pnr_route_find(context->ctx, server->address, &server->route, &err) < 0)
		return pnr_check_fail_with(context, &err);
	pnr_check_pass(context,
		       PNR_FMT("from %s on %s", server->route.source, server->route.interface));
}

/* Reads the route's interface, or the one beneath it if that is a VLAN. */
static void read_beneath_vlan(const struct check_context *context, char name[IF_NAMESIZE],
			      struct pnr_interface *ret)
{
	pnr_copy(name, IF_NAMESIZE, context->server->route.interface);
	pnr_interface_read(context->ctx, name, ret);
	if (*ret->lower) {
		pnr_copy(name, IF_NAMESIZE, ret->lower);
		pnr_interface_read(context->ctx, name, ret);
	}
}

static void explain_missing_gid(const struct check_context *context)
{
	const struct pnr_route *route = &context->server->route;
	struct pnr_interface interface;
	char name[IF_NAMESIZE];

	read_beneath_vlan(context, name, &interface);
	if (pnr_check_fail_bond(context, name))
		return;
	if (pnr_equal(route->driver, "openvswitch"))
		pnr_check_fail(context,
			       PNR_FMT("no adapter has a GID for %s on the Open vSwitch port %s",
				       route->source, name),
			       "move the address to a port of the adapter that is not in Open "
			       "vSwitch, or to a VLAN directly on such a port");
	else if (pnr_list_has("bridge,bond", interface.kind))
		pnr_check_fail(context,
			       PNR_FMT("no adapter has a GID for %s on the %s %s", route->source,
				       interface.kind, name),
			       "give the adapter's own interface, or a VLAN on it, an address in "
			       "the server's network");
	else
		pnr_check_fail(
			context,
			PNR_FMT("the route leaves by %s%s, where no adapter has a GID for %s",
				route->interface,
				*route->driver ? PNR_FMT(" (%s)", route->driver) : "",
				route->source),
			"use the server's address in the storage network; 'rdma link show' "
			"names the interfaces that have an adapter");
}

void pnr_check_gid(const struct check_context *context)
{
	struct doctor_server *server = context->server;
	const struct pnr_route *route = &server->route;

	PNR_EACH(port, &context->doctor->ports)
		if (pnr_equal(port->adapter, route->adapter) && port->number == route->port)
			server->port = port;
	if (server->port)
		pnr_check_pass(context,
			       PNR_FMT("%s port %u serves %s%s", route->adapter, route->port,
				       route->source,
				       pnr_port_has_only_roce_v1(context->ctx, server->port)
					       ? ", with RoCE v1 only"
					       : ""));
	else
		explain_missing_gid(context);
}

void pnr_check_link(const struct check_context *context)
{
	const struct pnr_port *port = context->server->port;
	unsigned speed = context->server->route.speed_mbps;

	if (!port->active)
		return pnr_check_fail_port(context, port);
	pnr_check_pass(context, PNR_FMT("%s port %u is active%s", port->adapter, port->number,
					speed ? PNR_FMT(" at %g Gb/s", speed / 1000.0) : ""));
}

void pnr_check_interface(const struct check_context *context)
{
	struct pnr_interface below;
	char name[IF_NAMESIZE];

	read_beneath_vlan(context, name, &below);
	if (pnr_equal(below.kind, "bridge"))
		pnr_check_warn(context,
			       PNR_FMT("the address is on the bridge %s; RDMA bypasses bridges, "
				       "and not every adapter works with one",
				       name),
			       "move it to a port of its own, or to a VLAN directly on that port");
	else if (pnr_equal(below.kind, "bond") && !pnr_equal(below.bond_mode, "active-backup") &&
		 !pnr_bond_is_in_adapter(context->ctx, name))
		pnr_check_warn(context,
			       PNR_FMT("the address is on %s in mode %s, which RDMA follows only "
				       "where the adapter bonds its own ports",
				       name, below.bond_mode),
			       "bond two ports of one adapter, or set 'bond-mode active-backup'");
	else if (below.changes_address)
		pnr_check_warn(
			context,
			PNR_FMT("%s changes its hardware address with its port; if that happens "
				"while NFS reconnects, guests get errors",
				name),
			"set 'bond-fail-over-mac none', or use a standby in place of the bond");
	else if (pnr_equal(below.kind, "bond"))
		pnr_check_pass(context, PNR_FMT("%s is a bond in mode %s", name, below.bond_mode));
	else
		pnr_check_pass(context, PNR_FMT("%s is neither a bridge nor a bond", name));
}

static unsigned roce_packet_size(unsigned mtu)
{
	unsigned size = ROCE_LARGEST_PACKET;

	while (size && size + ROCE_OVERHEAD > mtu)
		size /= 2;
	return size;
}

void pnr_check_mtu(const struct check_context *context)
{
	const struct pnr_route *route = &context->server->route;
	const char *seen = PNR_FMT("%u on %s", route->mtu, route->interface);
	unsigned packet = roce_packet_size(route->mtu);
	struct pnr_physical_ports physicals =
		pnr_interface_physical_ports(context->ctx, route->interface);

	if (context->server->port->fabric != PNR_ROCE)
		return pnr_check_pass(context, seen);
	PNR_EACH(physical, &physicals)
		if (physical->mtu && physical->mtu < route->mtu)
			return pnr_check_warn(
				context,
				PNR_FMT("%s, but %u on %s beneath it", seen, physical->mtu,
					physical->name),
				PNR_FMT("set 'mtu %u' for %s in /etc/network/interfaces",
					route->mtu, physical->name));
	seen = PNR_FMT("%s, for RoCE packets of %u bytes", seen, packet);
	if (packet < ROCE_USUAL_PACKET)
		pnr_check_warn(context, seen,
			       "set an MTU of 1500, or of 9000 if the switch and the server agree");
	else
		pnr_check_pass(context, seen);
}

/* What decides the priority that RoCE is sent with. */
struct marking {
	const char *driver; /* of the physical port */
	int tos;	    /* the adapter's default type of service; negative if it is not known */
	bool vlan;
	uint8_t egress_map[8]; /* the VLAN's priority for each of Linux's first eight */
};

/* The setting outlives its directory, which NVIDIA's cma_roce_tos removes. So none is unknown. */
static int read_tos(const struct pnr_ctx *ctx, const struct pnr_port *port)
{
	const char *text = PNR_FIRST_LINE(PNR_PATH(ctx, TOS_FILE, port->adapter, port->number));
	unsigned tos;

	return pnr_parse_number(text, 0, UINT8_MAX, &tos) ? (int)tos : -1;
}

static void read_egress_map(const struct pnr_ctx *ctx, const char *vlan, struct marking *marking)
{
	static const char heading[] = "EGRESS priority mappings:";
	PNR_AUTO(text) struct pnr_text file = { 0 };

	pnr_file_read(PNR_PATH(ctx, "/proc/net/vlan/%s", vlan), 65536, &file);

	char *next = strstr(pnr_text_string(&file), heading);

	for (next = next ? next + strlen(heading) : NULL; next;) {
		unsigned long from = strtoul(next, &next, 10);

		if (*next != ':')
			break;

		unsigned long to = strtoul(next + 1, &next, 10);

		if (from < sizeof(marking->egress_map))
			marking->egress_map[from] = to & 7;
	}
}

static bool maps_any_dscp(const struct pnr_flow_control *flow)
{
	for (size_t dscp = 0; dscp < PNR_DSCP_COUNT; dscp++)
		if (flow->dscp_priorities[dscp])
			return true;
	return false;
}

/* A bit for each priority that may result: several where something is not known. */
static uint8_t priorities_for(const struct pnr_flow_control *flow, const struct marking *marking,
			      unsigned tos)
{
	/* The kernel's rt_tos2priority(), which goes by two bits of the type of service. */
	static const uint8_t linux_priority[] = { 0, 2, 6, 4 };

	if (flow->dscp_priorities[tos >> 2])
		return flow->dscp_priorities[tos >> 2];
	if (!pnr_equal(marking->driver, "mlx5_core"))
		return tos || marking->vlan ? ANY_PRIORITY : 1;
	/* The first DSCP entry makes mlx5 go by DSCP. Those without an entry keep their default. */
	if (maps_any_dscp(flow))
		return 1U << (tos >> 5);
	return marking->vlan ? 1U << marking->egress_map[linux_priority[tos >> 3 & 3]] : 1;
}

static void judge_priority(const struct check_context *context, const char *physical,
			   const struct pnr_flow_control *flow)
{
	const struct pnr_port *port = context->server->port;
	const char *top = context->server->route.interface;
	struct pnr_interface hardware, interface;
	uint8_t possible = 0;

	pnr_interface_read(context->ctx, physical, &hardware);
	pnr_interface_read(context->ctx, top, &interface);

	struct marking marking = { hardware.driver, read_tos(context->ctx, port),
				   pnr_equal(interface.kind, "vlan") };

	if (marking.vlan)
		read_egress_map(context->ctx, top, &marking);
	for (int each = 0; each <= UINT8_MAX; each++)
		if (marking.tos < 0 || marking.tos == each)
			possible |= priorities_for(flow, &marking, each);

	int used = ffs(possible) - 1, lossless = ffs(flow->priorities) - 1;
	int dscp = lossless << 3 | 2, tos = dscp << 2 | 2; /* 26 and 106 for priority 3, with ECN */

	if (!(possible & ~flow->priorities))
		pnr_check_pass(context, PNR_FMT("%s has PFC on priority %d", physical, used));
	else if (!(possible & flow->priorities))
		pnr_check_warn(
			context,
			PNR_FMT("%s has PFC on priority %d, but NFS is sent with %s", physical,
				lossless,
				possible == 1U << used ? PNR_FMT("priority %d", used) : "another"),
			PNR_FMT("run 'dcb app %s dev %s dscp-prio %d:%d; mkdir -p " TOS_FOLDER
				"; echo %d >" TOS_FILE
				"', mount again, and repeat that at each boot with the name that "
				"the adapter has then",
				flow->dscp_priorities[dscp] ? "replace" : "add", physical, dscp,
				lossless, port->adapter, tos, port->adapter, port->number));
	else if (marking.tos < 0)
		pnr_check_skip(context, PNR_FMT("%s has PFC on priority %d, but NFS's type of "
						"service shows only after 'mkdir " TOS_FOLDER "'",
						physical, lossless, port->adapter));
	else
		pnr_check_skip(context, PNR_FMT("%s has PFC on priority %d, but its driver does "
						"not report the priority for type of service %d",
						physical, lossless, marking.tos));
}

void pnr_judge_flow_control(const struct check_context *context, const char *physical,
			    const struct pnr_flow_control *flow)
{
	if (flow->priorities)
		judge_priority(context, physical, flow);
	else if (flow->pauses)
		pnr_check_pass(context, PNR_FMT("%s uses pause frames", physical));
	else if (flow->knows_priorities && flow->knows_pauses)
		pnr_check_warn(context,
			       PNR_FMT("%s has neither PFC nor pause frames, so congestion drops "
				       "packets",
				       physical),
			       PNR_FMT("unless the network relies on ECN, run 'ethtool -A %s rx on "
				       "tx on', and set the switch alike",
				       physical));
	else
		pnr_check_skip(context, PNR_FMT("the driver of %s does not report its flow control",
						physical));
}

void pnr_check_flow_control(const struct check_context *context)
{
	struct pnr_flow_control flow;
	struct pnr_physical_ports physicals =
		pnr_interface_physical_ports(context->ctx, context->server->route.interface);

	/* InfiniBand never drops for congestion, and iWARP has TCP beneath it. */
	if (context->server->port->fabric != PNR_ROCE)
		return;
	PNR_EACH(physical, &physicals) {
		pnr_flow_control_read(physical->name, &flow);
		pnr_judge_flow_control(context, physical->name, &flow);
	}
}
