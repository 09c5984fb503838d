/* The settings that a storage has in common with its neighbours, which share its connections. */
#include "change/internal.h"

#include "base/standby.h"
#include "failover/proof.h"

/* Whether the kernel would give @other and the plan's storage one set of connections. */
static bool shares_client(const struct pnr_plan *plan, const struct pnr_storage *other)
{
	const struct pnr_storage *storage = &plan->want.storage;

	return !pnr_equal(other->path, storage->path) && other->version == storage->version &&
	       other->transport == storage->transport &&
	       pnr_storage_port(other) == pnr_storage_port(storage) &&
	       (pnr_same_host(other->server, storage->server) ||
		pnr_same_host(other->server, plan->want.endpoint.address));
}

/* Whether the storage @id is to get the plan's nconnect too. */
static bool changes_along(const struct pnr_plan *plan, const char *id)
{
	const struct pnr_definition *definition = pnr_definitions_find(&plan->now.definitions, id);

	if (pnr_plan_shared_changes(plan) & PNR_SETTING(NCONNECT))
		return *id;
	return definition->state == PNR_DEFINED &&
	       (pnr_definition_mount_for(definition, plan->self).nconnect ?: 1) ==
		       (plan->want.storage.nconnect ?: 1);
}

/* What is written counts before what is mounted, since the next boot goes by it. */
static bool find_neighbour(const struct pnr_plan *plan, struct pnr_storage *other)
{
	PNR_EACH(share, &plan->node->shares)
		if ((*share)->line && !changes_along(plan, (*share)->storage.id) &&
		    shares_client(plan, &(*share)->storage)) {
			*other = (*share)->storage;
			return true;
		}
	PNR_EACH(share, &plan->node->shares) {
		const struct pnr_mount *mount = (*share)->mount;

		if (!mount || !mount->nfs || changes_along(plan, (*share)->storage.id) ||
		    (plan->now.mount && mount->device == plan->now.mount->device &&
		     !(*share)->line) ||
		    pnr_live_read(plan->ctx, (*share)->storage.id, mount, other, NULL) < 0)
			continue;
		PNR_COPY(other->server, mount->address);
		if (shares_client(plan, other))
			return true;
	}
	return false;
}

int pnr_resolve_nconnect(struct pnr_plan *plan)
{
	unsigned *wanted = &plan->want.storage.nconnect;
	struct pnr_storage other;

	if (!find_neighbour(plan, &other))
		return 0;

	unsigned theirs = other.nconnect ? other.nconnect : 1;
	const char *name = other.id[0] ? PNR_FMT("the storage '%s'", other.id)
				       : PNR_FMT("the mount on %s", other.path);

	if ((*wanted ? *wanted : 1) == theirs)
		return 0;
	if (!*wanted &&
	    (pnr_request_settings(plan->request) || plan->now.definition->state != PNR_DEFINED ||
	     plan->now.definition->is_untried)) {
		*wanted = theirs;
		pnr_plan_warn(plan, "using nconnect=%u, as %s does: they share connections", theirs,
			      name);
		return 0;
	}
	return pnr_plan_refuse(
		plan, EINVAL, PNR_E_NCONNECT_CONFLICT,
		PNR_FMT("it would share its connections with %s, which has nconnect=%u", name,
			theirs),
		other.id[0] ? PNR_FMT("give --nconnect %u, or change all of them with "
				      "'pve-nfs-rdma set %s --nconnect %u'",
				      theirs, other.id, *wanted ?: 1)
			    : PNR_FMT("give --nconnect %u, or get connections of its own through "
				      "another address of the server or another --nfs-version",
				      theirs));
}

static void consider_neighbour(struct pnr_plan *plan, const char *id, struct pnr_text *found)
{
	const struct pnr_definition *definition = pnr_definitions_find(&plan->now.definitions, id);
	struct pnr_storage other;

	if (definition->state != PNR_GONE && !pnr_list_has(found->data, id) &&
	    pnr_definition_find_mount(definition, plan->node, plan->now.reports, id, &other) &&
	    shares_client(plan, &other) &&
	    (pnr_storage_diff(&plan->want.storage, &other) & pnr_plan_shared_changes(plan))) {
		pnr_text_join(found, ",", id);
		found->failed |= !pnr_json_append(plan->want.together, pnr_json_text(id));
	}
}

int pnr_find_neighbours(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text found = { 0 };

	if (!pnr_plan_shared_changes(plan))
		return 0;
	plan->want.together = json_object_new_array();
	PNR_EACH(definition, &plan->now.definitions)
		consider_neighbour(plan, definition->id, &found);
	PNR_EACH(share, &plan->node->shares)
		consider_neighbour(plan, (*share)->storage.id, &found);
	PNR_JSON_MEMBERS(report, plan->now.reports)
		PNR_JSON_MEMBERS(storage, pnr_json_get(report.val, "storages"))
			consider_neighbour(plan, storage.key, &found);
	if (found.length)
		pnr_log(plan->ctx, LOG_WARNING,
			"the same change is made to the storages that share these connections: %s",
			found.data);
	return found.failed ? pnr_fail_memory(plan->err) : 0;
}

static bool is_neighbour(const struct pnr_plan *plan, const struct pnr_share *other)
{
	return other->kind == PNR_MANAGED && other->line && shares_client(plan, &other->storage);
}

/* A storage that could not be tried is left to the first node that uses it. */
static bool is_new(const struct pnr_plan *plan)
{
	return plan->converges && (!plan->now.line || plan->now.line_is_left_over) &&
	       (!plan->now.base.server[0] || plan->now.definition->is_untried);
}

int pnr_resolve_standby(struct pnr_plan *plan)
{
	struct pnr_storage *storage = &plan->want.storage;

	if (!is_new(plan) || plan->want.kind != PNR_MANAGED ||
	    pnr_storage_check_movable(storage, NULL) < 0)
		return 0;
	PNR_EACH(other, &plan->node->shares) {
		if (!is_neighbour(plan, *other) || !(*other)->storage.standby[0])
			continue;
		if (!pnr_plan_has(plan, PNR_FLAG_SPREAD))
			storage->spread |= (*other)->storage.spread;
		if (storage->standby[0] || pnr_plan_has(plan, PNR_FLAG_STANDBY))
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
		pnr_plan_warn(plan,
			      "a single connection cannot be spread; run 'pve-nfs-rdma set %s "
			      "--nconnect 4'",
			      storage->id);
	PNR_EACH(other, &plan->node->shares)
		if (is_neighbour(plan, *other) && plan->converges &&
		    !pnr_equal((*other)->storage.standby, storage->standby))
			pnr_plan_warn(plan,
				      "the storage '%s' shares its connections with this one, so "
				      "both can move only to a standby that both have; "
				      "'pve-nfs-rdma set %s --standby %s' gives it to all",
				      (*other)->name, storage->id,
				      storage->standby[0] ? storage->standby
							  : (*other)->storage.standby);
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

int pnr_plan_prove_standbys(struct pnr_plan *plan, const char *path)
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
		return pnr_reword(plan->err, -r, &fault, fault.what, fault.cause,
				  PNR_FMT("%s; " PNR_DO_WITHOUT_STANDBY, fault.remedy));
	if (warning.code[0])
		pnr_plan_warn(plan, "there is no failover yet: %s; %s", warning.cause,
			      warning.remedy);
	return 0;
}

static int prove(struct pnr_plan *plan)
{
	return pnr_plan_prove_standbys(plan, plan->want.storage.path);
}

void pnr_step_standbys(struct pnr_plan *plan)
{
	if (must_prove(plan))
		pnr_plan_step(plan, PNR_DO_STANDBYS, prove, NULL, "prove that %s can stand by",
			      plan->want.storage.standby);
}
