#include "probe/rdma-failure.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#define ANY_STATUS 0
#define CHECK_SUBNET "check that a subnet manager runs, and that both ports are in one partition"
/* What librdmacm puts into an event that it could not act on. It is no errno. */
#define LIBRARY_FAILED (-1)

enum {
	REJECTED_NO_SERVICE = 8,
	REJECTED_STALE = 10,
	REJECTED_UNKNOWN_GID = 12,
	REJECTED_PATH_MTU = 26,
	REJECTED_BY_LISTENER = 28,
};

/* The first row that matches counts. */
static const struct failure {
	enum pnr_rdma_step step;
	int status, errnum;
	enum pnr_code code;
	const char *cause, *remedy;
} failures[] = {
	{ PNR_RDMA_ADDRESS, -ENODEV, ENODEV, PNR_E_NO_RDMA_ROUTE,
	  "the route to that address leaves through an interface that no RDMA adapter serves",
	  "use the server's address on the RDMA network, and give the adapter's interface an "
	  "address there; see 'ip route get' and 'rdma link'" },
	{ PNR_RDMA_QUEUES, ANY_STATUS, ENOBUFS, PNR_E_ADAPTER_REFUSED,
	  "this node's adapter gave no queue or registered memory",
	  "run this as root or raise 'ulimit -l', and look for the driver's errors with 'dmesg'" },
	{ PNR_RDMA_CONNECT, REJECTED_NO_SERVICE, ECONNREFUSED, PNR_E_NO_LISTENER,
	  "the server speaks RDMA, but nothing listens on that port",
	  "check the port, or switch RDMA on in the NFS service: on Linux, rdma=y and "
	  "rdma-port=20049 under [nfsd] in /etc/nfs.conf" },
	{ PNR_RDMA_CONNECT, REJECTED_STALE, ECONNREFUSED, PNR_E_RDMA_STALE,
	  "the server mistook the request for part of an earlier connection",
	  "run the same command again" },
	{ PNR_RDMA_CONNECT, REJECTED_UNKNOWN_GID, ECONNREFUSED, PNR_E_UNKNOWN_GID,
	  "the server's adapter does not have that address among its GIDs",
	  "on the server, put the address on the adapter's own interface or a VLAN on it" },
	{ PNR_RDMA_CONNECT, REJECTED_PATH_MTU, ECONNREFUSED, PNR_E_MTU_MISMATCH,
	  "the server's adapter cannot take frames as large as this node's",
	  "set the same MTU on this node, the switches and the server" },
	{ PNR_RDMA_CONNECT, REJECTED_BY_LISTENER, ECONNREFUSED, PNR_E_RDMA_DECLINED,
	  "something listens on that port, and declined the connection",
	  "check that the port is NFS's, and read the server's log: it may be short of memory" },
};

static int explain_no_device(const struct pnr_link *link, struct pnr_error *err)
{
	PNR_AUTO(paths) struct pnr_paths adapters = PNR_GLOB(link->ctx, "/sys/class/infiniband/*");

	if (!adapters.count)
		return pnr_link_fail(
			link, err, ENODEV, PNR_E_NO_ADAPTER,
			"this node has no RDMA adapter, or its driver is not loaded",
			"load the adapter's driver, such as mlx5_ib, irdma or bnxt_re, "
			"until 'rdma link' shows it");
	return pnr_link_fail(
		link, err, ENODEV, PNR_E_ADAPTER_REFUSED,
		PNR_FMT("the kernel has the RDMA adapter %s, but programs cannot open it",
			basename(adapters.items[0])),
		"install ibverbs-providers, run 'modprobe -a ib_uverbs rdma_ucm', and check "
		"the files in /dev/infiniband");
}

static int explain_library(const struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail(
		link, err, ENODEV, PNR_E_ADAPTER_REFUSED,
		"the kernel found an adapter on the route, but librdmacm cannot use it",
		"install the verbs provider that belongs to the adapter's driver, until "
		"'ibv_devices' lists it; mounts do not need one");
}

static int explain_timeout(const struct pnr_link *link, enum pnr_rdma_step step,
			   struct pnr_error *err)
{
	static const char *const checks[] = {
		[PNR_ROCE] = "check that the server has RoCE on that address, in the same version "
			     "as this node, and that UDP port 4791 is not filtered",
		[PNR_INFINIBAND] =
			"check that the server's port is active, and in this node's partition",
		[PNR_IWARP] = "check that the server has iWARP on that address, and that neither "
			      "that TCP port nor iwpmd's UDP port 3935 is filtered",
	};

	if (step == PNR_RDMA_ADDRESS)
		return pnr_link_fail_timeout(
			link, err, PNR_E_NO_NEIGHBOUR, "the server's hardware address",
			"check the address, that the server is on, the cable and the VLAN");
	if (step == PNR_RDMA_CONNECT)
		return pnr_link_fail_timeout(link, err, PNR_E_RDMA_SILENT,
					     "an answer to the request to connect",
					     checks[link->fabric]);
	if (link->fabric == PNR_INFINIBAND)
		return pnr_link_fail_timeout(link, err, PNR_E_NO_PATH,
					     "a path from the subnet manager", CHECK_SUBNET);
	/* On Ethernet, the kernel finds the route without asking anyone. */
	return pnr_link_fail_busy(link, err);
}

/* Gives the statuses that mean the same one spelling. */
static int usual_status(enum pnr_rdma_step step, int status)
{
	/* iWARP connects over TCP, and fails as TCP does. */
	if (step == PNR_RDMA_CONNECT && (status == -ECONNREFUSED || status == -ECONNRESET))
		return REJECTED_NO_SERVICE;
	if (step == PNR_RDMA_ADDRESS && (status == -EADDRNOTAVAIL || status == -ENOENT))
		return -ENODEV;
	return status;
}

int pnr_rdma_explain(const struct pnr_link *link, enum pnr_rdma_step step, int status,
		     struct pnr_error *err)
{
	status = usual_status(step, status);
	if (step == PNR_RDMA_OPEN)
		return explain_no_device(link, err);
	if (status == LIBRARY_FAILED)
		return explain_library(link, err);
	if (pnr_is_shortage(-status) && step != PNR_RDMA_QUEUES)
		return pnr_fail_errno(err, status, "cannot make an RDMA connection");
	if (status == -ENETUNREACH)
		return pnr_link_fail_no_route(link, err);
	if (step == PNR_RDMA_ADDRESS && (status == -ETIMEDOUT || status == -EHOSTUNREACH))
		return pnr_link_fail_no_neighbour(link, err);
	if (status == -ETIME || status == -ETIMEDOUT)
		return explain_timeout(link, step, err);
	if (step == PNR_RDMA_ROUTE && link->fabric == PNR_INFINIBAND)
		return pnr_link_fail(
			link, err, EHOSTUNREACH, PNR_E_NO_PATH,
			"the address is known, but the RDMA network gave no path to it",
			CHECK_SUBNET);
	for (const struct failure *row = failures; row < failures + PNR_COUNT(failures); row++)
		if (row->step == step && (row->status == status || row->status == ANY_STATUS))
			return pnr_link_fail(link, err, row->errnum, row->code, row->cause,
					     row->remedy);
	return pnr_link_fail(link, err, ECONNABORTED, PNR_E_RDMA_FAILED,
			     status > 0 ? PNR_FMT("the server refused with reason %d", status)
					: strerror(-status),
			     "look at 'rdma link' and 'dmesg', here and on the server");
}
