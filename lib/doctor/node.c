/* What this node needs before it can reach any server. */
#include <infiniband/verbs.h>

#include "base/file.h"
#include "base/task.h"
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

static bool exists(const struct visit *visit, const char *path)
{
	return access(PNR_PATH(visit->ctx, "%s", path), F_OK) == 0;
}

void pnr_check_packages(const struct visit *visit)
{
	if (!exists(visit, "/sbin/mount.nfs") && !exists(visit, "/usr/sbin/mount.nfs"))
		pnr_visit_fail(visit, "mount.nfs is missing", "run 'apt install nfs-common'");
	else if (!visit->exam->wants_rdma)
		pnr_visit_pass(visit, "nfs-common is installed");
	else if (!exists(visit, "/lib/systemd/system/rdma-hw.target") &&
		 !exists(visit, "/usr/lib/systemd/system/rdma-hw.target"))
		pnr_visit_warn(visit,
			       "rdma-core is missing, so nothing loads RDMA's modules at boot",
			       "run 'apt install rdma-core'");
	else
		pnr_visit_pass(visit, "nfs-common and rdma-core are installed");
}

static bool has_rdma_storage(const struct exam *exam)
{
	PNR_EACH(share, &exam->shares)
		if (share->storage.transport == PNR_RDMA && (share->storage.id[0] || share->stanza))
			return true;
	return false;
}

void pnr_check_module(const struct visit *visit)
{
	bool loaded = pnr_module_is_loaded(visit->ctx, "rpcrdma");
	struct pnr_error err;

	if (pnr_module_check(visit->ctx, &err) < 0 ||
	    (!loaded && pnr_module_check_loadable(visit->ctx, &err) < 0))
		pnr_visit_fail_with(visit, &err);
	else if (loaded)
		pnr_visit_pass(visit, "rpcrdma is loaded");
	else if (has_rdma_storage(visit->exam))
		pnr_visit_fail(visit, "rpcrdma is not loaded, though a storage needs it",
			       "run 'modprobe rpcrdma'; if that fails, 'dmesg' says why");
	else
		pnr_visit_pass(visit, "rpcrdma is installed, and loads with the first mount");
}

static void explain_missing_adapter(const struct visit *visit)
{
	for (size_t i = 0; i < PNR_COUNT(drivers); i++) {
		const char *network = drivers[i].network, *rdma = drivers[i].rdma;

		if (!pnr_module_is_loaded(visit->ctx, network))
			continue;
		if (pnr_module_is_blacklisted(visit->ctx, rdma))
			return pnr_visit_fail(
				visit, PNR_FMT("there is no RDMA adapter: %s is blacklisted", rdma),
				PNR_FMT("delete what 'grep -r %s /etc/modprobe.d /proc/cmdline' "
					"shows, then run 'update-initramfs -u' and 'modprobe %s'",
					rdma, rdma));
		if (!pnr_module_is_loaded(visit->ctx, rdma))
			return pnr_visit_fail(
				visit,
				PNR_FMT("there is no RDMA adapter: %s is loaded, but %s is not",
					network, rdma),
				PNR_FMT("run 'modprobe %s'", rdma));
	}
	pnr_visit_fail(visit, "there is no RDMA adapter",
		       "switch RDMA on in the adapter's firmware and load its driver, until "
		       "'rdma link show' lists it");
}

void pnr_check_adapter(const struct visit *visit)
{
	const struct pnr_ports *ports = &visit->exam->ports;
	PNR_AUTO(text) struct pnr_text names = { 0 };

	if (!ports->count)
		return explain_missing_adapter(visit);
	PNR_EACH(port, ports)
		if (port == ports->items || !pnr_equal(port->adapter, port[-1].adapter))
			pnr_text_join(
				&names, ", ",
				PNR_FMT("%s (%s)", port->adapter, pnr_fabric_name(port->fabric)));
	pnr_visit_pass(visit, pnr_text_string(&names));
}

static bool has_providers(const struct visit *visit)
{
	PNR_AUTO(closedir) DIR *folder = opendir(PNR_PATH(visit->ctx, "/etc/libibverbs.d"));

	for (const struct dirent *entry; folder && (entry = readdir(folder));)
		if (pnr_equal(strrchr(entry->d_name, '.'), ".driver"))
			return true;
	return false;
}

/* A task, since libibverbs complains on stderr. */
static int count_devices(void *data, struct pnr_error *err)
{
	(void)err;
	ibv_get_device_list(data);
	return 0;
}

void pnr_check_providers(const struct visit *visit)
{
	int devices = 0;

	if (!has_providers(visit))
		return pnr_visit_fail(visit, "libibverbs has no providers, so it sees no adapter",
				      "run 'apt install ibverbs-providers'");
	if (!exists(visit, "/dev/infiniband/rdma_cm"))
		return pnr_visit_fail(visit, "/dev/infiniband/rdma_cm is missing",
				      "run 'modprobe -a ib_uverbs rdma_ucm'");
	if (visit->ctx->offline)
		return pnr_visit_pass(visit, "libibverbs has providers");
	pnr_task_run(count_devices, &devices, sizeof(devices),
		     pnr_ctx_deadline(visit->ctx, DOCTOR_WAIT_MS), NULL);
	if (devices > 0)
		pnr_visit_pass(visit, PNR_FMT("libibverbs can use %d adapter%s", devices,
					      devices == 1 ? "" : "s"));
	else
		pnr_visit_fail(visit, "no provider of libibverbs takes this node's adapters",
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

void pnr_visit_fail_port(const struct visit *visit, const struct pnr_port *port)
{
	pnr_visit_fail(visit,
		       PNR_FMT("%s port %u is %s (%s)", port->adapter, port->number, port->state,
			       port->physical_state),
		       port_remedy(port));
}

/* A spare port may be down: the one that a route takes has its own check. */
void pnr_check_ports(const struct visit *visit)
{
	const struct pnr_ports *ports = &visit->exam->ports;
	const struct pnr_port *nearest = ports->items;
	size_t active = 0;

	PNR_EACH(port, ports) {
		active += port->active;
		if (pnr_equal(port->physical_state, "LinkUp"))
			nearest = port;
	}
	if (active)
		pnr_visit_pass(visit, PNR_FMT("%zu of %zu active", active, ports->count));
	else if (nearest)
		pnr_visit_fail_port(visit, nearest);
}

static bool has_unique_id(const struct visit *visit)
{
	static const char *const files[] = { "/sys/fs/nfs/net/nfs_client/identifier",
					     "/sys/module/nfs/parameters/nfs4_unique_id" };
	char id[64];

	for (size_t i = 0; i < PNR_COUNT(files); i++) {
		pnr_file_read_line(PNR_PATH(visit->ctx, "%s", files[i]), id, sizeof(id));
		if (id[0] && !pnr_equal(id, "(null)"))
			return true;
	}
	return false;
}

void pnr_check_host_name(const struct visit *visit)
{
	const char *name = visit->exam->node;

	if (!name[0])
		pnr_visit_skip(visit, "the node has no name yet");
	else if (!pnr_list_has(DEFAULT_HOST_NAMES, name))
		pnr_visit_pass(visit, name);
	else if (has_unique_id(visit))
		pnr_visit_pass(visit, PNR_FMT("%s, with a unique NFS client ID", name));
	else
		pnr_visit_warn(visit,
			       PNR_FMT("'%s' is a default name, and two clients of one name take "
				       "each other's locks on an NFSv4 server",
				       name),
			       "run 'echo options nfs nfs4_unique_id=$(cat /etc/machine-id) "
			       ">/etc/modprobe.d/nfs-id.conf', and reboot");
}
