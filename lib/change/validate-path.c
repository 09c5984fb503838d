/* Mount points that add refuses. */
#include "change/internal.h"

#include "base/path.h"
#include "base/standby.h"
#include "fstab-gen/ordering.h"
#include "host/disk.h"

#define ANOTHER_PATH "choose another --path"

/* No share belongs on, above or beneath the first, nor on or above the second. */
#define SYSTEM_TREES "/bin,/boot,/dev,/etc,/lib,/lib64,/proc,/run,/sbin,/sys,/usr," PNR_GUARD_FOLDER
#define SYSTEM_FOLDERS                                                                             \
	"/root,/root/.ssh,/tmp,/var/lib/dpkg,/var/lib/lxc,/var/lib/pve-cluster,/var/lib/systemd,/" \
	"var/log,/var/spool,/var/tmp"

static int refuse(const struct pnr_plan *plan, const char *cause, const char *remedy)
{
	return pnr_fail(
		plan->err, EEXIST, PNR_E_PATH_IN_USE,
		PNR_FMT("cannot mount the storage '%s' on %s", plan->id, plan->want.storage.path),
		cause, remedy);
}

static int check_system_folders(const struct pnr_plan *plan)
{
	const char *path = plan->want.storage.path;

	for (char *rest = PNR_FMT(SYSTEM_TREES "," SYSTEM_FOLDERS), *folder;
	     (folder = strsep(&rest, ","));)
		if (pnr_path_within(folder, path) ||
		    (pnr_list_has(SYSTEM_TREES, folder) && pnr_path_within(path, folder)))
			return refuse(plan, PNR_FMT("the node itself needs %s", folder),
				      ANOTHER_PATH);
	return 0;
}

static int refuse_line(const struct pnr_plan *plan, const struct pnr_fstab_entry *entry)
{
	if (entry->id)
		return refuse(plan,
			      PNR_FMT("line %u of fstab has the storage '%s' on %s",
				      entry->line.number, entry->id, entry->path),
			      ANOTHER_PATH);
	return refuse(plan,
		      PNR_FMT("line %u of fstab mounts %s there", entry->line.number,
			      entry->network ? entry->source
					     : PNR_DISK_OF_SOURCE(plan->ctx, entry->source)),
		      entry->nfs && !plan->now.line
			      ? "take that line over with --adopt, or " ANOTHER_PATH
			      : "remove that line, or " ANOTHER_PATH);
}

static int check_fstab(const struct pnr_plan *plan)
{
	const struct pnr_fstab *fstab = &plan->node->fstab.entries;
	const char *path = plan->want.storage.path;
	const struct pnr_fstab_entry *cycle = pnr_fstab_boot_cycle(fstab, path);

	PNR_EACH(entry, fstab) {
		bool nested =
			pnr_path_within(entry->path, path) || pnr_path_within(path, entry->path);

		if (entry != plan->now.line &&
		    (pnr_equal(entry->path, path) || (entry->id && nested)))
			return refuse_line(plan, entry);
	}
	if (!cycle)
		return 0;
	return pnr_fail(plan->err, ELOOP, PNR_E_BOOT_CYCLE,
			PNR_FMT("cannot mount a share on %s", path),
			PNR_FMT("line %u of fstab, for %s, needs that share before the network is "
				"up, which would make a cycle at boot",
				cycle->line.number, cycle->path),
			"add _netdev,nofail to the options of that line");
}

/* A unit file, such as Proxmox VE's disk wizard writes, would override the fstab line. */
static int check_units(const struct pnr_plan *plan)
{
	const char *path = plan->want.storage.path;
	bool can_adopt = plan->want.kind == PNR_MANAGED;
	char name[PNR_UNIT_NAME_SIZE];

	PNR_EACH(unit, &plan->node->units) {
		bool adoptable = can_adopt && pnr_unit_is_adoptable(unit, path);

		if (!pnr_unit_is_for(unit, path) || (unit->masked && unit->automount) ||
		    (adoptable && pnr_plan_has(plan, PNR_FLAG_ADOPT)))
			continue;
		if (unit->masked)
			return refuse(plan, PNR_FMT("%s masks the unit for that path", unit->file),
				      "delete that file, or " ANOTHER_PATH);
		return refuse(plan, PNR_FMT("%s is for that path", unit->file),
			      adoptable ? "take that unit over with --adopt, or " ANOTHER_PATH
					: "remove that unit, or " ANOTHER_PATH);
	}
	return pnr_mount_unit_name(path, name, plan->err);
}

/* @taken, which may be NULL, is where @other keeps its files. */
static int check_stanza(const struct pnr_plan *plan, const struct pnr_stanza *other,
			const char *taken)
{
	const char *path = plan->want.storage.path;
	bool has_disks = pnr_stanza_holds(other, PNR_GUEST_DISKS);

	if (!taken || !(pnr_path_within(taken, path) ||
			(has_disks && (pnr_path_within(path, PNR_FMT("%s/images", taken)) ||
				       pnr_path_within(path, PNR_FMT("%s/private", taken))))))
		return 0;
	return refuse(plan,
		      PNR_FMT("the storage '%s' keeps %s in %s", other->id,
			      has_disks ? "guest disks" : "its files", taken),
		      ANOTHER_PATH);
}

static int check_stanzas(const struct pnr_plan *plan)
{
	int r = 0;

	/* What lies within a share that is already in use was put there on purpose. */
	if (plan->now.stanza || plan->now.line || plan->want.adopting)
		return 0;
	PNR_EACH(other, &plan->node->config)
		r = r ?: check_stanza(plan, other, pnr_stanza_get(other, "path"));
	/* Other vendors' plugins that mount something have the same default as Proxmox VE's. */
	PNR_EACH(other, &plan->node->config.foreign)
		if (r == 0 && !pnr_equal(other->id, plan->id))
			r = check_stanza(plan, other,
					 pnr_stanza_get(other, "path")
						 ?: PNR_FMT(PNR_DEFAULT_PATH, other->id));
	return r;
}

/* Many servers have an export of one name. Whether two addresses are one server is not known. */
static bool is_mount_of(const struct pnr_storage *storage, const struct pnr_mount *mount)
{
	struct pnr_storage live = { 0 };

	return pnr_live_has_export(storage, mount) &&
	       (pnr_storage_has_address(storage, mount->address) ||
		(pnr_storage_set_source(&live, mount->source, NULL) == 0 &&
		 pnr_same_host(live.server, storage->server)));
}

static int check_mounts(const struct pnr_plan *plan)
{
	const struct pnr_mounts *mounts = &plan->node->mounts;
	const char *path = plan->want.storage.path;
	const struct pnr_mount *there = pnr_mounts_at(mounts, path);
	const struct pnr_mount *trigger = pnr_mounts_trigger_at(mounts, path);
	const struct pnr_mount *above =
		pnr_mounts_holding(mounts, pnr_path_to_parent(PNR_FMT("%s", path)));

	if (above && above->nfs)
		return refuse(plan, PNR_FMT("it lies on another share, %s", above->source),
			      ANOTHER_PATH);
	if (there && !(there->nfs && (plan->now.line || plan->now.stanza || plan->want.adopting ||
				      is_mount_of(&plan->want.storage, there))))
		return refuse(
			plan,
			PNR_FMT("%s is mounted there",
				there->nfs ? there->source : PNR_DISK_OF_MOUNT(plan->ctx, there)),
			pnr_live_has_export(&plan->want.storage, there)
				? "if that is the same server, give --adopt; otherwise unmount it, "
				  "or " ANOTHER_PATH
				: "unmount that, or " ANOTHER_PATH);
	if (trigger && !pnr_equal(trigger->source, "systemd-1"))
		return refuse(plan, PNR_FMT("the autofs map %s is for that path", trigger->source),
			      "take the path out of that map, or " ANOTHER_PATH);
	PNR_EACH(mount, mounts)
		if (!there && mount != trigger && pnr_path_within(mount->path, path))
			return refuse(plan, PNR_FMT("that would hide the mount on %s", mount->path),
				      "unmount that, or " ANOTHER_PATH);
	return 0;
}

/* systemd names the mount's unit after the resolved path, so the ordering would miss it. */
static int check_links(const struct pnr_plan *plan)
{
	const char *path = plan->want.storage.path;
	char resolved[PATH_MAX];

	if (pnr_mounts_at(&plan->node->mounts, path))
		return 0;

	int r = pnr_path_resolve(plan->ctx, path, resolved);

	if (r < 0)
		return pnr_fail_errno(plan->err, r,
				      PNR_FMT("cannot use %s as a mount point", path));
	if (!pnr_equal(resolved, path))
		return refuse(plan, PNR_FMT("a symbolic link leads from there to %s", resolved),
			      PNR_FMT("give --path %s", resolved));
	return 0;
}

int pnr_validate_path(struct pnr_plan *plan)
{
	if (!plan->converges)
		return 0;

	int r = check_system_folders(plan) ?: check_fstab(plan) ?: check_units(plan);

	return r ?: check_stanzas(plan) ?: check_mounts(plan) ?: check_links(plan);
}
