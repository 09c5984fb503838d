/* status --watch */
#pragma once

#include "cmd/cli/cli.h"

#define STATUS_NO_STORAGE "This node has no storage yet; 'pve-nfs-rdma add' makes one."

/* Returns the exit status. */
int status_watch(const struct cli_call *call);
