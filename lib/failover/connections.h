/* The kernel's connections of one mount, as sysfs shows them, and pointing them elsewhere. */
#pragma once

#include "base/task.h"
#include "host/mounts.h"

struct pnr_connections {
	char folder[512]; /* a pattern for their switch in sysfs */
	struct pnr_connection {
		char file[512]; /* its "dstaddr" */
		char address[INET6_ADDRSTRLEN];
		ino_t inode;
	} items[PNR_NCONNECT_MAX]; /* as in mountstats, with the main one first */
	size_t count;
};

/* Fails with the code "cannot-move" unless it is certain which connections are those of @mount. */
int pnr_connections_read(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
			 struct pnr_connections *ret, struct pnr_error *err);
/* Whether none of them is established or being made. */
bool pnr_connections_are_down(const struct pnr_connections *connections);

/* Fill in the first group, leave the rest zero, and do not move it. */
struct pnr_move {
	char targets[PNR_NCONNECT_MAX][INET_ADDRSTRLEN];
	/*
	 * The kernel sends a moved connection's open requests again, and waits 15 s for one that
	 * the server is still working on. So a connection that works goes when it has none. If it
	 * stays busy, a fence before its target gives the server time to finish, which costs 3 s.
	 */
	bool is_planned;

	/* Found once: an old kernel tells them only by the address, which the move changes. */
	struct pnr_connections connections;
	struct pnr_move_writer {
		struct pnr_task task;
		pnr_deadline deadline;
		struct pnr_move_order {
			struct pnr_connection connection;
			const char *target;
			bool awaits_idle;
		} order;
		bool has_fence;
		int fence;
	} writers[PNR_NCONNECT_MAX];
	pnr_deadline idle_due, rest_end;
};

/* Never waits. Returns 1 once every connection points at its target, and 0 until then. */
int pnr_move_step(struct pnr_move *move, const struct pnr_ctx *ctx, const struct pnr_mount *mount,
		  struct pnr_error *err);
/*
 * Ends each that is established on a dead path, by a move to its own address. The kernel cannot do
 * that for IPv6, so there the mount at @path is given calls to lose. It never waits.
 */
void pnr_connections_sever(struct pnr_move *move, const struct pnr_connections *connections,
			   const char *path);
void pnr_drop_move(struct pnr_move *move);
