#include "host/share.h"

#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/array.h"
#include "base/cleanup.h"

#define PATH_FLAGS (O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)
/* Proxmox VE makes folders as deep as template/iso on any share; deeper ones are someone's data. */
#define EMPTY_DEPTH 2
#define NOBODY 65534
#define UNUSED_GROUPS 0x70000000
/* Since Linux 6.8. An older kernel gives its usual mount ID, which it may use again. */
#define UNIQUE_MOUNT_ID 0x4000

struct change {
	const char *path, *names;
	const struct timespec *times; /* to set; without them, the folder is removed */
};

int pnr_share_open(const char *path)
{
	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	return open(path, PATH_FLAGS);
}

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

static DIR *list(int parent, const char *name)
{
	int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	return fd < 0 ? NULL : fdopendir(fd);
}

DIR *pnr_share_list_folder(int share, const char *folder)
{
	PNR_AUTO(close) int place = pnr_share_open_folder(share, folder, false);

	return list(place, ".");
}

/* Asks the server, whatever is cached. */
static int refresh(int fd, struct statx *ret)
{
	return statx(fd, "", AT_EMPTY_PATH | AT_STATX_FORCE_SYNC,
		     STATX_BASIC_STATS | UNIQUE_MOUNT_ID, ret) < 0
		       ? -errno
		       : 0;
}

/* The folders on the way are renewed too, or Proxmox VE would block on those. */
static int refresh_folder(int share, char *folder, struct statx *ret)
{
	char *slash = strrchr(folder, '/');
	PNR_AUTO(close) int fd = pnr_share_open_folder(share, folder, false);
	int r = fd < 0 ? fd : refresh(fd, ret);

	if (slash && slash != folder) {
		*slash = '\0';
		refresh_folder(share, folder, &(struct statx){ 0 });
	}
	return r;
}

/* What cannot be read is not called empty. */
static bool is_empty(int parent, const char *name, unsigned depth)
{
	PNR_AUTO(closedir) DIR *folder = list(parent, name);
	const struct dirent *entry;

	if (!folder)
		return false;
	while ((errno = 0, entry = readdir(folder)))
		if (!pnr_list_has(".,..", entry->d_name) &&
		    (!depth || !is_empty(dirfd(folder), entry->d_name, depth - 1)))
			return false;
	return errno == 0;
}

/*
 * The client caches the answers for each set of credentials, through any change of the export. A
 * group that no earlier run had makes it ask the server.
 */
int pnr_share_become(uid_t user)
{
	gid_t group = UNUSED_GROUPS + getpid();

	return setgroups(1, &group) < 0 || setgid(user) < 0 || setuid(user) < 0 ? -errno : 0;
}

/* The server's refusal does not say why. A change that is bound to fail does. */
static int ask_for_writing(int folder)
{
	if (faccessat(folder, ".", W_OK, 0) == 0 || utimensat(folder, ".", NULL, 0) == 0)
		return 0;
	return errno == EROFS ? EROFS : errno == EACCES || errno == EPERM ? EACCES : 0;
}

/* Root has made the marker, so it stands for the guests' disks. */
static void check_writing(int share, const char *base, struct pnr_share_check *check)
{
	const char *first = check->folders ?: "";
	const char *const folders[] = { PNR_FMT("%s/" PNR_MARKER, base, check->id), base,
					PNR_FMT("%.*s", (int)strcspn(first, ","), first) };
	struct pnr_share_details *details = &check->details;
	struct stat status;

	for (size_t i = 0; i < PNR_COUNT(folders) && !details->root_writes && !details->write_error;
	     i++) {
		PNR_AUTO(close) int fd = pnr_share_open_folder(share, folders[i], false);

		details->write_error = fd == -EACCES ? EACCES : fd < 0 ? 0 : ask_for_writing(fd);
		details->root_writes =
			fd >= 0 && !details->write_error && fstat(fd, &status) == 0 &&
			!(status.st_mode & S_IWOTH) &&
			(i == 0 || (status.st_uid != NOBODY && status.st_gid != NOBODY));
	}
}

/* Without our own marker, the others tell nothing. */
static void list_markers(int share, const char *base, struct pnr_share_check *check)
{
	PNR_AUTO(closedir) DIR *folder = check->marked ? pnr_share_list_folder(share, base) : NULL;
	PNR_AUTO(text) struct pnr_text ids = { 0 };

	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		const char *id = pnr_after(entry->d_name, PNR_MARKER_PREFIX);

		if (id && pnr_id_is_valid(id) && !pnr_equal(id, check->id))
			pnr_text_join(&ids, ",", id);
	}
	PNR_COPY(check->details.markers, pnr_text_string(&ids));
}

/* A folder that the server has just lost is stale, while the share is not. */
static bool is_gone(int result)
{
	return result == -ENOENT || result == -ESTALE || result == -ENOTDIR;
}

/* The marker has just been renewed, so no cached entry in it is out of date. */
static int find_generation(int share, const char *base, const struct pnr_share_check *check)
{
	PNR_AUTO(close)
	int fd = pnr_share_open_folder(
		share, PNR_FMT("%s/" PNR_MARKER "/%s", base, check->id, check->generation), false);

	return fd < 0 ? fd : 0;
}

static int check_inside(int share, struct pnr_share_check *check)
{
	PNR_AUTO(free) char *folders = strdup(check->folders ?: "");
	const char *base = check->base ?: "";
	struct statvfs space;
	struct statx status;
	int r = refresh(share, &status);

	if (r < 0)
		return r;
	if (fstatvfs(share, &space) < 0)
		return -errno;
	pnr_format(check->identity, sizeof(check->identity), "%" PRIu64 ":%" PRIu64,
		   (uint64_t)status.stx_mnt_id, (uint64_t)status.stx_ino);
	check->size = (uint64_t)space.f_blocks * space.f_frsize;
	check->used = (uint64_t)(space.f_blocks - space.f_bfree) * space.f_frsize;
	check->available = (uint64_t)space.f_bavail * space.f_frsize;
	check->out_of_inodes = space.f_files && !space.f_ffree;

	r = refresh_folder(share, PNR_FMT("%s/" PNR_MARKER, base, check->id), &status);
	if (r < 0 && !is_gone(r))
		return r;
	check->marked = r == 0;
	check->marker.inode = status.stx_ino;
	check->marker.changed = status.stx_ctime.tv_sec * 1000000000ULL + status.stx_ctime.tv_nsec;
	check->marker.modified = status.stx_mtime.tv_sec;
	r = check->marked && check->generation[0] ? find_generation(share, base, check) : -ENOENT;
	if (r < 0 && !is_gone(r))
		return r;
	check->has_generation = r == 0;
	check->empty = !check->marked && is_empty(share, ".", EMPTY_DEPTH);
	if (check->thorough)
		list_markers(share, base, check);
	/*
	 * The marker may be missing because the whole share has turned stale since it was asked.
	 * And a listing drops the cached time of access, so that the next stat() needs the server.
	 */
	if ((!check->has_generation || check->thorough) && (r = refresh(share, &status)) < 0)
		return r;
	check->folders_exist = true;
	for (char *rest = folders, *folder; (folder = strsep(&rest, ","));) {
		r = *folder ? refresh_folder(share, folder, &status) : 0;
		/* A link or a file in a folder's place is the administrator's business. */
		if (r < 0 && r != -ENOTDIR)
			check->folders_exist = false;
	}
	if (check->thorough) {
		/* Only now, so that a check that fails on the way keeps the last answers. */
		check->details.write_error = 0;
		check->details.root_writes = false;
		if (pnr_share_become(0) == 0)
			check_writing(share, base, check);
	}
	return 0;
}

int pnr_share_check_run(void *data, struct pnr_error *err)
{
	struct pnr_share_check *check = data;
	pnr_deadline start = pnr_now();

	(void)err;
	check->asked = true;

	PNR_AUTO(close) int share = pnr_share_open(check->path);

	check->error = share < 0 ? errno : -check_inside(share, check);
	check->milliseconds = pnr_now() - start;
	return 0;
}

static int make_in_child(void *data, struct pnr_error *err)
{
	const struct change *folders = data;
	PNR_AUTO(free) char *names = strdup(folders->names);
	PNR_AUTO(close) int share = pnr_share_open(folders->path);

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
					"make it a real directory on the server");
		if (fd < 0)
			return pnr_fail_errno(err, fd, what);
	}
	return 0;
}

int pnr_share_make_folders(const char *path, const char *folders, pnr_deadline deadline,
			   struct pnr_error *err)
{
	struct change wanted = { path, folders };

	return pnr_task_run(make_in_child, &wanted, sizeof(wanted), deadline, err);
}

static int change_in_child(void *data, struct pnr_error *err)
{
	const struct change *change = data;
	const char *name = basename(change->names);
	const char *above = PNR_FMT("%.*s", (int)(name - change->names), change->names);
	PNR_AUTO(close) int share = pnr_share_open(change->path);
	PNR_AUTO(close)
	int parent = share < 0 ? -errno : pnr_share_open_folder(share, above, false);

	(void)err;
	if (parent < 0)
		return parent;
	if (change->times)
		return utimensat(parent, name, change->times, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
	return unlinkat(parent, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

int pnr_share_stamp_folder(const char *path, const char *name, int64_t seconds,
			   pnr_deadline deadline)
{
	const struct timespec times[] = { { .tv_nsec = UTIME_OMIT }, { seconds } };
	struct change change = { path, name, times };

	return pnr_task_run(change_in_child, &change, sizeof(change), deadline, NULL);
}

int pnr_share_remove_folder(const char *path, const char *name, pnr_deadline deadline)
{
	struct change change = { path, name };

	return pnr_task_run(change_in_child, &change, sizeof(change), deadline, NULL);
}
