#include "host/superblock.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#define DEBUGFS "/sys/kernel/debug"
#define MAX_LIST_SIZE (64 << 20)
/* The calls that change the content of a file. */
#define WRITES "WRITE,COMMIT,SETATTR,ALLOCATE,DEALLOCATE,ZERO_RANGE,CLONE,COPY"
/* Newer kernels do not list a request that waits for a slot, so a long list may hide any. */
#define LONG_LIST 16

#define NAME(device) PNR_FMT("%u:%u", major(device), minor(device))

struct pnr_superblock pnr_superblock_of(const struct pnr_ctx *ctx, dev_t device)
{
	struct stat status = { 0 };

	stat(PNR_PATH(ctx, "/sys/class/bdi/%s", NAME(device)), &status);
	return (struct pnr_superblock){ device, status.st_ino };
}

bool pnr_superblock_exists(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock)
{
	return pnr_superblock_of(ctx, superblock->device).instance == superblock->instance;
}

/* Where debugfs is not mounted, this makes a mount that nobody else sees. */
static int open_debugfs(const struct pnr_ctx *ctx)
{
	if (ctx->offline || access(DEBUGFS "/sunrpc", F_OK) == 0)
		return open(PNR_PATH(ctx, DEBUGFS), O_PATH | O_CLOEXEC);

	PNR_AUTO(close) int context = fsopen("debugfs", FSOPEN_CLOEXEC);

	if (context < 0 || fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -1;
	return fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
}

/* The name of its RPC client in debugfs. Before Linux 6.5, nothing tells which one it is. */
static const char *client_pattern(const struct pnr_ctx *ctx, dev_t device, char buffer[16])
{
	const char *link = PNR_LPATH(ctx, "/sys/fs/nfs/%s/nfs_client", NAME(device));
	const char *name = strrchr(PNR_LINK_TARGET(link), '-');
	unsigned number;

	return name && pnr_parse_number(name + 1, 0, UINT_MAX, &number)
		       ? pnr_format(buffer, 16, "%x", number)
		       : "*";
}

/* Each line is "NUMBER FLAGS STATUS CLIENT XID TIMEOUT CALLBACKS PROGRAM CALL ...". */
static bool read_tasks(const char *file, struct pnr_requests *set)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct pnr_line line = { 0 };
	bool may_write = pnr_file_read(file, MAX_LIST_SIZE, &text) < 0;

	while (pnr_text_next_line(&text, &line)) {
		char *rest = PNR_FMT("%.*s", (int)line.length, line.start);
		uint16_t number = strtoul(rest, NULL, 10);

		for (const char *word; (word = strsep(&rest, " "));)
			if (*word && pnr_list_has(WRITES, word)) {
				set->bits[number / 64] |= 1ULL << number % 64;
				may_write = true;
			}
	}
	return may_write || line.number >= LONG_LIST;
}

static bool read_queue(const struct pnr_ctx *ctx, int debugfs, dev_t device,
		       struct pnr_requests *set)
{
	const char *client = client_pattern(ctx, device, (char[16]){ 0 });
	PNR_AUTO(paths)
	struct pnr_paths files =
		pnr_glob(PNR_FMT("/proc/self/fd/%d/sunrpc/rpc_clnt/%s/tasks", debugfs, client));
	bool may_write = files.failed || !files.count;

	PNR_EACH(file, &files)
		may_write |= read_tasks(*file, set);
	return may_write;
}

/* These count files, and are exact. The counts of pages beside them are not. */
static bool has_dirty_files(int debugfs, dev_t device)
{
	static const char *const lists[] = { "\nb_dirty:", "\nb_io:", "\nb_more_io:" };
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_file_read(PNR_FMT("/proc/self/fd/%d/bdi/%s/stats", debugfs, NAME(device)), 1 << 16,
		      &text);
	for (size_t i = 0; i < PNR_COUNT(lists); i++) {
		const char *found = strstr(pnr_text_string(&text), lists[i]);

		if (!found || strtoul(found + strlen(lists[i]), NULL, 10))
			return true;
	}
	return false;
}

/* A dirty page becomes a request, so the pages are looked at first. */
bool pnr_superblock_may_write(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock)
{
	PNR_AUTO(close) int debugfs = open_debugfs(ctx);

	return pnr_superblock_exists(ctx, superblock) &&
	       (has_dirty_files(debugfs, superblock->device) ||
		read_queue(ctx, debugfs, superblock->device, &(struct pnr_requests){ 0 }));
}

void pnr_superblock_list_writes(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock,
				struct pnr_requests *set)
{
	PNR_AUTO(close) int debugfs = open_debugfs(ctx);

	if (pnr_superblock_exists(ctx, superblock))
		read_queue(ctx, debugfs, superblock->device, set);
}

bool pnr_requests_intersect(struct pnr_requests *set, const struct pnr_requests *other)
{
	uint64_t any = 0;

	for (size_t i = 0; i < PNR_COUNT(set->bits); i++)
		any |= set->bits[i] &= other->bits[i];
	return any;
}

bool pnr_superblock_can_shut_down(const struct pnr_ctx *ctx, dev_t device)
{
	return access(PNR_PATH(ctx, "/sys/fs/nfs/%s/shutdown", NAME(device)), F_OK) == 0;
}

int pnr_superblock_shut_down(const struct pnr_ctx *ctx, const struct pnr_superblock *superblock)
{
	PNR_AUTO(close)
	int fd = open(PNR_PATH(ctx, "/sys/fs/nfs/%s/shutdown", NAME(superblock->device)),
		      O_WRONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : 0;

	/* Asked after the file is open, so that it cannot be that of a later superblock. */
	if (!pnr_superblock_exists(ctx, superblock))
		return 0;
	return r ?: pnr_fd_write(fd, "1\n", 2);
}
