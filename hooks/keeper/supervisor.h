/* Messages to systemd. sd_notify() would block once a busy systemd had let its queue fill up. */
#pragma once

#include <stdbool.h>

/* Never waits. False if the message should be sent again later. */
bool supervisor_tell(const char *message);
/* Tells the watchdog that we are alive, if that is due. */
void supervisor_feed_watchdog(void);
/* A pnr_log_fn for the journal. */
void supervisor_log(void *data, int priority, const char *message);
