/* The link that makes systemd run hooks/generator in place of its own fstab generator. */
#pragma once

#include "base/ctx.h"

#define PNR_GENERATOR_NAME "systemd-fstab-generator"
#define PNR_GENERATOR_DIRECTORY "/run/systemd/system-generators"
#define PNR_GENERATOR_LINK PNR_GENERATOR_DIRECTORY "/" PNR_GENERATOR_NAME

/*
 * Makes the link, so that a reload is safe while a share hangs. tmpfiles.d does the same at boot
 * and for the package, but not after 'make install'. Whatever has that name already stays.
 */
void pnr_generator_link(const struct pnr_ctx *ctx);
