#include "pve-config/ha.h"

#include <ctype.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "pve-config/pmxcfs.h"
#include "pve-config/syntax.h"

#define FOLDER PNR_PMXCFS_FOLDER "/ha/"
#define RESOURCES FOLDER "resources.cfg"
#define LRM_STATUS PNR_PMXCFS_FOLDER "/nodes/%s/lrm_status"

json_object *pnr_ha_parse_sections(const struct pnr_text *text, bool has_typed_ids)
{
	json_object *sections = json_object_new_object(), *section = NULL;
	struct pnr_span key, value;

	for (struct pnr_line line = { 0 }; pnr_text_next_line(text, &line);) {
		struct pnr_span span = pnr_line_span(&line);

		if (pnr_is_comment(span))
			continue;
		if (pnr_split_header(span, &key, &value)) {
			char *type = PNR_SPAN_STRING(key);

			for (char *letter = type; *letter; letter++)
				*letter = (char)tolower((unsigned char)*letter);
			section = pnr_json_set(
				sections,
				has_typed_ids ? PNR_FMT("%s:%s", type, PNR_SPAN_STRING(value))
					      : PNR_SPAN_STRING(value),
				json_object_new_object());
			pnr_json_set_string(section, "type", type);
		} else if (pnr_split_property(span, &key, &value)) {
			pnr_json_set(section, PNR_SPAN_STRING(key),
				     json_object_new_string_len(value.start, (int)value.length));
		}
	}
	return sections;
}

static int read_file(const struct pnr_ctx *ctx, const char *path, json_object **ret,
		     struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	int r = pnr_pmxcfs_read(ctx, path, &text, err);

	if (r > 0 && pnr_equal(strrchr(path, '.'), ".cfg"))
		*ret = pnr_ha_parse_sections(&text, pnr_equal(path, RESOURCES));
	else if (r > 0)
		*ret = pnr_json_parse(&text);
	return MIN(r, 0);
}

int pnr_ha_read_resources(const struct pnr_ctx *ctx, struct pnr_ha *ret, struct pnr_error *err)
{
	return read_file(ctx, RESOURCES, &ret->resources, err);
}

int pnr_ha_read(const struct pnr_ctx *ctx, struct pnr_ha *ret, struct pnr_error *err)
{
	pnr_drop_ha(ret);

	/* First, because the master takes a command from there before it changes its status. */
	int r = pnr_pmxcfs_read(ctx, FOLDER "crm_commands", &ret->commands, err);

	r = r < 0 ? r : read_file(ctx, FOLDER "manager_status", &ret->manager, err);
	r = r ?: pnr_ha_read_resources(ctx, ret, err);
	r = r ?: read_file(ctx, FOLDER "rules.cfg", &ret->rules, err);
	r = r ?: read_file(ctx, FOLDER "groups.cfg", &ret->groups, err);
	ret->lrms = json_object_new_object();
	PNR_JSON_MEMBERS(node, pnr_json_get(ret->manager, "node_status")) {
		json_object *status = NULL;

		r = r ?: read_file(ctx, PNR_FMT(LRM_STATUS, node.key), &status, err);
		if (status)
			pnr_json_set(ret->lrms, node.key, status);
	}
	return r;
}

void pnr_drop_ha(struct pnr_ha *ha)
{
	json_object_put(ha->manager);
	json_object_put(ha->lrms);
	json_object_put(ha->resources);
	json_object_put(ha->rules);
	json_object_put(ha->groups);
	pnr_drop_text(&ha->commands);
	*ha = (struct pnr_ha){ 0 };
}

json_object *pnr_ha_service(const struct pnr_ha *ha, const char *sid)
{
	return pnr_json_get(pnr_json_get(ha->manager, "service_status"), sid);
}

bool pnr_ha_wants_started(const struct pnr_ha *ha, const char *sid)
{
	json_object *resource = pnr_json_get(ha->resources, sid);
	const char *state = pnr_json_string(resource, "state");

	return resource && (!*state || pnr_list_has("started,enabled", state));
}

bool pnr_ha_flag(json_object *section, const char *key, bool by_default)
{
	return pnr_json_get(section, key)
		       ? !pnr_list_has("0,no,off,false", pnr_json_string(section, key))
		       : by_default;
}
