/* From the settings that someone typed to the keys that must be written or deleted. */
#pragma once

#include "pve-config/edit.h"
#include "pve-config/schema.h"

/* One for each of pnr_keys. Start from { 0 }. */
struct pnr_changes {
	struct pnr_change {
		bool wanted; /* the key shall have @value, or be absent if that is empty */
		bool needed; /* and the file does not say so yet */
		struct pnr_text value; /* as pnr_stanza_get() would give it */
	} keys[PNR_KEY_COUNT];
};

/* @old is the stanza that @edit changes, or NULL for a new one. */
int pnr_changes_plan(const struct pnr_stanza *old, const struct pnr_edit *edit,
		     pnr_pve_version version, struct pnr_changes *changes, struct pnr_error *err);
/* Whether @stanza is as @change wants it. */
bool pnr_change_holds(const struct pnr_key *key, const struct pnr_change *change,
		      const struct pnr_stanza *stanza);
void pnr_drop_changes(struct pnr_changes *changes);
