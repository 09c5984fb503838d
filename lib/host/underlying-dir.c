#include "host/underlying-dir.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include <linux/fs.h>

#include "base/cleanup.h"
#include "base/path.h"

#define COUNT_MS 1000
#define MAX_DEPTH 16
#define FOLDER_FLAGS (O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC)

/* A private copy of the parent's mount comes without what is mounted beneath it. */
static int open_underlying(const struct pnr_ctx *ctx, const char *path)
{
	char *parent = pnr_path_to_parent(PNR_PATH(ctx, "%s", path));
	PNR_AUTO(close)
	int tree = ctx->offline ? open(parent, O_PATH | O_CLOEXEC)
				: open_tree(AT_FDCWD, parent, OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
	int fd = tree < 0 ? -1 : openat(tree, strrchr(path, '/') + 1, FOLDER_FLAGS);

	return fd < 0 ? -errno : fd;
}

/* Closes @fd. */
static void count_files(int fd, unsigned depth, pnr_deadline deadline,
			struct pnr_underlying_dir *underlying)
{
	PNR_AUTO(closedir) DIR *folder = fd < 0 ? NULL : fdopendir(fd);
	const struct dirent *entry;
	struct stat status;

	if (!folder)
		pnr_drop_close(&fd);
	while (folder && !pnr_expired(deadline) && (entry = readdir(folder))) {
		if (pnr_list_has(".,..", entry->d_name) ||
		    fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) < 0)
			continue;
		if (S_ISDIR(status.st_mode) && depth < MAX_DEPTH) {
			count_files(openat(fd, entry->d_name, FOLDER_FLAGS), depth + 1, deadline,
				    underlying);
		} else {
			underlying->files++;
			underlying->bytes += (uint64_t)status.st_blocks * 512;
		}
	}
}

int pnr_underlying_dir_read(const struct pnr_ctx *ctx, const char *path,
			    struct pnr_underlying_dir *ret)
{
	int flags = 0, fd = open_underlying(ctx, path);

	*ret = (struct pnr_underlying_dir){ .exists = fd >= 0 };
	if (fd < 0)
		return fd == -ENOENT ? 0 : fd;
	ret->writable = ioctl(fd, FS_IOC_GETFLAGS, &flags) == 0 && !(flags & FS_IMMUTABLE_FL);
	count_files(fd, 0, pnr_deadline_in(COUNT_MS), ret);
	return 0;
}

int pnr_underlying_dir_protect(const struct pnr_ctx *ctx, const char *path, bool immutable)
{
	PNR_AUTO(close) int fd = open_underlying(ctx, path);
	int flags = 0;

	if (fd < 0)
		return fd;
	if (ioctl(fd, FS_IOC_GETFLAGS, &flags) < 0)
		return errno == ENOTTY || errno == EOPNOTSUPP ? 0 : -errno;
	if (!(flags & FS_IMMUTABLE_FL) != immutable)
		return 0;
	flags ^= FS_IMMUTABLE_FL;
	return ioctl(fd, FS_IOC_SETFLAGS, &flags) < 0 ? -errno : 0;
}
