/*
 * A fence is what these commands would make:
 *
 *   ip rule add pref 2 to ADDRESS nop
 *   ip route add unreachable ADDRESS table 20049
 *   ip rule add pref 1 to ADDRESS ipproto tcp goto 2        and the same for udp and icmp
 *   ip rule add pref 1 from 0.0.0.0/32 to ADDRESS lookup 20049
 *
 * The RDMA connection manager looks for its route with neither a protocol nor a source. The jumps
 * pass over our last rule alone, because the kernel puts a new rule behind those of the same
 * preference. So the node's own rules apply as before.
 *
 * A bond's ARP monitor asks in the same way, and without a route it never finds a working port. But
 * it accepts only routes of link scope, so it passes our route, where a rule would stop it. The
 * route also gives the one error that every hard mount waits out, even with fatal_neterrors.
 *
 * With IPv6, the kernel chooses a source and looks again, so the source tells nothing. But only a
 * connection that is bound names its interface. There, these stand for the last rule:
 *
 *   ip -6 rule add pref 1 to ADDRESS oif INTERFACE goto 2
 *   ip -6 rule add pref 1 to ADDRESS iif lo lookup 20049
 */
#include "failover/fence.h"

#include <arpa/inet.h>
#include <linux/fib_rules.h>
#include <sys/file.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "host/route.h"
#include "node/hold.h"
#include "node/state-file.h"

#define PREFERENCE 1
/* Marks our rules and routes. No routing daemon has this number. */
#define OWNER 249
#define TABLE 20049
#define SWEEP_WAIT_MS 1000
#define SWEEP_POLL_MS 5

/* In the order of their making, and removed backwards: TCP never meets the last one alone. */
static const struct rule {
	uint8_t action, protocol;
	uint8_t family; /* 0 for both */
	bool is_route;
} rules[] = {
	{ FR_ACT_NOP },
	{ .is_route = true },
	{ FR_ACT_GOTO, 0, AF_INET6 }, /* removed without its interface, which matches any jump */
	{ FR_ACT_GOTO, IPPROTO_TCP },
	{ FR_ACT_GOTO, IPPROTO_UDP },
	{ FR_ACT_GOTO, IPPROTO_ICMP, AF_INET },
	{ FR_ACT_GOTO, IPPROTO_ICMPV6, AF_INET6 },
	{ FR_ACT_TO_TBL },
};

struct request {
	struct nlmsghdr header;
	union {
		struct fib_rule_hdr rule;
		struct rtmsg route;
	};
	char attributes[128];
};

struct fence {
	uint8_t family;
	struct in6_addr address;     /* or the first 4 bytes of it */
	char interface[IF_NAMESIZE]; /* needed only to raise one for IPv6 */
};

struct fences {
	struct fence *items;
	size_t count;
};

#define ADDRESS_OF(fence)                                                                          \
	inet_ntop((fence)->family, &(fence)->address, (char[INET6_ADDRSTRLEN]){ 0 },               \
		  INET6_ADDRSTRLEN)

static void put(struct request *request, unsigned short type, const void *value, size_t size)
{
	char *end = (char *)request + request->header.nlmsg_len;

	memcpy(end, &(struct rtattr){ RTA_LENGTH(size), type }, sizeof(struct rtattr));
	memcpy(end + RTA_LENGTH(0), value, size);
	request->header.nlmsg_len += RTA_SPACE(size);
}

static void put_rule(struct request *request, bool adds, const struct rule *rule,
		     const struct fence *fence)
{
	request->header.nlmsg_type = adds ? RTM_NEWRULE : RTM_DELRULE;
	put(request, FRA_PRIORITY, &(uint32_t){ PREFERENCE + (rule->action == FR_ACT_NOP) }, 4);
	put(request, FRA_PROTOCOL, &(uint8_t){ OWNER }, 1);
	request->rule.action = rule->action;
	if (rule->action == FR_ACT_GOTO) {
		if (rule->protocol)
			put(request, FRA_IP_PROTO, &rule->protocol, 1);
		else if (adds)
			put(request, FRA_OIFNAME, fence->interface, strlen(fence->interface) + 1);
		put(request, FRA_GOTO, &(uint32_t){ PREFERENCE + 1 }, 4);
	}
	if (rule->action != FR_ACT_TO_TBL)
		return;
	/* It is removed by what it matches, whatever it does. */
	if (adds)
		put(request, FRA_TABLE, &(uint32_t){ TABLE }, 4);
	else
		request->rule.action = FR_ACT_UNSPEC;
	if (fence->family == AF_INET6) {
		put(request, FRA_IIFNAME, "lo", sizeof("lo"));
	} else {
		request->rule.src_len = 32;
		put(request, FRA_SRC, &(struct in_addr){ INADDR_ANY }, 4);
	}
}

static void put_route(struct request *request, bool adds)
{
	request->header.nlmsg_type = adds ? RTM_NEWROUTE : RTM_DELROUTE;
	request->route.rtm_protocol = OWNER;
	request->route.rtm_type = RTN_UNREACHABLE;
	put(request, RTA_TABLE, &(uint32_t){ TABLE }, 4);
}

/* The kernel has queued its reply by the time send() returns, so nothing here waits. */
static int change_rule(int netlink, bool adds, const struct rule *rule, const struct fence *fence)
{
	size_t size = fence->family == AF_INET ? sizeof(struct in_addr) : sizeof(struct in6_addr);
	int is_so_already = adds ? -EEXIST : rule->is_route ? -ESRCH : -ENOENT;
	struct request request = {
		{ NLMSG_LENGTH(sizeof(request.rule)),
		  .nlmsg_flags =
			  NLM_F_REQUEST | NLM_F_ACK | (adds ? NLM_F_CREATE | NLM_F_EXCL : 0) },
		.rule = { fence->family, .dst_len = 8 * size },
	};
	struct {
		struct nlmsghdr header;
		struct nlmsgerr error;
	} reply;

	/* Rules and routes name their destination alike. */
	put(&request, RTA_DST, &fence->address, size);
	if (rule->is_route)
		put_route(&request, adds);
	else
		put_rule(&request, adds, rule, fence);
	if (send(netlink, &request, request.header.nlmsg_len, 0) < 0 ||
	    recv(netlink, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return -errno;
	return reply.error.error == is_so_already ? 0 : reply.error.error;
}

static int change_rules(bool adds, const struct fence *fence)
{
	PNR_AUTO(close) int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	int r = netlink < 0 ? -errno : 0;

	for (size_t i = 0; r == 0 && i < PNR_COUNT(rules); i++) {
		const struct rule *rule = &rules[adds ? i : PNR_COUNT(rules) - 1 - i];

		if (!rule->family || rule->family == fence->family)
			r = change_rule(netlink, adds, rule, fence);
	}
	return r;
}

/* Whoever wants the fence shares this lock, and whoever removes it has it alone. */
static int open_lock(const struct fence *fence)
{
	return pnr_runtime_lock_open(PNR_FMT("fence.%s", ADDRESS_OF(fence)));
}

static int describe(const struct pnr_ctx *ctx, const char *address, struct fence *ret)
{
	struct pnr_route route;

	*ret = (struct fence){ strchr(address, ':') ? AF_INET6 : AF_INET };
	if (inet_pton(ret->family, address, &ret->address) != 1)
		return -EINVAL;
	if (ret->family == AF_INET)
		return 0;
	/* The kernel's connection to such an address is bound to an interface too. */
	if (IN6_IS_ADDR_LINKLOCAL(&ret->address))
		return -ENOTSUP;

	int r = pnr_route_find(ctx, address, &route, NULL);

	if (r == 0)
		PNR_COPY(ret->interface, route.interface);
	return r;
}

int pnr_fence_raise(const struct pnr_ctx *ctx, const char *address, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_deadline_in(SWEEP_WAIT_MS);
	struct fence fence;
	int lock = describe(ctx, address, &fence) ?: open_lock(&fence);
	int r = lock < 0 ? lock : 0;

	while (r == 0 && flock(lock, LOCK_SH | LOCK_NB) < 0) {
		r = pnr_expired(deadline) ? -errno : 0;
		pnr_sleep_until(pnr_deadline_in(SWEEP_POLL_MS));
	}
	r = r ?: change_rules(true, &fence);
	if (r == 0)
		return lock;
	pnr_drop_close(&lock);
	pnr_fences_sweep(NULL);
	return pnr_fail_errno(err, r, PNR_FMT("cannot add the routing rules for %s", address));
}

/* Each fence has its first rule for as long as it has any. */
static void note_rule(const struct pnr_routing_entry *rule, void *data)
{
	const struct rtattr *owner = rule->attributes[FRA_PROTOCOL];
	const struct rtattr *destination = rule->attributes[FRA_DST];
	struct fences *fences = data;
	bool is_ours = owner && *(const uint8_t *)RTA_DATA(owner) == OWNER && destination &&
		       rule->head->rtm_type == rules[0].action;
	struct fence *fence = is_ours ? PNR_APPEND(fences) : NULL;

	if (!fence)
		return;
	fence->family = rule->head->rtm_family;
	memcpy(&fence->address, RTA_DATA(destination),
	       MIN(RTA_PAYLOAD(destination), sizeof(fence->address)));
}

int pnr_fences_sweep(struct pnr_error *err)
{
	struct fences fences = { 0 };
	int r = pnr_routing_each(RTM_GETRULE, AF_INET, note_rule, &fences)
			?: pnr_routing_each(RTM_GETRULE, AF_INET6, note_rule, &fences);

	PNR_EACH(fence, &fences) {
		PNR_AUTO(close) int lock = open_lock(fence);

		if ((lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0) &&
		    !pnr_holds_fence(ADDRESS_OF(fence)))
			r = change_rules(false, fence) ?: r;
	}
	free(fences.items);
	return r < 0 ? pnr_fail_errno(err, r, "cannot remove the routing rules of a fence") : 0;
}
