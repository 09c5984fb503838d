/* Child processes that can be waited for with a deadline, and abandoned. */
#pragma once

#include <sys/types.h>

#include "base/ctx.h"

/* A child leads its own process group, so that its children end with it. { 0 } is no child. */
struct pnr_child {
	pid_t pid;
	int pidfd; /* readable once the child has ended */
};

/* Takes charge of @pid, which is killed if that fails. */
int pnr_child_adopt(struct pnr_child *child, pid_t pid);
/* The exit status, 128 plus the signal, or -ETIMEDOUT with the child still running. */
int pnr_child_wait(struct pnr_child *child, pnr_deadline deadline);
/* Kills the child and its group, without waiting. */
void pnr_child_kill(const struct pnr_child *child);
/* Kills and reaps it. One that the kernel will not let go at once is left for later. */
void pnr_child_abandon(struct pnr_child *child);
/* Reaps those of them that have died since. It never waits. */
void pnr_children_reap(void);
