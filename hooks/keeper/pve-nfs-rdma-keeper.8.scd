pve-nfs-rdma-keeper(8)

# NAME

pve-nfs-rdma-keeper - mount one NFS/RDMA storage and watch it

# SYNOPSIS

*pve-nfs-rdma@*_ID_*.service*

*/usr/libexec/pve-nfs-rdma/keeper* [*--restore-link*] _ID_

# DESCRIPTION

systemd runs one keeper for each storage. It loads rpcrdma, waits until the server answers, and
mounts the share as its line in _/etc/fstab_ says. At boot it holds the guests back until then, or
until the storage's boot wait is over, and it keeps trying afterwards.

While the server is silent, a handle is stale or the share is the wrong one, it withdraws the guard
link. Proxmox VE then shows the storage as inactive instead of hanging, and running guests wait
unharmed. It remounts only a share that is both stale and idle.

Stopping the unit pauses the keeper: the mount stays, and the link is put back. Reloading it asks
for a check at once.

# OPTIONS

*--restore-link*
	Only put the guard link back. The unit does this whenever the keeper has ended.

# FILES

_/var/lib/pve-nfs-rdma/ID_
	The guard link.

_/etc/pve-nfs-rdma/notify.d/_
	Each executable here runs on a change of state, for at most 30 seconds, with the arguments
	ID, new state, old state and cause.

# SEE ALSO

*pve-nfs-rdma*(8), *systemctl*(1)
