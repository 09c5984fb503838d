pve-nfs-rdma-pvesm(8)

# NAME

pve-nfs-rdma-pvesm - a pvesm whose NFS scan knows RDMA and NFSv4

# SYNOPSIS

*pvesm scan nfs* _SERVER_ [*-o* rdma] [*--output-format* json]

*pvesm* _COMMAND_...

# DESCRIPTION

*pve-nfs-rdma shim enable* links _/usr/libexec/pve-nfs-rdma/pvesm_ into _/usr/local/sbin_, ahead of
Proxmox's own in root's PATH. It answers *scan nfs* and *nfsscan* in Proxmox's format, within a
deadline, and also where the server has no mountd.

Every other command goes to _/usr/sbin/pvesm_ with its arguments, streams and signals untouched. No
file of Proxmox's is changed, and the web interface, the API and the daemons do not use the shim,
since their PATH leaves _/usr/local_ out.

# OPTIONS

*-o*, *--options* rdma
	List only what works over RDMA.

*--output-format* json
	Print the result in the shape of Proxmox's API.

# DIFFERENCES

Like Proxmox's, a plain scan takes its abbreviations, shows MOUNT's list as it is, and checks no
access. It prints the same bytes, but for these cases:

An export of */*
	Proxmox: left out. The shim: listed.

A path with a space
	Proxmox: cut at the space. The shim: whole.

No mountd, or an empty list
	Proxmox: fails, or prints nothing. The shim: searches the NFSv4 namespace; the clients are
	*(unknown)*, and a note goes to stderr.

Nothing can be listed
	Proxmox: quotes *showmount*, exit 1. The shim: gives the cause and remedy, exit 1.

A silent server
	Proxmox: no deadline of its own. The shim: fails after 5 s.

A name with several addresses
	Proxmox: asks the first. The shim: asks all, and shows the first that has exports.

*-o rdma*
	Proxmox: refused. The shim: only what works over RDMA, by the path to mount.

*--output-format json*
	Proxmox: refused. The shim: *[{"options":"\*","path":"/tank/vm"}]*, as the API gives it.

# EXIT STATUS

That of the program that answered; 2 for a scan's bad usage; 127 if that program is missing.

# SEE ALSO

*pve-nfs-rdma*(8), *pvesm*(1)
