/* Logging in to another member as root, the way Proxmox VE does. */
#pragma once

#include "base/program.h"
#include "pve-config/members.h"

/* The exit status of ssh when the fault is its own, and not the command's. */
#define PNR_SSH_FAILED 255

/* As pnr_program_start(), but on @member. A silent connection ends after the context's timeout. */
int pnr_ssh_start(const struct pnr_ctx *ctx, const struct pnr_member *member,
		  const char *const command[], struct pnr_program *program, struct pnr_error *err);
/* What to do about the failure that ssh has described in @errors. */
const char *pnr_ssh_remedy(const char *errors);
