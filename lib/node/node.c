#include "node/node.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/task.h"
#include "node/state-file.h"
#include "pve-config/pmxcfs.h"

#define LOCK_PATH PNR_RUNTIME_FOLDER "/.lock"
#define LOCK_WAIT_MS (10 * 60 * 1000)
#define LOCK_QUIET_MS 2000
#define LOCK_POLL_MS 20

int pnr_fstab_file_read(const struct pnr_ctx *ctx, struct pnr_fstab_file *file,
			struct pnr_error *err)
{
	pnr_drop_fstab_file(file);

	int r = pnr_path_resolve(ctx, PNR_FSTAB_PATH, file->path);

	if (r == 0)
		r = pnr_file_read(PNR_PATH(ctx, "%s", file->path), PNR_FSTAB_MAX_SIZE, &file->text);
	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, "cannot read " PNR_FSTAB_PATH,
				PNR_FMT("it is larger than %d MiB", PNR_FSTAB_MAX_SIZE >> 20),
				"see whether something has written into it by mistake");
	if (r < 0 && r != -ENOENT)
		return pnr_fail_errno(err, r, "cannot read " PNR_FSTAB_PATH);
	return pnr_fstab_parse(&file->text, &file->entries, err);
}

void pnr_drop_fstab_file(struct pnr_fstab_file *file)
{
	pnr_drop_fstab(&file->entries);
	pnr_drop_text(&file->text);
}

static int observe_config(struct pnr_node *node, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = node->ctx;

	node->has_config =
		pnr_pmxcfs_check_mounted(ctx, &node->config_error) == 0 &&
		pnr_config_load(ctx, &node->config_text, &node->config, &node->config_error) == 0;
	if (node->has_config)
		return 0;
	pnr_drop_config(&node->config);
	pnr_drop_text(&node->config_text);
	return pnr_config_parse(&node->config_text, pnr_pve_installed(ctx), &node->config, err);
}

int pnr_node_observe(const struct pnr_ctx *ctx, struct pnr_node *node, struct pnr_error *err)
{
	node->ctx = ctx;

	int r = pnr_fstab_file_read(ctx, &node->fstab, err);

	if (r == 0 && !ctx->offline)
		r = pnr_mounts_read(ctx, &node->mounts, err);
	if (r == 0)
		r = observe_config(node, err);
	if (r == 0 && node->has_config)
		r = pnr_members_read(ctx, &node->members, err);
	return r;
}

void pnr_drop_node(struct pnr_node *node)
{
	pnr_drop_config(&node->config);
	pnr_drop_text(&node->config_text);
	pnr_drop_members(&node->members);
	pnr_drop_mounts(&node->mounts);
	pnr_drop_fstab_file(&node->fstab);
}

/* An image gets no file of ours that it does not need, so there the root itself is the lock. */
static int open_lock(const struct pnr_ctx *ctx)
{
	int r = ctx->offline ? 0 : pnr_make_folders(PNR_RUNTIME_FOLDER);

	if (r < 0)
		return r;
	r = ctx->offline ? open(PNR_PATH(ctx, "/"), O_RDONLY | O_CLOEXEC)
			 : open(LOCK_PATH, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	return r < 0 ? -errno : r;
}

int pnr_node_lock(const struct pnr_ctx *ctx, const char *id, struct pnr_error *err)
{
	const char *what = "cannot lock this node for a change";
	pnr_deadline start = pnr_now();
	int fd = open_lock(ctx);

	if (fd < 0)
		return pnr_fail_errno(err, fd, what);
	for (bool told = false; flock(fd, LOCK_EX | LOCK_NB) < 0;) {
		int error = errno;

		if (error != EWOULDBLOCK || pnr_expired(start + LOCK_WAIT_MS)) {
			close(fd);
			if (error != EWOULDBLOCK)
				return pnr_fail_errno(err, error, what);
			return pnr_fail(err, EBUSY, PNR_E_BUSY, what,
					"another add or remove has held it for ten minutes",
					"find that process with 'lslocks'");
		}
		if (!told && (told = pnr_expired(start + LOCK_QUIET_MS)))
			pnr_log(ctx, LOG_INFO, "waiting for another add or remove");
		pnr_sleep_until(pnr_deadline_in(LOCK_POLL_MS));
	}
	if (!ctx->offline)
		dprintf(fd, "%s\n", id);
	return fd;
}

bool pnr_node_is_changing(const char *id)
{
	PNR_AUTO(close) int fd = open(LOCK_PATH, O_RDONLY | O_CLOEXEC);
	char holder[PNR_ID_MAX + 2];

	return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) < 0 &&
	       pnr_file_read_line(LOCK_PATH, holder, sizeof(holder)) == 0 && pnr_equal(holder, id);
}
