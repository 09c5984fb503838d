/* The mover's loop: observe, decide, and prove or move. */
#include "failover/mover.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "failover/fence.h"

#define IDLE_STEP_MS 250
#define BUSY_STEP_MS 50
#define PROOF_PERIOD_MS 30000
#define PROOF_RETRY_MS 5000
/* An attempt to reconnect that began before the fence stood lasts 78 s. */
#define MOVE_MS 120000
#define TARGET_LOST_MS 4000

/* @fault is NULL if the path has passed. */
static void judge(struct pnr_mover *mover, const char *address, const struct pnr_error *fault)
{
	int index = pnr_mover_find(mover, address);

	if (index == PNR_NO_PATH)
		return;

	struct pnr_server_path *path = &mover->situation.items[index];
	struct pnr_mover_path *own = &mover->paths[index];

	path->proven = fault ? PNR_PROOF_FAILED : PNR_PROVEN;
	path->proven_at = pnr_now();
	own->refusal = fault ? *fault : (struct pnr_error){ 0 };
	own->was_judged = true;
	if (!fault || pnr_proof_refutes(fault))
		own->passed_at = fault ? 0 : pnr_now();
	if (fault)
		pnr_mover_answer(mover, address, fault);
}

/* Of a proof that did not end, only the news of delegations is kept. */
static void abandon_proof(struct pnr_mover *mover)
{
	const struct pnr_error *delegations = &mover->proof.reference.delegations;

	if (mover->prover.page && !mover->proof.is_blind && delegations->code[0]) {
		mover->memory.reference.delegations = *delegations;
		mover->memory.reference.search_until = 0;
		pnr_mover_remember(mover);
	}
	pnr_child_kill(&mover->prover.child);
	pnr_drop_task(&mover->prover);
}

/* @fault is NULL if the child has done its work. */
static void finish_proof(struct pnr_mover *mover, const struct pnr_error *fault)
{
	struct pnr_proof *proof = &mover->proof;
	bool is_conclusive = !fault;
	struct pnr_error verdict;

	proof->group = mover->group;
	PNR_EACH(target, proof) {
		if (fault)
			target->error = *fault;

		bool has_failed = pnr_proof_verdict(proof, target, &verdict) < 0;

		judge(mover, target->address, has_failed ? &verdict : NULL);
		is_conclusive &= !has_failed || pnr_proof_refutes(&verdict);
	}
	if (!fault && !proof->is_blind) {
		mover->memory.reference = proof->reference;
		pnr_mover_remember(mover);
	}
	if (!is_conclusive && mover->situation.proof_due)
		mover->situation.proof_due = pnr_deadline_in(PROOF_RETRY_MS);
	abandon_proof(mover);
}

static void collect_proof(struct pnr_mover *mover)
{
	struct pnr_error fault;

	if (!mover->prover.page)
		return;

	int r = pnr_task_wait(&mover->prover, pnr_now(), &fault);

	/* The first copy may have been made while the child wrote its last word. */
	if (r == -ETIME && mover->proof.is_over)
		pnr_task_wait(&mover->prover, pnr_now(), NULL);
	else if (r == -ETIME && !pnr_expired(mover->proof_deadline))
		return;
	if (r == -ETIME)
		pnr_error_set(
			&fault, PNR_E_TIMEOUT, "cannot prove the standbys",
			"the mount did not open a file in time, as happens for 90 s after the "
			"server's restart",
			"wait for the next proof");
	finish_proof(mover, r < 0 && !mover->proof.is_over ? &fault : NULL);
}

/* A @target makes it a blind proof of that path alone. */
static void start_proof(struct pnr_mover *mover, int target)
{
	struct pnr_situation *situation = &mover->situation;
	struct pnr_proof *proof = &mover->proof;
	bool has_standby = false;
	struct pnr_error fault;

	*proof = (struct pnr_proof){ mover->group, target != PNR_NO_PATH,
				     target != PNR_NO_PATH && target == situation->requested &&
					     mover->request.accepts_restart,
				     .reference = mover->memory.reference };
	for (int i = 0; i < (int)situation->count; i++) {
		const struct pnr_server_path *path = &situation->items[i];
		bool is_standby = path->is_allowed && !path->connections;

		has_standby |= is_standby;
		if (proof->is_blind ? i == target : is_standby && path->reach == PNR_ANSWERS)
			pnr_proof_add(proof, path->address);
	}
	if (!proof->is_blind)
		situation->proof_due = pnr_deadline_in(PROOF_PERIOD_MS);
	mover->proof_deadline = pnr_deadline_in(pnr_probe_ms(mover->ctx, PNR_RDMA, PNR_PROOF_MS));
	/* While every standby is down, the reference is still kept fresh for their return. */
	if ((has_standby || proof->is_blind) &&
	    pnr_task_start(&mover->prover, pnr_proof_run, proof, sizeof(*proof), &fault) < 0)
		finish_proof(mover, &fault);
}

/* add moves connections too, so they are read again once the lock is ours. */
static void start_move(struct pnr_mover *mover, const struct pnr_decision *decision)
{
	const struct pnr_server_path *target = &mover->situation.items[decision->target];

	if (mover->move_lock < 0) {
		mover->move_lock = pnr_group_try_lock(mover->group->name, PNR_MOVE_LOCK);
		if (mover->move_lock >= 0)
			mover->group_due = 0;
		return;
	}
	abandon_proof(mover);
	mover->moving = (struct pnr_move_record){ .reason = decision->reason, .began = pnr_now() };
	PNR_EACH(path, &mover->situation)
		if (path->connections && path != target) {
			PNR_COPY(mover->moving.from, path->address);
			if (path->reach == PNR_SILENT)
				mover->moving.began = path->since;
		}
	PNR_COPY(mover->moving.to, target->address);
	PNR_COPY(mover->move.target, target->address);
	mover->moving.ended = pnr_deadline_in(MOVE_MS);
}

static void record_move(struct pnr_mover *mover)
{
	struct pnr_mover_memory *memory = &mover->memory;
	struct pnr_move_record *move = &mover->moving;
	int from = pnr_mover_find(mover, move->from);

	move->ended = pnr_now();
	move->time = time(NULL);
	memory->last_move = *move;
	memory->moves++;
	PNR_COPY(memory->pinned, move->reason == PNR_ON_REQUEST ? move->to : "");
	if (move->reason == PNR_FOR_FAILURE && from == mover->situation.preferred) {
		memory->return_ms = pnr_return_ms(memory->return_ms, pnr_now() - memory->failed_at);
		memory->failed_at = pnr_now();
	}
	pnr_mover_remember(mover);
	/* The proof has compared the two, so what it says of one holds for the other. */
	if (from != PNR_NO_PATH && mover->situation.items[from].reach == PNR_ANSWERS &&
	    !memory->reference.delegations.code[0])
		mover->paths[from].passed_at = pnr_now();
	pnr_mover_answer(mover, move->to, NULL);
}

static int refuse_for_writes(const struct pnr_mover *mover, const char *address,
			     struct pnr_error *err)
{
	return pnr_fail(err, EBUSY, PNR_E_WRITES_HELD, PNR_FMT("cannot move to %s", address),
			"that would send the writes of a guest that has left this node",
			PNR_FMT("see 'pve-nfs-rdma status %s'", mover->group->storage->id));
}

static int check_move(const struct pnr_mover *mover, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot move to %s", mover->move.target);
	int index = pnr_mover_find(mover, mover->move.target);
	const struct pnr_server_path *target = index < 0 ? NULL : &mover->situation.items[index];

	if (mover->hold.verdict == PNR_HOLD_BACK)
		return refuse_for_writes(mover, mover->move.target, err);
	if (!target || pnr_expired(target->answered_at + TARGET_LOST_MS))
		return pnr_fail(err, ECONNRESET, PNR_E_CONNECTION_LOST, what,
				"it stopped answering during the move", "check that path");
	if (pnr_expired(mover->moving.ended))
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
	pnr_drop_close(&mover->move_lock);
	if (r > 0)
		record_move(mover);
	else
		judge(mover, mover->moving.to, &fault);
	/* The next proof leaves the guests' backlog some time. */
	mover->situation.proof_due = pnr_deadline_in(PROOF_RETRY_MS);
	mover->group_due = 0;
}

static void act(struct pnr_mover *mover, const struct pnr_decision *decision)
{
	struct pnr_error fault;

	if (mover->hold.verdict == PNR_HOLD_BACK) {
		refuse_for_writes(mover, mover->request.address, &fault);
		pnr_mover_answer(mover, mover->request.address, &fault);
		return pnr_drop_close(&mover->move_lock);
	}
	if (decision->action == PNR_MOVE && mover->hold.verdict == PNR_SEND)
		start_move(mover, decision);
	if (decision->action == PNR_MOVE)
		return;
	pnr_drop_close(&mover->move_lock);
	if (decision->action == PNR_PROVE_BLIND && !mover->proof.is_blind)
		abandon_proof(mover);
	if (decision->action != PNR_STAY && !mover->prover.page)
		start_proof(mover, decision->target);
}

static int step(struct pnr_mover *mover, struct pnr_error *err)
{
	struct pnr_decision decision = pnr_decide(&mover->situation);
	bool is_moving = mover->move.target[0];
	int r = pnr_mover_hold(
		mover, is_moving ? mover->hold.record.phase == PNR_HOLDING : decision.fences, err);

	if (r < 0)
		return r;
	if (!is_moving)
		act(mover, &decision);
	if (mover->move.target[0])
		continue_move(mover);
	return 0;
}

/* While all is well, it wakes once for each call: just when that would be overdue. */
static int64_t pause_of(const struct pnr_mover *mover)
{
	int64_t pause = IDLE_STEP_MS;

	if (!mover->group_due)
		return 0;
	if (mover->move.target[0] || mover->request.token[0] || pnr_mover_is_alert(mover) ||
	    (mover->prover.page && mover->proof.is_blind))
		return BUSY_STEP_MS;
	PNR_EACH(path, &mover->situation)
		if (path->connections && path->reach == PNR_ANSWERS)
			pause = MIN(pause, pnr_path_doubt_due(path) - pnr_now());
	return MAX(pause, BUSY_STEP_MS);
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
	mover = (struct pnr_mover){ ctx, storage->path, .group = calloc(1, sizeof(*mover.group)),
				    .mount_table =
					    open("/proc/self/mountinfo", O_RDONLY | O_CLOEXEC),
				    .move_lock = -1 };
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
	mover.leader_lock = pnr_group_lock(mover.group->name, PNR_LEADER_LOCK);
	if (mover.leader_lock < 0)
		return pnr_fail_errno(err, mover.leader_lock, "cannot take a lock in /run");
	return lead(&mover, err);
}
