/* On which node a guest is. Its configuration lies in that node's directory, and moves with it. */
#pragma once

#include "pve-config/members.h"

struct pnr_whereabouts {
	unsigned vmid;
	char node[PNR_NODE_NAME_SIZE]; /* "" if there is no such guest */
	bool is_here;
	bool is_certain; /* /etc/pve is quorate, so this is not out of date */
	/* When the file last changed, or 0. pmxcfs counts a move as a change, as others do. */
	int64_t stamp;
};

/* Fills in each of @guests for its VMID. Without any /etc/pve, there is no guest anywhere. */
int pnr_whereabouts_read(const struct pnr_ctx *ctx, struct pnr_whereabouts *guests, size_t count,
			 struct pnr_error *err);
