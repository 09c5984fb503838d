/* What the configuration of one VM or container refers to. */
#pragma once

#include "base/error.h"

struct pnr_volume {
	char *key;     /* "scsi0", "rootfs", "hookscript" */
	char *storage; /* NULL for a path on the host */
	char *name;    /* "100/vm-100-disk-0.raw", or that path, tidied */
	bool mapped;   /* @name is that of a directory mapping, as virtiofs takes */
	bool needed;   /* to start the guest; not so a snapshot's, or an unused disk */
};

/* In the file's order. Start from { 0 }. */
struct pnr_guest_config {
	bool locked;
	bool on_boot;
	struct pnr_volume *items;
	size_t count;
};

/* Returns 0 or -ENOMEM. Lines that it does not understand are passed over, as PVE does. */
int pnr_guest_config_parse(const struct pnr_text *text, struct pnr_guest_config *ret);
void pnr_drop_guest_config(struct pnr_guest_config *config);
