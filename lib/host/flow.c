#include "host/flow.h"

#include <linux/dcbnl.h>
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <stdalign.h>

#include "base/cleanup.h"
#include "host/adapter.h"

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

void pnr_flow_control_read(const char *interface, struct pnr_flow_control *ret)
{
	struct ethtool_pauseparam pause = { .cmd = ETHTOOL_GPAUSEPARAM };

	*ret = (struct pnr_flow_control){ 0 };
	read_priorities(interface, ret);
	ret->knows_pauses = pnr_interface_ioctl(interface, SIOCETHTOOL,
						&(struct ifreq){ .ifr_data = (char *)&pause });
	ret->pauses = pause.rx_pause && pause.tx_pause;
}
