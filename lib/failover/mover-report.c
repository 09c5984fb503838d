/* What the mover writes down: its memory for the next mover, and its report for everyone. */
#include "base/array.h"
#include "base/cleanup.h"
#include "failover/mover.h"
#include "node/failover-state.h"
#include "node/state-file.h"

#define FORMAT PNR_FMT("mover 2, %zu bytes", sizeof(struct pnr_mover_memory))
#define REPORT_PERIOD_MS 5000
/* A proof waits behind guests' I/O, so one that times out does not undo the last at once. */
#define PASS_MS 120000
/* Storages that share connections get a new standby one after the other. */
#define CHANGE_MS 30000
/* Only an attempt of the kernel to reconnect holds a move up for this long. */
#define STUCK_MS 6000

/* Another release's memory cannot be read, but its report tells whether it was pinned. */
void pnr_mover_recall(struct pnr_mover *mover)
{
	struct pnr_mover_memory *memory = &mover->memory;
	ssize_t size = pread(mover->leader_lock, memory, sizeof(*memory), 0);

	if (size == sizeof(*memory) && strncmp(memory->format, FORMAT, sizeof(memory->format)) == 0)
		return;

	PNR_AUTO(json)
	json_object *report =
		pnr_state_file_load(mover->ctx, mover->group->storage->id, PNR_FAILOVER_STATE);

	*memory = (struct pnr_mover_memory){ 0 };
	PNR_COPY(memory->format, FORMAT);
	if (size > 0 && pnr_json_bool(report, "pinned"))
		PNR_COPY(memory->pinned, mover->group->mount->address);
	pnr_mover_remember(mover);
}

/* Half a memory is worse than none. */
void pnr_mover_remember(const struct pnr_mover *mover)
{
	int fd = mover->leader_lock;

	if (pwrite(fd, &mover->memory, sizeof(mover->memory), 0) != sizeof(mover->memory) &&
	    ftruncate(fd, 0) < 0)
		_exit(EXIT_FAILURE);
}

static const char *judge_standby(const struct pnr_mover *mover, size_t index, struct pnr_error *why)
{
	const struct pnr_server_path *path = &mover->situation.items[index];
	const struct pnr_mover_path *own = &mover->paths[index];

	if (pnr_mover_allows(mover, path->address, why) < 0)
		return mover->group->count > 1 && !pnr_expired(mover->changed_at + CHANGE_MS)
			       ? PNR_ADDRESS_CHECKING
			       : PNR_ADDRESS_UNSAFE;
	*why = own->refusal;
	if (why->code[0] && pnr_proof_refutes(why))
		return PNR_ADDRESS_UNSAFE;
	if (own->has_passed || (own->passed_at && !pnr_expired(own->passed_at + PASS_MS))) {
		*why = (struct pnr_error){ 0 };
		return PNR_ADDRESS_READY;
	}
	if (path->reach != PNR_ANSWERS && own->watch.error.code[0])
		*why = pnr_mover_why_down(mover, index);
	else if (!own->was_judged)
		return PNR_ADDRESS_CHECKING;
	else if (!why->code[0])
		PNR_COPY(why->cause, "it answers, but has yet to be proven again");
	return PNR_ADDRESS_UNPROVEN;
}

/* A probe's own advice is about its flags, which the keeper does not have. */
struct pnr_error pnr_mover_why_down(const struct pnr_mover *mover, size_t index)
{
	struct pnr_error why = mover->paths[index].watch.error;

	pnr_format(why.remedy, sizeof(why.remedy),
		   "check the cable, the ports and the switch on that path; "
		   "'pve-nfs-rdma doctor %s' tests it",
		   mover->situation.items[index].address);
	return why;
}

static json_object *describe_path(struct pnr_mover *mover, size_t index)
{
	const struct pnr_server_path *path = &mover->situation.items[index];
	struct pnr_mover_path *own = &mover->paths[index];
	json_object *report = json_object_new_object();
	bool is_down = path->reach == PNR_SILENT && (pnr_expired(path->since + PNR_DOWN_MS) ||
						     !own->passed_at || path->connections);
	bool in_use = path->connections;
	struct pnr_error why = { 0 };
	const char *state = is_down  ? PNR_ADDRESS_DOWN
			    : in_use ? PNR_ADDRESS_ACTIVE
				     : judge_standby(mover, index, &why);

	if (is_down) {
		why = pnr_mover_why_down(mover, index);
		own->passed_at = 0;
		own->has_passed = false;
		own->was_judged = true;
	}
	pnr_json_set_string(report, "address", path->address);
	pnr_json_set_string(report, "adapter", own->watch.adapter);
	pnr_json_set_string(report, "state", state);
	pnr_json_set_bool(report, "in_use", in_use);
	pnr_json_set_int(report, "connections", path->connections);
	pnr_json_set_int(report, "calls", (int64_t)own->calls);
	pnr_json_set_string(report, "code", why.code);
	pnr_json_set_string(report, "cause", why.cause);
	pnr_json_set_string(report, "remedy", why.remedy);
	return report;
}

static json_object *describe_move(const struct pnr_move_record *move)
{
	static const char *const reasons[] = {
		[PNR_FOR_FAILURE] = "failure",
		[PNR_ON_REQUEST] = "request",
		[PNR_TO_RETURN] = "return",
	};
	json_object *report = json_object_new_object();

	pnr_json_set_string(report, "from", move->from);
	pnr_json_set_string(report, "to", move->to);
	pnr_json_set_string(report, "reason", reasons[move->reason]);
	pnr_json_set_int(report, "time", move->time);
	pnr_json_set_int(report, "milliseconds", move->ended - move->began);
	return report;
}

void pnr_mover_report(struct pnr_mover *mover)
{
	/* Nobody reads the report on a single address, except to see that the mover lives. */
	if (mover->situation.count < 2 && !pnr_expired(mover->report_due))
		return;

	PNR_AUTO(json) json_object *report = json_object_new_object();
	json_object *addresses = pnr_json_set(report, "addresses", json_object_new_array());
	const struct pnr_mover_memory *memory = &mover->memory;

	for (size_t i = 0; i < mover->situation.count; i++)
		if (mover->situation.items[i].address[0])
			pnr_json_append(addresses, describe_path(mover, i));
	pnr_json_set_int(report, "moves", (int64_t)memory->moves);
	pnr_json_set(report, "last_move", memory->moves ? describe_move(&memory->last_move) : NULL);
	pnr_json_set_int(report, "false_alarms", (int64_t)mover->hold.false_alarms);
	pnr_json_set_bool(report, "pinned", memory->pinned[0]);
	pnr_json_set_string(report, "moving_to",
			    pnr_mover_is_moving(mover) ? mover->moving.to : "");
	if (pnr_mover_is_moving(mover) && mover->hold.record.phase == PNR_HOLDING &&
	    pnr_expired(mover->moving_since + STUCK_MS))
		pnr_json_set_string(report, "stuck_on", mover->moving.from);
	pnr_json_set_bool(report, "away",
			  !pnr_equal(mover->group->mount->address, mover->group->mounted_address));
	pnr_json_set(report, "answer", json_object_get(mover->answer));
	if (json_object_equal(report, mover->report) && !pnr_expired(mover->report_due))
		return;
	PNR_EACH(member, mover->group)
		if (member->storage)
			pnr_state_file_save(mover->ctx, member->storage->id, PNR_FAILOVER_STATE,
					    report);
	json_object_put(mover->report);
	mover->report = PNR_TAKE(report);
	mover->report_due = pnr_deadline_in(REPORT_PERIOD_MS);
}
