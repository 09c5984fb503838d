/* Links our pvesm into a folder that comes before Proxmox's in root's PATH. */
#include "base/file.h"
#include "base/path.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "config.h"

#define FOLDER "/usr/local/sbin"
#define LINK FOLDER "/pvesm"
#define SHIM PNR_LIBEXECDIR "/pvesm"

/* 1 if our link is there, 0 if nothing is, -EEXIST for anything else, or another errno. */
static int find_link(const struct pnr_ctx *ctx)
{
	char target[PATH_MAX] = "";

	if (readlink(PNR_LPATH(ctx, LINK), target, sizeof(target) - 1) >= 0)
		return pnr_equal(target, SHIM) ? 1 : -EEXIST;
	return errno == ENOENT ? 0 : errno == EINVAL ? -EEXIST : -errno;
}

/* These two return whether they changed anything, or a negative errno. */
static int enable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	const char *what = "cannot make the link " LINK;
	int r = find_link(ctx);

	if (r == -EEXIST)
		return pnr_fail(err, EEXIST, PNR_E_PATH_IN_USE, what,
				"something else has that name",
				"move it away if it is no longer needed");
	/* A dangling link would hide nothing, but would look as if it worked. */
	if (access(PNR_PATH(ctx, SHIM), X_OK) < 0)
		return pnr_fail(err, ENOENT, PNR_E_NOT_INSTALLED, what, SHIM " is missing",
				"install the package, or run 'make install'");
	if (r == 1)
		return 0;
	if (r == 0)
		r = pnr_make_folders(PNR_PATH(ctx, FOLDER));
	if (r == 0 && symlink(SHIM, PNR_LPATH(ctx, LINK)) < 0)
		r = -errno;
	return r < 0 ? pnr_fail_errno(err, r, what) : 1;
}

static int disable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	int r = find_link(ctx);

	if (r == -EEXIST)
		return 0;
	if (r == 1 && unlink(PNR_LPATH(ctx, LINK)) < 0)
		r = -errno;
	return r < 0 ? pnr_fail_errno(err, r, "cannot remove the link " LINK) : r;
}

static void print_text(json_object *result)
{
	const char *state = pnr_json_bool(result, "enabled") ? "enabled" : "disabled";

	if (pnr_json_bool(result, "changed"))
		printf("The pvesm shim is now %s. In a shell that is open, run 'hash -r'.\n",
		       state);
	else
		printf("The pvesm shim is %s.\n", state);
}

static int run(struct cli_call *call, json_object **ret, struct pnr_error *err)
{
	bool enabled = pnr_equal(call->arguments[0], "enable");
	int changed = 0;

	if (pnr_equal(call->arguments[0], "status")) {
		int r = find_link(call->ctx);

		if (r < 0 && r != -EEXIST)
			return pnr_fail_errno(err, r, "cannot read the link " LINK);
		enabled = r == 1;
	} else {
		changed = enabled ? enable(call->ctx, err) : disable(call->ctx, err);
	}
	if (changed < 0)
		return changed;
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "enabled", enabled);
	pnr_json_set_bool(*ret, "changed", changed);
	pnr_json_set_string(*ret, "link", LINK);
	return cli_print(call, *ret, print_text);
}

const struct cli_command cmd_shim = {
	.name = "shim",
	.arguments = "enable|disable|status",
	.summary = "Let 'pvesm scan nfs' list RDMA exports, through a wrapper in root's PATH",
	.details = "The wrapper passes every other command on to the real pvesm. It changes no "
		   "file of\nProxmox VE, and the web interface does not use it.",
	.options =
		(const struct cli_option[]){
			{ "root", "DIR", "act on the files under DIR" },
			{ 0 },
		},
	.min_arguments = 1,
	.max_arguments = 1,
	.example = "enable",
	.run = run,
};
