/* Paths: as strings, and as the kernel would resolve them under a root. */
#pragma once

#include "base/ctx.h"
#include "base/file.h"

/*
 * The file that an absolute path names under the context's root, in a buffer that lives until the
 * end of the enclosing block. Symbolic links are followed as if the root were "/", so none leads
 * out of it. A path that is too long, or that loops, gives one that the kernel refuses.
 */
#define PNR_PATH(ctx, ...) pnr_rooted_path(ctx, true, (char[PATH_MAX + 1]){ 0 }, __VA_ARGS__)
/* The same, but a link in the last component is not followed: for readlink, unlink and rename. */
#define PNR_LPATH(ctx, ...) pnr_rooted_path(ctx, false, (char[PATH_MAX + 1]){ 0 }, __VA_ARGS__)
PNR_PRINTF(4)
char *pnr_rooted_path(const struct pnr_ctx *ctx, bool follow, char *buffer, const char *format,
		      ...);

/* pnr_glob() under that root. */
#define PNR_GLOB(ctx, ...) pnr_glob(PNR_LPATH(ctx, __VA_ARGS__))

/* Drops doubled slashes, "." components and a trailing slash, in place. ".." stays. */
void pnr_path_tidy(char *path);
/* Whether @path is @folder or lies beneath it. Both are tidy; no file is touched. */
bool pnr_path_within(const char *path, const char *folder);
/* Whether @path names an open file of this process, such as /dev/stdin, which a task lacks. */
bool pnr_path_is_descriptor(const char *path);
/* Cuts off the last component, in place. The parent of "/a" is "/". */
char *pnr_path_to_parent(char *path);

/* Whether it is safe to ask the kernel about @path, which is not so on a share. */
typedef bool pnr_path_filter_fn(const void *data, const char *path);

/*
 * Follows the symbolic links in @path as if the context's root were "/". Components need not
 * exist, and those that @may_read refuses are taken as they are. The result lacks the root.
 */
int pnr_path_resolve_where(const struct pnr_ctx *ctx, const char *path,
			   pnr_path_filter_fn *may_read, const void *data, char ret[PATH_MAX]);

/* This looks at every component: never use it on a path where a share may be mounted. */
static inline int pnr_path_resolve(const struct pnr_ctx *ctx, const char *path, char ret[PATH_MAX])
{
	return pnr_path_resolve_where(ctx, path, NULL, NULL, ret);
}
