#include "fstab-gen/ordering.h"

#include <ctype.h>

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
		return pnr_fail(
			err, ENAMETOOLONG, PNR_E_USAGE,
			PNR_FMT("cannot use '%.150s' as a mount point", path),
			PNR_FMT("the name of its systemd unit would be longer than %zu bytes",
				NAME_MAX - strlen(".d")),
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

const char *pnr_mount_unit_path(const char *name, char ret[PNR_UNIT_NAME_SIZE])
{
	const char *end = strrchr(name, '.');
	size_t length = 0;

	ret[length++] = '/';
	for (const char *byte = name; byte < end && length < PNR_UNIT_NAME_SIZE - 1; byte++) {
		if (pnr_after(byte, "\\x") && isxdigit((unsigned char)byte[2]) &&
		    isxdigit((unsigned char)byte[3])) {
			ret[length++] = (char)strtol(PNR_FMT("%.2s", byte + 2), NULL, 16);
			byte += 3;
		} else {
			ret[length++] = (char)(*byte == '-' ? '/' : *byte);
		}
	}
	ret[length] = '\0';
	pnr_path_tidy(ret);
	return ret;
}

const char *pnr_kept_ordering_path(const struct pnr_storage *storage, enum pnr_kept_side side,
				   char buffer[1024])
{
	char unit[PNR_UNIT_NAME_SIZE] = "";

	if (side == PNR_KEPT_FOR_MOUNT)
		pnr_mount_unit_name(storage->path, unit, NULL);
	else
		pnr_format(unit, sizeof(unit), PNR_KEEPER_UNIT, storage->id);
	return pnr_format(buffer, 1024, "/etc/systemd/system/%s.d/pve-nfs-rdma-adopted.conf", unit);
}

void pnr_drop_in_add(struct pnr_text *text, const char *line)
{
	for (struct pnr_line other = { 0 }; pnr_text_next_line(text, &other);)
		if (other.length == strlen(line) && pnr_after(other.start, line))
			return;
	if (text->length && text->data[text->length - 1] != '\n')
		pnr_text_printf(text, "\n");

	const char *section = strrchr(pnr_text_string(text), '[');

	if (line[0] != '[' && (!section || !pnr_after(section, "[Unit]")))
		pnr_text_printf(text, "[Unit]\n");
	pnr_text_printf(text, "%s\n", line);
}
