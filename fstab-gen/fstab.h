/* fstab as text: libmount interprets each line, and only our own lines are ever rewritten. */
#pragma once

#include "base/storage.h"

#define PNR_FSTAB_PATH "/etc/fstab"
#define PNR_FSTAB_MAX_SIZE (16 << 20)
/* The options that mark a line as ours, and carry our settings, start with this. */
#define PNR_FSTAB_PREFIX "x-pve-nfs-rdma."

/* A line that libmount accepts, decoded. */
struct pnr_fstab_entry {
	struct pnr_line line;
	char *source, *type, *options; /* never NULL */
	char *path;		       /* tidied */
	char *id;		       /* of x-pve-nfs-rdma.id; NULL on other people's lines */
	const char *lacks; /* "type" or "options" if that field was left out; else NULL */
	bool nfs;
	bool network; /* by its type, or by _netdev */
};

/* Start from { 0 }. It points into the text that was parsed. */
struct pnr_fstab {
	const struct pnr_text *text;
	struct pnr_fstab_entry *items;
	size_t count;
};

/* Lines that libmount refuses are passed over, as mount and systemd do. */
int pnr_fstab_parse(const struct pnr_text *text, struct pnr_fstab *ret, struct pnr_error *err);
void pnr_drop_fstab(struct pnr_fstab *fstab);
void pnr_drop_fstab_entry(struct pnr_fstab_entry *entry);
/* Whether mount takes @source and @type, which may be "" or "auto", for NFS. */
bool pnr_mounts_nfs(const char *source, const char *type);

/* The first entry with that ID, or for that mount point; or NULL. */
const struct pnr_fstab_entry *pnr_fstab_by_id(const struct pnr_fstab *fstab, const char *id);
const struct pnr_fstab_entry *pnr_fstab_by_path(const struct pnr_fstab *fstab, const char *path);
/* Whether @entry has @option, which is a name, or else "name=value". */
bool pnr_fstab_has(const struct pnr_fstab_entry *entry, const char *option);
/* Whether the boot waits for @entry, so that it must not depend on a share: no _netdev,nofail. */
bool pnr_fstab_holds_up_boot(const struct pnr_fstab_entry *entry);
/* Such an entry that is mounted beneath @path, or bound from within it; or NULL. */
const struct pnr_fstab_entry *pnr_fstab_boot_cycle(const struct pnr_fstab *fstab, const char *path);

/*
 * Gives the whole file with the line for @storage in place of @old, or at the end if that is NULL.
 * Every other byte is kept, and the result is checked by parsing it again. If @old already means
 * the same, the result is the original.
 */
int pnr_fstab_put(const struct pnr_fstab *fstab, const struct pnr_fstab_entry *old,
		  const struct pnr_storage *storage, struct pnr_text *ret, struct pnr_error *err);
/* Gives the whole file without @old. After pnr_fstab_put(), that is the original, byte for byte. */
int pnr_fstab_drop(const struct pnr_fstab *fstab, const struct pnr_fstab_entry *old,
		   struct pnr_text *ret, struct pnr_error *err);
