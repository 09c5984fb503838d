/* libpve-nfs-rdma: shared storage over NFS/RDMA for Proxmox VE. */
#ifndef PVE_NFS_RDMA_H
#define PVE_NFS_RDMA_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Functions that can fail return 0, or a negative errno with @err filled in. An output named @ret
 * is set only on success. The library never prints or exits.
 *
 * Whatever may block runs in a child process, so do not ignore SIGCHLD or reap children that are
 * not yours, and call the library from a process with one thread.
 */

/* Owned by the caller, with nothing to free. Every field is UTF-8 that is safe to print. */
struct pnr_error {
	char code[32];	  /* a stable name for programs, such as "no-quorum" */
	char what[256];	  /* the step that failed */
	char cause[512];  /* what was observed */
	char remedy[512]; /* what to do next; empty when that is not known */
};

struct pnr_ctx;

/* @priority is syslog's: LOG_WARNING, LOG_INFO for progress, LOG_DEBUG for details. */
typedef void pnr_log_fn(void *data, int priority, const char *message);

/*
 * With a NULL @root, calls act on this node. With a folder, they edit the files under it and touch
 * no server, mount or systemd. Returns 0 or a negative errno.
 */
int pnr_ctx_new(const char *root, struct pnr_ctx **ret);
/* Accepts NULL. */
void pnr_ctx_free(struct pnr_ctx *ctx);
/* Messages are dropped until this is called. */
void pnr_ctx_set_log(struct pnr_ctx *ctx, pnr_log_fn *fn, void *data);
/* Bounds each wait for a server. 0 restores the defaults. */
void pnr_ctx_set_timeout(struct pnr_ctx *ctx, unsigned milliseconds);

/* What add or remove is asked to do. */
struct pnr_request;

/* @source is "SERVER:/EXPORT". It may be NULL for remove, or if the node has the storage. */
int pnr_request_new(const char *id, const char *source, struct pnr_request **ret,
		    struct pnr_error *err);
/* Accepts NULL. */
void pnr_request_free(struct pnr_request *request);
/*
 * Sets one of the command's flags, by its name without dashes: "content", "nconnect", "dry-run".
 * A switch takes "1" or "0". The value is copied, and checked when the request is used.
 */
int pnr_request_set(struct pnr_request *request, const char *name, const char *value,
		    struct pnr_error *err);

/* What a job found or did: the same JSON object that the command prints with --json. */
struct pnr_result;

/*
 * Asks @count servers at once for their exports and versions, and mounts nothing. A server that
 * fails is part of the result, and makes its "/ok" 0.
 */
int pnr_scan(const struct pnr_ctx *ctx, const char *const servers[], size_t count,
	     struct pnr_result **ret, struct pnr_error *err);
/* These two change this node alone. They are safe to repeat, and undo their steps if one fails. */
int pnr_add(const struct pnr_ctx *ctx, const struct pnr_request *request, struct pnr_result **ret,
	    struct pnr_error *err);
int pnr_remove(const struct pnr_ctx *ctx, const struct pnr_request *request,
	       struct pnr_result **ret, struct pnr_error *err);
/*
 * Changes a storage for the whole cluster, and waits up to @wait_seconds for the nodes. "/ok" is 0
 * if one of them has failed. Since 0.2.0.
 */
int pnr_set(const struct pnr_ctx *ctx, const struct pnr_request *request, unsigned wait_seconds,
	    struct pnr_result **ret, struct pnr_error *err);
/* The storages @ids on every node of the cluster, or all if @count is 0. Since 0.2.0. */
int pnr_list(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
	     struct pnr_result **ret, struct pnr_error *err);
/* Reports on the storages @ids, or on all if @count is 0. "/ok" is 0 unless all is well. */
int pnr_status(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
	       struct pnr_result **ret, struct pnr_error *err);

/* Accepts NULL. The strings of a result live as long as it does. */
void pnr_result_free(struct pnr_result *result);
const char *pnr_result_json(const struct pnr_result *result);

/* These take a JSON pointer (RFC 6901), such as "/storages/0/state". */

/* NULL unless there is a string. */
const char *pnr_result_string(const struct pnr_result *result, const char *pointer);
/* A boolean reads as 0 or 1, and what is no number as 0. */
int64_t pnr_result_number(const struct pnr_result *result, const char *pointer);
/* The length of an array, or 0. */
size_t pnr_result_count(const struct pnr_result *result, const char *pointer);

#ifdef __cplusplus
}
#endif

#endif
