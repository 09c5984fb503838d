/* What RDMA and flash should give. The general grade is far more lenient: it fits hard disks too.
 */
#pragma once

#include "base/json.h"

/* A rule of thumb: this long for a synced 4 KiB write or a read, and this many of them at once. */
#define PNR_REFERENCE_MS 0.5
#define PNR_REFERENCE_PARALLEL 16
#define PNR_REFERENCE_IOPS (PNR_REFERENCE_PARALLEL * 1000 / PNR_REFERENCE_MS)

/* Sets "reference" in @item, a result of @job. It is null where the job has nothing to match. */
void pnr_reference_compare(json_object *job, json_object *item);
