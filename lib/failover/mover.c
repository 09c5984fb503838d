/* The mover's loop: observe, decide, and prove or move. */
#include "failover/mover.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "failover/fence.h"

#define IDLE_STEP_MS 250
#define BUSY_STEP_MS 50
/* For the start of a doubt, when a move races the end of the kernel's connection. */
#define RESCUE_STEP_MS 15
#define RESCUE_MS 600
#define PROOF_PERIOD_MS 30000
#define PROOF_RETRY_MS 5000
/* An attempt to reconnect that began before the fence stood lasts 78 s. */
#define MOVE_MS 120000
#define TARGET_LOST_MS 4000
/* The fence races the kernel's own workers, and guests may keep every core busy. */
#define PRIORITY (-20)

/* @fault is NULL if the path has passed. */
static void judge(struct pnr_mover *mover, const char *address, const struct pnr_error *fault)
{
	int index = pnr_mover_find(mover, address);

	if (index == PNR_NO_PATH)
		return;

	struct pnr_server_path *path = &mover->situation.items[index];
	struct pnr_mover_path *own = &mover->paths[index];

	bool is_refuted = fault && pnr_proof_refutes(fault);

	path->proven = is_refuted ? PNR_REFUTED : fault ? PNR_UNFINISHED : PNR_PROVEN;
	path->proven_at = pnr_now();
	own->refusal = fault ? *fault : (struct pnr_error){ 0 };
	own->was_judged = true;
	if (!fault || is_refuted) {
		own->passed_at = fault ? 0 : pnr_now();
		own->has_passed = !fault;
	}
	if (fault)
		pnr_mover_answer(mover, address, fault);
}

/* Also a proof that did not end has used the session, and may have found an export stuck. */
static void end_proof(struct pnr_mover *mover)
{
	if (!mover->prover.page)
		return;
	pnr_child_kill(&mover->prover.child);
	pnr_task_wait(&mover->prover, pnr_now(), NULL);
	pnr_drop_task(&mover->prover);
	mover->memory.reference = mover->proof.reference;
	pnr_mover_remember(mover);
}

/* Guests wait for a blind proof, so one that is only slow does not undo what the server passed. */
static bool is_excused(const struct pnr_mover *mover, const struct pnr_proof_target *target)
{
	int index = pnr_mover_find(mover, target->address);

	return mover->proof.is_quick && index != PNR_NO_PATH && mover->paths[index].has_passed &&
	       !pnr_proof_refutes(&target->error) &&
	       pnr_expired(mover->proof_deadline - IDLE_STEP_MS);
}

/* @fault is NULL if the child has done its work. */
static void finish_proof(struct pnr_mover *mover, const struct pnr_error *fault)
{
	end_proof(mover);
	PNR_EACH(target, &mover->proof) {
		if (fault)
			target->error = *fault;

		bool has_failed = target->error.code[0] && !is_excused(mover, target);

		judge(mover, target->address, has_failed ? &target->error : NULL);
		/* The proof has compared the two, so what it says of one holds for the other. */
		if (!has_failed && !mover->proof.is_blind)
			judge(mover, mover->proof.compared_with, NULL);
		if (has_failed && !pnr_proof_refutes(&target->error))
			mover->situation.proof_due =
				MIN(mover->situation.proof_due, pnr_deadline_in(PROOF_RETRY_MS));
	}
}

static void collect_proof(struct pnr_mover *mover)
{
	struct pnr_error fault;

	if (!mover->prover.page)
		return;

	int r = pnr_task_wait(&mover->prover, pnr_now(), &fault);

	if (r == -ETIME && !mover->proof.is_over && !pnr_expired(mover->proof_deadline))
		return;
	if (r == -ETIME)
		pnr_error_set(&fault, PNR_E_TIMEOUT, "cannot prove the standbys",
			      "the proof did not end in time", "wait for the next one");
	finish_proof(mover, r < 0 && !mover->proof.is_over ? &fault : NULL);
}

/* Each proof renews the lease of the session. */
static int64_t proof_period_ms(const struct pnr_mover *mover)
{
	int64_t lease_ms = 1000 * (int64_t)mover->group->mount->lease;

	return lease_ms ? MIN(PROOF_PERIOD_MS, lease_ms / 2) : PROOF_PERIOD_MS;
}

/* A @target makes it a blind proof of that path alone. */
static void start_proof(struct pnr_mover *mover, int target)
{
	struct pnr_situation *situation = &mover->situation;
	struct pnr_proof *proof = &mover->proof;
	bool has_standby = false;
	struct pnr_error fault;

	bool is_blind = target != PNR_NO_PATH;

	*proof = (struct pnr_proof){
		mover->group,
		is_blind,
		is_blind && target == situation->requested && mover->request.accepts_restart,
		is_blind && mover->paths[target].passed_at,
		is_blind && mover->paths[target].has_passed,
		.reference = mover->memory.reference,
	};
	PNR_COPY(proof->compared_with, mover->group->mount->address);
	for (int i = 0; i < (int)situation->count; i++) {
		const struct pnr_server_path *path = &situation->items[i];
		bool is_standby = path->is_allowed && i != situation->places.items[0];

		has_standby |= is_standby;
		if (is_blind ? i == target : is_standby && path->reach == PNR_ANSWERS)
			pnr_proof_add(proof, path->address);
	}
	/* After a rescue, the next proof leaves the guests' backlog some time. */
	situation->proof_due = pnr_deadline_in(
		MIN(proof_period_ms(mover), is_blind ? PROOF_RETRY_MS : PROOF_PERIOD_MS));
	mover->proof_deadline =
		pnr_deadline_in(proof->is_quick ? PNR_QUICK_PROOF_MS + IDLE_STEP_MS
						: pnr_probe_ms(mover->ctx, PNR_RDMA, PNR_PROOF_MS));
	/* While every standby is down, the reference is still kept fresh for their return. */
	if ((has_standby || proof->is_blind) &&
	    pnr_task_start(&mover->prover, pnr_proof_run, proof, sizeof(*proof), &fault) < 0)
		finish_proof(mover, &fault);
}

/* The record names the first connection that moves. */
static void start_move(struct pnr_mover *mover, const struct pnr_decision *decision)
{
	const struct pnr_situation *situation = &mover->situation;

	end_proof(mover);
	mover->move.is_planned = mover->hold.record.phase != PNR_HOLDING;
	mover->moves_main = decision->places.items[0] != situation->places.items[0];
	mover->moving = (struct pnr_move_record){ .reason = decision->reason, .began = pnr_now() };
	mover->moving_since = pnr_now();
	for (size_t i = 0; i < decision->places.count; i++) {
		const struct pnr_server_path *from = &situation->items[situation->places.items[i]];
		const struct pnr_server_path *to = &situation->items[decision->places.items[i]];

		PNR_COPY(mover->move.targets[i], to->address);
		if (from == to || mover->moving.to[0])
			continue;
		PNR_COPY(mover->moving.from, from->address);
		PNR_COPY(mover->moving.to, to->address);
		if (decision->rescues)
			mover->moving.began = from->answered_at ?: from->since;
		/* However it has failed, the wait before the return begins with its next answer. */
		mover->paths[situation->places.items[i]].watch.was_cut |=
			decision->reason == PNR_FOR_FAILURE;
	}
}

/* Dealing the connections out, or gathering them, is no news unless a failure came before. */
static bool is_news(const struct pnr_mover *mover)
{
	const struct pnr_move_record *move = &mover->moving, *last = &mover->memory.last_move;

	return move->reason != PNR_TO_RETURN || mover->moves_main ||
	       (last->reason == PNR_FOR_FAILURE && pnr_equal(last->from, move->to));
}

static void record_move(struct pnr_mover *mover)
{
	struct pnr_mover_memory *memory = &mover->memory;
	struct pnr_move_record *move = &mover->moving;

	move->ended = pnr_now();
	move->time = time(NULL);
	if (is_news(mover)) {
		memory->last_move = *move;
		memory->moves++;
	}
	PNR_COPY(memory->pinned, move->reason == PNR_ON_REQUEST ? move->to : "");
	if (move->reason == PNR_FOR_FAILURE) {
		memory->return_ms = pnr_return_ms(memory->return_ms, pnr_now() - memory->failed_at);
		memory->failed_at = pnr_now();
	}
	mover->request.has_changed = true;
	pnr_mover_remember(mover);
	pnr_mover_answer(mover, move->to, NULL);
}

static int refuse_for_writes(const struct pnr_mover *mover, const char *address,
			     struct pnr_error *err)
{
	return pnr_fail(err, EBUSY, PNR_E_WRITES_HELD, PNR_FMT("cannot move to %s", address),
			"that would send the writes of a guest that has left this node",
			PNR_FMT("see 'pve-nfs-rdma status %s'", mover->group->storage->id));
}

/*
 * An attempt to connect to a dead address lasts over a minute, so a planned move gives up early:
 * once another path has answered since the target failed, which shows that the node is awake.
 */
static bool is_lost(const struct pnr_mover *mover, const struct pnr_server_path *target)
{
	PNR_EACH(other, &mover->situation)
		if (mover->move.is_planned && pnr_path_has_failed(target, other->answered_at))
			return true;
	return pnr_expired(target->answered_at + TARGET_LOST_MS);
}

static int check_move(const struct pnr_mover *mover, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot move to %s", mover->moving.to);
	int index = pnr_mover_find(mover, mover->moving.to);
	const struct pnr_server_path *target = index < 0 ? NULL : &mover->situation.items[index];

	if (mover->hold.verdict == PNR_HOLD_BACK)
		return refuse_for_writes(mover, mover->moving.to, err);
	if (!target || is_lost(mover, target))
		return pnr_fail(err, ECONNRESET, PNR_E_CONNECTION_LOST, what,
				"it stopped answering during the move", "check that path");
	if (pnr_expired(mover->moving_since + MOVE_MS))
		return pnr_fail(err, ETIME, PNR_E_TIMEOUT, what,
				"the kernel did not let go of a connection in time", "see 'dmesg'");
	return 0;
}

static void continue_move(struct pnr_mover *mover)
{
	struct pnr_error fault;
	int r = check_move(mover, &fault)
			?: pnr_move_step(&mover->move, mover->ctx, mover->group->mount, &fault);

	if (r == 0)
		return;
	pnr_drop_move(&mover->move);
	mover->hold.has_moved = r > 0;
	if (r > 0)
		record_move(mover);
	else
		judge(mover, mover->moving.to, &fault);
	mover->group_due = 0;
}

static void act(struct pnr_mover *mover, const struct pnr_decision *decision)
{
	struct pnr_error fault;

	if (mover->hold.verdict == PNR_HOLD_BACK) {
		refuse_for_writes(mover, mover->request.address, &fault);
		pnr_mover_answer(mover, mover->request.address, &fault);
		return;
	}
	if (decision->action == PNR_MOVE && mover->hold.verdict == PNR_SEND)
		start_move(mover, decision);
	if (decision->action == PNR_PROVE_BLIND && !mover->proof.is_blind)
		end_proof(mover);
	if ((decision->action == PNR_PROVE_ALL || decision->action == PNR_PROVE_BLIND) &&
	    !mover->prover.page)
		start_proof(mover, decision->target);
}

static int step(struct pnr_mover *mover, struct pnr_error *err)
{
	struct pnr_decision decision = pnr_decide(&mover->situation);
	bool is_moving = pnr_mover_is_moving(mover);
	int r = pnr_mover_hold(
		mover, is_moving ? mover->hold.record.phase == PNR_HOLDING : decision.rescues, err);

	if (r < 0)
		return r;
	if (!is_moving)
		act(mover, &decision);
	if (!is_moving && decision.action == PNR_STAY)
		pnr_mover_answer(mover, "", NULL);
	if (pnr_mover_is_moving(mover))
		continue_move(mover);
	return 0;
}

/* While all is well, it wakes once for each call: just when that would be overdue. */
static int64_t pause_of(const struct pnr_mover *mover)
{
	int64_t pause = IDLE_STEP_MS;

	if (!mover->group_due)
		return 0;
	if (mover->situation.count > 1 && mover->hold.record.phase == PNR_HOLDING &&
	    !pnr_expired(mover->hold.record.began + RESCUE_MS))
		return RESCUE_STEP_MS;
	if (pnr_mover_is_moving(mover) || mover->request.token[0] || pnr_mover_is_alert(mover) ||
	    (mover->prover.page && mover->proof.is_blind))
		return BUSY_STEP_MS;
	PNR_EACH(path, &mover->situation)
		if (path->connections && path->reach == PNR_ANSWERS)
			pause = MIN(pause, pnr_path_doubt_due(path) - pnr_now());
	return MAX(pause, mover->situation.count > 1 ? RESCUE_STEP_MS : BUSY_STEP_MS);
}

static int lead(struct pnr_mover *mover, struct pnr_error *err)
{
	pnr_fences_sweep(NULL);
	pnr_mover_recall(mover);
	pnr_mover_recall_hold(mover);
	for (;;) {
		int r = pnr_mover_observe(mover, err);

		if (r < 0)
			return r;
		pnr_children_reap();
		collect_proof(mover);
		pnr_mover_serve(mover);
		r = mover->group_due ? step(mover, err) : 0;
		if (r < 0)
			return r;
		if (mover->group_due)
			pnr_mover_report(mover);
		pnr_sleep_until(pnr_deadline_in(pause_of(mover)));
	}
}

/* A share that is unmounted in an outage keeps its queue, so its hold goes on without a watch. */
static bool is_silent(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		      const struct pnr_hold *hold)
{
	struct pnr_storage fenced = *storage;
	struct pnr_error fault;

	fenced.transport = PNR_RDMA;
	PNR_COPY(fenced.server, PNR_FMT("%.*s", (int)strcspn(hold->fenced, ","), hold->fenced));
	return hold->phase == PNR_HOLDING && fenced.server[0] &&
	       pnr_probe_ping(ctx, &fenced,
			      pnr_deadline_in(pnr_probe_ms(ctx, PNR_RDMA, PNR_PING_MS)), NULL,
			      &fault) < 0 &&
	       !pnr_probe_failed_locally(&fault);
}

/* The process ends with this, and its children and locks with it. So nothing is released here. */
int pnr_mover_run(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		  struct pnr_error *err)
{
	static struct pnr_mover mover;

	prctl(PR_SET_NAME, "pnr-mover");
	setpriority(PRIO_PROCESS, 0, PRIORITY);
	mover = (struct pnr_mover){ ctx, storage->path, .group = calloc(1, sizeof(*mover.group)),
				    .mount_table =
					    open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC) };
	for (size_t i = 0; i < PNR_PATHS_MAX; i++)
		mover.paths[i].fence = -1;

	int r = mover.group ? pnr_group_read(ctx, storage->path, NULL, mover.group, err)
			    : pnr_fail_memory(err);
	PNR_AUTO(hold) struct pnr_hold hold = { 0 };

	if (pnr_hold_load(ctx, storage->id, &hold) && hold.phase == PNR_ABANDONED)
		r = pnr_mover_fail_abandoned(err);
	if (r < 0)
		return pnr_hold_settle(ctx, storage->id,
				       is_silent(ctx, storage, &hold) ? PNR_PATH_SILENT
								      : PNR_SENT_AT_ONCE,
				       err)
			       ?: r;
	mover.leader_lock = pnr_group_lead(mover.group->name, true);
	if (mover.leader_lock < 0)
		return pnr_fail_errno(err, mover.leader_lock, "cannot take a lock in /run");
	return lead(&mover, err);
}
