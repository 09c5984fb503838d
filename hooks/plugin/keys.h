/* From what a user of the API has sent to a request. That user need not be root. */
#pragma once

#include "change/request.h"
#include "pve-config/config.h"

/* Reads KEY=VALUE words into the object @keys. */
int keys_read(char *const words[], json_object *keys, struct pnr_error *err);
/* Checks @keys, and lays them into @request. The server and the export are left to the caller. */
int keys_apply(json_object *keys, pnr_pve_version version, struct pnr_request *request,
	       struct pnr_error *err);
