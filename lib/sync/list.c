/* list, and set, which waits for what the list says. */
#include "sync/internal.h"

#include "change/change.h"
#include "change/phases.h"
#include "host/systemd.h"
#include "sync/list.h"
#include "sync/sync.h"

#define POLL_MS 250

struct listing {
	struct pnr_sync_view view;
	json_object *reports;
	struct {
		const char **items;
		size_t count;
		struct pnr_index known;
	} ids;
};

/* What the rows of one storage have in common. */
struct subject {
	const char *id;
	const struct pnr_definition *definition;
	const struct pnr_stanza *stanza;
	struct pnr_storage mount;
	json_object *alike; /* settings found to be those of @mount; NULL if that is not known */
};

static void pnr_drop_listing(struct listing *listing)
{
	free(listing->ids.items);
	pnr_drop_index(&listing->ids.known);
	json_object_put(listing->reports);
	pnr_drop_sync_view(&listing->view);
}

/* This node's own part is never out of date. */
static int read_listing(const struct pnr_ctx *ctx, bool as_reported, struct listing *listing,
			struct pnr_error *err)
{
	const struct pnr_node *node = &listing->view.node;
	int r = pnr_sync_view_read(ctx, &listing->view, err)
			?: pnr_reports_read(node, &listing->reports, err);

	if (r < 0 || as_reported)
		return r;

	json_object *stored = pnr_json_get(listing->reports, node->members.self);
	json_object *own = pnr_own_report(&listing->view, stored);

	pnr_json_set(listing->reports, node->members.self, own);
	return 0;
}

static void add_id(struct listing *listing, const char *id)
{
	if (!pnr_id_is_valid(id) || pnr_index_get(&listing->ids.known, id))
		return;

	const char **slot = PNR_APPEND(&listing->ids);

	listing->ids.known.failed |= !slot;
	if (slot)
		pnr_index_put(&listing->ids.known, *slot = id, id);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void find_ids(struct listing *listing)
{
	const struct pnr_node *node = &listing->view.node;

	PNR_EACH(definition, &listing->view.definitions)
		if (definition->state != PNR_GONE)
			add_id(listing, definition->id);
	PNR_EACH(stanza, &node->config)
		if (pnr_stanza_is_ours(stanza))
			add_id(listing, stanza->id);
	PNR_EACH(member, &node->members) {
		json_object *report = pnr_json_get(listing->reports, member->name);

		PNR_JSON_MEMBERS(storage, pnr_json_get(report, "storages"))
			add_id(listing, storage.key);
	}
	if (listing->ids.count)
		qsort(listing->ids.items, listing->ids.count, sizeof(char *), by_name);
}

/* As pnr_json_set(). There are thousands of rows, so they share their keys. */
static json_object *put(json_object *row, const char *literal_key, json_object *value)
{
	if (row &&
	    json_object_object_add_ex(row, literal_key, value, JSON_C_OBJECT_KEY_IS_CONSTANT) == 0)
		return value;
	json_object_put(value);
	return NULL;
}

/* A report is another program's word, so its texts are escaped like a server's. */
static void copy_text(json_object *row, json_object *reported, const char *literal_key)
{
	const char *text = pnr_json_string(reported, literal_key);

	put(row, literal_key, pnr_json_text(*text ? text : NULL));
}

static void set_sync(json_object *row, const char *sync, const char *detail)
{
	pnr_json_set_string(row, "sync", sync);
	pnr_json_set_string(row, "detail", detail);
}

static void copy_standing(json_object *row, json_object *reported)
{
	struct pnr_error error;

	copy_text(row, reported, "sync");
	copy_text(row, reported, "detail");
	PNR_JSON_EACH(detail, pnr_json_get(reported, "details"))
		pnr_json_append(pnr_json_get(row, "details")
					?: put(row, "details", json_object_new_array()),
				pnr_json_text(json_object_get_string(detail)));
	if (pnr_json_error(reported, "error", &error))
		pnr_json_set_error(row, "error", &error);
	PNR_JSON_EACH(vmid, pnr_json_get(reported, "guests_to_move"))
		pnr_json_append(pnr_json_get(row, "guests_to_move"),
				json_object_new_int64(json_object_get_int64(vmid)));
}

/* A change of the stanza alone makes no new revision. */
static bool predates_stanza(const struct pnr_stanza *stanza, const struct pnr_member *member,
			    json_object *reported)
{
	if (!pnr_stanza_is_ours(stanza))
		return false;
	if (!pnr_stanza_is_used_on(stanza, member->name))
		return pnr_equal(pnr_json_string(reported, "state"), "ok");
	return pnr_equal(pnr_json_string(reported, "sync"), "not-used") ||
	       pnr_equal(pnr_json_string(reported, "fault"), "not-in-use");
}

/* What no report says is not known, and is never taken for good or bad news. */
static void judge_sync(const struct subject *subject, const struct pnr_member *member,
		       json_object *report, bool is_outdated, json_object *row)
{
	const struct pnr_definition *definition = subject->definition;
	json_object *reported = pnr_report_storage(report, subject->id);
	bool has_dealt = pnr_json_int(reported, "revision") >= definition->revision && !is_outdated;

	if (!pnr_json_get(reported, "settings") &&
	    !pnr_stanza_applies_to(subject->stanza, member->name))
		set_sync(row, "not-used", NULL);
	else if (pnr_definition_exception(definition, member->name)->part == PNR_STAYS_OUT)
		set_sync(row, PNR_LEFT_OUT, NULL);
	else if (!member->online && !member->self)
		set_sync(row, "offline",
			 definition->state != PNR_UNDEFINED ? "it follows when it is back" : NULL);
	else if (!report && !member->self)
		set_sync(row, "unknown", "it has made no report: it may lack the package");
	else if (json_object_is_type(report, json_type_string) && !member->self)
		set_sync(row, "unknown",
			 PNR_FMT("cannot use " PNR_REPORT_PATH ": %s", member->name,
				 json_object_get_string(report)));
	else if (!pnr_json_bool(report, "running") && !member->self)
		set_sync(row, "unknown", PNR_SYNC_UNIT " does not run there");
	else if (definition->state == PNR_DEFINED && !has_dealt)
		set_sync(row, "waiting", "it has not reported on the latest change yet");
	else
		copy_standing(row, reported);
}

static void copy_addresses(json_object *row, json_object *reported)
{
	json_object *addresses = put(row, "addresses", json_object_new_array_ext(1));

	PNR_JSON_EACH(item, pnr_json_get(reported, "addresses")) {
		json_object *copy = pnr_json_append(addresses, json_object_new_object());

		copy_text(copy, item, "address");
		copy_text(copy, item, "adapter");
		copy_text(copy, item, "state");
		pnr_json_set_bool(copy, "in_use", pnr_json_bool(item, "in_use"));
		pnr_json_set_int(copy, "connections", pnr_json_int(item, "connections"));
		pnr_json_set_int(copy, "calls", pnr_json_int(item, "calls"));
	}
	put(row, "moves", json_object_new_int64(pnr_json_int(reported, "moves")));
	put(row, "pinned", json_object_new_boolean(pnr_json_bool(reported, "pinned")));
}

/* Most nodes report the same, which need not be read again. */
static json_object *describe_differences(struct subject *subject, json_object *reported)
{
	struct pnr_storage own;
	struct pnr_error fault;

	if (!reported || !subject->alike || json_object_equal(reported, subject->alike))
		return NULL;
	if (pnr_settings_read(reported, subject->id, &own, &fault) < 0)
		return json_object_new_string(PNR_FMT("%s: %s", fault.what, fault.cause));

	json_object *differences = pnr_storage_describe(&own, &subject->mount);

	if (!differences)
		subject->alike = reported;
	return differences;
}

static json_object *node_row(struct subject *subject, const struct pnr_member *member,
			     json_object *report)
{
	json_object *reported = pnr_report_storage(report, subject->id);
	json_object *row = json_object_new_object();
	bool is_outdated = predates_stanza(subject->stanza, member, reported);
	bool is_running = member->self || (member->online && pnr_json_bool(report, "running"));
	json_object *current = is_running && !is_outdated ? reported : NULL;

	put(row, "name", pnr_json_text(member->name));
	put(row, "local", json_object_new_boolean(member->self));
	copy_text(row, current, "state");
	copy_text(row, current, "fault");
	copy_text(row, current, "cause");
	copy_addresses(row, current);
	put(row, "guests_to_move", json_object_new_array_ext(1));
	judge_sync(subject, member, report, is_outdated, row);
	put(row, "differences", describe_differences(subject, pnr_json_get(reported, "settings")));
	put(row, "exception", pnr_definition_describe_exception(subject->definition, member->name));
	return row;
}

static bool is_well(json_object *row, bool is_defined)
{
	const char *sync = pnr_json_string(row, "sync");

	return pnr_list_has("not-used," PNR_LEFT_OUT, sync) ||
	       (pnr_equal(pnr_json_string(row, "state"), "ok") &&
		pnr_equal(sync, is_defined ? "applied" : ""));
}

static json_object *storage_row(const struct listing *listing, const char *id)
{
	const struct pnr_definition *definition =
		pnr_definitions_find(&listing->view.definitions, id);
	const struct pnr_stanza *stanza = pnr_node_stanza(&listing->view.node, id);
	bool is_known = definition->state == PNR_DEFINED ||
			(listing->reports && json_object_object_length(listing->reports));
	struct subject subject = { id, definition, stanza };
	json_object *settings =
		is_known && pnr_definition_find_mount(definition, &listing->view.node,
						      listing->reports, id, &subject.mount)
			? pnr_settings_json(&subject.mount, PNR_ALL_SETTINGS)
			: NULL;
	json_object *row = json_object_new_object(), *nodes = json_object_new_array();
	bool ok = definition->state != PNR_DAMAGED;

	subject.alike = settings;
	pnr_json_set_string(row, "id", id);
	pnr_json_set_string(row, "definition", pnr_definition_state(definition));
	if (!ok)
		pnr_json_set_error(row, "error", &definition->error);
	pnr_json_set_bool(row, "registered", pnr_stanza_is_ours(stanza));
	if (stanza && !pnr_stanza_is_ours(stanza))
		pnr_json_set_bool(row, "unmanaged_stanza", true);
	PNR_EACH(member, &listing->view.node.members) {
		json_object *node =
			node_row(&subject, member, pnr_json_get(listing->reports, member->name));

		ok &= is_well(pnr_json_append(nodes, node), definition->state == PNR_DEFINED);
	}
	pnr_json_set_bool(row, "ok", ok);
	pnr_json_set(row, "settings", settings);
	pnr_json_set(row, "nodes", nodes);
	return row;
}

static json_object *member_rows(const struct listing *listing)
{
	json_object *rows = json_object_new_array();

	PNR_EACH(member, &listing->view.node.members) {
		json_object *row = pnr_json_append(rows, json_object_new_object());

		pnr_json_set_string(row, "name", member->name);
		pnr_json_set_bool(row, "online", member->online || member->self);
		copy_text(row, pnr_json_get(listing->reports, member->name), "version");
	}
	return rows;
}

/* With @as_reported this node too is shown by its report, which it writes once its work is done. */
static int list(const struct pnr_ctx *ctx, const char *const ids[], size_t count, bool as_reported,
		json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(listing) struct listing listing = { 0 };
	int r = read_listing(ctx, as_reported, &listing, err);

	if (r < 0)
		return r;
	find_ids(&listing);
	if (listing.ids.known.failed)
		return pnr_fail_memory(err);
	for (size_t i = 0; i < count; i++)
		if (!pnr_index_get(&listing.ids.known, ids[i]))
			return pnr_fail(err, ENOENT, PNR_E_NO_STORAGE,
					PNR_FMT("cannot list '%.200s'", ids[i]),
					PNR_FMT("the cluster has no such storage%s",
						PNR_IS_IT(pnr_config_similar(
							&listing.view.node.config, ids[i]))),
					"'pve-nfs-rdma list' shows them all");

	json_object *storages = json_object_new_array();
	bool ok = true;

	for (size_t i = 0; i < (count ?: listing.ids.count); i++) {
		const char *id = count ? ids[i] : listing.ids.items[i];

		ok &= pnr_json_bool(pnr_json_append(storages, storage_row(&listing, id)), "ok");
	}
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "ok", ok);
	pnr_json_set_bool(*ret, "quorate", listing.view.node.pmxcfs.quorate);
	pnr_json_set(*ret, "nodes", member_rows(&listing));
	pnr_json_set(*ret, "storages", storages);
	return 0;
}

int pnr_list_report(const struct pnr_ctx *ctx, const char *const ids[], size_t count,
		    json_object **ret, struct pnr_error *err)
{
	return list(ctx, ids, count, ctx->offline, ret, err);
}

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
		PNR_AUTO(json) json_object *whole = NULL;
		struct pnr_error fault;

		if (list(ctx, &id, 1, true, &whole, &fault) < 0) {
			warn(result, PNR_FMT("the nodes' answers are not known: %s", fault.cause));
			return NULL;
		}

		json_object *listed = pnr_json_item(pnr_json_get(whole, "storages"), 0);

		if (!pnr_json_bool(whole, "quorate"))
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

/* The second half of set is to watch that list. */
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
