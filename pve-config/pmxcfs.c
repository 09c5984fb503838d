#include "pve-config/pmxcfs.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "pve-config/access.h"
#include "pve-config/write.h"

#define FOLDER PNR_PMXCFS_FOLDER
#define LOCK "file-storage_cfg"

static int fail_unmounted(const struct pnr_ctx *ctx, int errnum, struct pnr_error *err)
{
	if (errnum == EACCES)
		return pnr_fail_errno(err, errnum, "cannot use " FOLDER);
	if (ctx->offline && errnum != ENOTCONN)
		return pnr_fail(err, ENOENT, PNR_E_NO_PMXCFS,
				PNR_FMT("cannot use %s" FOLDER, ctx->root),
				"there is no such directory",
				"create it, or leave storage.cfg alone ('add --no-register')");
	return pnr_fail(err, ENOTCONN, PNR_E_NO_PMXCFS, "cannot use " FOLDER,
			errnum == ENOTCONN
				? "the daemon of the cluster file system (pmxcfs) is gone"
				: "the cluster file system (pmxcfs) is not mounted",
			"on a Proxmox VE node, run 'systemctl restart pve-cluster'");
}

/* As PVE tells: pmxcfs shows the link "local", and takes its write bit away without quorum. */
static int state_in_child(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	struct pnr_pmxcfs state = { .quorate = true };
	struct statfs folder;
	struct stat status;
	int error = lstat(PNR_LPATH(ctx, FOLDER "/local"), &status) < 0 ? errno : 0;
	int absence = statfs(PNR_PATH(ctx, FOLDER "/."), &folder) < 0 ? errno : 0;

	(void)input;
	state.installed = absence != ENOENT;
	state.is_image = ctx->offline && (absence || folder.f_type != FUSE_SUPER_MAGIC);
	if (!error && S_ISLNK(status.st_mode))
		state.quorate = status.st_mode & S_IWUSR;
	else if (ctx->offline && (!error || error == ENOENT))
		error = absence;
	else if (!error)
		error = ENOENT;
	pnr_text_append(output, &state, sizeof(state));
	return -error;
}

int pnr_pmxcfs_state(const struct pnr_ctx *ctx, struct pnr_pmxcfs *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	int r = pnr_pmxcfs_run(ctx,
			       (struct pnr_pmxcfs_call){ "cannot use " FOLDER, state_in_child },
			       &output, err);

	*ret = (struct pnr_pmxcfs){ .installed = true };
	if (output.length != sizeof(*ret))
		return r < 0 ? r : pnr_fail_memory(err);
	memcpy(ret, output.data, sizeof(*ret));
	return r < 0 ? fail_unmounted(ctx, -r, err) : 0;
}

int pnr_pmxcfs_check_mounted(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	struct pnr_pmxcfs state;

	return pnr_pmxcfs_state(ctx, &state, err);
}

static int check_quorum(const struct pnr_ctx *ctx, struct pnr_pmxcfs *state, struct pnr_error *err)
{
	int r = pnr_pmxcfs_state(ctx, state, err);

	if (r < 0 || state->quorate)
		return r;
	return pnr_fail(err, EROFS, PNR_E_NO_QUORUM, "cannot change the files in " FOLDER,
			"this node has no quorum, so " FOLDER " is read-only",
			"see 'pvecm status', and run the same command again when it is quorate");
}

int pnr_pmxcfs_check_writable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	struct pnr_pmxcfs state;

	return check_quorum(ctx, &state, err);
}

int pnr_config_load(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_config *ret,
		    struct pnr_error *err)
{
	return pnr_config_load_file(ctx, PNR_CONFIG_PATH, pnr_pve_installed(ctx), text, ret, err);
}

static int update_locked(const struct pnr_ctx *ctx, pnr_pve_version version,
			 pnr_config_change_fn *change, void *data, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
	PNR_AUTO(cluster_lock) struct pnr_cluster_lock lock = { ctx, LOCK, PNR_CONFIG_PATH };
	int r = pnr_cluster_lock(&lock, err)
			?: pnr_config_prepare(ctx, PNR_CONFIG_PATH, version, change, data, &before,
					      &after, err);

	return r <= 0 ? r : pnr_cluster_write(&lock, &after, err) ?: 1;
}

/*
 * In an image, no daemon would ever break the lock of a killed run. So none is made there, and
 * the file is replaced like any other. One that someone else made is still respected.
 */
static int update_image(const struct pnr_ctx *ctx, pnr_pve_version version,
			pnr_config_change_fn *change, void *data, struct pnr_error *err)
{
	return pnr_cluster_lock_await(&(struct pnr_cluster_lock){ ctx, LOCK, PNR_CONFIG_PATH }, err)
		       ?: pnr_config_update_file(ctx, PNR_CONFIG_PATH, version, change, data, err);
}

int pnr_config_update(const struct pnr_ctx *ctx, pnr_config_change_fn *change, void *data,
		      struct pnr_error *err)
{
	struct pnr_pmxcfs state;
	int r = check_quorum(ctx, &state, err);

	if (r < 0)
		return r;
	if (state.is_image)
		return update_image(ctx, pnr_pve_installed(ctx), change, data, err);
	return update_locked(ctx, pnr_pve_installed(ctx), change, data, err);
}
