pve-nfs-rdma-sync(8)

# NAME

pve-nfs-rdma-sync - keep a node in step with the cluster's NFS/RDMA storages

# SYNOPSIS

*systemctl status pve-nfs-rdma-sync*

# DESCRIPTION

Every 5 seconds, this service compares the node with the cluster's definitions. It adds a storage
that the node lacks, brings an fstab line up to date, mounts an idle share again with new settings,
and cleans up after a removal. It also writes the node's report, which *pve-nfs-rdma list* shows.

It tells the keepers when another node has a question about their data. It does not take back an edit
of fstab that names a source which may hold other data.

It puts back a stanza of the type nfsrdma that a node without *pve-nfs-rdma-plugin*(8) has erased, and
says so in the cluster log.

It writes the definition of a storage that has none, once every node that uses the storage has
reported. That changes no mount: what most nodes have becomes the definition, and the rest becomes
their exceptions. A node that lacks the storage stays out.

It acts only while the node has quorum. It never touches a storage whose definition is damaged or in
a newer format. After a failure it waits 10 seconds, and twice as
long after each further one, up to 5 minutes; the next *set* ends the wait. A failed remount is
not tried again by itself.

At boot, guests wait for its first round. It waits for quorum for as long as that takes.

*systemctl reload* asks for a round at once.

# OPTIONS

*--stopped*
	Only note in the node's report that the service has stopped. Its unit runs this.

# FILES

_/etc/pve/pve-nfs-rdma/ID.json_
	The cluster's definition of a storage.

_/etc/pve/nodes/NAME/pve-nfs-rdma.json_
	A node's report.

# SEE ALSO

*pve-nfs-rdma*(8), *pve-nfs-rdma-keeper*(8)
