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
It is always shared.

*--nfsrdma-version* 3|4.0|4.1|4.2
	The version of NFS. Without it, the highest that answers is chosen and written down.

*--nfsrdma-nconnect* _N_
	Connections to the server, 1 to 16.

*--nfsrdma-standby* _LIST_
	Up to three more IPv4 addresses of the server, joined by commas, to fail over to.

*--nfsrdma-transport* rdma|prefer-rdma|tcp
	Only _prefer-rdma_ falls back to TCP.

*--nfsrdma-port* _PORT_
	The server's port, if it is not the usual one.

*--options* _LIST_
	Further mount options, as in *nfs*(5). Those for other programs, such as _x-systemd.after_, are
	refused.

*--path* _DIR_
	The mount point, which must lie beneath _/mnt_. The default is _/mnt/pve/ID_.

# FILES

_/usr/share/perl5/PVE/Storage/Custom/NfsRdmaPlugin.pm_
	The plugin.

_/usr/libexec/pve-nfs-rdma/plugin_
	The program that its hooks run. It answers within 20 seconds, and is not for other callers.

# SEE ALSO

*pve-nfs-rdma*(8), *pve-nfs-rdma-sync*(8), *pvesm*(1)
