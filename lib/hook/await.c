#include "hook/await.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "doctor/doctor.h"
#include "status/status.h"

#define PAUSE_MS 2000

/* Degraded is the right data on the wrong transport, which a guest can live with. */
static bool is_usable(json_object *storage)
{
	return pnr_list_has("ok,degraded", pnr_json_string(storage, "state")) &&
	       pnr_json_bool(storage, "linked");
}

/* The state is known by now; the checks tell what lies behind it. */
static int explain(const struct pnr_ctx *ctx, json_object *storage, struct pnr_error *err)
{
	PNR_AUTO(json) json_object *report = NULL;
	const char *id = pnr_json_string(storage, "id"), *state = pnr_json_string(storage, "state");
	const char *what = pnr_list_has("ok,degraded", state)
				   ? PNR_FMT("the storage '%s' lacks its guard link", id)
				   : PNR_FMT("the storage '%s' is %s", id, state);

	if (pnr_doctor_report(ctx, id, &report, NULL) == 0 && !pnr_json_bool(report, "ok")) {
		json_object *first = pnr_doctor_first_cause(report);

		return pnr_fail(err, EHOSTDOWN, PNR_E_STORAGE_UNUSABLE, what,
				pnr_json_string(first, "seen"), pnr_json_string(first, "remedy"));
	}
	return pnr_fail(err, EHOSTDOWN, PNR_E_STORAGE_UNUSABLE, what,
			pnr_json_string(storage, "cause"),
			PNR_FMT("see 'pve-nfs-rdma status %s'", id));
}

static int await_storage(const struct pnr_ctx *ctx, const char *id, pnr_deadline deadline,
			 struct pnr_error *err)
{
	for (bool waited = false;; waited = true) {
		PNR_AUTO(json) json_object *status = NULL;
		int r = pnr_status_report(ctx, &id, 1, &status, err);
		json_object *storage = pnr_json_item(pnr_json_get(status, "storages"), 0);

		if (r < 0)
			return r;
		if (is_usable(storage))
			return 0;
		if (pnr_expired(deadline))
			return explain(ctx, storage, err);
		if (!waited)
			pnr_log(ctx, LOG_INFO,
				"waiting up to %d s for the storage '%s', which is %s",
				(pnr_time_left(deadline) + 500) / 1000, id,
				pnr_json_string(storage, "state"));
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(PAUSE_MS)));
	}
}

int pnr_await_storages(const struct pnr_ctx *ctx, const char *ids, pnr_deadline deadline,
		       struct pnr_error *err)
{
	PNR_AUTO(free) char *copy = strdup(ids);
	int r = copy ? 0 : pnr_fail_memory(err);

	for (char *rest = copy, *id; r == 0 && (id = strsep(&rest, ","));)
		r = *id ? await_storage(ctx, id, deadline, err) : 0;
	return r;
}
