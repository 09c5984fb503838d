#include "node/guard.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

/* No ID starts with a dot, so these never meet another storage's link. */
#define LINK(ctx, id) PNR_LPATH(ctx, PNR_GUARD_LINK, id)
#define WITHDRAWN(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.withdrawn", id)
#define MARKER_SEEN(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.marked", id)

static bool read_link(const char *link, char target[PATH_MAX])
{
	ssize_t length = readlink(link, target, PATH_MAX - 1);

	target[length < 0 ? 0 : length] = '\0';
	return length >= 0;
}

enum pnr_guard_state pnr_guard_read(const struct pnr_ctx *ctx, const char *id,
				    char target[PATH_MAX])
{
	char ignored[PATH_MAX];

	if (!target)
		target = ignored;
	if (read_link(LINK(ctx, id), target))
		return PNR_GUARD_IN_PLACE;
	return read_link(WITHDRAWN(ctx, id), target) ? PNR_GUARD_WITHDRAWN : PNR_GUARD_MISSING;
}

static int remove_file(const char *path)
{
	return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
}

static int move(const char *from, const char *to, struct pnr_error *err)
{
	if (rename(from, to) < 0 && errno != ENOENT)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot rename %s", from));
	return 0;
}

int pnr_guard_withdraw(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	return move(LINK(ctx, id), WITHDRAWN(ctx, id), err);
}

int pnr_guard_restore(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	return move(WITHDRAWN(ctx, id), LINK(ctx, id), err);
}

static int make_withdrawn(const struct pnr_ctx *ctx, const char *id, const char *path)
{
	const char *link = WITHDRAWN(ctx, id);
	int r = pnr_make_folders(pnr_path_to_parent(WITHDRAWN(ctx, id)));

	if (r == 0)
		r = remove_file(link);
	return r == 0 && symlink(path, link) < 0 ? -errno : r;
}

int pnr_guard_place(const struct pnr_ctx *ctx, const char *id, const char *path,
		    struct pnr_error *err)
{
	char target[PATH_MAX];
	enum pnr_guard_state link = pnr_guard_read(ctx, id, target);

	if (pnr_equal(target, path))
		return link == PNR_GUARD_WITHDRAWN ? pnr_guard_restore(ctx, id, err) : 0;

	int r = make_withdrawn(ctx, id, path);

	if (r == 0 && rename(WITHDRAWN(ctx, id), LINK(ctx, id)) < 0)
		r = -errno;
	if (r == 0)
		r = pnr_sync_parent(LINK(ctx, id));
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot make " PNR_GUARD_LINK, id)) : 0;
}

int pnr_guard_remove(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	int r = remove_file(MARKER_SEEN(ctx, id));

	if (r == 0)
		r = remove_file(WITHDRAWN(ctx, id));
	if (r == 0)
		r = remove_file(LINK(ctx, id));
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot remove " PNR_GUARD_LINK, id)) : 0;
}

bool pnr_guard_knows_marker(const struct pnr_ctx *ctx, const char *id)
{
	return access(MARKER_SEEN(ctx, id), F_OK) == 0;
}

void pnr_guard_record_marker(const struct pnr_ctx *ctx, const char *id, bool seen)
{
	if (seen == pnr_guard_knows_marker(ctx, id))
		return;
	if (seen)
		pnr_file_replace(MARKER_SEEN(ctx, id), &(struct pnr_text){ 0 }, 0644, NULL);
	else
		remove_file(MARKER_SEEN(ctx, id));
}
