/* fstab and storage.cfg, whoever wrote them. */
#include "base/file.h"
#include "base/path.h"
#include "doctor/check.h"
#include "fstab-gen/review.h"
#include "pve-config/guard.h"

/* The review's findings that hold wherever the options come from; the rest are about fstab. */
#define OPTION_FINDINGS "noac,short-timeout,small-transfers,new-option"

static void report(const struct check_context *context, const struct pnr_fstab_finding *finding,
		   bool grave)
{
	struct check_context renamed = *context;

	renamed.id = finding->code;
	(grave ? pnr_check_fail : pnr_check_warn)(
		&renamed,
		finding->line ? PNR_FMT("fstab line %u: %s", finding->line, finding->seen)
			      : finding->seen,
		finding->remedy);
}

static bool is_examined(const struct doctor_state *doctor, const struct pnr_fstab_entry *entry)
{
	PNR_EACH(share, &doctor->shares)
		if (share->origin == FROM_FSTAB && pnr_equal(share->entry.path, entry->path))
			return true;
	return false;
}

/* What concerns the options of one share is left to pnr_check_options(). */
static bool concerns_us(const struct doctor_state *doctor, const struct pnr_fstab_finding *finding)
{
	const struct pnr_fstab_entry *entry = finding->entry;

	if (!entry)
		return true;
	if (pnr_equal(finding->code, "bad-entry"))
		return !doctor->target || pnr_equal(doctor->target, entry->id);
	if (pnr_equal(finding->code, "duplicate-mount-point"))
		return is_examined(doctor, entry);
	return pnr_list_has("duplicate-id,boot-cycle", finding->code);
}

/* A broken line for some other file system is worth a word, but is no cause of our trouble. */
static bool is_grave(const struct doctor_state *doctor, const struct pnr_fstab_finding *finding)
{
	struct pnr_line line = { 0 };

	if (!pnr_equal(finding->code, "broken-line"))
		return finding->error;
	while (pnr_text_next_line(&doctor->fstab.text, &line))
		if (line.number == finding->line)
			return memmem(line.start, line.length, "nfs", 3);
	return false;
}

void pnr_check_fstab(const struct check_context *context)
{
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct pnr_error err = context->doctor->fstab_error;
	bool found = false;

	if (err.code[0] || pnr_fstab_review(&context->doctor->fstab.entries, &review, &err) < 0)
		return pnr_check_fail_with(context, &err);
	PNR_EACH(finding, &review) {
		if (!concerns_us(context->doctor, finding))
			continue;
		found = true;
		report(context, finding, is_grave(context->doctor, finding));
	}
	if (!found)
		pnr_check_pass(context, "mount and systemd can use every line");
}

void pnr_check_storage_cfg(const struct check_context *context)
{
	struct pnr_error err = context->doctor->config_error;

	if (access(PNR_PATH(context->ctx, "/etc/pve"), F_OK) < 0 && errno == ENOENT)
		pnr_check_skip(context, "Proxmox VE is not installed");
	else if (err.code[0] || pnr_config_check(&context->doctor->config, &err) < 0)
		pnr_check_fail_with(context, &err);
	else
		pnr_check_pass(context, "Proxmox VE can use every stanza");
}

static bool is_in_hosts(const struct pnr_ctx *ctx, const char *name)
{
	PNR_AUTO(text) struct pnr_text hosts = { 0 };

	pnr_file_read(PNR_PATH(ctx, "/etc/hosts"), 64 << 20, &hosts);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(&hosts, &line);) {
		char *words = PNR_FMT("%.*s", (int)strcspn(line.start, "#\n"), line.start);

		for (const char *word; (word = strsep(&words, " \t\r"));)
			if (strcasecmp(word, name) == 0)
				return true;
	}
	return false;
}

/* The review knows only the line, and so warns of things that the rest of the node rules out. */
static bool applies(const struct check_context *context, const struct pnr_fstab_finding *finding)
{
	const struct doctor_share *share = context->share;
	const char *code = finding->code;

	if (finding->harm != PNR_HARMS_ANY_CONTENT)
		return share->holds_guests || !share->stanza;
	if (share->origin != FROM_FSTAB)
		return pnr_list_has(OPTION_FINDINGS, code);
	if (pnr_equal(code, "needs-dns"))
		return !is_in_hosts(context->ctx, share->storage.server);
	/* The checks of the keeper and of nfsmount.conf go into these. */
	return !pnr_list_has("unmanaged,bare-rdma", code);
}

void pnr_check_options(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct pnr_fstab_entry entry = share->entry;
	bool found = false;

	entry.source = PNR_SOURCE(&share->storage);
	pnr_fstab_review_entry(&entry, &review);
	if (review.failed)
		return pnr_check_skip(context, strerror(ENOMEM));
	PNR_EACH(finding, &review) {
		if (!applies(context, finding))
			continue;
		found = true;
		report(context, finding,
		       finding->error ||
			       (share->holds_guests && finding->harm == PNR_CORRUPTS_GUEST_DISKS));
	}
	if (!found)
		pnr_check_pass(context, "none is known to do harm");
}

static void check_guard_of(const struct check_context *context, const struct pnr_stanza *stanza,
			   const struct doctor_share *share)
{
	const char *guard = pnr_stanza_mount_point(stanza);
	const char *seen =
		PNR_FMT("without is_mountpoint, Proxmox VE fills the local disk whenever "
			"%s is not mounted",
			pnr_stanza_get(stanza, "path"));
	const char *id = pnr_after(guard ?: "", PNR_GUARD_FOLDER "/");
	bool ours = share && pnr_equal(share->storage.id, stanza->id);

	if (!guard && !share)
		pnr_check_warn(
			context, seen,
			PNR_FMT("run 'pvesm set %s --is_mountpoint MOUNT-POINT'; or, if that "
				"is a local folder, 'pvesm set %s --shared 0'",
				stanza->id, stanza->id));
	else if (!guard)
		pnr_check_fail(context, seen,
			       ours ? PNR_FMT("run 'pve-nfs-rdma add %s'", stanza->id)
				    : PNR_FMT("run 'pvesm set %s --is_mountpoint %s'", stanza->id,
					      share->storage.path));
	else if (id && !pnr_fstab_by_id(&context->doctor->fstab.entries, id))
		pnr_check_fail(
			context, "the cluster has this storage, but this node's fstab has not",
			PNR_FMT("on a node that has it, run 'pve-nfs-rdma add %s --all-nodes'",
				id));
	else
		pnr_check_pass(context, PNR_FMT("it is active only while %s is mounted", guard));
}

void pnr_check_guard(const struct check_context *context)
{
	const struct doctor_state *doctor = context->doctor;

	PNR_EACH(stanza, &doctor->config) {
		const struct doctor_share *share = pnr_doctor_share_under(doctor, stanza);
		bool selected = doctor->target ? pnr_equal(doctor->target, stanza->id)
					       : pnr_equal(pnr_stanza_get(stanza, "shared"), "1");
		struct check_context of_stanza = *context;

		of_stanza.subject = stanza->id;
		if (pnr_doctor_stanza_applies(doctor, stanza) && pnr_equal(stanza->type, "dir") &&
		    (share || selected))
			check_guard_of(&of_stanza, stanza, share);
	}
}
