#pragma once

#include "base/storage.h"

/*
 * Refuses --abandon-after where the queue could not be held back and discarded. @kernel is the
 * release of Linux that will mount the share, or NULL if that is not known.
 */
int pnr_ha_check_setting(const struct pnr_storage *storage, const char *kernel,
			 struct pnr_error *err);
