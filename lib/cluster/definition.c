#include "cluster/definition.h"

#include <sys/param.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "cluster/mirror.h"
#include "cluster/parse.h"
#include "node/stanza.h"
#include "pve-config/access.h"
#include "pve-config/folder.h"
#include "pve-config/write.h"

#define FORMAT 1
#define AHEAD "ahead-of-entry"
#define UNTRIED "untried"
#define WHAT(definition) PNR_FMT("cannot use " PNR_DEFINITION_PATH, (definition)->id)

static int damaged(struct pnr_definition *definition, const char *cause)
{
	return pnr_fail(&definition->error, EINVAL, PNR_E_BAD_DEFINITION, WHAT(definition), cause,
			PNR_FMT("run 'rm " PNR_DEFINITION_PATH "', then 'pve-nfs-rdma set %s'",
				definition->id, definition->id));
}

/* Gives the checked settings with @exception laid over them, spelled as a node would report them.
 */
static json_object *check_settings(struct pnr_definition *definition, json_object *settings,
				   json_object *exception)
{
	PNR_AUTO(json) json_object *merged = pnr_json_merge(settings, exception);
	struct pnr_storage storage;
	struct pnr_error fault;

	if (pnr_settings_read(merged, definition->id, &storage, &fault) == 0)
		return pnr_settings_of(&storage);
	damaged(definition, PNR_FMT("%s: %s", fault.what, fault.cause));
	return NULL;
}

static int check_note(struct pnr_definition *definition, json_object *settings, json_object *note)
{
	if (!settings || !json_object_is_type(note, json_type_object))
		return pnr_equal(json_object_get_string(note),
				 settings ? PNR_LEFT_OUT : PNR_TO_CLEAN_UP)
			       ? 0
			       : damaged(definition, "a node has a note that means nothing here");

	PNR_AUTO(json) json_object *checked = check_settings(definition, settings, note);

	PNR_JSON_MEMBERS(member, checked)
		if (pnr_json_get(note, member.key))
			pnr_json_set(note, member.key, json_object_get(member.val));
	return checked ? 0 : -EINVAL;
}

static int check(struct pnr_definition *definition, json_object *json)
{
	json_object *settings = pnr_json_get(json, "settings");

	if (pnr_json_int(json, "format") > FORMAT)
		return pnr_fail(&definition->error, EPROTO, PNR_E_NEWER_DEFINITION,
				WHAT(definition), "a newer release of pve-nfs-rdma has written it",
				"upgrade the package on this node");
	if (pnr_json_int(json, "format") != FORMAT)
		return damaged(definition, "it has no format number");
	if (!json_object_is_type(pnr_json_get(json, "nodes"), json_type_object))
		return damaged(definition, "it has no object \"nodes\"");
	if (!settings != pnr_json_bool(json, "removed"))
		return damaged(definition, "it must have either settings or the note of a removal");
	if (settings && !(settings = pnr_json_set(json, "settings",
						  check_settings(definition, settings, NULL))))
		return -EINVAL;
	PNR_JSON_MEMBERS(node, pnr_json_get(json, "nodes"))
		if (check_note(definition, settings, node.val) < 0)
			return -EINVAL;
	return 0;
}

void pnr_definition_parse(const struct pnr_text *text, struct pnr_definition *definition)
{
	PNR_AUTO(text) struct pnr_text why = { 0 };
	PNR_AUTO(json) json_object *json = pnr_cluster_parse(text, &why);

	if (!json)
		damaged(definition, pnr_text_string(&why));
	else if (check(definition, json) == 0)
		definition->json = PNR_TAKE(json);
}

int pnr_definitions_read(const struct pnr_node *node, struct pnr_definitions *ret,
			 struct pnr_error *err)
{
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 };
	int r = node->has_config
			? pnr_pmxcfs_read_folder(node->ctx, PNR_DEFINITIONS, ".json", &files, err)
			: 0;

	PNR_EACH(file, &files) {
		if (!pnr_id_is_valid(file->name))
			continue;

		struct pnr_definition *definition = PNR_APPEND(ret);

		if (!definition)
			return pnr_fail_memory(err);
		PNR_COPY(definition->id, file->name);
		if (file->error)
			damaged(definition, strerror(-file->error));
		else
			pnr_definition_parse(&file->text, definition);
	}
	PNR_EACH(definition, ret)
		pnr_index_put(&ret->by_id, definition->id, definition);
	return ret->by_id.failed ? pnr_fail_memory(err) : r;
}

int pnr_definition_read(const struct pnr_ctx *ctx, struct pnr_definition *definition,
			struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_pmxcfs_read(ctx, PNR_FMT(PNR_DEFINITION_PATH, definition->id), &text, err);

	if (r > 0)
		pnr_definition_parse(&text, definition);
	if (definition->error.code[0])
		return pnr_pass_on(err, EINVAL, &definition->error);
	return r < 0 ? r : 0;
}

void pnr_drop_definition(struct pnr_definition *definition)
{
	json_object_put(definition->json);
}

void pnr_drop_definitions(struct pnr_definitions *definitions)
{
	PNR_EACH(definition, definitions)
		json_object_put(definition->json);
	free(definitions->items);
	pnr_drop_index(&definitions->by_id);
	*definitions = (struct pnr_definitions){ 0 };
}

const struct pnr_definition *pnr_definitions_find(const struct pnr_definitions *definitions,
						  const char *id)
{
	return pnr_index_get(&definitions->by_id, id);
}

static json_object *member(const struct pnr_definition *definition, const char *key)
{
	return definition ? pnr_json_get(definition->json, key) : NULL;
}

json_object *pnr_definition_settings(const struct pnr_definition *definition)
{
	return member(definition, "settings");
}

const char *pnr_definition_state(const struct pnr_definition *definition)
{
	if (!definition || !definition->json)
		return definition ? "unusable" : "none";
	return pnr_definition_settings(definition) ? "active" : "removed";
}

json_object *pnr_definition_exception(const struct pnr_definition *definition, const char *name)
{
	json_object *note = pnr_json_get(member(definition, "nodes"), name);

	return json_object_is_type(note, json_type_object) ? note : NULL;
}

json_object *pnr_definition_settings_for(const struct pnr_definition *definition, const char *name)
{
	json_object *settings = pnr_definition_settings(definition);

	return settings ? pnr_json_merge(settings, pnr_definition_exception(definition, name))
			: NULL;
}

bool pnr_definition_notes(const struct pnr_definition *definition, const char *name,
			  const char *note)
{
	return pnr_equal(pnr_json_string(member(definition, "nodes"), name), note);
}

bool pnr_definition_awaits_clean_up(const struct pnr_definition *definition)
{
	PNR_JSON_MEMBERS(node, member(definition, "nodes"))
		if (pnr_definition_notes(definition, node.key, PNR_TO_CLEAN_UP))
			return true;
	return false;
}

/* The stanza must agree, so that a slip in the definition alone takes no storage away. */
bool pnr_definition_has_moved(const struct pnr_definition *definition, const struct pnr_node *node)
{
	if (!pnr_definition_settings(definition))
		return false;

	const struct pnr_share *share = pnr_node_managed(node, definition->id);
	const struct pnr_stanza *stanza = pnr_node_stanza(node, definition->id);
	const char *path = pnr_stanza_is_ours(stanza) ? pnr_stanza_get(stanza, "path") : NULL;

	return share && share->line && path && !pnr_path_within(path, share->line->path) &&
	       pnr_path_within(path, pnr_json_string(pnr_definition_settings(definition), "path"));
}

int64_t pnr_definition_revision(const struct pnr_definition *definition)
{
	return definition ? pnr_json_int(definition->json, "revision") : 0;
}

json_object *pnr_definition_plugin_entry(const struct pnr_definition *definition)
{
	json_object *entry =
		pnr_definition_settings(definition) ? member(definition, "entry") : NULL;

	return pnr_equal(pnr_json_string(entry, "type"), PNR_PLUGIN_TYPE) ? entry : NULL;
}

bool pnr_definition_is_ahead(const struct pnr_definition *definition)
{
	return definition && pnr_json_bool(definition->json, AHEAD);
}

bool pnr_definition_is_untried(const struct pnr_definition *definition)
{
	return definition && pnr_json_bool(definition->json, UNTRIED);
}

/* The clock keeps it growing when a definition is deleted and made again. */
void pnr_definition_revise(struct pnr_definition *definition)
{
	int64_t last = MIN(pnr_definition_revision(definition), INT64_MAX - 1);

	pnr_json_set_int(definition->json, "revision", MAX(last + 1, time(NULL)));
}

static void start_anew(struct pnr_definition *definition)
{
	json_object *json = json_object_new_object();

	pnr_json_set_int(json, "format", FORMAT);
	pnr_json_set_int(json, "revision", pnr_definition_revision(definition));
	json_object_put(definition->json);
	definition->json = json;
}

void pnr_definition_put_settings(struct pnr_definition *definition, json_object *settings)
{
	if (!pnr_definition_settings(definition))
		start_anew(definition);
	if (!json_object_equal(pnr_definition_settings(definition), settings)) {
		pnr_definition_revise(definition);
		if (pnr_definition_plugin_entry(definition))
			pnr_json_set_bool(definition->json, AHEAD, true);
	}
	pnr_json_set(definition->json, "settings", json_object_get(settings));
	if (!member(definition, "nodes"))
		pnr_json_set(definition->json, "nodes", json_object_new_object());
}

void pnr_definition_put_removal(struct pnr_definition *definition, const char *nodes_to_clean_up)
{
	PNR_AUTO(free) char *names = strdup(nodes_to_clean_up);

	start_anew(definition);
	pnr_json_set_bool(definition->json, "removed", true);
	pnr_json_set(definition->json, "nodes", json_object_new_object());
	for (char *rest = names, *name; (name = strsep(&rest, ","));)
		if (*name)
			pnr_definition_put_note(definition, name, pnr_json_text(PNR_TO_CLEAN_UP));
}

void pnr_definition_put_note(struct pnr_definition *definition, const char *name, json_object *note)
{
	json_object *nodes = member(definition, "nodes");

	if (!json_object_equal(pnr_json_get(nodes, name), note))
		pnr_definition_revise(definition);
	if (note)
		pnr_json_set(nodes, name, note);
	else
		pnr_json_delete(nodes, name);
}

void pnr_definition_put_untried(struct pnr_definition *definition, bool is_untried)
{
	if (is_untried)
		pnr_json_set_bool(definition->json, UNTRIED, true);
	else
		pnr_json_delete(definition->json, UNTRIED);
}

json_object *pnr_entry_of(const struct pnr_config *config, const char *id)
{
	const struct pnr_stanza *stanza = pnr_config_find(config, id);
	json_object *entry = pnr_stanza_is_ours(stanza) ? json_object_new_object() : NULL;

	if (!entry)
		return NULL;
	pnr_json_set_string(entry, "type", stanza->type);
	PNR_EACH(property, stanza) {
		const struct pnr_key *key = pnr_key_find(pnr_span_of(property->key));

		if (key ? pnr_key_fits(key, stanza->type) : !pnr_equal(property->key, "type"))
			pnr_json_set_string(entry, property->key, property->value);
	}
	return entry;
}

void pnr_definition_put_entry(struct pnr_definition *definition, const struct pnr_config *config)
{
	json_object *entry =
		pnr_definition_settings(definition) ? pnr_entry_of(config, definition->id) : NULL;

	if (!entry)
		return;
	pnr_json_set(definition->json, "entry", entry);

	PNR_AUTO(json)
	json_object *lacking = pnr_mirror_changes(entry, pnr_definition_settings(definition));

	if (!lacking || !pnr_definition_plugin_entry(definition))
		pnr_json_delete(definition->json, AHEAD);
}

static void format(const struct pnr_definition *definition, struct pnr_text *text)
{
	json_object *nodes = member(definition, "nodes");

	if (pnr_definition_settings(definition) || (nodes && json_object_object_length(nodes)))
		pnr_text_printf(text, "%s\n", pnr_json_format(definition->json));
}

int pnr_definition_update(const struct pnr_ctx *ctx, const char *id,
			  pnr_definition_change_fn *change, void *data, struct pnr_error *err)
{
	const char *path = PNR_FMT(PNR_DEFINITION_PATH, id);
	PNR_AUTO(cluster_lock) struct pnr_cluster_lock lock = { ctx, PNR_CLUSTER_LOCK, path };
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };
	int r = pnr_pmxcfs_check_writable(ctx, err) ?: pnr_cluster_lock(&lock, err);

	PNR_COPY(definition.id, id);
	r = r ?: pnr_definition_read(ctx, &definition, err);
	format(&definition, &before);
	if (r < 0 || (r = change(&definition, data, err)) < 0)
		return r;
	format(&definition, &after);
	if (after.failed)
		return pnr_fail_memory(err);
	if (pnr_text_equal(&before, &after))
		return 0;
	return pnr_cluster_write(&lock, after.length ? &after : NULL, err) ?: 1;
}

static int put_removal(struct pnr_definition *definition, void *names, struct pnr_error *err)
{
	(void)err;
	pnr_definition_put_removal(definition, names);
	return 0;
}

int pnr_definition_remove(const struct pnr_ctx *ctx, const char *id,
			  const struct pnr_members *members, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };

	PNR_EACH(node, members)
		pnr_text_join(&names, ",", node->name);

	int r = names.failed ? pnr_fail_memory(err)
			     : pnr_definition_update(ctx, id, put_removal,
						     (char *)pnr_text_string(&names), err);

	return r < 0 ? r : 0;
}
