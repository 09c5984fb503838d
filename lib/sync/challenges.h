/* The sync service's part in keeping the nodes on the same data. The rest is the keepers'. */
#pragma once

#include "sync/standing.h"

/* Tells each keeper of a challenge or a new generation, and answers where there is no keeper. */
void pnr_sync_pass_news(struct pnr_sync_view *view);
/* Has every keeper read /etc/pve now, which it otherwise does twice a minute. */
void pnr_sync_wake_keepers(const struct pnr_node *node);
