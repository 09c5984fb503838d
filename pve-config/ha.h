/* What Proxmox VE's HA has been told, and what it is doing. */
#pragma once

#include "base/json.h"
#include "pve-config/guests.h"

/* Start from { 0 }. A member is NULL if its file is missing or cannot be parsed. */
struct pnr_ha {
	json_object *manager; /* the status of the master */
	json_object *lrms;    /* that of each node's LRM, by the node's name */
	/* Each has its sections by ID, and those have their properties and their "type". */
	json_object *resources, *rules, *groups;
	struct pnr_text commands; /* that the master has yet to read */
};

int pnr_ha_read(const struct pnr_ctx *ctx, struct pnr_ha *ret, struct pnr_error *err);
/* Only its @resources. */
int pnr_ha_read_resources(const struct pnr_ctx *ctx, struct pnr_ha *ret, struct pnr_error *err);
void pnr_drop_ha(struct pnr_ha *ha);
/* With @has_typed_ids, the ID of the section "vm: 100" is "vm:100". */
json_object *pnr_ha_parse_sections(const struct pnr_text *text, bool has_typed_ids);

/* "vm:100", until the end of the enclosing block. */
#define PNR_HA_SID(guest) PNR_FMT("%s:%u", (guest)->container ? "ct" : "vm", (guest)->vmid)
/* The master's record of a guest, with its "node" and "state"; or NULL. */
json_object *pnr_ha_service(const struct pnr_ha *ha, const char *sid);
/* Whether HA is to keep the guest running. */
bool pnr_ha_wants_started(const struct pnr_ha *ha, const char *sid);
/* The value of a boolean property. */
bool pnr_ha_flag(json_object *section, const char *key, bool by_default);
