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
pve-nfs-rdma add fast 192.0.2.1:/export/vm --all-nodes
pve-nfs-rdma status
```

# COMMANDS

## scan SERVER...

Lists each server's exports, and the NFS versions that answer over RDMA and over TCP. It mounts
nothing. All servers are asked at once, under one deadline of 5 seconds. As with *pvesm*(1), the
word _nfs_ may come first.

*-o*, *--options* rdma
	List only what works over RDMA, and fail with the cause if nothing does.

*--port* _PORT_, *--tcp-port* _PORT_
	The ports for RDMA and for TCP; 20049 and 2049 by default.

## add ID [SERVER:/EXPORT]

Probes the server, writes the fstab line and its ordering, mounts, verifies the transport and the
data path, starts the keeper, and adds the storage to Proxmox VE. It is safe to repeat. The source may be
left out where the node has the storage already, and a setting that is left out stays as it is. A
changed mount is mounted again if the share is idle, and is otherwise reported as pending. If only
the address has changed, a busy share is moved to it live, provided that this is proven safe.

*--dry-run*
	Show the steps, and change nothing.

*--all-nodes*
	Prepare every node over the cluster's own SSH, add the storage to Proxmox VE, and define it
	for the cluster. A node that is left out follows the definition when it can.

*--require-all*
	With *--all-nodes*, fail before anything changes if a node would be left out.

*--follow*
	Give this node the cluster's settings again, after it has differed or stayed out on purpose.

*--root* _DIR_
	Edit the files under _DIR_, and touch no server, mount or systemd.

*--path* _DIR_
	The mount point; _/mnt/pve/ID_ by default.

*--server* _SERVER_, *--export* _/EXPORT_
	The source in the form of *pvesm*(1). The word _nfs_ may then come before the ID, and does
	not choose the type.

*-o*, *--options* _LIST_
	More mount options, as in *nfs*(5). They replace those of an earlier *add*.

*--nfs-version* 3|4.0|4.1|4.2
	By default the highest that answers.

*--nconnect* _N_
	Connections to the server, from 1 to 16.

*--port* _PORT_
	The server's port; 20049 for RDMA.

*--standby* _LIST_
	Up to three more IPv4 addresses of the same server. The keeper moves the live mount to one
	of them when the address in use fails. Each is proven first. It needs NFS 4.1 or 4.2 over
	RDMA, and a server that grants no delegations. An empty value removes them.

*--transport* rdma|prefer-rdma|tcp
	With _rdma_, the default, a mount that is not on RDMA is a failure.

*--abandon-after* _SECONDS_
	A node that has had no path to the server for this long, while another node can write to the
	share, does what *abandon* does and has HA start its HA guests there. Its other guests on
	those connections stay off. At least 30, or 0 for never, which is the default. It needs
	NFS 4.1 or 4.2 over RDMA, and Linux 6.5.

*--boot-wait* _SECONDS_
	How long guests wait for the share at boot; 300 with guest disks, else 0.

*--content* _LIST_, *--nodes* _LIST_, *--content-dirs* _LIST_
	What the storage holds (_images,rootdir_ by default), for which nodes (all), and in which
	directories. These and the following keys of the stanza take the values of *pvesm*(1), and an
	empty value deletes one.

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
	read back. The fstab line remembers this until the probe passes.

*--adopt*
	Take over a hand-made fstab line, mount unit, automount or live mount with its _dir_ stanza,
	or convert an _nfs_ storage, without disturbing the live mount. Unit files are renamed to
	_NAME.adopted_, and dependencies are kept in drop-ins.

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

*--nconnect* _N_, *--standby* _LIST_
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
	Fail unless all is well on every node. A change that waits for a share to be idle is no
	failure. Without this flag, *list* succeeds whenever it can read _/etc/pve_.

*--all-nodes*
	Has no effect, since *list* always shows every node.

*--root* _DIR_
	Read the files under _DIR_.

## remove ID

Undoes *add*. It never deletes data and needs no server. It refuses while guests or backup jobs
refer to the storage, or anything holds the mount.

*--all-nodes*, *--this-node*
	Remove it everywhere, or keep the stanza for the other nodes. A cluster needs one of them.

*--dry-run*, *--root* _DIR_
	As for *add*.

## status [ID...]

Shows the wanted, written and live state of each storage: ok, degraded, unmounted, hung, stale or
wrong-export. A degraded storage stays active; it may be full, read-only or short of connections, or
Proxmox VE may no longer use it. The report names the cause and the remedy.
It answers in time with any number of hung mounts, and fails unless all is well.
*--output-format* also takes _prometheus_ and _nagios_.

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
	Compare only the files under _DIR_.

## switch ID ADDRESS

Moves a storage to another of its addresses with guests running, as for planned work on a switch.
Storages that share its connections move with it. The keeper proves the address first, and stays
there until that path fails or the share is mounted again. With _auto_ for the address, it chooses
by itself again.

*--restarted*
	Move although the server cannot be told from a copy of it, because it has restarted and only
	this address came back. Make sure that it is the same server, and that its delegations are
	still off: otherwise guests get I/O errors.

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

*--all-nodes*, *--nodes* _LIST_
	Check every node of the cluster, or only those listed.

*--report* _FILE_
	Also write a gzipped tar archive for a bug report, with versions, adapters, the findings, the
	files of pve-nfs-rdma and its recent log. It has no other fstab lines and no passwords. An
	existing _FILE_ is replaced.

*--root* _DIR_
	Check only the files under _DIR_.

## bench TARGET

Measures and grades a share with *fio*(1), in a scratch directory. _TARGET_ is a storage's ID, a directory
on an NFS share, or _SERVER:/EXPORT_, which gets a temporary mount.

Beside the general grade, it says how a result compares with what RDMA and flash should give: about
0.5 ms for a synced 4 KiB write. If repeated runs differ by more than 20%, the verdict is "too noisy".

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
storage is named: see *pve-nfs-rdma-hook*(8). *remove* deletes it, unless a guest or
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
Of any other option, the last value counts.

*--output-format* text|json, *--json*
	With _json_, standard output holds exactly one object, also on failure. Its _error_ then
	has _code_, _what_, _cause_ and _remedy_.

*--timeout* _SECONDS_
	How long to wait for an answer.

*-v*, *--verbose*
	Show each step, and the commands that it equals.

*-h*, *--help*, *--version*
	Show a command's options, or the version.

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

*pve-nfs-rdma-keeper*(8), *pve-nfs-rdma-sync*(8), *pve-nfs-rdma-generator*(8),
*pve-nfs-rdma-hook*(8), *pve-nfs-rdma-pvesm*(8), *pve-nfs-rdma-fstab*(8),
*pve-nfs-rdma-stanza*(8), *pvesm*(1), *nfs*(5), _/usr/share/doc/pve-nfs-rdma/_
