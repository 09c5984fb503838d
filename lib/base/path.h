/* Paths: as strings, and as the kernel would resolve them under a root. */
#pragma once

#include "base/ctx.h"

/* Drops doubled slashes, "." components and a trailing slash, in place. ".." stays. */
void pnr_path_tidy(char *path);
/* Whether @path is @folder or lies beneath it. Both are tidy; no file is touched. */
bool pnr_path_within(const char *path, const char *folder);
/* Cuts off the last component, in place. The parent of "/a" is "/". */
char *pnr_path_to_parent(char *path);

/*
 * Follows the symbolic links in @path as if the context's root were "/", so that none leads out of
 * it. Components need not exist. The result does not include the root. This looks at every
 * component: never use it on a path where a share may be mounted.
 */
int pnr_path_resolve(const struct pnr_ctx *ctx, const char *path, char ret[PATH_MAX]);
