#include "probe/versions.h"

#include <sys/param.h>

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

/* Some servers hang up on a version that they lack, in place of saying so. */
static bool hung_up(int r)
{
	return r == -ECONNRESET || r == -EPIPE;
}

int pnr_versions_ping(struct pnr_link *link, enum pnr_nfs_version version, struct pnr_error *err)
{
	unsigned major = version == PNR_NFS_3 ? 3 : 4;
	int outcome = call_null(link, major, err);

	if (hung_up(outcome) && version == PNR_NFS_ANY && pnr_link_reopen(link, NULL) == 0)
		outcome = call_null(link, 3, err);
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
			    PNR_FMT("NFSv%s does not answer there%s%s",
				    pnr_nfs_version_name(wanted), versions ? ", only " : "",
				    pnr_text_string(&names)),
			    err);
}

/* Returns the set of those that answer, or a negative errno. */
static int ask_major(struct pnr_link *link, unsigned major, struct pnr_error *err)
{
	int outcome = call_null(link, major, err), versions = 0;

	if (outcome < 0 || !shows_version(outcome))
		return MIN(outcome, 0);
	if (major == 3)
		return PNR_VERSION_BIT(PNR_NFS_3);
	for (enum pnr_nfs_version version = PNR_NFS_4_0; version <= PNR_NFS_4_2; version++) {
		int r = pnr_nfs4_has_version(link, version, err);

		if (r < 0)
			return r;
		if (r)
			versions |= PNR_VERSION_BIT(version);
	}
	return versions;
}

/* The same, where hanging up twice means none. @err then tells of it. */
static int ask_major_twice(struct pnr_link *link, unsigned major, struct pnr_error *err)
{
	struct pnr_error fault;

	for (int tries = 0; tries < 2; tries++) {
		int r = ask_major(link, major, &fault);

		if (r >= 0)
			return r;
		if (!hung_up(r) || (r = pnr_link_reopen(link, &fault)) < 0)
			return pnr_pass_on(err, r, &fault);
	}
	*err = fault;
	return 0;
}

static int find_any(struct pnr_link *link, struct pnr_error *err)
{
	struct pnr_error fault = { 0 };
	int v3 = ask_major_twice(link, 3, &fault);
	int v4 = v3 < 0 ? v3 : ask_major_twice(link, 4, &fault);

	if (v4 < 0)
		return pnr_pass_on(err, v4, &fault);
	if (v3 || v4)
		return v3 | v4;
	return *fault.code ? pnr_pass_on(err, ECONNRESET, &fault) : fail_not_nfs(link, err);
}

static int find_wanted(struct pnr_link *link, enum pnr_nfs_version wanted, struct pnr_error *err)
{
	int versions = ask_major(link, wanted == PNR_NFS_3 ? 3 : 4, err);

	if (versions < 0 || versions & PNR_VERSION_BIT(wanted))
		return versions;

	int v3 = wanted == PNR_NFS_3 ? 0 : ask_major(link, 3, NULL);

	return fail_unwanted(link, wanted, versions | MAX(v3, 0), err);
}

int pnr_versions_find(struct pnr_link *link, enum pnr_nfs_version wanted, unsigned *ret,
		      struct pnr_error *err)
{
	int versions = wanted == PNR_NFS_ANY ? find_any(link, err) : find_wanted(link, wanted, err);

	if (versions < 0)
		return versions;
	*ret = versions;
	return 0;
}

bool pnr_version_is_supported(enum pnr_nfs_version version, enum pnr_transport transport,
			      bool ontap)
{
	return !(ontap && transport == PNR_RDMA && version == PNR_NFS_4_2);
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
