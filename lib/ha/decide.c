#include "ha/decide.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "fstab-gen/options.h"
#include "pve-config/syntax.h"

/* HA's daemons write their status every 10 s. */
#define ALIVE_SECONDS 45
#define SEPARATORS ",; \t"
#define NOT_LISTED (-1)
#define FORBIDDEN (-2)
#define NONE ((struct pnr_objection){ "" })

struct pnr_objection pnr_objection(const char *format, ...)
{
	struct pnr_objection result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

static const char *find_obstacle(const struct pnr_storage *storage, const char *kernel)
{
	struct in6_addr address;

	if (storage->transport != PNR_RDMA || storage->prefer_rdma)
		return "over TCP, nothing holds back the writes of a guest that has left";
	if (storage->version != PNR_NFS_ANY && storage->version < PNR_NFS_4_1)
		return "with NFS 3 or 4.0, the kernel may not discard every waiting write";
	if (pnr_options_fail_io(storage->options))
		return "the mount has an option that makes it fail in an outage";
	if (inet_pton(AF_INET6, storage->server, &address) == 1 && IN6_IS_ADDR_LINKLOCAL(&address))
		return "a link-local address cannot be fenced";
	if (kernel && strverscmp(kernel, "6.5") < 0)
		return "before Linux 6.5, the kernel cannot discard waiting writes";
	return NULL;
}

int pnr_ha_check_setting(const struct pnr_storage *storage, const char *kernel,
			 struct pnr_error *err)
{
	const char *obstacle = storage->abandon_after ? find_obstacle(storage, kernel) : NULL;

	return obstacle ? pnr_fail(err, ENOTSUP, PNR_E_CANNOT_ABANDON,
				   PNR_FMT("cannot use --abandon-after for the storage '%s'",
					   storage->id),
				   obstacle, "change that, or give --abandon-after 0")
			: 0;
}

struct pnr_objection pnr_ha_judge_cut(const struct pnr_cut *cut)
{
	if (cut->has_path)
		return pnr_objection("an address of the server answers, or may do so");
	if (!cut->is_dead)
		return pnr_objection("no RDMA path is known to be dead; the server may be slow");
	if (cut->version < PNR_NFS_4_1)
		return pnr_objection("the queue of NFS 3 or 4.0 cannot be discarded safely");
	if (!pnr_equal(cut->takeover.answer, PNR_TAKEOVER_SAFE))
		return pnr_objection("it is not safe to start them elsewhere (takeover: %s)",
				     cut->takeover.answer);
	if (cut->seconds_left > 0)
		return pnr_objection("the path has %" PRId64 " s left to return",
				     cut->seconds_left);
	return NONE;
}

bool pnr_ha_keeps_here(const struct pnr_ha *ha, const char *sid, const char *self)
{
	json_object *service = pnr_ha_service(ha, sid);

	return pnr_ha_wants_started(ha, sid) && pnr_equal(pnr_json_string(service, "node"), self) &&
	       pnr_list_has("started,freeze,migrate,relocate", pnr_json_string(service, "state"));
}

static bool is_alive(json_object *status, int64_t now)
{
	return pnr_json_int(status, "timestamp") >= now - ALIVE_SECONDS;
}

static bool lrm_works(const struct pnr_ha *ha, const char *name, const char *modes, int64_t now)
{
	json_object *status = pnr_json_get(ha->lrms, name);

	return is_alive(status, now) && pnr_list_has(modes, pnr_json_string(status, "mode"));
}

struct pnr_objection pnr_ha_judge_stack(const struct pnr_ha *ha, const char *self, bool is_quorate,
					int64_t now)
{
	if (!is_quorate)
		return pnr_objection("this node has no quorum");
	if (pnr_json_get(ha->manager, "disarm") ||
	    strstr(pnr_text_string(&ha->commands), "disarm-ha "))
		return pnr_objection("HA is disarmed");
	if (now && !is_alive(ha->manager, now))
		return pnr_objection("HA has no master at work");
	if (now && !lrm_works(ha, self, "active,maintenance", now))
		return pnr_objection("pve-ha-lrm is not at work on this node");
	return NONE;
}

/* An item of the list may have a priority, as in "pve2:1". */
static int priority_in(const char *nodes, const char *name)
{
	struct pnr_span rest = pnr_span_of(nodes), item, number;

	while (pnr_span_next(&rest, SEPARATORS, &item)) {
		struct pnr_span node = item;
		unsigned priority = 0;

		if (pnr_span_split(item, ":", &node, &number))
			pnr_parse_number(PNR_FMT("%.*s", (int)number.length, number.start), 0,
					 INT_MAX, &priority);
		if (pnr_span_is(node, name))
			return (int)priority;
	}
	return NOT_LISTED;
}

static bool applies(json_object *rule, const char *sid)
{
	struct pnr_span rest = pnr_span_of(pnr_json_string(rule, "resources")), item;

	while (!pnr_ha_flag(rule, "disable", false) && pnr_span_next(&rest, SEPARATORS, &item))
		if (pnr_span_is(item, sid))
			return true;
	return false;
}

static bool binds(json_object *rule, const char *affinity, const char *sid)
{
	return pnr_equal(pnr_json_string(rule, "affinity"), affinity) &&
	       pnr_equal(pnr_json_string(rule, "type"), "resource-affinity") && applies(rule, sid);
}

static int rank(json_object *affinity, const char *name)
{
	int priority = priority_in(pnr_json_string(affinity, "nodes"), name);
	bool is_strict =
		pnr_ha_flag(affinity, "strict", pnr_ha_flag(affinity, "restricted", false));

	return priority == NOT_LISTED && is_strict ? FORBIDDEN : priority;
}

static bool is_online(json_object *state)
{
	return pnr_equal(json_object_get_string(state), "online");
}

/* With failback, HA would at once send the guest on to a node that it prefers, such as this one. */
static bool may_stay_on(const struct pnr_ha *ha, const char *sid, const char *name)
{
	json_object *resource = pnr_json_get(ha->resources, sid);
	/* Proxmox VE 8 has groups in place of rules. */
	json_object *affinity = pnr_json_get(ha->groups, pnr_json_string(resource, "group"));
	bool fails_back =
		pnr_ha_flag(resource, "failback", !pnr_ha_flag(affinity, "nofailback", false));

	PNR_JSON_MEMBERS(rule, ha->rules)
		if (pnr_equal(pnr_json_string(rule.val, "type"), "node-affinity") &&
		    applies(rule.val, sid))
			affinity = rule.val;
	PNR_JSON_MEMBERS(other, pnr_json_get(ha->manager, "node_status"))
		if (fails_back && is_online(other.val) &&
		    rank(affinity, other.key) > rank(affinity, name))
			return false;
	return rank(affinity, name) != FORBIDDEN;
}

static struct pnr_leaver *find(const struct pnr_leavers *leavers, const char *sid)
{
	PNR_EACH(leaver, leavers)
		if (pnr_equal(leaver->sid, sid))
			return leaver;
	return NULL;
}

/* Whether the guest is on that node, or is going there. */
static bool takes_up(const struct pnr_ha *ha, const struct pnr_leavers *leavers, const char *sid,
		     const char *name)
{
	const struct pnr_leaver *leaver = find(leavers, sid);
	json_object *service = pnr_ha_service(ha, sid);

	return pnr_equal(pnr_json_string(service, "node"), name) ||
	       pnr_equal(pnr_json_string(service, "target"), name) ||
	       (leaver && pnr_equal(leaver->target, name));
}

static bool may_go(const struct pnr_ha *ha, const struct pnr_leavers *leavers, const char *sid,
		   const char *name)
{
	const struct pnr_leaver *leaver = find(leavers, sid);
	const char *bound_for = pnr_json_string(pnr_ha_service(ha, sid), "target");

	if ((leaver && !pnr_list_has(leaver->nodes, name)) ||
	    (*bound_for && !pnr_equal(bound_for, name)))
		return false;
	PNR_JSON_MEMBERS(rule, ha->rules) {
		if (!binds(rule.val, "negative", sid))
			continue;
		PNR_JSON_MEMBERS(other, ha->resources)
			if (!pnr_equal(other.key, sid) && applies(rule.val, other.key) &&
			    takes_up(ha, leavers, other.key, name))
				return false;
	}
	return may_stay_on(ha, sid, name);
}

/* Adds @sid to @party, with all that HA moves along with it. */
static void gather(const struct pnr_ha *ha, const char *sid, json_object *party)
{
	if (pnr_json_get(party, sid) || !pnr_json_set(party, sid, json_object_new_boolean(true)))
		return;
	PNR_JSON_MEMBERS(rule, ha->rules) {
		if (!binds(rule.val, "positive", sid))
			continue;
		PNR_JSON_MEMBERS(other, ha->resources)
			if (applies(rule.val, other.key))
				gather(ha, other.key, party);
	}
}

/* Like HA's basic scheduler, this takes the node with the fewest guests. NULL if none will do. */
static const char *choose(const struct pnr_ha *ha, const struct pnr_leavers *leavers,
			  json_object *party)
{
	const char *best = NULL;
	unsigned least = UINT_MAX;

	PNR_JSON_MEMBERS(node, pnr_json_get(ha->manager, "node_status")) {
		/* The master accepts a node whose LRM has stopped, where nothing would start. */
		bool fits =
			is_online(node.val) &&
			lrm_works(ha, node.key, "active", pnr_json_int(ha->manager, "timestamp"));
		unsigned load = 0;

		PNR_JSON_MEMBERS(member, party)
			fits = fits && may_go(ha, leavers, member.key, node.key);
		PNR_JSON_MEMBERS(other, ha->resources)
			load += fits && takes_up(ha, leavers, other.key, node.key);
		if (fits && (load < least || (load == least && strcmp(node.key, best ?: "") < 0))) {
			best = node.key;
			least = load;
		}
	}
	return best;
}

struct pnr_objection pnr_ha_place(const struct pnr_ha *ha, struct pnr_leavers *leavers)
{
	PNR_EACH(leaver, leavers) {
		PNR_AUTO(json) json_object *party = json_object_new_object();

		if (leaver->target[0])
			continue;
		gather(ha, leaver->sid, party);
		PNR_JSON_MEMBERS(member, party)
			if (!find(leavers, member.key) && pnr_ha_wants_started(ha, member.key))
				return pnr_objection("an HA rule would move %s along with %s, "
						     "although that does not need to leave",
						     member.key, leaver->sid);

		const char *target = party ? choose(ha, leavers, party) : NULL;

		if (!target && !leaver->nodes[0])
			return pnr_objection(
				"no other node has shown that it can use every storage of %s",
				leaver->name);
		if (!target)
			return pnr_objection(
				"HA would not keep %s on a node that has answered "
				"(%.200s); see its rules and failback, and 'ha-manager status'",
				leaver->name, leaver->nodes);
		PNR_EACH(member, leavers)
			if (pnr_json_get(party, member->sid))
				PNR_COPY(member->target, target);
	}
	return NONE;
}
