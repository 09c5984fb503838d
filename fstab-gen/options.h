/* Sorts mount options, as people type or paste them, into fields, leftovers and litter. */
#pragma once

#include "fstab-gen/settings.h"

/* Defaults that /proc/mounts shows from about Linux 6.15 on, and that older kernels refuse. */
#define PNR_HARMLESS_NETERRORS "fatal_neterrors=none,fatal_neterrors=default"

/* Whether a mount with these @options of a storage fails I/O when the network or server is away. */
bool pnr_options_fail_io(const char *options);

/*
 * Options with a field of their own (transport, version, port, nconnect) set it, and the rest
 * replace @storage->options. Those that our line cannot keep, such as bg, are joined into @dropped,
 * which may be NULL. Mere defaults, such as rw, vanish. On failure @storage is unchanged.
 */
int pnr_entry_set_options(struct pnr_storage *storage, const char *options,
			  struct pnr_text *dropped, struct pnr_error *err);

/* Fails if one @option cannot be used. Either way, @setting is the one that it belongs to. */
int pnr_option_check(const char *option, enum pnr_mount_setting_id *setting, struct pnr_error *err);
/* Whether the flags with these @values set @setting, by its own flag or among the options. */
bool pnr_setting_is_given(enum pnr_mount_setting_id setting,
			  const char *const values[PNR_SET_COUNT]);

/*
 * Applies the @values of the flags, other than the path; NULL stands for one that was not given.
 * A flag of its own outranks the same setting among the options.
 */
int pnr_entry_apply(struct pnr_storage *storage, const char *const values[PNR_SET_COUNT],
		    struct pnr_text *dropped, struct pnr_error *err);

/*
 * Appends a line to @warnings for each effect of --options that its user may not have meant.
 * @before and @after are the storage around pnr_entry_apply().
 */
void pnr_entry_explain(const struct pnr_storage *before, const struct pnr_storage *after,
		       const char *const values[PNR_SET_COUNT], struct pnr_text *warnings);
