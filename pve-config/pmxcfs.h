/*
 * The only way to touch /etc/pve. pmxcfs can stand still, and then so does every system call on it,
 * so each runs in a child that is abandoned at a deadline.
 */
#pragma once

#include <signal.h>

#include "base/ctx.h"
#include "base/error.h"

#define PNR_PMXCFS_FOLDER "/etc/pve"
/* How long a writer waits for others. PVE gives up after 10 s, which a busy cluster can take. */
#define PNR_CONFIG_WAIT_MS 30000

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

/* Many small files, read by one child and sorted by name. Start from { 0 }. */
struct pnr_pmxcfs_files {
	struct pnr_pmxcfs_file {
		char name[NAME_MAX + 1]; /* the entry of the directory, without the suffix */
		int error;		 /* a negative errno if it could not be read */
		struct pnr_text text;
	} * items;
	size_t count;
};

/* Reads each @folder/NAME@suffix. The suffix may be a name beneath NAME, such as "/report". */
int pnr_pmxcfs_read_folder(const struct pnr_ctx *ctx, const char *folder, const char *suffix,
			   struct pnr_pmxcfs_files *ret, struct pnr_error *err);
/* The same for other files: the child of @call passes each to pnr_pmxcfs_send(). */
int pnr_pmxcfs_collect(const struct pnr_ctx *ctx, struct pnr_pmxcfs_call call,
		       struct pnr_pmxcfs_files *ret, struct pnr_error *err);
/* A file that is not there is left out, and so is a @name that comes again. */
void pnr_pmxcfs_send(const struct pnr_ctx *ctx, const char *name, const char *path,
		     struct pnr_text *output);
void pnr_drop_pmxcfs_files(struct pnr_pmxcfs_files *files);

struct pnr_pmxcfs {
	bool installed; /* false only if there is no /etc/pve at all */
	bool quorate;
	bool is_image; /* a plain folder under a root */
};

/* Fails with the code "no-pmxcfs" unless it is mounted and answers. @ret is set all the same. */
int pnr_pmxcfs_state(const struct pnr_ctx *ctx, struct pnr_pmxcfs *ret, struct pnr_error *err);
/* The same, or with "no-quorum". Under a root, a plain folder passes. */
int pnr_pmxcfs_check_writable(const struct pnr_ctx *ctx, struct pnr_error *err);

/* There is one writer at a time, so one name does, and the next writer clears a dead one's. */
#define PNR_TEMP_SUFFIX ".tmp.pve-nfs-rdma"

/* Start from { ctx, name, file }. */
struct pnr_cluster_lock {
	const struct pnr_ctx *ctx;
	const char *name;
	const char *file; /* that it protects */
	bool is_held;
	pnr_deadline taken;
	sigset_t signals; /* the mask to restore */
};

/* Signals stay blocked until it is dropped, so that none leaves the lock behind. */
int pnr_cluster_lock(struct pnr_cluster_lock *lock, struct pnr_error *err);
void pnr_drop_cluster_lock(struct pnr_cluster_lock *lock);
/* Waits until nobody holds it in an image, without taking it. */
int pnr_cluster_lock_await(const struct pnr_cluster_lock *lock, struct pnr_error *err);
/* pnr_pmxcfs_write() on the lock's file, unless the lock may have been lost. */
int pnr_cluster_write(const struct pnr_cluster_lock *lock, const struct pnr_text *text,
		      struct pnr_error *err);

/* Replaces a file that nobody else is writing, or deletes it if @text is NULL. */
int pnr_pmxcfs_write(const struct pnr_ctx *ctx, const char *file, const struct pnr_text *text,
		     struct pnr_error *err);
