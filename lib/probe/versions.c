#include "probe/versions.h"

#include "base/cleanup.h"
#include "probe/compound.h"

static int fail_version(const struct pnr_link *link, const char *cause, struct pnr_error *err)
{
	return pnr_link_fail(link, err, EPROTONOSUPPORT, PNR_E_NO_VERSION, cause,
			     "choose a version that 'pve-nfs-rdma scan' shows for this transport, "
			     "or switch the one that you want on in the server");
}

static int fail_not_nfs(const struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail(link, err, EPROTONOSUPPORT, PNR_E_NO_VERSION,
			     "an RPC service answers there, but with neither NFSv3 nor NFSv4",
			     "check the port, and the versions that the server has switched on");
}

static int call_null(struct pnr_link *link, unsigned major, struct pnr_error *err)
{
	return pnr_rpc(link, (struct pnr_rpc_call){ major, PNR_NULL_PROCEDURE }, NULL, err);
}

/* To refuse a caller, a server must have the version. */
static bool shows_version(enum pnr_rpc_outcome outcome)
{
	return outcome == PNR_RPC_DONE || outcome == PNR_RPC_DENIED || outcome == PNR_RPC_TOO_WEAK;
}

int pnr_versions_ping(struct pnr_link *link, enum pnr_nfs_version version, struct pnr_error *err)
{
	unsigned major = version == PNR_NFS_3 ? 3 : 4;
	int outcome = call_null(link, major, err);

	if (outcome < 0)
		return outcome;
	if (outcome == PNR_RPC_NO_PROGRAM)
		return fail_not_nfs(link, err);
	if (outcome == PNR_RPC_NO_VERSION && version != PNR_NFS_ANY)
		return fail_version(link, PNR_FMT("NFSv%u does not answer there", major), err);
	return 0;
}

static int fail_unwanted(const struct pnr_link *link, enum pnr_nfs_version wanted,
			 unsigned versions, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text names = { 0 };

	for (enum pnr_nfs_version version = PNR_NFS_3; version <= PNR_NFS_4_2; version++)
		if (versions & PNR_VERSION_BIT(version))
			pnr_text_join(&names, ", ", pnr_nfs_version_name(version));
	return fail_version(link,
			    PNR_FMT("NFSv%s does not answer there, only %s",
				    pnr_nfs_version_name(wanted), pnr_text_string(&names)),
			    err);
}

int pnr_versions_find(struct pnr_link *link, enum pnr_nfs_version wanted, unsigned *ret,
		      struct pnr_error *err)
{
	int v3 = call_null(link, 3, err), v4 = v3 < 0 ? v3 : call_null(link, 4, err);

	if (v4 < 0)
		return v4;

	unsigned versions = shows_version(v3) ? PNR_VERSION_BIT(PNR_NFS_3) : 0;

	for (enum pnr_nfs_version version = PNR_NFS_4_0; version <= PNR_NFS_4_2; version++) {
		int r = shows_version(v4) ? pnr_nfs4_has_version(link, version, err) : 0;

		if (r < 0)
			return r;
		if (r)
			versions |= PNR_VERSION_BIT(version);
	}
	if (!versions)
		return fail_not_nfs(link, err);
	if (wanted != PNR_NFS_ANY && !(versions & PNR_VERSION_BIT(wanted)))
		return fail_unwanted(link, wanted, versions, err);
	*ret = versions;
	return 0;
}

enum pnr_nfs_version pnr_versions_highest(unsigned versions)
{
	enum pnr_nfs_version version = PNR_NFS_4_2;

	while (version != PNR_NFS_ANY && !(versions & PNR_VERSION_BIT(version)))
		version--;
	return version;
}

enum pnr_nfs_version pnr_versions_lowest_4(unsigned versions)
{
	for (enum pnr_nfs_version version = PNR_NFS_4_0; version <= PNR_NFS_4_2; version++)
		if (versions & PNR_VERSION_BIT(version))
			return version;
	return PNR_NFS_ANY;
}
