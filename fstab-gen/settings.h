/* The fields of a storage that a flag or a mount option can set. settings.def lists them. */
#pragma once

#include "base/storage.h"

enum pnr_mount_setting_id {
#define SETTING(constant, ...) PNR_SET_##constant,
#include "fstab-gen/settings.def"
	PNR_SET_COUNT
};

/* The boot wait that follows from what the storage holds. */
#define PNR_AUTOMATIC_BOOT_WAIT "auto"

struct pnr_mount_setting {
	const char *flag;
	const char *option_names; /* joined by commas */
	int (*set)(struct pnr_storage *storage, const char *value, struct pnr_error *err);
};

extern const struct pnr_mount_setting pnr_mount_settings[PNR_SET_COUNT];

/* Appends the value that the flag would need, which is what the cluster's definition holds. */
void pnr_mount_setting_get(const struct pnr_storage *storage, enum pnr_mount_setting_id setting,
			   struct pnr_text *value);
/* A port that was only the old transport's usual one does not carry over. */
void pnr_field_set_transport(struct pnr_storage *storage, enum pnr_transport transport);
