#include "bench/guests.h"

#include <math.h>

#include "bench/result.h"

/* A rule of thumb: 20,000 mixed 8k IOPS carry 300 mostly idle guests. */
#define IDLE_GUEST_IOPS (20000.0 / 300)

/* What a mount gives under the guests' mix of requests. */
struct capacity {
	double iops; /* 0 for unknown */
	bool derived, too_noisy;
};

/* NULL if no job has that purpose, or its figures cannot be true. */
static json_object *result_for(json_object *result, json_object *mount, enum pnr_purpose purpose)
{
	PNR_JSON_EACH(job, pnr_json_get(result, "jobs")) {
		const struct pnr_workload *workload =
			pnr_workload_find(pnr_json_string(job, "name"));
		json_object *item = pnr_result_find(pnr_json_get(job, "results"), "mount",
						    pnr_json_string(mount, "name"));

		if (workload && workload->purpose == purpose && pnr_json_bool(item, "credible"))
			return item;
	}
	return NULL;
}

static struct capacity capacity_of(json_object *result, json_object *mount)
{
	json_object *mix = result_for(result, mount, PNR_GUEST_ESTIMATE);
	json_object *reads = result_for(result, mount, PNR_READ_GRADE);
	json_object *writes = result_for(result, mount, PNR_WRITE_GRADE);

	if (mix || !reads || !writes)
		return (struct capacity){ .iops = pnr_json_number(mix, "iops"),
					  .too_noisy = pnr_json_bool(mix, "too_noisy") };
	return (struct capacity){
		.iops = 100 / (PNR_GUEST_READS / pnr_json_number(reads, "iops") +
			       (100 - PNR_GUEST_READS) / pnr_json_number(writes, "iops")),
		.derived = true,
		.too_noisy =
			pnr_json_bool(reads, "too_noisy") || pnr_json_bool(writes, "too_noisy"),
	};
}

void pnr_guests_estimate(json_object *result, json_object *mount, unsigned guest_iops)
{
	struct capacity capacity = capacity_of(result, mount);
	double each = guest_iops ? guest_iops : IDLE_GUEST_IOPS;
	const char *mix = PNR_FMT("a %d/%d mix of the 4k random jobs", PNR_GUEST_READS,
				  100 - PNR_GUEST_READS);
	json_object *guests =
		pnr_json_set(mount, "guests", capacity.iops > 0 ? json_object_new_object() : NULL);

	pnr_json_set_number(guests, "count", floor(capacity.iops / each + 1e-9), 0);
	pnr_json_set_string(guests, "assumption",
			    PNR_FMT("%.0f IOPS for each%s, applied to %s", each,
				    guest_iops ? "" : " mostly idle guest (a rule of thumb)",
				    capacity.derived ? mix : "the virtual-machines job"));
}

void pnr_guests_mark_noise(json_object *result, json_object *mount)
{
	json_object *guests = pnr_json_get(mount, "guests");

	if (json_object_is_type(guests, json_type_object))
		pnr_json_set_bool(guests, "too_noisy", capacity_of(result, mount).too_noisy);
}
