/* Conclusions that need nothing but a result's figures, so that saved results get them too. */
#pragma once

#include "base/json.h"

/*
 * Judges the noise, compares with the reference, ranks the mounts and advises on nconnect. It
 * replaces any such conclusions that @result holds.
 */
void pnr_verdicts_add(json_object *result);
