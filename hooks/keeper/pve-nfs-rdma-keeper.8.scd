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

# CHECKS

Every 2 s
	Asks the server for the free space, and for the attributes of the share's top, the marker
	directory and the content directories.

Every 30 s
	Also asks whether root may write, and looks for the markers of other storages.

Every 30 s
	Reads storage.cfg. While */etc/pve* does not answer, the last reading holds.

When fstab changes
	Reads the storage's line again. While that is damaged, the last reading holds.

Each check renews the cached attributes, which keeps Proxmox VE from blocking for about 30 s. Making
or deleting a file in one of these directories drops them, so the keeper fetches them again at once.
A listing drops nothing, because the keeper mounts with *nodiratime*, which is not written to fstab.
While the share hangs, the keeper calls the server every 5 s, so *status* shows the present cause.

These mark the storage inactive:

The RDMA path gives no answer for 3 s
	If guests were writing, the fence is up by then.

No reply for 5 s, and none to a call on a new connection
	This finds an outage over TCP, within 15 s in all. On iWARP that call may take 10 s longer.

The server answers that call, but the mount stands still for 22 s
	A check that is slow while replies keep coming only means a busy server.

# TROUBLE ON THE NODE

Only the keeper's children touch the share or */etc/pve*, and it waits for no lock.

systemd is busy, or */etc/pve* does not answer
	The keeper goes on checking and mounting. Commands give up after their *--timeout*, and name
	the cause. While pmxcfs holds a child that cannot be killed, no other is sent after it.

*/run* is full
	The keeper rewrites its state file in place. *doctor* names the fault.

The keeper is stuck
	systemd's watchdog restarts it within 30 s. Once its state is more than 20 s old, *status*
	calls it *stuck*.

It cannot start a child, or the child dies
	The journal and *status* say that it cannot check the share. The link stays as it is.

The root file system is read-only
	The link cannot be renamed, so the keeper mounts a link that leads nowhere over it. That
	mount goes when the link would be put back.

That fails too
	The keeper logs an error, and *status* and the notification say that the guard link is
	stuck. Proxmox VE may then hang on the share.

# THE FENCE

Over RDMA, the keeper also calls the server four times a second. When that path falls silent while
guests write, routing rules with the preferences 1 and 2 and the protocol 249, and a route in table
20049, stop new RDMA connections to the address. They go when a path answers again, unless a guest with waiting writes
may have been on another node. *pve-nfs-rdma status* then names that guest and the way out.

The rules outlive a crash, a restart and an upgrade. Stopping the keeper removes them, unless they
hold such writes back or another keeper needs them.

# STANDBYS

For a storage with standbys, the keeper mounts through the first address that answers. It then calls
each address four times a second, and proves the standbys every 30 seconds. When an address in use is
silent and another is proven, it moves those connections there. They go back after their address has
answered for 15 seconds, and wait longer each time that it fails again.

# STOPPING AND RESTARTING

*systemctl stop* leaves the mount and puts the guard link back, so an outage can then hang
Proxmox VE. A link that was taken away because the share may hold other data stays away. A crash,
a restart or an upgrade leaves the link as it is. *systemctl reload* asks for a
check at once.

*pve-nfs-rdma-guard@*_ID_*.service* starts and stops with the keeper, and has no process. It puts the
link back when a keeper fails and is not restarted, or is stopped between a crash and its restart.
Do not start or stop it yourself.

# OPTIONS

*--restore-link*
	Only remove such routing rules, and put the guard link back. When the keeper's own unit runs
	this, it puts the link back only if that unit is being stopped.

*--shutdown*
	Only watch the share while the node shuts down. Once the server has been silent for 120
	seconds, 30 of them in the shutdown, fail the writes that wait for it, on every mount that
	shares those connections. *pve-nfs-rdma-shutdown@*_ID_*.service* runs this.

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
	The storage has been in storage.cfg, which tells one that was removed in Proxmox VE from one
	that was never added there. The file is empty.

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
