/* The parts of add. */
#pragma once

#include "change/plan.h"

/* Adds the warnings for what the plan leaves to the administrator. */
void pnr_add_warnings(struct pnr_plan *plan);
/* Plans Proxmox VE's own nfs: type. */
int pnr_add_pve_nfs(struct pnr_plan *plan, struct pnr_error *err);
/* The result of add, and the part of it that tells what is mounted on @path now. */
json_object *pnr_add_result(struct pnr_plan *plan);
void pnr_add_describe_mount(const struct pnr_ctx *ctx, const char *path, json_object *report);
