pve-nfs-rdma-plugin(8)

# NAME

pve-nfs-rdma-plugin - the storage type nfsrdma for Proxmox VE

# SYNOPSIS

*pvesm add nfsrdma* _ID_ *--server* _SERVER_ *--export* _/EXPORT_ [_OPTION_...]

*pve-nfs-rdma set* _ID_ *--type* nfsrdma|dir

# DESCRIPTION

With the package pve-nfs-rdma-plugin on every node, *pvesm*, the API and, from Proxmox VE 9.3 on,
the web interface can add, edit and remove a storage of *pve-nfs-rdma*(8). The other nodes follow
by themselves. Without an export, the error lists those that work over RDMA.

A node without the plugin erases every entry of this type at its next storage edit.
*pve-nfs-rdma-sync*(8) puts them back, and says so in the cluster log.

# OPTIONS

The type takes those of a Directory storage, except *is_mountpoint*, *create-base-path* and *mkdir*.
It is always shared. Only *pve-nfs-rdma set* changes the server and the export, and Proxmox VE does
not accept _/_ as an export. A change of the connections, such as their number or their standbys,
also goes to the storages that share them.

*--nfsrdma-version* 3|4.0|4.1|4.2
	The version of NFS. Without it, the highest that answers is chosen and written down.

*--nfsrdma-nconnect* _N_
	Connections to the server, 1 to 16.

*--nfsrdma-standby* _LIST_
	Up to three more IPv4 addresses of the server, joined by commas, to fail over to.

*--nfsrdma-spread* 0|1
	Use the standbys too, for more throughput.

*--nfsrdma-transport* rdma|prefer-rdma|tcp
	Only _prefer-rdma_ falls back to TCP.

*--nfsrdma-port* _PORT_
	The server's port, if it is not the usual one.

*--options* _LIST_
	Further mount options, as in *nfs*(5). Those for other programs, such as _x-systemd.after_, are
	refused, as are _comment_, _helper_ and _uhelper_. One that has a key of its own, such as _vers_,
	moves there.

*--path* _DIR_
	The mount point, which must lie beneath _/mnt_. The default is _/mnt/pve/ID_. It is not
	in the dialog.

# REQUESTS

If the storage is disabled, or meant for other nodes, the serving node only checks the settings. The
first node that uses the storage then probes the server, and *list* shows it if that fails.

A request gets its answer within 20 s. Work that has taken 15 s is undone, and the undoing may go on
after the answer. While another change runs on the same node, a request waits 5 s and then fails.
For a server that needs longer, or for flags such as *--ignore-probe*, use *pve-nfs-rdma add* and
*set*.

Proxmox VE 8 does not tell a plugin which keys an edit deletes. There, *--delete* of a mount setting
takes effect a few seconds later, so the rest of that edit is checked with the setting still in
place. If the deletion fails, the key comes back and the cluster log says why. It also comes back if
another node serves an edit of the same storage within those seconds.

Proxmox VE asks for a storage's status every 10 s. The plugin answers from the keeper's last check,
without touching the share. Only while the keeper has no verdict, or misses a directory, does it
check the share as a Directory storage would.

# FILES

_/usr/share/perl5/PVE/Storage/Custom/NfsRdmaPlugin.pm_
	The plugin.

_/usr/libexec/pve-nfs-rdma/plugin_
	The program that its hooks run. It answers within 20 seconds, and is not for other callers.

# SEE ALSO

*pve-nfs-rdma*(8), *pve-nfs-rdma-sync*(8), *pvesm*(1)
