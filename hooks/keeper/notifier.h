/* Runs the programs in notify.d, one after another, without holding up the watch. */
#pragma once

#include <glob.h>

#include "base/program.h"
#include "node/health.h"

#define NOTIFIER_QUEUE 16

/* Start from { ctx, id }. */
struct notifier {
	const struct pnr_ctx *ctx;
	const char *id;
	struct change {
		struct pnr_health health;
		enum pnr_state old;
	} queue[NOTIFIER_QUEUE];
	size_t count;

	/* For the change at the head of the queue. */
	glob_t programs;
	size_t next;
	struct pnr_program program;
	pnr_deadline deadline;
};

void notifier_add(struct notifier *notifier, const struct pnr_health *health, enum pnr_state old);
/* Never waits. Returns whether there is more to do. */
bool notifier_step(struct notifier *notifier);
