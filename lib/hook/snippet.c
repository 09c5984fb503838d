/* Proxmox VE runs a guest's hook only from a storage's snippets; this one calls our program. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "config.h"
#include "hook/hook.h"
#include "host/share.h"
#include "node/dependents.h"
#include "pve-config/config.h"

#define WAIT_MS 10000
#define SNIPPET_NAME "pve-nfs-rdma-hook"
#define TEMP_FILE "." SNIPPET_NAME ".new"
#define VZDUMP_CONF "/etc/vzdump.conf"
#define HOOK PNR_LIBEXECDIR "/hook"
#define HEADING "#!/bin/sh\n# Written by 'pve-nfs-rdma hook install'."
#define SCRIPT                                                                                     \
	HEADING " Without the package, guests start as usual.\n"                                   \
		"[ -x '" HOOK "' ] || exit 0\n"                                                    \
		"exec '" HOOK "' --wait %u -- \"$@\"\n"

#define WHAT(job) PNR_FMT("cannot %s %s", (job)->script ? "write" : "remove", (job)->file)

struct job {
	char base[PATH_MAX + 1]; /* the node's own business; what lies beneath may be a server's */
	char folder[PATH_MAX];
	char mount_point[PATH_MAX]; /* that must be mounted first, or "" */
	const char *file, *script;  /* @script is NULL to remove the file */
	bool dry_run, changed;
};

static int refuse(const struct job *job, enum pnr_code code, const char *cause, const char *remedy,
		  struct pnr_error *err)
{
	return pnr_fail(err, EEXIST, code, WHAT(job), cause, remedy);
}

/* 1 if the file is as it should be, and 0 if it may be written or removed. */
static int compare(const struct job *job, int folder, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text found = { 0 };
	PNR_AUTO(close) int fd = -1;
	struct stat status;

	if (fstatat(folder, SNIPPET_NAME, &status, AT_SYMLINK_NOFOLLOW) < 0)
		return errno == ENOENT ? 0 : pnr_fail_errno(err, errno, WHAT(job));
	if (S_ISREG(status.st_mode))
		fd = openat(folder, SNIPPET_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 || pnr_fd_read(fd, 4096, &found) < 0 ||
	    !pnr_after(pnr_text_string(&found), HEADING))
		return refuse(job, PNR_E_FILE_IN_USE, "another file already has that name",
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

	if (r == 0 && (fsync(fd) < 0 || renameat(folder, TEMP_FILE, folder, SNIPPET_NAME) < 0))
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

static int change_in_child(void *data, struct pnr_error *err)
{
	struct job *job = data;

	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	umask(022);
	if (job->mount_point[0] && !is_mounted(job->mount_point))
		return refuse(job, PNR_E_NOT_MOUNTED, "its storage is not active on this node",
			      "see 'pvesm status', or choose a local storage", err);

	PNR_AUTO(close) int base = open(job->base, O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool creates = job->script && !job->dry_run;
	PNR_AUTO(close)
	int folder = base < 0 ? -errno : pnr_share_open_folder(base, job->folder, creates);

	if (folder == -ENOENT && !creates) {
		job->changed = job->script;
		return 0;
	}
	if (folder == -ENOTDIR)
		return refuse(job, PNR_E_NOT_A_FOLDER,
			      "a symbolic link or a file is in its way, and links inside a storage "
			      "are never followed",
			      "make it a real directory", err);

	int r = folder < 0 ? pnr_fail_errno(err, folder, WHAT(job)) : compare(job, folder, err);

	if (r != 0)
		return r < 0 ? r : 0;
	if (job->dry_run)
		r = job->script || faccessat(folder, SNIPPET_NAME, F_OK, 0) == 0 ? 0 : -errno;
	else if (job->script)
		r = put(job, folder);
	else if (unlinkat(folder, SNIPPET_NAME, 0) < 0)
		r = -errno;
	job->changed = r == 0;
	return r < 0 && (job->script || r != -ENOENT) ? pnr_fail_errno(err, r, WHAT(job)) : 0;
}

static int check_stanza(const struct pnr_config *config, const char *id, bool installing,
			struct pnr_error *err)
{
	const struct pnr_stanza *stanza = pnr_config_find(config, id);
	const char *what = PNR_FMT("cannot use '%.200s' for the hook", id);

	if (!stanza)
		return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, what,
				PNR_FMT("there is no such storage%s",
					PNR_IS_IT(pnr_config_similar(config, id))),
				"see 'pvesm status'");
	if (!pnr_stanza_get(stanza, "path"))
		return pnr_fail(err, ENOTDIR, PNR_E_NO_SNIPPETS, what,
				"that storage has no directory",
				"choose a directory storage, such as 'local'");

	const char *content = pnr_stanza_get(stanza, "content") ?: "none";

	if (installing && !pnr_list_has(content, "snippets"))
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

	if (holder && holder->nfs && job->script)
		pnr_log(ctx, LOG_WARNING,
			"while '%s' is down, the hook on it cannot run; a local storage is a "
			"better place",
			stanza->id);
	if (!ctx->offline)
		PNR_COPY(job->mount_point, pnr_stanza_mount_point(stanza) ?: "");
	PNR_COPY(job->base, PNR_PATH(ctx, "%s", base));
	pnr_format(job->folder, sizeof(job->folder), "%s/%s", path + strlen(base), folder);
}

/* A guest whose hookscript is missing cannot start, and any guest may move to this node. */
static int check_guests(struct pnr_node *node, const char *storage, const struct job *job,
			struct pnr_error *err)
{
	int r = pnr_node_find_dependents(node, err);

	PNR_EACH(guest, &node->guests)
		PNR_EACH(volume, &guest->config)
			if (volume->needed && pnr_equal(volume->storage, storage) &&
			    pnr_equal(volume->name, "snippets/" SNIPPET_NAME))
				return refuse(
					job, PNR_E_IN_USE,
					PNR_FMT("the guest %u could not start without it",
						guest->vmid),
					PNR_FMT("run '%s set %u --delete hookscript' on %s first",
						guest->container ? "pct" : "qm", guest->vmid,
						guest->node),
					err);
	return r;
}

static int check_backups(const struct pnr_ctx *ctx, const struct job *job, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_file_read(PNR_PATH(ctx, VZDUMP_CONF), PNR_CONFIG_MAX, &text);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(&text, &line);)
		if (pnr_after(line.start, "script:") &&
		    memmem(line.start, line.length, job->file, strlen(job->file)))
			return refuse(
				job, PNR_E_IN_USE, "backups would fail without it",
				PNR_FMT("delete line %u of " VZDUMP_CONF " first", line.number),
				err);
	return 0;
}

int pnr_snippet_change(const struct pnr_ctx *ctx, const char *storage, const unsigned *wait,
		       bool dry_run, json_object **ret, struct pnr_error *err)
{
	const char *script = wait ? PNR_FMT(SCRIPT, *wait) : NULL;
	PNR_AUTO(node) struct pnr_node node = { 0 };
	struct job job = { .script = script, .dry_run = dry_run };
	char folder[PATH_MAX];
	int r = pnr_node_read(ctx, PNR_READ_ALL, &node, err) ?: pnr_node_check_config(&node, err);
	const struct pnr_stanza *stanza = pnr_node_stanza(&node, storage);

	if (r < 0 || (r = check_stanza(&node.config, storage, script, err)) < 0)
		return r;
	pnr_content_folder("snippets", pnr_stanza_get(stanza, "content-dirs"), folder,
			   sizeof(folder));
	job.file = PNR_FMT("%s/%s/" SNIPPET_NAME, pnr_stanza_get(stanza, "path"), folder);
	locate(&node, stanza, folder, &job);
	if (!script)
		r = check_guests(&node, storage, &job, err) ?: check_backups(ctx, &job, err);
	r = r
		    ?: pnr_task_run(change_in_child, &job, sizeof(job),
				    pnr_ctx_deadline(ctx, WAIT_MS), err);
	if (r < 0)
		return r;
	*ret = json_object_new_object();
	pnr_json_set_bool(*ret, "ok", true);
	pnr_json_set_bool(*ret, "changed", job.changed);
	pnr_json_set_bool(*ret, "dry_run", dry_run);
	pnr_json_set_string(*ret, "volume", PNR_FMT("%s:snippets/" SNIPPET_NAME, storage));
	pnr_json_set_string(*ret, "file", job.file);
	if (wait)
		pnr_json_set_int(*ret, "wait", *wait);
	return 0;
}
