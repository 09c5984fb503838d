#include "fstab-gen/settings.h"

#include <stdint.h>

#include "fstab-gen/entry.h"

#define BOOT_WAIT_MAX 86400

int pnr_field_refuse(struct pnr_error *err, const char *kind, const char *value, const char *cause,
		     const char *remedy)
{
	return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot use '%.150s' as %s", value, kind),
			cause, remedy);
}

static int set_number(unsigned *field, const char *kind, const char *value, unsigned min,
		      unsigned max, struct pnr_error *err)
{
	if (pnr_parse_number(value, min, max, field))
		return 0;
	return pnr_field_refuse(err, kind, value,
				PNR_FMT("it is not a whole number from %u to %u", min, max),
				"give one in that range");
}

static int set_version(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	const char *number = value + (value[0] == 'v');

	if (pnr_equal(number, "4") || pnr_equal(value, "default"))
		storage->version = PNR_NFS_ANY;
	else if (!pnr_nfs_version_parse(number, &storage->version))
		return pnr_field_refuse(err, "an NFS version", value,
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
		return pnr_field_refuse(err, "a transport", value, "there is no such transport",
					"choose rdma, prefer-rdma or tcp");
	pnr_field_set_transport(storage, pnr_equal(value, "tcp") ? PNR_TCP : PNR_RDMA);
	storage->prefer_rdma = pnr_equal(value, "prefer-rdma");
	return 0;
}

int pnr_field_set(struct pnr_storage *storage, const char *name, const char *value,
		  struct pnr_error *err)
{
	if (pnr_equal(name, "path"))
		return pnr_storage_set_path(storage, value, err);
	if (pnr_equal(name, "nfs-version"))
		return set_version(storage, value, err);
	if (pnr_equal(name, "transport"))
		return set_transport(storage, value, err);
	if (pnr_equal(name, "nconnect"))
		return set_number(&storage->nconnect, "nconnect", value, 1, PNR_NCONNECT_MAX, err);
	if (pnr_equal(name, "port"))
		return set_number(&storage->port, "a port", value, 0, UINT16_MAX, err);
	if (pnr_equal(name, "boot-wait"))
		return set_number(&storage->boot_wait, "the seconds to wait at boot", value, 0,
				  BOOT_WAIT_MAX, err);
	return -ENOENT;
}

int pnr_entry_set(struct pnr_storage *storage, const char *name, const char *value,
		  struct pnr_text *dropped, struct pnr_error *err)
{
	if (pnr_equal(name, "options"))
		return pnr_entry_set_options(storage, value, dropped, err);
	return pnr_field_set(storage, name, value, err);
}
