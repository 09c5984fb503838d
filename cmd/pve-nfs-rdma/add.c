#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/commands.h"

/* 'pvesm add nfs ID' names a type first. Ours is chosen by --type alone, as dir suits RDMA best. */
static void skip_pvesm_type(struct cli_call *call)
{
	bool has_source =
		cli_value(call, "server") || cli_value(call, "export") || call->argument_count > 2;

	if (has_source && call->argument_count > 1 && pnr_list_has("nfs,dir", call->arguments[0]) &&
	    pnr_id_is_valid(call->arguments[1])) {
		call->arguments++;
		call->argument_count--;
	}
}

static const char *hint_for_stray(const char *word)
{
	if (pnr_list_has("0,1", word))
		return "flags such as --all-nodes and --dry-run take no value";
	if (strchr(word, '='))
		return "mount options follow --options, and the items of a list are joined by "
		       "commas";
	return "the items of a list are joined by commas";
}

/* The arguments, --server and --export must make one ID and at most one source. */
static int check_form(const struct cli_call *call, struct pnr_error *err)
{
	const char *server = cli_value(call, "server"), *export = cli_value(call, "export");
	const char *third = call->argument_count > 2 ? call->arguments[2] : NULL, *mistake = NULL;

	if (third && third[0] != '/')
		return cli_usage_error(call,
				       PNR_FMT("'%.100s' is one argument too many; %s", third,
					       hint_for_stray(third)),
				       err);
	if (third && strstr(call->arguments[1], ":/"))
		return cli_usage_error(
			call, PNR_FMT("the mount point is given as '--path %.250s'", third), err);
	if (third)
		mistake = "the source is one word, SERVER:/EXPORT";
	else if ((server || export) && call->argument_count > 1)
		mistake = "give either SERVER:/EXPORT, or --server and --export";
	else if (cli_value(call, "require-all") && !cli_value(call, "all-nodes"))
		mistake = "--require-all needs --all-nodes";
	else if (!server != !export)
		mistake = "--server and --export need each other";
	else if (export && export[0] != '/')
		mistake = "--export takes a path that starts with '/'";
	return mistake ? cli_usage_error(call, mistake, err) : 0;
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;
	PNR_AUTO(text) struct pnr_text source = { 0 };

	skip_pvesm_type(call);
	if (check_form(call, err) < 0)
		return -EINVAL;
	if (call->argument_count > 1)
		pnr_text_printf(&source, "%s", call->arguments[1]);
	else if (cli_value(call, "server"))
		pnr_text_printf(&source, "%s:%s", cli_value(call, "server"),
				cli_value(call, "export"));

	int r = source.failed
			? pnr_fail_memory(err)
			: change_request(call, call->arguments[0], source.data, &request, err);

	if (r == 0 && cli_value(call, "all-nodes"))
		r = pnr_add_on_all_nodes(call->ctx, request, cli_value(call, "require-all"),
					 *ret = json_object_new_object(), err);
	else if (r == 0)
		r = pnr_add_report(call->ctx, request, ret, err);
	return change_finish(call, r, *ret, err);
}

static const struct cli_option options[] = {
#define FLAG(constant, flag, placeholder, help, kind) { flag, placeholder, help },
#include "change/flags.def"
	{ "server", "SERVER", "with --export, pvesm's way to give the source" },
	{ "export", "/EXPORT", "with --server, the directory on the server" },
	{ "all-nodes", NULL, "have every node follow now, over SSH, and show each" },
	{ "require-all", NULL, "with --all-nodes, fail if a node would be left out" },
	{ "root", "DIR", "only edit the files under DIR, for example in a system image" },
	{ 0 },
};

static const struct cli_hint hints[] = {
	{ "storage,id,name", "the ID is the first argument" },
	{ "is_mountpoint,is-mountpoint,mkdir,create-base-path,create-subdirs",
	  "add sets that key of storage.cfg itself" },
	{ "disable", "add the storage, then run 'pvesm set ID --disable 1'" },
	{ "maxfiles", "give '--prune-backups keep-last=N'" },
	{ "rdma", "RDMA is the default, and --transport chooses another" },
	{ "hard,soft,noatime,rsize,wsize,timeo,retrans,sec,read-only",
	  "mount options go in --options, as in '--options noatime,rsize=1048576'" },
	{ "force,f,yes,y",
	  "add never asks for confirmation; if it refuses, its error names the flag to give" },
	{ 0 },
};

const struct cli_command cmd_add = {
	.name = "add",
	.arguments = "ID [SERVER:/EXPORT]",
	.summary = "Mount a share and add it to Proxmox VE as a storage; safe to repeat",
	.details = "If this node already has the storage, you can leave out the source. A setting "
		   "that you\nleave out stays as it is. An empty value deletes the setting from "
		   "storage.cfg.",
	.options = options,
	.hints = hints,
	.never_abbreviated = "server,shared,follow,require-all,standby,spread",
	.min_arguments = 1,
	.max_arguments = 3, /* check_form() says more about a third */
	.example = "fast 192.0.2.1:/export/vm --all-nodes",
	.run = run,
};
