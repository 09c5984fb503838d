/*
 * Preloaded into every program of a node, this makes the test's FUSE mounts look like NFS. Whoever
 * opens mountinfo, mountstats or mounts in /proc gets the test's version of it, in a memory file.
 */
#undef _FORTIFY_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

static int real_open(int directory, const char *path, int flags, mode_t mode)
{
	return (int)syscall(SYS_openat, directory, path, flags, mode);
}

/* The table that @path names, or NULL. systemd waits for changes on the real one. */
static const char *table_of(const char *path)
{
	static const char *const tables[] = { "mountinfo", "mountstats", "mounts" };

	if (strncmp(path, "/proc/", strlen("/proc/")) != 0 || getpid() == 1)
		return NULL;
	for (size_t i = 0; i < sizeof(tables) / sizeof(*tables); i++)
		if (strcmp(strrchr(path, '/') + 1, tables[i]) == 0)
			return tables[i];
	return NULL;
}

static int copy(int from, int to)
{
	char buffer[4096];
	ssize_t length;

	while ((length = TEMP_FAILURE_RETRY(read(from, buffer, sizeof(buffer)))) > 0)
		if (TEMP_FAILURE_RETRY(write(to, buffer, length)) != length)
			return -1;
	return (int)length;
}

/* The test gets the table's name and the real mountinfo, from which it makes all three. */
static int ask_test(const char *table, int mountinfo, int answer)
{
	struct sockaddr_un address = { AF_UNIX, "/test/mount-tables" };
	int test = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), r = -1;

	if (test < 0)
		return -1;
	if (connect(test, (struct sockaddr *)&address, sizeof(address)) == 0 &&
	    dprintf(test, "%s\n", table) > 0 && copy(mountinfo, test) == 0 &&
	    shutdown(test, SHUT_WR) == 0 && copy(test, answer) == 0)
		r = (int)lseek(answer, 0, SEEK_SET);
	close(test);
	return r;
}

static int open_table(const char *path, const char *table)
{
	char source[64] = "/proc/self/mountinfo";

	if (strcmp(path, "/proc/mounts") != 0)
		snprintf(source, sizeof(source), "%.*smountinfo",
			 (int)(strlen(path) - strlen(table)), path);

	int mountinfo = real_open(AT_FDCWD, source, O_RDONLY | O_CLOEXEC, 0);

	if (mountinfo < 0)
		return -1;

	int answer = memfd_create(table, MFD_CLOEXEC);

	if (answer >= 0 && ask_test(table, mountinfo, answer) < 0) {
		close(answer);
		answer = -1;
	}
	close(mountinfo);
	return answer;
}

static int open_any(int directory, const char *path, int flags, va_list rest)
{
	const char *table = table_of(path);
	int has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;

	return table ? open_table(path, table)
		     : real_open(directory, path, flags, has_mode ? va_arg(rest, mode_t) : 0);
}

/* The C library's own declarations name their parameters differently, hence the labels. */
int our_open(const char *path, int flags, ...) __asm__("open");
int our_openat(int directory, const char *path, int flags, ...) __asm__("openat");
FILE *our_fopen(const char *path, const char *mode) __asm__("fopen");

int our_open(const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);

	int fd = open_any(AT_FDCWD, path, flags, rest);

	va_end(rest);
	return fd;
}

int our_openat(int directory, const char *path, int flags, ...)
{
	va_list rest;

	va_start(rest, flags);

	int fd = open_any(directory, path, flags, rest);

	va_end(rest);
	return fd;
}

FILE *our_fopen(const char *path, const char *mode)
{
	__typeof__(our_fopen) *real_fopen = dlsym(RTLD_NEXT, "fopen");
	const char *table = table_of(path);

	if (!table)
		return real_fopen(path, mode);

	int fd = open_table(path, table);

	return fd < 0 ? NULL : fdopen(fd, mode);
}
