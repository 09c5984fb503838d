/* list and show: the storages as Proxmox VE understands them. */
#include "base/array.h"
#include "base/escape.h"
#include "cmd/stanza/stanza.h"

static json_object *describe(const struct pnr_stanza *stanza)
{
	json_object *storage = json_object_new_object();

	pnr_json_set_string(storage, "id", stanza->id);
	pnr_json_set_string(storage, "type", stanza->type);
	pnr_json_set(storage, "line", stanza->line ? json_object_new_int64(stanza->line) : NULL);
	pnr_json_set_bool(storage, "broken", stanza->broken);

	json_object *properties = pnr_json_set(storage, "properties", json_object_new_object());

	PNR_EACH(property, stanza) {
		char key[256];

		if (!stanza->broken)
			pnr_json_set_string(properties, pnr_escape(key, sizeof(key), property->key),
					    property->value);
	}
	return storage;
}

static void add_row(struct cli_table *table, json_object *storage)
{
	json_object *properties = pnr_json_get(storage, "properties");
	bool disabled = pnr_equal(pnr_json_string(properties, "disable"), "1");
	bool shared = pnr_equal(pnr_json_string(properties, "shared"), "1");

	cli_table_cell(table, CLI_PLAIN, pnr_json_string(storage, "id"));
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(storage, "type"));
	if (pnr_json_bool(storage, "broken"))
		cli_table_cell(table, CLI_RED, "broken");
	else
		cli_table_cell(table, CLI_PLAIN, disabled ? "disabled" : "enabled");
	cli_table_cell(table, CLI_PLAIN, shared ? "yes" : "no");
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(properties, "path"));
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(properties, "content"));
	cli_table_cell(table, CLI_PLAIN, pnr_json_string(properties, "nodes"));
}

static void print_list(json_object *result)
{
	struct cli_table table = { 0 };

	cli_table_heading(&table, "ID,TYPE,STATE,SHARED,PATH,CONTENT,NODES");
	PNR_JSON_EACH(storage, pnr_json_get(result, "storages"))
		add_row(&table, storage);
	cli_table_finish(&table);
}

static int run_list(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(target) struct target target = { 0 };

	if (target_load(call, false, &target, err) < 0)
		return -EINVAL;
	*ret = json_object_new_object();

	json_object *storages = pnr_json_set(*ret, "storages", json_object_new_array());

	PNR_EACH(stanza, &target.config)
		pnr_json_append(storages, describe(stanza));
	warn_if_misread(call, &target.config, *ret);
	return cli_print(call, *ret, print_list);
}

static void print_storage(json_object *result)
{
	printf("%s: %s\n", pnr_json_string(result, "type"), pnr_json_string(result, "id"));
	PNR_JSON_MEMBERS(property, pnr_json_get(result, "properties"))
		printf("\t%s %s\n", property.key, json_object_get_string(property.val));
}

static int run_show(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(target) struct target target = { 0 };
	const char *id = call->arguments[0], *what = PNR_FMT("cannot show '%s'", id);

	if (target_load(call, false, &target, err) < 0)
		return -EINVAL;

	const struct pnr_stanza *stanza = pnr_config_find(&target.config, id);

	*ret = stanza ? describe(stanza) : json_object_new_object();
	warn_if_misread(call, &target.config, *ret);
	if (stanza && !stanza->broken)
		return cli_print(call, *ret, print_storage);
	if (stanza)
		pnr_error_set(err, PNR_E_BROKEN, what, "its stanza is broken",
			      "see 'pve-nfs-rdma-stanza check'");
	else
		pnr_error_set(err, PNR_E_NO_STORAGE, what,
			      PNR_FMT("Proxmox VE sees no such storage%s",
				      PNR_IS_IT(pnr_config_similar(&target.config, id))),
			      "see 'pve-nfs-rdma-stanza list'");
	return cli_fail(call, *ret, err);
}

static const struct cli_option options[] = { TARGET_OPTIONS, { 0 } };

const struct cli_command cmd_list = {
	.name = "list",
	.summary = "List the storages that Proxmox VE sees",
	.options = options,
	.example = "--json",
	.run = run_list,
};

const struct cli_command cmd_show = {
	.name = "show",
	.arguments = "ID",
	.summary = "Show the values that Proxmox VE uses for a storage",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast",
	.run = run_show,
};
