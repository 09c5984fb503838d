/* The way from this node to one server. No packet is sent. */
#include "base/file.h"
#include "base/path.h"
#include "doctor/check.h"

/* What the kernel sets aside for RoCE's headers in each frame. */
#define ROCE_OVERHEAD 96
#define ROCE_LARGEST_PACKET 4096
#define ROCE_USUAL_PACKET 1024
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

static void explain_missing_gid(const struct check_context *context)
{
	const struct pnr_route *route = &context->server->route;
	struct pnr_interface interface;

	pnr_interface_read(context->ctx, route->interface, &interface);
	if (pnr_list_has("bridge,bond,openvswitch", interface.kind))
		pnr_check_fail(context,
			       PNR_FMT("no adapter has a GID for %s on the %s %s", route->source,
				       interface.kind, route->interface),
			       "give the adapter's own interface, or a VLAN on it, an address in "
			       "the server's network");
	else
		pnr_check_fail(context,
			       PNR_FMT("the route leaves by %s, where no adapter has a GID for %s",
				       route->interface, route->source),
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
		pnr_check_pass(context, PNR_FMT("%s port %u serves %s", route->adapter, route->port,
						route->source));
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
	const char *name = context->server->route.interface;
	struct pnr_interface top, below;

	pnr_interface_read(context->ctx, name, &top);
	below = top;
	if (top.lower[0])
		pnr_interface_read(context->ctx, name = top.lower, &below);

	if (pnr_equal(below.kind, "bridge"))
		pnr_check_warn(context,
			       PNR_FMT("the address is on the bridge %s; RDMA bypasses bridges, "
				       "which not every adapter copes with",
				       name),
			       "move it to a port of its own, or to a VLAN directly on that port");
	else if (pnr_equal(below.kind, "bond") && !pnr_equal(below.bond_mode, "active-backup") &&
		 !strstr(context->server->port->adapter, "bond"))
		pnr_check_warn(context,
			       PNR_FMT("the address is on %s in mode %s, which RDMA follows only "
				       "where the adapter bonds its own ports",
				       name, below.bond_mode),
			       "bond two ports of one adapter, or set 'bond-mode active-backup'");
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
	struct pnr_physical_ports physicals;

	if (context->server->port->fabric != PNR_ROCE)
		return pnr_check_pass(context, seen);
	pnr_interface_physical_ports(context->ctx, route->interface, &physicals);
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

/* Adapters take the priority from the type of service's three highest bits, unless told not to. */
static unsigned nfs_priority(const struct pnr_ctx *ctx, const struct pnr_port *port)
{
	char text[16];
	unsigned tos = 0;

	pnr_file_read_line(PNR_PATH(ctx, TOS_FILE, port->adapter, port->number), text,
			   sizeof(text));
	pnr_parse_number(text, 0, 255, &tos);
	return tos >> 5;
}

void pnr_judge_flow_control(const struct check_context *context, const char *physical,
			    const struct pnr_flow_control *flow)
{
	const struct pnr_port *port = context->server->port;
	unsigned priority = nfs_priority(context->ctx, port);
	int lossless = ffs(flow->priorities) - 1;

	if (flow->priorities & 1U << priority)
		pnr_check_pass(context, PNR_FMT("%s has PFC on priority %u", physical, priority));
	else if (flow->priorities)
		pnr_check_warn(
			context,
			PNR_FMT("%s has PFC on priority %d, but NFS is sent with priority %u",
				physical, lossless, priority),
			PNR_FMT("at each boot, before the mount, run 'mkdir -p " TOS_FOLDER
				"; echo %d >" TOS_FILE "'",
				port->adapter, lossless << 5 | 10, port->adapter, port->number));
	else if (flow->pauses)
		pnr_check_pass(context, PNR_FMT("%s uses pause frames", physical));
	else if (flow->knows_priorities && flow->knows_pauses)
		pnr_check_warn(context,
			       PNR_FMT("%s has neither PFC nor pause frames, so congestion drops "
				       "packets",
				       physical),
			       PNR_FMT("unless the fabric relies on ECN, run 'ethtool -A %s rx on "
				       "tx on', and set the switch alike",
				       physical));
	else
		pnr_check_skip(context, PNR_FMT("the driver of %s does not tell", physical));
}

void pnr_check_flow_control(const struct check_context *context)
{
	struct pnr_flow_control flow;
	struct pnr_physical_ports physicals;

	/* InfiniBand never drops for congestion, and iWARP has TCP beneath it. */
	if (context->server->port->fabric != PNR_ROCE)
		return;
	pnr_interface_physical_ports(context->ctx, context->server->route.interface, &physicals);
	PNR_EACH(physical, &physicals) {
		pnr_flow_control_read(physical->name, &flow);
		pnr_judge_flow_control(context, physical->name, &flow);
	}
}
