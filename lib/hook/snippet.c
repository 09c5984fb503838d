#include "hook/snippet.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "config.h"
#include "host/share.h"
#include "node/node.h"
#include "pve-config/guard.h"

#define WAIT_MS 10000
#define TEMP_FILE "." PNR_SNIPPET_NAME ".new"
#define HOOK PNR_LIBEXECDIR "/hook"
#define HEADING "#!/bin/sh\n# Written by 'pve-nfs-rdma hook install'."
#define SCRIPT                                                                                     \
	HEADING " Without the package, guests start as usual.\n"                                   \
		"[ -x '" HOOK "' ] || exit 0\n"                                                    \
		"exec '" HOOK "' --wait %u -- \"$@\"\n"

struct job {
	char base[PATH_MAX + 1]; /* the node's own business; what lies beneath may be a server's */
	char folder[PATH_MAX];
	char mount_point[PATH_MAX]; /* that must be mounted first, or "" */
	const char *file, *script;
	bool changed;
};

static int fail_write(const struct job *job, int errnum, struct pnr_error *err)
{
	return pnr_fail_errno(err, errnum, PNR_FMT("cannot write %s", job->file));
}

static int refuse(const struct job *job, enum pnr_code code, const char *cause, const char *remedy,
		  struct pnr_error *err)
{
	return pnr_fail(err, EEXIST, code, PNR_FMT("cannot write %s", job->file), cause, remedy);
}

/* 1 if the file is as it should be, and 0 if it may be written. */
static int compare(const struct job *job, int folder, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text found = { 0 };
	PNR_AUTO(close) int fd = -1;
	struct stat status;

	if (fstatat(folder, PNR_SNIPPET_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : fail_write(job, errno, err);
	if (S_ISREG(status.st_mode))
		fd = openat(folder, PNR_SNIPPET_NAME,
			    O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || pnr_fd_read(fd, 4096, &found) < 0 ||
	    !pnr_after(pnr_text_string(&found), HEADING))
		return refuse(job, PNR_E_FILE_IN_USE,
			      "something that we did not write has that name",
			      "rename or delete it", err);
	return pnr_equal(found.data, job->script) && (status.st_mode & 0777) == 0755;
}

/* O_EXCL never follows a link, and renaming replaces one instead of what it points to. */
static int put(const struct job *job, int folder)
{
	unlinkat(folder, TEMP_FILE, 0);

	PNR_AUTO(close)
	int fd = openat(folder, TEMP_FILE, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0755);
	int r = fd < 0 ? -errno : pnr_fd_write(fd, job->script, strlen(job->script));

	if (r == 0 && (fsync(fd) < 0 || renameat(folder, TEMP_FILE, folder, PNR_SNIPPET_NAME) < 0))
		r = -errno;
	if (r < 0)
		unlinkat(folder, TEMP_FILE, 0);
	return r;
}

static bool is_mounted(const char *path)
{
	struct statx status;

	return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) == 0 &&
	       (status.stx_attributes & STATX_ATTR_MOUNT_ROOT);
}

static int install_in_child(void *data, struct pnr_error *err)
{
	struct job *job = data;

	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	umask(022);
	if (job->mount_point[0] && !is_mounted(job->mount_point))
		return refuse(job, PNR_E_NOT_MOUNTED, "its storage is not active on this node",
			      "see 'pvesm status', or choose a local storage", err);

	PNR_AUTO(close) int base = open(job->base, O_PATH | O_DIRECTORY | O_CLOEXEC);
	PNR_AUTO(close)
	int folder = base < 0 ? -errno : pnr_share_open_folder(base, job->folder, true);

	if (folder == -ENOTDIR)
		return refuse(job, PNR_E_NOT_A_FOLDER,
			      "a symbolic link or a file is in its way, and links inside a storage "
			      "are never followed",
			      "make it a real folder", err);

	int r = folder < 0 ? fail_write(job, folder, err) : compare(job, folder, err);

	if (r != 0)
		return r < 0 ? r : 0;
	job->changed = true;
	r = put(job, folder);
	return r < 0 ? fail_write(job, r, err) : 0;
}

static int check_stanza(const struct pnr_stanza *stanza, const char *id, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot keep the hook on '%.200s'", id);

	if (!stanza)
		return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, what,
				"there is no such storage", "see 'pvesm status'");
	if (!pnr_stanza_get(stanza, "path"))
		return pnr_fail(err, ENOTDIR, PNR_E_NO_SNIPPETS, what, "that storage has no folder",
				"choose a directory storage, such as 'local'");

	const char *content = pnr_stanza_get(stanza, "content") ?: "none";

	if (!pnr_list_has(content, "snippets"))
		return pnr_fail(err, EINVAL, PNR_E_NO_SNIPPETS, what, "its content has no snippets",
				PNR_FMT("run 'pvesm set %s --content %ssnippets' first", id,
					pnr_equal(content, "none") ? "" : PNR_FMT("%s,", content)));
	return 0;
}

static void locate(const struct pnr_node *node, const struct pnr_stanza *stanza, const char *folder,
		   struct job *job)
{
	const struct pnr_ctx *ctx = node->ctx;
	const char *path = pnr_stanza_get(stanza, "path");
	const struct pnr_mount *holder = pnr_mounts_holding(&node->mounts, path);
	const char *base = holder && holder->nfs ? holder->path : path;

	if (holder && holder->nfs)
		pnr_log(ctx, LOG_WARNING,
			"while '%s' is away, the hook is too, and cannot wait for it; a local "
			"storage suits it better",
			stanza->id);
	if (!ctx->offline)
		PNR_COPY(job->mount_point, pnr_stanza_mount_point(stanza) ?: "");
	PNR_COPY(job->base, PNR_PATH(ctx, "%s", base));
	pnr_format(job->folder, sizeof(job->folder), "%s/%s", path + strlen(base), folder);
}

int pnr_snippet_install(const struct pnr_ctx *ctx, const char *storage, unsigned wait_seconds,
			json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	struct job job = { .script = PNR_FMT(SCRIPT, wait_seconds) };
	char folder[PATH_MAX];
	int r = pnr_node_read(ctx, PNR_READ_ALL, &node, err) ?: pnr_node_check_config(&node, err);
	const struct pnr_stanza *stanza = pnr_node_stanza(&node, storage);

	if (r < 0 || (r = check_stanza(stanza, storage, err)) < 0)
		return r;
	pnr_content_folder("snippets", pnr_stanza_get(stanza, "content-dirs"), folder,
			   sizeof(folder));
	job.file = PNR_FMT("%s/%s/" PNR_SNIPPET_NAME, pnr_stanza_get(stanza, "path"), folder);
	locate(&node, stanza, folder, &job);
	r = pnr_task_run(install_in_child, &job, sizeof(job), pnr_ctx_deadline(ctx, WAIT_MS), err);
	if (r < 0)
		return r;
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "ok", true);
	pnr_json_set_bool(*ret, "changed", job.changed);
	pnr_json_set_string(*ret, "volume", PNR_FMT("%s:snippets/" PNR_SNIPPET_NAME, storage));
	pnr_json_set_string(*ret, "file", job.file);
	pnr_json_set_int(*ret, "wait", wait_seconds);
	return 0;
}
