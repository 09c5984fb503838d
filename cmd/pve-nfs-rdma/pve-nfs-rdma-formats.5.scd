pve-nfs-rdma-formats(5)

# NAME

pve-nfs-rdma-formats - the JSON results, the metrics and the cluster's files of pve-nfs-rdma

# DESCRIPTION

With *--json*, standard output holds exactly one object. After a failure it has *error*, with
*code*, *what*, *cause* and *remedy*. Compare codes and not sentences, and ignore members that you
do not know. Times are seconds since 1970, and what is not known is null. Bytes that are not
printable UTF-8 are shown as *\\xNN*.

# RESULTS

## add and remove

*id*, *changed*, *dry_run*
	In a dry run, *changed* predicts.

*steps*
	Each has *action* and *description*. One that edits a file adds *file*, *before* and
	*after*, which hold only this storage's lines.

*warnings*
	Sentences.

*storage* (add)
	*id*, *type*, *source*, *path*, *transport*, *version*, *read_only*, and of the live mount
	*mounted*, *live_transport*, *connections*, and *pnfs* if it uses that.

*pending*, *guests_to_move* (add)
	Whether the live mount still differs, and the VMIDs that keep it so.

*unprepared_nodes* (add)
	Under *--root*, the other nodes of a new storage. Otherwise it is empty, since they follow by
	themselves.

*exception*, *this_node_only* (add)
	How this node now differs from the definition, in words; or, without one, whether the mount
	has changed on this node alone.

## With --all-nodes

The result has *ok* and *nodes*, each with *name* and either *result* or *error*. *add* and *remove*
also give *id*, *changed*, *dry_run* and the names that were *left_out*, and *add* says whether the
storage is now *defined*. For those two a node that is left out makes *ok* false, but the exit
status is 0.

## set

The members of *add*, and also *ok*, *settings* (those that it has set), *together* (the other
storages that change with it, because they share its connections) and *nodes* as in *list*.

## list

The result has *ok*, *quorate*, *nodes* (each with *name*, *online* and *version*) and *storages*.
Each storage has:

*id*, *ok*, *registered*
	*ok* means that every node that uses it is known to be well and up to date. A storage that
	is not *registered* has *unmanaged_stanza* if Proxmox VE has another entry with its ID.

*definition*
	*active*, *none*, *removed*, or *unusable* with an *error*.

*settings*
	As in the definition's file. Without one, they are this node's.

*nodes*
	For each: *name*, *local*, *state*, *fault* and *cause* from its keeper, *addresses*, *moves*
	and *pinned*, *sync* (the column DEFINITION), *detail*, *error*, *guests_to_move*, and in words
	its *differences* from the settings and its *exception*. Where a node gives the sentences of
	*detail* one by one, they are in the list *details*.

## status

The result has *ok*, *checked_at*, *storages* and *other_mounts*. Each storage has:

*id*, *state*, *fault*, *drift*
	The verdict.

*cause*, *remedy*, *next_command*
	What is wrong and what to do, in sentences, and a command to start with.

*registration*
	What Proxmox VE makes of the storage on this node: *active*, *disabled*, *removed*,
	*other-nodes*, or *none* if it was never registered.

*definition*
	Its *state* as in *list*, this node's *differences* and *exception* in words, and whether it
	is *left_out*.

*source*, *path*, *options*, *wanted_transport*
	From fstab.

*mounted*, *responding*, *linked*, *registered*
	Booleans: the mount, its answer, the guard link, the stanza.

*keeper*
	*running*, *stopped*, *stuck* if it runs but has not reported for 20 s, or *unknown* if
	systemd does not answer.

*addresses*, *moves*, *last_move*, *pinned*, *away*
	Its standbys, as failover.md describes them.

*handover*
	Which guests have been given to HA in this outage, or why none has; else null.

*takeover*, *false_alarms*
	Whether a guest may be started on another node, which is null while the keeper finds no
	outage; and how often the fence went up needlessly since the keeper started.

*transport*, *version*, *connections*, *address*, *adapter*, *counters*
	From the kernel. *transport* is *rdma* only if every connection is. *pnfs* is there if data
	servers may have others. Entries of *other_mounts* have these, *path*, *source* and
	*next_command*.

*size_bytes*, *used_bytes*, *available_bytes*, *check_milliseconds*
	From the check.

*since*, *last_success*, *route*, *identity*
	When the state began and the share last answered, the route to the server, and the mount's
	client identity.

*lease_seconds*
	For how long the server keeps the locks of a node that is cut off.

*last_outage*
	The last one of this boot that is over: when it *began*, its *seconds*, and the VMIDs of the
	*guests* that waited.

*guests*, *held_by*
	Unless the state is *ok*: the VMIDs that hold it, and in words whatever does.

With *--watch*, each sample is one line with *time*, *seconds* and *storages*. Each storage has
*id*, *state*, *read* and *write*, and those two have *iops*, *bytes_per_second*, *node_ms* and
*server_ms*. *counted_with* names the storages whose I/O its figures include.

## abandon and release

Both give *id*, *storages* and *guests*, each with *vmid* and *name*. *abandon* adds *dry_run*.

## doctor

The result has *ok* and *checks*, each with *id*, *subject*, *state*, *seen* and *remedy*.

## scan

The result has *ok*, *servers* with one entry for each address, and *error* if *ok* is false. Each
entry has:

*server*, *address*
	As given; and the address, or null if the name has none.

*state*
	*listed* if there are exports; *no-exports* if the server's list is empty for this node;
	*cannot-list* if NFS answers, but neither MOUNT nor NFSv4 gave a list; *down* if nothing
	answered in time, or the name has no address.

*rdma*, *tcp*
	*works*, *port*, *adapter*, *source*, *versions*, *largest_call_bytes*,
	*largest_reply_bytes*, *error*; null if not tried. *timed_out* and *failed_locally* are
	there only when true, and mean that *works* is not known.

*mountd*
	*works*, *error*; null if not tried.

*exports*
	Sorted by *path*.

*cut_short*, *best_guess*, *notes*
	Whether something may be missing, whether some export is only a best guess, and sentences
	that say why.

*error*
	Null, or *code*, *what*, *cause* and *remedy*.

Each export has:

*path*
	The path under the highest version that can use it.

*v3_path*
	The path in MOUNT's list, or null.

*access*
	As in the column ACCESS.

*remedy*
	Only with *root-squashed*: what to change on the server.

*rdma*, *tcp*
	The versions that this node can use it with, as strings.

*size_bytes*, *available_bytes*
	Null if unknown.

*clients*
	Empty for everyone; null if unknown.

## bench and tune

*--save* writes the same, up to 1 MiB, and later releases go on reading it. *--load* judges noise,
ranks and advice again from the saved figures.

*format*
	1.

*kind*, *profile*, *started_at*, *runtime_seconds*, *repeat*, *size_bytes*
	The run; *kind* is *single*, *compare* or *tune*.

*target*, *node*
	The share; the kernel, adapter, link speed and fio version.

*mounts[]*
	*name*, *transport*, *version*, *nconnect*, *connections*, *temporary*, *measured*, *guests*
	(*count*, *assumption*, *too_noisy*).

*jobs[]*
	*name*, *shape*, *block_bytes*, *results*; with several mounts *outcome*, and *winner*,
	which is null unless that is *win*.

*jobs[].results[]*
	*mount*, *iops* (with *\_runs*, *\_min*, *\_max*), *bytes_per_second* (with *read\_*,
	*write\_*), *mean_ms*, *p95_ms*, *p99_ms*, *max_ms*, *cpu_percent*, *flags*, *credible*,
	*grade*, *spread_percent* (null for one run), *too_noisy*, *reference*; where they apply,
	*best* and *change*.

*jobs[].results[].reference*
	Null, or *unit* (*ms* or *iops*), *expected*, *measured*, *slowdown*, and *verdict*:
	*meets*, *slower*, *too-noisy* or *not-credible*.

*jobs[].results[].change*
	*baseline_iops*, *percent*, *too_noisy*, and *verdict*: *same*, *better*, *worse* or
	*unknown*.

*warnings[]*
	*code*, *text*.

*baseline*
	*started_at*, *tolerance_percent*, *regression*, *too_noisy*.

*recommendation*
	From *tune*: *nconnect* or null, *spread* if that was tried, *reason*, *too_noisy*, and for
	noise a *remedy*.

*applied*
	From *--apply*: the result of *set*.

*grade*, *best*, *guests.count* and *change.verdict* are set for noisy figures too, so read
*too_noisy* or *outcome* beside them.

## pve-nfs-rdma-stanza

*list*
	*storages*, *warnings*.

*show*
	*id*, *type*, *line*, *broken*, *properties*, *warnings*.

*set*, *remove*
	*id*, *changed*, *dry_run*, *before*, *after*, *warnings*.

*check*
	*ok*, *problems*, *unlisted*.

# METRICS

*status --output-format prometheus* gives these. Names start with *pve_nfs_rdma\_*, and all but the
first have the label *storage*. A storage that is down keeps its series of state; what cannot be
measured then, such as its size, is left out.

## Gauges

*checked_timestamp_seconds*
	When the values were gathered.

*info*
	1, with the labels *source*, *path*, *version*, *adapter* and *address*.

*state*
	1 for the present *state*: *ok*, *degraded*, *unmounted*, *hung*, *stale* or *wrong-export*.

*fault*
	1, with the fault in the label *fault*. There is no series while nothing is wrong.

*mounted*, *responding*, *linked*, *keeper_running*
	1 or 0.

*on_rdma*, *wants_rdma*
	Whether every connection is RDMA, and whether fstab asks for it.

*pnfs*
	Whether the mount uses pNFS. Its data may then take other connections, which *on_rdma*
	cannot see.

*drift*
	Differences among the cluster's definition, fstab, units, stanza and live mount.

*definition_differs*, *definition_exception*
	Whether fstab has yet to follow the definition, and whether the node differs from it or
	stays out on purpose.

*connections*
	Connections to the server.

*address*
	1 for each address of a storage with standbys, with the labels *address*, *adapter* and
	*state*.

*address_connections*, *address_calls_total*
	The connections to each *address*, and the calls that were answered through it.

*pinned*
	Whether *switch* keeps the connections on one address.

*standbys_ready*
	Addresses that would take over if one failed. There is no series without standbys.

*last_move_timestamp_seconds*, *last_move_duration_seconds*
	When the last move ended, and how long it took from the start of the silence.

*size_bytes*, *used_bytes*, *available_bytes*
	Space on the share.

*check_duration_seconds*
	How long the share took to answer.

*state_since_timestamp_seconds*, *last_success_timestamp_seconds*
	When the state began, and when the share last answered.

## Counters

*connects_total*
	Connections made; a steady rise means flapping.

*sends_total*, *receives_total*, *bad_xids_total*
	Calls, replies, and replies that matched no call.

*marshal_failures_total*, *bad_replies_total*
	RDMA calls that could not be sent, and faulty replies.

*recycled_mrs_total*, *orphaned_mrs_total*
	Memory regions replaced or lost after a failure.

*moves_total*
	Moves between addresses.

*operations_total*, *transmissions_total*, *timeouts_total*
	Transmissions beyond operations are repeats.

*read_bytes_total*, *written_bytes_total*
	Data exchanged with the server.

*reads_total*, *writes_total*
	READ and WRITE calls that have ended.

*read_node_seconds_total*, *read_server_seconds_total*, *write_node_seconds_total*,
*write_server_seconds_total*
	The two parts of their latency, summed.

The counters from *connects_total* to *moves_total* belong to the connections. Storages that share
those show the same numbers, so do not add them up.

## Alerts

Those of _/usr/share/pve-nfs-rdma/monitoring/alerts.yml_:

*NfsRdmaStorageDown* (critical)
	Unmounted, hung, stale or the wrong export, for 2 min.

*NfsRdmaWritesFail* (critical)
	The fault is *read-only*, *root-squashed*, *full* or *error*, for 2 min.

*NfsRdmaStorageAtRisk*
	The fault is *same-directory*, *marker-missing*, *guard-stuck*, *no-plugin* or
	*standby-lost*, for 5 min.

*NfsRdmaNoStandby*
	The storage has standbys, and none is ready, for 5 min.

*NfsRdmaKeepsMoving*
	More than four moves in an hour.

*NfsRdmaOnTcp*
	RDMA is asked for, and TCP in use, for 5 min.

*NfsRdmaDrift*
	Degraded for any reason, or not as configured, for 30 min.

*NfsRdmaKeeperStopped*
	Nothing watches the storage, for 15 min.

*NfsRdmaReconnecting*
	Each connection is made over twice in 10 min, for 15 min.

*NfsRdmaTransportErrors*
	RDMA errors keep rising, for 15 min.

*NfsRdmaSlow*
	Reads and writes take over 20 ms on average, at one or more a second, for 15 min.

*NfsRdmaAlmostFull*
	Less than a tenth is free, for 15 min.

*NfsRdmaMetricsOld*
	The file is over 5 min old.

# FILES

Each is JSON with a *format*, which is 1 unless said otherwise. Definitions are written under the
cluster lock *pve-nfs-rdma*. Whoever also needs the lock of storage.cfg takes that one first.

## A definition

*/etc/pve/pve-nfs-rdma/ID.json* has:

*revision*
	A number that grows with each change.

*settings*
	*source*, and a string for each mount flag of *add*. They are checked like typed input.
	*spread* and *abandon-after* are left out while they have their default. A definition that has
	either is of format 2, and a node that knows only format 1 asks to be upgraded.

*nodes*
	For single nodes: the settings in which it differs, or *left-out*, or *to-clean-up*.

*entry*
	The stanza as it was last seen, with its *type*.

*adopt-with*
	The source and mount flags of *add --adopt --all-nodes*, for the nodes that have yet to
	adopt the storage. It goes when the stanza has been taken over.

*ahead-of-entry*
	True while a stanza of the type *nfsrdma* has yet to show a change of the settings.

*untried*
	True while no node has mounted a storage that was added as disabled, or for other nodes.

*removed*
	True, in place of *settings*, after a removal.

## A report

*/etc/pve/nodes/NAME/pve-nfs-rdma.json* has the node's *version*, whether its service is *running*,
whether the node has *shut_down* in order, a hash of its SSH host key as its *installation*, whether
Proxmox VE loads the *plugin* there, and its *storages*: for each its *settings*, *state*, *fault*,
*cause* and *generation*, the *revision* that it has dealt with and the outcome, and its *entry* if
there is no definition. It is deleted when the node leaves the cluster, or its package
is purged.

A node writes it only when something has changed. If states keep changing, it writes six reports at
once and then one every 30 s. A report of an earlier machine with the same name does not count.

## Generations and challenges

*/etc/pve/pve-nfs-rdma/ID.generation*
	The *name* and *number*; the *source* and *address* that last showed it; the
	*former-source*; whether it is *inherited* from nodes that nobody compared; whether this
	installation *owns-marker*; and the *differing* nodes.

*/var/lib/pve-nfs-rdma/.ID.generation*
	The same, with hashes of the sources that this node has proven (*mounted*, *next*) and
	written to fstab (*line*), and whether it was *alone* with the storage.

*/etc/pve/pve-nfs-rdma/\*.challenge*
	A challenge or an answer, for some seconds.

# SEE ALSO

*pve-nfs-rdma*(8), *pve-nfs-rdma-keeper*(8), _/usr/share/doc/pve-nfs-rdma/_
