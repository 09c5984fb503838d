#include "cluster/mirror.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/settings.h"
#include "pve-config/schema.h"

/* The boot wait is not among them: with it, any user of the API could hold up every guest. */
static const struct pnr_mirrored rows[] = {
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
	for (size_t i = 0; i < PNR_COUNT(rows); i++)
		if (pnr_equal(rows[i].key, key))
			return &rows[i];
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
	for (size_t i = 0; i < PNR_COUNT(rows); i++) {
		json_object *value = pnr_json_get(values, rows[i].flag);

		compare(entry, &rows[i], json_object_get_string(value) ?: rows[i].usual, changes);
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
	for (size_t i = 0; i < PNR_COUNT(rows); i++)
		if (*pnr_json_string(entry, rows[i].key))
			pnr_json_set_string(settings, rows[i].flag, shown(entry, &rows[i]));
	return pnr_settings_read(settings, id, ret, NULL) == 0;
}
