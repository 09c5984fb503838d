/*
 * The dependencies of a mount that is adopted. The keeper does the mounting, so what the mount
 * waited for goes to the keeper's unit. What waited for the mount stays with the mount's unit.
 */
#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "change/adopt.h"
#include "fstab-gen/ordering.h"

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
		return pnr_plan_warn(plan,
				     PNR_FMT("the ordering %s=%s is not kept: %s", dependency->name,
					     value, obstacle(plan, effects, other)));
	if (effects & BEFORE)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_MOUNT], PNR_FMT("Before=%s", other));
	if (effects & WANTS)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_KEEPER], PNR_FMT("Wants=%s", other));
	if (effects & AFTER)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_KEEPER], PNR_FMT("After=%s", other));
	if (effects & MOUNTS)
		pnr_drop_in_add(&kept[PNR_KEPT_FOR_KEEPER], PNR_FMT("RequiresMountsFor=%s", other));
	if (effects & REQUIRES)
		pnr_plan_warn(plan, PNR_FMT("%s=%s becomes Wants= in a drop-in, so that stopping "
					    "that unit does not unmount the share under guests",
					    dependency->name, value));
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
			pnr_plan_warn(plan, PNR_FMT("%s=%s in %s no longer applies", setting->key,
						    setting->value, unit->name));
		if (!dependency || (!with_file && (dependency->effects & REQUIRES)))
			continue;
		for (const char *word; (word = strsep(&words, " \t"));)
			if (*word)
				keep(plan, dependency, word);
	}
}

int pnr_keep_ordering(struct pnr_plan *plan, struct pnr_text *dropped, struct pnr_error *err)
{
	const char *path = plan->want.storage.path;
	PNR_AUTO(text) struct pnr_text options = *dropped;
	PNR_AUTO(unit) struct pnr_unit own = { 0 };
	char name[PNR_UNIT_NAME_SIZE];

	*dropped = (struct pnr_text){ 0 };
	keep_options(plan, options.data, dropped);
	if (options.failed)
		return pnr_fail_memory(err);
	if (!plan->want.adopting || pnr_mount_unit_name(path, name, NULL) < 0)
		return 0;
	PNR_EACH(unit, &plan->node->units)
		if (pnr_unit_is_adoptable(unit, path))
			keep_settings(plan, unit, true);
	if (!pnr_unit_read(plan->ctx, name, &own))
		return pnr_fail_memory(err);
	keep_settings(plan, &own, false);
	return 0;
}
