/*
 * fake-pmxcfs STATE MOUNT-POINT: a FUSE file system that refuses what pmxcfs refuses.
 *
 * In the folder STATE, "files" holds what is served, and "changes" logs every change. A test steers
 * it with two files: "quorum" has the number of changes left until quorum is lost, and while
 * "stall" has a number, that change waits.
 */
#define FUSE_USE_VERSION 31
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <limits.h>

#include "base/cleanup.h"
#include "base/file.h"

#define FILE_MAX 1048576
#define LOCK_EXPIRY_SECONDS 120
#define WWW_DATA 33

#define STATE(name) PNR_FMT("%s/%s", state, name)
#define BACKING(path) PNR_FMT("%s/files%s", state, path)

static const char *state;
static unsigned changes;

static int result(long value)
{
	return value < 0 ? -errno : (int)value;
}

static unsigned steering(const char *name)
{
	unsigned number = UINT_MAX;
	char line[16];

	pnr_file_read_line(STATE(name), line, sizeof(line));
	pnr_parse_number(line, 0, UINT_MAX, &number);
	return number;
}

static bool quorate(void)
{
	return changes < steering("quorum");
}

static bool may_change(const char *operation, const char *path)
{
	if (!quorate())
		return false;

	FILE *log = fopen(STATE("changes"), "ae");

	if (!log)
		abort();
	fprintf(log, "%s %s\n", operation, path);
	fclose(log);
	changes++;
	while (steering("stall") == changes)
		usleep(5000);
	return true;
}

static bool is_lock(const char *path)
{
	return pnr_after(path, "/priv/lock/");
}

static void *fake_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	(void)connection;
	config->entry_timeout = config->attr_timeout = config->negative_timeout = 0;
	config->direct_io = 1;
	return NULL;
}

static int fake_getattr(const char *path, struct stat *status, struct fuse_file_info *file)
{
	(void)file;
	if (lstat(BACKING(path), status) < 0)
		return -errno;
	status->st_mode = (status->st_mode & S_IFMT) | (S_ISREG(status->st_mode) ? 0640 : 0755);
	if (!quorate() && !pnr_equal(path, "/"))
		status->st_mode &= ~S_IWUSR;
	status->st_gid = WWW_DATA;
	return 0;
}

static int fake_readlink(const char *path, char *buffer, size_t size)
{
	memset(buffer, 0, size);
	return readlink(BACKING(path), buffer, size - 1) < 0 ? -errno : 0;
}

static int fake_mkdir(const char *path, mode_t mode)
{
	return may_change("mkdir", path) ? result(mkdir(BACKING(path), mode)) : -EACCES;
}

static int fake_rmdir(const char *path)
{
	return may_change("rmdir", path) ? result(rmdir(BACKING(path))) : -EACCES;
}

static int fake_unlink(const char *path)
{
	return may_change("unlink", path) ? result(unlink(BACKING(path))) : -EACCES;
}

static int fake_rename(const char *from, const char *to, unsigned flags)
{
	if (flags)
		return -EINVAL;
	if (is_lock(from) || !may_change("rename", to))
		return -EACCES;
	return result(rename(BACKING(from), BACKING(to)));
}

static int fake_chmod(const char *path, mode_t mode, struct fuse_file_info *file)
{
	(void)path, (void)file;
	return (mode & 07777) == 0640 ? 0 : -EPERM;
}

static int fake_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *file)
{
	(void)path, (void)file;
	return user == 0 && (group == WWW_DATA || group == (gid_t)-1) ? 0 : -EPERM;
}

static int fake_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
	(void)file;
	return may_change("truncate", path) ? result(truncate(BACKING(path), size)) : -EACCES;
}

static int fake_open(const char *path, struct fuse_file_info *file)
{
	return file->flags & O_TRUNC ? fake_truncate(path, 0, file) : 0;
}

static int fake_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	(void)file;
	return may_change("create", path) ? result(mknod(BACKING(path), mode, 0)) : -EACCES;
}

static int fake_read(const char *path, char *buffer, size_t size, off_t offset,
		     struct fuse_file_info *file)
{
	PNR_AUTO(close) int fd = open(BACKING(path), O_RDONLY | O_CLOEXEC);

	(void)file;
	return fd < 0 ? -errno : result(pread(fd, buffer, size, offset));
}

static int fake_write(const char *path, const char *buffer, size_t size, off_t offset,
		      struct fuse_file_info *file)
{
	(void)file;
	if (!may_change("write", path))
		return -EACCES;
	if (offset + size > FILE_MAX)
		return -EFBIG;

	PNR_AUTO(close) int fd = open(BACKING(path), O_WRONLY | O_CLOEXEC);

	return fd < 0 ? -errno : result(pwrite(fd, buffer, size, offset));
}

/* The time 0 on a lock asks for it to be broken, and fails whether or not it is. */
static int fake_utimens(const char *path, const struct timespec times[2],
			struct fuse_file_info *file)
{
	struct stat status;

	(void)file;
	if (!is_lock(path) || times[1].tv_sec != 0 || times[1].tv_nsec != 0)
		return may_change("utime", path)
			       ? result(utimensat(AT_FDCWD, BACKING(path), times, 0))
			       : -EACCES;
	if (stat(BACKING(path), &status) == 0 &&
	    time(NULL) - status.st_mtime > LOCK_EXPIRY_SECONDS && may_change("break", path))
		return rmdir(BACKING(path)) < 0 ? -errno : -ENOENT;
	return -EACCES;
}

int main(int argc, char **argv)
{
	static const struct fuse_operations operations = {
		.init = fake_init,
		.getattr = fake_getattr,
		.readlink = fake_readlink,
		.mkdir = fake_mkdir,
		.rmdir = fake_rmdir,
		.unlink = fake_unlink,
		.rename = fake_rename,
		.chmod = fake_chmod,
		.chown = fake_chown,
		.truncate = fake_truncate,
		.open = fake_open,
		.create = fake_create,
		.read = fake_read,
		.write = fake_write,
		.utimens = fake_utimens,
	};
	char foreground[] = "-f", one_thread[] = "-s";

	if (argc != 3)
		return EXIT_FAILURE;
	state = argv[1];

	char *arguments[] = { argv[0], foreground, one_thread, argv[2], NULL };

	return fuse_main(4, arguments, &operations, NULL);
}
