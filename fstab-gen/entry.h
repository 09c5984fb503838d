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

/* What a command line lays over an entry. */
struct pnr_overrides {
	const char *source;	   /* may be NULL */
	const char *const *values; /* of the flags, as for pnr_entry_apply() */
};

/*
 * The same, but passes over the unusable values that @overrides replaces; it does not apply those.
 * @origin names the entry in an error, which tells the flag that would help.
 */
int pnr_entry_read_overridden(const struct pnr_fstab_entry *entry, const char *origin,
			      const struct pnr_overrides *overrides, struct pnr_storage *ret,
			      struct pnr_text *dropped, struct pnr_error *err);

/* Whether @entry, however it is spaced or spelled, does all that the line for @storage would. */
bool pnr_entry_means(const struct pnr_fstab_entry *entry, const struct pnr_storage *storage);
