/* How many guests a mount would carry, from the jobs of a result. */
#pragma once

#include "base/json.h"

/* Sets "guests" in @mount. @guest_iops is what one needs, or 0 for a mostly idle one. */
void pnr_guests_estimate(json_object *result, json_object *mount, unsigned guest_iops);
/* Adds "too_noisy" to that estimate, once the results have it. */
void pnr_guests_mark_noise(json_object *result, json_object *mount);
