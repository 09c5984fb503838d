#include "pve-config/pmxcfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <utime.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#define FOLDER "/etc/pve"
#define LOCKS FOLDER "/priv/lock"
#define LOCK LOCKS "/file-storage_cfg"
/* Only the lock's holder uses it, so one name does, and the next holder clears a dead one's. */
#define TEMP_FILE PNR_CONFIG_PATH ".tmp.pve-nfs-rdma"
#define CANNOT_CHANGE "cannot change " PNR_CONFIG_PATH

/* After two minutes pmxcfs lets anyone break a lock. PVE stops using its own after one. */
#define LOCK_EXPIRY_MS 120000
#define LOCK_USE_MS 60000
#define LONGEST_PAUSE_MS 250

static int fail_unmounted(const struct pnr_ctx *ctx, int errnum, struct pnr_error *err)
{
	if (errnum == EACCES)
		return pnr_fail_errno(err, errnum, "cannot use " FOLDER);
	if (ctx->offline && errnum != ENOTCONN)
		return pnr_fail(err, ENOENT, PNR_E_NO_PMXCFS,
				PNR_FMT("cannot use %s" FOLDER, ctx->root),
				"there is no such folder",
				"create it, or leave storage.cfg alone ('add --no-register')");
	return pnr_fail(err, ENOTCONN, PNR_E_NO_PMXCFS, "cannot use " FOLDER,
			errnum == ENOTCONN
				? "the daemon of the cluster file system (pmxcfs) is gone"
				: "the cluster file system (pmxcfs) is not mounted",
			"on a Proxmox VE node, run 'systemctl restart pve-cluster'");
}

/* As PVE tells: pmxcfs shows the link "local", and takes its write bit away without quorum. */
static int read_state(const struct pnr_ctx *ctx, bool *quorate, struct pnr_error *err)
{
	struct stat status;

	*quorate = true;

	int error = lstat(PNR_LPATH(ctx, FOLDER "/local"), &status) < 0 ? errno : 0;

	if (!error && S_ISLNK(status.st_mode)) {
		*quorate = status.st_mode & S_IWUSR;
		return 0;
	}
	if (ctx->offline && (!error || error == ENOENT))
		return access(PNR_PATH(ctx, FOLDER "/."), F_OK) == 0
			       ? 0
			       : fail_unmounted(ctx, errno, err);
	return fail_unmounted(ctx, error ? error : ENOENT, err);
}

int pnr_pmxcfs_check_mounted(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	bool quorate;

	return read_state(ctx, &quorate, err);
}

int pnr_pmxcfs_check_writable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	bool quorate;
	int r = read_state(ctx, &quorate, err);

	if (r < 0 || quorate)
		return r;
	return pnr_fail(err, EROFS, PNR_E_NO_QUORUM, CANNOT_CHANGE,
			"this node has no quorum, so " FOLDER " is read-only",
			"see 'pvecm status', and run the same command again when it is quorate");
}

/* pmxcfs reports the loss of quorum as a mere EACCES, so look for the reason first. */
static int fail_change(const struct pnr_ctx *ctx, int errnum, struct pnr_error *err)
{
	int r = pnr_pmxcfs_check_writable(ctx, err);

	return r < 0 ? r : pnr_fail_errno(err, errnum, CANNOT_CHANGE);
}

/* Where storage.cfg really is. Under a root, no link may lead out of it. */
static int locate(const struct pnr_ctx *ctx, char ret[PATH_MAX + 1], struct pnr_error *err)
{
	char path[PATH_MAX] = PNR_CONFIG_PATH;
	int r = ctx->offline ? pnr_path_resolve(ctx, PNR_CONFIG_PATH, path) : 0;

	pnr_copy(ret, PATH_MAX + 1, PNR_PATH(ctx, "%s", path));
	return r < 0 ? pnr_fail_errno(err, r, "cannot find " PNR_CONFIG_PATH) : 0;
}

int pnr_config_load(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_config *ret,
		    struct pnr_error *err)
{
	char path[PATH_MAX + 1];
	int r = locate(ctx, path, err);

	return r < 0 ? r : pnr_config_load_file(path, pnr_pve_installed(ctx), text, ret, err);
}

static int fail_locked(const struct pnr_ctx *ctx, const char *remedy, struct pnr_error *err)
{
	return pnr_fail(err, EBUSY, PNR_E_LOCKED, CANNOT_CHANGE,
			PNR_FMT("someone else holds the cluster lock %s" LOCK, ctx->root), remedy);
}

static int try_lock(const struct pnr_ctx *ctx)
{
	if (mkdir(PNR_PATH(ctx, LOCKS), 0700) < 0 && errno != EEXIST)
		return -errno;
	return mkdir(PNR_PATH(ctx, LOCK), 0700) < 0 ? -errno : 0;
}

/* On success, signals are blocked, and @saved has the mask to restore after unlocking. */
static int take_lock(const struct pnr_ctx *ctx, sigset_t *saved, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, PNR_CONFIG_WAIT_MS);
	sigset_t all;

	sigfillset(&all);
	for (int64_t pause = 10;; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
		sigprocmask(SIG_BLOCK, &all, saved);

		int r = try_lock(ctx);

		if (r == 0)
			return 0;
		sigprocmask(SIG_SETMASK, saved, NULL);
		if (r != -EEXIST)
			return fail_change(ctx, r, err);
		r = pnr_pmxcfs_check_writable(ctx, err);
		if (r < 0)
			return r;
		if (pnr_expired(deadline))
			return fail_locked(ctx,
					   "run the same command again; the lock of a process that "
					   "died expires after two minutes",
					   err);
		/* Asks pmxcfs to break the lock if it has expired. The result tells nothing. */
		utime(PNR_PATH(ctx, LOCK), &(struct utimbuf){ 0, 0 });
		/* The pid keeps writers that started together from trying together. */
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(pause + getpid() % pause)));
	}
}

static void release_lock(const struct pnr_ctx *ctx, pnr_deadline taken)
{
	/* An expired lock may be someone else's by now. */
	if (pnr_expired(taken + LOCK_EXPIRY_MS) || rmdir(PNR_LPATH(ctx, LOCK)) == 0)
		return;
	pnr_log(ctx, LOG_WARNING, "cannot release the cluster lock (%s); it expires in two minutes",
		strerror(errno));
}

/* pmxcfs sets mode and owner itself, and publishes every write(), hence the temporary file. */
static int write_temp_file(const char *temp_file, const struct pnr_text *text)
{
	if (unlink(temp_file) < 0 && errno != ENOENT)
		return -errno;

	PNR_AUTO(close) int fd = open(temp_file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	int r = fd < 0 ? -errno : pnr_fd_write(fd, text->data, text->length);

	return r == 0 && fsync(fd) < 0 ? -errno : r;
}

static int publish(const struct pnr_ctx *ctx, const struct pnr_text *text, pnr_deadline taken,
		   struct pnr_error *err)
{
	const char *temp_file = PNR_PATH(ctx, TEMP_FILE);
	int r = pnr_expired(taken + LOCK_USE_MS) ? -ETIMEDOUT : write_temp_file(temp_file, text);

	if (pnr_expired(taken + LOCK_USE_MS))
		return pnr_fail(err, ETIMEDOUT, PNR_E_LOCKED, CANNOT_CHANGE,
				"the change took over a minute, so the cluster lock may be lost",
				"run the same command again");
	if (r == 0 && rename(temp_file, PNR_PATH(ctx, PNR_CONFIG_PATH)) == 0)
		return 1;
	r = r < 0 ? r : -errno;
	unlink(temp_file);
	return fail_change(ctx, r, err);
}

static int update_locked(const struct pnr_ctx *ctx, pnr_pve_version version,
			 pnr_config_change_fn *change, void *data, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
	sigset_t saved;
	int r = take_lock(ctx, &saved, err);

	if (r < 0)
		return r;

	pnr_deadline taken = pnr_now();

	r = pnr_config_prepare(PNR_PATH(ctx, PNR_CONFIG_PATH), version, change, data, &before,
			       &after, err);
	if (r > 0)
		r = publish(ctx, &after, taken, err);
	release_lock(ctx, taken);
	sigprocmask(SIG_SETMASK, &saved, NULL);
	return r;
}

/*
 * In an image, no daemon would ever break the lock of a killed run. So none is made there, and
 * the file is replaced like any other. One that someone else made is still respected.
 */
static int update_image(const struct pnr_ctx *ctx, pnr_pve_version version,
			pnr_config_change_fn *change, void *data, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, PNR_CONFIG_WAIT_MS);
	char path[PATH_MAX + 1];

	while (access(PNR_PATH(ctx, LOCK), F_OK) == 0) {
		if (pnr_expired(deadline))
			return fail_locked(ctx, "if nothing else works there, remove that folder",
					   err);
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(LONGEST_PAUSE_MS)));
	}

	int r = locate(ctx, path, err);

	return r < 0 ? r : pnr_config_update_file(ctx, path, version, change, data, err);
}

static bool is_image(const struct pnr_ctx *ctx)
{
	char folder[PATH_MAX];
	struct statfs status;

	return ctx->offline &&
	       (pnr_path_resolve(ctx, FOLDER, folder) < 0 || !pnr_equal(folder, FOLDER) ||
		statfs(PNR_PATH(ctx, FOLDER), &status) < 0 || status.f_type != FUSE_SUPER_MAGIC);
}

int pnr_config_update(const struct pnr_ctx *ctx, pnr_config_change_fn *change, void *data,
		      struct pnr_error *err)
{
	int r = pnr_pmxcfs_check_writable(ctx, err);

	if (r < 0)
		return r;
	if (is_image(ctx))
		return update_image(ctx, pnr_pve_installed(ctx), change, data, err);
	return update_locked(ctx, pnr_pve_installed(ctx), change, data, err);
}
