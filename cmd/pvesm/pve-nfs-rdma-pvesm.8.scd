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
file of Proxmox's is changed, and the web interface does not use the shim.

# OPTIONS

*-o*, *--options* rdma
	List only what works over RDMA.

*--output-format* json
	Print the result in the shape of Proxmox's API.

# EXIT STATUS

That of the program that answered; 2 for a scan's bad usage; 127 if that program is missing.

# SEE ALSO

*pve-nfs-rdma*(8), *pvesm*(1)
