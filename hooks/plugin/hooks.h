/* The work behind the plugin's hooks. Proxmox VE holds the lock of storage.cfg during each. */
#pragma once

#include "base/json.h"
#include "node/node.h"

struct hook_call {
	struct pnr_ctx *ctx;
	const struct pnr_node *node; /* which has read storage.cfg */
	const char *id;
	json_object *keys; /* from the API, with "" for those to delete */
	json_object
		*result; /* gets "warnings", and the "keys" that Proxmox VE must write otherwise */
};

typedef int hook_fn(const struct hook_call *call, struct pnr_error *err);

hook_fn hook_add, hook_update, hook_delete;
/* For a Proxmox VE that does not say which keys an edit deletes. */
hook_fn hook_update_in_part;
