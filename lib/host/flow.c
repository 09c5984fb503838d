#include "host/flow.h"

#include <linux/dcbnl.h>
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdalign.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/text.h"

#define ANY_PRIORITY 0xff

/* The payload of the attribute @type among those in @length bytes, which becomes its length. */
static const void *find_attribute(const void *attributes, int *length, unsigned type)
{
	for (const struct rtattr *at = attributes; at && RTA_OK(at, *length);
	     at = RTA_NEXT(at, *length)) {
		if ((at->rta_type & NLA_TYPE_MASK) == type) {
			*length = RTA_PAYLOAD(at);
			return RTA_DATA(at);
		}
	}
	return NULL;
}

static void parse_dscp_map(const void *ieee, int left, struct pnr_flow_control *flow)
{
	for (const struct rtattr *at = find_attribute(ieee, &left, DCB_ATTR_IEEE_APP_TABLE);
	     at && RTA_OK(at, left); at = RTA_NEXT(at, left)) {
		const struct dcb_app *app = RTA_DATA(at);

		if (at->rta_type == DCB_ATTR_IEEE_APP && RTA_PAYLOAD(at) >= sizeof(*app) &&
		    app->selector == IEEE_8021QAZ_APP_SEL_DSCP && app->protocol < PNR_DSCP_COUNT &&
		    app->priority < 8)
			flow->dscp_priorities[app->protocol] |= 1U << app->priority;
	}
}

void pnr_flow_control_parse(const void *reply, size_t length, struct pnr_flow_control *flow)
{
	const struct nlmsghdr *header = reply;
	const size_t start = NLMSG_SPACE(sizeof(struct dcbmsg));

	if (length < start || header->nlmsg_type != RTM_GETDCB)
		return;

	int left = (int)(length - start);
	const void *ieee = find_attribute((const char *)reply + start, &left, DCB_ATTR_IEEE);

	parse_dscp_map(ieee, left, flow);

	const uint8_t *pfc = find_attribute(ieee, &left, DCB_ATTR_IEEE_PFC);

	flow->knows_priorities = pfc && left >= (int)sizeof(struct ieee_pfc);
	if (flow->knows_priorities)
		flow->priorities = pfc[offsetof(struct ieee_pfc, pfc_en)];
}

/* The kernel has queued its reply by the time send() returns, so nothing here waits. */
static void read_priorities(const char *interface, struct pnr_flow_control *flow)
{
	PNR_AUTO(close) int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct dcbmsg dcb;
		struct rtattr name_header;
		char name[IF_NAMESIZE];
	} request = {
		.header = { sizeof(request), RTM_GETDCB, NLM_F_REQUEST },
		.dcb = { AF_UNSPEC, DCB_CMD_IEEE_GET },
		.name_header = { RTA_LENGTH(sizeof(request.name)), DCB_ATTR_IFNAME },
	};
	alignas(struct nlmsghdr) char reply[16384];

	PNR_COPY(request.name, interface);
	if (fd < 0 || send(fd, &request, sizeof(request), 0) < 0)
		return;

	ssize_t length = recv(fd, reply, sizeof(reply), MSG_DONTWAIT);

	if (length > 0)
		pnr_flow_control_parse(reply, length, flow);
}

static void read_pauses(const char *interface, struct pnr_flow_control *flow)
{
	PNR_AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_pauseparam pause = { .cmd = ETHTOOL_GPAUSEPARAM };
	struct ifreq request = { .ifr_data = (char *)&pause };

	PNR_COPY(request.ifr_name, interface);
	flow->knows_pauses = fd >= 0 && ioctl(fd, SIOCETHTOOL, &request) == 0;
	flow->pauses = pause.rx_pause && pause.tx_pause;
}

void pnr_flow_control_read(const char *interface, struct pnr_flow_control *ret)
{
	*ret = (struct pnr_flow_control){ 0 };
	read_priorities(interface, ret);
	read_pauses(interface, ret);
}

void pnr_vlan_read_egress_map(const struct pnr_ctx *ctx, const char *vlan,
			      struct pnr_roce_marking *marking)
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

static uint8_t priorities_for(const struct pnr_flow_control *flow,
			      const struct pnr_roce_marking *marking, unsigned tos)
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

uint8_t pnr_roce_priorities(const struct pnr_flow_control *flow,
			    const struct pnr_roce_marking *marking)
{
	uint8_t priorities = 0;

	for (int tos = 0; tos <= UINT8_MAX; tos++)
		if (marking->tos < 0 || marking->tos == tos)
			priorities |= priorities_for(flow, marking, tos);
	return priorities;
}
