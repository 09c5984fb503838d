/*
 * Making, deleting or listing files drops the cached attributes of their directory. If the server
 * is lost before they are fetched again, Proxmox VE blocks on that directory for the whole outage.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdalign.h>
#include <sys/inotify.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "host/share.h"

#define EVENTS (IN_CREATE | IN_DELETE | IN_MOVE | IN_ATTRIB | IN_ACCESS)
/* However busy a directory is, it costs the server no more than one call in this time. */
#define PAUSE_MS 20
/* A directory that another node has made, or a new mount, sends no event. */
#define SEARCH_MS 30000

static struct {
	const char *path, *folders;
} watched;

/* This asks the server only for what is not cached. The watch comes first, to miss no change. */
static void renew_folder(int events, int share, const char *folder)
{
	PNR_AUTO(close) int fd = pnr_share_open_folder(share, folder, false);
	struct stat status;

	if (fd < 0)
		return;
	inotify_add_watch(events, PNR_FMT("/proc/self/fd/%d", fd), EVENTS);
	fstat(fd, &status);
}

static void renew_all(int events)
{
	PNR_AUTO(free) char *folders = strdup(watched.folders);
	PNR_AUTO(close) int share = open(watched.path, O_PATH | O_NOFOLLOW | O_CLOEXEC);

	renew_folder(events, share, "");
	for (char *rest = folders, *folder; (folder = strsep(&rest, ","));)
		for (char *end = strchr(folder, '\0'); end; end = strrchr(folder, '/')) {
			*end = '\0';
			renew_folder(events, share, folder);
		}
}

/* Reading a file leaves its directory alone. */
static bool take_changes(int events)
{
	alignas(struct inotify_event) char bytes[4096];
	ssize_t length = read(events, bytes, sizeof(bytes));

	for (ssize_t offset = 0; offset < length;) {
		const struct inotify_event *event = (const void *)(bytes + offset);

		if (event->mask != IN_ACCESS)
			return true;
		offset += (ssize_t)(sizeof(*event) + event->len);
	}
	return false;
}

static void *keep_renewed(void *unused)
{
	int events = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);

	if (events < 0)
		return unused;
	for (bool is_due = true;;) {
		if (is_due)
			renew_all(events);
		pnr_sleep_until(pnr_deadline_in(PAUSE_MS));
		is_due = pnr_wait_fd(events, POLLIN, pnr_deadline_in(SEARCH_MS)) < 0 ||
			 take_changes(events);
	}
}

void pnr_share_keep_renewed(const char *path, const char *folders)
{
	pthread_t thread;

	if (watched.path)
		return;
	watched.path = path;
	watched.folders = folders;
	if (pthread_create(&thread, NULL, keep_renewed, NULL) == 0)
		pthread_detach(thread);
}
