/* What this node needs before it can reach any server. */
#include <sys/statvfs.h>
#include <infiniband/verbs.h>

#include "doctor/check.h"
#include "host/module.h"

#define DEFAULT_HOST_NAMES "localhost,(none),debian,proxmox,pve"

/* The network drivers whose RDMA half is a module of its own. */
static const struct {
	const char *network, *rdma;
} drivers[] = {
	{ "mlx5_core", "mlx5_ib" }, { "mlx4_core", "mlx4_ib" }, { "bnxt_en", "bnxt_re" },
	{ "ice", "irdma" },	    { "i40e", "irdma" },	{ "qede", "qedr" },
	{ "cxgb4", "iw_cxgb4" },
};

static bool exists(const struct check_context *context, const char *path)
{
	return access(PNR_PATH(context->ctx, "%s", path), F_OK) == 0;
}

void pnr_check_packages(const struct check_context *context)
{
	if (!exists(context, "/sbin/mount.nfs") && !exists(context, "/usr/sbin/mount.nfs"))
		pnr_check_fail(context, "mount.nfs is missing", "run 'apt install nfs-common'");
	else if (!context->doctor->wants_rdma)
		pnr_check_pass(context, "nfs-common is installed");
	else if (!exists(context, "/lib/systemd/system/rdma-hw.target") &&
		 !exists(context, "/usr/lib/systemd/system/rdma-hw.target"))
		pnr_check_warn(context,
			       "rdma-core is missing, so nothing loads RDMA's modules at boot",
			       "run 'apt install rdma-core'");
	else
		pnr_check_pass(context, "nfs-common and rdma-core are installed");
}

static bool has_rdma_storage(const struct doctor_state *doctor)
{
	PNR_EACH(share, &doctor->shares)
		if (share->storage.transport == PNR_RDMA && (share->storage.id[0] || share->stanza))
			return true;
	return false;
}

void pnr_check_module(const struct check_context *context)
{
	bool loaded = pnr_module_is_loaded(context->ctx, "rpcrdma");
	struct pnr_error err;

	if (pnr_module_check(context->ctx, &err) < 0 ||
	    (!loaded && pnr_module_check_loadable(context->ctx, &err) < 0))
		pnr_check_fail_with(context, &err);
	else if (loaded)
		pnr_check_pass(context, "rpcrdma is loaded");
	else if (has_rdma_storage(context->doctor))
		pnr_check_fail(context, "rpcrdma is not loaded, though a storage needs it",
			       "run 'modprobe rpcrdma'; if that fails, 'dmesg' says why");
	else
		pnr_check_pass(context, "rpcrdma is installed, and loads with the first mount");
}

bool pnr_check_fail_bond(const struct check_context *context, const char *bond)
{
	char port[IF_NAMESIZE];

	if (!pnr_bond_disables_rdma(context->ctx, bond, port))
		return false;
	pnr_check_fail(context,
		       PNR_FMT("%s is in a bond, where its driver ice switches RDMA off", port),
		       PNR_FMT("take %s out of the bond in /etc/network/interfaces, give it the "
			       "address, and reboot",
			       port));
	return true;
}

static void explain_missing_adapter(const struct check_context *context)
{
	for (size_t i = 0; i < PNR_COUNT(drivers); i++) {
		const char *network = drivers[i].network, *rdma = drivers[i].rdma;

		if (!pnr_module_is_loaded(context->ctx, network))
			continue;
		if (pnr_equal(network, "ice") && pnr_check_fail_bond(context, NULL))
			return;
		if (pnr_module_is_blacklisted(context->ctx, rdma))
			return pnr_check_fail(
				context,
				PNR_FMT("there is no RDMA adapter: %s is blacklisted", rdma),
				PNR_FMT("delete what 'grep -r %s /etc/modprobe.d /proc/cmdline' "
					"shows, then run 'update-initramfs -u' and 'modprobe %s'",
					rdma, rdma));
		if (!pnr_module_is_loaded(context->ctx, rdma))
			return pnr_check_fail(
				context,
				PNR_FMT("there is no RDMA adapter: %s is loaded, but %s is not",
					network, rdma),
				PNR_FMT("run 'modprobe %s'", rdma));
	}
	pnr_check_fail(context, "there is no RDMA adapter",
		       "switch RDMA on in the adapter's firmware and load its driver, until "
		       "'rdma link show' lists it");
}

void pnr_check_adapter(const struct check_context *context)
{
	const struct pnr_ports *ports = &context->doctor->ports;
	PNR_AUTO(text) struct pnr_text names = { 0 };

	if (!ports->count)
		return explain_missing_adapter(context);
	PNR_EACH(port, ports)
		if (port == ports->items || !pnr_equal(port->adapter, port[-1].adapter))
			pnr_text_join(
				&names, ", ",
				PNR_FMT("%s (%s)", port->adapter, pnr_fabric_name(port->fabric)));
	pnr_check_pass(context, pnr_text_string(&names));
}

/* A task, since libibverbs complains on stderr. */
static int count_devices(void *data, struct pnr_error *err)
{
	(void)err;
	ibv_get_device_list(data);
	return 0;
}

static bool has_rdma_mount(const struct doctor_state *doctor)
{
	PNR_EACH(share, &doctor->shares)
		if (share->mount && pnr_mount_transport(share->mount) == PNR_RDMA)
			return true;
	return false;
}

/* What keeps programs from an adapter is no failure where the kernel is seen to use one. */
static void report_unusable(const struct check_context *context, const char *seen,
			    const char *remedy)
{
	if (has_rdma_mount(context->doctor))
		pnr_check_unknown(context,
				  PNR_FMT("%s; mounts work, but servers cannot be checked", seen),
				  remedy);
	else
		pnr_check_fail(context, seen, remedy);
}

void pnr_check_providers(const struct check_context *context)
{
	PNR_AUTO(paths)
	struct pnr_paths providers = PNR_GLOB(context->ctx, "/etc/libibverbs.d/*.driver");
	int devices = 0;

	if (!providers.count)
		return report_unusable(context,
				       "libibverbs has no providers, so it sees no adapter",
				       "run 'apt install ibverbs-providers'");
	if (!exists(context, "/dev/infiniband/rdma_cm"))
		return report_unusable(context, "/dev/infiniband/rdma_cm is missing",
				       "run 'modprobe -a ib_uverbs rdma_ucm'");
	if (context->ctx->offline)
		return pnr_check_pass(context, "libibverbs has providers");
	if (pnr_task_run(count_devices, &devices, sizeof(devices),
			 pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), NULL) == -ETIME)
		pnr_check_unknown(context, "timed out waiting for libibverbs to list the adapters",
				  "try again with a larger --timeout, and look for a driver that "
				  "hangs with 'dmesg'");
	else if (devices > 0)
		pnr_check_pass(context, PNR_FMT("libibverbs can use %d adapter%s", devices,
						devices == 1 ? "" : "s"));
	else
		pnr_check_unknown(
			context,
			"no provider of libibverbs supports this node's adapters, so servers "
			"cannot be checked; mounts need none",
			"run 'modprobe ib_uverbs' and 'apt reinstall ibverbs-providers', or "
			"install the provider that belongs to a vendor's driver");
}

static const char *port_remedy(const struct pnr_port *port)
{
	if (pnr_equal(port->physical_state, "LinkUp") && port->fabric == PNR_INFINIBAND)
		return "start a subnet manager, on the switch or with 'apt install opensm'";
	if (port->fabric == PNR_INFINIBAND)
		return "check the cable and the switch's port, then see 'rdma link show'";
	return "bring its interface up, check the cable and the switch's port, then see "
	       "'rdma link show'";
}

void pnr_check_fail_port(const struct check_context *context, const struct pnr_port *port)
{
	pnr_check_fail(context,
		       PNR_FMT("%s port %u is %s (%s)", port->adapter, port->number, port->state,
			       port->physical_state),
		       port_remedy(port));
}

/* A spare port may be down: the one that a route takes has its own check. */
void pnr_check_ports(const struct check_context *context)
{
	const struct pnr_ports *ports = &context->doctor->ports;
	const struct pnr_port *nearest = ports->items;
	size_t active = 0;

	PNR_EACH(port, ports) {
		active += port->active;
		if (pnr_equal(port->physical_state, "LinkUp"))
			nearest = port;
	}
	if (active)
		pnr_check_pass(context, PNR_FMT("%zu of %zu active", active, ports->count));
	else if (nearest)
		pnr_check_fail_port(context, nearest);
}

static bool holds_id(const struct check_context *context, const char *file)
{
	const char *id = PNR_FIRST_LINE(PNR_PATH(context->ctx, "%s", file));

	return id[0] && !pnr_equal(id, "(null)");
}

void pnr_check_host_name(const struct check_context *context)
{
	const char *name = context->doctor->node.members.self;

	if (!name[0])
		pnr_check_skip(context, "the node has no name yet");
	else if (!pnr_list_has(DEFAULT_HOST_NAMES, name))
		pnr_check_pass(context, name);
	else if (holds_id(context, "/sys/fs/nfs/net/nfs_client/identifier") ||
		 holds_id(context, "/sys/module/nfs/parameters/nfs4_unique_id"))
		pnr_check_pass(context, PNR_FMT("%s, with a unique NFS client ID", name));
	else
		pnr_check_warn(context,
			       PNR_FMT("'%s' is a default name, and two clients of one name take "
				       "each other's locks on an NFSv4 server",
				       name),
			       "run 'echo options nfs nfs4_unique_id=$(cat /etc/machine-id) "
			       ">/etc/modprobe.d/nfs-id.conf', and reboot");
}

void pnr_check_run_space(const struct check_context *context)
{
	struct statvfs space;

	if (context->ctx->offline || statvfs("/run", &space) < 0)
		return;
	if ((space.f_blocks && !space.f_bavail) || (space.f_files && !space.f_favail))
		pnr_check_fail(
			context,
			"/run is full, so a keeper that starts cannot save its state, and "
			"systemd cannot reload",
			"find what fills it with 'du -xh /run | sort -h | tail', and delete that");
}
