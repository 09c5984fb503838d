#include "change/standby.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/standby.h"
#include "change/validate.h"
#include "failover/proof.h"

static bool is_neighbour(const struct pnr_plan *plan, const struct pnr_share *other)
{
	return other->kind == PNR_MANAGED && other->line &&
	       pnr_plan_shares_client(plan, &other->storage);
}

/* A storage that could not be tried is left to the first node that uses it. */
static bool is_new(const struct pnr_plan *plan)
{
	return plan->converges && !plan->now.line &&
	       (!plan->now.base.server[0] || plan->now.definition->is_untried);
}

int pnr_resolve_standby(struct pnr_plan *plan, struct pnr_error *err)
{
	struct pnr_storage *storage = &plan->want.storage;

	(void)err;
	if (!is_new(plan) || plan->want.kind != PNR_MANAGED ||
	    pnr_storage_check_movable(storage, NULL) < 0)
		return 0;
	PNR_EACH(other, &plan->node->shares) {
		if (!is_neighbour(plan, *other) || !(*other)->storage.standby[0])
			continue;
		if (!pnr_request_has(plan->request, PNR_FLAG_SPREAD))
			storage->spread |= (*other)->storage.spread;
		if (storage->standby[0] || pnr_request_has(plan->request, PNR_FLAG_STANDBY))
			continue;
		PNR_COPY(storage->standby, (*other)->storage.standby);
		pnr_log(plan->ctx, LOG_WARNING,
			"using --standby %s, as the storage '%s' does: they share connections",
			storage->standby, (*other)->name);
	}
	return 0;
}

void pnr_warn_of_standbys(struct pnr_plan *plan)
{
	const struct pnr_storage *storage = &plan->want.storage;

	if (storage->spread && !storage->standby[0])
		pnr_plan_warn(plan, "nothing is spread until the storage has a standby");
	else if (storage->spread && storage->nconnect < 2)
		pnr_plan_warn(plan, PNR_FMT("a single connection cannot be spread; run "
					    "'pve-nfs-rdma set %s --nconnect 4'",
					    storage->id));
	PNR_EACH(other, &plan->node->shares)
		if (is_neighbour(plan, *other) && plan->converges &&
		    !pnr_equal((*other)->storage.standby, storage->standby))
			pnr_plan_warn(
				plan,
				PNR_FMT("the storage '%s' shares its connections with this one, so "
					"both can move only to a standby that both have; "
					"'pve-nfs-rdma set %s --standby %s' gives it to all",
					(*other)->name, storage->id,
					storage->standby[0] ? storage->standby
							    : (*other)->storage.standby));
}

static bool must_prove(const struct pnr_plan *plan)
{
	const struct pnr_storage *want = &plan->want.storage;
	const struct pnr_storage *now = plan->now.line ? &plan->now.share->storage : NULL;

	if (!want->standby[0] || plan->ctx->offline)
		return false;
	return !now || !pnr_equal(now->standby, want->standby) ||
	       !pnr_equal(PNR_SOURCE(now), PNR_SOURCE(want)) || now->version != want->version ||
	       pnr_storage_port(now) != pnr_storage_port(want);
}

int pnr_plan_prove_standbys(struct pnr_plan *plan, const char *path, struct pnr_error *err)
{
	struct pnr_storage storage = plan->want.storage;
	struct pnr_error warning = { 0 }, fault;

	if (!must_prove(plan))
		return 0;
	if (!pnr_equal(storage.path, path))
		PNR_COPY(storage.id, "");
	PNR_COPY(storage.path, path);

	int r = pnr_standbys_prove(plan->ctx, &storage, &warning, &fault);

	if (r < 0)
		return pnr_reword(err, -r, &fault, fault.what, fault.cause,
				  PNR_FMT("%s; " PNR_DO_WITHOUT_STANDBY, fault.remedy));
	if (warning.code[0])
		pnr_plan_warn(plan, PNR_FMT("there is no failover yet: %s; %s", warning.cause,
					    warning.remedy));
	return 0;
}

static int prove(struct pnr_plan *plan, struct pnr_error *err)
{
	return pnr_plan_prove_standbys(plan, plan->want.storage.path, err);
}

void pnr_step_standbys(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_STANDBYS, prove };

	if (must_prove(plan))
		pnr_plan_step(plan, &action,
			      PNR_FMT("prove that %s can stand by", plan->want.storage.standby),
			      NULL);
}

static int remove_proof(struct pnr_plan *plan, struct pnr_error *err)
{
	(void)err;
	pnr_proof_file_remove(plan->want.storage.path);
	return 0;
}

void pnr_step_remove_proof(struct pnr_plan *plan)
{
	static const struct pnr_action action = { PNR_DO_REMOVE_PROOF, remove_proof };

	if (plan->want.storage.standby[0] && plan->now.mount)
		pnr_plan_step(plan, &action,
			      "remove the file that proves the standbys, if the server answers",
			      NULL);
}
