/* Reads the JSON of the cluster's files, which a person may have edited. */
#pragma once

#include "base/json.h"

/* The one object that @text holds. If there is none, NULL, and the cause is appended to @why. */
json_object *pnr_cluster_parse(const struct pnr_text *text, struct pnr_text *why);
