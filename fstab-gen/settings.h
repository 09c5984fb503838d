/* The fields of a storage that a flag or a mount option can set. Private to this folder. */
#pragma once

#include "base/storage.h"

/* Sets the field behind a flag, other than "options". -ENOENT for an unknown @name. */
int pnr_field_set(struct pnr_storage *storage, const char *name, const char *value,
		  struct pnr_error *err);
/* A port that was only the old transport's usual one does not carry over. */
void pnr_field_set_transport(struct pnr_storage *storage, enum pnr_transport transport);
/* Fails with PNR_E_USAGE. */
int pnr_field_refuse(struct pnr_error *err, const char *kind, const char *value, const char *cause,
		     const char *remedy);
