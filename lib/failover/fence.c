/*
 * A fence is what these commands would make:
 *
 *   ip rule add pref 2 to ADDRESS nop
 *   ip rule add pref 1 to ADDRESS ipproto tcp goto 2        and the same for udp and icmp
 *   ip rule add pref 1 from 0.0.0.0/32 to ADDRESS unreachable
 *
 * The RDMA connection manager looks for its route with neither a protocol nor a source. The jumps
 * pass over our last rule alone, because the kernel puts a new rule behind those of the same
 * preference. So the node's own rules apply as before. Any other kind than "unreachable" would
 * give the writers on a hard mount an error.
 */
#include "failover/fence.h"

#include <arpa/inet.h>
#include <linux/fib_rules.h>
#include <sys/file.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "host/netlink.h"
#include "node/state-file.h"

#define PREFERENCE 1
/* Marks our rules. No routing daemon has this number. */
#define OWNER 249
#define SWEEP_WAIT_MS 1000
#define SWEEP_POLL_MS 5

/* In the order of their making, and removed backwards: TCP never meets the last one alone. */
static const struct rule {
	uint8_t action, protocol;
} rules[] = {
	{ FR_ACT_NOP },
	{ FR_ACT_GOTO, IPPROTO_TCP },
	{ FR_ACT_GOTO, IPPROTO_UDP },
	{ FR_ACT_GOTO, IPPROTO_ICMP },
	{ FR_ACT_UNREACHABLE },
};

struct request {
	struct nlmsghdr header;
	struct fib_rule_hdr rule;
	char attributes[64];
};

struct fenced {
	struct in_addr *items;
	size_t count;
};

static void put(struct request *request, unsigned short type, const void *value, size_t size)
{
	char *end = (char *)request + request->header.nlmsg_len;

	memcpy(end, &(struct rtattr){ RTA_LENGTH(size), type }, sizeof(struct rtattr));
	memcpy(end + RTA_LENGTH(0), value, size);
	request->header.nlmsg_len += RTA_SPACE(size);
}

/* The kernel has queued its reply by the time send() returns, so nothing here waits. */
static int change_rule(int netlink, bool adds, const struct rule *rule, struct in_addr address)
{
	struct request request = {
		{ NLMSG_LENGTH(sizeof(request.rule)), adds ? RTM_NEWRULE : RTM_DELRULE,
		  NLM_F_REQUEST | NLM_F_ACK | (adds ? NLM_F_CREATE | NLM_F_EXCL : 0) },
		{ AF_INET, .dst_len = 32, .action = rule->action },
	};
	struct {
		struct nlmsghdr header;
		struct nlmsgerr error;
	} reply;

	put(&request, FRA_DST, &address, sizeof(address));
	put(&request, FRA_PRIORITY, &(uint32_t){ PREFERENCE + (rule->action == FR_ACT_NOP) }, 4);
	put(&request, FRA_PROTOCOL, &(uint8_t){ OWNER }, 1);
	if (rule->action == FR_ACT_GOTO) {
		put(&request, FRA_IP_PROTO, &rule->protocol, 1);
		put(&request, FRA_GOTO, &(uint32_t){ PREFERENCE + 1 }, 4);
	} else if (rule->action == FR_ACT_UNREACHABLE) {
		request.rule.src_len = 32;
		put(&request, FRA_SRC, &(struct in_addr){ INADDR_ANY }, 4);
	}
	if (send(netlink, &request, request.header.nlmsg_len, 0) < 0 ||
	    recv(netlink, &reply, sizeof(reply), MSG_DONTWAIT) < 0)
		return -errno;
	return reply.error.error == (adds ? -EEXIST : -ENOENT) ? 0 : reply.error.error;
}

static int change_rules(bool adds, struct in_addr address)
{
	PNR_AUTO(close) int netlink = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE);
	int r = netlink < 0 ? -errno : 0;

	for (size_t i = 0; r == 0 && i < PNR_COUNT(rules); i++)
		r = change_rule(netlink, adds, &rules[adds ? i : PNR_COUNT(rules) - 1 - i],
				address);
	return r;
}

/* Whoever wants the fence shares this lock, and whoever removes it has it alone. */
static int open_lock(struct in_addr address)
{
	return pnr_runtime_lock_open(PNR_FMT("fence.%s", inet_ntoa(address)));
}

int pnr_fence_raise(const char *address, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_deadline_in(SWEEP_WAIT_MS);
	struct in_addr parsed;
	int lock = inet_pton(AF_INET, address, &parsed) == 1 ? open_lock(parsed) : -EINVAL;
	int r = lock < 0 ? lock : 0;

	while (r == 0 && flock(lock, LOCK_SH | LOCK_NB) < 0) {
		r = pnr_expired(deadline) ? -errno : 0;
		pnr_sleep_until(pnr_deadline_in(SWEEP_POLL_MS));
	}
	r = r ?: change_rules(true, parsed);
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
	struct fenced *fenced = data;
	bool is_ours = owner && *(const uint8_t *)RTA_DATA(owner) == OWNER && destination &&
		       rule->head->rtm_type == rules[0].action;
	struct in_addr *slot = is_ours ? PNR_APPEND(fenced) : NULL;

	if (slot)
		memcpy(slot, RTA_DATA(destination), sizeof(*slot));
}

int pnr_fences_sweep(struct pnr_error *err)
{
	struct fenced fenced = { 0 };
	int r = pnr_routing_each(RTM_GETRULE, AF_INET, note_rule, &fenced);

	PNR_EACH(address, &fenced) {
		PNR_AUTO(close) int lock = open_lock(*address);

		if (lock < 0 || flock(lock, LOCK_EX | LOCK_NB) == 0)
			r = change_rules(false, *address) ?: r;
	}
	free(fenced.items);
	return r < 0 ? pnr_fail_errno(err, r, "cannot remove the routing rules of a move") : 0;
}

void pnr_fence_explain(const char *address, struct pnr_error *err)
{
	struct fenced fenced = { 0 };

	if (!PNR_ERROR_IS(err, PNR_E_NO_ROUTE))
		return;
	pnr_routing_each(RTM_GETRULE, AF_INET, note_rule, &fenced);
	PNR_EACH(item, &fenced)
		if (pnr_equal(inet_ntoa(*item), address))
			pnr_error_set(
				err, PNR_E_RDMA_SILENT, err->what,
				"it stopped answering, and the keeper began a move to another "
				"address",
				"wait for the move, which can take 90 s");
	free(fenced.items);
}
