/* How add --all-nodes ends: with a definition for the cluster, or with every node as it was. */
#include "base/array.h"
#include "base/cleanup.h"
#include "cmd/pve-nfs-rdma/all-nodes/cluster-add.h"
#include "fstab-gen/entry.h"

/* From the result of status, which every release can give. NULL if that node lacks the storage. */
static json_object *settings_on(const struct pnr_remote_command *status, const char *id)
{
	json_object *row = pnr_remote_storage(status, id);
	struct pnr_fstab_entry line = { .source = (char *)pnr_json_string(row, "source"),
					.path = (char *)pnr_json_string(row, "path"),
					.options = (char *)pnr_json_string(row, "options"),
					.nfs = true };
	struct pnr_storage storage;

	return row && pnr_entry_read(&line, &storage, NULL, NULL) == 0 ? pnr_settings_of(&storage)
								       : NULL;
}

/* The settings come from a node that did not differ on purpose, and this one if it can. */
static int define(struct pnr_definition *definition, void *data, struct pnr_error *err)
{
	const struct cluster_add *cluster_add = data;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	bool has_settings = false;

	PNR_EACH(status, &cluster_add->commands) {
		PNR_AUTO(json) json_object *own = settings_on(status, definition->id);

		if (own && (!has_settings || status->member->self) &&
		    !pnr_definition_exception(cluster_add->definition, status->member->name)) {
			pnr_definition_put_settings(definition, own);
			has_settings = true;
		}
	}
	if (!pnr_definition_settings(definition))
		return pnr_fail(err, EIO, PNR_E_NODE_FAILED, "cannot define the storage",
				"no node has said what its settings are",
				"run the same command again");
	PNR_EACH(status, &cluster_add->commands) {
		PNR_AUTO(json) json_object *own = settings_on(status, definition->id);

		if (own)
			pnr_definition_put_note(
				definition, status->member->name,
				pnr_settings_differing(own, pnr_definition_settings(definition)));
	}
	if (pnr_node_read(cluster_add->ctx, PNR_READ_USUAL, &node, NULL) == 0)
		pnr_definition_put_entry(definition, &node.config);
	return 0;
}

int publish_definition(struct cluster_add *cluster_add, struct pnr_error *err)
{
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		struct pnr_remote_command *status = &cluster_add->commands.items[i];

		if (cluster_add->adds.items[i].failed)
			continue;
		pnr_remote_begin_ours(cluster_add->ctx, status, "status");
		pnr_remote_word(status, "%s", cluster_add->request->id);
	}
	run(cluster_add, &cluster_add->commands, QUESTION_MS);

	int r = pnr_definition_update(cluster_add->ctx, cluster_add->request->id, define,
				      cluster_add, err);

	cluster_add->is_defined = r >= 0;
	return r < 0 ? r : 0;
}

/* Only what the request has named can have changed. */
static void begin_restoring(const struct cluster_add *cluster_add,
			    struct pnr_remote_command *command, json_object *settings)
{
	const struct pnr_request *request = cluster_add->request;

	pnr_remote_begin_ours(cluster_add->ctx, command, "add");
	pnr_remote_word(command, "--no-register");
	PNR_EACH_FLAG(flag, request)
		if (pnr_flags[flag].kind == PNR_MOUNT_FLAG)
			pnr_remote_word(command, "--%s=%s", pnr_flags[flag].name,
					pnr_json_string(settings, pnr_flags[flag].name));
	/* The options can name these too. */
	for (char *rest = PNR_FMT("transport,port,nfs-version"), *name;
	     pnr_request_has(request, PNR_FLAG_OPTIONS) && (name = strsep(&rest, ","));)
		pnr_remote_word(command, "--%s=%s", name, pnr_json_string(settings, name));
	pnr_remote_word(command, "%s", request->id);
	pnr_remote_word(command, "%s", pnr_json_string(settings, "source"));
}

/* A node that has given an error has undone its own steps. Of the others, anything may be true. */
static bool may_have_changed(const struct cluster_add *cluster_add, size_t index)
{
	const struct pnr_remote_command *add = &cluster_add->adds.items[index];

	if (cluster_add->survey.items[index].failed)
		return false;
	return add->failed ? !add->result || index == cluster_add->leader
			   : pnr_json_bool(add->result, "changed");
}

/* The nodes have noted their own changes as exceptions. */
static int restore_notes(struct pnr_definition *definition, void *data, struct pnr_error *err)
{
	const struct cluster_add *cluster_add = data;
	json_object *notes = pnr_json_get(cluster_add->definition->json, "nodes");

	(void)err;
	PNR_EACH(add, &cluster_add->adds)
		if (pnr_definition_settings(definition))
			pnr_definition_put_note(
				definition, add->member->name,
				json_object_get(pnr_json_get(notes, add->member->name)));
	return 0;
}

void roll_back(struct cluster_add *cluster_add)
{
	const char *id = cluster_add->request->id;

	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		struct pnr_remote_command *command = &cluster_add->commands.items[i];
		PNR_AUTO(json) json_object *before = settings_on(&cluster_add->survey.items[i], id);

		if (may_have_changed(cluster_add, i) && before) {
			begin_restoring(cluster_add, command, before);
		} else if (may_have_changed(cluster_add, i) &&
			   !pnr_remote_storage(&cluster_add->survey.items[i], id)) {
			pnr_remote_begin_ours(cluster_add->ctx, command, "remove");
			pnr_remote_word(command, "--this-node");
			pnr_remote_word(command, "%s", id);
		}
	}
	run(cluster_add, &cluster_add->commands, PNR_ALL_NODES_MS);
	for (size_t i = 0; i < cluster_add->adds.count; i++) {
		const struct pnr_remote_command *command = &cluster_add->commands.items[i];
		json_object *result = cluster_add->adds.items[i].result;

		if (may_have_changed(cluster_add, i) && command->failed) {
			pnr_log(cluster_add->ctx, LOG_WARNING, "%s may keep the change: %s: %s",
				command->member->name, command->error.what, command->error.cause);
		} else if (pnr_json_bool(command->result, "changed") && result) {
			pnr_json_set_bool(result, "changed", false);
			pnr_json_set(result, "steps", json_object_new_array());
			pnr_json_set(result, "storage",
				     json_object_get(pnr_json_get(command->result, "storage")));
		}
	}
	if (pnr_definition_settings(cluster_add->definition))
		pnr_definition_update(cluster_add->ctx, id, restore_notes, cluster_add, NULL);
}
