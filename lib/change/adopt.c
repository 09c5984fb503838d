/* What add takes over from a set-up that someone else has made. */
#include "change/internal.h"

#include "base/path.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/ordering.h"
#include "fstab-gen/review.h"

/* What the kernel and the server agree on by themselves, but /proc/mounts shows as options. */
#define AGREED "rsize,wsize,namlen"
#define NAME_BYTES "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:-_.@/\\"

/* The keeper starts after the first and before the second, so the reverse would be a cycle. */
#define EARLY                                                                                      \
	"local-fs-pre.target,local-fs.target,sysinit.target,basic.target,network-pre.target,"      \
	"network.target,network-online.target,networking.service,rdma-hw.target,"                  \
	"systemd-modules-load.service,rdma-load-modules@rdma.service"
#define LATE                                                                                       \
	"pve-guests.service,pve-ha-lrm.service,multi-user.target,graphical.target,default.target"
/* The mount is pulled in by one of these, and systemd orders it before the last by itself. */
#define BOOT_TARGETS                                                                               \
	"remote-fs.target,local-fs.target,multi-user.target,graphical.target,default.target,"      \
	"umount.target"

/* Settings of a unit that our line holds, or that mean nothing once the keeper mounts. */
#define REPLACED_KEYS                                                                              \
	"What,Where,Type,Options,Description,Documentation,DefaultDependencies,Conflicts,"         \
	"DirectoryMode,TimeoutSec,TimeoutIdleSec"

static int read_entry(struct pnr_plan *plan, const struct pnr_fstab_entry *entry,
		      const char *origin, struct pnr_text *dropped)
{
	const struct pnr_request *request = plan->request;
	const struct pnr_overrides overrides = { request->source, request->values };
	struct pnr_storage found;
	int r = pnr_entry_read_overridden(entry, origin, &overrides, &found, dropped, plan->err);

	if (r < 0)
		return r;
	PNR_COPY(found.id, plan->id);
	PNR_COPY(found.path, plan->want.storage.path);

	const char *transport = pnr_request_get(request, PNR_FLAG_TRANSPORT) ?: "";
	bool keeps_transport =
		entry->id || strcasecmp(transport, pnr_transport_name(found.transport)) == 0;

	plan->want.storage = keeps_transport ? found : pnr_storage_over(&found, PNR_RDMA);
	return 0;
}

static int read_line(struct pnr_plan *plan, struct pnr_text *dropped)
{
	const struct pnr_fstab_entry *line = plan->now.line;
	const char *origin = PNR_FMT("line %u of fstab", line->line.number);

	if (line->lacks)
		pnr_plan_warn(plan,
			      "%s lacks its %s, so mount could not use it; it is taken as an NFS "
			      "mount of %s",
			      origin, line->lacks, line->source);
	return read_entry(plan, line, origin, dropped);
}

static int read_mount(struct pnr_plan *plan, const struct pnr_mount *mount)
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

	return options.failed ? pnr_fail_memory(plan->err)
			      : read_entry(plan, &entry, "the live mount", NULL);
}

int pnr_inherit(struct pnr_plan *plan, struct pnr_text *dropped)
{
	const char *path = plan->want.storage.path;
	const struct pnr_fstab_entry *line = pnr_fstab_by_path(&plan->node->fstab.entries, path);
	const struct pnr_share *share = pnr_index_get(&plan->node->shares_by_path, path);
	const struct pnr_mount *mount = pnr_mounts_at(&plan->node->mounts, path);
	bool adopts = pnr_plan_has(plan, PNR_FLAG_ADOPT);

	if (plan->now.line_is_left_over)
		return 0;
	if (adopts && !plan->now.line && line && line->nfs && !line->id) {
		plan->now.line = line;
		plan->want.adopting = true;
	}
	plan->want.adopting |= adopts && pnr_units_adoptable(&plan->node->units, path);
	/* As in systemd, a unit outranks a line. */
	if (adopts && share && share->unit && !(plan->now.line && plan->now.line->id))
		return read_entry(plan, &share->unit->entry, share->unit->file, dropped);
	if (plan->now.line)
		return read_line(plan, dropped);
	if (pnr_stanza_is(plan->now.stanza, "nfs")) {
		char source[PNR_SOURCE_SIZE];
		struct pnr_fstab_entry entry = pnr_stanza_entry(plan->now.stanza, source);

		return read_entry(plan, &entry, "the entry in storage.cfg", dropped);
	}
	if (!adopts || !mount || !mount->nfs || line || plan->request->source)
		return 0;
	plan->want.adopting = true;
	return read_mount(plan, mount);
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

static void give(struct pnr_plan *plan, const char *cause, const char *remedy)
{
	pnr_error_set(plan->err, PNR_E_USAGE,
		      PNR_FMT("there is nothing to adopt as '%s'", plan->id), cause, remedy);
}

static void find_reason(struct pnr_plan *plan)
{
	const struct pnr_node *node = plan->node;
	const char *id = plan->id, *path = plan->want.storage.path;
	const struct pnr_fstab_entry *line = pnr_fstab_by_path(&node->fstab.entries, path);
	const struct pnr_share *other = plan->now.stanza ? NULL : find_candidate(plan);
	const struct pnr_unit *unit = find_unit(node, path);
	PNR_AUTO(fstab_review) struct pnr_fstab_review review = { 0 };
	struct pnr_error hidden;
	bool is_comment = false;
	unsigned unusable = find_unusable_line(&node->fstab.text, path, &is_comment);
	const char *nothing = PNR_FMT("no fstab line, mount unit or NFS mount is for %s", path);

	if (!pnr_fstab_review_encoding(&node->fstab.text, &review) && !review.failed)
		give(plan, PNR_FMT("fstab cannot be read: %s", review.items->seen),
		     review.items->remedy);
	else if (pnr_config_check_hidden(&node->config, id, &hidden) < 0)
		give(plan, PNR_FMT("%s: %s", hidden.what, hidden.cause), hidden.remedy);
	else if (line && line->id)
		give(plan, PNR_FMT("%s belongs to the storage '%s' already", path, line->id),
		     PNR_FMT("run 'pve-nfs-rdma add %s' to change that storage", line->id));
	else if (line)
		give(plan,
		     PNR_FMT("line %u of fstab, for %s, is not of the type nfs", line->line.number,
			     path),
		     "correct that line, or choose another --path");
	else if (unit)
		give(plan, PNR_FMT("%s does not mount an NFS share on %s", unit->file, path),
		     "give SERVER:/EXPORT after the ID");
	else if (unusable)
		give(plan,
		     PNR_FMT("line %u of fstab names %s, but %s", unusable, path,
			     is_comment ? "it is a comment" : "mount cannot read it"),
		     is_comment ? "give SERVER:/EXPORT after the ID"
				: "correct it as 'pve-nfs-rdma-fstab --check /etc/fstab' says");
	else if (plan->now.stanza)
		give(plan, nothing, "give SERVER:/EXPORT after the ID");
	else
		give(plan,
		     PNR_FMT("%s, and storage.cfg has no '%s'%s", nothing, id,
			     PNR_IS_IT(pnr_config_similar(&node->config, id))),
		     !other ? "give the mount point with --path, or SERVER:/EXPORT for a new "
			      "storage"
		     : other->stanza ? PNR_FMT("to take over the mount on %s, run '%s'",
					       other->storage.path, PNR_ADD_COMMAND(other))
				     : PNR_FMT("to take over the mount on %s, give '--path %s'",
					       other->storage.path, other->storage.path));
}

int pnr_explain_nothing_to_adopt(struct pnr_plan *plan)
{
	const struct pnr_share *other = find_candidate(plan);

	if (plan->now.line || (plan->now.stanza && plan->want.storage.server[0])) {
		pnr_log(plan->ctx, LOG_INFO, "nothing to adopt: %s manages '%s' already",
			plan->want.kind == PNR_PVE_NFS ? "Proxmox VE" : "pve-nfs-rdma", plan->id);
		return 0;
	}
	find_reason(plan);
	if (!plan->want.storage.server[0])
		return -EINVAL;
	pnr_plan_warn(plan, "there is nothing to adopt, so '%s' is a new storage: %s", plan->id,
		      plan->err->cause);
	if (other)
		pnr_plan_warn(plan,
			      "that export is also mounted on %s; to take that mount over instead, "
			      "use '%s'",
			      other->storage.path, PNR_ADD_COMMAND(other));
	return 0;
}

/*
 * The dependencies of a mount that is adopted. The keeper does the mounting, so what the mount
 * waited for goes to the keeper's unit. What waited for the mount stays with the mount's unit.
 */
enum effect {
	BEFORE = 1,
	AFTER = 2,
	WANTS = 4,
	REQUIRES = 8,
	MOUNTS = 16,
	PULLED_IN = 32,
};

static const struct dependency {
	const char *name;
	unsigned effects;
} dependencies[] = {
	{ "Before", BEFORE },
	{ "After", AFTER },
	{ "Wants", WANTS },
	{ "Requires", WANTS | REQUIRES },
	{ "BindsTo", WANTS | REQUIRES },
	{ "RequiresMountsFor", MOUNTS },
	{ "WantsMountsFor", MOUNTS },
	{ "WantedBy", PULLED_IN },
	{ "RequiredBy", PULLED_IN },
	{ "x-systemd.before", BEFORE },
	{ "x-systemd.after", AFTER },
	{ "x-systemd.wants", WANTS | AFTER },
	{ "x-systemd.requires", WANTS | AFTER | REQUIRES },
	{ "x-systemd.requires-mounts-for", MOUNTS },
	{ "x-systemd.wants-mounts-for", MOUNTS },
	{ "x-systemd.wanted-by", PULLED_IN },
	{ "x-systemd.required-by", PULLED_IN },
};

static const struct dependency *dependency_named(const char *name)
{
	for (size_t i = 0; i < PNR_COUNT(dependencies); i++)
		if (pnr_equal(dependencies[i].name, name))
			return &dependencies[i];
	return NULL;
}

/* Why the dependency on @other, a unit or for MOUNTS a path, cannot be kept; or NULL. */
static const char *obstacle(const struct pnr_plan *plan, unsigned effects, const char *other)
{
	if (other[strspn(other, NAME_BYTES)] ||
	    (effects & MOUNTS ? other[0] != '/' : !strchr(other, '.') || strchr(other, '/')))
		return "it names neither a unit nor a mount point";
	if (((effects & BEFORE) && pnr_list_has(EARLY, other)) ||
	    ((effects & AFTER) && pnr_list_has(LATE, other)) ||
	    ((effects & MOUNTS) && pnr_path_within(other, plan->want.storage.path)))
		return "it would make a cycle at boot, as the share comes after the network and "
		       "before the guests";
	if (effects & PULLED_IN)
		return "the share is now mounted at every boot, and that unit no longer depends on "
		       "it";
	return NULL;
}

/* Whether the keeper's unit, or the mount's own drop-in, says so already. */
static bool holds_anyway(unsigned effects, const char *other)
{
	if (effects & PULLED_IN)
		return pnr_list_has(BOOT_TARGETS, other);
	if (effects & BEFORE)
		return pnr_list_has(LATE ",umount.target", other);
	return pnr_list_has(effects & WANTS ? "network.target,network-online.target" : EARLY,
			    other);
}

static void keep(struct pnr_plan *plan, const struct dependency *dependency, const char *value)
{
	struct pnr_text *kept = plan->want.kept_ordering;
	unsigned effects = dependency->effects;
	char unit[PNR_UNIT_NAME_SIZE];
	const char *other = value;

	if (!(effects & MOUNTS) && value[0] == '/' && !pnr_path_within(value, "/dev") &&
	    pnr_mount_unit_name(value, unit, NULL) == 0)
		other = unit;
	if (holds_anyway(effects, other))
		return;
	if (obstacle(plan, effects, other))
		return pnr_plan_warn(plan, "the ordering %s=%s is not kept: %s", dependency->name,
				     value, obstacle(plan, effects, other));
	if (effects & BEFORE)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_MOUNT], PNR_FMT("Before=%s", other));
	if (effects & WANTS)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_KEEPER], PNR_FMT("Wants=%s", other));
	if (effects & AFTER)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_KEEPER], PNR_FMT("After=%s", other));
	if (effects & MOUNTS)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_KEEPER], PNR_FMT("RequiresMountsFor=%s", other));
	if (effects & REQUIRES)
		pnr_plan_warn(plan,
			      "%s=%s becomes Wants= in a drop-in, so that stopping that unit does "
			      "not unmount the share under guests",
			      dependency->name, value);
}

static void keep_options(struct pnr_plan *plan, char *options, struct pnr_text *others)
{
	for (const char *item; (item = strsep(&options, ","));) {
		const char *value = strchr(item, '=');
		const struct dependency *dependency =
			value ? dependency_named(PNR_FMT("%.*s", (int)(value - item), item)) : NULL;

		if (dependency)
			keep(plan, dependency, value + 1);
		else
			pnr_text_join(others, ",", item);
	}
}

/* Drop-ins stay in place, so only what the keeper must wait for is taken from them. */
static void keep_settings(struct pnr_plan *plan, const struct pnr_unit *unit, bool with_file)
{
	PNR_EACH(setting, &unit->settings) {
		const struct dependency *dependency = dependency_named(setting->key);
		char *words = PNR_FMT("%s", setting->value);

		if (setting->in_drop_in == with_file || setting->is_ours)
			continue;
		if (!dependency && with_file && !pnr_list_has(REPLACED_KEYS, setting->key))
			pnr_plan_warn(plan, "%s=%s in %s no longer applies", setting->key,
				      setting->value, unit->name);
		if (!dependency || (!with_file && (dependency->effects & REQUIRES)))
			continue;
		for (const char *word; (word = strsep(&words, " \t"));)
			if (*word)
				keep(plan, dependency, word);
	}
}

int pnr_keep_ordering(struct pnr_plan *plan, struct pnr_text *dropped)
{
	const char *path = plan->want.storage.path;
	PNR_AUTO(text) struct pnr_text options = *dropped;
	PNR_AUTO(unit) struct pnr_unit own = { 0 };
	char name[PNR_UNIT_NAME_SIZE];

	*dropped = (struct pnr_text){ 0 };
	keep_options(plan, options.data, dropped);
	if (options.failed)
		return pnr_fail_memory(plan->err);
	if (!plan->want.adopting || pnr_mount_unit_name(path, name, NULL) < 0)
		return 0;
	PNR_EACH(unit, &plan->node->units)
		if (pnr_unit_is_adoptable(unit, path))
			keep_settings(plan, unit, true);
	if (!pnr_unit_read(plan->ctx, name, &own))
		return pnr_fail_memory(plan->err);
	keep_settings(plan, &own, false);
	return 0;
}
