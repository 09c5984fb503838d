/* What the server lets this node do on a share. */
#include <fcntl.h>

#include "base/remedies.h"
#include "doctor/check.h"

/* Root in an unprivileged container, as whom vzdump runs tar. */
#define CONTAINER_ROOT 100000

struct question {
	const struct doctor_share *share;
	char folder[PATH_MAX]; /* relative to the mount point */
};

static int try_container(void *data, struct pnr_error *err)
{
	const struct question *question = data;
	int r = pnr_share_become(CONTAINER_ROOT);

	(void)err;
	if (r < 0)
		return r;

	PNR_AUTO(close) int share = pnr_share_open(question->share->storage.path);
	PNR_AUTO(close)
	int fd = share < 0 ? -errno : pnr_share_open_folder(share, question->folder, false);

	return fd < 0 ? fd : faccessat(fd, ".", X_OK, 0) < 0 ? -errno : 0;
}

/* One trial answers for this check and the next. It makes no file where Proxmox VE makes none. */
void pnr_check_locks(const struct check_context *context)
{
	struct doctor_share *share = context->share;
	const struct pnr_use *use = &share->known->use;
	struct pnr_share_rights *rights = &share->rights;
	const struct pnr_error *fault = &rights->lock_error;
	struct pnr_error err;

	*rights = (struct pnr_share_rights){
		share->storage.path, use->base, use->folders,
		geteuid() == 0 && (use->needs_writing || share->known->kind == PNR_MANAGED)
	};
	if (pnr_share_try_rights(rights, pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), &err) < 0)
		pnr_check_unknown(context, PNR_FMT("%s: %s", err.what, err.cause), err.remedy);
	else if (rights->locks == PNR_LOCKS_WORK)
		pnr_check_pass(context, "a file can be locked");
	else if (rights->locks == PNR_LOCKS_UNKNOWN)
		pnr_check_skip(context, "there is no file to lock, and none may be made");
	else
		pnr_check_fault(context,
				pnr_share_holds(share->known, share->stanza, PNR_GUEST_DISKS),
				PNR_FMT("%s: %s", fault->what, fault->cause), fault->remedy);
}

static void report_owners(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	enum pnr_owners owners = share->rights.owners;
	const char *limit = pnr_owners_limit(owners);

	if (owners == PNR_OWNERS_MAPPED && pnr_share_holds(share->known, share->stanza, "rootdir"))
		pnr_check_warn(context, limit, pnr_owners_remedy(owners));
	else
		pnr_check_pass(context, limit ? PNR_FMT("root may write, though %s", limit)
					      : "root may write");
}

/* The mount knows best. The probe has to do for a share that is not mounted. */
void pnr_check_root_access(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const struct pnr_share_details *details =
		share->mount ? &pnr_doctor_verdict(context->doctor, share)->check.job.found.details
			     : &(struct pnr_share_details){ 0 };
	bool must_write = share->known && share->known->use.needs_writing;
	bool writes = details->root_writes || share->rights.has_written;
	int error = details->write_error
			    ?: writes		 ? 0
		       : share->probed.read_only ? EROFS
		       : share->probed.squashed	 ? EACCES
						 : 0;

	if (!share->storage.export[0] || (!must_write && pnr_storage_is_read_only(&share->storage)))
		return;
	if (!share->mount && pnr_list_has(share->blocked.data, "export"))
		pnr_check_skip(context, "it needs the check 'export'");
	else if (must_write && share->mount && pnr_list_has(share->mount->options, "ro"))
		pnr_check_fail(context, "it is mounted read-only, but Proxmox VE must write there",
			       "take 'ro' out of its options");
	else if (error && !must_write && share->stanza && !share->storage.id[0])
		pnr_check_pass(context, "root may only read, which is enough for its content");
	else if (error == EROFS)
		pnr_check_fault(context, must_write, "the share is read-only",
				PNR_READ_ONLY_REMEDY);
	else if (error)
		pnr_check_fault(context, must_write, PNR_ROOT_MAY_NOT_WRITE,
				PNR_ROOT_MAY_NOT_WRITE_REMEDY);
	else if (writes)
		report_owners(context);
	else
		pnr_check_skip(context, geteuid() != 0
						? "this check needs root"
						: "root has access, but only a write could show "
						  "whether it is mapped to another user");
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
	const struct doctor_share *share = context->share;
	struct question question = { share };
	char dump[512];

	if (!pnr_stanza_holds(context->share->stanza, "backup"))
		return;
	if (backups_have_tmpdir(context->ctx))
		return pnr_check_pass(context, "vzdump keeps its temporary files elsewhere");
	pnr_content_folder("backup", pnr_stanza_get(share->stanza, "content-dirs"), dump,
			   sizeof(dump));
	pnr_format(question.folder, sizeof(question.folder), "%s/%s", share->known->use.base, dump);

	int r = pnr_task_run(try_container, &question, sizeof(question),
			     pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), NULL);
	const char *folder = PNR_FMT("%s%s", context->share->storage.path, question.folder);

	if (r == -EACCES)
		pnr_check_warn(context,
			       PNR_FMT("user %d cannot enter %s, so backups of unprivileged "
				       "containers fail",
				       CONTAINER_ROOT, folder),
			       "run 'chmod o+x' on it and on the directories above it, or set "
			       "'tmpdir: /var/tmp' in /etc/vzdump.conf");
	else if (r < 0)
		pnr_check_skip(context, r == -EPERM   ? "this check needs root"
					: r == -ETIME ? "the mount did not answer in time"
						      : PNR_FMT("cannot ask: %s", strerror(-r)));
	else
		pnr_check_pass(context, PNR_FMT("user %d can enter %s", CONTAINER_ROOT, folder));
}
