/* Checks a setting that someone typed, as Proxmox VE would. */
#include "base/cleanup.h"
#include "base/escape.h"
#include "base/path.h"
#include "pve-config/edit.h"
#include "pve-config/schema.h"

#define VERSION_TEXT(version)                                                                      \
	PNR_FMT("%u.%u.%u", (version) / 1000000, (version) / 1000 % 1000, (version) % 1000)

static int refuse(const struct pnr_setting *setting, const char *cause, const char *remedy,
		  struct pnr_error *err)
{
	return pnr_fail(err, EINVAL, PNR_E_USAGE,
			setting->value ? PNR_FMT("cannot use '%.120s' for %.40s", setting->value,
						 setting->key)
				       : PNR_FMT("cannot delete the key '%.40s'", setting->key),
			cause, remedy);
}

static int refuse_key(const char *type, const struct pnr_setting *setting, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };

	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		if (pnr_key_fits(&pnr_keys[i], type) && !pnr_keys[i].until)
			pnr_text_join(&names, ", ", pnr_keys[i].name);
	return refuse(setting, PNR_FMT("Proxmox VE has no such key for the type %s", type),
		      PNR_FMT("the keys are %s", pnr_text_string(&names)), err);
}

static int refuse_as_new(const char *subject, pnr_pve_version since, pnr_pve_version version,
			 struct pnr_error *err)
{
	return pnr_fail(err, ENOTSUP, PNR_E_PVE_TOO_OLD, PNR_FMT("cannot use %s", subject),
			PNR_FMT("it needs libpve-storage-perl %s, and %s would ignore and then "
				"erase it",
				VERSION_TEXT(since), VERSION_TEXT(version)),
			"leave it out, or upgrade every node first");
}

/* What PVE's parser lets through, but its types cannot work with. NULL if there is nothing. */
static const char *objection(const char *type, const struct pnr_key *key, const char *value)
{
	bool dir = pnr_type_is_directory(type);

	if (!value[0] || (key->format == PNR_VALUE_PATH && pnr_equal(value, "/")))
		return key->expected;
	if (dir && pnr_equal(key->name, "path") && !pnr_dir_path_is_valid(value))
		return "an absolute path of letters, digits, '-', '_', '.' and '@'";
	if (key->format == PNR_VALUE_CONTENT && pnr_list_has(value, "none") &&
	    (!dir || strchr(value, ',')))
		return key->expected;
	if (!dir && pnr_equal(key->name, "format") && pnr_equal(value, "subvol"))
		return key->expected;
	if (pnr_equal(type, PNR_PLUGIN_TYPE) && pnr_equal(key->name, "shared") && *value == '0')
		return "1, as the type " PNR_PLUGIN_TYPE " is always shared";
	if (pnr_equal(key->name, "maxfiles") && value[0] == '-')
		return key->expected;
	return NULL;
}

static int understand_value(const char *type, const struct pnr_key *key,
			    const struct pnr_setting *setting, struct pnr_text *ret,
			    struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text spelled = { 0 };
	const char *expected = key->expected;

	pnr_value_respell(key, setting->value, &spelled);
	if (!pnr_is_printable(pnr_text_string(&spelled)))
		return refuse(setting, "it holds a control character, or is not UTF-8",
			      PNR_FMT("give it %s", expected), err);
	if (spelled.length && pnr_value_read(key, spelled.data, PNR_PVE_NEWEST, ret)) {
		if (key->format == PNR_VALUE_PATH && ret->data) {
			pnr_path_tidy(ret->data);
			ret->length = strlen(ret->data);
		}
		expected = objection(type, key, pnr_text_string(ret));
	}
	if (spelled.failed || ret->failed)
		return pnr_fail_memory(err);
	if (expected)
		return refuse(setting, "Proxmox VE would refuse it",
			      PNR_FMT("give it %s", expected), err);
	return 0;
}

int pnr_setting_read(const char *type, const struct pnr_setting *setting, pnr_pve_version version,
		     struct pnr_text *ret, struct pnr_error *err)
{
	const struct pnr_key *key = pnr_key_find(pnr_span_of(setting->key));
	pnr_pve_version since;

	pnr_drop_text(ret);
	if (!key || !pnr_key_fits(key, type))
		return refuse_key(type, setting, err);
	if (!setting->value || !setting->value[0])
		return 0;
	if (version < key->since)
		return refuse_as_new(key->name, key->since, version, err);
	if (!pnr_key_exists_in(key, version))
		return refuse_key(type, setting, err);

	int r = understand_value(type, key, setting, ret, err);
	bool has_types = key->format == PNR_VALUE_CONTENT || key->format == PNR_VALUE_FOLDERS;
	const char *too_new = r == 0 && has_types
				      ? pnr_content_too_new(pnr_text_string(ret), version, &since)
				      : NULL;

	return too_new ? refuse_as_new(PNR_FMT("the content type %s", too_new), since, version, err)
		       : r;
}

int pnr_setting_check(const char *type, const struct pnr_setting *setting, pnr_pve_version version,
		      struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text value = { 0 };

	return pnr_setting_read(type, setting, version, &value, err);
}
