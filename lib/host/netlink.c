#include "host/netlink.h"

#include <errno.h>
#include <sys/socket.h>

#include "base/array.h"
#include "base/cleanup.h"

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
int pnr_routing_each(unsigned short request, unsigned char family, pnr_routing_fn *fn, void *data)
{
	PNR_AUTO(close) int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	struct {
		struct nlmsghdr header;
		struct rtmsg head;
	} question = { { sizeof(question), request, NLM_F_REQUEST | NLM_F_DUMP }, { family } };
	struct nlmsghdr page[32768 / sizeof(struct nlmsghdr)];

	if (netlink < 0 || send(netlink, &question, sizeof(question), 0) < 0)
		return -errno;
	for (ssize_t left; (left = recv(netlink, page, sizeof(page), MSG_DONTWAIT)) > 0;)
		for (struct nlmsghdr *at = page; NLMSG_OK(at, left); at = NLMSG_NEXT(at, left)) {
			/* An error here means a kernel without such entries. */
			if (at->nlmsg_type == NLMSG_DONE || at->nlmsg_type == NLMSG_ERROR)
				return 0;
			visit(at, fn, data);
		}
	return -errno;
}
