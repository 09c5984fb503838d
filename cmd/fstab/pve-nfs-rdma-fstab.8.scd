pve-nfs-rdma-fstab(8)

# NAME

pve-nfs-rdma-fstab - print the fstab entry of an NFS/RDMA storage, or review an fstab

# SYNOPSIS

*pve-nfs-rdma-fstab* _ID_ _SERVER_:/_EXPORT_ [_OPTION_...]

*pve-nfs-rdma-fstab* *--check* _FILE_

# DESCRIPTION

Prints the fstab line and the systemd drop-in that *pve-nfs-rdma add* would write, for people who
manage those files themselves. No file is changed and no server is asked.

# OPTIONS

*--check* _FILE_
	Review an fstab instead; _-_ is standard input. Each finding has its line and its remedy.

*--nfs-version* 3|4.0|4.1|4.2
	4.2 by default.

*--boot-wait* _SECONDS_
	How long guests wait for the share at boot; 300 by default.

*--path*, *--options*, *--nconnect*, *--port*, *--abandon-after*, *--transport*, *--standby*
	As for *add* in *pve-nfs-rdma*(8).

*--output-format*, *--json*, *--timeout*, *--verbose*, *--help*, *--version*
	As in *pve-nfs-rdma*(8).

# EXIT STATUS

0 for success, 1 for failure, 2 for bad usage. A review fails on errors, and not on warnings.

# SEE ALSO

*pve-nfs-rdma*(8), *fstab*(5), *nfs*(5), _/usr/share/doc/pve-nfs-rdma/fstab.md_
