pve-nfs-rdma(8)

# NAME

pve-nfs-rdma - shared storage over NFS/RDMA for Proxmox VE

# SYNOPSIS

*pve-nfs-rdma* _COMMAND_ [_OPTION_...]

*pve-nfs-rdma* *help* [_COMMAND_]

# DESCRIPTION

Gives a node shared storage that is really on RDMA, comes back after every reboot and outage, and
never writes to the root disk by mistake. Nothing prompts, every wait has a deadline, and a command
that fails leaves the node as it was.

```
pve-nfs-rdma scan 192.0.2.1
pve-nfs-rdma add fast 192.0.2.1:/export/vm
pve-nfs-rdma list --check
```

# COMMANDS

## scan SERVER...

Lists each server's exports, and the NFS versions that answer over RDMA and over TCP. It mounts
nothing. All servers are asked at once, under one deadline of 5 seconds. As with *pvesm*(1), the
word _nfs_ may come first.

A server is an IPv4 or IPv6 address, or a name, whose addresses are all scanned. The scan fails if
some server could be listed on none of its addresses; a transport that fails is only reported.
*--output-format* also takes _pvesm_ and _pvesm-json_, which print what
*pve-nfs-rdma-pvesm*(8) does.

*-o*, *--options* rdma
	List only what works over RDMA, and fail with the cause if nothing does.

*--port* _PORT_, *--tcp-port* _PORT_
	The ports for RDMA and for TCP; 20049 and 2049 by default.

## add ID [SERVER:/EXPORT]

Probes the server, writes the fstab line and its ordering, mounts, verifies the transport and the
data path, starts the keeper, and adds the storage to Proxmox VE. It is safe to repeat. The source may be
left out where the node has the storage already, and a setting that is left out stays as it is. A
changed mount is mounted again if the share is idle, and is otherwise reported as pending.

The other nodes follow a new storage by themselves. For a storage that exists, a source or mount
setting becomes this node's exception; *set* changes every node.

An ID is two or more letters, digits, "-", "\_" and ".". It starts with a letter, and ends with a
letter or digit. The source may be a directory inside an export. A read-only export gets
_create-subdirs 0_. If a new mount fails, the old one is restored.

*--dry-run*
	Ask the server, show the steps with their diffs, and change nothing.

*--all-nodes*
	Give the settings to every node, and tell the others over the cluster's own SSH to follow
	now. Keys are checked against the oldest Proxmox VE that answers. After a failure or Ctrl-C,
	the nodes go back to what they had, except that an adoption or a move to a copy stays. A node
	that is offline, out of reach or without the package is named, and follows when it can.

*--require-all*
	With *--all-nodes*, fail before anything changes if a node would be left out.

*--follow*
	Give this node the cluster's settings again, after it has differed or stayed out on purpose.

*--root* _DIR_
	Edit the files under _DIR_, and touch no server, mount or systemd. The version is 4.2 by
	default.

*--path* _DIR_
	The mount point; _/mnt/pve/ID_ by default. It cannot change later.

*--server* _SERVER_, *--export* _/EXPORT_
	The source in the form of *pvesm*(1). The word _nfs_ may then come before the ID, and does
	not choose the type.

*-o*, *--options* _LIST_
	More mount options, as in *nfs*(5). They replace those of an earlier *add*, and a warning
	names what was dropped. *pve-nfs-rdma-fstab*(8) says what may be pasted.

*--nfs-version* 3|4.0|4.1|4.2
	By default the highest that answers. The flag --vers means the same.

*--nconnect* _N_
	Connections to the server, from 1 to 16. Before Linux 6.9, NFSv4 over RDMA makes only one.

*--port* _PORT_
	The server's port; 20049 for RDMA.

*--standby* _LIST_
	Up to three more IPv4 addresses of the same server. The keeper moves the live mount to one
	of them when the address in use fails. Each is proven first. It needs NFS 4.1 or 4.2 over
	RDMA. An empty value removes them.

*--spread* 0|1
	With 1, the connections of *--nconnect* are dealt out over the server's address and the
	standbys. It can be changed with guests running.

*--transport* rdma|prefer-rdma|tcp
	With _rdma_, the default, a mount that is not on RDMA is a failure. With _prefer-rdma_, fstab
	names the transport that worked, and each later mount tries RDMA first. At boot that goes on
	for a minute, or for half of a shorter boot wait other than 0, unless fstab names TCP. A line
	that has fallen back to TCP does not remember the port.

*--abandon-after* _SECONDS_
	A node that has had no path to the server for this long, while another node can write to the
	share, does what *abandon* does and has HA start its HA guests there. Its other guests on
	those connections stay off. From 30 to 86400, or 0 for never, which is the default. It needs
	NFS 4.1 or 4.2 over RDMA, and Linux 6.5.

*--boot-wait* _SECONDS_
	How long guests wait for the share at boot. The default, _auto_, is 300 with guest disks,
	else 0. If guest disks are allowed later, *status* shows drift until *add* has raised it.

*--content* _LIST_, *--nodes* _LIST_, *--content-dirs* _LIST_
	What the storage holds (_images,rootdir_ by default), for which nodes (all), and in which
	directories. These and the following keys of the stanza take the values of *pvesm*(1), and an
	empty value deletes one. The contents _vm-vol_, _vm-state_ and _ct-vol_ need Proxmox VE 9.3
	(libpve-storage-perl 9.1.17), and count as guest disks. A name that is no node's gives only
	a warning while another name fits, since that node may join later.

*--format* _FORMAT_, *--preallocation* _MODE_
	How new disks are made.

*--snapshot-as-volume-chain* 0|1
	Keep snapshots as chains of volumes. Needs Proxmox VE 9.

*--prune-backups* _LIST_, *--max-protected-backups* _N_
	Which backups are kept.

*--bwlimit* _LIST_
	Limits in KiB/s.

*--shared* 0|1
	Whether every node sees the same files; 1 by default.

*--no-register*
	Do not add the storage to Proxmox VE: for images, and nodes yet to join a cluster.

*--accept-share*
	Make the share the storage's data, although it lacks the marker directory or may be a copy.
	Unless a node confirms that it is the same directory, this is a move: it is refused while a
	guest runs on the old data, and afterwards no node uses the old data.

*--offline-guests-stopped*
	With *--accept-share*, confirm that no guest runs on the nodes that are offline.

*--accept-mapped-root*
	Use a share that maps root to another user, even for containers in subvolumes, which need
	owners. Any other content is accepted there with a warning.

*--ignore-probe*
	Let the kernel try the mount although the probe of the server fails. The transport is still
	read back. The fstab line remembers this until *add* is run without it and the probe passes.
	Until then the keeper mounts even if the probe fails, and *doctor* only warns while the mount
	works. A storage of the type _nfs_ needs the flag each time.

*--adopt*
	Take over a hand-made fstab line, mount unit, automount or live mount with its _dir_ stanza,
	or convert an _nfs_ storage, without disturbing the live mount. Unit files are renamed to
	_NAME.adopted_, and dependencies are kept in drop-ins, to which *add* only appends, and which
	*remove* deletes. As in systemd, a unit in _/etc_ outranks a line. A flag overrides a value that
	cannot be used. It refuses while guests have local files beneath the mount point of a
	share that is not mounted. Nothing is unmounted while the stanza is still _nfs_, since
	Proxmox VE would mount it again. With a source and nothing to adopt, it adds a new
	storage and warns.

*--type* dir|nfsrdma|nfs
	With _nfsrdma_, use the type of *pve-nfs-rdma-plugin*(8), which the other nodes follow by
	themselves.
	With _nfs_, write Proxmox VE's own type, and use neither fstab nor the keeper.

## set ID [SERVER:/EXPORT]

Changes a storage for the whole cluster. It tries the change on this node, publishes it in the
storage's definition, and shows each node as applied, pending, failed or offline. A node changes a
busy share once its guests have left, or at its next boot. It fails if a node has failed.

*--wait* _SECONDS_
	How long to wait for the nodes' answers; 60 by default.

*--all-nodes*
	Has no effect, since *set* always changes every node.

*--nconnect* _N_, *--standby* _LIST_, *--spread* 0|1
	These also change every storage that shares the same connections.

*--type* dir|nfsrdma
	Converts the storage, which guests do not notice. See *pve-nfs-rdma-plugin*(8).

*--options*, *--nfs-version*, *--port*, *--transport*, *--boot-wait*, *--abandon-after*, *--path*
	As for *add*. The path cannot change.

*--content*, *--nodes*, *--content-dirs*, *--format*, *--preallocation*, *--bwlimit*, *--shared*
	As for *add*.

*--snapshot-as-volume-chain*, *--prune-backups*, *--max-protected-backups*
	As for *add*.

*--dry-run*, *--accept-share*, *--offline-guests-stopped*, *--accept-mapped-root*, *--ignore-probe*
	As for *add*.

## list [ID...]

Shows every storage of the cluster, its settings, and its state on every node. It reads the nodes'
reports in _/etc/pve_, and uses neither SSH nor any share. *--output-format* also takes _nagios_.

*--check*
	Fail unless there is a storage, and all is well on every node. A change that waits for a
	share to be idle is no failure. Without this flag, *list* succeeds whenever it can read
	_/etc/pve_.

*--all-nodes*
	Has no effect, since *list* always shows every node.

*--root* _DIR_
	Read the files under _DIR_.

## remove ID

Undoes *add*. It never deletes data and needs no server. It refuses while guests or backup jobs
refer to the storage, or anything holds the mount. Removing what is not there succeeds.

A guest refers to it through disks, ISO images, mount points, snapshots, unused disks, hook scripts,
cloud-init snippets, virtiofs, _args_ or _lxc_ settings. A backup job does so through its storage,
fleecing, _dumpdir_, _tmpdir_ or _script_, and another storage through its path or a content directory
that is a link. A child file system that the kernel has mounted by itself goes with the share.

For a node that cannot be reached, the definition keeps a note. That node cleans up when it is back
and the share is idle. If the ID is added again before that, it changes over to the new storage.

*--all-nodes*, *--this-node*
	Remove it everywhere, or keep the stanza for the other nodes. A cluster needs one of them.
	The second looks only at this node's guests.

*--dry-run*, *--root* _DIR_
	As for *add*.

## status [ID...]

Shows the wanted, written and live state of each storage: ok, degraded, unmounted, hung, stale or
wrong-export. A degraded storage stays active; it may be full, read-only or short of connections, or
Proxmox VE may no longer use it. The report names the cause and the remedy.
It answers in time with any number of hung mounts, and fails unless all is well.
*--output-format* also takes _prometheus_ and _nagios_.

Without an ID, it leaves out a storage that this node has left on purpose, unless a guest here needs
it. A storage whose ID another has taken counts as removed from Proxmox VE. None does while the node
has no quorum, nor one that was never added to Proxmox VE.

*--all-nodes*, *--nodes* _LIST_
	Ask every node of the cluster, or only those listed.

*--watch*
	Show each storage's IOPS, throughput and latency, from the kernel's counters, until Ctrl-C.
	The latency is split into waiting on this node and waiting for the server. With JSON, each
	sample is one line. A star marks figures that include the I/O of another storage.

*--interval* _SECONDS_, *--count* _N_
	With *--watch*, the time between two samples (2 by default), and how many to take.

*--output* _FILE_
	With the format _prometheus_, replace _FILE_ atomically.

*--root* _DIR_
	Compare only the files under _DIR_, so that each storage is unmounted.

## switch ID ADDRESS

Moves a storage to another of its addresses with guests running, as for planned work on a switch.
Storages that share its connections move with it. The keeper proves the address first, and stays
there until that path fails or the share is mounted again. With _auto_ for the address, it chooses
by itself again, and the command waits for any move that follows.

*--restarted*
	Move although the server cannot be told from a copy of it, because it has restarted and only
	this address came back. Make sure that it is the same server: otherwise guests get I/O errors.

*--all-nodes*, *--nodes* _LIST_
	Do it on every node of the storage, or only on those listed.

## abandon ID

While a storage's RDMA path is dead, or the writes from such an outage are held back, stops this
node's guests on it and discards their waiting writes. For the guests that is like a power cut, and
they can then be started on another node. Storages that share its connections go with it. The keeper
mounts them again when the server answers. It needs Linux 6.5, and refuses on a storage that works.

*--dry-run*
	Only name the guests and storages.

## release ID

Sends the writes that are held back because their guest may have been on another node. Use it only
if no other node has used the disks of the guests that *status* names.

## doctor [ID|SERVER]

Checks the node, the network, the server and the configuration, hand-made ones too, and gives the
remedy for each fault. A mount point or _SERVER:/EXPORT_ may be named too. It changes nothing;
to try a lock, it makes an empty file on the share for a moment.
Warnings alone do not make it fail.

Without an argument, it checks the storages of pve-nfs-rdma, every other mount that asks for RDMA,
and NFS mounts beneath a _dir_ storage. A share whose server is silent is not touched. Each wait ends
after 5 seconds, or 10 for a server's exports; with an iWARP adapter, a server gets 10 more.

*--all-nodes*, *--nodes* _LIST_
	Check every node of the cluster, or only those listed.

*--report* _FILE_
	Also write a gzipped tar archive for a bug report, with versions, adapters, the findings, the
	files of pve-nfs-rdma and its recent log. It has no other fstab lines and no passwords. An
	existing _FILE_ is replaced.

*--root* _DIR_
	Read the files, _/proc_ and _/sys_ under _DIR_, and skip what needs a server, a mount or systemd.
	Routes still come from the running kernel.

## bench TARGET

Measures and grades a share with *fio*(1), in a scratch directory. _TARGET_ is a storage's ID, a directory
on an NFS share, or _SERVER:/EXPORT_, which gets a temporary mount.

Beside the general grade, it says how a result compares with what RDMA and flash should give: about
0.5 ms for a 4 KiB write with its sync, which fio's latency leaves out. If repeated runs differ by
more than 20%, the verdict is "too noisy".

*--profile* quick|vm|matrix
	What to measure; _quick_ by default.

*--compare*
	Run over RDMA, TCP, and TCP with nconnect.

*--nconnect* _N_
	Of a temporary mount; with *--compare*, of the third.

*--guest-iops* _N_
	What one guest needs, for the estimate of how many fit; 67 by default.

*--baseline* _OLD.json_, *--tolerance* _PERCENT_
	Show the change since a saved result, and fail on a loss beyond the tolerance, which is
	10 by default. A change that noise could hide is shown as too noisy, and does not fail.

*--load* _FILE.json_
	Show a saved result instead of measuring.

*--jobs* _LIST_
	Run only these jobs.

*--runtime* _SECONDS_, *--repeat* _N_
	How long each job runs, and how often. Repeats show the noise.

*--size* _SIZE_, *--server-memory* _SIZE_
	The size of all files together, such as 64G, and the memory that might cache them.

*--options* _LIST_, *--transport* rdma|prefer-rdma|tcp
	For temporary mounts.

*--force*
	Run even if guests use the share.

*--save* _FILE.json_, *--report* _FILE.html_
	Also write the result as JSON, or as a page.

## tune TARGET

Measures which nconnect is best, on temporary mounts, in about three minutes. It gives no advice
from figures that are too noisy.

*--apply*
	Set the value for the cluster, as *set* would. Without advice, change nothing and fail.

*--runtime*, *--repeat*, *--size*, *--server-memory*, *--options*, *--transport*, *--force*
	As for *bench*.

*--jobs* _LIST_, *--save* _FILE.json_, *--report* _FILE.html_
	As for *bench*.

## shim enable|disable|status

Puts a wrapper for pvesm first in root's PATH, removes it, or says whether it is there: see
*pve-nfs-rdma-pvesm*(8).

*--root* _DIR_
	Act on the files under _DIR_.

## hook install|remove [STORAGE]

Installs the snippet that makes a VM's start wait for its storages, on _local_ unless another
storage is named: see *pve-nfs-rdma-hook*(8). It follows no symbolic link inside the storage, and
replaces no file that it did not write. *remove* deletes it, unless a guest or
_/etc/vzdump.conf_ still names it.

*--wait* _SECONDS_
	The limit; 120 by default.

*--dry-run*
	Say whether the snippet would change, and change nothing.

*--all-nodes*, *--nodes* _LIST_
	Act on every node of the cluster, or only on those listed.

*--root* _DIR_
	Write under _DIR_.

# OPTIONS

An option may have one dash or two, and may be abbreviated. The values of a repeated _LIST_ add up.
Of any other option, the last value counts, and a warning names the others. A list may have spaces
after its commas. In a list of nodes, _all_ means every node, unless one has that name.

Commands that use SSH reach the nodes of _/etc/pve/.members_ in parallel, narrowed by the storage's
_nodes_ unless a list is given; *remove* asks them all. SSH gives up on a node after 10 seconds
without a connection, or 45 of silence.

*--output-format* text|json, *--json*
	With _json_, standard output holds exactly one object, also on failure. See
	*pve-nfs-rdma-formats*(5).

*--timeout* _SECONDS_
	How long to wait for an answer, in place of the deadlines that LIMITS marks.

*-v*, *--verbose*
	Show each step, and the commands that it equals.

*-h*, *--help*, *--version*
	Show a command's options, or the version.

# CHECKS

What each check of *doctor* finds. A check is _ok_, _warning_, _failed_ or _skipped_.

## The node

*other-nodes*
	For a storage that hangs: whether the other nodes reach its server, and what may be done to
	this node's guests. It asks them through */etc/pve*, and waits up to 15 s.

*packages*
	No nfs-common or rdma-core.

*module*
	*rpcrdma* missing, blacklisted, unloadable, or a vendor's dummy.

*adapter*
	No adapter, and a driver that is blacklisted or not loaded; an E810 in a bond.

*providers*
	No ibverbs-providers, or no */dev/infiniband/rdma_cm*. Mounts need neither, so it is a
	warning if one is on RDMA, or if only this adapter has no provider.

*ports*
	No active port; no subnet manager.

*host-name*
	A default name, which another client of the server may have too.

*run-space*
	A full */run*.

*fstab*, *storage-cfg*
	Lines that mount or Proxmox VE misread; no pmxcfs.

*plugin*
	With a storage of the type *nfsrdma*: nodes that lack the plugin, or an entry that stays
	erased.

*registration*
	A storage that Proxmox VE has removed or disabled, or uses only on other nodes.

*nfsmount-conf*
	Options that */etc/nfsmount.conf* adds unseen, such as *Soft* or *Proto*.

## The network and the server

*name*, *route*
	A name that does not resolve; no route.

*gid*, *link*
	A route that no adapter serves, as through Open vSwitch, or whose port is down.

*interface*
	An address on a bridge, or on a bond that RDMA may not follow or has *fail_over_mac=active*.

*mtu*
	A small MTU, or a port with a smaller one than the bond or bridge above it.

*flow-control*
	None, or PFC on another priority than NFS uses; RoCE only, where the driver tells.

*fatal-routes*
	A *blackhole* or *prohibit* route or rule that covers the server. When a link goes down, it
	gives even a hard mount errors.

*standby-ports*
	Two addresses of a storage that this node reaches through one port, or one that no adapter
	serves.

*listener*, *version*
	No answer over RDMA, or none with that NFS version; 4.2 on ONTAP. A probe that fails on this
	node is a warning.

*frames*
	A hop that drops large frames.

*export*
	An export that is missing, or closed to this node.

## The configuration and the mount

*options*
	Harmful options, each under its code from *pve-nfs-rdma-fstab*(8): *bg*, *soft*, *noac*,
	*small-transfers*, *needs-dns* and others.

*guard*
	A shared *dir* without *is_mountpoint*; a storage inside a managed share without its guard
	link; a directory of another storage that is a link into a share; a node that *add* has left
	out.

*ordering*
	Guests that do not wait for the mount at boot.

*keeper*
	A keeper that is stopped or stuck; an RDMA mount that has none.

*mounted*, *transport*
	No mount; TCP where RDMA was asked for, and the mount whose connection it reuses.

*pnfs*
	A mount with pNFS, whose data may not go over RDMA.

*nconnect*
	Fewer connections than asked for, as with NFSv4 over RDMA before Linux 6.9.

*answer*
	Each fault that has no check of its own, such as a hung, stale, full or wrong share. This is
	the verdict that *status* gives.

*locks*
	A lock that hangs or fails, as with NFSv3 when lockd is filtered.

*root-access*
	A root that may not write, or a read-only export, where Proxmox VE must write. A root that
	is mapped but may write is a warning if the storage is for containers.

*container-backups*
	A *dump* directory that user 100000 cannot enter, with no *tmpdir* for vzdump.

*standbys*
	A standby that is down, unsafe or not proven.

*drift*
	Whatever else *status* shows as drift.

*hidden-files*
	Files beneath the mount point, and the local disk that they fill.

*port-errors*, *retransmissions*
	Counters that rise during the checks, which last at least 1 s. Run it under load.

*ha-errors*
	HA guests in the state _error_.

*followers*
	Another node that should have the storage has failed to add or change it, or makes no report.

*last-boot*
	A last boot that did not go modules, mount, guests.

*adoption*
	For a hand-made share, the one *add --adopt* that fixes the findings that it lists. It comes
	before those.

# BENCHMARKS

fio uses direct I/O and libaio on 16 files, which are filled with random data beforehand. *--size*
is their sum, rounded down to a multiple of 16M. A job that overruns by 60 s, or by *--timeout*,
ends the run.

## Jobs

*latency*
	Random blocks of 4k, 100% reads, 1 x 1 (threads x depth).

*random-read*
	Random blocks of 4k, 100% reads, 4 x 32.

*random-write*
	Random blocks of 4k, 0% reads, 4 x 32.

*mixed*
	Random blocks of 4k, 70% reads, 8 x 16.

*sequential*
	Sequential blocks of 1M, 50% reads, 2 x 8.

*many-guests*
	Random blocks of 4k, 65% reads, 16 x 8.

*virtual-machines*
	Random blocks of 8k, 70% reads, 4 x 4.

*analytics*
	Random blocks of 128k, 50% reads, 4 x 4.

## Warnings

*exceeds-link*
	One direction moved more than the link can carry.

*unconfirmed*
	The mount's counters show less than 90% of the bytes that fio claims.

*other-traffic*
	The counters show clearly more: something else used the mount.

*slow-tail*
	p95 is over 50 ms.

*server-cache*
	The files fit in the server's memory, so reads did not test its disks. Give
	*--server-memory*, and a *--size* of twice that; without the flag, 256G is assumed.

*unknown-link*
	The link reports no speed, so *exceeds-link* could not be checked.

*nconnect-ignored*
	The kernel made fewer connections than asked.

*pnfs*
	The mount uses pNFS, so the data may have taken another transport than the mount has.

*no-rdma*
	Only TCP was measured, with the reason.

*too-noisy*
	A result, or the order of the mounts, is too noisy to judge.

*baseline-too-noisy*
	Noise could hide a change since the baseline.

*baseline-one-run*
	The baseline or the retest has a single run, so a change may be chance.

*baseline-differs*
	The share, size, runtime or mount is not the baseline's.

A figure with one of the first two is not credible: it gets no grade and cannot win.

## Outcomes of a comparison

*win*
	The fastest median leads each other by more than their two ranges together, and by more than
	5%. This holds even for noisy runs.

*tie*
	There is no such lead, none of the leaders is too noisy, and they are within 20% of the
	fastest.

*too-noisy*
	There is no such lead, but noise could hide one.

*not-credible*
	A figure cannot be true.

# LIMITS

## Deadlines

*scan*, all servers together
	5 s, or 15 s with an iWARP adapter, or *--timeout*.

*status*, all shares together
	3 s, or *--timeout*.

*add*: the probe
	10 s, or *--timeout*.

A mount, or an unmount
	30 s, or *--timeout*.

*abandon*
	30 s, or *--timeout*.

*add*: each use of the mounted share
	15 s, or *--timeout*.

The first read of */etc/pve*
	5 s, or *--timeout*.

The cluster lock
	30 s, or *--timeout*.

*set*: the nodes' answers
	60 s, or *--wait*.

At boot, guests wait for the definitions to be readable
	60 s.

A request through the plugin
	20 s.

A job of systemd
	120 s.

Another *add* or *remove* on the node
	600 s.

*add* or *remove* on another node
	900 s.

A program in *notify.d*
	30 s.

## Scanning

Past a limit the list is cut, *cut_short* is true, and a note names the limit.

Exports of one address
	20,000, with 4 MiB of paths and clients.

A path; a name within it
	1,024 bytes; 255 bytes. Longer ones are left out.

The clients of one export
	4,096 bytes; the rest becomes *...*, with no note.

The search of the NFSv4 namespace
	16 levels, 100,000 directory entries.

One NFS reply
	32 KiB; a longer one is *bad-reply*.

The child that decodes MOUNT
	64 MiB of new memory; past that only the search is used.

Addresses of one name
	The first 16, with a note but without *cut_short*; *add* and the keeper try 64.

Servers in one scan
	64; more are refused.

# EXIT STATUS

0 for success, 1 for failure, 2 for bad usage. The format _nagios_ has the statuses of a Nagios
plugin.

# ENVIRONMENT

_NO_COLOR_
	Turns colour off.

# FILES

_/etc/fstab_
	One line for each storage, which is all that the node needs to boot.

_/etc/systemd/system/UNIT.mount.d/pve-nfs-rdma.conf_
	The mount's ordering.

_/var/lib/pve-nfs-rdma/ID_
	The guard link, without which Proxmox VE shows the storage as inactive.

_/etc/pve/storage.cfg_
	One stanza for each storage, shared by the cluster.

_/etc/pve/pve-nfs-rdma/ID.json_
	The cluster's definition of the storage.

# SEE ALSO

*pve-nfs-rdma-formats*(5), *pve-nfs-rdma-keeper*(8), *pve-nfs-rdma-sync*(8),
*pve-nfs-rdma-generator*(8),
*pve-nfs-rdma-hook*(8), *pve-nfs-rdma-pvesm*(8), *pve-nfs-rdma-fstab*(8),
*pve-nfs-rdma-stanza*(8), *pvesm*(1), *nfs*(5), _/usr/share/doc/pve-nfs-rdma/_
