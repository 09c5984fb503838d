#include "hooks/plugin/keys.h"

#include <strings.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/path.h"
#include "cluster/mirror.h"
#include "pve-config/edit.h"
#include "pve-config/schema.h"

#define MOUNT_POINTS "/mnt"
#define AS_ROOT "leave it out, or run 'pve-nfs-rdma add' with '--type " PNR_PLUGIN_TYPE "' as root"

int keys_read(char *const words[], json_object *keys, struct pnr_error *err)
{
	for (; *words; words++) {
		const char *value = strchr(*words, '=');

		if (!value || !pnr_is_printable(*words))
			return pnr_refuse(err, "a setting", *words,
					  "it is not KEY=VALUE in UTF-8 without control characters",
					  "give plain text on one line");
		pnr_json_set(keys, PNR_FMT("%.*s", (int)(value - *words), *words),
			     json_object_new_string(value + 1));
	}
	return 0;
}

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

int keys_apply(json_object *keys, pnr_pve_version version, struct pnr_request *request,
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
