/* The second half of set: wait for the nodes to follow what has been published. */
#include "base/cleanup.h"
#include "change/add.h"
#include "change/change.h"
#include "host/systemd.h"
#include "sync/list.h"
#include "sync/sync.h"

#define POLL_MS 250

static bool any_node_is(json_object *listed, const char *sync)
{
	PNR_JSON_EACH(node, pnr_json_get(listed, "nodes"))
		if (pnr_equal(pnr_json_string(node, "sync"), sync))
			return true;
	return false;
}

static void warn(json_object *result, const char *warning)
{
	pnr_json_append(pnr_json_get(result, "warnings"), pnr_json_text(warning));
}

/* The storage's row of `list`, once no node has yet to answer. NULL if it cannot be read. */
static json_object *await_nodes(const struct pnr_ctx *ctx, const char *id, pnr_deadline deadline,
				json_object *result)
{
	for (;;) {
		PNR_AUTO(json) json_object *list = NULL;
		struct pnr_error fault;

		if (pnr_list_as_reported(ctx, id, &list, &fault) < 0) {
			warn(result, PNR_FMT("the nodes' answers are not known: %s", fault.cause));
			return NULL;
		}

		json_object *listed = pnr_json_item(pnr_json_get(list, "storages"), 0);

		if (!pnr_json_bool(list, "quorate"))
			warn(result, "this node has lost quorum; each node follows once it has it");
		else if (any_node_is(listed, "waiting") && !pnr_expired(deadline)) {
			pnr_sleep_until(pnr_deadline_in(POLL_MS));
			continue;
		}
		return json_object_get(listed);
	}
}

/* The members that add has for this node mean the same here. */
static void describe_this_node(const struct pnr_ctx *ctx, json_object *result)
{
	json_object *storage = pnr_json_get(result, "storage");

	pnr_add_describe_mount(ctx, PNR_FMT("%s", pnr_json_string(storage, "path")), storage);
	PNR_JSON_EACH(node, pnr_json_get(result, "nodes")) {
		if (!pnr_json_bool(node, "local"))
			continue;
		pnr_json_set_bool(result, "pending",
				  pnr_equal(pnr_json_string(node, "sync"), "pending"));
		pnr_json_set(result, "guests_to_move",
			     json_object_get(pnr_json_get(node, "guests_to_move")));
	}
}

static bool is_overwritten(const char *id, json_object *changes, json_object *settings)
{
	PNR_AUTO(json) json_object *merged = pnr_json_merge(settings, changes);
	struct pnr_storage ours, found;

	return settings && pnr_settings_read(settings, id, &found, NULL) == 0 &&
	       (pnr_settings_read(merged, id, &ours, NULL) < 0 || pnr_storage_diff(&ours, &found));
}

int pnr_set_report(const struct pnr_ctx *ctx, const struct pnr_request *request, unsigned seconds,
		   json_object **ret, struct pnr_error *err)
{
	bool dry_run = pnr_request_has(request, PNR_FLAG_DRY_RUN);
	struct pnr_error fault;
	int r = pnr_set_start(ctx, request, PNR_TRY_HERE, ret, err);

	if (r < 0)
		return r;
	if (!dry_run && pnr_systemd_start(ctx, PNR_SYNC_UNIT, &fault) < 0) {
		warn(*ret, PNR_FMT("%s: %s", fault.what, fault.cause));
		seconds = 0;
	}

	PNR_AUTO(json)
	json_object *listed = await_nodes(ctx, request->id,
					  pnr_deadline_in(dry_run ? 0 : 1000LL * seconds), *ret);

	if (!dry_run && is_overwritten(request->id, pnr_json_get(*ret, "settings"),
				       pnr_json_get(listed, "settings")))
		warn(*ret,
		     "someone else has changed the same settings since; see 'pve-nfs-rdma list'");
	pnr_json_set_bool(*ret, "ok", dry_run || !any_node_is(listed, "failed"));
	pnr_json_set(*ret, "nodes",
		     json_object_get(pnr_json_get(listed, "nodes")) ?: json_object_new_array());
	if (!dry_run)
		describe_this_node(ctx, *ret);
	return 0;
}
