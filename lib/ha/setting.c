#include "ha/setting.h"

#include <arpa/inet.h>

#include "fstab-gen/options.h"

static const char *find_obstacle(const struct pnr_storage *storage, const char *kernel)
{
	struct in6_addr address;

	if (storage->transport != PNR_RDMA || storage->prefer_rdma)
		return "over TCP, nothing holds back the writes of a guest that has left";
	if (storage->version != PNR_NFS_ANY && storage->version < PNR_NFS_4_1)
		return "with NFS 3 or 4.0, the kernel may not discard every waiting write";
	if (pnr_options_fail_io(storage->options))
		return "the mount has an option that makes it fail in an outage";
	if (inet_pton(AF_INET6, storage->server, &address) == 1 && IN6_IS_ADDR_LINKLOCAL(&address))
		return "a link-local address cannot be fenced";
	if (kernel && strverscmp(kernel, "6.5") < 0)
		return "before Linux 6.5, the kernel cannot discard waiting writes";
	return NULL;
}

int pnr_ha_check_setting(const struct pnr_storage *storage, const char *kernel,
			 struct pnr_error *err)
{
	const char *obstacle = storage->abandon_after ? find_obstacle(storage, kernel) : NULL;

	return obstacle ? pnr_fail(err, ENOTSUP, PNR_E_CANNOT_ABANDON,
				   PNR_FMT("cannot use --abandon-after for the storage '%s'",
					   storage->id),
				   obstacle, "change that, or give --abandon-after 0")
			: 0;
}
