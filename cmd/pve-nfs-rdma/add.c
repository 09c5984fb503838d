#include "change/change.h"
#include "cmd/pve-nfs-rdma/all-nodes/all-nodes.h"
#include "cmd/pve-nfs-rdma/change.h"
#include "cmd/pve-nfs-rdma/commands.h"

static int run(struct cli_call *call)
{
	PNR_AUTO(request) struct pnr_request *request = NULL;
	PNR_AUTO(json) json_object *result = NULL;
	struct pnr_error err;
	int r = change_request(call, &request, &err);

	if (r == 0 && cli_value(call, "all-nodes"))
		r = pnr_add_on_all_nodes(call->ctx, request, result = json_object_new_object(),
					 &err);
	else if (r == 0)
		r = pnr_add_report(call->ctx, request, &result, &err);
	return change_finish(call, r, result, &err);
}

static const struct cli_option options[] = {
	{ "dry-run", NULL, "show the steps, and change nothing" },
	{ "all-nodes", NULL, "prepare every member of the cluster, then register" },
	{ "root", "DIR", "edit the files under DIR; touch no server, mount or systemd" },

	{ "path", "DIR", "the mount point (/mnt/pve/ID)" },
	{ "options", "LIST", "further mount options, as in nfs(5)" },
	{ "nfs-version", "VERSION", "3, 4.0, 4.1 or 4.2 (the highest that answers)" },
	{ "nconnect", "N", "connections to the server, 1 to 16" },
	{ "port", "PORT", "the server's port (20049 for RDMA)" },
	{ "transport", "NAME", "rdma (the default), prefer-rdma or tcp" },
	{ "boot-wait", "SECONDS", "how long guests wait at boot (300 with guest disks, else 0)" },

	{ "content", "LIST", "what the storage holds (images,rootdir)" },
	{ "nodes", "LIST", "the nodes that use it (all)" },
	{ "preallocation", "MODE", "off, metadata, falloc or full" },
	{ "prune-backups", "LIST", "which backups to keep, such as keep-last=3" },
	{ "max-protected-backups", "N", "protected backups for each guest; -1 for no limit" },
	{ "snapshot-as-volume-chain", "0|1", "keep snapshots as chains of volumes (Proxmox VE 9)" },
	{ "content-dirs", "LIST", "other folders for the content, such as iso=media/iso" },
	{ "format", "FORMAT", "of new disks: raw, qcow2 or vmdk" },
	{ "bwlimit", "LIST", "limits in KiB/s, such as migration=102400" },

	{ "no-register", NULL, "write no stanza: for images, and nodes yet to join a cluster" },
	{ "accept-share", NULL, "mark the share anew, although it lacks the storage's mark" },
	{ "adopt", NULL, "take over a hand-made fstab line and dir: stanza, or an nfs: storage" },
	{ "type", "TYPE", "dir (the default), or nfs for Proxmox VE's own type" },
	{ 0 },
};

const struct cli_command cmd_add = {
	.name = "add",
	.arguments = "ID [SERVER:/EXPORT]",
	.summary = "Probe, write, mount, verify and register a storage; safe to repeat",
	.details = "The source may be left out where the node has the storage already. A setting "
		   "that\n"
		   "is left out stays as it is, and an empty value deletes one from the stanza.",
	.options = options,
	.min_arguments = 1,
	.max_arguments = 2,
	.run = run,
};
