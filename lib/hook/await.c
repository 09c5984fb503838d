#include "hook/hook.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "doctor/doctor.h"
#include "node/dependents.h"
#include "node/stanza.h"
#include "node/verdict.h"

#define CHECK_MS 3000
#define PAUSE_MS 2000

static void need(struct pnr_text *ids, const struct pnr_share *share)
{
	if (share && share->kind == PNR_MANAGED && pnr_id_is_valid(share->name) &&
	    !pnr_list_has(ids->data, share->name))
		pnr_text_join(ids, ",", share->name);
}

static int read_node(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err)
{
	return pnr_node_read(ctx, PNR_READ_USUAL, node, err) ?: pnr_node_check_config(node, err);
}

int pnr_needs_of_guest(const struct pnr_ctx *ctx, unsigned vmid, struct pnr_text *ids,
		       struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = read_node(ctx, &node, err) ?: pnr_node_find_dependents(&node, err);
	bool exists = false;

	if (r < 0)
		return r;
	PNR_EACH(guest, &node.guests)
		exists |= guest->vmid == vmid;
	if (!exists)
		return pnr_fail(err, ENOENT, PNR_E_NO_GUEST,
				PNR_FMT("cannot find the guest %u", vmid),
				"no node has a configuration for it", "check the VMID");
	PNR_EACH(share, &node.shares)
		PNR_EACH(entry, &(*share)->dependents.guests)
			if (entry->guest->vmid == vmid && entry->needs_it)
				need(ids, *share);
	return ids->failed ? pnr_fail_memory(err) : 0;
}

int pnr_needs_of_backup(const struct pnr_ctx *ctx, const char *id, const char *path,
			struct pnr_text *ids, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = read_node(ctx, &node, err);

	if (r < 0)
		return r;

	const struct pnr_stanza *stanza = pnr_node_stanza(&node, id);

	if (!stanza)
		need(ids, pnr_node_share_under(&node, path));
	else if (pnr_stanza_is_used_on(stanza, node.members.self))
		need(ids, pnr_node_share_of(&node, id, "backup"));
	return ids->failed ? pnr_fail_memory(err) : 0;
}

/* The state is known by now; the checks tell what lies behind it. */
static int explain(const struct pnr_ctx *ctx, const char *id, const struct pnr_health *health,
		   struct pnr_error *err)
{
	PNR_AUTO(json) json_object *report = NULL;
	const char *what =
		health->fault == PNR_FAULT_UNCHECKED
			? PNR_FMT("the storage '%s' does not answer", id)
		: pnr_state_is_usable(health->state)
			? PNR_FMT("the storage '%s' lacks its guard link", id)
			: PNR_FMT("the storage '%s' is %s", id, pnr_state_name(health->state));

	if (pnr_doctor_report(ctx, id, &report, NULL) == 0 && !pnr_json_bool(report, "ok")) {
		json_object *first = pnr_doctor_first_cause(report);

		return pnr_fail(err, EHOSTDOWN, PNR_E_STORAGE_UNUSABLE, what,
				pnr_json_string(first, "seen"), pnr_json_string(first, "remedy"));
	}
	return pnr_fail(err, EHOSTDOWN, PNR_E_STORAGE_UNUSABLE, what, health->cause,
			PNR_FMT("see 'pve-nfs-rdma status %s'", id));
}

/* Returns 1 if a guest can use the storage, which it can also while that is degraded. */
static int check_storage(const struct pnr_ctx *ctx, const char *id, struct pnr_health *ret,
			 struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(ctx, PNR_READ_USUAL, &node, err);
	struct pnr_share_verdict verdict = { pnr_node_managed(&node, id) };

	if (r < 0 || !verdict.share)
		return r < 0 ? r : 1;
	pnr_shares_check(&node, &verdict, 1, pnr_ctx_deadline(ctx, CHECK_MS));
	*ret = verdict.health;
	return pnr_state_is_usable(ret->state) && ret->fault != PNR_FAULT_UNCHECKED &&
	       pnr_guard_read(ctx, id, NULL) == PNR_GUARD_IN_PLACE;
}

int pnr_await_storage(const struct pnr_ctx *ctx, const char *id, pnr_deadline deadline,
		      struct pnr_error *err)
{
	for (bool waited = false;; waited = true) {
		struct pnr_health health = { 0 };
		int r = check_storage(ctx, id, &health, err);

		if (r != 0)
			return r < 0 ? r : 0;
		if (pnr_expired(deadline))
			return explain(ctx, id, &health, err);
		if (!waited)
			pnr_log(ctx, LOG_INFO,
				"waiting up to %d s for the storage '%s', which is %s",
				(pnr_time_left(deadline) + 500) / 1000, id,
				pnr_state_name(health.state));
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(PAUSE_MS)));
	}
}
