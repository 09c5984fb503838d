/* What a stanza means to us. All of these accept a NULL @stanza. */
#pragma once

#include "fstab-gen/fstab.h"
#include "pve-config/schema.h"

/* A stanza is ours when our link guards it. No other mark survives Proxmox VE's writer. */
bool pnr_stanza_is_ours(const struct pnr_stanza *stanza);
bool pnr_stanza_is(const struct pnr_stanza *stanza, const char *type);
/* Whether Proxmox VE keeps its files in a path that someone else mounts: dir, and our own type. */
bool pnr_stanza_is_directory(const struct pnr_stanza *stanza);
bool pnr_stanza_says(const struct pnr_stanza *stanza, const char *key, const char *value);
/* Whether its content has any of the comma-separated @types. */
bool pnr_stanza_holds(const struct pnr_stanza *stanza, const char *types);
#define PNR_GUEST_DISKS "images,rootdir"

/* Whether it is meant for the node @name, which is "" if that is not known. */
bool pnr_stanza_applies_to(const struct pnr_stanza *stanza, const char *name);
/* Whether Proxmox VE uses it there: it is also whole and enabled. */
bool pnr_stanza_is_used_on(const struct pnr_stanza *stanza, const char *name);
/* The storage whose guard link it names, or NULL. */
const char *pnr_stanza_guard_id(const struct pnr_stanza *stanza);
/* Joins by commas the folders that Proxmox VE wants on the share, relative to @mount_point. */
void pnr_stanza_folders(const struct pnr_stanza *stanza, const char *mount_point,
			struct pnr_text *ret);
/* What an nfs: stanza mounts, as if that were a line of fstab. It points into @source. */
struct pnr_fstab_entry pnr_stanza_entry(const struct pnr_stanza *stanza,
					char source[PNR_SOURCE_SIZE]);
