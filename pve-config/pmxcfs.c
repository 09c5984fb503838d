#include "pve-config/pmxcfs.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "base/worker.h"
#include "pve-config/config.h"

#define READ_MS 5000
#define WRITE_MS 30000
/* A shorter --timeout would blame pmxcfs for the time that a loaded node needs to fork. */
#define SHORTEST_MS 1000
#define TRIES 6
#define RETRY_MS 15
/* The kernel splits a longer read into several requests. */
#define ONE_REQUEST (64 << 10)
#define CHILD_NAME "pnr-pmxcfs"
#define STUCK_POLL_MS 50
/* Links to the ID of the last child that timed out. A write can be stuck while reads go on. */
#define STUCK_LINK(call)                                                                           \
	((call).writes ? "/run/pve-nfs-rdma/.stuck-write" : "/run/pve-nfs-rdma/.stuck-read")

struct order {
	const struct pnr_ctx *ctx;
	struct pnr_pmxcfs_call call;
};

static int run_in_child(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	const struct order *order = input;

	prctl(PR_SET_NAME, CHILD_NAME);

	int r = order->call.fn(order->ctx, order->call.input, output);

	return r < 0 ? pnr_fail_errno(err, r, order->call.what) : 0;
}

static bool has_stuck_child(const char *link)
{
	char pid[16] = "", status[1024];

	return readlink(link, pid, sizeof(pid) - 1) > 0 &&
	       pnr_file_read_line(PNR_FMT("/proc/%s/stat", pid), status, sizeof(status)) == 0 &&
	       pnr_after(status, PNR_FMT("%s (" CHILD_NAME ") D ", pid));
}

/*
 * No signal ends a process whose request pmxcfs has taken. So while an earlier child of any of our
 * programs waits there, no other is sent after it.
 */
static int await_stuck_child(const char *link, pnr_deadline deadline)
{
	while (has_stuck_child(link)) {
		if (pnr_expired(deadline))
			return -ETIME;
		pnr_sleep_until(pnr_deadline_in(STUCK_POLL_MS));
	}
	return 0;
}

/* Of several children that time out together, some may have died. Any other will do. */
static void note_stuck_child(const char *link, pid_t pid)
{
	if (has_stuck_child(link))
		return;
	unlink(link);
	if (symlink(PNR_FMT("%d", pid), link) < 0)
		return; /* as for a user other than root */
}

static int run_until(const struct order *order, pnr_deadline deadline, struct pnr_text *output,
		     struct pnr_error *err)
{
	PNR_AUTO(worker) struct pnr_worker worker = { 0 };
	bool is_live = !order->ctx->offline;
	int r = is_live ? await_stuck_child(STUCK_LINK(order->call), deadline) : 0;

	r = r ?: pnr_worker_start(&worker, (struct pnr_work){ run_in_child, order }, err);
	if (r < 0)
		return r;

	pid_t pid = worker.task.child.pid;

	r = pnr_worker_finish(&worker, MAX(deadline, pnr_deadline_in(SHORTEST_MS)), output, err);
	if (r == -ETIME && is_live)
		note_stuck_child(STUCK_LINK(order->call), pid);
	return r;
}

int pnr_pmxcfs_run(const struct pnr_ctx *ctx, struct pnr_pmxcfs_call call, struct pnr_text *output,
		   struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text ignored = { 0 };
	pnr_deadline deadline = pnr_ctx_deadline(ctx, call.writes ? WRITE_MS : READ_MS);

	output = output ? output : &ignored;
	pnr_drop_text(output);

	int r = run_until(&(struct order){ ctx, call }, deadline, output, err);

	if (r == -ETIME)
		return pnr_fail(err, ETIME, PNR_E_NO_PMXCFS, call.what,
				"the cluster file system (pmxcfs) does not answer",
				"see 'systemctl status pve-cluster' and 'pvecm status'");
	return r;
}

/* pmxcfs serves each read() by path, so a second one could return the tail of a newer file. */
static int read_once(const char *path, struct pnr_text *ret)
{
	PNR_AUTO(free) char *bytes = malloc(PNR_CONFIG_MAX + 1);
	PNR_AUTO(close) int fd = bytes ? open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY) : -1;
	struct stat status;

	pnr_drop_text(ret);
	if (fd < 0 || fstat(fd, &status) < 0)
		return -errno;
	if (!S_ISREG(status.st_mode))
		return pnr_fd_read(fd, PNR_CONFIG_MAX, ret);

	ssize_t length = read(fd, bytes, PNR_CONFIG_MAX + 1);

	if (length < 0 || length > PNR_CONFIG_MAX)
		return length < 0 ? -errno : -EFBIG;
	pnr_text_append(ret, bytes, length);
	return ret->failed ? -ENOMEM : 0;
}

static bool lies_on_fuse(const char *path)
{
	struct statfs status;

	return statfs(pnr_path_to_parent(PNR_FMT("%s", path)), &status) == 0 &&
	       status.f_type == FUSE_SUPER_MAGIC;
}

/* While a file on pmxcfs is replaced, it can be absent for a moment, and a long one can be torn. */
static int read_in_child(const struct pnr_ctx *ctx, const void *path, struct pnr_text *ret)
{
	PNR_AUTO(text) struct pnr_text before = { 0 };
	const char *file = PNR_PATH(ctx, "%s", (const char *)path);

	for (unsigned tries = 1;; tries++) {
		int r = read_once(file, ret);
		bool may_be_torn =
			r == 0 && ret->length > ONE_REQUEST && !pnr_text_equal(ret, &before);

		if ((r != -ENOENT && !may_be_torn) || !lies_on_fuse(file))
			return r;
		if (tries == TRIES)
			return may_be_torn ? -EAGAIN : r;
		pnr_drop_text(&before);
		pnr_text_append(&before, ret->data, ret->length);
		pnr_sleep_until(pnr_deadline_in(may_be_torn ? 0 : RETRY_MS));
	}
}

int pnr_pmxcfs_read(const struct pnr_ctx *ctx, const char *path, struct pnr_text *ret,
		    struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { PNR_FMT("cannot read %s", path), read_in_child, path };
	bool is_descriptor = pnr_path_is_descriptor(path);
	struct pnr_error fault;
	int r = is_descriptor ? pnr_file_read(path, PNR_CONFIG_MAX, ret)
			      : pnr_pmxcfs_run(ctx, call, ret, &fault);

	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, call.what,
				"it is larger than the 1 MiB that Proxmox VE can store",
				"check that it is the right file");
	if (r < 0 && is_descriptor)
		return pnr_fail_errno(err, r, call.what);
	return r == -ENOENT ? 0 : r < 0 ? pnr_pass_on(err, r, &fault) : 1;
}

/* The struct goes first, and then the text. */
void pnr_pmxcfs_send(const struct pnr_ctx *ctx, const char *name, const char *path,
		     struct pnr_text *output)
{
	struct pnr_pmxcfs_file file = { 0 };

	PNR_COPY(file.name, name);
	file.error = read_in_child(ctx, path, &file.text);
	if (file.error != -ENOENT) {
		pnr_text_append(output, &file, sizeof(file));
		pnr_text_append(output, file.text.data, file.text.length);
	}
	pnr_drop_text(&file.text);
}

static int by_name(const void *a, const void *b)
{
	return strcmp(((const struct pnr_pmxcfs_file *)a)->name,
		      ((const struct pnr_pmxcfs_file *)b)->name);
}

static void sort_without_repeats(struct pnr_pmxcfs_files *files)
{
	size_t kept = 0;

	if (files->count)
		qsort(files->items, files->count, sizeof(*files->items), by_name);
	PNR_EACH(file, files)
		if (kept && by_name(file, &files->items[kept - 1]) == 0)
			pnr_drop_text(&file->text);
		else
			files->items[kept++] = *file;
	files->count = kept;
}

int pnr_pmxcfs_collect(const struct pnr_ctx *ctx, struct pnr_pmxcfs_call call,
		       struct pnr_pmxcfs_files *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	int r = pnr_pmxcfs_run(ctx, call, &output, err);

	for (size_t at = 0; r == 0 && at < output.length;) {
		struct pnr_pmxcfs_file *file = PNR_APPEND(ret);

		if (!file)
			return pnr_fail_memory(err);
		memcpy(file, output.data + at, sizeof(*file));

		size_t length = file->text.length;

		file->text = (struct pnr_text){ 0 };
		pnr_text_append(&file->text, output.data + at + sizeof(*file), length);
		at += sizeof(*file) + length;
		if (file->text.failed)
			r = pnr_fail_memory(err);
	}
	sort_without_repeats(ret);
	return r;
}

void pnr_drop_pmxcfs_files(struct pnr_pmxcfs_files *files)
{
	PNR_EACH(file, files)
		pnr_drop_text(&file->text);
	free(files->items);
	*files = (struct pnr_pmxcfs_files){ 0 };
}

struct pattern {
	const char *folder, *suffix;
};

static bool cut_suffix(char *name, const char *suffix)
{
	size_t length = strlen(name), suffix_length = strlen(suffix);
	bool has_it = length > suffix_length && pnr_equal(name + length - suffix_length, suffix);

	if (has_it)
		name[length - suffix_length] = '\0';
	return has_it;
}

/* While a file is replaced, only its temporary file may show. */
static bool find_name(const struct pnr_ctx *ctx, const struct pattern *pattern, char *name)
{
	const char *path = PNR_FMT("%s/%s%s", pattern->folder, name, pattern->suffix);

	if (pattern->suffix[0] != '/') {
		cut_suffix(name, PNR_TEMP_SUFFIX);
		return cut_suffix(name, pattern->suffix);
	}
	return access(PNR_PATH(ctx, "%s", path), F_OK) == 0 ||
	       access(PNR_PATH(ctx, "%s" PNR_TEMP_SUFFIX, path), F_OK) == 0 ||
	       access(PNR_PATH(ctx, "%s", path), F_OK) == 0;
}

static int send_folder(const struct pnr_ctx *ctx, const void *input, struct pnr_text *output)
{
	const struct pattern *pattern = input;
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(ctx, "%s", pattern->folder));

	if (!folder)
		return errno == ENOENT ? 0 : -errno;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		char *name = PNR_FMT("%s", entry->d_name);

		if (name[0] != '.' && find_name(ctx, pattern, name))
			pnr_pmxcfs_send(ctx, name,
					PNR_FMT("%s/%s%s", pattern->folder, name, pattern->suffix),
					output);
	}
	return 0;
}

int pnr_pmxcfs_read_folder(const struct pnr_ctx *ctx, const char *folder, const char *suffix,
			   struct pnr_pmxcfs_files *ret, struct pnr_error *err)
{
	struct pnr_pmxcfs_call call = { PNR_FMT("cannot read %s", folder), send_folder,
					&(struct pattern){ folder, suffix } };

	return pnr_pmxcfs_collect(ctx, call, ret, err);
}

static int fail_unmounted(const struct pnr_ctx *ctx, int errnum, struct pnr_error *err)
{
	if (errnum == EACCES)
		return pnr_fail_errno(err, errnum, "cannot use " PNR_PMXCFS_FOLDER);
	if (ctx->offline && errnum != ENOTCONN)
		return pnr_fail(err, ENOENT, PNR_E_NO_PMXCFS,
				PNR_FMT("cannot use %s" PNR_PMXCFS_FOLDER, ctx->root),
				"there is no such directory",
				"create it, or leave storage.cfg alone ('add --no-register')");
	return pnr_fail(err, ENOTCONN, PNR_E_NO_PMXCFS, "cannot use " PNR_PMXCFS_FOLDER,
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
	int error = lstat(PNR_LPATH(ctx, PNR_PMXCFS_FOLDER "/local"), &status) < 0 ? errno : 0;
	int absence = statfs(PNR_PATH(ctx, PNR_PMXCFS_FOLDER "/."), &folder) < 0 ? errno : 0;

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
	int r = pnr_pmxcfs_run(
		ctx, (struct pnr_pmxcfs_call){ "cannot use " PNR_PMXCFS_FOLDER, state_in_child },
		&output, err);

	*ret = (struct pnr_pmxcfs){ .installed = true };
	if (output.length != sizeof(*ret))
		return r < 0 ? r : pnr_fail_memory(err);
	memcpy(ret, output.data, sizeof(*ret));
	return r < 0 ? fail_unmounted(ctx, -r, err) : 0;
}

int pnr_pmxcfs_check_writable(const struct pnr_ctx *ctx, struct pnr_error *err)
{
	struct pnr_pmxcfs state;
	int r = pnr_pmxcfs_state(ctx, &state, err);

	if (r < 0 || state.quorate)
		return r;
	return pnr_fail(err, EROFS, PNR_E_NO_QUORUM,
			"cannot change the files in " PNR_PMXCFS_FOLDER,
			"this node has no quorum, so " PNR_PMXCFS_FOLDER " is read-only",
			"see 'pvecm status', and run the same command again when it is quorate");
}
