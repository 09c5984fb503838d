#include "change/adopt.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/review.h"
#include "node/stanza.h"

/* What the kernel and the server agree on by themselves, but /proc/mounts shows as options. */
#define AGREED "rsize,wsize,namlen"

static int read_entry(struct pnr_plan *plan, const struct pnr_fstab_entry *entry,
		      const char *origin, struct pnr_text *dropped, struct pnr_error *err)
{
	const struct pnr_request *request = plan->request;
	const struct pnr_overrides overrides = { request->source, request->values };
	struct pnr_storage found;
	int r = pnr_entry_read_overridden(entry, origin, &overrides, &found, dropped, err);

	if (r < 0)
		return r;
	PNR_COPY(found.id, plan->want.storage.id);
	PNR_COPY(found.path, plan->want.storage.path);

	const char *transport = pnr_request_get(request, PNR_FLAG_TRANSPORT) ?: "";
	bool keeps_transport =
		entry->id || strcasecmp(transport, pnr_transport_name(found.transport)) == 0;

	plan->want.storage = keeps_transport ? found : pnr_storage_over(&found, PNR_RDMA);
	return 0;
}

static int read_line(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	const struct pnr_fstab_entry *line = plan->now.line;
	const char *origin = PNR_FMT("line %u of fstab", line->line.number);

	if (line->lacks)
		pnr_plan_warn(plan, PNR_FMT("%s lacks its %s, so mount could not use it; it is "
					    "taken as an NFS mount of %s",
					    origin, line->lacks, line->source));
	return read_entry(plan, line, origin, dropped, err);
}

static int read_stanza(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	char source[PNR_SOURCE_SIZE];
	struct pnr_fstab_entry entry = pnr_stanza_entry(plan->now.stanza, source);

	return read_entry(plan, &entry, "the entry in storage.cfg", dropped, err);
}

static int read_mount(struct pnr_plan *plan, const struct pnr_mount *mount, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text options = { 0 };
	char *rest = PNR_FMT("%s", mount->options);

	for (const char *item; (item = strsep(&rest, ","));)
		if (!pnr_list_has(AGREED, PNR_FMT("%.*s", (int)strcspn(item, "="), item)))
			pnr_text_join(&options, ",", item);

	struct pnr_fstab_entry entry = { .source = mount->source,
					 .path = mount->path,
					 .type = mount->type,
					 .options = (char *)pnr_text_string(&options),
					 .nfs = true };

	return options.failed ? pnr_fail_memory(err)
			      : read_entry(plan, &entry, "the live mount", NULL, err);
}

int pnr_inherit(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	const char *path = plan->want.storage.path;
	const struct pnr_fstab_entry *line = pnr_fstab_by_path(&plan->node->fstab.entries, path);
	const struct pnr_share *share = pnr_index_get(&plan->node->shares_by_path, path);
	const struct pnr_mount *mount = pnr_mounts_at(&plan->node->mounts, path);
	bool adopts = pnr_request_has(plan->request, PNR_FLAG_ADOPT);

	if (adopts && !plan->now.line && line && line->nfs && !line->id) {
		plan->now.line = line;
		plan->want.adopting = true;
	}
	plan->want.adopting |= adopts && pnr_units_adoptable(&plan->node->units, path);
	/* As in systemd, a unit outranks a line. */
	if (adopts && share && share->unit && !(plan->now.line && plan->now.line->id))
		return read_entry(plan, &share->unit->entry, share->unit->file, dropped, err);
	if (plan->now.line)
		return read_line(plan, dropped, err);
	if (pnr_stanza_is(plan->now.stanza, "nfs"))
		return read_stanza(plan, dropped, err);
	if (!adopts || !mount || !mount->nfs || line || plan->request->source)
		return 0;
	plan->want.adopting = true;
	return read_mount(plan, mount, err);
}

/* The first line that names @path, although it is no entry for it; or 0. */
static unsigned find_unusable_line(const struct pnr_text *fstab, const char *path, bool *is_comment)
{
	for (struct pnr_line line = { 0 }; pnr_text_next_line(fstab, &line);) {
		const char *found = memmem(line.start, line.length, path, strlen(path));
		const char *next = found ? found + strlen(path) : NULL;

		/* The last byte starts a no-break space. */
		if (!found || !strchr(" \t\r\n\xc2", next[*next == '/']) ||
		    !memmem(line.start, found - line.start, ":/", 2))
			continue;
		*is_comment = line.start[strspn(line.start, " \t")] == '#';
		return line.number;
	}
	return 0;
}

static const struct pnr_unit *find_unit(const struct pnr_node *node, const char *path)
{
	PNR_EACH(unit, &node->units)
		if (pnr_unit_is_for(unit, path))
			return unit;
	return NULL;
}

/* A hand-made share that may have been meant: one of the given source, or else the first. */
static const struct pnr_share *find_candidate(const struct pnr_plan *plan)
{
	PNR_EACH(share, &plan->node->shares)
		if ((*share)->kind == PNR_HAND_MADE &&
		    (!plan->request->source ||
		     pnr_equal(PNR_SOURCE(&(*share)->storage), PNR_SOURCE(&plan->want.storage))))
			return *share;
	return NULL;
}

struct reason {
	char cause[512], remedy[512];
};

static void give(struct reason *reason, const char *cause, const char *remedy)
{
	PNR_COPY(reason->cause, cause);
	PNR_COPY(reason->remedy, remedy);
}

static void find_reason(const struct pnr_plan *plan, struct reason *ret)
{
	const struct pnr_node *node = plan->node;
	const char *id = plan->want.storage.id, *path = plan->want.storage.path;
	const struct pnr_fstab_entry *line = pnr_fstab_by_path(&node->fstab.entries, path);
	const struct pnr_share *other = plan->now.stanza ? NULL : find_candidate(plan);
	const struct pnr_unit *unit = find_unit(node, path);
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct pnr_error hidden;
	bool is_comment = false;
	unsigned unusable = find_unusable_line(&node->fstab.text, path, &is_comment);
	const char *nothing = PNR_FMT("no fstab line, mount unit or NFS mount is for %s", path);

	if (!pnr_fstab_review_encoding(&node->fstab.text, &review) && !review.failed)
		give(ret, PNR_FMT("fstab cannot be read: %s", review.items->seen),
		     review.items->remedy);
	else if (pnr_config_check_hidden(&node->config, id, &hidden) < 0)
		give(ret, PNR_FMT("%s: %s", hidden.what, hidden.cause), hidden.remedy);
	else if (line && line->id)
		give(ret, PNR_FMT("%s belongs to the storage '%s' already", path, line->id),
		     PNR_FMT("run 'pve-nfs-rdma add %s' to change that storage", line->id));
	else if (line)
		give(ret,
		     PNR_FMT("line %u of fstab, for %s, is not of the type nfs", line->line.number,
			     path),
		     "correct that line, or choose another --path");
	else if (unit)
		give(ret, PNR_FMT("%s does not mount an NFS share on %s", unit->file, path),
		     "give SERVER:/EXPORT after the ID");
	else if (unusable)
		give(ret,
		     PNR_FMT("line %u of fstab names %s, but %s", unusable, path,
			     is_comment ? "it is a comment" : "mount cannot read it"),
		     is_comment ? "give SERVER:/EXPORT after the ID"
				: "correct it as 'pve-nfs-rdma-fstab --check /etc/fstab' says");
	else if (plan->now.stanza)
		give(ret, nothing, "give SERVER:/EXPORT after the ID");
	else
		give(ret,
		     PNR_FMT("%s, and storage.cfg has no '%s'%s", nothing, id,
			     PNR_IS_IT(pnr_config_similar(&node->config, id))),
		     !other ? "give the mount point with --path, or SERVER:/EXPORT for a new "
			      "storage"
		     : other->stanza ? PNR_FMT("to take over the mount on %s, run '%s'",
					       other->storage.path, PNR_ADD_COMMAND(other))
				     : PNR_FMT("to take over the mount on %s, give '--path %s'",
					       other->storage.path, other->storage.path));
}

int pnr_explain_nothing_to_adopt(struct pnr_plan *plan, struct pnr_error *err)
{
	const char *id = plan->want.storage.id;
	const struct pnr_share *other = find_candidate(plan);
	struct reason reason;

	if (plan->now.line || (plan->now.stanza && plan->want.storage.server[0])) {
		pnr_log(plan->ctx, LOG_INFO, "nothing to adopt: %s manages '%s' already",
			plan->want.kind == PNR_PVE_NFS ? "Proxmox VE" : "pve-nfs-rdma", id);
		return 0;
	}
	find_reason(plan, &reason);
	if (!plan->want.storage.server[0])
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("there is nothing to adopt as '%s'", id), reason.cause,
				reason.remedy);
	pnr_plan_warn(plan, PNR_FMT("there is nothing to adopt, so '%s' is a new storage: %s", id,
				    reason.cause));
	if (other)
		pnr_plan_warn(plan, PNR_FMT("that export is also mounted on %s; to take that mount "
					    "over instead, use '%s'",
					    other->storage.path, PNR_ADD_COMMAND(other)));
	return 0;
}
