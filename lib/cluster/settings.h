/*
 * A mount's settings in the form that the cluster's files hold: an object with "source" and a
 * member for each mount flag, whose values are what one would type.
 */
#pragma once

#include "base/json.h"
#include "base/storage.h"

json_object *pnr_settings_of(const struct pnr_storage *storage);
/* Checks them as it would typed input. */
int pnr_settings_read(json_object *settings, const char *id, struct pnr_storage *ret,
		      struct pnr_error *err);

/* Those of @have that are not as in @want, or NULL if there are none. */
json_object *pnr_settings_differing(json_object *have, json_object *want);
/* The same as text, or NULL: "nconnect is 2, not 4; options is noatime, not empty". */
json_object *pnr_settings_describe(json_object *have, json_object *want);
