#include "host/adapter.h"

#include <arpa/inet.h>
#include <sys/ioctl.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#define ADAPTERS "/sys/class/infiniband"
#define INTERFACES "/sys/class/net"
#define MAX_STACKING 8 /* the kernel allows no more */

/* Each lives until the end of the enclosing block. */
#define PORT_FILE(ctx, port, file)                                                                 \
	PNR_PATH(ctx, ADAPTERS "/%s/ports/%u/%s", (port)->adapter, (port)->number, file)
#define PORT_VALUE(ctx, port, ...) PNR_FIRST_LINE(PORT_FILE(ctx, port, PNR_FMT(__VA_ARGS__)))
#define NET_FILE(ctx, name, file) PNR_PATH(ctx, INTERFACES "/%s/%s", name, file)
#define NET_VALUE(ctx, name, file) PNR_FIRST_LINE(NET_FILE(ctx, name, file))
#define NET_LINK(ctx, name, link)                                                                  \
	basename(PNR_LINK_TARGET(PNR_LPATH(ctx, INTERFACES "/%s/%s", name, link)))

/* The next name in @folder, which may be NULL, that does not start with a dot. */
static const char *next_name(DIR *folder)
{
	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			return entry->d_name;
	return NULL;
}

/* "4: ACTIVE" gives "ACTIVE". */
static const char *without_number(const char *value)
{
	return value + strspn(value, "0123456789: ");
}

/* From "100 Gb/sec (4X EDR)" or "2.5 Gb/sec (1X SDR)", whatever the caller's locale. */
static unsigned parse_rate(const char *value)
{
	char *end;
	unsigned long mbps = 1000 * strtoul(value, &end, 10);

	if (end[0] == '.' && end[1] >= '0' && end[1] <= '9')
		mbps += 100UL * (end[1] - '0');
	return mbps <= UINT_MAX ? mbps : 0;
}

static void read_port(const struct pnr_ctx *ctx, struct pnr_port *port)
{
	PNR_COPY(port->state, without_number(PORT_VALUE(ctx, port, "state")));
	PNR_COPY(port->physical_state, without_number(PORT_VALUE(ctx, port, "phys_state")));
	port->active = pnr_after(port->state, "ACTIVE");
	port->rate_mbps = parse_rate(PORT_VALUE(ctx, port, "rate"));
	if (pnr_equal(without_number(PORT_VALUE(ctx, port, "../../node_type")), "RNIC"))
		port->fabric = PNR_IWARP;
	else if (pnr_equal(PORT_VALUE(ctx, port, "link_layer"), "InfiniBand"))
		port->fabric = PNR_INFINIBAND;
}

static int read_adapter(const struct pnr_ctx *ctx, const char *adapter, struct pnr_ports *ports)
{
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, ADAPTERS "/%s/ports", adapter));
	unsigned number;

	for (const char *name; (name = next_name(folder));) {
		if (!pnr_parse_number(name, 0, UINT_MAX, &number))
			continue;

		struct pnr_port *port = PNR_APPEND(ports);

		if (!port)
			return -ENOMEM;
		PNR_COPY(port->adapter, adapter);
		port->number = number;
		read_port(ctx, port);
	}
	return 0;
}

static int compare_ports(const void *first, const void *second)
{
	const struct pnr_port *a = first, *b = second;

	return strverscmp(a->adapter, b->adapter)
		       ?: (a->number > b->number) - (a->number < b->number);
}

int pnr_ports_read(const struct pnr_ctx *ctx, struct pnr_ports *ret, struct pnr_error *err)
{
	pnr_drop_ports(ret);

	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, ADAPTERS));

	if (!folder && errno != ENOENT)
		return pnr_fail_errno(err, errno, "cannot list " ADAPTERS);
	for (const char *name; (name = next_name(folder));)
		if (read_adapter(ctx, name, ret) < 0)
			return pnr_fail_memory(err);
	if (ret->count)
		qsort(ret->items, ret->count, sizeof(*ret->items), compare_ports);
	return 0;
}

void pnr_drop_ports(struct pnr_ports *ports)
{
	free(ports->items);
	*ports = (struct pnr_ports){ 0 };
}

const char *pnr_fabric_name(enum pnr_fabric fabric)
{
	return fabric == PNR_INFINIBAND ? "InfiniBand" : fabric == PNR_IWARP ? "iWARP" : "RoCE";
}

/* A RoCE GID is an IPv6 address, or an IPv4 address mapped into one. */
static bool gid_of_address(const char *address, struct in6_addr *ret)
{
	return inet_pton(AF_INET6, address, ret) == 1 ||
	       inet_pton(AF_INET6, PNR_FMT("::ffff:%s", address), ret) == 1;
}

/* The 20 bytes of an IPoIB interface's hardware address end with its port's GID. */
static bool gid_of_ipoib(const struct pnr_ctx *ctx, const char *interface, struct in6_addr *ret)
{
	const char *address = NET_VALUE(ctx, interface, "address");

	if (strlen(address) != 3 * 20 - 1)
		return false;
	for (size_t i = 0; i < sizeof(ret->s6_addr); i++)
		ret->s6_addr[i] = strtoul(address + 3 * (4 + i), NULL, 16);
	return true;
}

/* Tables have holes, so every slot is read. A NULL @gid or @interface matches any. */
static bool has_gid(const struct pnr_ctx *ctx, const struct pnr_port *port,
		    const struct in6_addr *gid, const char *interface)
{
	PNR_AUTO(closedir) DIR *folder = opendir(PORT_FILE(ctx, port, "gids"));
	struct in6_addr found;

	for (const char *slot; (slot = next_name(folder));) {
		if (gid && (!gid_of_address(PORT_VALUE(ctx, port, "gids/%s", slot), &found) ||
			    !IN6_ARE_ADDR_EQUAL(gid, &found)))
			continue;
		if (!interface ||
		    pnr_equal(PORT_VALUE(ctx, port, "gid_attrs/ndevs/%s", slot), interface))
			return true;
	}
	return false;
}

static bool serves(const struct pnr_ctx *ctx, const struct pnr_port *port, const char *interface,
		   const char *source)
{
	struct pnr_interface details;
	struct in6_addr gid;

	if (port->fabric == PNR_ROCE)
		return gid_of_address(source, &gid) && has_gid(ctx, port, &gid, interface);
	if (!interface)
		return false;
	if (port->fabric == PNR_INFINIBAND)
		return gid_of_ipoib(ctx, interface, &gid) && has_gid(ctx, port, &gid, NULL);
	/* iWARP takes the adapter's own interface, or a VLAN directly on it. */
	pnr_interface_read(ctx, interface, &details);
	return has_gid(ctx, port, NULL, *details.lower ? details.lower : interface);
}

const struct pnr_port *pnr_ports_serving(const struct pnr_ctx *ctx, const struct pnr_ports *ports,
					 const char *interface, const char *source)
{
	const struct pnr_port *best = NULL;

	PNR_EACH(port, ports)
		if ((!best || (port->active && !best->active)) &&
		    serves(ctx, port, interface, source))
			best = port;
	return best;
}

bool pnr_port_has_only_roce_v1(const struct pnr_ctx *ctx, const struct pnr_port *port)
{
	PNR_AUTO(closedir) DIR *folder = opendir(PORT_FILE(ctx, port, "gid_attrs/types"));
	bool v1 = false;

	for (const char *slot; port->fabric == PNR_ROCE && (slot = next_name(folder));) {
		const char *type = PORT_VALUE(ctx, port, "gid_attrs/types/%s", slot);

		if (pnr_equal(type, "RoCE v2"))
			return false;
		v1 |= pnr_equal(type, "IB/RoCE v1");
	}
	return v1;
}

bool pnr_port_counter(const struct pnr_ctx *ctx, const struct pnr_port *port, const char *name,
		      uint64_t *ret)
{
	const char *value = PORT_VALUE(ctx, port, "%s", name);

	if (*value < '0' || *value > '9')
		return false;
	*ret = strtoull(value, NULL, 10);
	return true;
}

void pnr_interface_read(const struct pnr_ctx *ctx, const char *name, struct pnr_interface *ret)
{
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, INTERFACES "/%s", name));
	PNR_AUTO(text) struct pnr_text uevent = { 0 };

	*ret = (struct pnr_interface){ 0 };
	PNR_COPY(ret->master, NET_LINK(ctx, name, "master"));
	PNR_COPY(ret->device, NET_LINK(ctx, name, "device"));
	PNR_COPY(ret->driver, NET_LINK(ctx, name, "device/driver"));
	pnr_file_read(NET_FILE(ctx, name, "uevent"), 4096, &uevent);
	for (char *rest = uevent.data, *line; (line = strsep(&rest, "\n"));)
		if (pnr_after(line, "DEVTYPE="))
			PNR_COPY(ret->kind, pnr_after(line, "DEVTYPE="));
	for (const char *entry; pnr_equal(ret->kind, "vlan") && (entry = next_name(folder));)
		if (pnr_after(entry, "lower_"))
			PNR_COPY(ret->lower, pnr_after(entry, "lower_"));
	PNR_COPY(ret->bond_mode, NET_VALUE(ctx, name, "bonding/mode"));
	ret->bond_mode[strcspn(ret->bond_mode, " ")] = '\0';
	ret->changes_address = pnr_after(NET_VALUE(ctx, name, "bonding/fail_over_mac"), "active");
	pnr_parse_number(NET_VALUE(ctx, name, "speed"), 1, INT_MAX, &ret->speed_mbps);
}

bool pnr_interface_ioctl(const char *name, unsigned long code, struct ifreq *request)
{
	PNR_AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	PNR_COPY(request->ifr_name, name);
	return fd >= 0 && ioctl(fd, code, request) == 0;
}

static void find_physical_ports(const struct pnr_ctx *ctx, const char *name, unsigned depth,
				struct pnr_physical_ports *physicals)
{
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, INTERFACES "/%s", name));

	if (access(NET_FILE(ctx, name, "device"), F_OK) < 0) {
		for (const char *entry; depth < MAX_STACKING && (entry = next_name(folder));)
			if (pnr_after(entry, "lower_"))
				find_physical_ports(ctx, pnr_after(entry, "lower_"), depth + 1,
						    physicals);
	} else if (physicals->count < PNR_COUNT(physicals->items)) {
		struct pnr_physical_port *physical = &physicals->items[physicals->count++];

		PNR_COPY(physical->name, name);
		pnr_parse_number(NET_VALUE(ctx, name, "mtu"), 0, INT_MAX, &physical->mtu);
	}
}

struct pnr_physical_ports pnr_interface_physical_ports(const struct pnr_ctx *ctx, const char *name)
{
	struct pnr_physical_ports physicals = { 0 };

	find_physical_ports(ctx, name, 0, &physicals);
	return physicals;
}

static size_t count_adapters(const struct pnr_ctx *ctx, const char *name)
{
	PNR_AUTO(closedir) DIR *folder = opendir(NET_FILE(ctx, name, "device/infiniband"));
	size_t count = 0;

	while (next_name(folder))
		count++;
	return count;
}

bool pnr_bond_is_in_adapter(const struct pnr_ctx *ctx, const char *bond)
{
	struct pnr_physical_ports physicals = pnr_interface_physical_ports(ctx, bond);
	struct pnr_interface first = { 0 }, port;
	size_t adapters = 0;

	PNR_EACH(physical, &physicals) {
		bool is_first = physical == physicals.items;

		pnr_interface_read(ctx, physical->name, &port);
		if (is_first)
			first = port;
		if (strncmp(first.device, port.device, strcspn(first.device, ".") + 1) != 0)
			return false;
		/* ConnectX-3 has both of its ports on one function. */
		if (is_first || !pnr_equal(first.device, port.device))
			adapters += count_adapters(ctx, physical->name);
	}
	return adapters == 1;
}

bool pnr_bond_disables_rdma(const struct pnr_ctx *ctx, const char *bond, char port[IF_NAMESIZE])
{
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, INTERFACES));
	struct pnr_interface interface, master;

	for (const char *name; (name = next_name(folder));) {
		pnr_interface_read(ctx, name, &interface);
		if (!pnr_equal(interface.driver, "ice") || !*interface.master ||
		    (bond && !pnr_equal(interface.master, bond)))
			continue;
		pnr_interface_read(ctx, interface.master, &master);
		if (pnr_equal(master.kind, "bond") && !count_adapters(ctx, name)) {
			pnr_copy(port, IF_NAMESIZE, name);
			return true;
		}
	}
	return false;
}
