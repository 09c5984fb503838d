#pragma once

#include "base/text.h"

/* Aborts unless editing @text keeps every promise that holds for any storage.cfg. */
void assert_stanza_laws(const struct pnr_text *text);
