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

/* The mount point that the unit @name, a mount or an automount, is named for. Returns @ret. */
const char *pnr_mount_unit_path(const char *name, char ret[PNR_UNIT_NAME_SIZE]);

/* The two further drop-ins, which keep the dependencies of a mount that was adopted. */
enum pnr_kept_side {
	PNR_KEPT_FOR_MOUNT,
	PNR_KEPT_FOR_KEEPER,
	PNR_KEPT_SIDES
};

/* The file, until the end of the enclosing block. */
#define PNR_KEPT_ORDERING_PATH(storage, side)                                                      \
	pnr_kept_ordering_path(storage, side, (char[1024]){ 0 })
const char *pnr_kept_ordering_path(const struct pnr_storage *storage, enum pnr_kept_side side,
				   char buffer[1024]);
/* Appends @line to the [Unit] section in @text, unless it is there. */
void pnr_drop_in_add(struct pnr_text *text, const char *line);
