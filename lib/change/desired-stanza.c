/* The stanza that add wants. What the request leaves out stays as it is. */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "change/desired.h"
#include "cluster/mirror.h"
#include "fstab-gen/settings.h"
#include "node/live.h"
#include "node/stanza.h"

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
			PNR_FMT("cannot add the storage '%s' to Proxmox VE", plan->want.storage.id),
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
			   const struct pnr_config *config)
{
	const struct pnr_stanza *present = pnr_config_find(config, plan->want.storage.id);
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
	return pnr_stanza_is_ours(present) && !pnr_request_has(plan->request, PNR_FLAG_TYPE)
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
		mirrored = mirror(&settings, plan, config);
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
						  pnr_config_find(&config, plan->want.storage.id),
						  buffer);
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
int pnr_edit_stanza(const struct pnr_plan *plan, const struct pnr_config *config,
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
	bool is_new = (!plan->now.line || !plan->now.line->id) && !plan->now.base.server[0];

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

int pnr_resolve_stanza(struct pnr_plan *plan, struct pnr_error *err)
{
	const struct pnr_config *config = &plan->node->config;

	pnr_drop_config(&plan->want.config);
	pnr_drop_text(&plan->want.config_text);
	pnr_drop_text(&plan->want.folders);

	int r = pnr_edit_stanza(plan, config, &plan->want.config_text, err);

	if (r == 0)
		r = pnr_config_parse(&plan->want.config_text, config->version, &plan->want.config,
				     err);
	if (r < 0)
		return r;
	plan->want.stanza = pnr_config_find(&plan->want.config, plan->want.storage.id);
	pnr_stanza_folders(plan->want.stanza, plan->want.storage.path, &plan->want.folders);
	pnr_resolve_boot_wait(plan, plan->want.stanza);
	return 0;
}

bool pnr_stanza_changes(const struct pnr_plan *plan)
{
	return plan->want.registering &&
	       !pnr_text_equal(&plan->want.config_text, &plan->node->config_text);
}
