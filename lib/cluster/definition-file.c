#include "cluster/definition-file.h"

#include <sys/param.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/parse.h"
#include "pve-config/pmxcfs.h"

/* Format 1 has none of the later settings, so release 0.2.0 reads it. */
#define FORMAT 2
#define TO_CLEAN_UP "to-clean-up"
#define WHAT(definition) PNR_FMT("cannot use " PNR_DEFINITION_PATH, (definition)->id)

static int damaged(struct pnr_definition *definition, const char *cause)
{
	definition->state = PNR_DAMAGED;
	return pnr_fail(&definition->error, EINVAL, PNR_E_BAD_DEFINITION, WHAT(definition), cause,
			PNR_FMT("run 'rm " PNR_DEFINITION_PATH "', then 'pve-nfs-rdma set %s'",
				definition->id, definition->id));
}

static int parse_mount(struct pnr_definition *definition, json_object *settings,
		       struct pnr_storage *ret)
{
	struct pnr_error fault;

	return pnr_settings_read(settings, definition->id, ret, &fault) < 0
		       ? damaged(definition, PNR_FMT("%s: %s", fault.what, fault.cause))
		       : 0;
}

static int parse_exception(struct pnr_definition *definition, json_object *settings,
			   json_object *json, struct pnr_exception *ret)
{
	if (!settings || !json_object_is_type(json, json_type_object)) {
		ret->part = settings ? PNR_STAYS_OUT : PNR_CLEANS_UP;
		return pnr_equal(json_object_get_string(json),
				 settings ? PNR_LEFT_OUT : TO_CLEAN_UP)
			       ? 0
			       : damaged(definition, "a node has a note that means nothing here");
	}

	PNR_AUTO(json) json_object *merged = pnr_json_merge(settings, json);

	PNR_JSON_MEMBERS(member, json)
		ret->own |= pnr_settings_named(member.key);
	return parse_mount(definition, merged, &ret->mount);
}

static int parse(struct pnr_definition *definition, json_object *json)
{
	json_object *settings = pnr_json_get(json, "settings"),
		    *nodes = pnr_json_get(json, "nodes");

	if (pnr_json_int(json, "format") > FORMAT) {
		definition->state = PNR_DAMAGED;
		return pnr_fail(&definition->error, EPROTO, PNR_E_NEWER_DEFINITION,
				WHAT(definition), "a newer release of pve-nfs-rdma has written it",
				"upgrade the package on this node");
	}
	if (pnr_json_int(json, "format") < 1)
		return damaged(definition, "it has no format number");
	if (!json_object_is_type(nodes, json_type_object))
		return damaged(definition, "it has no object \"nodes\"");
	if (!settings != pnr_json_bool(json, "removed"))
		return damaged(definition, "it must have either settings or the note of a removal");
	definition->state = settings ? PNR_DEFINED : PNR_GONE;
	if (settings && parse_mount(definition, settings, &definition->mount) < 0)
		return -EINVAL;
	PNR_JSON_MEMBERS(node, nodes) {
		struct pnr_exception exception = { 0 };

		if (parse_exception(definition, settings, node.val, &exception) < 0)
			return -EINVAL;
		pnr_definition_put_exception(definition, node.key, exception);
	}
	definition->revision = pnr_json_int(json, "revision");
	if (settings) {
		definition->is_untried = pnr_json_bool(json, "untried");
		definition->is_ahead = pnr_json_bool(json, "ahead-of-entry");
		definition->entry = json_object_get(pnr_json_get(json, "entry"));
		definition->adopt_with = json_object_get(pnr_json_get(json, "adopt-with"));
	}
	return 0;
}

void pnr_definition_parse(const struct pnr_text *text, struct pnr_definition *definition)
{
	PNR_AUTO(text) struct pnr_text why = { 0 };
	PNR_AUTO(json) json_object *json = pnr_cluster_parse(text, &why);

	if ((json ? parse(definition, json) : damaged(definition, pnr_text_string(&why))) < 0)
		definition->nodes.count = 0;
}

static int format_of(const struct pnr_definition *definition)
{
	pnr_settings written = pnr_settings_needed(&definition->mount);

	PNR_EACH(exception, &definition->nodes)
		written |= exception->own;
	return written & PNR_LATER_SETTINGS ? FORMAT : 1;
}

json_object *pnr_definition_json(const struct pnr_definition *definition)
{
	PNR_AUTO(json) json_object *json = json_object_new_object();
	bool is_defined = definition->state == PNR_DEFINED;

	pnr_json_set_int(json, "format", format_of(definition));
	pnr_json_set_int(json, "revision", definition->revision);
	if (is_defined)
		pnr_json_set(json, "settings",
			     pnr_settings_json(&definition->mount, PNR_ALL_SETTINGS));
	else
		pnr_json_set_bool(json, "removed", true);

	json_object *nodes = pnr_json_set(json, "nodes", json_object_new_object());

	PNR_EACH(exception, &definition->nodes)
		if (exception->part != PNR_FOLLOWS)
			pnr_json_set_string(nodes, exception->node,
					    is_defined ? PNR_LEFT_OUT : TO_CLEAN_UP);
		else if (exception->own)
			pnr_json_set(nodes, exception->node,
				     pnr_settings_json(&exception->mount, exception->own));
	if (definition->entry)
		pnr_json_set(json, "entry", json_object_get(definition->entry));
	if (definition->adopt_with)
		pnr_json_set(json, "adopt-with", json_object_get(definition->adopt_with));
	if (definition->is_untried)
		pnr_json_set_bool(json, "untried", true);
	if (definition->is_ahead)
		pnr_json_set_bool(json, "ahead-of-entry", true);
	return is_defined || !nodes || json_object_object_length(nodes) ? PNR_TAKE(json) : NULL;
}

int pnr_definition_read(const struct pnr_ctx *ctx, const char *id, struct pnr_definition *ret,
			struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_pmxcfs_read(ctx, PNR_FMT(PNR_DEFINITION_PATH, id), &text, err);

	PNR_COPY(ret->id, id);
	if (r > 0)
		pnr_definition_parse(&text, ret);
	return ret->state == PNR_DAMAGED ? pnr_pass_on(err, EINVAL, &ret->error) : MIN(r, 0);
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

void pnr_drop_definitions(struct pnr_definitions *definitions)
{
	PNR_EACH(definition, definitions)
		pnr_drop_definition(definition);
	free(definitions->items);
	pnr_drop_index(&definitions->by_id);
	*definitions = (struct pnr_definitions){ 0 };
}

const struct pnr_definition *pnr_definitions_find(const struct pnr_definitions *definitions,
						  const char *id)
{
	static const struct pnr_definition none;

	return pnr_index_get(&definitions->by_id, id) ?: &none;
}

/* The clock keeps the revision growing when a definition is deleted and made again. */
static void revise(struct pnr_definition *definition, json_object *before)
{
	PNR_AUTO(json) json_object *after = pnr_definition_json(definition);
	PNR_AUTO(json)
	json_object *unshown = pnr_definition_plugin_entry(definition)
				       ? pnr_mirror_changes(definition->entry, &definition->mount)
				       : NULL;
	int64_t last = pnr_json_int(before, "revision");
	bool has_new_settings = !json_object_equal(pnr_json_get(before, "settings"),
						   pnr_json_get(after, "settings"));

	if (has_new_settings || definition->revision != last ||
	    !json_object_equal(pnr_json_get(before, "nodes"), pnr_json_get(after, "nodes")))
		definition->revision = MAX(MIN(last, INT64_MAX - 1) + 1, time(NULL));
	definition->is_ahead = unshown && (definition->is_ahead || has_new_settings);
}

int pnr_definition_update(const struct pnr_ctx *ctx, const char *id,
			  pnr_definition_change_fn *change, const void *data, struct pnr_error *err)
{
	const char *path = PNR_FMT(PNR_DEFINITION_PATH, id);
	PNR_AUTO(cluster_lock) struct pnr_cluster_lock lock = { ctx, PNR_CLUSTER_LOCK, path };
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };
	int r = pnr_pmxcfs_check_writable(ctx, err) ?: pnr_cluster_lock(&lock, err);

	r = r ?: pnr_definition_read(ctx, id, &definition, err);

	PNR_AUTO(json) json_object *before = pnr_definition_json(&definition);

	if (r < 0 || (r = change(&definition, data, err)) < 0)
		return r;
	if (definition.state == PNR_DAMAGED)
		return pnr_pass_on(err, ENOMEM, &definition.error);
	revise(&definition, before);

	PNR_AUTO(json) json_object *after = pnr_definition_json(&definition);
	PNR_AUTO(text) struct pnr_text text = { 0 };

	if (json_object_equal(before, after))
		return 0;
	pnr_text_printf(&text, "%s\n", pnr_json_format(after));
	return text.failed ? pnr_fail_memory(err)
			   : pnr_cluster_write(&lock, after ? &text : NULL, err);
}

static int end(struct pnr_definition *definition, const void *members, struct pnr_error *err)
{
	(void)err;
	pnr_definition_end(definition, members);
	return 0;
}

int pnr_definition_remove(const struct pnr_ctx *ctx, const char *id,
			  const struct pnr_members *members, struct pnr_error *err)
{
	return pnr_definition_update(ctx, id, end, members, err);
}

static int replace(struct pnr_definition *definition, const void *former, struct pnr_error *err)
{
	struct pnr_definition copy = pnr_definition_copy(former);

	(void)err;
	/* The stanza stays, and may have to show the former settings again. */
	if (copy.entry && definition->entry) {
		json_object_put(copy.entry);
		copy.entry = PNR_TAKE(definition->entry);
	}
	pnr_drop_definition(definition);
	*definition = copy;
	return 0;
}

int pnr_definition_restore(const struct pnr_ctx *ctx, const char *id,
			   const struct pnr_definition *former, struct pnr_error *err)
{
	return pnr_definition_update(ctx, id, replace, former, err);
}
