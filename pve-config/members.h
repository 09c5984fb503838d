/* The cluster's members, from /etc/pve/.members. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

struct pnr_member {
	char name[65];
	char address[46]; /* "" when the cluster does not know it */
	bool online;
	bool self;
};

/* Sorted by name, and always with this node among them. Start from { 0 }. */
struct pnr_members {
	char self[65];
	struct pnr_member *items;
	size_t count;
};

/* Without the file, this node stands alone under its host name. */
int pnr_members_read(const struct pnr_ctx *ctx, struct pnr_members *ret, struct pnr_error *err);
/* Fails with PNR_E_USAGE at the first name in the list @nodes, as typed, that is no member's. */
int pnr_members_check(const struct pnr_members *members, const char *nodes, struct pnr_error *err);
void pnr_drop_members(struct pnr_members *members);
