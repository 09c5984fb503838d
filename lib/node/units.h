/* systemd's unit files, as they are on disk. Reading them asks systemd nothing. */
#pragma once

#include "base/ctx.h"
#include "fstab-gen/fstab.h"

#define PNR_UNITS "/etc/systemd/system"
#define PNR_UNIT_MAX_SIZE (1 << 20)

struct pnr_unit_setting {
	char *key, *value;
	bool in_drop_in;
	bool is_ours; /* from a drop-in that add writes */
};

/* Start from { 0 }. */
struct pnr_unit {
	char *name;
	char *file;    /* without the root; NULL if it has only drop-ins, as a line of fstab does */
	bool packaged; /* the file is under /usr, so fstab outranks it */
	bool masked;   /* the file is empty, or cannot be read */
	struct {
		struct pnr_unit_setting *items;
		size_t count;
	} settings; /* in the order in which they apply */

	/* The rest is set by pnr_mount_units_read(). */
	bool automount;
	struct pnr_fstab_entry entry; /* what it mounts, as if that were a line of fstab */
	struct {
		char **items;
		size_t count;
	} links; /* that enable it, without the root */
};

struct pnr_units {
	struct pnr_unit *items;
	size_t count;
};

/* Reads the unit's file and the administrator's drop-ins. False without memory. */
bool pnr_unit_read(const struct pnr_ctx *ctx, const char *name, struct pnr_unit *ret);
void pnr_drop_unit(struct pnr_unit *unit);
/* Whether a setting such as After= has @word among its values. */
bool pnr_unit_lists(const struct pnr_unit *unit, const char *key, const char *word);

/* The mount and automount units that are in effect beside @fstab. False without memory. */
bool pnr_mount_units_read(const struct pnr_ctx *ctx, const struct pnr_fstab *fstab,
			  struct pnr_units *ret);
void pnr_drop_units(struct pnr_units *units);
/* Whether @unit is for the mount point @path, by its Where= or by its name. */
bool pnr_unit_is_for(const struct pnr_unit *unit, const char *path);
/* Whether a storage on @path can take the place of @unit without anything being lost. */
bool pnr_unit_is_adoptable(const struct pnr_unit *unit, const char *path);
/* The first such unit, or NULL. */
const struct pnr_unit *pnr_units_adoptable(const struct pnr_units *units, const char *path);
