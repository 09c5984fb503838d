/* The guests of the whole cluster. */
#pragma once

#include "pve-config/members.h"
#include "pve-config/volumes.h"

struct pnr_guest {
	unsigned vmid;
	bool container;
	char node[PNR_NODE_NAME_SIZE];
	bool running; /* on this node, where a guest that migrates in runs before it belongs */
	bool busy;    /* a task on this node, such as its start, holds its lock file */
	struct pnr_guest_config config; /* @on_boot is also set if HA keeps it running */
};

/* Sorted by VMID. Start from { 0 }. */
struct pnr_guests {
	struct pnr_guest *items;
	size_t count;
};

int pnr_guests_read(const struct pnr_ctx *ctx, struct pnr_guests *ret, struct pnr_error *err);
void pnr_drop_guests(struct pnr_guests *guests);
/*
 * Shares the lock that Proxmox VE takes to start, migrate or back up @guest on this node, so that
 * such a task waits. Returns a descriptor to close, or -EWOULDBLOCK while one is at work.
 */
int pnr_guest_lock(const struct pnr_ctx *ctx, const struct pnr_guest *guest, bool makes_file);

/* "VM 100" or "CT 101", until the end of the enclosing block. */
#define PNR_GUEST_NAME(guest) PNR_FMT("%s %u", (guest)->container ? "CT" : "VM", (guest)->vmid)

/* On which node a guest is. Its configuration lies in that node's directory, and moves with it. */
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
