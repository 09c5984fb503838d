/* The mover's side of 'switch'. switch.c leaves a request in a file, and the report answers it. */
#include "base/array.h"
#include "base/cleanup.h"
#include "failover/mover.h"
#include "node/state-file.h"

static void answer(struct pnr_mover *mover, const struct pnr_error *fault)
{
	json_object_put(mover->answer);
	mover->answer = json_object_new_object();
	pnr_json_set_string(mover->answer, "token", mover->request.token);
	pnr_json_set_bool(mover->answer, "changed", !fault && mover->request.has_changed);
	if (fault)
		pnr_json_set_error(mover->answer, "error", fault);
	mover->request = (struct pnr_switch_request){ 0 };
	mover->situation.requested = PNR_NO_PATH;
}

void pnr_mover_answer(struct pnr_mover *mover, const char *address, const struct pnr_error *fault)
{
	if (mover->request.is_examined && pnr_equal(mover->request.address, address))
		answer(mover, fault);
}

/* No earlier proof counts for a request. */
static void take_request(struct pnr_mover *mover, const char *id)
{
	PNR_AUTO(json) json_object *saved = pnr_state_file_load(mover->ctx, id, PNR_SWITCH_STATE);
	struct pnr_switch_request *request = &mover->request;

	if (!saved)
		return;
	pnr_state_file_remove(mover->ctx, id, PNR_SWITCH_STATE);
	PNR_COPY(request->token, pnr_json_string(saved, "token"));
	PNR_COPY(request->address, pnr_json_string(saved, "address"));
	request->accepts_restart = pnr_json_bool(saved, "restarted");
	request->deadline = pnr_json_int(saved, "deadline");
	mover->group_due = 0;
	PNR_EACH(path, &mover->situation)
		if (pnr_equal(path->address, request->address))
			path->proven = PNR_UNPROVEN;
}

/* Without an address, the answer waits until the connections are where the keeper wants them. */
static void pin(struct pnr_mover *mover, const char *address)
{
	mover->request.has_changed |= !pnr_equal(mover->memory.pinned, address);
	PNR_COPY(mover->memory.pinned, address);
	mover->situation.pinned = pnr_mover_find(mover, address);
	if (*address)
		answer(mover, NULL);
	else
		mover->situation.return_ms = mover->memory.return_ms = 0;
	pnr_mover_remember(mover);
}

static void examine_request(struct pnr_mover *mover)
{
	const char *address = mover->request.address;
	int index = pnr_mover_find(mover, address);
	bool was_examined = mover->request.is_examined;
	struct pnr_error fault;

	mover->request.is_examined = true;
	if (pnr_expired(mover->request.deadline)) {
		mover->request = (struct pnr_switch_request){ 0 };
	} else if (!*address && was_examined) {
		return;
	} else if (!*address ||
		   (index != PNR_NO_PATH && index == pnr_path_in_use(&mover->situation))) {
		pin(mover, address);
	} else if (pnr_mover_allows(mover, address, &fault) < 0) {
		answer(mover, &fault);
	} else if (index != PNR_NO_PATH && mover->situation.items[index].reach == PNR_SILENT) {
		fault = pnr_mover_why_down(mover, index);
		answer(mover, &fault);
	} else {
		mover->situation.requested = index;
	}
}

/* A new request waits for the next reading of the group, which may have just got that address. */
void pnr_mover_serve(struct pnr_mover *mover)
{
	mover->situation.requested = PNR_NO_PATH;
	if (pnr_mover_is_moving(mover))
		return;
	if (mover->request.token[0])
		return examine_request(mover);
	PNR_EACH(member, mover->group)
		if (member->storage && member->storage->standby[0] && !mover->request.token[0] &&
		    !mover->prover.page)
			take_request(mover, member->storage->id);
}
