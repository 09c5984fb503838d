#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"

#define TEMP_SUFFIX ".pve-nfs-rdma-new"
#define MAX_APPENDED (1 << 20)
#define WRITER_TIMEOUT_MS 2000
#define LOCK_TIMEOUT_MS 30000
#define POLL_MS 2

int pnr_fd_read(int fd, size_t limit, struct pnr_text *ret)
{
	char chunk[16384];

	pnr_drop_text(ret);
	for (;;) {
		ssize_t length = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));

		if (length < 0)
			return -errno;
		if (ret->length + length > limit)
			return -EFBIG;
		pnr_text_append(ret, chunk, length);
		if (ret->failed)
			return -ENOMEM;
		if (length == 0)
			return 0;
	}
}

int pnr_file_read(const char *path, size_t limit, struct pnr_text *ret)
{
	pnr_drop_text(ret);

	PNR_AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);

	return fd < 0 ? -errno : pnr_fd_read(fd, limit, ret);
}

int pnr_file_read_line(const char *path, char *buffer, size_t size)
{
	PNR_AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	ssize_t length = fd < 0 ? -1 : read(fd, buffer, size - 1);

	buffer[length < 0 ? 0 : length] = '\0';
	buffer[strcspn(buffer, "\n")] = '\0';
	return length < 0 ? -errno : 0;
}

char *pnr_first_line(const char *path, char buffer[256])
{
	pnr_file_read_line(path, buffer, 256);
	return buffer;
}

char *pnr_link_target(const char *path, char buffer[PATH_MAX])
{
	ssize_t length = readlink(path, buffer, PATH_MAX - 1);

	buffer[length < 0 ? 0 : length] = '\0';
	return buffer;
}

struct pnr_paths pnr_glob(const char *pattern)
{
	glob_t found = { 0 };
	bool failed = glob(pattern, GLOB_NOESCAPE, NULL, &found) == GLOB_NOSPACE;

	return (struct pnr_paths){ found.gl_pathv, found.gl_pathc, failed, found };
}

void pnr_drop_paths(struct pnr_paths *paths)
{
	globfree(&paths->glob);
}

int pnr_fd_write(int fd, const void *bytes, size_t length)
{
	for (size_t done = 0; done < length;) {
		const char *rest = (const char *)bytes + done;
		ssize_t written = TEMP_FAILURE_RETRY(write(fd, rest, length - done));

		if (written < 0)
			return -errno;
		done += written;
	}
	return 0;
}

static int open_parent(const char *path)
{
	char parent[PATH_MAX];

	if (!PNR_COPY(parent, path))
		return -ENAMETOOLONG;

	int fd = open(pnr_path_to_parent(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

int pnr_sync_parent(const char *path)
{
	PNR_AUTO(close) int fd = open_parent(path);

	return fd < 0 ? fd : fsync(fd) < 0 ? -errno : 0;
}

static int write_temp_file(const char *temp_file, const char *original,
			   const struct pnr_text *content, mode_t mode)
{
	struct stat old;
	bool exists = stat(original, &old) == 0;

	if (!exists && errno != ENOENT)
		return -errno;
	if (exists && !S_ISREG(old.st_mode))
		return S_ISDIR(old.st_mode) ? -EISDIR : -EINVAL;
	if (unlink(temp_file) < 0 && errno != ENOENT)
		return -errno;

	PNR_AUTO(close) int fd = open(temp_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0)
		return -errno;

	int r = pnr_fd_write(fd, content->data, content->length);

	if (r < 0)
		return r;
	if (exists && fchown(fd, old.st_uid, old.st_gid) < 0)
		return -errno;
	/* Sync before the rename, or a power cut can leave an empty file. */
	return fchmod(fd, exists ? old.st_mode & 07777 : mode) < 0 || fsync(fd) < 0 ? -errno : 0;
}

static int check_content(const char *path, const struct pnr_text *expected)
{
	PNR_AUTO(text) struct pnr_text found = { 0 };
	int r = pnr_file_read(path, expected->length, &found);

	if (r < 0 && r != -ENOENT)
		return r == -EFBIG ? -ESTALE : r;
	return pnr_text_equal(&found, expected) ? 0 : -ESTALE;
}

/* The kernel grants a lease only on a file that nobody has open for writing. */
static void wait_for_writers(const char *path)
{
	PNR_AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	pnr_deadline deadline = pnr_deadline_in(WRITER_TIMEOUT_MS);

	/* Breaking a lease sends a signal, and the usual SIGIO would end the process. */
	if (fd < 0 || fcntl(fd, F_SETSIG, SIGURG) < 0)
		return;
	while (fcntl(fd, F_SETLEASE, F_RDLCK) < 0 && errno == EAGAIN && !pnr_expired(deadline))
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
}

static bool ends_with_a_line(const struct pnr_text *text)
{
	return !text->length || text->data[text->length - 1] == '\n';
}

/*
 * Lines that were appended to the @displaced file move over, since more may have been appended to
 * the new one by now. After any other change, the displaced file goes back.
 */
static int rescue(const char *displaced, const char *path, const struct pnr_text *content,
		  const struct pnr_text *expected)
{
	PNR_AUTO(text) struct pnr_text found = { 0 };
	size_t known = expected->length;

	if (pnr_file_read(displaced, known + MAX_APPENDED, &found) == 0 && found.length >= known &&
	    (!known || memcmp(found.data, expected->data, known) == 0)) {
		if (found.length == known)
			return 0;

		PNR_AUTO(close)
		int fd = ends_with_a_line(expected) && ends_with_a_line(content)
				 ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC)
				 : -1;

		if (fd >= 0 && pnr_fd_write(fd, found.data + known, found.length - known) == 0 &&
		    fsync(fd) == 0)
			return 0;
	}
	return rename(displaced, path) < 0 ? -errno : -ESTALE;
}

/*
 * Editors take no lock, so one may save between our check and our rename. Exchanging the two names
 * lets us look at the file that we really displaced.
 */
static int swap_in(int folder, const char *temp_file, const char *path,
		   const struct pnr_text *content, const struct pnr_text *expected)
{
	wait_for_writers(path);

	int r = check_content(path, expected);

	if (r < 0)
		return r;
	if (renameat2(AT_FDCWD, temp_file, AT_FDCWD, path, RENAME_EXCHANGE) < 0) {
		if (errno != ENOENT && errno != EINVAL)
			return -errno;
		return rename(temp_file, path) < 0 ? -errno : 0;
	}
	/* This also gives an open() that has already found the old file the time to finish. */
	fsync(folder);
	wait_for_writers(temp_file);
	return rescue(temp_file, path, content, expected);
}

/*
 * The temporary file has a fixed name, so that a killed run's is cleared by the next; hence the
 * lock. Any user can take it, so it is not waited for without end.
 */
static int lock_parent(const char *path)
{
	pnr_deadline deadline = pnr_deadline_in(LOCK_TIMEOUT_MS);
	int folder = open_parent(path);

	while (folder >= 0 && flock(folder, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK &&
	       !pnr_expired(deadline))
		pnr_sleep_until(pnr_deadline_in(POLL_MS));
	return folder;
}

int pnr_file_replace(const char *path, const struct pnr_text *content, mode_t mode,
		     const struct pnr_text *expected)
{
	char temp_file[PATH_MAX + 1];

	if (content->failed)
		return -ENOMEM;

	PNR_AUTO(close) int folder = lock_parent(path);

	if (folder < 0)
		return folder;
	pnr_format(temp_file, sizeof(temp_file), "%s" TEMP_SUFFIX, path);

	int r = write_temp_file(temp_file, path, content, mode);

	if (r == 0 && expected)
		r = swap_in(folder, temp_file, path, content, expected);
	else if (r == 0 && rename(temp_file, path) < 0)
		r = -errno;
	unlink(temp_file);
	return r < 0 ? r : fsync(folder) < 0 ? -errno : 0;
}

static int overwrite(const char *path, const char *content)
{
	PNR_AUTO(close) int fd = open(path, O_WRONLY | O_NOFOLLOW | O_CLOEXEC);
	size_t length = strlen(content);

	if (fd < 0 || (length && fallocate(fd, FALLOC_FL_KEEP_SIZE, 0, (off_t)length) < 0))
		return -ENOSPC;
	return pnr_fd_write(fd, content, length) ?: ftruncate(fd, (off_t)length) < 0 ? -errno : 0;
}

int pnr_file_publish(const char *path, const char *content)
{
	char temp_file[PATH_MAX + 1];
	PNR_AUTO(close)
	int fd = open(pnr_format(temp_file, sizeof(temp_file), "%s" TEMP_SUFFIX, path),
		      O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0644);
	int r = fd < 0 || fchmod(fd, 0644) < 0 ? -errno
					       : pnr_fd_write(fd, content, strlen(content));

	if (r == 0 && rename(temp_file, path) < 0)
		r = -errno;
	if (r < 0)
		unlink(temp_file);
	return r == -ENOSPC ? overwrite(path, content) : r;
}

void pnr_file_clear_temp(const char *path)
{
	char temp_file[PATH_MAX + 1];

	if (access(pnr_format(temp_file, sizeof(temp_file), "%s" TEMP_SUFFIX, path), F_OK) < 0)
		return;

	PNR_AUTO(close) int folder = lock_parent(path);

	if (folder >= 0)
		unlink(temp_file);
}

int pnr_make_folders(const char *path)
{
	char partial[PATH_MAX];

	if (!*path || !PNR_COPY(partial, path))
		return *path ? -ENAMETOOLONG : -ENOENT;
	for (char *end = partial; *end;) {
		struct stat status;

		end = strchrnul(end + 1, '/');

		char separator = *end;

		*end = '\0';
		if (stat(partial, &status) == 0) {
			if (!S_ISDIR(status.st_mode))
				return -ENOTDIR;
		} else if (mkdir(partial, 0755) < 0 ? errno != EEXIST : chmod(partial, 0755) < 0) {
			return -errno;
		}
		*end = separator;
	}
	return 0;
}
