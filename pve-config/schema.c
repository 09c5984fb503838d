#include "pve-config/schema.h"

#include "base/array.h"

#define PVE_9 PNR_PVE_VERSION(9, 0, 0)
#define ALL "dir,nfs," PNR_PLUGIN_TYPE
#define REMOTE "nfs," PNR_PLUGIN_TYPE
#define A_BOOLEAN "0 or 1"
#define A_PATH "an absolute path other than /"

static const struct pnr_type types[] = {
	{ "dir", { "path" }, "images,rootdir", .directory = true, .described = true },
	{ PNR_PLUGIN_TYPE,
	  { "server" },
	  "images,rootdir",
	  .shared = true,
	  .mounted = true,
	  .directory = true,
	  .described = true },
	{ "nfs",
	  { "export", "server" },
	  "images",
	  .shared = true,
	  .mounted = true,
	  .described = true },
	{ "btrfs", { "path" }, "images,rootdir" },
	{ "cephfs", { NULL }, "backup", .shared = true, .mounted = true },
	{ "cifs", { "server", "share" }, "images", .shared = true, .mounted = true },
	{ "esxi", { "server" }, "import" },
	{ "glusterfs", { "volume" }, "images", .shared = true, .mounted = true, .until = PVE_9 },
	{ "iscsi", { "portal", "target" }, "images", .shared = true },
	{ "iscsidirect", { "portal", "target" }, "images", .shared = true },
	{ "lvm", { "vgname" }, "images" },
	{ "lvmthin", { "thinpool", "vgname" }, "images,rootdir" },
	{ "pbs", { "datastore", "server" }, "backup", .shared = true },
	{ "rbd", { NULL }, "images", .shared = true },
	{ "zfs", { "iscsiprovider", "pool", "portal", "target" }, "images", .shared = true },
	{ "zfspool", { "pool" }, "images,rootdir" },
};

const struct pnr_key pnr_keys[] = {
	{ "disable", PNR_VALUE_BOOLEAN, NULL, A_BOOLEAN },
	{ "export", PNR_VALUE_PATH, REMOTE, A_PATH, .fixed = true },
	{ "path", PNR_VALUE_PATH, ALL, A_PATH, .fixed = true },
	{ "server", PNR_VALUE_SERVER, REMOTE, "a host name or an address, without brackets or port",
	  .fixed = true },
	{ "bwlimit", PNR_VALUE_BANDWIDTH, ALL,
	  "KiB per second for default, clone, migration, move or restore, like default=102400",
	  "default,clone,migration,move,restore" },
	{ "content", PNR_VALUE_CONTENT, NULL,
	  "a list of images, rootdir, vztmpl, iso, backup, snippets and import, and from "
	  "Proxmox VE 9.3 on vm-vol, vm-state and ct-vol" },
	{ "content-dirs", PNR_VALUE_FOLDERS, ALL,
	  "a list like iso=media/iso,backup=dumps, without '..'" },
	{ "create-base-path", PNR_VALUE_BOOLEAN, "dir,nfs", A_BOOLEAN },
	{ "create-subdirs", PNR_VALUE_BOOLEAN, ALL, A_BOOLEAN },
	{ "format", PNR_VALUE_CHOICE, ALL, "raw, qcow2 or vmdk, or subvol for a dir",
	  "raw,qcow2,subvol,vmdk" },
	{ "is_mountpoint", PNR_VALUE_TEXT, "dir", "yes, no or the path of a mount point" },
	{ "max-protected-backups", PNR_VALUE_LIMIT, ALL, "a whole number, or -1 for no limit" },
	{ "maxfiles", PNR_VALUE_LIMIT, ALL, "a whole number", .until = PVE_9 },
	{ "mkdir", PNR_VALUE_BOOLEAN, "dir,nfs", A_BOOLEAN },
	{ "nfsrdma-nconnect", PNR_VALUE_CHOICE, PNR_PLUGIN_TYPE, "a number from 1 to 16",
	  "1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16" },
	{ "nfsrdma-port", PNR_VALUE_LIMIT, PNR_PLUGIN_TYPE, "the number of a port" },
	{ "nfsrdma-spread", PNR_VALUE_BOOLEAN, PNR_PLUGIN_TYPE, A_BOOLEAN },
	{ "nfsrdma-standby", PNR_VALUE_ADDRESSES, PNR_PLUGIN_TYPE,
	  "IPv4 addresses joined by commas" },
	{ "nfsrdma-transport", PNR_VALUE_CHOICE, PNR_PLUGIN_TYPE, "rdma, prefer-rdma or tcp",
	  "rdma,prefer-rdma,tcp" },
	{ "nfsrdma-version", PNR_VALUE_CHOICE, PNR_PLUGIN_TYPE, "3, 4.0, 4.1 or 4.2",
	  "3,4.0,4.1,4.2" },
	{ "nodes", PNR_VALUE_NODES, NULL, "a list of node names, without their domain" },
	{ "options", PNR_VALUE_OPTIONS, REMOTE, "mount options joined by commas, without blanks" },
	{ "preallocation", PNR_VALUE_CHOICE, ALL, "off, metadata, falloc or full",
	  "off,metadata,falloc,full" },
	{ "prune-backups", PNR_VALUE_RETENTION, ALL,
	  "keep-all=1 alone, or counts for keep-last, -hourly, -daily, -weekly, -monthly and "
	  "-yearly, like keep-last=3,keep-daily=7",
	  "keep-all,keep-last,keep-hourly,keep-daily,keep-weekly,keep-monthly,keep-yearly" },
	{ "shared", PNR_VALUE_BOOLEAN, "dir," PNR_PLUGIN_TYPE, A_BOOLEAN },
	{ "snapshot-as-volume-chain", PNR_VALUE_BOOLEAN, ALL, A_BOOLEAN, .fixed = true,
	  .since = PNR_PVE_VERSION(9, 0, 5) },
};

const struct pnr_type *pnr_type_find(const char *name, pnr_pve_version version)
{
	for (size_t i = 0; i < PNR_COUNT(types); i++)
		if (pnr_equal(types[i].name, name) && (!types[i].until || version < types[i].until))
			return &types[i];
	return NULL;
}

bool pnr_type_is_directory(const char *name)
{
	const struct pnr_type *type = pnr_type_find(name, PNR_PVE_NEWEST);

	return type && type->directory;
}

const struct pnr_key *pnr_key_find(struct pnr_span name)
{
	for (size_t i = 0; i < PNR_KEY_COUNT; i++)
		if (pnr_span_is(name, pnr_keys[i].name))
			return &pnr_keys[i];
	return NULL;
}

bool pnr_key_fits(const struct pnr_key *key, const char *type)
{
	return !key->types || pnr_list_has(key->types, type);
}

bool pnr_key_exists_in(const struct pnr_key *key, pnr_pve_version version)
{
	return version >= key->since && (!key->until || version < key->until);
}
