#include "fstab-gen/settings.h"

#include <stdint.h>

#include "base/standby.h"
#include "fstab-gen/fstab.h"

#define BOOT_WAIT_MAX 86400
#define ABANDON_AFTER_MIN 30
#define ABANDON_AFTER_MAX 86400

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
	if (transport != storage->transport)
		storage->port = pnr_storage_unusual_port(storage);
	storage->transport = transport;
}

static int set_transport(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	bool is_tcp = strcasecmp(value, "tcp") == 0;
	bool prefers_rdma = strcasecmp(value, "prefer-rdma") == 0;

	if (!is_tcp && !prefers_rdma && strcasecmp(value, "rdma") != 0)
		return pnr_refuse(err, "a transport", value, "there is no such transport",
				  "choose rdma, prefer-rdma or tcp");
	pnr_field_set_transport(storage, is_tcp ? PNR_TCP : PNR_RDMA);
	storage->prefer_rdma = prefers_rdma;
	return 0;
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
	if (pnr_equal(value, PNR_AUTOMATIC_BOOT_WAIT)) {
		storage->without_guest_disks = true;
		storage->boot_wait = 0;
		return 0;
	}
	return set_number(&storage->boot_wait, "the seconds to wait at boot", value, 0,
			  BOOT_WAIT_MAX, err);
}

static int set_abandon_after(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	storage->abandon_after = 0;
	if (pnr_equal(value, "0"))
		return 0;
	return set_number(&storage->abandon_after, "the seconds after which to abandon", value,
			  ABANDON_AFTER_MIN, ABANDON_AFTER_MAX, err);
}

static int set_spread(struct pnr_storage *storage, const char *value, struct pnr_error *err)
{
	if (*value && !pnr_list_has("0,1", value))
		return pnr_refuse(err, "a value for spread", value, "it is neither 0 nor 1",
				  "give 1 to use all addresses at once, or 0 for one at a time");
	storage->spread = pnr_equal(value, "1");
	return 0;
}

const struct pnr_mount_setting pnr_mount_settings[] = {
#define SETTING(constant, flag, placeholder, help, ...) { flag, __VA_ARGS__ },
#include "fstab-gen/settings.def"
};

void pnr_mount_setting_get(const struct pnr_storage *storage, enum pnr_mount_setting_id setting,
			   struct pnr_text *value)
{
	const char *transport = pnr_transport_name(storage->transport);

	switch (setting) {
	case PNR_SET_PATH:
		return pnr_text_printf(value, "%s", storage->path);
	case PNR_SET_OPTIONS:
		/* Only the protocol can say that a name stands for its IPv6 address. */
		if (storage->ipv6 && !pnr_server_is_address(storage->server))
			pnr_text_printf(value, "proto=%s6",
					storage->prefer_rdma ? "rdma" : transport);
		if (storage->options[0])
			pnr_text_join(value, ",", storage->options);
		return;
	case PNR_SET_BOOT_WAIT:
		if (storage->without_guest_disks)
			return pnr_text_printf(value, PNR_AUTOMATIC_BOOT_WAIT);
		return pnr_text_printf(value, "%u", storage->boot_wait);
	case PNR_SET_TRANSPORT:
		return pnr_text_printf(value, "%s",
				       storage->prefer_rdma ? "prefer-rdma" : transport);
	case PNR_SET_PORT:
		return pnr_text_printf(value, "%u", pnr_storage_unusual_port(storage));
	case PNR_SET_NFS_VERSION:
		return pnr_text_printf(value, "%s",
				       storage->version ? pnr_nfs_version_name(storage->version)
							: "default");
	case PNR_SET_NCONNECT:
		return pnr_text_printf(value, "%u", storage->nconnect ?: 1);
	case PNR_SET_STANDBY:
		return pnr_text_printf(value, "%s", storage->standby);
	case PNR_SET_ABANDON_AFTER:
		return pnr_text_printf(value, "%u", storage->abandon_after);
	case PNR_SET_SPREAD:
		return pnr_text_printf(value, "%d", storage->spread);
	case PNR_SET_COUNT:
		return;
	}
}
