/* The cluster's members, from /etc/pve/.members. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

#define PNR_NODE_NAME_SIZE 65
/* Takes the name of a member. */
#define PNR_KNOWN_HOSTS "/etc/pve/nodes/%s/ssh_known_hosts"

struct pnr_member {
	char name[PNR_NODE_NAME_SIZE];
	char address[46]; /* "" when the cluster does not know it */
	bool online;
	bool self;
};

/* Sorted by name, and always with this node among them. Start from { 0 }. */
struct pnr_members {
	char self[PNR_NODE_NAME_SIZE];
	struct pnr_member *items;
	size_t count;
};

/* Without the file, this node stands alone under its host name. */
int pnr_members_read(const struct pnr_ctx *ctx, struct pnr_members *ret, struct pnr_error *err);
/* With "all", unless a member has that name, a list means the empty one, which restricts nothing.
 */
const char *pnr_nodes_meant(const struct pnr_members *members, const char *typed);
/* Fails with PNR_E_USAGE at the first name in the list @nodes, as typed, that is no member's. */
int pnr_members_check(const struct pnr_members *members, const char *nodes, struct pnr_error *err);
/* Whether any name in such a list is a member's. */
bool pnr_members_any(const struct pnr_members *members, const char *nodes);
/* NULL if there is none. */
const struct pnr_member *pnr_members_find(const struct pnr_members *members, const char *name);
void pnr_drop_members(struct pnr_members *members);

/* Without its domain. "" for an image that has no /etc/hostname yet. */
void pnr_host_name(const struct pnr_ctx *ctx, char ret[PNR_NODE_NAME_SIZE]);
/* Whether it has a PNR_KNOWN_HOSTS. */
bool pnr_member_has_host_key(const struct pnr_ctx *ctx, const struct pnr_member *member);
