#include "node/lock.h"

#include <fcntl.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "node/state-file.h"

#define LOCK_NAME "lock"
#define LOCK_WAIT_MS (10 * 60 * 1000)
/* For a caller whose time is short. It may hold what the other one is waiting for. */
#define SHORT_WAIT_MS 5000
#define LOCK_QUIET_MS 2000
#define LOCK_POLL_MS 20
#define REMOUNTING "remounting "
#define MAX_PURPOSE (1 << 20)

/* An image gets no file of ours that it does not need, so there the root itself is the lock. */
static int open_lock(const struct pnr_ctx *ctx)
{
	if (!ctx->offline)
		return pnr_runtime_lock_open(LOCK_NAME);

	int r = open(PNR_PATH(ctx, "/"), O_RDONLY | O_CLOEXEC);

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

		if (error != EWOULDBLOCK ||
		    pnr_expired(start + (ctx->end ? SHORT_WAIT_MS : LOCK_WAIT_MS))) {
			close(fd);
			if (error != EWOULDBLOCK)
				return pnr_fail_errno(err, error, what);
			if (ctx->end)
				return pnr_fail(err, EBUSY, PNR_E_BUSY, what,
						"pve-nfs-rdma is changing a storage here",
						"try again in a moment");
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

/* What the holder of the lock has written into it, or "". */
static const char *read_purpose(struct pnr_text *text)
{
	PNR_AUTO(close) int fd = open(PNR_RUNTIME_FOLDER "/." LOCK_NAME, O_RDONLY | O_CLOEXEC);

	if (fd < 0 || flock(fd, LOCK_SH | LOCK_NB) == 0 || pnr_fd_read(fd, MAX_PURPOSE, text) < 0 ||
	    !text->length)
		return "";
	text->data[strcspn(text->data, "\n")] = '\0';
	return text->data;
}

bool pnr_node_is_changing(const char *id)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	return pnr_equal(read_purpose(&text), id);
}

int pnr_node_lock_for_remount(const struct pnr_ctx *ctx, const char *ids, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text purpose = { 0 };

	pnr_text_printf(&purpose, REMOUNTING "%s", ids);
	return purpose.failed ? pnr_fail_memory(err) : pnr_node_lock(ctx, purpose.data, err);
}

bool pnr_node_is_remounting(const char *id)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	return pnr_list_has(pnr_after(read_purpose(&text), REMOUNTING), id);
}
