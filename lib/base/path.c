#include "base/path.h"

#include <errno.h>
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

char *pnr_path_to_parent(char *path)
{
	char *slash = strrchr(path, '/');

	if (slash)
		slash[slash == path] = '\0';
	else if (*path)
		memcpy(path, ".", sizeof("."));
	return path;
}

int pnr_path_resolve(const struct pnr_ctx *ctx, const char *path, char ret[PATH_MAX])
{
	char pending[PATH_MAX], done[PATH_MAX] = "/", target[PATH_MAX];
	char *rest = pending, *name;
	unsigned links = 0;

	if (!PNR_COPY(pending, path))
		return -ENAMETOOLONG;
	while ((name = strsep(&rest, "/"))) {
		if (pnr_equal(name, "..")) {
			pnr_path_to_parent(done);
			continue;
		}

		size_t used = strlen(done);

		if (used + 1 + strlen(name) >= sizeof(done))
			return -ENAMETOOLONG;
		pnr_format(done + used, sizeof(done) - used, "/%s", name);
		pnr_path_tidy(done);

		ssize_t length = readlink(PNR_PATH(ctx, "%s", done), target, sizeof(target));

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
