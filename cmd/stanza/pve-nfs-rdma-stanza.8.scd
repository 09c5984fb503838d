pve-nfs-rdma-stanza(8)

# NAME

pve-nfs-rdma-stanza - read and change Proxmox VE's storage.cfg

# SYNOPSIS

*pve-nfs-rdma-stanza* _COMMAND_ [_OPTION_...]

# DESCRIPTION

Reads _/etc/pve/storage.cfg_ as Proxmox VE does. A change touches only the lines that it names, is
checked by parsing the result, and is written under the cluster lock. Nothing is mounted or
activated.

# COMMANDS

## list

Lists the storages that Proxmox VE sees.

## show ID

Shows the values in effect for a storage, with defaults filled in.

## set ID [KEY=VALUE...]

Adds a _dir_ or _nfs_ stanza, or changes keys of one. The keys are those of *pvesm*(1). Keys that
are not named stay, and an empty value deletes its key. A value that Proxmox VE would drop is
refused.

*--type* dir|nfs
	The type of a new stanza, _dir_ by default, or the one to convert to.

*--delete* _KEY_
	Take this key out. May be repeated.

*--dry-run*
	Show the change, and write nothing.

## remove ID

Takes a stanza out, even a broken one that *pvesm*(1) cannot remove. Guests, permissions and pools
that refer to it are not looked at. For a storage that *pve-nfs-rdma add* made, use its *remove*.

*--dry-run*
	Show the change, and write nothing.

## check

Reports each line that Proxmox VE would misread, with the repair. It fails if a whole storage is
lost or broken.

# OPTIONS

*--file* _FILE_
	Work on this file.

*--root* _DIR_
	Work on the storage.cfg under this directory.

*--pve-version* _VERSION_
	Assume this version of libpve-storage-perl, such as 8.3.8. The default is the installed
	one, or else the newest.

*--timeout* _SECONDS_
	How long to wait for the lock; 30 by default.

*--output-format*, *--json*, *--verbose*, *--help*, *--version*
	As in *pve-nfs-rdma*(8).

# VALUES

A value that already means the same is not rewritten. Booleans may be typed as *yes*, *on* or
*true*, and lists with blanks.

The *path*, *server*, *export* and *snapshot-as-volume-chain* of an existing storage cannot change.
*snapshot-as-volume-chain* needs libpve-storage-perl 9.0.5, and the content *import* needs 8.2.8.

A stanza of the type *nfsrdma* can be changed, but not added, converted or removed. Values are
checked for that type, *dir* and *nfs*. Of the other built-in types only the required keys,
*content*, *nodes* and *disable* are.

# PROBLEMS

A file that Proxmox VE misreads still takes a new stanza, with a warning, and its other bytes stay.
An edit fails only if its own stanza would not be read as meant, or another storage would change.
*check* lists the first 1,000 problems.

*missing-key*, *bad-path*, *none-mixed*
	Error. The stanza is broken: *pvesm status* fails, and *pvesm* can change no storage. Fix it
	with *set*, or *remove* it.

*crlf*, *no-empty-line*
	Error. The storage is hidden, and its keys go to the one above. Only a line of length zero
	ends a stanza.

*bom*
	Error. The first storage is hidden.

*utf-16*, *cr*
	Error. Every storage is hidden.

*bad-header*, *bad-id*
	Error. The storage is ignored.

*unknown-type*
	Warning. It needs a plugin; a node without that erases it.

*repeated-id*, *local-replaced*
	Warning. The stanza is overridden.

*bad-value*, *unknown-key*, *repeated-key*, *not-a-key*, *stray-line*
	Warning. The line is ignored. A bad *nodes* enables the storage everywhere.

# EXIT STATUS

0 for success, 1 for failure, 2 for bad usage.

# EXAMPLES

```
pve-nfs-rdma-stanza set fast content=images,backup --delete nodes
pve-nfs-rdma-stanza check --file ./storage.cfg
```

# SEE ALSO

*pve-nfs-rdma*(8), *pve-nfs-rdma-formats*(5)
