/* Between a storage and its one fstab line. */
#pragma once

#include "fstab-gen/fstab.h"
#include "fstab-gen/options.h"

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
