/* pve-nfs-rdma-stanza: storage.cfg alone, as Proxmox VE understands it. */
#include "base/array.h"
#include "base/escape.h"
#include "base/path.h"
#include "base/storage.h"
#include "cmd/cli/cli.h"
#include "pve-config/file.h"
#include "pve-config/members.h"
#include "pve-config/pmxcfs.h"
#include "pve-config/schema.h"

/* More than anyone reads, and it keeps the report on a file of another kind small. */
#define LISTED_MAX 1000

// clang-format off
#define TARGET_OPTIONS \
	{ "file", "FILE", "work on this file, not on " PNR_CONFIG_PATH }, \
	{ "root", "DIR", "work on the storage.cfg under this directory" }, \
	{ "pve-version", "VERSION", "assume this libpve-storage-perl, such as 8.3.8" }
// clang-format on

/* The storage.cfg that a command works on. Start from { 0 }. */
struct target {
	char file[PATH_MAX]; /* "" for the node's own */
	struct pnr_text text;
	struct pnr_config config;
};

struct request {
	struct pnr_edit edit; /* without a type, the stanza keeps its own */
	bool remove;
	json_object *result;
};

static int resolve(const struct pnr_ctx *ctx, const void *path, struct pnr_text *ret)
{
	char resolved[PATH_MAX];

	(void)ctx;
	if (!realpath(path, resolved))
		return -errno;
	pnr_text_printf(ret, "%s", resolved);
	return 0;
}

/* The file may lie in /etc/pve, under any name. */
static int resolve_given(const struct pnr_ctx *ctx, const char *given, bool may_create,
			 char file[PATH_MAX], struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { PNR_FMT("cannot read %s", given), resolve, given };
	PNR_AUTO(text) struct pnr_text resolved = { 0 };
	int r = 0;

	/* A pipe has no path that could be resolved. */
	if (pnr_path_is_descriptor(given))
		resolve(ctx, given, &resolved);
	else
		r = pnr_pmxcfs_run(ctx, call, &resolved, err);
	pnr_copy(file, PATH_MAX, resolved.length ? resolved.data : given);
	return r == -ENOENT && may_create && given[0] ? 0 : r;
}

static int locate(const struct cli_call *call, bool may_create, char file[PATH_MAX],
		  struct pnr_error *err)
{
	const char *given = cli_value(call, "file");

	if (given && cli_value(call, "root"))
		return pnr_fail(err, EINVAL, PNR_E_USAGE, "cannot use both --file and --root",
				"each names the file to work on", "leave one out");

	int r = given ? resolve_given(call->ctx, given, may_create, file, err) : 0;

	if (r < 0)
		return r;
	/* However it is named, the node's own file needs the cluster lock. */
	if (pnr_equal(file, PNR_CONFIG_PATH))
		file[0] = '\0';
	return file[0] ? 0 : pnr_pmxcfs_state(call->ctx, &(struct pnr_pmxcfs){ 0 }, err);
}

/* With @may_create, a --file that does not exist yet is empty. */
static int target_load(const struct cli_call *call, bool may_create, struct target *target,
		       struct pnr_error *err)
{
	const char *given = cli_value(call, "pve-version");
	pnr_pve_version version = 0;

	if (given && !pnr_pve_version_parse(given, &version))
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%s' for --pve-version", given),
				"it is not a version", "write it like 8.3.8");

	int r = locate(call, may_create, target->file, err);

	if (r < 0)
		return r;
	if (target->file[0])
		return pnr_config_load_file(call->ctx, target->file,
					    given ? version : pnr_pve_installed(call->ctx),
					    &target->text, &target->config, err);
	r = pnr_config_load(call->ctx, &target->text, &target->config, err);
	return r == 0 && given ? pnr_config_parse(&target->text, version, &target->config, err) : r;
}

static void pnr_drop_target(struct target *target)
{
	pnr_drop_config(&target->config);
	pnr_drop_text(&target->text);
}

/* Logs the first thing that PVE would seriously misread, and lists it in @result's "warnings". */
static void warn_if_misread(const struct cli_call *call, const struct pnr_config *config,
			    json_object *result)
{
	json_object *warnings = pnr_json_set(result, "warnings", json_object_new_array());
	struct pnr_error found;

	if (pnr_config_check(config, &found) == 0)
		return;

	const char *warning = PNR_FMT("%s: %s; %s", found.what, found.cause, found.remedy);

	pnr_log(call->ctx, LOG_WARNING, "%s", warning);
	pnr_json_append(warnings, pnr_json_text(warning));
}

static json_object *describe(const struct pnr_stanza *stanza)
{
	json_object *storage = json_object_new_object();

	pnr_json_set_string(storage, "id", stanza->id);
	pnr_json_set_string(storage, "type", stanza->type);
	pnr_json_set(storage, "line", stanza->line ? json_object_new_int64(stanza->line) : NULL);
	pnr_json_set_bool(storage, "broken", stanza->broken);

	json_object *properties = pnr_json_set(storage, "properties", json_object_new_object());
	char key[256];

	PNR_EACH(property, stanza)
		if (!stanza->broken)
			pnr_json_set_string(properties, pnr_escape(key, sizeof(key), property->key),
					    property->value);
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

static const struct cli_command cmd_list = {
	.name = "list",
	.summary = "List the storages that Proxmox VE sees",
	.options = options,
	.example = "--json",
	.run = run_list,
};

static const struct cli_command cmd_show = {
	.name = "show",
	.arguments = "ID",
	.summary = "Show the values that Proxmox VE uses for a storage",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "fast",
	.run = run_show,
};

static void print_problems(json_object *result)
{
	json_object *problems = pnr_json_get(result, "problems");

	PNR_JSON_EACH(problem, problems) {
		const char *severity = pnr_json_string(problem, "severity");

		printf("line %lld: ", (long long)pnr_json_int(problem, "line"));
		cli_print_coloured(stdout, pnr_equal(severity, "error") ? CLI_RED : CLI_YELLOW,
				   severity);
		printf(": %s\n  fix: %s\n", pnr_json_string(problem, "cause"),
		       pnr_json_string(problem, "remedy"));
	}
	if (pnr_json_int(result, "unlisted"))
		printf("and %lld more\n", (long long)pnr_json_int(result, "unlisted"));
	if (!pnr_json_length(problems))
		puts("Proxmox VE reads every line as it is written.");
}

static json_object *describe_problem(const struct pnr_problem *problem, const struct pnr_text *text)
{
	json_object *described = json_object_new_object();
	struct pnr_error found;

	pnr_problem_describe(problem, text, &found);
	pnr_json_set_int(described, "line", problem->line);
	pnr_json_set_string(described, "severity",
			    pnr_problem_is_serious(problem) ? "error" : "warning");
	pnr_json_set_string(described, "code", found.code);
	pnr_json_set_string(described, "cause", found.cause);
	pnr_json_set_string(described, "remedy", found.remedy);
	return described;
}

static int run_check(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(target) struct target target = { 0 };

	if (target_load(call, false, &target, err) < 0)
		return -EINVAL;
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "ok", pnr_config_check(&target.config, NULL) == 0);

	json_object *listed = pnr_json_set(*ret, "problems", json_object_new_array());

	PNR_EACH(problem, &target.config.problems)
		if (pnr_json_length(listed) < LISTED_MAX)
			pnr_json_append(listed, describe_problem(problem, &target.text));
	pnr_json_set_int(*ret, "unlisted",
			 (int64_t)(target.config.problems.count - pnr_json_length(listed)));
	return cli_print(call, *ret, print_problems);
}

static const struct cli_command cmd_check = {
	.name = "check",
	.summary = "Report the lines that Proxmox VE would misread",
	.details = "The exit status is 1 if a whole storage is lost or broken.",
	.options = options,
	.example = "--file storage.cfg",
	.run = run_check,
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
		changed = target.file[0] ? pnr_config_update_file(call->ctx, target.file,
								  target.config.version, change,
								  &request, err)
					 : pnr_config_update(call->ctx, change, &request, err);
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

static const struct cli_command cmd_set = {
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

static const struct cli_command cmd_remove = {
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

int main(int argc, char **argv)
{
	static const struct cli_command *const commands[] = { &cmd_list,   &cmd_show,  &cmd_set,
							      &cmd_remove, &cmd_check, NULL };

	return cli_main("pve-nfs-rdma-stanza", "Read and change Proxmox VE's storage.cfg", commands,
			argc, argv);
}
