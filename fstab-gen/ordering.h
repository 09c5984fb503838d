/* The systemd drop-in that orders a storage's mount. */
#pragma once

#include "base/storage.h"

#define PNR_UNIT_NAME_SIZE 256
/* Takes the name of the mount unit. */
#define PNR_ORDERING_PATH "/etc/systemd/system/%s.d/pve-nfs-rdma.conf"

/* Like systemd-escape --path --suffix=mount. Fails for a name too long to have drop-ins. */
int pnr_mount_unit_name(const char *path, char ret[PNR_UNIT_NAME_SIZE], struct pnr_error *err);
/* Appends the drop-in's text. */
void pnr_ordering_format(const char *id, struct pnr_text *text);
