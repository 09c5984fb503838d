/* Gives a definition to each storage of Proxmox VE that lacks one. No mount changes by that. */
#pragma once

#include "sync/standing.h"

/* Returns whether it has defined any. */
bool pnr_sync_migrate(const struct pnr_sync_view *view);
