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

*--path*, *--options*, *--nconnect*, *--port*, *--abandon-after*, *--transport*, *--standby*, *--spread*
	As for *add* in *pve-nfs-rdma*(8).

*--output-format*, *--json*, *--timeout*, *--verbose*, *--help*, *--version*
	As in *pve-nfs-rdma*(8).

# MOUNT OPTIONS

Options can be pasted from a guide, an fstab, */proc/mounts* or the output of *mount*, brackets and
all. Spaces around the commas and capitals, as in *proto=RDMA*, do no harm. A flag outranks the same
setting in *--options*.

*rdma*, *tcp*, *proto=*, *vers=*, *nfsvers=*, *minorversion=*, *port=*, *nconnect=*
	Written in one fixed spelling. TCP without *--transport tcp* gets a warning.

Defaults: *rw*, *hard*, *defaults*, *timeo=600*, *fatal_neterrors=none*
	Left out.

*x-systemd.before=*, *.after=*, *.requires=* and the like
	*add* keeps them in drop-ins; *pve-nfs-rdma-fstab* leaves them out with a warning.

*bg*, *retry=*, *noauto*, other *x-systemd.\**, *addr=*
	Left out with a warning, since the keeper mounts.

*udp*, *bind*, *remount*, *mountproto=rdma*
	Refused.

Anything else
	Kept.

# FINDINGS

A review never quotes a whole line, which might hold a password.

*broken-line*
	Error. mount cannot parse the line, or it lacks its type or, for NFS, its options.

*encoding*, *bom*
	Error. The file is UTF-16, or starts with a byte order mark.

*line-ends*
	Error or warning. Carriage returns alone (error), or Windows line ends (warning).

*duplicate-mount-point*, *duplicate-id*
	Error. An earlier line has the same.

*boot-cycle*
	Error. The boot waits for a mount that lies on a share, or is bound from one.

*rdma-family*, *rdma-tls*
	Error. IPv6 without *proto=rdma6*; TLS over RDMA.

*bad-entry*
	Error or warning. The source or an option is unusable; an error on a managed line.

*soft*, *short-timeout*
	Warning. An outage or a busy server turns into I/O errors or reconnects.

*fatal-neterrors*
	Warning. *fatal_neterrors=ENETDOWN:ENETUNREACH* makes even a hard mount fail writes.

*local-locks*
	Warning. *nolock* or *local_lock=*: over NFSv3, programs on two nodes can hold the same
	lock.

*weak-consistency*
	Warning. *nocto*, *nosharecache*, *softreval*, or attributes cached for over 60 s: a node
	can see an old state of a guest disk.

*new-option*
	Warning. Kernels before about 6.15 refuse *fatal_neterrors=none*.

*noac*
	Warning. Proxmox VE hangs as soon as the server does.

*small-transfers*
	Warning. *rsize* or *wsize* is under 64 KiB.

*unknown-option*
	Warning. Probably a typing slip.

*unmanaged*
	Warning. A hand-made RDMA line: nothing waits for the adapter or holds the guests back.

*bg*, *automount*, *needs-dns*
	Warning. On managed and RDMA lines: the mount may be missing at boot.

*mistyped-address*
	Warning. On the same lines: a server such as *192.0.2* or *192.0.2.010*, which leads to
	another address.

*bare-rdma*, *unpinned-version*
	Warning. The transport or version can change unnoticed.

*edited*
	Warning. A managed line lost *nofail* or gained *noauto*.

# EXIT STATUS

0 for success, 1 for failure, 2 for bad usage. A review fails on errors, and not on warnings.

# SEE ALSO

*pve-nfs-rdma*(8), *fstab*(5), *nfs*(5), _/usr/share/doc/pve-nfs-rdma/fstab.md_
