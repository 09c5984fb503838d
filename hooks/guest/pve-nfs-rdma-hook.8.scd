pve-nfs-rdma-hook(8)

# NAME

pve-nfs-rdma-hook - hold a VM's start or a backup until its storages can be used

# SYNOPSIS

*/usr/libexec/pve-nfs-rdma/hook* _VMID_ _PHASE_

*/usr/libexec/pve-nfs-rdma/hook* _PHASE_ [_MODE_ _VMID_]

# DESCRIPTION

As a guest's hookscript, it waits at _pre-start_ for the storages that the guest needs. As vzdump's
script, it waits at _job-init_ for the target. When the time is up it fails with the cause. In every
other phase it does nothing.

The states ok and degraded are good enough. Unused disks, snapshots, other kinds of storage, and a
target that is disabled or only for other nodes do not count.

It runs too late to wait for a container's volumes, or for a cloud-init disk.

# OPTIONS

*--wait* _SECONDS_
	The limit for all storages together; 120 by default. Finding the cause adds a few seconds.

*--output-format*, *--json*, *--timeout*, *--verbose*, *--help*, *--version*
	As in *pve-nfs-rdma*(8).

# EXAMPLES

```
pve-nfs-rdma hook install
qm set 100 --hookscript local:snippets/pve-nfs-rdma-hook
```

In _/etc/vzdump.conf_:

```
script: /usr/libexec/pve-nfs-rdma/hook
```

# SEE ALSO

*pve-nfs-rdma*(8), _/usr/share/doc/pve-nfs-rdma/hooks.md_
