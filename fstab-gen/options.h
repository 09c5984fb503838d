/* Sorts mount options, as people type or paste them, into fields, leftovers and litter. */
#pragma once

#include "fstab-gen/settings.h"

/*
 * Options with a field of their own (transport, version, port, nconnect) set it, and the rest
 * replace @storage->options. Those that our line cannot keep, such as bg, are joined into @dropped,
 * which may be NULL. Mere defaults, such as rw, vanish. On failure @storage is unchanged.
 */
int pnr_entry_set_options(struct pnr_storage *storage, const char *options,
			  struct pnr_text *dropped, struct pnr_error *err);

/*
 * Applies the @values of the flags, other than the path; NULL stands for one that was not given.
 * A flag of its own outranks the same setting among the options.
 */
int pnr_entry_apply(struct pnr_storage *storage, const char *const values[PNR_SET_COUNT],
		    struct pnr_text *dropped, struct pnr_error *err);
