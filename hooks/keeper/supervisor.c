#include "hooks/keeper/supervisor.h"

#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <systemd/sd-daemon.h>

#include "base/cleanup.h"
#include "base/deadline.h"
#include "base/text.h"

bool supervisor_tell(const char *message)
{
	const char *path = getenv("NOTIFY_SOCKET");
	struct sockaddr_un address = { AF_UNIX };

	if (!path || !PNR_COPY(address.sun_path, path))
		return true;
	if (path[0] == '@')
		address.sun_path[0] = '\0';

	PNR_AUTO(close) int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	return sendto(fd, message, strlen(message), MSG_NOSIGNAL, (struct sockaddr *)&address,
		      offsetof(struct sockaddr_un, sun_path) + strlen(path)) >= 0;
}

void supervisor_feed_watchdog(void)
{
	static pnr_deadline due;
	uint64_t microseconds;

	if (pnr_expired(due) && sd_watchdog_enabled(0, &microseconds) > 0 &&
	    supervisor_tell("WATCHDOG=1"))
		due = pnr_deadline_in((int64_t)microseconds / 1000 / 3);
}

void supervisor_log(void *data, int priority, const char *message)
{
	(void)data;
	if (priority < LOG_DEBUG)
		fprintf(stderr, "<%d>%s\n", priority, message);
}
