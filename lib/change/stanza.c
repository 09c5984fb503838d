/*
 * The stanza that a plan wants, in which what the request leaves out stays as it is, and the steps
 * that change storage.cfg. Other nodes act on those at once, so they are never undone.
 */
#include "change/internal.h"

#include "base/path.h"
#include "base/program.h"
#include "change/change.h"
#include "fstab-gen/settings.h"
#include "node/plugin.h"
#include "pve-config/file.h"

#define PVESM "/usr/sbin/pvesm"
#define PVESM_MS 70000

struct settings {
	struct pnr_setting items[48];
	size_t count;
};

static void set(struct settings *settings, const char *key, const char *value)
{
	size_t i = 0;

	while (i < settings->count && !pnr_equal(settings->items[i].key, key))
		i++;
	if (i == PNR_COUNT(settings->items))
		return;
	settings->items[i] = (struct pnr_setting){ key, value };
	settings->count += i == settings->count;
}

/* An empty value deletes the key. */
static void set_flags(struct settings *settings, const struct pnr_request *request)
{
	PNR_EACH_FLAG(flag, request)
		if (pnr_flags[flag].kind == PNR_STANZA_FLAG)
			set(settings, pnr_flags[flag].name,
			    request->values[flag][0] ? request->values[flag] : NULL);
	PNR_JSON_MEMBERS(key, request->keys)
		set(settings, key.key, json_object_get_string(key.val));
}

int pnr_validate_stanza_flags(const struct pnr_request *request, pnr_pve_version version,
			      struct pnr_error *err)
{
	const char *given = pnr_request_get(request, PNR_FLAG_TYPE) ?: "";
	const char *type = pnr_list_has("nfs," PNR_PLUGIN_TYPE, given) ? given : "dir";
	struct settings settings = { 0 };
	int r = 0;

	set_flags(&settings, request);
	for (size_t i = 0; r == 0 && i < settings.count; i++)
		r = pnr_setting_check(type, &settings.items[i], version, err);
	return r;
}

/* Proxmox VE's health check tries a port= over TCP, so RDMA's usual one is left unsaid. */
static void format_pve_nfs_options(const struct pnr_storage *storage, struct pnr_text *text)
{
	pnr_text_printf(text, "vers=%s,proto=%s%s", pnr_nfs_version_name(storage->version),
			pnr_transport_name(storage->transport), storage->ipv6 ? "6" : "");
	if (pnr_storage_unusual_port(storage))
		pnr_text_printf(text, ",port=%u", storage->port);
	if (storage->nconnect)
		pnr_text_printf(text, ",nconnect=%u", storage->nconnect);
	if (storage->options[0])
		pnr_text_printf(text, ",%s", storage->options);
}

/* Another node may have registered the same storage meanwhile, but not a different one. */
static int check_newcomer(const struct pnr_plan *plan, const struct pnr_stanza *present,
			  struct pnr_error *err)
{
	bool is_as_observed = plan->now.stanza && pnr_stanza_is(present, plan->now.stanza->type);
	bool is_as_desired = plan->want.kind == PNR_PVE_NFS ? pnr_stanza_is(present, "nfs")
							    : pnr_stanza_is_ours(present);

	if (!present || ((is_as_observed || is_as_desired) &&
			 pnr_path_within(pnr_stanza_get(present, "path"), plan->want.storage.path)))
		return 0;
	return pnr_fail(err, EEXIST, PNR_E_ID_IN_USE,
			PNR_FMT("cannot add the storage '%s' to Proxmox VE", plan->id),
			"someone else has just added another storage with that ID",
			"choose another ID");
}

static void restore(struct settings *settings, const struct pnr_plan *plan)
{
	PNR_JSON_MEMBERS(property, plan->now.last_entry) {
		const char *value = pnr_json_string(plan->now.last_entry, property.key);
		const struct pnr_key *key = pnr_key_find(pnr_span_of(property.key));

		if (key && pnr_key_fits(key, pnr_plan_type(plan)) &&
		    (!pnr_equal(property.key, "path") ||
		     pnr_path_within(value, plan->want.storage.path)))
			set(settings, property.key, value);
	}
}

/* Returns what holds the values. */
static json_object *mirror(struct settings *settings, const struct pnr_plan *plan,
			   const struct pnr_stanza *present)
{
	PNR_AUTO(json) json_object *entry = json_object_new_object();

	/* An nfs: stanza, or the one that is restored, has some of these keys too. */
	for (size_t i = 0; present && i < present->count; i++)
		pnr_json_set_string(entry, present->items[i].key, present->items[i].value);

	json_object *changes =
		pnr_mirror_changes(present ? entry : plan->now.last_entry, &plan->want.cluster);

	PNR_JSON_MEMBERS(change, changes)
		set(settings, change.key, json_object_get_string(change.val));
	set(settings, "shared", "1");
	if (pnr_stanza_says(present, "mkdir", "0") && !pnr_stanza_get(present, "create-subdirs"))
		set(settings, "create-subdirs", "0");
	return changes;
}

/* Another node may have converted the storage since it was observed. */
static const char *type_for(const struct pnr_plan *plan, const struct pnr_stanza *present)
{
	return pnr_stanza_is_ours(present) && !pnr_plan_has(plan, PNR_FLAG_TYPE)
		       ? present->type
		       : pnr_plan_type(plan);
}

static int edit_own_stanza(const struct pnr_plan *plan, const struct pnr_config *config,
			   struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_storage *storage = &plan->want.storage;
	const struct pnr_stanza *present = pnr_config_find(config, storage->id);
	const char *guard = PNR_FMT(PNR_GUARD_LINK, storage->id);
	const char *type = type_for(plan, present);
	PNR_AUTO(text) struct pnr_text options = { 0 };
	PNR_AUTO(json) json_object *mirrored = NULL;
	struct settings settings = { 0 };
	int r = check_newcomer(plan, present, err);

	if (r < 0)
		return r;
	/* The types differ in their defaults, so a conversion spells these out. */
	if (!pnr_stanza_is(present, type)) {
		set(&settings, "path", present ? pnr_stanza_get(present, "path") : storage->path);
		set(&settings, "content",
		    present ? pnr_stanza_get(present, "content") : PNR_GUEST_DISKS);
	}
	if (!present && plan->want.kind == PNR_MANAGED)
		restore(&settings, plan);
	if (plan->want.kind == PNR_PVE_NFS) {
		format_pve_nfs_options(storage, &options);
		set(&settings, "server", storage->server);
		set(&settings, "export", storage->export);
		set(&settings, "options", pnr_text_string(&options));
		if (pnr_stanza_is_ours(present))
			set(&settings, "create-base-path", NULL);
	} else if (pnr_equal(type, PNR_PLUGIN_TYPE)) {
		mirrored = mirror(&settings, plan, present);
	} else if (!pnr_stanza_is_ours(present)) {
		set(&settings, "create-base-path", "0");
		set(&settings, "is_mountpoint", guard);
		if (!pnr_stanza_is(present, "dir") && (present || !plan->now.last_entry))
			set(&settings, "shared", "1");
	}
	if (pnr_storage_is_read_only(storage))
		set(&settings, "create-subdirs", "0");
	set_flags(&settings, plan->request);

	struct pnr_edit edit = { storage->id, type, settings.items, settings.count };

	return options.failed ? pnr_fail_memory(err) : pnr_config_edit(config, &edit, ret, err);
}

/* Where the storage's own stanza does not reach, add has not run, and the link is missing. */
static bool is_within_nodes(const struct pnr_plan *plan, const struct pnr_stanza *inner,
			    const struct pnr_stanza *own)
{
	PNR_EACH(member, &plan->node->members)
		if (pnr_stanza_applies_to(inner, member->name) &&
		    !pnr_stanza_applies_to(own, member->name))
			return false;
	return true;
}

const char *pnr_guard_for_inner(const struct pnr_plan *plan, const struct pnr_stanza *inner,
				const struct pnr_stanza *own, char buffer[PATH_MAX])
{
	const struct pnr_storage *storage = &plan->want.storage;

	if (plan->want.kind == PNR_PVE_NFS)
		return pnr_equal(pnr_stanza_guard_id(inner), storage->id) ? storage->path : NULL;
	if (!pnr_share_must_guard(plan->now.share, inner) || !is_within_nodes(plan, inner, own))
		return NULL;
	return pnr_format(buffer, PATH_MAX, PNR_GUARD_LINK, storage->id);
}

static int edit_inner_stanza(const struct pnr_plan *plan, const char *id, struct pnr_text *text,
			     struct pnr_error *err)
{
	PNR_AUTO(config) struct pnr_config config = { 0 };
	PNR_AUTO(text) struct pnr_text edited = { 0 };
	char buffer[PATH_MAX];
	int r = pnr_config_parse(text, plan->node->config.version, &config, err);
	struct pnr_setting guard = { "is_mountpoint" };

	if (r == 0 && pnr_config_find(&config, id))
		guard.value = pnr_guard_for_inner(plan, pnr_config_find(&config, id),
						  pnr_config_find(&config, plan->id), buffer);
	if (guard.value)
		r = pnr_config_edit(&config, &(struct pnr_edit){ id, "dir", &guard, 1 }, &edited,
				    err);
	if (guard.value && r == 0) {
		pnr_drop_text(text);
		*text = edited;
		edited = (struct pnr_text){ 0 };
	}
	return r;
}

/* A storage within the share would hang Proxmox VE in an outage, unless it has our guard too. */
static int edit_config(const struct pnr_plan *plan, const struct pnr_config *config,
		       struct pnr_text *ret, struct pnr_error *err)
{
	int r = edit_own_stanza(plan, config, ret, err);

	PNR_EACH(inner, &plan->now.share->dependents.storages)
		r = r ?: edit_inner_stanza(plan, (*inner)->id, ret, err);
	return r;
}

/* For guests that come to need a share without guest disks later, the keeper waits by itself. */
void pnr_resolve_boot_wait(struct pnr_plan *plan, const struct pnr_stanza *own)
{
	struct pnr_storage *storage = &plan->want.storage;
	const char *given = pnr_request_get(plan->request, PNR_FLAG_BOOT_WAIT);
	bool has_disks = pnr_share_holds(plan->now.share, own, PNR_GUEST_DISKS);
	bool is_new = (!plan->now.line || !plan->now.line->id || plan->now.line_is_left_over) &&
		      !plan->now.base.server[0];

	if (given && !pnr_equal(given, PNR_AUTOMATIC_BOOT_WAIT)) {
		storage->without_guest_disks = false;
	} else if (storage->without_guest_disks && has_disks &&
		   (plan->now.stanza || plan->want.registering ||
		    pnr_request_get(plan->request, PNR_FLAG_CONTENT))) {
		storage->without_guest_disks = false;
		storage->boot_wait = PNR_DEFAULT_BOOT_WAIT;
	} else if (is_new && !has_disks && storage->boot_wait == PNR_DEFAULT_BOOT_WAIT &&
		   !pnr_share_has_boot_guests(plan->node, plan->now.share) &&
		   !plan->want.kept_ordering[PNR_KEPT_FOR_MOUNT].length) {
		storage->without_guest_disks = true;
		storage->boot_wait = 0;
	}
}

int pnr_resolve_stanza(struct pnr_plan *plan)
{
	const struct pnr_config *config = &plan->node->config;

	pnr_drop_config(&plan->want.config);
	pnr_drop_text(&plan->want.config_text);
	pnr_drop_text(&plan->want.folders);

	int r = edit_config(plan, config, &plan->want.config_text, plan->err);

	if (r == 0)
		r = pnr_config_parse(&plan->want.config_text, config->version, &plan->want.config,
				     plan->err);
	if (r < 0)
		return r;
	plan->want.stanza = pnr_config_find(&plan->want.config, plan->id);
	pnr_stanza_folders(plan->want.stanza, plan->want.storage.path, &plan->want.folders);
	pnr_resolve_boot_wait(plan, plan->want.stanza);
	return 0;
}

bool pnr_stanza_changes(const struct pnr_plan *plan)
{
	return plan->want.registering &&
	       !pnr_text_equal(&plan->want.config_text, &plan->node->config_text);
}

/* The cluster's lock is held, so this must not touch the share. */
static int edit_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	struct pnr_plan *plan = data;
	PNR_AUTO(definition) struct pnr_definition definition = { 0 };

	/* A removal is noted before its stanza is dropped, for which it needs this lock. */
	if (!plan->ctx->offline &&
	    pnr_definition_read(plan->ctx, plan->id, &definition, NULL) == 0 &&
	    pnr_check_not_removed(plan, &definition, err) < 0)
		return -ENOENT;
	/* Another node has been quicker, and a generation that looked left over may be its. */
	if (plan->want.starts_data && pnr_stanza_is_ours(pnr_config_find(config, plan->id)))
		plan->now.generation = (struct pnr_generation){ 0 };
	return edit_config(plan, config, ret, err);
}

/*
 * A write can fail after it has taken effect, and another node can be quicker. Undoing the other
 * steps would then leave the node at odds with the cluster.
 */
static bool is_done(const struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text text = { 0 }, desired_config = { 0 };
	PNR_AUTO(config) struct pnr_config config = { 0 };

	if (pnr_config_load(plan->ctx, &text, &config, NULL) < 0)
		return false;
	if (plan->removing)
		return !pnr_config_find(&config, plan->id);
	return edit_config(plan, &config, &desired_config, NULL) == 0 &&
	       pnr_text_equal(&desired_config, &text);
}

static int update(struct pnr_plan *plan, pnr_config_change_fn *change)
{
	int r = pnr_config_update(plan->ctx, change, plan, plan->err);

	if (r >= 0)
		return 0;
	if (!PNR_ERROR_IS(plan->err, PNR_E_SYSTEM, PNR_E_NO_PMXCFS) || !is_done(plan))
		return r;
	pnr_plan_warn(plan, "storage.cfg has changed, but a write failed: %s", plan->err->cause);
	return 0;
}

static bool is_unmarked(const struct pnr_plan *plan)
{
	return !plan->ctx->offline && plan->want.kind == PNR_MANAGED &&
	       !pnr_plan_leaves_trial(plan) && !pnr_stanza_is_ours(plan->now.stanza) &&
	       !pnr_plan_is_read_only(plan);
}

/* Of two nodes that add at once, the first to publish a generation decides what the data is. */
static int write_stanza(struct pnr_plan *plan)
{
	int r = is_unmarked(plan) ? pnr_marker_make(plan) : 0;

	r = r ?: update(plan, edit_under_lock);
	plan->done.has_registered = r == 0;
	return r == 0 && is_unmarked(plan) ? pnr_plan_start_generation(plan) : r;
}

int pnr_prepare_for_stanza(struct pnr_plan *plan)
{
	plan->want.has_stanza = true;
	if (is_unmarked(plan))
		pnr_plan_step(plan, PNR_DO_MARK, pnr_marker_start, pnr_marker_undo,
			      "mark the share as the storage's data");
	return 0;
}

static void list_changed(const struct pnr_plan *plan, const char *id, struct pnr_text *before,
			 struct pnr_text *after)
{
	PNR_AUTO(text) struct pnr_text old = { 0 }, new = { 0 };

	pnr_config_stanza_text(&plan->node->config, id, &old);
	pnr_config_stanza_text(&plan->want.config, id, &new);
	if (pnr_text_equal(&old, &new))
		return;
	pnr_text_join(before, "\n", pnr_text_string(&old));
	pnr_text_join(after, "\n", pnr_text_string(&new));
}

int pnr_register(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };

	plan->want.has_stanza = plan->want.registering;
	if (!pnr_stanza_changes(plan))
		return 0;
	list_changed(plan, plan->id, &before, &after);
	PNR_EACH(inner, &plan->now.share->dependents.storages)
		list_changed(plan, (*inner)->id, &before, &after);
	pnr_step_diff(pnr_plan_step(plan, PNR_DO_STANZA, write_stanza, pnr_marker_undo, "%s",
				    plan->now.stanza ? "change the storage in Proxmox VE"
						     : "add the storage to Proxmox VE"),
		      PNR_CONFIG_PATH, &before, &after);
	return 0;
}

static int drop_under_lock(const struct pnr_config *config, void *data, struct pnr_text *ret,
			   struct pnr_error *err)
{
	const struct pnr_plan *plan = data;

	if (pnr_stanza_is_ours(pnr_config_find(config, plan->id)))
		return pnr_config_edit(config, &(struct pnr_edit){ .id = plan->id }, ret, err);
	pnr_text_append(ret, config->text->data, config->text->length);
	return 0;
}

/* Proxmox VE's own command also clears the storage's ACLs and pools. */
int pnr_unregister(struct pnr_plan *plan)
{
	if (!plan->now.stanza || plan->ctx->offline || access(PVESM, X_OK) < 0 ||
	    (pnr_stanza_is(plan->now.stanza, PNR_PLUGIN_TYPE) && access(PNR_PLUGIN_FILE, F_OK) < 0))
		return update(plan, drop_under_lock);

	int r = pnr_program_run(plan->ctx, (const char *[]){ PVESM, "remove", plan->id, NULL },
				pnr_deadline_in(PVESM_MS), plan->err);

	return r < 0 && is_done(plan) ? 0 : r;
}

void pnr_step_unregister(struct pnr_plan *plan)
{
	PNR_AUTO(text) struct pnr_text before = { 0 };

	pnr_config_stanza_text(&plan->node->config, plan->id, &before);
	pnr_step_diff(pnr_plan_step(plan, PNR_DO_STANZA, pnr_unregister, NULL,
				    "remove the storage from Proxmox VE"),
		      PNR_CONFIG_PATH, &before, &(struct pnr_text){ 0 });
}
