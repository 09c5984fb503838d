/* Standbys, and routes that would turn an outage into errors. */
#include <arpa/inet.h>
#include <linux/fib_rules.h>

#include "base/standby.h"
#include "doctor/check.h"
#include "node/failover-state.h"

struct search {
	unsigned char family, bytes[sizeof(struct in6_addr)];
	bool in_rules;
	char found[128]; /* as ip would show it */
};

static bool covers(const struct search *search, const unsigned char *prefix, unsigned bits)
{
	return memcmp(prefix, search->bytes, bits / 8) == 0 &&
	       (bits % 8 == 0 ||
		(prefix[bits / 8] ^ search->bytes[bits / 8]) >> (8 - bits % 8) == 0);
}

/* A rule with any other selector, and a route in another table, are meant for other traffic. */
static bool may_apply(const struct search *search, const struct pnr_routing_entry *entry)
{
	const struct rtattr *const *has = entry->attributes;

	if (!search->in_rules)
		return entry->head->rtm_table == RT_TABLE_MAIN ||
		       entry->head->rtm_table == RT_TABLE_DEFAULT;
	return !entry->head->rtm_src_len && !has[FRA_IIFNAME] && !has[FRA_OIFNAME] &&
	       !has[FRA_FWMARK] && !has[FRA_IP_PROTO] && !has[FRA_UID_RANGE] &&
	       !has[FRA_SPORT_RANGE] && !has[FRA_DPORT_RANGE] &&
	       !(entry->head->rtm_flags & FIB_RULE_INVERT);
}

/* Rules and routes use the same numbers for these kinds, and for their destination. */
static void examine(const struct pnr_routing_entry *entry, void *data)
{
	static const unsigned char everywhere[sizeof(struct in6_addr)];
	const struct rtmsg *head = entry->head;
	const struct rtattr *destination = entry->attributes[RTA_DST];
	const unsigned char *prefix = destination ? RTA_DATA(destination) : everywhere;
	const char *kind = head->rtm_type == RTN_BLACKHOLE ? "blackhole" : "prohibit";
	struct search *search = data;
	char text[INET6_ADDRSTRLEN];

	if ((head->rtm_type == RTN_BLACKHOLE || head->rtm_type == RTN_PROHIBIT) &&
	    may_apply(search, entry) && covers(search, prefix, head->rtm_dst_len))
		pnr_format(search->found, sizeof(search->found), "the %s %s for %s/%u", kind,
			   search->in_rules ? "rule" : "route",
			   inet_ntop(search->family, prefix, text, sizeof(text)),
			   head->rtm_dst_len);
}

static void check_routes_to(const struct check_context *context, const char *address)
{
	struct search search = { strchr(address, ':') ? AF_INET6 : AF_INET };

	if (inet_pton(search.family, address, search.bytes) != 1)
		return;
	pnr_routing_each(RTM_GETROUTE, search.family, examine, &search);
	search.in_rules = true;
	pnr_routing_each(RTM_GETRULE, search.family, examine, &search);
	if (search.found[0])
		pnr_check_warn(context,
			       PNR_FMT("%s covers %s; whenever no better route does, as after a "
				       "link has gone down, even a hard mount gives guests errors",
				       search.found, address),
			       "give it the type 'unreachable', which the mount waits out; see 'ip "
			       "route' and 'ip rule'");
}

void pnr_check_fatal_routes(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	struct pnr_address_list list =
		pnr_storage_addresses(share->known ? &share->known->storage : &share->storage);

	if (!context->doctor->has_sysfs)
		return;
	if (!list.count)
		check_routes_to(context, context->server->address);
	for (size_t i = 0; i < list.count; i++)
		check_routes_to(context, list.items[i]);
}

static bool share_a_port(const struct pnr_route *a, const struct pnr_route *b)
{
	return a->adapter[0] && pnr_equal(a->adapter, b->adapter) && a->port == b->port;
}

void pnr_check_standby_ports(const struct check_context *context)
{
	const struct pnr_storage *storage = &context->share->known->storage;
	struct pnr_address_list list = pnr_storage_addresses(storage);
	struct pnr_route routes[PNR_COUNT(list.items)] = { 0 };
	PNR_AUTO(text) struct pnr_text seen = { 0 };

	if (!storage->standby[0] || !context->doctor->has_sysfs)
		return;
	for (size_t i = 0; i < list.count; i++) {
		pnr_route_find(context->ctx, list.items[i], &routes[i], NULL);
		if (!routes[i].adapter[0])
			return pnr_check_warn(
				context, PNR_FMT("no RDMA adapter leads to %s", list.items[i]),
				PNR_FMT("run 'pve-nfs-rdma doctor %s'", list.items[i]));
		for (size_t j = 0; j < i; j++)
			if (share_a_port(&routes[i], &routes[j]))
				return pnr_check_warn(
					context,
					PNR_FMT("%s and %s are both reached through %s port %u, so "
						"its failure takes both",
						list.items[j], list.items[i], routes[i].adapter,
						routes[i].port),
					"put the addresses in different subnets, with another port "
					"of this node in each");
		pnr_text_join(&seen, ", ",
			      PNR_FMT("%s through %s port %u", list.items[i], routes[i].adapter,
				      routes[i].port));
	}
	if (seen.length)
		pnr_check_pass(context, seen.data);
}

void pnr_check_standbys(const struct check_context *context)
{
	const struct pnr_share *share = context->share->known;
	struct pnr_health health = pnr_failover_health(context->ctx, share);
	PNR_AUTO(json) json_object *report = json_object_new_object();
	PNR_AUTO(text) struct pnr_text seen = { 0 };
	bool is_known = true;

	if (context->ctx->offline)
		return;
	if (health.fault != PNR_FAULT_NONE)
		return pnr_check_warn(context, health.cause, health.remedy);
	pnr_failover_describe(context->ctx, &share->storage, share->mount, report);
	PNR_JSON_EACH(item, pnr_json_get(report, "addresses")) {
		const char *state = pnr_json_string(item, "state");

		is_known &= pnr_list_has(PNR_ADDRESS_ACTIVE "," PNR_ADDRESS_READY, state);
		pnr_text_join(&seen, ", ",
			      PNR_FMT("%s is %s", pnr_json_string(item, "address"), state));
	}
	if (pnr_json_get(report, "last_move"))
		pnr_text_printf(&seen, "; it last %s",
				PNR_MOVE_TEXT(pnr_json_get(report, "last_move")));
	if (seen.length && is_known)
		pnr_check_pass(context, seen.data);
	else if (seen.length)
		pnr_check_unknown(context, seen.data,
				  "if the keeper runs, ask again in half a minute");
}
