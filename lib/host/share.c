#include "host/share.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/cleanup.h"

#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
/* Proxmox VE makes folders as deep as template/iso on any share; deeper ones are someone's data. */
#define EMPTY_DEPTH 2

struct folders {
	const char *path, *names;
};

int pnr_share_open_folder(int share, const char *folder, bool make)
{
	PNR_AUTO(free) char *copy = strdup(folder);
	int fd = copy ? fcntl(share, F_DUPFD_CLOEXEC, 0) : -1;

	for (char *rest = copy, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;

		int parent = fd;

		fd = openat(parent, name, PATH_FLAGS);
		if (fd < 0 && errno == ENOENT && make &&
		    (mkdirat(parent, name, 0755) == 0 || errno == EEXIST))
			fd = openat(parent, name, PATH_FLAGS);

		int error = errno;

		close(parent);
		errno = error;
	}
	return fd < 0 ? -errno : fd;
}

static int open_share(const char *path)
{
	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	return open(path, PATH_FLAGS);
}

/* Asks the server, whatever is cached. */
static int refresh(int fd)
{
	struct statx status;

	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC, STATX_BASIC_STATS, &status) < 0
		       ? -errno
		       : 0;
}

/* The folders on the way are renewed too, or Proxmox VE would block on those. */
static int refresh_folder(int share, char *folder)
{
	char *slash = strrchr(folder, '/');
	PNR_AUTO(close) int fd = pnr_share_open_folder(share, folder, false);
	int r = fd < 0 ? fd : refresh(fd);

	if (slash && slash != folder) {
		*slash = '\0';
		refresh_folder(share, folder);
	}
	return r;
}

/* What cannot be read is not called empty. */
static bool is_empty(int parent, const char *name, unsigned depth)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	PNR_AUTO(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;

	if (!folder)
		return false;
	while ((errno = 0, entry = readdir(folder)))
		if (!pnr_list_has(".,..", entry->d_name) &&
		    (!depth || !is_empty(fd, entry->d_name, depth - 1)))
			return false;
	return errno == 0;
}

static int check_inside(int share, struct pnr_share_check *check)
{
	PNR_AUTO(free) char *folders = strdup(check->folders ? check->folders : "");
	struct statvfs space;
	int r = refresh(share);

	if (r < 0)
		return r;
	if (fstatvfs(share, &space) < 0)
		return -errno;
	check->size = (uint64_t)space.f_blocks * space.f_frsize;
	check->used = (uint64_t)(space.f_blocks - space.f_bfree) * space.f_frsize;
	check->available = (uint64_t)space.f_bavail * space.f_frsize;

	/* A folder that the server has just lost is stale, while the share is not. */
	r = refresh_folder(share,
			   PNR_FMT("%s/" PNR_MARKER, check->base ? check->base : "", check->id));
	if (r < 0 && r != -ENOENT && r != -ESTALE && r != -ENOTDIR)
		return r;
	check->marked = r == 0;
	check->empty = !check->marked && is_empty(share, ".", EMPTY_DEPTH);
	check->folders_exist = true;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ","));) {
		r = *folder ? refresh_folder(share, folder) : 0;
		/* A link or a file in a folder's place is the administrator's business. */
		if (r < 0 && r != -ENOTDIR)
			check->folders_exist = false;
	}
	return 0;
}

int pnr_share_check_run(void *data, struct pnr_error *err)
{
	struct pnr_share_check *check = data;
	pnr_deadline start = pnr_now();
	PNR_AUTO(close) int share = open_share(check->path);

	(void)err;
	check->error = share < 0 ? errno : -check_inside(share, check);
	check->milliseconds = pnr_now() - start;
	return 0;
}

static int make_in_child(void *data, struct pnr_error *err)
{
	const struct folders *folders = data;
	PNR_AUTO(free) char *names = strdup(folders->names);
	PNR_AUTO(close) int share = open_share(folders->path);

	if (share < 0 || !names)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot open %s", folders->path));
	umask(022);
	for (char *rest = names, *name; (name = strsep(&rest, ","));) {
		PNR_AUTO(close) int fd = pnr_share_open_folder(share, name, true);
		const char *what = PNR_FMT("cannot make %s/%s", folders->path, name);

		if (fd == -ENOTDIR)
			return pnr_fail(err, ENOTDIR, PNR_E_NOT_A_FOLDER, what,
					"a symbolic link or a file is in its way, and links from "
					"a server are never followed",
					"make it a real folder on the server");
		if (fd < 0)
			return pnr_fail_errno(err, fd, what);
	}
	return 0;
}

int pnr_share_make_folders(const char *path, const char *folders, pnr_deadline deadline,
			   struct pnr_error *err)
{
	struct folders wanted = { path, folders };

	return pnr_task_run(make_in_child, &wanted, sizeof(wanted), deadline, err);
}

static int remove_in_child(void *data, struct pnr_error *err)
{
	const struct folders *folder = data;
	char *above = PNR_FMT("/%s", folder->names), *name = strrchr(above, '/');

	*name++ = '\0';

	PNR_AUTO(close) int share = open_share(folder->path);
	PNR_AUTO(close)
	int parent = share < 0 ? -errno : pnr_share_open_folder(share, above, false);

	if (parent < 0 || unlinkat(parent, name, AT_REMOVEDIR) < 0)
		return pnr_fail_errno(err, parent < 0 ? parent : errno,
				      PNR_FMT("cannot remove %s/%s", folder->path, folder->names));
	return 0;
}

int pnr_share_remove_folder(const char *path, const char *name, pnr_deadline deadline,
			    struct pnr_error *err)
{
	struct folders unwanted = { path, name };

	return pnr_task_run(remove_in_child, &unwanted, sizeof(unwanted), deadline, err);
}
