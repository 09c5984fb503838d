/* Local files. These return 0 or a negative errno, and leave the message to their caller. */
#pragma once

#include <glob.h>
#include <limits.h>
#include <sys/types.h>

#include "base/text.h"

/* Replace the content of @ret. -EFBIG past @limit bytes. */
int pnr_file_read(const char *path, size_t limit, struct pnr_text *ret);
int pnr_fd_read(int fd, size_t limit, struct pnr_text *ret);
/* The first line of a small file, such as one in /sys, without its line feed. */
int pnr_file_read_line(const char *path, char *buffer, size_t size);
int pnr_fd_write(int fd, const void *bytes, size_t length);

/*
 * That line, and where a symbolic link leads, until the end of the enclosing block; "" if it cannot
 * be read. Reading a link in /proc, unlike following it, never waits for a server.
 */
#define PNR_FIRST_LINE(path) pnr_first_line(path, (char[256]){ 0 })
#define PNR_LINK_TARGET(path) pnr_link_target(path, (char[PATH_MAX]){ 0 })
char *pnr_first_line(const char *path, char buffer[256]);
char *pnr_link_target(const char *path, char buffer[PATH_MAX]);

/* The sorted paths that match a pattern, in which a backslash stands for itself. */
struct pnr_paths {
	char **items;
	size_t count;
	bool failed; /* for lack of memory */
	glob_t glob;
};

struct pnr_paths pnr_glob(const char *pattern);
void pnr_drop_paths(struct pnr_paths *paths);

/*
 * Replaces @path atomically and durably. An existing file keeps its mode and owner; a new one gets
 * @mode. A symbolic link at @path is itself replaced, so resolve it first.
 *
 * With @expected, fails with -ESTALE and leaves the file as it is unless it still holds exactly
 * that; a missing file counts as empty. Not for /etc/pve, which has rules of its own.
 */
int pnr_file_replace(const char *path, const struct pnr_text *content, mode_t mode,
		     const struct pnr_text *expected);
/*
 * Replaces @path atomically, for a file that need not survive a power cut. It takes no lock, which
 * any user could hold, and waits for no disk. On a full file system it writes into the old file's
 * blocks instead, which is not atomic.
 */
int pnr_file_publish(const char *path, const char *content);
/* Removes what a killed pnr_file_replace() has left beside @path. */
void pnr_file_clear_temp(const char *path);

/* Like mkdir -p, with mode 0755 whatever the umask. */
int pnr_make_folders(const char *path);
/* Makes the latest changes to the folder that holds @path survive a power cut. */
int pnr_sync_parent(const char *path);
