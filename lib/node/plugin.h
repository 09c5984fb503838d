/* Whether Proxmox VE on this node can use storages of our own type. */
#pragma once

#include "base/ctx.h"

/* Where Proxmox VE looks for our plugin. */
#define PNR_PLUGIN_FILE "/usr/share/perl5/PVE/Storage/Custom/NfsRdmaPlugin.pm"
#define PNR_PLUGIN_REMEDY                                                                          \
	"run 'apt install pve-nfs-rdma-plugin' there, and see that 'pvesm status' loads it "       \
	"without an error and pve-nfs-rdma-sync runs"

/* For sync, which alone asks Perl. */
void pnr_plugin_note(const struct pnr_ctx *ctx, bool loads);
/* It is not installed, or has been noted as not loading. A tree under --root says neither. */
bool pnr_plugin_is_missing(const struct pnr_ctx *ctx);
