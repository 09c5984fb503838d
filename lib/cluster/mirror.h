/*
 * A stanza of our own type repeats the definition's settings, so that Proxmox VE can show and edit
 * them. An entry is such a stanza as an object: see pnr_entry_of(). No node follows the mirror.
 */
#pragma once

#include "base/json.h"
#include "base/storage.h"

struct pnr_mirrored {
	const char *key;   /* in the stanza */
	const char *flag;  /* of add */
	const char *usual; /* the flag's value for which the key is left out */
};

/* NULL unless @key stands for a flag. The server and the export do not. */
const struct pnr_mirrored *pnr_mirrored_find(const char *key);
/*
 * The keys that @entry needs to show @mount, with "" for those to delete. NULL if it shows that, or
 * if @mount is empty.
 */
json_object *pnr_mirror_changes(json_object *entry, const struct pnr_storage *mount);
/* Those among them that stand for a flag, and that @entry lacks. */
json_object *pnr_mirror_missing(json_object *entry, const struct pnr_storage *mount);
/* What @entry shows, checked like typed input. False if it is of another type, or cannot be used.
 */
bool pnr_mirror_read(json_object *entry, const char *id, struct pnr_storage *ret);
