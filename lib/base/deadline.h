/* Moments on the monotonic clock, in milliseconds. Every wait takes one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef int64_t pnr_deadline;

pnr_deadline pnr_now(void);
pnr_deadline pnr_deadline_in(int64_t milliseconds);
/* The milliseconds left, as poll() wants them: never negative. */
int pnr_time_left(pnr_deadline deadline);
bool pnr_expired(pnr_deadline deadline);
void pnr_sleep_until(pnr_deadline deadline);
/* Waits for poll() @events on @fd. Returns 0, -ETIMEDOUT or another negative errno. */
int pnr_wait_fd(int fd, short events, pnr_deadline deadline);
