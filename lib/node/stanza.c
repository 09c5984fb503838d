#include "node/stanza.h"

#include "base/path.h"
#include "fstab-gen/entry.h"
#include "pve-config/schema.h"

bool pnr_stanza_is(const struct pnr_stanza *stanza, const char *type)
{
	return stanza && !stanza->broken && pnr_equal(stanza->type, type);
}

bool pnr_stanza_is_directory(const struct pnr_stanza *stanza)
{
	return stanza && !stanza->broken && pnr_type_is_directory(stanza->type);
}

bool pnr_stanza_says(const struct pnr_stanza *stanza, const char *key, const char *value)
{
	return stanza && pnr_equal(pnr_stanza_get(stanza, key), value);
}

const char *pnr_stanza_guard_id(const struct pnr_stanza *stanza)
{
	return pnr_after(pnr_stanza_get(stanza, "is_mountpoint") ?: "", PNR_GUARD_FOLDER "/");
}

bool pnr_stanza_is_ours(const struct pnr_stanza *stanza)
{
	return pnr_stanza_is_directory(stanza) &&
	       pnr_equal(pnr_stanza_guard_id(stanza), stanza->id);
}

bool pnr_stanza_holds(const struct pnr_stanza *stanza, const char *types)
{
	char *rest = PNR_FMT("%s", types), *type;

	while (stanza && (type = strsep(&rest, ",")))
		if (pnr_content_allows(pnr_stanza_get(stanza, "content"), type))
			return true;
	return false;
}

bool pnr_stanza_applies_to(const struct pnr_stanza *stanza, const char *name)
{
	const char *nodes = stanza ? pnr_stanza_get(stanza, "nodes") : NULL;

	return !nodes || !*name || pnr_list_has(nodes, name);
}

bool pnr_stanza_is_used_on(const struct pnr_stanza *stanza, const char *name)
{
	return stanza && !stanza->broken && !pnr_stanza_says(stanza, "disable", "1") &&
	       pnr_stanza_applies_to(stanza, name);
}

static void join_folder(const struct pnr_stanza *stanza, const char *base, const char *type,
			struct pnr_text *ret)
{
	char folder[512];

	pnr_content_folder(type, pnr_stanza_get(stanza, "content-dirs"), folder, sizeof(folder));

	const char *relative = *base ? PNR_FMT("%s/%s", base + 1, folder) : folder;

	if (*folder && !pnr_list_has(ret->data, relative))
		pnr_text_join(ret, ",", relative);
}

void pnr_stanza_folders(const struct pnr_stanza *stanza, const char *mount_point,
			struct pnr_text *ret)
{
	const char *path = stanza ? pnr_stanza_get(stanza, "path") : NULL;
	const char *content = stanza ? pnr_stanza_get(stanza, "content") : NULL;

	if (!path || !content || !pnr_path_within(path, mount_point))
		return;

	const char *base = path + strlen(mount_point);

	for (char *rest = PNR_FMT("%s", content), *type; (type = strsep(&rest, ","));)
		if (!pnr_equal(type, "none"))
			join_folder(stanza, base, type, ret);
	/* Containers bring the backups' folder with them. */
	if (pnr_content_allows(content, "rootdir"))
		join_folder(stanza, base, "backup", ret);
}

struct pnr_fstab_entry pnr_stanza_entry(const struct pnr_stanza *stanza,
					char source[PNR_SOURCE_SIZE])
{
	struct pnr_storage storage = { 0 };
	const char *server = pnr_stanza_get(stanza, "server");

	if (pnr_storage_set_server(&storage, server, NULL) < 0)
		PNR_COPY(storage.server, server);
	PNR_COPY(storage.export, pnr_stanza_get(stanza, "export"));
	return (struct pnr_fstab_entry){
		.source = pnr_storage_source(&storage, source),
		.type = stanza->type,
		.path = (char *)pnr_stanza_get(stanza, "path"),
		.options = (char *)(pnr_stanza_get(stanza, "options") ?: ""),
		.nfs = true,
	};
}
