pve-nfs-rdma-keeper(8)

# NAME

pve-nfs-rdma-keeper - mount one NFS/RDMA storage and watch it

# SYNOPSIS

*pve-nfs-rdma@*_ID_*.service*

*/usr/libexec/pve-nfs-rdma/keeper* [*--restore-link* | *--shutdown*] _ID_

# DESCRIPTION

systemd runs one keeper for each storage. It loads rpcrdma, waits until the server answers, and
mounts the share as its line in _/etc/fstab_ says. At boot, guests wait until then, or until the
storage's boot wait is over, and the keeper goes on trying afterwards. They also wait for a storage
without guest disks if a guest that starts at boot needs it. On a node with HA guests, the wait ends
early when other nodes have had the storage for 30 seconds, and HA is asked to move those guests.

The keeper checks the share every 2 seconds, and more thoroughly every 30. A check opens no file and
writes no data. While the server is silent, a handle is stale or the share is the wrong one, the
keeper takes the guard link away. Proxmox VE then shows the storage as inactive instead of hanging,
and running guests wait unharmed. A stale share is mounted again once it is idle.

It places the link only while the mount shows the storage's current generation, through a source that
is proven to be the cluster's directory. After a boot it first needs a quorate _/etc/pve_.

On a read-only root file system, the keeper mounts a link that leads nowhere over the guard link.
If that fails too, it logs an error, and *pve-nfs-rdma status* says that the link is stuck.

Neither a busy systemd nor a stalled _/etc/pve_ stops the keeper. If it gets stuck all the same,
systemd's watchdog restarts it within 30 seconds.

# THE FENCE

Over RDMA, the keeper also calls the server four times a second. When that path falls silent while
guests write, routing rules with the preferences 1 and 2 and the protocol 249 stop new RDMA
connections to the address. They go when a path answers again, unless a guest with waiting writes
may have been on another node. *pve-nfs-rdma status* then names that guest and the way out.

The rules outlive a crash, a restart and an upgrade. Stopping the keeper removes them, unless they
hold such writes back or another keeper needs them.

# STANDBYS

For a storage with standbys, the keeper mounts through the first address that answers. It then calls
each address four times a second, and proves the standbys every 30 seconds, for which it writes to a
small file on the share. When the address in use is silent and a standby is proven, it moves the
connections there. It goes back after the mounted address has answered for three minutes, and waits
longer each time that this address fails again.

# STOPPING AND RESTARTING

*systemctl stop* leaves the mount and puts the guard link back, so an outage can then hang
Proxmox VE. A link that was taken away because the share may hold other data stays away. A crash,
a restart or an upgrade leaves the link as it is. *systemctl reload* asks for a
check at once.

*pve-nfs-rdma-guard@*_ID_*.service* starts and stops with the keeper, and has no process. It puts the
link back when a keeper fails and is not restarted, or is stopped between a crash and its restart.

# OPTIONS

*--restore-link*
	Only remove such routing rules, and put the guard link back. When the keeper's own unit runs
	this, it puts the link back only if that unit is being stopped.

*--shutdown*
	Only watch the share while the node shuts down. Once the server has been silent for 120
	seconds, fail the writes that wait for it. *pve-nfs-rdma-shutdown@*_ID_*.service* runs this.

# EXIT STATUS

78 means that fstab has no usable line for the storage. After any other end, systemd starts the
keeper again.

# FILES

_/var/lib/pve-nfs-rdma/ID_
	The guard link. While the storage is inactive, it is named _.ID.withdrawn_.

_/var/lib/pve-nfs-rdma/.ID.marked_
	This node has seen the marker directory. The file holds the directory of the share in which
	the marker lies, and is empty if that is the top.

_/var/lib/pve-nfs-rdma/.ID.generation_
	The highest generation that this node has seen, and the sources that it has proven.

_/var/lib/pve-nfs-rdma/.ID.barred_
	The share may hold other data, so only the keeper may put the link back. The file is empty.

_/var/lib/pve-nfs-rdma/.ID.registered_
	The storage has been in storage.cfg. The file is empty.

_/run/pve-nfs-rdma/ID.keeper_
	The keeper's state. When it is more than 20 seconds old, *pve-nfs-rdma status* calls the
	keeper stuck.

_/run/pve-nfs-rdma/ID.failover_
	The state of each address, and the moves.

_/run/pve-nfs-rdma/ID.hold_
	During an outage, the guests that were writing. Do not remove it.

_.pve-nfs-rdma-proof.NODE_
	The file in the top directory of the share that the proofs write to.

_/etc/pve-nfs-rdma/notify.d/_
	Each executable here runs on a change of state and after a move, for at most 30 seconds, with
	the arguments ID, new state, old state and cause.

# SEE ALSO

*pve-nfs-rdma*(8), *systemctl*(1)
