/* The folder on the share that holds fio's files, which are named 0, 1, 2 and so on. */
#pragma once

#include <stdint.h>

#include "base/ctx.h"
#include "base/error.h"

struct pnr_scratch {
	char name[128]; /* the same for every run of this node, so that one can clear up after
			   another */
	char path[256];
	uint64_t size;
	bool made; /* or may have been */
};

/* Checks that @size bytes fit, and makes the folder and its sparse files in @parent. */
int pnr_scratch_make(const struct pnr_ctx *ctx, const char *parent, uint64_t size,
		     struct pnr_scratch *scratch, struct pnr_error *err);
int pnr_scratch_remove(const struct pnr_ctx *ctx, struct pnr_scratch *scratch,
		       struct pnr_error *err);
