#include "cluster/definition.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "cluster/report.h"
#include "node/stanza.h"

void pnr_drop_definition(struct pnr_definition *definition)
{
	free(definition->nodes.items);
	json_object_put(definition->entry);
	json_object_put(definition->adopt_with);
}

struct pnr_definition pnr_definition_copy(const struct pnr_definition *definition)
{
	struct pnr_definition copy = *definition;

	copy.nodes = (__typeof__(copy.nodes)){ 0 };
	json_object_get(copy.entry);
	json_object_get(copy.adopt_with);
	PNR_EACH(exception, &definition->nodes)
		pnr_definition_put_exception(&copy, exception->node, *exception);
	return copy;
}

const char *pnr_definition_state(const struct pnr_definition *definition)
{
	static const char *const names[] = { "none", "active", "removed", "unusable" };

	return names[definition->state];
}

static struct pnr_exception *find(const struct pnr_definition *definition, const char *name)
{
	PNR_EACH(exception, &definition->nodes)
		if (pnr_equal(exception->node, name))
			return exception;
	return NULL;
}

const struct pnr_exception *pnr_definition_exception(const struct pnr_definition *definition,
						     const char *name)
{
	static const struct pnr_exception none;

	return find(definition, name) ?: &none;
}

struct pnr_storage pnr_definition_mount_for(const struct pnr_definition *definition,
					    const char *name)
{
	const struct pnr_exception *exception = pnr_definition_exception(definition, name);
	struct pnr_storage mount = definition->mount;

	pnr_storage_take(&mount, &exception->mount, exception->own);
	return mount;
}

json_object *pnr_definition_describe_exception(const struct pnr_definition *definition,
					       const char *name)
{
	if (!pnr_definition_exception(definition, name)->own)
		return NULL;

	struct pnr_storage mount = pnr_definition_mount_for(definition, name);

	return pnr_storage_describe(&mount, &definition->mount);
}

/* The stanza must agree, so that a slip in the definition alone takes no storage away. */
bool pnr_definition_has_moved(const struct pnr_definition *definition, const struct pnr_node *node)
{
	const struct pnr_share *share = pnr_node_managed(node, definition->id);
	const struct pnr_stanza *stanza = pnr_node_stanza(node, definition->id);
	const char *path = pnr_stanza_is_ours(stanza) ? pnr_stanza_get(stanza, "path") : NULL;

	return definition->state == PNR_DEFINED && share && share->line && path &&
	       !pnr_path_within(path, share->line->path) &&
	       pnr_path_within(path, definition->mount.path);
}

json_object *pnr_definition_plugin_entry(const struct pnr_definition *definition)
{
	return pnr_equal(pnr_json_string(definition->entry, "type"), PNR_PLUGIN_TYPE)
		       ? definition->entry
		       : NULL;
}

bool pnr_definition_find_mount(const struct pnr_definition *definition, const struct pnr_node *node,
			       json_object *reports, const char *id, struct pnr_storage *ret)
{
	const struct pnr_share *share = pnr_node_managed(node, id);

	if (definition->state == PNR_DEFINED) {
		*ret = definition->mount;
		return true;
	}
	if (share && share->line && !share->error.code[0]) {
		*ret = share->storage;
		return true;
	}
	PNR_EACH(member, &node->members)
		if (pnr_reported_mount(reports, member->name, id, ret))
			return true;

	PNR_AUTO(json) json_object *entry = pnr_entry_of(&node->config, id);

	return pnr_mirror_read(entry, id, ret);
}

static void reset(struct pnr_definition *definition, bool is_defined)
{
	struct pnr_definition fresh = { .state = is_defined ? PNR_DEFINED : PNR_GONE,
					.revision = definition->revision };

	PNR_COPY(fresh.id, definition->id);
	pnr_drop_definition(definition);
	*definition = fresh;
}

void pnr_definition_start(struct pnr_definition *definition, const struct pnr_storage *mount,
			  const struct pnr_members *members, json_object *reports)
{
	/* What a node that has missed a removal reports is of the earlier storage. */
	bool is_new = definition->state == PNR_GONE;
	struct pnr_exception theirs = { 0 };

	reset(definition, true);
	definition->mount = *mount;
	PNR_EACH(member, members)
		if (!is_new && !member->self &&
		    pnr_reported_mount(reports, member->name, definition->id, &theirs.mount)) {
			theirs.own = pnr_storage_departures(&theirs.mount, mount);
			pnr_definition_put_exception(definition, member->name, theirs);
		}
}

void pnr_definition_end(struct pnr_definition *definition, const struct pnr_members *members)
{
	if (definition->state == PNR_GONE)
		return;

	PNR_AUTO(definition) struct pnr_definition former = pnr_definition_copy(definition);

	reset(definition, false);
	PNR_EACH(member, members)
		if (member->self ||
		    pnr_definition_exception(&former, member->name)->part != PNR_STAYS_OUT)
			pnr_definition_put_exception(
				definition, member->name,
				(struct pnr_exception){ .part = PNR_CLEANS_UP });
}

void pnr_definition_put_exception(struct pnr_definition *definition, const char *name,
				  struct pnr_exception exception)
{
	PNR_COPY(exception.node, name);

	struct pnr_exception *slot =
		find(definition, exception.node) ?: PNR_APPEND(&definition->nodes);

	if (slot) {
		*slot = exception;
	} else {
		definition->state = PNR_DAMAGED;
		pnr_fail_memory(&definition->error);
	}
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
		definition->state == PNR_DEFINED ? pnr_entry_of(config, definition->id) : NULL;

	if (!entry)
		return;
	json_object_put(definition->entry);
	definition->entry = entry;
	/* A stanza becomes ours only once every node has adopted the storage. */
	json_object_put(PNR_TAKE(definition->adopt_with));
}
