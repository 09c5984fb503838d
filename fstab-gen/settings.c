#include "fstab-gen/settings.h"

#include <stdint.h>

#include "fstab-gen/fstab.h"

#define BOOT_WAIT_MAX 86400

static int set_number(unsigned *field, const char *kind, const char *value, unsigned min,
		      unsigned max, struct pnr_error *err)
{
	if (pnr_parse_number(value, min, max, field))
		return 0;
	return pnr_refuse(err, kind, value,
			  PNR_FMT("it is not a whole number from %u to %u", min, max),
			  "give one in that range");
}

static int set_version(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	const char *number = value + (value[0] == 'v');

	if (pnr_equal(number, "4") || pnr_equal(value, "default"))
		storage->version = PNR_NFS_ANY;
	else if (!pnr_nfs_version_parse(number, &storage->version))
		return pnr_refuse(err, "an NFS version", value,
				  "the versions are 3, 4.0, 4.1 and 4.2",
				  "leave it out to get the highest that answers");
	return 0;
}

void pnr_field_set_transport(struct pnr_storage *storage, enum pnr_transport transport)
{
	unsigned usual = storage->transport == PNR_RDMA ? PNR_RDMA_PORT : PNR_TCP_PORT;

	if (transport != storage->transport && storage->port == usual)
		storage->port = 0;
	storage->transport = transport;
}

static int set_transport(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	if (!pnr_equal(value, "rdma") && !pnr_equal(value, "prefer-rdma") &&
	    !pnr_equal(value, "tcp"))
		return pnr_refuse(err, "a transport", value, "there is no such transport",
				  "choose rdma, prefer-rdma or tcp");
	pnr_field_set_transport(storage, pnr_equal(value, "tcp") ? PNR_TCP : PNR_RDMA);
	storage->prefer_rdma = pnr_equal(value, "prefer-rdma");
	return 0;
}

static void write_transport(const struct pnr_storage *storage, struct pnr_text *options)
{
	if (storage->prefer_rdma)
		pnr_text_printf(options, "," PNR_FSTAB_PREFIX "transport=prefer-rdma");
}

static int set_nconnect(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	return set_number(&storage->nconnect, "nconnect", value, 1, PNR_NCONNECT_MAX, err);
}

static int set_port(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	return set_number(&storage->port, "a port", value, 0, UINT16_MAX, err);
}

static int set_boot_wait(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	return set_number(&storage->boot_wait, "the seconds to wait at boot", value, 0,
			  BOOT_WAIT_MAX, err);
}

static void write_boot_wait(const struct pnr_storage *storage, struct pnr_text *options)
{
	if (storage->boot_wait != PNR_DEFAULT_BOOT_WAIT)
		pnr_text_printf(options, "," PNR_FSTAB_PREFIX "boot-wait=%u", storage->boot_wait);
	if (storage->without_guest_disks)
		pnr_text_printf(options, "," PNR_FSTAB_PREFIX "guest-disks=no");
}

const struct pnr_mount_setting pnr_mount_settings[] = {
#define SETTING(constant, flag, placeholder, help, ...) { flag, __VA_ARGS__ },
#include "fstab-gen/settings.def"
};
