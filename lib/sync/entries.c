/* Keeps storage.cfg and the definitions in step. docs/plugin.md says why our type needs that. */
#include "sync/internal.h"

#include "base/escape.h"
#include "base/program.h"
#include "change/change.h"
#include "config.h"
#include "node/lock.h"
#include "node/state-file.h"

/* Another node that has seen the same change is writing the same. */
#define LOCK_MS 2000
#define CLUSTER_LOG_MS 10000
#define KEY_BYTES "abcdefghijklmnopqrstuvwxyz0123456789-_"

static int put_entry(struct pnr_definition *definition, const void *data, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	int r = pnr_node_read(data, PNR_READ_USUAL, &node, err);

	if (r == 0)
		pnr_definition_put_entry(definition, &node.config);
	return r;
}

void pnr_entries_keep(const struct pnr_sync_view *view)
{
	struct pnr_ctx ctx = *view->node.ctx;

	ctx.timeout_ms = LOCK_MS;
	PNR_EACH(definition, &view->definitions) {
		PNR_AUTO(json)
		json_object *entry = pnr_entry_of(&view->node.config, definition->id);

		if (entry && definition->state == PNR_DEFINED &&
		    (definition->is_ahead || !json_object_equal(entry, definition->entry)))
			pnr_definition_update(&ctx, definition->id, put_entry, &ctx, NULL);
	}
}

/* Writes those of the @keys that we know, which are checked like typed input. */
static int edit(const struct pnr_config *config, const char *id, json_object *keys,
		struct pnr_text *ret, struct pnr_error *err)
{
	struct pnr_setting settings[PNR_KEY_COUNT];
	size_t count = 0;

	PNR_JSON_MEMBERS(key, keys)
		if (pnr_key_find(pnr_span_of(key.key)))
			settings[count++] =
				(struct pnr_setting){ key.key, pnr_json_string(keys, key.key) };
	return pnr_config_edit(config, &(struct pnr_edit){ id, PNR_PLUGIN_TYPE, settings, count },
			       ret, err);
}

/* The stanza is the last one in @text. It gets the keys of a Proxmox VE that is newer than we are.
 */
static void append_unknown_keys(json_object *entry, struct pnr_text *text)
{
	while (text->length && text->data[text->length - 1] == '\n')
		text->length--;
	PNR_JSON_MEMBERS(key, entry) {
		const char *value = pnr_json_string(entry, key.key);

		if (!pnr_key_find(pnr_span_of(key.key)) && !pnr_equal(key.key, "type") &&
		    pnr_span_made_of(pnr_span_of(key.key), KEY_BYTES) && pnr_is_printable(value))
			pnr_text_printf(text, "\n\t%s %s", key.key, value);
	}
	pnr_text_printf(text, "\n\n");
}

struct mending {
	const struct pnr_ctx *ctx;
	const char *id;
	bool restores;
};

/* Our plugin notes a removal under this same lock, so what the definition says now is final. */
static int mend_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	struct mending *mending = data;
	const struct pnr_stanza *stanza = pnr_config_find(config, mending->id);
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };
	int r = pnr_definition_read(mending->ctx, mending->id, &definition, err);
	json_object *kept = pnr_definition_plugin_entry(&definition);

	if (r < 0)
		return r;
	mending->restores = kept && !stanza;
	if (mending->restores) {
		r = edit(config, mending->id, kept, ret, err);
		append_unknown_keys(kept, ret);
		return r;
	}
	if (definition.is_ahead && pnr_stanza_is(stanza, PNR_PLUGIN_TYPE)) {
		PNR_AUTO(json) json_object *entry = pnr_entry_of(config, mending->id);
		PNR_AUTO(json)
		json_object *changes = pnr_mirror_changes(entry, &definition.mount);

		return edit(config, mending->id, changes, ret, err);
	}
	pnr_text_append(ret, config->text->data, config->text->length);
	return 0;
}

static void alert(const struct pnr_ctx *ctx, const char *id, const char *state, const char *cause)
{
	static const char program[] = PNR_LIBEXECDIR "/cluster-log";
	struct pnr_error fault;

	pnr_log(ctx, LOG_ERR, "%s is %s: %s", id, state, cause);
	if (pnr_program_run(ctx, (const char *[]){ program, id, state, "", cause, NULL },
			    pnr_deadline_in(CLUSTER_LOG_MS), &fault) < 0)
		pnr_log(ctx, LOG_WARNING, "%s: %s", fault.what, fault.cause);
}

static void alert_of_erasure(const struct pnr_node *node, const char *id)
{
	PNR_AUTO(json) json_object *reports = NULL;
	PNR_AUTO(text) struct pnr_text lacking = { 0 };

	if (pnr_reports_read(node, &reports, NULL) == 0)
		pnr_reports_lacking_plugin(node, reports, NULL, &lacking);
	alert(node->ctx, id, "restored",
	      lacking.length
		      ? PNR_FMT("its entry in storage.cfg was erased, as a node without the plugin "
				"does at each storage edit; install pve-nfs-rdma-plugin on %s",
				lacking.data)
		      : PNR_FMT("its entry in storage.cfg was erased, by hand or by a process that "
				"has not loaded the plugin; to remove the storage, run 'pvesm "
				"remove %s'",
				id));
}

/*
 * Proxmox VE 8 does not tell a plugin which keys an edit deletes. Our hook has left the stanza
 * showing every setting, so one that it lacks now has been deleted, and gets its usual value.
 */
static void finish_edit(const struct pnr_ctx *ctx, const char *id)
{
	PNR_AUTO(sync_view) struct pnr_sync_view view = { 0 };
	PNR_AUTO(request) struct pnr_request *request = NULL;
	struct pnr_error fault;
	int r = pnr_sync_view_read(ctx, &view, &fault)
			?: pnr_request_new(id, NULL, &request, &fault);
	PNR_AUTO(json) json_object *entry = pnr_entry_of(&view.node.config, id);
	PNR_AUTO(json)
	json_object *deleted =
		pnr_mirror_missing(entry, &pnr_definitions_find(&view.definitions, id)->mount);

	PNR_JSON_MEMBERS(key, deleted) {
		const struct pnr_mirrored *row = pnr_mirrored_find(key.key);

		r = r ?: pnr_request_set(request, row->flag, row->usual, &fault);
	}
	if (r == 0 && pnr_request_settings(request))
		r = pnr_set_start(ctx, request, PNR_TRY_IF_USED, NULL, &fault);
	if (r == 0)
		return;
	alert(ctx, id, "unchanged",
	      PNR_FMT("a deleted setting still holds: %s: %s", fault.what, fault.cause));
	/* This puts the key back. */
	pnr_set_start(ctx, &(struct pnr_request){ (char *)id }, PNR_TRY_HERE, NULL, NULL);
}

bool pnr_entries_mend(const struct pnr_sync_view *view, struct pnr_error *err)
{
	struct pnr_ctx ctx = *view->node.ctx;
	bool has_changed = false;

	ctx.timeout_ms = LOCK_MS;
	PNR_EACH(definition, &view->definitions) {
		const char *id = definition->id;
		struct mending mending = { &ctx, id };
		struct pnr_error fault;

		if (!pnr_definition_plugin_entry(definition) ||
		    (pnr_node_stanza(&view->node, id) && !definition->is_ahead &&
		     pnr_state_file_age(&ctx, id, PNR_EDIT_STATE) < 0))
			continue;

		/* Once we have had the lock, the edit that left the state file has been written. */
		int r = pnr_config_update(&ctx, mend_under_lock, &mending, &fault);
		bool was_edited = r >= 0 && pnr_state_file_remove(&ctx, id, PNR_EDIT_STATE);

		if (r < 0)
			*err = fault;
		if (r > 0 && mending.restores)
			alert_of_erasure(&view->node, id);
		if (was_edited)
			finish_edit(view->node.ctx, id);
		has_changed |= r > 0 || was_edited;
	}
	return has_changed;
}

/* A node that has not said what it has would later be given other settings. */
static bool all_have_reported(const struct pnr_node *node, json_object *reports,
			      const struct pnr_share *share)
{
	PNR_EACH(member, &node->members)
		if (!member->self && pnr_stanza_applies_to(share->stanza, member->name) &&
		    !json_object_is_type(pnr_json_get(reports, member->name), json_type_object))
			return false;
	return true;
}

static size_t count_agreeing(const struct pnr_node *node, json_object *reports,
			     const struct pnr_storage *mount)
{
	struct pnr_storage theirs;
	size_t count = 0;

	PNR_EACH(member, &node->members)
		count += pnr_reported_mount(reports, member->name, mount->id, &theirs) &&
			 !pnr_storage_diff(&theirs, mount);
	return count;
}

/* Nodes that join later should not get what one node has for its direct cable. */
static bool is_typical(const struct pnr_node *node, json_object *reports,
		       const struct pnr_storage *own)
{
	size_t count = count_agreeing(node, reports, own);
	struct pnr_storage theirs;

	PNR_EACH(member, &node->members)
		if (pnr_reported_mount(reports, member->name, own->id, &theirs) &&
		    count_agreeing(node, reports, &theirs) > count)
			return false;
	return true;
}

static bool is_due(const struct pnr_node *node, json_object *reports, const struct pnr_share *share)
{
	return share && share->line && !share->error.code[0] && !share->use.id_is_taken &&
	       pnr_stanza_is_ours(share->stanza) && !pnr_node_is_changing(share->name) &&
	       all_have_reported(node, reports, share) &&
	       is_typical(node, reports, &share->storage);
}

/* Such a node may have been left without it on purpose, and may not even reach the server. */
static void leave_out_nodes_without(struct pnr_definition *definition, const struct pnr_node *node,
				    json_object *reports, const struct pnr_stanza *stanza)
{
	PNR_EACH(member, &node->members)
		if (!member->self && pnr_stanza_applies_to(stanza, member->name) &&
		    !pnr_report_storage(pnr_json_get(reports, member->name), definition->id))
			pnr_definition_put_exception(
				definition, member->name,
				(struct pnr_exception){ .part = PNR_STAYS_OUT });
}

/* The storage may have been removed since the round began. */
static int define(struct pnr_definition *definition, const void *ctx, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(json) json_object *reports = NULL;
	int r = pnr_node_read(ctx, PNR_READ_USUAL, &node, err)
			?: pnr_reports_read(&node, &reports, err);
	const struct pnr_share *share = pnr_node_managed(&node, definition->id);

	if (r < 0 || definition->state != PNR_UNDEFINED || !is_due(&node, reports, share))
		return r ?: -EALREADY;
	pnr_definition_start(definition, &share->storage, &node.members, reports);
	leave_out_nodes_without(definition, &node, reports, share->stanza);
	pnr_definition_put_entry(definition, &node.config);
	return 0;
}

bool pnr_sync_migrate(const struct pnr_sync_view *view)
{
	PNR_AUTO(json) json_object *reports = NULL;
	const struct pnr_node *node = &view->node;
	struct pnr_ctx ctx = *node->ctx;
	bool has_defined = false;

	ctx.timeout_ms = LOCK_MS;
	PNR_EACH(item, &node->shares) {
		const char *id = (*item)->name;

		if ((*item)->kind != PNR_MANAGED || !pnr_stanza_is_ours((*item)->stanza) ||
		    pnr_definitions_find(&view->definitions, id)->state != PNR_UNDEFINED ||
		    (!reports && pnr_reports_read(node, &reports, NULL) < 0) ||
		    !is_due(node, reports, *item) ||
		    pnr_definition_update(&ctx, id, define, &ctx, NULL) < 0)
			continue;
		pnr_log(&ctx, LOG_INFO, "%s is now defined for the cluster, as its nodes have it",
			id);
		has_defined = true;
	}
	return has_defined;
}
