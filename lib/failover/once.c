#include "failover/once.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/standby.h"
#include "failover/connections.h"
#include "failover/proof.h"

#define MOVE_MS 30000
#define MOVE_POLL_MS 50

static int run(struct pnr_proof *proof, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = proof->group->node.ctx;
	/* A timeout of the caller's holds for each of the addresses. */
	int64_t allowed = ctx->timeout_ms ? ctx->timeout_ms * (2 + (int64_t)proof->count)
					  : pnr_probe_ms(ctx, PNR_RDMA, PNR_PROOF_MS);
	int r = pnr_task_run(pnr_proof_run, proof, sizeof(*proof), pnr_deadline_in(allowed), err);

	if (r != -ETIME)
		return r;
	return pnr_fail(err, ETIME, PNR_E_TIMEOUT, "cannot prove the addresses",
			"the mount did not open a file in time, as happens for 90 s after the "
			"server's restart",
			"run the same command again, or raise --timeout");
}

int pnr_standbys_prove(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		       struct pnr_error *warning, struct pnr_error *err)
{
	struct pnr_address_list list = pnr_storage_addresses(storage);
	PNR_AUTO(group) struct pnr_group group = { 0 };
	struct pnr_proof proof = { &group, .is_single = true };
	const struct pnr_error *delegations = &proof.reference.delegations;
	struct pnr_connections connections;
	int r = pnr_group_read(ctx, storage->path, storage, &group, err);

	if (r < 0)
		return r;
	for (size_t i = 0; i < list.count; i++)
		if (!pnr_equal(list.items[i], group.mount->address))
			pnr_proof_add(&proof, list.items[i]);
	r = run(&proof, err);
	if (r < 0)
		return r;
	if (PNR_ERROR_IS(delegations, PNR_E_DELEGATIONS))
		return pnr_pass_on(err, ENOTSUP, delegations);
	PNR_EACH(target, &proof)
		if (target->error.code[0])
			return pnr_pass_on(err, EIO, &target->error);
	*warning = delegations->code[0] ? *delegations : group.stranger;
	if (!warning->code[0])
		pnr_connections_read(ctx, group.mount, &connections, warning);
	return 0;
}

static int move(const struct pnr_group *group, const char *target, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(group->node.ctx, MOVE_MS);
	PNR_AUTO(move) struct pnr_move move = { 0 };
	int r;

	PNR_COPY(move.target, target);
	while ((r = pnr_move_step(&move, group->node.ctx, group->mount, err)) == 0 &&
	       !pnr_expired(deadline))
		pnr_sleep_until(pnr_deadline_in(MOVE_POLL_MS));
	if (r != 0)
		return r < 0 ? r : 0;
	return pnr_fail(err, ETIME, PNR_E_TIMEOUT, PNR_FMT("cannot move to %s", target),
			"the kernel did not let go of a connection in time",
			"run the same command again");
}

static int prove_move(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		      struct pnr_group *group, struct pnr_error *err)
{
	struct pnr_proof proof = { group, .is_single = true, .count = 1 };
	struct pnr_connections connections;
	int r = pnr_group_read(ctx, storage->path, storage, group, err);

	PNR_COPY(proof.items[0].address, storage->server);
	r = r ?: pnr_group_allows(group, storage->server, err);
	r = r ?: pnr_connections_read(ctx, group->mount, &connections, err);
	r = r ?: run(&proof, err);
	return r ?: pnr_proof_verdict(&proof, &proof.items[0], err);
}

int pnr_move_prove(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		   struct pnr_error *err)
{
	PNR_AUTO(group) struct pnr_group group = { 0 };

	return prove_move(ctx, storage, &group, err);
}

int pnr_move_live(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		  struct pnr_error *err)
{
	PNR_AUTO(group) struct pnr_group group = { 0 };
	int r = prove_move(ctx, storage, &group, err);

	if (r < 0)
		return r;

	PNR_AUTO(close) int lock = pnr_group_try_lock(group.name, PNR_MOVE_LOCK);

	if (lock < 0)
		return pnr_fail(
			err, EBUSY, PNR_E_BUSY, PNR_FMT("cannot move to %s", storage->server),
			"the keeper is moving the connections", "run the same command again");
	return move(&group, storage->server, err);
}
