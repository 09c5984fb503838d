#include "node/keeper-state.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "node/state-file.h"

/* No step of the keeper takes more than a few seconds. */
#define CURRENT_SECONDS 20

void pnr_keeper_state_load(const struct pnr_ctx *ctx, const char *id, struct pnr_keeper_state *ret)
{
	PNR_AUTO(json) json_object *saved = pnr_state_file_load(ctx, id, PNR_KEEPER_STATE);
	enum pnr_fault fault =
		pnr_fault_find(pnr_json_string(saved, "fault"), pnr_json_string(saved, "state"));

	*ret = (struct pnr_keeper_state){
		.health = pnr_health_of(fault, pnr_json_string(saved, "cause"),
					pnr_json_string(saved, "remedy"),
					pnr_json_string(saved, "command")),
		.since = pnr_json_int(saved, "since"),
		.last_success = pnr_json_int(saved, "last_success"),
		.outage_began = pnr_json_int(saved, "outage_began"),
		.checks = pnr_json_int(saved, "checks"),
		.stopped = pnr_json_bool(saved, "stopped"),
		.age = saved ? pnr_state_file_age(ctx, id, PNR_KEEPER_STATE) : -1,
	};
	ret->health.could_not_check = pnr_json_bool(saved, "could_not_check");
	PNR_COPY(ret->finding, *pnr_json_string(saved, "finding")
				       ? pnr_json_string(saved, "finding")
				       : ret->health.cause);
	ret->is_current = ret->age >= 0 && ret->age <= CURRENT_SECONDS && !ret->stopped;
}

void pnr_keeper_state_save(const struct pnr_ctx *ctx, const char *id,
			   const struct pnr_keeper_state *state)
{
	PNR_AUTO(json) json_object *saved = json_object_new_object();

	pnr_json_set_string(saved, "state", pnr_state_name(state->health.state));
	pnr_json_set_string(saved, "cause", state->health.cause);
	pnr_json_set_string(saved, "finding", state->finding);
	pnr_json_set_bool(saved, "could_not_check", state->health.could_not_check);
	pnr_json_set_int(saved, "since", state->since);
	pnr_json_set_int(saved, "last_success", state->last_success);
	pnr_json_set_int(saved, "outage_began", state->outage_began);
	pnr_json_set_int(saved, "checks", (int64_t)state->checks);
	pnr_json_set_string(saved, "fault", pnr_fault_name(state->health.fault));
	pnr_json_set_string(saved, "remedy", state->health.remedy);
	pnr_json_set_string(saved, "command", state->health.command);
	pnr_json_set_bool(saved, "stopped", state->stopped);
	pnr_json_set_int(saved, "size", (int64_t)MIN(state->size, INT64_MAX));
	pnr_json_set_int(saved, "used", (int64_t)MIN(state->used, INT64_MAX));
	pnr_json_set_int(saved, "available", (int64_t)MIN(state->available, INT64_MAX));
	pnr_json_set_bool(saved, "folders_exist", state->folders_exist);
	pnr_state_file_save(ctx, id, PNR_KEEPER_STATE, saved);
}

const char *pnr_outage_text(json_object *outage, char buffer[1024])
{
	PNR_AUTO(text) struct pnr_text vmids = { 0 };
	json_object *guests = pnr_json_get(outage, "guests");

	PNR_JSON_EACH(vmid, guests)
		pnr_text_join(&vmids, ", ", PNR_FMT("%" PRId64, json_object_get_int64(vmid)));
	return pnr_format(buffer, 1024, "it lasted %" PRId64 " s%s%s",
			  pnr_json_int(outage, "seconds"),
			  !guests	 ? ""
			  : vmids.length ? ", and these guests waited: "
					 : ", and no guest waited",
			  pnr_text_string(&vmids));
}
