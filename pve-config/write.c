/* Changing a file in /etc/pve as Proxmox VE does: under a lock for the cluster, and in one step. */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <utime.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "pve-config/pmxcfs.h"

#define LOCKS PNR_PMXCFS_FOLDER "/priv/lock"
#define LOCK LOCKS "/%s"
#define TEMP_FILE "%s" PNR_TEMP_SUFFIX
#define CANNOT_CHANGE(file) PNR_FMT("cannot change %s", file)

/* After two minutes pmxcfs lets anyone break a lock. PVE stops using its own after one. */
#define LOCK_EXPIRY_MS 120000
#define LOCK_USE_MS 60000
#define LONGEST_PAUSE_MS 250

struct order {
	const char *file;
	const char *lock;
	const struct pnr_text *text;
};

/* pmxcfs reports the loss of quorum as a mere EACCES, so a failure looks for the reason. */
static int run(const struct pnr_ctx *ctx, pnr_pmxcfs_fn *fn, struct order order,
	       struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { CANNOT_CHANGE(order.file), fn, &order, true };
	int r = pnr_pmxcfs_run(ctx, call, NULL, err);
	int reason = r < 0 && r != -ETIME ? pnr_pmxcfs_check_writable(ctx, err) : 0;

	return reason < 0 ? reason : r;
}

static int fail_locked(const struct pnr_cluster_lock *lock, const char *remedy,
		       struct pnr_error *err)
{
	return pnr_fail(
		err, EBUSY, PNR_E_LOCKED, CANNOT_CHANGE(lock->file),
		PNR_FMT("someone else holds the cluster lock %s" LOCK, lock->ctx->root, lock->name),
		remedy);
}

static int try_lock(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const char *path = PNR_PATH(ctx, LOCK, ((const struct order *)input)->lock);

	(void)output;
	if (mkdir(PNR_PATH(ctx, LOCKS), 0700) < 0 && errno != EEXIST)
		return -errno;
	if (mkdir(path, 0700) == 0)
		return 0;

	/* Where a look-up takes two requests, a lock that is released between them gives ENOENT. */
	int r = errno == ENOENT ? -EEXIST : -errno;

	/* Asks pmxcfs to break the lock if it has expired. The result tells nothing. */
	if (r == -EEXIST)
		utime(path, &(struct utimbuf){ 0, 0 });
	return r;
}

static int unlock(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	(void)output;
	return rmdir(PNR_LPATH(ctx, LOCK, ((const struct order *)input)->lock)) < 0 ? -errno : 0;
}

int pnr_cluster_lock(struct pnr_cluster_lock *lock, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(lock->ctx, PNR_CONFIG_WAIT_MS);
	sigset_t all;

	sigfillset(&all);
	for (int64_t pause = 10;; pause = MIN(2 * pause, LONGEST_PAUSE_MS)) {
		sigprocmask(SIG_BLOCK, &all, &lock->signals);

		int r = run(lock->ctx, try_lock, (struct order){ lock->file, lock->name }, err);

		lock->is_held = r == 0;
		lock->taken = pnr_now();
		if (r == 0)
			return 0;
		sigprocmask(SIG_SETMASK, &lock->signals, NULL);
		if (r != -EEXIST)
			return r;
		if (pnr_expired(deadline))
			return fail_locked(lock,
					   "run the same command again; the lock of a process that "
					   "died expires after two minutes",
					   err);
		/* The pid keeps writers that started together from trying together. */
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(pause + getpid() % pause)));
	}
}

void pnr_drop_cluster_lock(struct pnr_cluster_lock *lock)
{
	struct pnr_error fault;

	if (!lock->is_held)
		return;
	/* An expired lock may be someone else's by now. */
	if (!pnr_expired(lock->taken + LOCK_EXPIRY_MS) &&
	    run(lock->ctx, unlock, (struct order){ lock->file, lock->name }, &fault) < 0)
		pnr_log(lock->ctx, LOG_WARNING,
			"cannot release the cluster lock (%s); it expires in two minutes",
			fault.cause);
	lock->is_held = false;
	sigprocmask(SIG_SETMASK, &lock->signals, NULL);
}

int pnr_cluster_lock_await(const struct pnr_cluster_lock *lock, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(lock->ctx, PNR_CONFIG_WAIT_MS);

	while (access(PNR_PATH(lock->ctx, LOCK, lock->name), F_OK) == 0) {
		if (pnr_expired(deadline))
			return fail_locked(
				lock, "if nothing else works there, remove that directory", err);
		pnr_sleep_until(MIN(deadline, pnr_deadline_in(LONGEST_PAUSE_MS)));
	}
	return 0;
}

/* pmxcfs sets mode and owner itself, and publishes every write(), hence the temporary file. */
static int write_temp_file(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const struct order *order = input;
	const char *path = PNR_LPATH(ctx, TEMP_FILE, order->file);
	const char *folder = pnr_path_to_parent(PNR_FMT("%s", path));

	(void)output;
	if (unlink(path) < 0 && errno != ENOENT)
		return -errno;
	if (access(folder, F_OK) < 0 && mkdir(folder, 0755) < 0 && errno != EEXIST)
		return -errno;

	PNR_AUTO(close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0640);
	int r = fd < 0 ? -errno : pnr_fd_write(fd, order->text->data, order->text->length);

	if (r == 0 && fsync(fd) < 0)
		r = -errno;
	if (r < 0)
		unlink(path);
	return r;
}

static int rename_temp_file(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const char *file = ((const struct order *)input)->file;
	const char *path = PNR_LPATH(ctx, TEMP_FILE, file);
	int r = rename(path, PNR_LPATH(ctx, "%s", file)) < 0 ? -errno : 0;

	(void)output;
	if (r < 0)
		unlink(path);
	return r;
}

static int delete_file(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const char *file = ((const struct order *)input)->file;

	(void)output;
	unlink(PNR_LPATH(ctx, TEMP_FILE, file));
	return unlink(PNR_LPATH(ctx, "%s", file)) < 0 && errno != ENOENT ? -errno : 0;
}

static int write_until(const struct pnr_ctx *ctx, const char *file, const struct pnr_text *text,
		       pnr_deadline deadline, struct pnr_error *err)
{
	struct order order = { file, .text = text };
	int r = text && !pnr_expired(deadline) ? run(ctx, write_temp_file, order, err) : 0;

	if (r == 0 && pnr_expired(deadline))
		return pnr_fail(err, ETIMEDOUT, PNR_E_LOCKED, CANNOT_CHANGE(file),
				"the change took over a minute, so the cluster lock may be lost",
				"run the same command again");
	return r ?: run(ctx, text ? rename_temp_file : delete_file, order, err);
}

int pnr_cluster_write(const struct pnr_cluster_lock *lock, const struct pnr_text *text,
		      struct pnr_error *err)
{
	return write_until(lock->ctx, lock->file, text, lock->taken + LOCK_USE_MS, err);
}

int pnr_pmxcfs_write(const struct pnr_ctx *ctx, const char *file, const struct pnr_text *text,
		     struct pnr_error *err)
{
	return write_until(ctx, file, text, pnr_deadline_in(LOCK_USE_MS), err);
}
