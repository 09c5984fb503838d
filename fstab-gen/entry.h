/* Between a storage and its one fstab line. */
#pragma once

#include "fstab-gen/fstab.h"

/* Appends the line, without a line feed. */
void pnr_entry_format(const struct pnr_storage *storage, struct pnr_text *text);

/*
 * Reads an NFS entry, ours or hand-made. Options that our line cannot keep, such as bg, are left
 * out and joined into @dropped, which may be NULL.
 */
int pnr_entry_read(const struct pnr_fstab_entry *entry, struct pnr_storage *ret,
		   struct pnr_text *dropped, struct pnr_error *err);

/* Whether @entry, however it is spaced or spelled, does all that the line for @storage would. */
bool pnr_entry_means(const struct pnr_fstab_entry *entry, const struct pnr_storage *storage);

/*
 * Takes mount options as people type or paste them. Those with a field of their own (transport,
 * version, port, nconnect) set it, and the rest replace @storage->options. @dropped is as above.
 * Mere defaults, such as rw, vanish without a report. On failure @storage is unchanged.
 */
int pnr_entry_set_options(struct pnr_storage *storage, const char *options,
			  struct pnr_text *dropped, struct pnr_error *err);

/*
 * Applies one of the flags that describe a mount, by its name: "path", "options", "nfs-version",
 * "nconnect", "port", "transport" or "boot-wait". -ENOENT, with @err untouched, for another name.
 */
int pnr_entry_set(struct pnr_storage *storage, const char *name, const char *value,
		  struct pnr_text *dropped, struct pnr_error *err);
