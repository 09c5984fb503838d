#include "cluster/settings.h"

#include "base/cleanup.h"
#include "fstab-gen/options.h"

json_object *pnr_settings_of(const struct pnr_storage *storage)
{
	json_object *settings = json_object_new_object();

	pnr_json_set_string(settings, "source", PNR_SOURCE(storage));
	for (size_t i = 0; i < PNR_SET_COUNT; i++) {
		PNR_AUTO(text) struct pnr_text value = { 0 };

		pnr_mount_settings[i].get(storage, &value);
		pnr_json_set_string(settings, pnr_mount_settings[i].flag, pnr_text_string(&value));
	}
	return settings;
}

static bool is_text(json_object *value)
{
	return json_object_is_type(value, json_type_string) &&
	       strlen(json_object_get_string(value)) == (size_t)json_object_get_string_len(value);
}

static int collect_values(json_object *settings, const char *values[PNR_SET_COUNT],
			  struct pnr_error *err)
{
	PNR_JSON_MEMBERS(member, settings) {
		size_t i = 0;

		while (i < PNR_SET_COUNT && !pnr_equal(member.key, pnr_mount_settings[i].flag))
			i++;
		if (i == PNR_SET_COUNT && !pnr_equal(member.key, "source"))
			return pnr_refuse(err, "a setting", member.key, "there is no such setting",
					  "");
		if (!is_text(member.val))
			return pnr_refuse(err, "a setting", member.key, "its value is not a string",
					  "");
		if (i < PNR_SET_COUNT)
			values[i] = json_object_get_string(member.val);
	}
	return 0;
}

int pnr_settings_read(json_object *settings, const char *id, struct pnr_storage *ret,
		      struct pnr_error *err)
{
	struct pnr_storage storage = { .boot_wait = PNR_DEFAULT_BOOT_WAIT };
	const char *values[PNR_SET_COUNT] = { 0 };
	int r = collect_values(settings, values, err);

	r = r ?: pnr_storage_set_id(&storage, id, err);
	r = r ?: pnr_storage_set_source(&storage, pnr_json_string(settings, "source"), err);
	r = r ?: pnr_storage_set_path(&storage, pnr_json_string(settings, "path"), err);
	r = r ?: pnr_entry_apply(&storage, values, NULL, err);
	/* One connection needs no option in fstab. */
	if (storage.nconnect == 1)
		storage.nconnect = 0;
	if (r == 0)
		*ret = storage;
	return r;
}

static bool agrees(const char *key, const char *have, const char *want)
{
	/* A definition that no node has tried leaves the version to the probe. */
	if (pnr_equal(key, "nfs-version") && pnr_equal(want, "default"))
		return true;
	/* add raises an automatic boot wait when the storage gets guest disks. */
	return pnr_equal(have, want) ||
	       (pnr_equal(key, "boot-wait") && pnr_equal(want, PNR_AUTOMATIC_BOOT_WAIT) &&
		pnr_equal(have, PNR_STRINGIFY(PNR_DEFAULT_BOOT_WAIT)));
}

json_object *pnr_settings_differing(json_object *have, json_object *want)
{
	json_object *differing = NULL;

	PNR_JSON_MEMBERS(member, have) {
		if (agrees(member.key, pnr_json_string(have, member.key),
			   pnr_json_string(want, member.key)))
			continue;
		differing = differing ?: json_object_new_object();
		pnr_json_set(differing, member.key, json_object_get(member.val));
	}
	return differing;
}

static const char *shown(json_object *settings, const char *key)
{
	const char *value = pnr_json_string(settings, key);

	return *value ? value : "empty";
}

json_object *pnr_settings_describe(json_object *have, json_object *want)
{
	PNR_AUTO(json) json_object *differing = pnr_settings_differing(have, want);
	PNR_AUTO(text) struct pnr_text text = { 0 };

	PNR_JSON_MEMBERS(member, differing)
		pnr_text_printf(&text, "%s%s is %s, not %s", text.length ? "; " : "", member.key,
				shown(have, member.key), shown(want, member.key));
	return pnr_json_text(text.data);
}
