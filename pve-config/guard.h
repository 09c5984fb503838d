/* What keeps Proxmox VE from using a storage's folder while nothing is mounted there. */
#pragma once

#include "pve-config/config.h"

/* The path that must be a mount point, or a link to one, for @stanza to be active; or NULL. */
const char *pnr_stanza_mount_point(const struct pnr_stanza *stanza);
