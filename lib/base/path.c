#include "base/path.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#define MAX_LINKS 40

void pnr_path_tidy(char *path)
{
	char *out = path;

	for (const char *in = path; *in; in++) {
		if (in[0] == '/' && (in[1] == '/' || in[1] == '\0'))
			continue;
		if (in[0] == '/' && in[1] == '.' && (in[2] == '/' || in[2] == '\0'))
			in++;
		else
			*out++ = *in;
	}
	if (out == path && *path == '/')
		out++;
	*out = '\0';
}

bool pnr_path_within(const char *path, const char *folder)
{
	const char *rest = pnr_after(path, folder);

	return rest && (*rest == '\0' || *rest == '/' || pnr_equal(folder, "/"));
}

bool pnr_path_is_descriptor(const char *path)
{
	return pnr_equal(path, "/dev/stdin") || pnr_after(path, "/dev/fd/") ||
	       pnr_after(path, "/proc/self/fd/");
}

char *pnr_path_to_parent(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash)
		slash[slash == path] = '\0';
	else if (*path)
		memcpy(path, ".", sizeof("."));
	return path;
}

int pnr_path_resolve_where(const struct pnr_ctx *ctx, const char *path,
			   pnr_path_filter_fn *may_read, const void *data, char ret[PATH_MAX])
{
	char pending[PATH_MAX], done[PATH_MAX], target[PATH_MAX], link[PATH_MAX + 1];
	char *rest = pending, *name;
	size_t missing = 0; /* the length of the part of @done that does not exist */
	unsigned links = 0;

	PNR_COPY(done, "/");
	if (!PNR_COPY(pending, path))
		return -ENAMETOOLONG;
	while ((name = strsep(&rest, "/"))) {
		if (pnr_equal(name, "..")) {
			missing = strlen(pnr_path_to_parent(done)) < missing ? 0 : missing;
			continue;
		}

		size_t used = strlen(done);

		if (used + 1 + strlen(name) >= sizeof(done))
			return -ENAMETOOLONG;
		stpcpy(stpcpy(done + used, "/"), name);
		pnr_path_tidy(done);
		if (!*name || missing || (may_read && !may_read(data, done)))
			continue;
		pnr_format(link, sizeof(link), "%s%s", ctx->root, done);

		ssize_t length = readlink(link, target, sizeof(target));

		if (length < 0 && errno == ENOENT)
			missing = strlen(done);
		if (length <= 0)
			continue;
		if (++links > MAX_LINKS)
			return -ELOOP;
		if (length + 1 + strlen(rest ? rest : "") >= sizeof(target))
			return -ENAMETOOLONG;
		pnr_format(target + length, sizeof(target) - length, "/%s", rest ? rest : "");
		PNR_COPY(pending, target);
		rest = pending;
		if (target[0] == '/')
			PNR_COPY(done, "/");
		else
			pnr_path_to_parent(done);
	}
	pnr_copy(ret, PATH_MAX, done);
	return 0;
}

char *pnr_rooted_path(const struct pnr_ctx *ctx, bool follow, char *buffer, const char *format, ...)
{
	char resolved[PATH_MAX], name[PATH_MAX + 1];
	int saved = errno;
	va_list args;

	va_start(args, format);
	vsnprintf(buffer, PATH_MAX + 1, format, args);
	va_end(args);
	if (!ctx->root[0])
		return buffer;

	char *last = follow ? NULL : strrchr(buffer, '/');

	PNR_COPY(name, last ?: "");
	if (last)
		*last = '\0';
	if (pnr_path_resolve(ctx, buffer, resolved) < 0)
		pnr_format(buffer, PATH_MAX + 1, "%s/%*s", ctx->root, PATH_MAX, "");
	else
		pnr_format(buffer, PATH_MAX + 1, "%s%s%s", ctx->root, resolved,
			   name + (last && !resolved[1]));
	errno = saved;
	return buffer;
}
