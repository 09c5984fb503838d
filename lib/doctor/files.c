/* fstab and storage.cfg, whoever wrote them. */
#include "change/drift.h"
#include "doctor/check.h"
#include "fstab-gen/review.h"

/* The review's findings that hold wherever the options come from; the rest are about fstab. */
#define OPTION_FINDINGS "noac,short-timeout,small-transfers,new-option"

static void report(const struct check_context *context, const struct pnr_fstab_finding *finding,
		   bool grave)
{
	struct check_context renamed = *context;

	renamed.id = finding->code;
	pnr_check_fault(&renamed, grave,
			finding->line ? PNR_FMT("fstab line %u: %s", finding->line, finding->seen)
				      : finding->seen,
			finding->remedy);
	pnr_json_set_int(pnr_json_item(context->results, pnr_json_length(context->results) - 1),
			 DOCTOR_LINE, finding->line);
}

static bool is_examined(const struct doctor_state *doctor, const struct pnr_fstab_entry *entry)
{
	PNR_EACH(share, &doctor->shares)
		if (share->known && share->known->line &&
		    pnr_equal(share->storage.path, entry->path))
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
	while (pnr_text_next_line(&doctor->node.fstab.text, &line))
		if (line.number == finding->line)
			return memmem(line.start, line.length, "nfs", 3) ||
			       memmem(line.start, line.length, "rdma", 4);
	return false;
}

static void report_unusable_units(const struct check_context *context)
{
	const char *target = context->doctor->target;
	struct check_context of_unit = *context;

	of_unit.id = "bad-entry";
	PNR_EACH(item, &context->doctor->node.shares) {
		const struct pnr_share *share = *item;

		of_unit.subject = share->name;
		if (share->unit && share->error.code[0] &&
		    (!target || pnr_equal(target, share->name)))
			pnr_check_warn(&of_unit,
				       PNR_FMT("%s: %s", share->unit->file, share->error.cause),
				       share->error.remedy);
	}
}

void pnr_check_fstab(const struct check_context *context)
{
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct pnr_error err = context->doctor->node.fstab_error;
	bool found = false;

	if (err.code[0] ||
	    pnr_fstab_review(&context->doctor->node.fstab.entries, &review, &err) < 0)
		return pnr_check_fail_with(context, &err);
	PNR_EACH(finding, &review) {
		if (!concerns_us(context->doctor, finding))
			continue;
		found = true;
		report(context, finding, is_grave(context->doctor, finding));
	}
	if (!found)
		pnr_check_pass(context, "mount and systemd can use every line");
	report_unusable_units(context);
}

void pnr_check_storage_cfg(const struct check_context *context)
{
	struct pnr_error err = context->doctor->node.config_error;

	if (!context->doctor->node.pmxcfs.installed)
		pnr_check_skip(context, "Proxmox VE is not installed");
	else if (err.code[0] || pnr_config_check(&context->doctor->node.config, &err) < 0)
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
		return share->known->use.holds_guests || !share->stanza;
	if (!share->known->line && !share->known->unit)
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
	struct pnr_fstab_entry entry = DOCTOR_ENTRY(share);
	bool found = false;

	pnr_fstab_review_entry(&entry, &review);
	if (review.failed)
		return pnr_check_skip(context, strerror(ENOMEM));
	PNR_EACH(finding, &review) {
		if (!applies(context, finding))
			continue;
		found = true;
		report(context, finding,
		       finding->error || (share->known->use.holds_guests &&
					  finding->harm == PNR_CORRUPTS_GUEST_DISKS));
	}
	if (!found)
		pnr_check_pass(context, "no mount option is known to do harm");
}

static const char *guard_remedy(const struct pnr_share *share, const struct pnr_stanza *stanza,
				char buffer[1024])
{
	if (share->kind == PNR_MANAGED && share->stanza == stanza)
		return pnr_format(buffer, 1024, "run '%s'", PNR_ADD_COMMAND(share));
	return pnr_format(buffer, 1024, "run 'pvesm set %s --is_mountpoint %s'", stanza->id,
			  share->kind == PNR_MANAGED ? PNR_FMT(PNR_GUARD_LINK, share->name)
						     : share->storage.path);
}

/* @share, which may be NULL, is the one that @stanza lies on. */
static void check_guard_of(const struct check_context *context, const struct pnr_stanza *stanza,
			   const struct pnr_share *share)
{
	const char *guard = pnr_stanza_mount_point(stanza);
	const char *seen = PNR_FMT(
		"without is_mountpoint, Proxmox VE fills the local disk whenever %s is not mounted",
		pnr_stanza_get(stanza, "path"));
	const struct pnr_share *guardian =
		pnr_node_managed(&context->doctor->node, pnr_stanza_guard_id(stanza));
	struct pnr_health left_out = pnr_left_out_health(&context->doctor->node,
							 &context->doctor->definitions, stanza->id);
	char remedy[1024];

	if (!guard && !share)
		pnr_check_warn(context, seen,
			       PNR_FMT("run 'pvesm set %s --is_mountpoint MOUNT-POINT'; or, if "
				       "that is a local directory, 'pvesm set %s --shared 0'",
				       stanza->id, stanza->id));
	else if (!guard)
		pnr_check_fail(context, seen, guard_remedy(share, stanza, remedy));
	else if (left_out.fault != PNR_FAULT_NONE)
		pnr_check_warn(context, left_out.cause, left_out.remedy);
	else if (pnr_stanza_guard_id(stanza) && (!guardian || !guardian->line))
		pnr_check_fail(
			context,
			"the cluster has this storage, but this node's fstab has no line for it",
			guardian && guardian->use.add_flags.adopt
				? PNR_FMT("run '%s'", PNR_ADD_COMMAND(guardian))
				: PNR_FMT("on a node that has it, run 'pve-nfs-rdma add %s "
					  "--all-nodes'",
					  pnr_stanza_guard_id(stanza)));
	else if (share && share->kind == PNR_MANAGED && pnr_share_must_guard(share, stanza))
		pnr_check_warn(context,
			       PNR_FMT("the storage '%s' lacks the guard link, so it hangs Proxmox "
				       "VE in an outage",
				       stanza->id),
			       guard_remedy(share, stanza, remedy));
	else
		pnr_check_pass(context, PNR_FMT("it is active only while %s is mounted", guard));
}

static bool is_checked(const struct doctor_state *doctor, const struct pnr_share *known)
{
	PNR_EACH(share, &doctor->shares)
		if (known && share->known == known)
			return true;
	return false;
}

void pnr_check_guard(const struct check_context *context)
{
	const struct doctor_state *doctor = context->doctor;

	PNR_EACH(stanza, &doctor->node.config) {
		const struct pnr_share *share = pnr_node_share_of(&doctor->node, stanza->id, NULL);
		bool selected = doctor->target ? pnr_equal(doctor->target, stanza->id)
					       : pnr_stanza_says(stanza, "shared", "1");
		struct check_context of_stanza = *context;

		of_stanza.subject = stanza->id;
		if (pnr_stanza_is_used_on(stanza, doctor->node.members.self) &&
		    pnr_stanza_is_directory(stanza) && (is_checked(doctor, share) || selected))
			check_guard_of(&of_stanza, stanza, share);
	}
	PNR_EACH(share, &doctor->shares) {
		struct check_context of_share = *context;

		of_share.subject = share->name;
		if (share->known && share->known->dependents.folders.length)
			pnr_check_warn(
				&of_share,
				PNR_FMT("these lead to the share past its guard, so they hang "
					"Proxmox VE in an outage: %s",
					share->known->dependents.folders.data),
				"put a real directory in the place of each link, and allow "
				"that content on the share's own storage");
	}
}

void pnr_check_registration(const struct check_context *context)
{
	struct pnr_health health = pnr_registration_health(context->share->known);

	if (health.fault != PNR_FAULT_NONE)
		pnr_check_warn(context, health.cause, health.remedy);
}

/* Whatever else status would report, so that the two agree. */
void pnr_check_drift(const struct check_context *context)
{
	PNR_AUTO(drift) struct pnr_drift drift = { 0 };
	PNR_AUTO(text) struct pnr_text seen = { 0 };

	if (context->share->known->kind != PNR_MANAGED)
		return;
	pnr_drift_find(&context->doctor->node, &context->doctor->definitions,
		       pnr_doctor_verdict(context->doctor, context->share), &drift);
	PNR_JSON_EACH(text, drift.texts)
		pnr_text_join(&seen, "; ", json_object_get_string(text));
	if (seen.length)
		pnr_check_warn(context, seen.data, PNR_FMT("run '%s'", drift.command));
	else if (pnr_json_get(drift.definition, "exception"))
		pnr_check_pass(context, PNR_FMT("this node differs from the cluster on purpose: %s",
						pnr_json_string(drift.definition, "exception")));
	else
		pnr_check_pass(context, "the node's files are as add writes them");
}
