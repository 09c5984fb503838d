#include "cluster/settings.h"

#include <strings.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "fstab-gen/options.h"
#include "pve-config/schema.h"

#define EACH_SETTING(setting, settings)                                                            \
	for (pnr_settings setting = 1; (setting) < PNR_ALL_SETTINGS; (setting) <<= 1)              \
		if ((setting) & (settings))

/* -1 for the source. */
static int row_of(pnr_settings settings)
{
	return ffs((int)settings) - 2;
}

const char *pnr_settings_name(pnr_settings settings)
{
	return row_of(settings) < 0 ? "source" : pnr_mount_settings[row_of(settings)].flag;
}

pnr_settings pnr_settings_named(const char *name)
{
	EACH_SETTING(setting, PNR_ALL_SETTINGS)
		if (pnr_equal(pnr_settings_name(setting), name))
			return setting;
	return 0;
}

/* @buffer must be empty. */
static const char *value_of(const struct pnr_storage *storage, pnr_settings setting,
			    struct pnr_text *buffer)
{
	if (setting == PNR_SETTING_SOURCE)
		pnr_text_printf(buffer, "%s", PNR_SOURCE(storage));
	else
		pnr_mount_setting_get(storage, row_of(setting), buffer);
	return pnr_text_string(buffer);
}

pnr_settings pnr_storage_diff(const struct pnr_storage *a, const struct pnr_storage *b)
{
	pnr_settings differing = 0;

	EACH_SETTING(setting, PNR_ALL_SETTINGS) {
		PNR_AUTO(text) struct pnr_text first = { 0 }, second = { 0 };

		if (!pnr_equal(value_of(a, setting, &first), value_of(b, setting, &second)))
			differing |= setting;
	}
	return differing;
}

pnr_settings pnr_storage_departures(const struct pnr_storage *have, const struct pnr_storage *want)
{
	pnr_settings differing = pnr_storage_diff(have, want);

	/* A definition that no node has tried leaves the version to the probe. */
	if (want->version == PNR_NFS_ANY)
		differing &= ~PNR_SETTING(NFS_VERSION);
	/* add raises an automatic boot wait when the storage gets guest disks. */
	if (want->without_guest_disks && have->boot_wait == PNR_DEFAULT_BOOT_WAIT)
		differing &= ~PNR_SETTING(BOOT_WAIT);
	return differing;
}

json_object *pnr_storage_describe(const struct pnr_storage *have, const struct pnr_storage *want)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	pnr_settings departures = pnr_storage_departures(have, want);

	EACH_SETTING(setting, departures) {
		PNR_AUTO(text) struct pnr_text had = { 0 }, wanted = { 0 };

		pnr_text_printf(&text, "%s%s is %s, not %s", text.length ? "; " : "",
				pnr_settings_name(setting),
				*value_of(have, setting, &had) ? had.data : "empty",
				*value_of(want, setting, &wanted) ? wanted.data : "empty");
	}
	return pnr_json_text(text.data);
}

static void put(json_object *json, const struct pnr_storage *storage, pnr_settings settings)
{
	EACH_SETTING(setting, settings) {
		PNR_AUTO(text) struct pnr_text value = { 0 };

		pnr_json_set_string(json, pnr_settings_name(setting),
				    value_of(storage, setting, &value));
	}
}

pnr_settings pnr_settings_needed(const struct pnr_storage *storage)
{
	static const struct pnr_storage defaults;

	return (PNR_ALL_SETTINGS & ~PNR_LATER_SETTINGS) | pnr_storage_diff(storage, &defaults);
}

json_object *pnr_settings_json(const struct pnr_storage *storage, pnr_settings settings)
{
	json_object *json = json_object_new_object();

	put(json, storage, settings == PNR_ALL_SETTINGS ? pnr_settings_needed(storage) : settings);
	return json;
}

/* Settings bear on each other, as the port does on the transport, so they are applied afresh. */
void pnr_storage_take(struct pnr_storage *storage, const struct pnr_storage *other,
		      pnr_settings settings)
{
	if (!settings)
		return;

	PNR_AUTO(json) json_object *json = pnr_settings_json(storage, PNR_ALL_SETTINGS);
	bool ignore_probe = storage->ignore_probe;

	put(json, other, settings);
	pnr_settings_read(json, storage->id, storage, NULL);
	storage->ignore_probe = ignore_probe;
}

static bool is_text(json_object *value)
{
	return json_object_is_type(value, json_type_string) &&
	       strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

static int collect_values(json_object *json, const char *values[PNR_SET_COUNT],
			  struct pnr_error *err)
{
	PNR_JSON_MEMBERS(member, json) {
		pnr_settings setting = pnr_settings_named(member.key);

		if (!setting || !is_text(member.val))
			return pnr_refuse(err, "a setting", member.key,
					  setting ? "its value is not a string"
						  : "there is no such setting",
					  "");
		if (setting != PNR_SETTING_SOURCE)
			values[row_of(setting)] = json_object_get_string(member.val);
	}
	return 0;
}

int pnr_settings_read(json_object *json, const char *id, struct pnr_storage *ret,
		      struct pnr_error *err)
{
	struct pnr_storage storage = { .boot_wait = PNR_DEFAULT_BOOT_WAIT };
	const char *values[PNR_SET_COUNT] = { 0 };
	int r = collect_values(json, values, err);

	r = r ?: pnr_storage_set_id(&storage, id, err);
	r = r ?: pnr_storage_set_source(&storage, pnr_json_string(json, "source"), err);
	r = r ?: pnr_storage_set_path(&storage, pnr_json_string(json, "path"), err);
	r = r ?: pnr_entry_apply(&storage, values, NULL, err);
	/* One connection needs no option in fstab. */
	if (storage.nconnect == 1)
		storage.nconnect = 0;
	if (r == 0)
		*ret = storage;
	return r;
}

/* The boot wait is not among them: with it, any user of the API could hold up every guest. */
static const struct pnr_mirrored mirrored[] = {
	{ "nfsrdma-nconnect", "nconnect", "1" },
	{ "nfsrdma-port", "port", "0" },
	{ "nfsrdma-spread", "spread", "0" },
	{ "nfsrdma-standby", "standby", "" },
	{ "nfsrdma-transport", "transport", "rdma" },
	{ "nfsrdma-version", "nfs-version", "default" },
	{ "options", "options", "" },
};

const struct pnr_mirrored *pnr_mirrored_find(const char *key)
{
	for (size_t i = 0; i < PNR_COUNT(mirrored); i++)
		if (pnr_equal(mirrored[i].key, key))
			return &mirrored[i];
	return NULL;
}

static const char *shown(json_object *entry, const struct pnr_mirrored *row)
{
	const char *value = pnr_json_string(entry, row->key);

	return *value ? value : row->usual;
}

static void compare(json_object *entry, const struct pnr_mirrored *row, const char *wanted,
		    json_object *changes)
{
	if (!pnr_equal(shown(entry, row), wanted))
		pnr_json_set_string(changes, row->key, pnr_equal(wanted, row->usual) ? "" : wanted);
}

json_object *pnr_mirror_changes(json_object *entry, const struct pnr_storage *mount)
{
	PNR_AUTO(json) json_object *changes = json_object_new_object();
	PNR_AUTO(json) json_object *values = pnr_settings_json(mount, PNR_ALL_SETTINGS);

	if (!changes || !mount->server[0])
		return NULL;
	compare(entry, &(struct pnr_mirrored){ "server", .usual = "" }, mount->server, changes);
	compare(entry, &(struct pnr_mirrored){ "export", .usual = "" }, mount->export, changes);
	for (size_t i = 0; i < PNR_COUNT(mirrored); i++) {
		json_object *value = pnr_json_get(values, mirrored[i].flag);

		compare(entry, &mirrored[i], json_object_get_string(value) ?: mirrored[i].usual,
			changes);
	}
	return json_object_object_length(changes) ? PNR_TAKE(changes) : NULL;
}

json_object *pnr_mirror_missing(json_object *entry, const struct pnr_storage *mount)
{
	PNR_AUTO(json) json_object *changes = entry ? pnr_mirror_changes(entry, mount) : NULL;
	json_object *missing = json_object_new_object();

	PNR_JSON_MEMBERS(change, changes)
		if (pnr_mirrored_find(change.key) && !pnr_json_get(entry, change.key))
			pnr_json_set(missing, change.key, json_object_get(change.val));
	return missing;
}

bool pnr_mirror_read(json_object *entry, const char *id, struct pnr_storage *ret)
{
	PNR_AUTO(json) json_object *settings = json_object_new_object();
	struct pnr_storage storage = { 0 };

	if (!pnr_equal(pnr_json_string(entry, "type"), PNR_PLUGIN_TYPE) ||
	    pnr_storage_set_server(&storage, pnr_json_string(entry, "server"), NULL) < 0 ||
	    !PNR_COPY(storage.export, pnr_json_string(entry, "export")))
		return false;
	pnr_json_set_string(settings, "source", PNR_SOURCE(&storage));
	pnr_json_set_string(settings, "path", pnr_json_string(entry, "path"));
	for (size_t i = 0; i < PNR_COUNT(mirrored); i++)
		if (*pnr_json_string(entry, mirrored[i].key))
			pnr_json_set_string(settings, mirrored[i].flag, shown(entry, &mirrored[i]));
	return pnr_settings_read(settings, id, ret, NULL) == 0;
}
