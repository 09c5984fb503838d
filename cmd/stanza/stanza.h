/* pve-nfs-rdma-stanza: its commands, and the storage.cfg that they work on. */
#pragma once

#include "cmd/cli/cli.h"
#include "pve-config/file.h"

extern const struct cli_command cmd_list, cmd_show, cmd_set, cmd_remove, cmd_check;

// clang-format off
#define TARGET_OPTIONS \
	{ "file", "FILE", "work on this file, not on " PNR_CONFIG_PATH }, \
	{ "root", "DIR", "work on the storage.cfg under this directory" }, \
	{ "pve-version", "VERSION", "assume this libpve-storage-perl, such as 8.3.8" }
// clang-format on

/* Start from { 0 }. */
struct target {
	char file[PATH_MAX]; /* "" for the node's own */
	struct pnr_text text;
	struct pnr_config config;
};

/* With @may_create, a --file that does not exist yet is empty. */
int target_load(const struct cli_call *call, bool may_create, struct target *target,
		struct pnr_error *err);
/* Like pnr_config_update(). */
int target_update(const struct cli_call *call, const struct target *target,
		  pnr_config_change_fn *change, void *data, struct pnr_error *err);
void pnr_drop_target(struct target *target);

/* Logs the first thing that PVE would seriously misread, and lists it in @result's "warnings". */
void warn_if_misread(const struct cli_call *call, const struct pnr_config *config,
		     json_object *result);
