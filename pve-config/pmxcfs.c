#include "pve-config/pmxcfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <utime.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/access.h"

#define FOLDER PNR_PMXCFS_FOLDER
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
	return pnr_fail(err, EROFS, PNR_E_NO_QUORUM, CANNOT_CHANGE,
			"this node has no quorum, so " FOLDER " is read-only",
			"see 'pvecm status', and run the same command again when it is quorate");
}

int pnr_pmxcfs_check_writable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	struct pnr_pmxcfs state;

	return check_quorum(ctx, &state, err);
}

/* pmxcfs reports the loss of quorum as a mere EACCES, so a failure looks for the reason. */
static int change_files(const struct pnr_ctx *ctx, pnr_pmxcfs_fn *fn, const void *input,
			struct pnr_error *err)
{
	int r = pnr_pmxcfs_run(ctx, (struct pnr_pmxcfs_call){ CANNOT_CHANGE, fn, input, true },
			       NULL, err);
	int reason = r < 0 && r != -ETIME ? pnr_pmxcfs_check_writable(ctx, err) : 0;

	return reason < 0 ? reason : r;
}

int pnr_config_load(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_config *ret,
		    struct pnr_error *err)
{
	return pnr_config_load_file(ctx, PNR_CONFIG_PATH, pnr_pve_installed(ctx), text, ret, err);
}

static int fail_locked(const struct pnr_ctx *ctx, const char *remedy, struct pnr_error *err)
{
	return pnr_fail(err, EBUSY, PNR_E_LOCKED, CANNOT_CHANGE,
			PNR_FMT("someone else holds the cluster lock %s" LOCK, ctx->root), remedy);
}

static int try_lock(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	(void)input, (void)output;
	if (mkdir(PNR_PATH(ctx, LOCKS), 0700) < 0 && errno != EEXIST)
		return -errno;
	if (mkdir(PNR_PATH(ctx, LOCK), 0700) == 0)
		return 0;

	int r = -errno;

	/* Asks pmxcfs to break the lock if it has expired. The result tells nothing. */
	if (r == -EEXIST)
		utime(PNR_PATH(ctx, LOCK), &(struct utimbuf){ 0, 0 });
	return r;
}

static int unlock(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	(void)input, (void)output;
	return rmdir(PNR_LPATH(ctx, LOCK)) < 0 ? -errno : 0;
}

/* On success, signals are blocked, and @saved has the mask to restore after unlocking. */
static int take_lock(const struct pnr_ctx *ctx, sigset_t *saved, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, PNR_CONFIG_WAIT_MS);
	sigset_t all;

	sigfillset(&all);
	for (int64_t pause = 10;; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
		sigprocmask(SIG_BLOCK, &all, saved);

		int r = change_files(ctx, try_lock, NULL, err);

		if (r == 0)
			return 0;
		sigprocmask(SIG_SETMASK, saved, NULL);
		if (r != -EEXIST)
			return r;
		if (pnr_expired(deadline))
			return fail_locked(ctx,
					   "run the same command again; the lock of a process that "
					   "died expires after two minutes",
					   err);
		/* The pid keeps writers that started together from trying together. */
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(pause + getpid() % pause)));
	}
}

static void release_lock(const struct pnr_ctx *ctx, pnr_deadline taken)
{
	struct pnr_error fault;

	/* An expired lock may be someone else's by now. */
	if (!pnr_expired(taken + LOCK_EXPIRY_MS) && change_files(ctx, unlock, NULL, &fault) < 0)
		pnr_log(ctx, LOG_WARNING,
			"cannot release the cluster lock (%s); it expires in two minutes",
			fault.cause);
}

/* pmxcfs sets mode and owner itself, and publishes every write(), hence the temporary file. */
static int write_temp_file(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const char *path = PNR_LPATH(ctx, TEMP_FILE);
	const struct pnr_text *text = input;

	(void)output;
	if (unlink(path) < 0 && errno != ENOENT)
		return -errno;

	PNR_AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	int r = fd < 0 ? -errno : pnr_fd_write(fd, text->data, text->length);

	if (r == 0 && fsync(fd) < 0)
		r = -errno;
	if (r < 0)
		unlink(path);
	return r;
}

static int rename_temp_file(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const char *path = PNR_LPATH(ctx, TEMP_FILE);
	int r = rename(path, PNR_LPATH(ctx, PNR_CONFIG_PATH)) < 0 ? -errno : 0;

	(void)input, (void)output;
	if (r < 0)
		unlink(path);
	return r;
}

static int publish(const struct pnr_ctx *ctx, const struct pnr_text *text, pnr_deadline taken,
		   struct pnr_error *err)
{
	static pnr_pmxcfs_fn *const steps[] = { write_temp_file, rename_temp_file };

	for (size_t i = 0; i < PNR_COUNT(steps); i++) {
		if (pnr_expired(taken + LOCK_USE_MS))
			return pnr_fail(
				err, ETIMEDOUT, PNR_E_LOCKED, CANNOT_CHANGE,
				"the change took over a minute, so the cluster lock may be lost",
				"run the same command again");

		int r = change_files(ctx, steps[i], text, err);

		if (r < 0)
			return r;
	}
	return 1;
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

	r = pnr_config_prepare(ctx, PNR_CONFIG_PATH, version, change, data, &before, &after, err);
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

	while (access(PNR_PATH(ctx, LOCK), F_OK) == 0) {
		if (pnr_expired(deadline))
			return fail_locked(ctx, "if nothing else works there, remove that folder",
					   err);
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(LONGEST_PAUSE_MS)));
	}
	return pnr_config_update_file(ctx, PNR_CONFIG_PATH, version, change, data, err);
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
