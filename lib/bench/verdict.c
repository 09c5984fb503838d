#include "bench/verdict.h"

#include "bench/result.h"

void pnr_verdict_rank(json_object *job)
{
	json_object *results = pnr_json_get(job, "results");
	struct pnr_spread best = { 0 };
	const char *winner = NULL;
	unsigned leaders = 0;
	bool credible = true;

	PNR_JSON_EACH(item, results)
		if (pnr_json_bool(item, "credible") && pnr_json_number(item, "iops") > best.median)
			best = pnr_result_spread(item);
	PNR_JSON_EACH(item, results) {
		struct pnr_spread spread = pnr_result_spread(item);
		bool leads = pnr_json_bool(item, "credible") && pnr_is_tie(&spread, &best);

		pnr_json_set_bool(item, "best", leads);
		if (leads)
			winner = pnr_json_string(item, "mount");
		leaders += leads;
		credible &= pnr_json_bool(item, "credible");
	}
	pnr_json_set_string(job, "winner", leaders == 1 && credible ? winner : NULL);
}

static size_t jobs_led(json_object *jobs, json_object *mount)
{
	const char *name = pnr_json_string(mount, "name");
	size_t count = 0;

	PNR_JSON_EACH(job, jobs)
		count += pnr_json_bool(pnr_result_find(pnr_json_get(job, "results"), "mount", name),
				       "best");
	return count;
}

void pnr_verdict_recommend(json_object *result)
{
	json_object *advice = pnr_json_set(result, "recommendation", json_object_new_object());
	json_object *jobs = pnr_json_get(result, "jobs"), *chosen = NULL;
	size_t most = 0, measured = 0;
	bool credible = true;

	PNR_JSON_EACH(job, jobs)
		PNR_JSON_EACH(item, pnr_json_get(job, "results"))
			credible &= pnr_json_bool(item, "credible");
	PNR_JSON_EACH(mount, pnr_json_get(result, "mounts")) {
		measured += pnr_json_bool(mount, "measured");
		if (jobs_led(jobs, mount) > most) {
			most = jobs_led(jobs, mount);
			chosen = mount;
		}
	}

	const char *reason = "it is the smallest that is within the noise of the best";

	if (measured < 2)
		reason = "this kernel ignores nconnect for this transport and NFS version";
	else if (!credible)
		reason = "some figures cannot be true";
	else if (most < pnr_json_length(jobs))
		reason = "no value is best in every job, and this is the smallest that is in one";
	pnr_json_set(advice, "nconnect",
		     measured > 1 && credible ? json_object_get(pnr_json_get(chosen, "nconnect"))
					      : NULL);
	pnr_json_set_string(advice, "reason", reason);
}
