#include "hooks/plugin/hooks.h"

#include <strings.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "change/phases.h"
#include "cluster/generation.h"
#include "cluster/report.h"
#include "fstab-gen/settings.h"
#include "node/state-file.h"
#include "scan/scan.h"

#define MOUNT_POINTS "/mnt"
#define AS_ROOT "leave it out, or run 'pve-nfs-rdma add' with '--type " PNR_PLUGIN_TYPE "' as root"
#define WHAT(call) PNR_FMT("cannot add the storage '%s'", (call)->id)
#define EXPORTS_SHOWN_BYTES 300

/* The type nfs gives its options to one mount. Ours go into fstab, which other programs obey. */
static int check_options(const char *options, struct pnr_error *err)
{
	PNR_AUTO(free) char *copy = strdup(options);

	if (!copy)
		return pnr_fail_memory(err);
	for (char *rest = pnr_options_tidy(copy), *option; (option = strsep(&rest, ","));) {
		const char *name = PNR_FMT("%.*s", (int)strcspn(option, " ="), option);

		if (strncasecmp(name, "x-", 2) == 0 || pnr_list_has("comment,helper,uhelper", name))
			return pnr_refuse(err, "a mount option", option,
					  "it is meant for a program on the node, and not for NFS",
					  AS_ROOT);
	}
	return 0;
}

/* A mount point is write-protected, and whatever lies beneath it waits for the server at boot. */
static int check_path(const char *path, struct pnr_error *err)
{
	struct pnr_storage storage;

	if (pnr_storage_set_path(&storage, path, err) < 0)
		return -EINVAL;
	if (pnr_path_within(storage.path, MOUNT_POINTS) &&
	    !pnr_path_within(MOUNT_POINTS "/pve", storage.path))
		return 0;
	return pnr_refuse(err, "a path", path,
			  "it is not a directory of its own beneath " MOUNT_POINTS, AS_ROOT);
}

static int apply_key(const char *name, const char *value, pnr_pve_version version,
		     struct pnr_request *request, struct pnr_error *err)
{
	const struct pnr_mirrored *mirrored = pnr_mirrored_find(name);

	/* A newer Directory plugin has keys that are none of our business. */
	if (!pnr_key_find(pnr_span_of(name)))
		return 0;
	if (pnr_setting_check(PNR_PLUGIN_TYPE, &(struct pnr_setting){ name, value }, version, err) <
	    0)
		return -EINVAL;
	if (pnr_equal(name, "options") && check_options(value, err) < 0)
		return -EINVAL;
	if (pnr_equal(name, "server"))
		return pnr_server_check_typed(value, err);
	if (mirrored)
		return pnr_request_set(request, mirrored->flag, *value ? value : mirrored->usual,
				       err);
	if (pnr_equal(name, "path"))
		return check_path(value, err)
			       ?: pnr_request_put(request, PNR_FLAG_PATH, value, err);
	if (!pnr_equal(name, "export"))
		pnr_json_set(request->keys, name, json_object_new_string(value));
	return 0;
}

/* Checks what a user of the API has sent, who need not be root. The source is left to the caller.
 */
static int apply_keys(json_object *keys, pnr_pve_version version, struct pnr_request *request,
		      struct pnr_error *err)
{
	int r = pnr_request_put(request, PNR_FLAG_TYPE, PNR_PLUGIN_TYPE, err);

	request->keys = json_object_new_object();
	if (!request->keys)
		return pnr_fail_memory(err);
	PNR_JSON_MEMBERS(key, keys)
		r = r ?: apply_key(key.key, json_object_get_string(key.val), version, request, err);
	return r;
}

static void list_exports(json_object *scan, struct pnr_text *ret)
{
	PNR_JSON_EACH(address, pnr_json_get(scan, "servers")) {
		PNR_JSON_EACH(export, pnr_json_get(address, "exports")) {
			if (ret->length + strlen(pnr_json_string(export, "path")) >
			    EXPORTS_SHOWN_BYTES)
				return pnr_text_join(ret, ", ",
						     "and more that 'pve-nfs-rdma scan' shows");
			pnr_text_join(ret, ", ", pnr_json_string(export, "path"));
		}
		if (ret->length)
			return;
	}
}

/* The dialog has no list of exports to choose from, so the error is that list. */
static int offer_exports(const struct hook_call *call, const struct pnr_request *request,
			 struct pnr_error *err)
{
	const char *server = pnr_json_string(call->keys, "server");
	bool is_tcp = pnr_equal(pnr_request_get(request, PNR_FLAG_TRANSPORT), "tcp");
	struct pnr_survey_options options = { .only_rdma = !is_tcp };
	PNR_AUTO(json) json_object *scan = NULL;
	PNR_AUTO(text) struct pnr_text exports = { 0 };
	struct pnr_error fault;

	pnr_parse_number(pnr_request_get(request, PNR_FLAG_PORT) ?: "", 1, UINT16_MAX,
			 &options.ports[is_tcp ? PNR_TCP : PNR_RDMA]);
	if (pnr_scan_report(call->ctx, &server, 1, &options, &scan, err) < 0)
		return -EINVAL;
	list_exports(scan, &exports);
	if (!exports.length && pnr_json_error(scan, "error", &fault))
		return pnr_pass_on(err, EIO, &fault);
	return pnr_fail(err, EINVAL, PNR_E_USAGE, WHAT(call), "it needs an export",
			exports.length
				? PNR_FMT("choose one of those that %s offers%s: %s", server,
					  is_tcp ? "" : " over RDMA", exports.data)
				: PNR_FMT("%s lists none; 'pve-nfs-rdma scan %s' may tell why",
					  server, server));
}

/* A node that still has another share under this ID would show that to Proxmox VE. */
static int check_leftovers(const struct hook_call *call, const struct pnr_storage *storage,
			   struct pnr_error *err)
{
	const struct pnr_node *node = call->node;
	const struct pnr_share *share = pnr_node_managed(node, call->id);
	const char *own = share && share->line ? PNR_SOURCE(&share->storage) : "";
	PNR_AUTO(json) json_object *reports = NULL;
	int r = pnr_reports_read(node, &reports, err);

	PNR_EACH(member, &node->members) {
		json_object *report =
			pnr_report_storage(pnr_json_get(reports, member->name), call->id);
		const char *source =
			member->self ? own
				     : pnr_json_string(pnr_json_get(report, "settings"), "source");

		if ((member->self || member->online) && *source &&
		    !pnr_equal(source, PNR_SOURCE(storage)))
			return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE, WHAT(call),
					PNR_FMT("%s still has an earlier storage of that ID, on %s",
						member->name, source),
					PNR_FMT("if that has just been removed, try again shortly; "
						"otherwise choose another ID, or run 'pve-nfs-rdma "
						"remove %s --this-node' there",
						call->id));
	}
	return r;
}

/* The probe settles some settings, and the options may name others. @entry is what Proxmox VE would
 * write. */
static void answer(const struct hook_call *call, json_object *entry, json_object *report)
{
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };

	call->ctx->end = 0;
	pnr_definition_read(call->ctx, call->id, &definition, NULL);

	json_object *keys = pnr_json_set(call->result, "keys",
					 pnr_mirror_changes(entry, &definition.mount)
						 ?: json_object_new_object());

	if (pnr_json_bool(pnr_json_get(report, "storage"), "read_only"))
		pnr_json_set_string(keys, "create-subdirs", "0");
	pnr_json_set(call->result, "warnings", json_object_get(pnr_json_get(report, "warnings")));
}

static int find_source(const struct hook_call *call, struct pnr_request *request,
		       struct pnr_storage *storage, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text source = { 0 };
	const char *export = pnr_json_string(call->keys, "export");

	if (!*export)
		return offer_exports(call, request, err);
	pnr_text_printf(&source, "%s:%s", pnr_json_string(call->keys, "server"), export);
	request->source = source.failed ? NULL : strdup(source.data);
	return request->source ? pnr_storage_set_source(storage, request->source, err)
			       : pnr_fail_memory(err);
}

/* What Proxmox VE adds has nothing of an earlier storage with that ID. */
static int start_afresh(struct pnr_plan *plan)
{
	static const struct pnr_definition none;

	if (plan->now.definition->state == PNR_DAMAGED)
		return pnr_pass_on(plan->err, EINVAL, &plan->now.definition->error);
	plan->now.definition = &none;
	plan->now.line_is_left_over = true;
	return 0;
}

int hook_add(const struct hook_call *call, struct pnr_error *err)
{
	static pnr_plan_fn *const phases[] = { start_afresh,
					       pnr_propose,
					       pnr_examine_mount,
					       pnr_converge,
					       pnr_prepare_for_stanza,
					       pnr_publish,
					       pnr_plan_apply,
					       pnr_remember,
					       NULL };
	const struct pnr_recipe recipe = { phases, pnr_add_result, PNR_FOR_EVERY_NODE,
					   PNR_TRY_IF_USED, .converges = true };
	PNR_AUTO(request) struct pnr_request *request = NULL;
	PNR_AUTO(json) json_object *report = NULL, *given = json_object_new_object();
	struct pnr_storage storage = { 0 };
	int r = pnr_request_new(call->id, NULL, &request, err);

	/* A dialog may send an empty value for a field that was left alone. */
	PNR_JSON_MEMBERS(key, call->keys)
		if (*json_object_get_string(key.val))
			pnr_json_set(given, key.key, json_object_get(key.val));
	r = r ?: pnr_request_put(request, PNR_FLAG_PATH, PNR_FMT(PNR_DEFAULT_PATH, call->id), err);
	r = r ?: pnr_request_put(request, PNR_FLAG_BOOT_WAIT, PNR_AUTOMATIC_BOOT_WAIT, err);
	r = r ?: apply_keys(given, call->node->config.version, request, err);
	r = r ?: find_source(call, request, &storage, err);
	r = r ?: check_leftovers(call, &storage, err);
	r = r ?: pnr_plan_run(call->ctx, request, &recipe, &report, err);
	if (r == 0)
		answer(call, call->keys, report);
	return r;
}

/* The dialog sends every field. Only a setting that changes needs the server. */
static json_object *without_repeats(json_object *keys, json_object *entry,
				    const struct pnr_storage *mount)
{
	PNR_AUTO(json) json_object *differing = pnr_mirror_changes(entry, mount);
	json_object *kept = json_object_new_object();

	PNR_JSON_MEMBERS(key, keys)
		if (!mount->server[0] || !pnr_mirrored_find(key.key) ||
		    pnr_json_get(differing, key.key))
			pnr_json_set(kept, key.key, json_object_get(key.val));
	return kept;
}

/* An edit can come before the sync service has found what the last one deleted. */
static void repeat_deletions(const struct hook_call *call, json_object *entry,
			     const struct pnr_definition *definition)
{
	if (pnr_state_file_age(call->ctx, call->id, PNR_EDIT_STATE) < 0 || definition->is_ahead)
		return;

	PNR_AUTO(json)
	json_object *deleted = pnr_mirror_missing(entry, &definition->mount);

	PNR_JSON_MEMBERS(key, deleted)
		if (!pnr_json_get(call->keys, key.key))
			pnr_json_set(call->keys, key.key, json_object_new_string(""));
}

int hook_update(const struct hook_call *call, struct pnr_error *err)
{
	static pnr_plan_fn *const phases[] = { pnr_find_base, pnr_propose,
					       pnr_try,	      pnr_prepare_for_stanza,
					       pnr_publish,   pnr_plan_apply,
					       NULL };
	struct pnr_recipe recipe = { phases, pnr_add_result, PNR_FOR_CLUSTER, PNR_TRY_NOTHING };
	PNR_AUTO(request) struct pnr_request *request = NULL;
	PNR_AUTO(definitions) struct pnr_definitions definitions = { 0 };
	int r = pnr_definitions_read(call->node, &definitions, err);

	if (r < 0)
		return r;

	const struct pnr_definition *definition = pnr_definitions_find(&definitions, call->id);
	PNR_AUTO(json) json_object *before = pnr_entry_of(&call->node->config, call->id);

	repeat_deletions(call, before, definition);

	PNR_AUTO(json) json_object *entry = pnr_json_merge(before, call->keys), *report = NULL;
	PNR_AUTO(json)
	json_object *changes = without_repeats(call->keys, entry, &definition->mount);

	r = pnr_request_new(call->id, NULL, &request, err);
	r = r ?: apply_keys(changes, call->node->config.version, request, err);
	if (r == 0 && pnr_request_settings(request))
		recipe.trial = PNR_TRY_IF_USED;
	r = r ?: pnr_plan_run(call->ctx, request, &recipe, &report, err);
	if (r == 0)
		answer(call, entry, report);
	return r;
}

int hook_update_in_part(const struct hook_call *call, struct pnr_error *err)
{
	int r = hook_update(call, err);

	if (r == 0)
		pnr_state_file_save(call->ctx, call->id, PNR_EDIT_STATE, call->keys);
	return r;
}

/* Our own remove holds the node's lock while it runs 'pvesm remove', so this must not need that. */
int hook_delete(const struct hook_call *call, struct pnr_error *err)
{
	return pnr_definition_remove(call->ctx, call->id, &call->node->members, err)
		       ?: pnr_generation_remove(call->ctx, call->id, err);
}
