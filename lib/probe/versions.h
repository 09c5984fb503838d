/* Which NFS versions answer on a link. A server may offer fewer over RDMA than over TCP. */
#pragma once

#include "probe/link.h"

#define PNR_VERSION_BIT(version) (1U << (version))
#define PNR_VERSIONS_4                                                                             \
	(PNR_VERSION_BIT(PNR_NFS_4_0) | PNR_VERSION_BIT(PNR_NFS_4_1) | PNR_VERSION_BIT(PNR_NFS_4_2))

/* One NULL call, which knows nothing of minor versions. */
int pnr_versions_ping(struct pnr_link *link, enum pnr_nfs_version version, struct pnr_error *err);
/*
 * The set is never empty. Unless @wanted is PNR_NFS_ANY, it holds @wanted, and the other major
 * version is not in it. For PNR_NFS_3, no NFSv4 call is made.
 */
int pnr_versions_find(struct pnr_link *link, enum pnr_nfs_version wanted, unsigned *ret,
		      struct pnr_error *err);

/* False for 4.2 over RDMA on ONTAP, which answers it, while NetApp lists only 3, 4.0 and 4.1. */
bool pnr_version_is_supported(enum pnr_nfs_version version, enum pnr_transport transport,
			      bool ontap);
enum pnr_nfs_version pnr_versions_highest(unsigned versions);
/* The NFSv4 version that is cheapest to ask with: 4.0 needs no session. PNR_NFS_ANY if none. */
enum pnr_nfs_version pnr_versions_lowest_4(unsigned versions);
