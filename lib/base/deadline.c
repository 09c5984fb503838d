#include "base/deadline.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <time.h>

pnr_deadline pnr_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

pnr_deadline pnr_deadline_in(int64_t milliseconds)
{
	return pnr_now() + milliseconds;
}

int pnr_time_left(pnr_deadline deadline)
{
	int64_t left = deadline - pnr_now();

	return left < 0 ? 0 : left > INT_MAX ? INT_MAX : (int)left;
}

bool pnr_expired(pnr_deadline deadline)
{
	return pnr_now() >= deadline;
}

void pnr_sleep_until(pnr_deadline deadline)
{
	while (!pnr_expired(deadline))
		poll(NULL, 0, pnr_time_left(deadline));
}

int pnr_wait_fd(int fd, short events, pnr_deadline deadline)
{
	struct pollfd wanted = { .fd = fd, .events = events };
	int ready;

	do
		ready = poll(&wanted, 1, pnr_time_left(deadline));
	while (ready < 0 && errno == EINTR);
	return ready < 0 ? -errno : ready ? 0 : -ETIMEDOUT;
}
