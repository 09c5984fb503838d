/* Whom the server lets in. It is asked with ACCESS, so nothing is written. */
#include <fcntl.h>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "doctor/check.h"
#include "host/share.h"
#include "node/stanza.h"

#define NOBODY 65534
/* Root in an unprivileged container, as whom vzdump runs tar. */
#define CONTAINER_ROOT 100000
#define UNUSED_GROUPS 0x70000000

struct question {
	const struct doctor_share *share;
	char folder[PATH_MAX]; /* relative to the mount point */
	bool conclusive;
};

/*
 * The client caches the answers for each set of credentials, through any change of the export. A
 * group that no earlier run had makes it ask the server.
 */
static int open_as(const struct question *question, uid_t user)
{
	gid_t group = UNUSED_GROUPS + getpid();

	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	if (setgroups(1, &group) < 0 || setgid(user) < 0 || setuid(user) < 0)
		return -errno;

	int fd = open(question->share->storage.path, O_PATH | O_DIRECTORY | O_CLOEXEC);

	return fd < 0 ? -errno : fd;
}

/* Being let into a folder proves something only if a squashed root would not be. */
static int try_root(void *data, struct pnr_error *err)
{
	struct question *question = data;
	PNR_AUTO(close) int share = open_as(question, 0);
	const char *const folders[] = { "", PNR_FMT(PNR_MARKER, question->share->storage.id),
					question->folder };
	struct stat status;

	(void)err;
	for (size_t i = 0; share >= 0 && i < PNR_COUNT(folders) && !question->conclusive; i++) {
		PNR_AUTO(close) int fd = pnr_share_open_folder(share, folders[i], false);

		if (fd < 0 && fd != -EACCES)
			continue;
		if (fd < 0 || faccessat(fd, ".", W_OK, 0) < 0)
			return fd < 0 ? fd : -errno;
		question->conclusive = fstat(fd, &status) == 0 && status.st_uid != NOBODY &&
				       status.st_gid != NOBODY && !(status.st_mode & S_IWOTH);
	}
	return share < 0 ? share : 0;
}

static int try_container(void *data, struct pnr_error *err)
{
	const struct question *question = data;
	PNR_AUTO(close) int share = open_as(question, CONTAINER_ROOT);
	PNR_AUTO(close)
	int fd = share < 0 ? share : pnr_share_open_folder(share, question->folder, false);

	(void)err;
	return fd < 0 ? fd : faccessat(fd, ".", X_OK, 0) < 0 ? -errno : 0;
}

static int ask(const struct check_context *context, pnr_task_fn *fn, const char *content,
	       struct question *question)
{
	const struct doctor_share *share = question->share = context->share;
	char folder[PATH_MAX];

	if (share->stanza) {
		const char *path = pnr_stanza_get(share->stanza, "path");

		pnr_content_folder(content, pnr_stanza_get(share->stanza, "content-dirs"), folder,
				   sizeof(folder));
		pnr_format(question->folder, sizeof(question->folder), "%s/%s",
			   path + strlen(share->storage.path), folder);
	}
	return pnr_task_run(fn, question, sizeof(*question),
			    pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), NULL);
}

static void skip_for(const struct check_context *context, int r)
{
	pnr_check_skip(context, r == -EPERM   ? "only root can ask this"
				: r == -ETIME ? "the mount did not answer in time"
					      : PNR_FMT("cannot ask: %s", strerror(-r)));
}

void pnr_check_root_access(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	bool must_write = share->holds_guests || pnr_stanza_holds(share->stanza, "backup");
	struct question question = { 0 };
	int r = share->probed.read_only ? -EROFS : share->probed.squashed ? -EACCES : 0;

	if (!share->storage.export[0] ||
	    (!must_write && pnr_list_has(share->storage.options, "ro")))
		return;
	if (r == 0 && share->mount)
		r = ask(context, try_root, "images", &question);
	if (must_write && share->mount && pnr_list_has(share->mount->options, "ro"))
		pnr_check_fail(context, "it is mounted read-only, but Proxmox VE must write there",
			       "take 'ro' out of its options");
	else if ((r == -EACCES || r == -EROFS) && !must_write && share->stanza)
		pnr_check_pass(context, "root may only read, which is enough for its content");
	else if (r == -EACCES || r == -EROFS)
		(must_write ? pnr_check_fail : pnr_check_warn)(
			context,
			r == -EROFS ? "the export is read-only"
				    : "root may not write: the export squashes root",
			DOCTOR_EXPORT_REMEDY(context));
	else if (r < 0)
		skip_for(context, r);
	else if (question.conclusive)
		pnr_check_pass(context, "root may write");
	else
		pnr_check_skip(context, "root is let in, but only a write could tell as whom");
}

static bool backups_have_tmpdir(const struct pnr_ctx *ctx)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_file_read(PNR_PATH(ctx, "/etc/vzdump.conf"), 1 << 20, &text);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(&text, &line);)
		if (pnr_after(line.start, "tmpdir:"))
			return true;
	return false;
}

void pnr_check_container_backups(const struct check_context *context)
{
	struct question question = { 0 };

	if (!pnr_stanza_holds(context->share->stanza, "backup"))
		return;
	if (backups_have_tmpdir(context->ctx))
		return pnr_check_pass(context, "vzdump keeps its temporary files elsewhere");

	int r = ask(context, try_container, "backup", &question);
	const char *folder = PNR_FMT("%s%s", context->share->storage.path, question.folder);

	if (r == -EACCES)
		pnr_check_warn(context,
			       PNR_FMT("user %d cannot enter %s, so backups of unprivileged "
				       "containers fail",
				       CONTAINER_ROOT, folder),
			       "run 'chmod o+x' on it and on the folders above it, or set "
			       "'tmpdir: /var/tmp' in /etc/vzdump.conf");
	else if (r < 0)
		skip_for(context, r);
	else
		pnr_check_pass(context, PNR_FMT("user %d can enter %s", CONTAINER_ROOT, folder));
}
