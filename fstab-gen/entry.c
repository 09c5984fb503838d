#include "fstab-gen/entry.h"

#include <libmount.h>

#include "base/cleanup.h"

static void append_field(struct pnr_text *text, const char *field)
{
	PNR_AUTO(free) char *mangled = mnt_mangle(field);

	if (mangled)
		pnr_text_printf(text, "%s ", mangled);
	else
		text->failed |= *field != '\0';
}

/* What fstab must remember for us; what the kernel needs is pnr_storage_mount_options(). */
static void append_our_options(const struct pnr_storage *storage, struct pnr_text *text)
{
	char *standby = PNR_FMT("%s", storage->standby);

	/* A comma would end the option. */
	for (char *comma; (comma = strchr(standby, ','));)
		*comma = '+';
	pnr_text_printf(text, ",nofail,_netdev," PNR_FSTAB_PREFIX "id=%s", storage->id);
	if (storage->boot_wait != PNR_DEFAULT_BOOT_WAIT)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "boot-wait=%u", storage->boot_wait);
	if (storage->without_guest_disks)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "guest-disks=no");
	if (storage->prefer_rdma)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "transport=prefer-rdma");
	if (storage->ignore_probe)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "probe=ignore");
	if (*standby)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "standby=%s", standby);
	if (storage->abandon_after)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "abandon-after=%u",
				storage->abandon_after);
	if (storage->spread)
		pnr_text_printf(text, "," PNR_FSTAB_PREFIX "spread=1");
}

void pnr_entry_format(const struct pnr_storage *storage, struct pnr_text *text)
{
	append_field(text, PNR_SOURCE(storage));
	append_field(text, storage->path);
	append_field(text, "nfs");
	pnr_storage_mount_options(storage, text);
	append_our_options(storage, text);
	pnr_text_printf(text, " 0 0");
}

static int read_fields(const struct pnr_fstab_entry *entry, struct pnr_storage *storage,
		       struct pnr_text *dropped, struct pnr_error *err)
{
	if (!entry->nfs)
		return pnr_fail(err, EINVAL, PNR_E_USAGE,
				PNR_FMT("cannot use '%.50s' as the type", entry->type),
				"it is not NFS", "make the third field 'nfs'");

	int r = pnr_storage_set_source(storage, entry->source, err);

	if (r == 0)
		r = pnr_storage_set_path(storage, entry->path, err);
	if (r == 0 && entry->id)
		r = pnr_storage_set_id(storage, entry->id, err);
	return r < 0 ? r : pnr_entry_set_options(storage, entry->options, dropped, err);
}

static int unusable(const struct pnr_fstab_entry *entry, const char *origin,
		    const struct pnr_error *fault, const char *remedy, struct pnr_error *err)
{
	return pnr_fail(err, EINVAL, entry->line.number ? PNR_E_BAD_FSTAB_ENTRY : PNR_E_USAGE,
			PNR_FMT("cannot use %s", origin),
			PNR_FMT("%s: %s", fault->what, fault->cause), remedy);
}

static int read_from(const struct pnr_fstab_entry *entry, const char *origin,
		     struct pnr_storage *ret, struct pnr_text *dropped, struct pnr_error *err)
{
	struct pnr_storage storage = { .transport = PNR_TCP, .boot_wait = PNR_DEFAULT_BOOT_WAIT };
	struct pnr_error fault;

	if (read_fields(entry, &storage, dropped, &fault) < 0)
		return unusable(entry, origin, &fault, fault.remedy, err);
	*ret = storage;
	return 0;
}

int pnr_entry_read(const struct pnr_fstab_entry *entry, struct pnr_storage *ret,
		   struct pnr_text *dropped, struct pnr_error *err)
{
	return read_from(entry, PNR_FMT("line %u of fstab", entry->line.number), ret, dropped, err);
}

int pnr_entry_read_overridden(const struct pnr_fstab_entry *entry, const char *origin,
			      const struct pnr_overrides *overrides, struct pnr_storage *ret,
			      struct pnr_text *dropped, struct pnr_error *err)
{
	PNR_AUTO(free) char *copy = strdup(entry->options);
	PNR_AUTO(text) struct pnr_text options = { 0 };
	struct pnr_fstab_entry usable = *entry;
	struct pnr_storage scratch;
	enum pnr_mount_setting_id setting;
	struct pnr_error fault;

	if (entry->nfs && pnr_storage_set_source(&scratch, entry->source, &fault) < 0) {
		if (!overrides->source)
			return unusable(
				entry, origin, &fault,
				"give SERVER:/EXPORT after the ID, with the server's address", err);
		if (pnr_storage_set_source(&scratch, overrides->source, err) < 0)
			return -EINVAL;
		usable.source = (char *)overrides->source;
	}
	for (char *rest = copy, *item; (item = strsep(&rest, ","));)
		if (pnr_option_check(item, &setting, &fault) == 0)
			pnr_text_join(&options, ",", item);
		else if (!pnr_setting_is_given(setting, overrides->values))
			return unusable(entry, origin, &fault,
					PNR_FMT("override it with --%s, or correct it there",
						pnr_mount_settings[setting].flag),
					err);
	if (!copy || options.failed)
		return pnr_fail_memory(err);
	usable.options = (char *)pnr_text_string(&options);
	return read_from(&usable, origin, ret, dropped, err);
}

bool pnr_entry_means(const struct pnr_fstab_entry *entry, const struct pnr_storage *storage)
{
	const char *proto = PNR_FMT("proto=%s%s", pnr_transport_name(storage->transport),
				    storage->ipv6 ? "6" : "");
	PNR_AUTO(text) struct pnr_text dropped = { 0 };
	PNR_AUTO(text) struct pnr_text found = { 0 };
	PNR_AUTO(text) struct pnr_text wanted = { 0 };
	struct pnr_storage read;

	/* Reading takes these for granted, but mount and systemd need to see them. */
	if (entry->lacks || !pnr_fstab_has(entry, proto) || !pnr_fstab_has(entry, "nofail") ||
	    !pnr_fstab_has(entry, "_netdev"))
		return false;
	/* An older kernel would refuse the line. */
	if (pnr_fstab_has(entry, "fatal_neterrors") && !pnr_options_fail_io(storage->options))
		return false;
	if (pnr_entry_read(entry, &read, &dropped, NULL) < 0 || dropped.length)
		return false;
	pnr_entry_format(&read, &found);
	pnr_entry_format(storage, &wanted);
	return !found.failed && pnr_text_equal(&found, &wanted);
}
