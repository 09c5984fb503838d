#include "fstab-gen/ordering.h"

#include "base/cleanup.h"
#include "base/path.h"
#include "config.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789:_."

static void escape_path(const char *path, struct pnr_text *name)
{
	if (!*path)
		pnr_text_printf(name, "-");
	for (const char *byte = path; *byte; byte++) {
		if (*byte == '/')
			pnr_text_printf(name, "-");
		else if (strchr(PLAIN, *byte) && (byte > path || *byte != '.'))
			pnr_text_append(name, byte, 1);
		else
			pnr_text_printf(name, "\\x%02x", (unsigned char)*byte);
	}
}

int pnr_mount_unit_name(const char *path, char ret[PNR_UNIT_NAME_SIZE], struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text name = { 0 };
	PNR_AUTO(free) char *tidy = strdup(path);

	if (!tidy)
		return pnr_fail_memory(err);
	pnr_path_tidy(tidy);
	escape_path(tidy + (tidy[0] == '/'), &name);
	pnr_text_printf(&name, ".mount");
	if (name.failed)
		return pnr_fail_memory(err);
	/* The folder of drop-ins has this name and two more bytes. */
	if (name.length + strlen(".d") > NAME_MAX)
		return pnr_fail(err, ENAMETOOLONG, PNR_E_USAGE,
				PNR_FMT("cannot use '%.150s' as a mount point", path),
				"the name of its systemd unit would be too long",
				"choose a shorter --path; each '-' and '@' counts as four bytes");
	pnr_copy(ret, PNR_UNIT_NAME_SIZE, name.data);
	return 0;
}

void pnr_ordering_format(const char *id, struct pnr_text *text)
{
	/*
	 * Wants=, because Requires= would pass a restart on and unmount under running guests. The
	 * condition leaves mounting to the keeper for as long as it is installed.
	 */
	pnr_text_printf(text,
			"[Unit]\n"
			"Wants=" PNR_KEEPER_UNIT "\n"
			"After=" PNR_KEEPER_UNIT " systemd-modules-load.service "
			"rdma-load-modules@rdma.service rdma-hw.target\n"
			"Before=pve-guests.service pve-ha-lrm.service\n"
			"ConditionPathExists=!%s/keeper\n",
			id, id, PNR_LIBEXECDIR);
}
