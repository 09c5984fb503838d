#include "pve-config/members.h"

#include <arpa/inet.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/json.h"
#include "base/path.h"
#include "pve-config/pmxcfs.h"
#include "pve-config/schema.h"

#define MEMBERS "/etc/pve/.members"

static int refuse(const char *cause, struct pnr_error *err)
{
	return pnr_fail(err, EBADMSG, PNR_E_BAD_MEMBERS, "cannot read " MEMBERS, cause,
			"see 'systemctl status pve-cluster'");
}

static bool is_address(const char *text)
{
	struct in6_addr address;

	return inet_pton(AF_INET, text, &address) == 1 || inet_pton(AF_INET6, text, &address) == 1;
}

/* Names and addresses go on to ssh's command line, so nothing else may pass for one. */
static int add_member(struct pnr_members *members, const char *name, json_object *details,
		      struct pnr_error *err)
{
	struct pnr_member *member = PNR_APPEND(members);
	const char *address = pnr_json_string(details, "ip");

	if (!member)
		return pnr_fail_memory(err);
	if (details && !pnr_node_name_is_valid(pnr_span_of(name)))
		return refuse(PNR_FMT("'%s' is not a node name", name), err);
	PNR_COPY(member->name, name);
	PNR_COPY(member->address, is_address(address) ? address : "");
	member->self = pnr_equal(member->name, members->self);
	member->online = member->self || pnr_json_int(details, "online");
	return 0;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct pnr_member *)a)->name, ((const struct pnr_member *)b)->name);
}

void pnr_host_name(const struct pnr_ctx *ctx, char ret[PNR_NODE_NAME_SIZE])
{
	if (ctx->offline)
		pnr_file_read_line(PNR_PATH(ctx, "/etc/hostname"), ret, PNR_NODE_NAME_SIZE);
	else
		gethostname(ret, PNR_NODE_NAME_SIZE);
	ret[strcspn(ret, ". \t\r")] = '\0';
}

bool pnr_member_has_host_key(const struct pnr_ctx *ctx, const struct pnr_member *member)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	return pnr_pmxcfs_read(ctx, PNR_FMT(PNR_KNOWN_HOSTS, member->name), &text, NULL) > 0;
}

int pnr_members_read(const struct pnr_ctx *ctx, struct pnr_members *ret, struct pnr_error *err)
{
	PNR_AUTO(members) struct pnr_members members = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_pmxcfs_read(ctx, MEMBERS, &text, err);
	PNR_AUTO(json) json_object *file = r > 0 ? pnr_json_parse(&text) : NULL;

	if (r > 0 && !pnr_node_name_is_valid(pnr_span_of(pnr_json_string(file, "nodename"))))
		return refuse("it is not JSON that names this node", err);
	if (file)
		PNR_COPY(members.self, pnr_json_string(file, "nodename"));
	else
		pnr_host_name(ctx, members.self);
	PNR_JSON_MEMBERS(node, pnr_json_get(file, "nodelist"))
		if (r >= 0 && node.val)
			r = add_member(&members, node.key, node.val, err);
	if (r >= 0 && !pnr_members_find(&members, members.self))
		r = add_member(&members, members.self, NULL, err);
	if (r < 0)
		return r;
	if (members.items)
		qsort(members.items, members.count, sizeof(*members.items), by_name);
	*ret = members;
	members.items = NULL;
	return 0;
}

const char *pnr_nodes_meant(const struct pnr_members *members, const char *typed)
{
	struct pnr_span rest = pnr_span_of(typed ?: ""), item;

	while (pnr_span_next(&rest, ",;" PNR_BLANKS, &item)) {
		const char *name = PNR_SPAN_STRING(item);

		if (strcasecmp(name, "all") == 0 && !pnr_members_find(members, name))
			return "";
	}
	return typed;
}

int pnr_members_check(const struct pnr_members *members, const char *nodes, struct pnr_error *err)
{
	struct pnr_span rest = pnr_span_of(nodes ?: ""), item;

	while (pnr_span_next(&rest, ",;" PNR_BLANKS, &item)) {
		const char *name = PNR_SPAN_STRING(item), *nearest = NULL;

		PNR_EACH(member, members)
			nearest = pnr_nearer(name, nearest, member->name);
		if (!pnr_members_find(members, name))
			return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot use --nodes",
					PNR_FMT("the cluster has no node '%.100s'%s", name,
						PNR_IS_IT(nearest)),
					"'pvecm nodes' lists the names");
	}
	return 0;
}

bool pnr_members_any(const struct pnr_members *members, const char *nodes)
{
	struct pnr_span rest = pnr_span_of(nodes ?: ""), item;

	while (pnr_span_next(&rest, ",;" PNR_BLANKS, &item))
		if (pnr_members_find(members, PNR_SPAN_STRING(item)))
			return true;
	return false;
}

const struct pnr_member *pnr_members_find(const struct pnr_members *members, const char *name)
{
	PNR_EACH(member, members)
		if (pnr_equal(member->name, name))
			return member;
	return NULL;
}

void pnr_drop_members(struct pnr_members *members)
{
	free(members->items);
	*members = (struct pnr_members){ 0 };
}
