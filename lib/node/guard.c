#include "node/guard.h"

#include <fcntl.h>
#include <sys/mount.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "node/state-file.h"

/* No ID starts with a dot, so these never meet another storage's link. */
#define LINK(ctx, id) PNR_LPATH(ctx, PNR_GUARD_LINK, id)
#define WITHDRAWN(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.withdrawn", id)
#define MARKER_SEEN(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.marked", id)
#define REGISTERED(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.registered", id)
#define BARRED(ctx, id) PNR_LPATH(ctx, PNR_GUARD_FOLDER "/.%s.barred", id)
#define COVER(ctx, id) PNR_LPATH(ctx, PNR_RUNTIME_FOLDER "/%s.cover", id)
/* The covering link leads to the mount point's path beneath this, which never exists. */
#define NOWHERE PNR_RUNTIME_FOLDER "/.inactive"

enum pnr_guard_state pnr_guard_read(const struct pnr_ctx *ctx, const char *id,
				    char target[PATH_MAX])
{
	char ignored[PATH_MAX];

	if (!target)
		target = ignored;
	if (!*pnr_link_target(LINK(ctx, id), target))
		return *pnr_link_target(WITHDRAWN(ctx, id), target) ? PNR_GUARD_WITHDRAWN
								    : PNR_GUARD_MISSING;
	if (!pnr_after(target, NOWHERE))
		return PNR_GUARD_IN_PLACE;
	pnr_copy(target, PATH_MAX, target + strlen(NOWHERE));
	return PNR_GUARD_WITHDRAWN;
}

static int remove_file(const char *path)
{
	return unlink(path) < 0 && errno != ENOENT ? -errno : 0;
}

static int make_link(const char *target, const char *link)
{
	char parent[PATH_MAX + 1];

	PNR_COPY(parent, link);

	int r = pnr_make_folders(pnr_path_to_parent(parent)) ?: remove_file(link);

	return r == 0 && symlink(target, link) < 0 ? -errno : r;
}

/* Only the new mount calls can put a symbolic link over another. */
static bool cover(const struct pnr_ctx *ctx, const char *id, const char *path)
{
	if (make_link(PNR_FMT(NOWHERE "%s", path), COVER(ctx, id)) < 0)
		return false;

	PNR_AUTO(close)
	int tree = open_tree(AT_FDCWD, COVER(ctx, id),
			     OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_SYMLINK_NOFOLLOW);

	return tree >= 0 &&
	       move_mount(tree, "", AT_FDCWD, LINK(ctx, id), MOVE_MOUNT_F_EMPTY_PATH) == 0;
}

static int uncover(const struct pnr_ctx *ctx, const char *id)
{
	if (!pnr_after(PNR_LINK_TARGET(LINK(ctx, id)), NOWHERE))
		return 0;
	if (umount2(LINK(ctx, id), UMOUNT_NOFOLLOW | MNT_DETACH) < 0)
		return -errno;
	return remove_file(COVER(ctx, id));
}

int pnr_guard_withdraw(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	char target[PATH_MAX];

	if (pnr_guard_read(ctx, id, target) != PNR_GUARD_IN_PLACE ||
	    rename(LINK(ctx, id), WITHDRAWN(ctx, id)) == 0)
		return 0;

	int error = errno;

	if (!ctx->offline && cover(ctx, id, target))
		return 0;
	return pnr_fail_errno(err, error, PNR_FMT("cannot rename " PNR_GUARD_LINK, id));
}

bool pnr_guard_is_barred(const struct pnr_ctx *ctx, const char *id)
{
	return access(BARRED(ctx, id), F_OK) == 0 ||
	       pnr_state_file_age(ctx, id, PNR_BARRED_STATE) >= 0;
}

/* The state file is for a root that has turned read-only. */
void pnr_guard_bar(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(json) json_object *empty = json_object_new_object();

	if (!pnr_guard_is_barred(ctx, id) &&
	    (pnr_make_folders(PNR_PATH(ctx, PNR_GUARD_FOLDER)) < 0 ||
	     pnr_file_publish(BARRED(ctx, id), "") < 0))
		pnr_state_file_save(ctx, id, PNR_BARRED_STATE, empty);
	pnr_guard_withdraw(ctx, id, NULL);
}

void pnr_guard_unbar(const struct pnr_ctx *ctx, const char *id)
{
	remove_file(BARRED(ctx, id));
	pnr_state_file_remove(ctx, id, PNR_BARRED_STATE);
}

int pnr_guard_restore(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	if (pnr_guard_is_barred(ctx, id))
		return 0;

	int r = uncover(ctx, id);

	if (r == 0 && pnr_guard_read(ctx, id, NULL) == PNR_GUARD_WITHDRAWN &&
	    rename(WITHDRAWN(ctx, id), LINK(ctx, id)) < 0)
		r = -errno;
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot put " PNR_GUARD_LINK " back", id))
		     : 0;
}

int pnr_guard_place(const struct pnr_ctx *ctx, const char *id, const char *path,
		    struct pnr_error *err)
{
	char target[PATH_MAX];
	enum pnr_guard_state link = pnr_guard_read(ctx, id, target);

	if (pnr_equal(target, path))
		return link == PNR_GUARD_WITHDRAWN ? pnr_guard_restore(ctx, id, err) : 0;

	int r = uncover(ctx, id) ?: make_link(path, WITHDRAWN(ctx, id));

	if (r == 0 && pnr_guard_is_barred(ctx, id))
		r = remove_file(LINK(ctx, id));
	else if (r == 0 && rename(WITHDRAWN(ctx, id), LINK(ctx, id)) < 0)
		r = -errno;
	if (r == 0)
		r = pnr_sync_parent(LINK(ctx, id));
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot make " PNR_GUARD_LINK, id)) : 0;
}

int pnr_guard_remove(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	int r = uncover(ctx, id) ?: remove_file(MARKER_SEEN(ctx, id));

	r = r ?: remove_file(REGISTERED(ctx, id));
	r = r ?: remove_file(WITHDRAWN(ctx, id));
	r = r ?: remove_file(LINK(ctx, id));
	if (r == 0)
		pnr_guard_unbar(ctx, id);
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot remove " PNR_GUARD_LINK, id)) : 0;
}

bool pnr_guard_knows_marker(const struct pnr_ctx *ctx, const char *id, char base[PNR_BASE_SIZE])
{
	char ignored[PNR_BASE_SIZE];

	return pnr_file_read_line(MARKER_SEEN(ctx, id), base ? base : ignored, PNR_BASE_SIZE) == 0;
}

void pnr_guard_record_marker(const struct pnr_ctx *ctx, const char *id, const char *base)
{
	char known[PNR_BASE_SIZE];

	if (!base)
		remove_file(MARKER_SEEN(ctx, id));
	else if (!pnr_guard_knows_marker(ctx, id, known) || !pnr_equal(known, base))
		pnr_file_publish(MARKER_SEEN(ctx, id), base);
}

bool pnr_guard_was_registered(const struct pnr_ctx *ctx, const char *id)
{
	return faccessat(AT_FDCWD, REGISTERED(ctx, id), F_OK, AT_SYMLINK_NOFOLLOW) == 0;
}

int pnr_guard_record_registered(const struct pnr_ctx *ctx, const char *id, bool registered,
				struct pnr_error *err)
{
	if (registered == pnr_guard_was_registered(ctx, id))
		return 0;

	PNR_AUTO(close)
	int fd = registered
			 ? open(REGISTERED(ctx, id), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0644)
			 : -1;

	if (registered ? fd < 0 : unlink(REGISTERED(ctx, id)) < 0)
		return pnr_fail_errno(err, errno, "cannot write to " PNR_GUARD_FOLDER);
	return 0;
}

struct pnr_guard_records pnr_guard_records_read(const struct pnr_ctx *ctx, const char *id)
{
	struct pnr_guard_records records = { .was_registered = pnr_guard_was_registered(ctx, id),
					     .is_barred = pnr_guard_is_barred(ctx, id) };

	records.knows_marker = pnr_guard_knows_marker(ctx, id, records.base);
	return records;
}

void pnr_guard_records_restore(const struct pnr_ctx *ctx, const char *id,
			       const struct pnr_guard_records *records)
{
	pnr_guard_record_marker(ctx, id, records->knows_marker ? records->base : NULL);
	pnr_guard_record_registered(ctx, id, records->was_registered, NULL);
	if (records->is_barred)
		pnr_guard_bar(ctx, id);
}
