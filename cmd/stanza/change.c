/* set and remove. */
#include "base/array.h"
#include "base/storage.h"
#include "cmd/stanza/stanza.h"
#include "pve-config/members.h"
#include "pve-config/schema.h"

struct request {
	struct pnr_edit edit; /* without a type, the stanza keeps its own */
	bool remove;
	json_object *result;
};

static int record(const struct pnr_config *config, const char *id, const char *key,
		  json_object *result)
{
	PNR_AUTO(text) struct pnr_text stanza = { 0 };

	pnr_config_stanza_text(config, id, &stanza);
	pnr_json_set_lines(result, key, pnr_text_string(&stanza));
	return stanza.failed ? -ENOMEM : 0;
}

/* Saying "unchanged" of a plugin's storage would claim that it is not there. */
static int refuse_foreign(const struct pnr_config *config, const char *id, struct pnr_error *err)
{
	PNR_EACH(stanza, &config->foreign)
		if (pnr_equal(stanza->id, id))
			return pnr_fail(
				err, ENOTSUP, PNR_E_UNKNOWN_TYPE, PNR_FMT("cannot remove '%s'", id),
				PNR_FMT("line %u is not a storage type of Proxmox VE itself",
					stanza->line),
				"use 'pvesm remove' on a node with its plugin, or an editor");
	return 0;
}

static int change(const struct pnr_config *config, void *data, struct pnr_text *ret,
		  struct pnr_error *err)
{
	const struct request *request = data;
	const struct pnr_stanza *old = pnr_config_find(config, request->edit.id);
	PNR_AUTO(config) struct pnr_config after = { 0 };
	struct pnr_edit edit = request->edit;

	if (!request->remove && !edit.type)
		edit.type = old ? old->type : "dir";
	if (pnr_equal(old ? old->type : NULL, PNR_PLUGIN_TYPE) !=
	    pnr_equal(edit.type, PNR_PLUGIN_TYPE))
		return pnr_fail(err, ENOTSUP, PNR_E_UNKNOWN_TYPE,
				PNR_FMT("cannot change '%s'", edit.id),
				"a stanza of the type " PNR_PLUGIN_TYPE
				" comes and goes with the cluster's definition",
				"use 'pve-nfs-rdma add', 'set --type' or 'remove'");
	if (request->remove && !old && refuse_foreign(config, edit.id, err) < 0)
		return -ENOTSUP;

	int r = pnr_config_edit(config, &edit, ret, err);

	if (r == 0)
		r = pnr_edit_check_fixed(config, &edit, err);
	if (r == 0)
		r = pnr_config_parse(ret, config->version, &after, err);
	if (r < 0)
		return r;
	if (record(config, edit.id, "before", request->result) < 0 ||
	    record(&after, edit.id, "after", request->result) < 0)
		return pnr_fail_memory(err);
	return 0;
}

static void print_lines(char mark, const char *lines)
{
	for (size_t length; *lines; lines += length + (lines[length] == '\n')) {
		length = strcspn(lines, "\n");
		printf("%c%.*s\n", mark, (int)length, lines);
	}
}

static void print_change(json_object *result)
{
	const char *id = pnr_json_string(result, "id");

	if (!pnr_json_bool(result, "changed")) {
		printf("%s: unchanged\n", id);
		return;
	}
	print_lines('-', pnr_json_string(result, "before"));
	print_lines('+', pnr_json_string(result, "after"));
	printf("%s: %s\n", id, pnr_json_bool(result, "dry_run") ? "would change" : "changed");
}

static int apply(const struct cli_call *call, struct request request, json_object **ret,
		 struct pnr_error *err)
{
	json_object *result = *ret = request.result = json_object_new_object();
	PNR_AUTO(target) struct target target = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	bool dry_run = cli_value(call, "dry-run");

	pnr_json_set_string(result, "id", request.edit.id);
	if (target_load(call, !request.remove, &target, err) < 0 ||
	    change(&target.config, &request, &text, err) < 0)
		return -EINVAL;

	/* What changes nothing needs neither the lock nor quorum. */
	int changed = !pnr_text_equal(&target.text, &text);

	if (changed && !dry_run)
		changed = target_update(call, &target, change, &request, err);
	if (changed < 0 || pnr_config_parse(&text, target.config.version, &target.config, err) < 0)
		return -EINVAL;
	pnr_json_set_bool(result, "changed", changed);
	pnr_json_set_bool(result, "dry_run", dry_run);
	warn_if_misread(call, &target.config, result);
	return cli_print(call, result, print_change);
}

static const char *nodes_meant(const struct cli_call *call, const char *typed)
{
	PNR_AUTO(members) struct pnr_members members = { 0 };

	if (!cli_value(call, "file") && !*pnr_nodes_meant(&members, typed))
		pnr_members_read(call->ctx, &members, NULL);
	return pnr_nodes_meant(&members, typed);
}

static int run_set(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	struct pnr_setting settings[2 * CLI_MAX_GIVEN];
	struct pnr_edit edit = { call->arguments[0], cli_value(call, "type"), settings };

	for (unsigned i = 0; i < call->given_count; i++)
		if (pnr_equal(call->given[i].name, "delete"))
			settings[edit.count++] = (struct pnr_setting){ call->given[i].value, NULL };
	for (unsigned i = 1; i < call->argument_count; i++) {
		char *equals = strchr(call->arguments[i], '=');

		if (!equals)
			return cli_usage_error(call,
					       PNR_FMT("'%s' does not have the form KEY=VALUE",
						       call->arguments[i]),
					       err);
		*equals = '\0';

		struct pnr_setting setting = { call->arguments[i], equals + 1 };

		if (pnr_equal(setting.key, "nodes"))
			setting.value = nodes_meant(call, setting.value);
		if (pnr_equal(setting.key, "server") &&
		    pnr_server_check_typed(setting.value, err) < 0)
			return -EINVAL;
		settings[edit.count++] = setting;
	}
	return apply(call, (struct request){ edit }, ret, err);
}

static int run_remove(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	if (pnr_equal(call->arguments[0], "local"))
		return cli_usage_error(call, "'local' always exists; it can only be disabled", err);
	return apply(call, (struct request){ { call->arguments[0] }, .remove = true }, ret, err);
}

const struct cli_command cmd_set = {
	.name = "set",
	.arguments = "ID [KEY=VALUE...]",
	.summary = "Add a dir or nfs stanza, or change keys of one",
	.details = "Keys that are not named stay as they are. Nothing is mounted or activated.",
	.options =
		(const struct cli_option[]){
			{ "type", "dir|nfs",
			  "the type of a new stanza (dir), or one to convert to" },
			{ "delete", "KEY", "delete this key; may be repeated", .repeats = true },
			{ "dry-run", NULL, "show the change, and write nothing" },
			TARGET_OPTIONS,
			{ 0 },
		},
	.min_arguments = 1,
	.max_arguments = CLI_MAX_GIVEN,
	.example = "fast content=images,iso",
	.run = run_set,
};

const struct cli_command cmd_remove = {
	.name = "remove",
	.arguments = "ID",
	.summary = "Remove a stanza, even a broken one",
	.details = "Guests, permissions and pools that refer to it are not checked.",
	.options =
		(const struct cli_option[]){
			{ "dry-run", NULL, "show the change, and write nothing" },
			TARGET_OPTIONS,
			{ 0 },
		},
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast --dry-run",
	.run = run_remove,
};
