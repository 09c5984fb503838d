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
that refer to it are not looked at.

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

# EXIT STATUS

0 for success, 1 for failure, 2 for bad usage.

# EXAMPLES

```
pve-nfs-rdma-stanza set fast content=images,backup --delete nodes
pve-nfs-rdma-stanza check --file ./storage.cfg
```

# SEE ALSO

*pve-nfs-rdma*(8), _/usr/share/doc/pve-nfs-rdma/storage-cfg.md_
