/* Whether a share comes before the guests: as written, and as it went last time. */
#include <sys/stat.h>

#include "doctor/check.h"
#include "fstab-gen/ordering.h"
#include "host/systemd.h"

#define GUESTS "pve-guests.service"

/* The guests start after each of these. */
static const char *const before_guests[] = { GUESTS, "pve-ha-lrm.service", "pveproxy.service",
					     "pve-storage.target", "remote-fs.target" };

static bool unit_sets(const struct pnr_ctx *ctx, const char *name, const char *key,
		      const char *word)
{
	PNR_AUTO(unit) struct pnr_unit unit = { 0 };

	return pnr_unit_read(ctx, name, &unit) && pnr_unit_lists(&unit, key, word);
}

/* The unit that waits for a hand-made mount on the guests' behalf, or NULL. */
static const char *waiter_for(const struct check_context *context, const char *unit)
{
	const struct pnr_fstab_entry line = DOCTOR_ENTRY(context->share), *entry = &line;
	const struct pnr_unit *own = context->share->known->unit;

	if (own && !own->links.count)
		return NULL;
	if (!pnr_fstab_has(entry, "nofail") && !pnr_fstab_has(entry, "bg") &&
	    !pnr_fstab_has(entry, "noauto") && !pnr_fstab_has(entry, "x-systemd.automount"))
		return "remote-fs.target";
	for (size_t i = 0; i < PNR_COUNT(before_guests); i++) {
		const char *waiter = before_guests[i];

		if (pnr_list_has(entry->options, PNR_FMT("x-systemd.before=%s", waiter)) ||
		    unit_sets(context->ctx, unit, "Before", waiter) ||
		    unit_sets(context->ctx, waiter, "After", unit) ||
		    unit_sets(context->ctx, waiter, "RequiresMountsFor", entry->path))
			return waiter;
	}
	return NULL;
}

static void check_own_ordering(const struct check_context *context, const char *unit)
{
	const char *id = context->share->storage.id;
	const struct pnr_unit *rival =
		pnr_units_adoptable(&context->doctor->node.units, context->share->storage.path);

	if (rival)
		pnr_check_fail(context,
			       PNR_FMT("%s also mounts on %s, without the keeper", rival->file,
				       rival->entry.path),
			       PNR_FMT("run '%s'", PNR_ADD_COMMAND(context->share->known)));
	else if (unit_sets(context->ctx, unit, "Wants", PNR_FMT(PNR_KEEPER_UNIT, id)) &&
		 unit_sets(context->ctx, unit, "Before", GUESTS))
		pnr_check_pass(context, "guests wait for the mount at boot");
	else
		pnr_check_fail(context,
			       PNR_FMT(PNR_ORDERING_PATH " is gone or changed, so the guests do "
							 "not wait for the share",
				       unit),
			       PNR_FMT("run '%s'", PNR_ADD_COMMAND(context->share->known)));
}

void pnr_check_ordering(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	char unit[PNR_UNIT_NAME_SIZE];

	/* Proxmox VE mounts its own nfs type when a guest needs it. */
	if (share->known->kind == PNR_PVE_NFS ||
	    (share->known->kind == PNR_MOUNT_ONLY && !share->stanza) ||
	    pnr_mount_unit_name(share->storage.path, unit, NULL) < 0)
		return;
	if (share->storage.id[0])
		return check_own_ordering(context, unit);
	if (share->known->kind == PNR_MOUNT_ONLY)
		return pnr_check_warn(context, "neither fstab nor a unit mounts it at boot",
				      DOCTOR_ADOPT(share));
	if (share->known->unit && !pnr_equal(share->known->unit->name, unit))
		return pnr_check_fail(
			context,
			PNR_FMT("systemd refuses %s, whose name does not fit its Where=",
				share->known->unit->file),
			PNR_FMT("rename it to %s, or %s", unit, DOCTOR_ADOPT(share)));

	const char *waiter = waiter_for(context, unit);

	if (waiter)
		pnr_check_pass(context, PNR_FMT("%s waits for the mount", waiter));
	else if (share->stanza &&
		 !pnr_share_is_needed_at_boot(&context->doctor->node, share->known))
		pnr_check_pass(context,
			       "nothing waits for the mount, which no guest needs at boot");
	else if (share->known->unit && !share->known->unit->links.count)
		pnr_check_warn(context,
			       PNR_FMT("the guests do not wait for the mount at boot, as %s is not "
				       "enabled",
				       unit),
			       DOCTOR_ADOPT(share));
	else if (share->known->unit)
		pnr_check_warn(context, "the guests do not wait for the mount at boot",
			       PNR_FMT("add 'Before=" GUESTS " pve-ha-lrm.service' to %s, or %s",
				       share->known->unit->file, DOCTOR_ADOPT(share)));
	else
		pnr_check_warn(context, "the guests do not wait for the mount at boot",
			       PNR_FMT("add x-systemd.before=" GUESTS
				       ",x-systemd.before=pve-ha-lrm.service to its options, or %s",
				       DOCTOR_ADOPT(share)));
}

void pnr_check_keeper(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const char *unit = PNR_FMT(PNR_KEEPER_UNIT, share->storage.id);
	struct pnr_unit_state state = { 0 };
	struct pnr_error err;

	if (!share->storage.id[0] && share->storage.transport != PNR_RDMA)
		return;
	if (!share->storage.id[0])
		pnr_check_warn(
			context,
			"nothing waits for the adapter at boot, retries, or watches the mount",
			DOCTOR_ADOPT(share));
	else if (pnr_systemd_state(unit, pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), &state,
				   &err) < 0)
		pnr_check_skip(context, err.cause);
	else if (state.running &&
		 pnr_keeper_is_stuck(&pnr_doctor_verdict(context->doctor, share)->keeper))
		pnr_check_fail(context, PNR_FMT("%s is stuck, so nothing watches the share", unit),
			       PNR_FMT("run 'systemctl restart %s'", unit));
	else if (state.running)
		pnr_check_pass(context, PNR_FMT("%s runs", unit));
	else
		pnr_check_fault(
			context, !share->mount,
			PNR_FMT("%s does not run, so nothing mounts or watches the share", unit),
			PNR_FMT("run 'systemctl start %s'", unit));
}

struct boot {
	struct pnr_unit_times modules, mount, guests;
};

static bool written_since(const char *path, const struct pnr_unit_times *unit)
{
	struct stat status;

	return stat(path, &status) < 0 || status.st_mtime >= unit->began_at;
}

static double seconds(uint64_t microseconds)
{
	return (double)microseconds / 1e6;
}

static void judge_boot(const struct check_context *context, const struct boot *boot,
		       const char *source)
{
	const char *id = context->share->storage.id;
	uint64_t mounted = boot->mount.ready, guests = boot->guests.began;
	const char *times =
		PNR_FMT("modules at %.0f s, %s, guests at %.0f s", seconds(boot->modules.ready),
			mounted ? PNR_FMT("mount at %.0f s", seconds(mounted)) : "no mount",
			seconds(guests));

	if (!guests)
		pnr_check_skip(context, "the guests have not been started yet");
	else if (mounted && mounted < boot->modules.ready && boot->modules.ready < guests)
		pnr_check_warn(context, PNR_FMT("the mount came before the modules: %s", times),
			       "add x-systemd.after=systemd-modules-load.service to its options");
	else if (mounted && mounted <= guests)
		pnr_check_pass(context, times);
	else if (boot->mount.stopped > guests || written_since(source, &boot->guests))
		pnr_check_skip(context, "it was set up, or mounted again, after the boot");
	else
		pnr_check_warn(context, PNR_FMT("the guests started without it: %s", times),
			       id[0] ? PNR_FMT("run 'pvenode startall' for those without HA; "
					       "'journalctl -b -u "
					       "pve-nfs-rdma@%s' says what was late, and a longer "
					       "--boot-wait allows for it",
					       id)
				     : PNR_FMT("run 'pvenode startall', and %s",
					       DOCTOR_ADOPT(context->share)));
}

void pnr_check_last_boot(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	bool ours = share->storage.id[0];
	pnr_deadline deadline = pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS);
	char unit[PNR_UNIT_NAME_SIZE];
	struct boot boot = { 0 };
	struct pnr_error err;

	/* Without a wait at boot, coming late is what was asked for. */
	if (!share->known->line ||
	    !pnr_share_is_needed_at_boot(&context->doctor->node, share->known) ||
	    (!share->storage.boot_wait && !share->storage.without_guest_disks))
		return;
	if (pnr_mount_unit_name(share->storage.path, unit, &err) < 0 ||
	    pnr_systemd_times("systemd-modules-load.service", deadline, &boot.modules, &err) < 0 ||
	    pnr_systemd_times(unit, deadline, &boot.mount, &err) < 0 ||
	    pnr_systemd_times(GUESTS, deadline, &boot.guests, &err) < 0)
		return pnr_check_skip(context, err.cause);
	judge_boot(context, &boot, ours ? PNR_FMT(PNR_ORDERING_PATH, unit) : PNR_FSTAB_PATH);
}
