/*
 * The only way to touch /etc/pve. pmxcfs can stand still, and then so does every system call on it,
 * so each runs in a child that is abandoned at a deadline.
 */
#pragma once

#include "base/worker.h"

#define PNR_PMXCFS_FOLDER "/etc/pve"

/* Runs in the child, and returns 0 or a negative errno. */
typedef int pnr_pmxcfs_fn(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output);

struct pnr_pmxcfs_call {
	const char *what; /* for the error */
	pnr_pmxcfs_fn *fn;
	const void *input;
	bool writes; /* which waits for the whole cluster, and so gets longer */
};

/* @output, which may be NULL, is replaced. At the deadline, fails with -ETIME and "no-pmxcfs". */
int pnr_pmxcfs_run(const struct pnr_ctx *ctx, struct pnr_pmxcfs_call call, struct pnr_text *output,
		   struct pnr_error *err);

/* Reads a file of at most 1 MiB. Returns 1, or 0 with @ret empty if there is no such file. */
int pnr_pmxcfs_read(const struct pnr_ctx *ctx, const char *path, struct pnr_text *ret,
		    struct pnr_error *err);
/* The pnr_pmxcfs_fn behind that, for use inside another. */
int pnr_pmxcfs_read_in_child(const struct pnr_ctx *ctx, const void *path, struct pnr_text *ret);
