/* The description of a storage, which every part shares, and the names that follow from it. */
#pragma once

#include "base/error.h"

#define PNR_ID_MAX 200
#define PNR_SERVER_MAX 253
#define PNR_EXPORT_MAX 1024 /* MOUNT's limit */
#define PNR_MOUNT_POINT_MAX 248
#define PNR_OPTIONS_MAX 1023
#define PNR_NCONNECT_MAX 16
#define PNR_STANDBY_MAX 3

#define PNR_RDMA_PORT 20049
#define PNR_TCP_PORT 2049
#define PNR_DEFAULT_BOOT_WAIT 300

#define PNR_MARKER_PREFIX ".pve-nfs-rdma."

/* Formats that take a storage's ID. */
#define PNR_GUARD_FOLDER "/var/lib/pve-nfs-rdma"
#define PNR_GUARD_LINK PNR_GUARD_FOLDER "/%s"
#define PNR_KEEPER_UNIT "pve-nfs-rdma@%s.service"
#define PNR_MARKER PNR_MARKER_PREFIX "%s"
#define PNR_DEFAULT_PATH "/mnt/pve/%s"

enum pnr_transport {
	PNR_RDMA,
	PNR_TCP,
};

/* In rising order. A set of versions has the bit 1 << version for each. */
enum pnr_nfs_version {
	PNR_NFS_ANY,
	PNR_NFS_3,
	PNR_NFS_4_0,
	PNR_NFS_4_1,
	PNR_NFS_4_2,
};

/* All that one fstab line says. */
struct pnr_storage {
	char id[PNR_ID_MAX + 1];	 /* "" on a line that is not ours */
	char server[PNR_SERVER_MAX + 1]; /* a name or an address, without brackets */
	char export[PNR_EXPORT_MAX + 1];
	char path[PNR_MOUNT_POINT_MAX + 1];
	enum pnr_transport transport;
	bool prefer_rdma; /* --transport prefer-rdma: TCP is allowed when RDMA fails */
	bool ipv6;	  /* proto=rdma6 or tcp6 */
	enum pnr_nfs_version version;
	unsigned port;		  /* 0: the transport's usual one */
	unsigned nconnect;	  /* 0: not given */
	unsigned boot_wait;	  /* seconds */
	unsigned abandon_after;	  /* seconds; 0 for never */
	bool without_guest_disks; /* @boot_wait is 0 for that reason, and not by choice */
	bool ignore_probe;	  /* the kernel mounts this share although our probe may fail */
	/* Further IPv4 addresses of the server, joined by commas: see base/standby.h. */
	char standby[PNR_STANDBY_MAX * sizeof("255.255.255.255")];
	bool spread; /* the connections are dealt out over all of those addresses */
	/* The mount options that have no field above, joined by commas: "noatime,ro". */
	char options[PNR_OPTIONS_MAX + 1];
};

/* "rdma" or "tcp". */
const char *pnr_transport_name(enum pnr_transport transport);
/* "3", "4.0", "4.1", "4.2", or "" for PNR_NFS_ANY. */
const char *pnr_nfs_version_name(enum pnr_nfs_version version);
/* False for anything but those four. */
bool pnr_nfs_version_parse(const char *name, enum pnr_nfs_version *ret);

/* Whether PVE accepts @id for a storage. */
bool pnr_id_is_valid(const char *id);
/* Whether PVE accepts @path for a directory storage. */
bool pnr_dir_path_is_valid(const char *path);
/* Whether @server is a host name, or an IPv4 or IPv6 address without brackets. */
bool pnr_server_is_valid(const char *server);
/* Whether such a @server is an address rather than a name. */
bool pnr_server_is_address(const char *server);
/* Whether a mount with these @options gives up on a silent server. */
bool pnr_options_are_soft(const char *options);
/*
 * Respells typed @options in place as mount needs them: without blanks at the commas, without the
 * brackets that mount prints around them, and with names and protocols in lower case. It is not
 * for what fstab holds, which mount reads as it stands. A second call changes nothing.
 */
char *pnr_options_tidy(char *options);

/* Fails with PNR_E_USAGE, as "cannot use 'VALUE' as KIND". */
int pnr_refuse(struct pnr_error *err, const char *kind, const char *value, const char *cause,
	       const char *remedy);
/*
 * Refuses a typed SERVER or SERVER:/EXPORT that is a slip for an IPv4 address. The resolver would
 * take 192.0.2 for 192.0.0.2, and 192.0.2.010 for 192.0.2.8. What is stored is not put to this
 * test, because such a storage may be in use.
 */
int pnr_server_check_typed(const char *typed, struct pnr_error *err);
/* These take what a user typed, check it, and tidy it. They fail with the code PNR_E_USAGE. */
int pnr_storage_set_id(struct pnr_storage *storage, const char *id, struct pnr_error *err);
/* Accepts brackets around an IPv6 address, and sets @ipv6 for one. */
int pnr_storage_set_server(struct pnr_storage *storage, const char *server, struct pnr_error *err);
/* SERVER:/EXPORT */
int pnr_storage_set_source(struct pnr_storage *storage, const char *source, struct pnr_error *err);
int pnr_storage_set_path(struct pnr_storage *storage, const char *path, struct pnr_error *err);

/* SERVER:/EXPORT as mount wants it, in a buffer that lives until the end of the enclosing block. */
#define PNR_SOURCE(storage) pnr_storage_source(storage, (char[PNR_SOURCE_SIZE]){ 0 })
#define PNR_SOURCE_SIZE (PNR_SERVER_MAX + PNR_EXPORT_MAX + sizeof("[]:"))
char *pnr_storage_source(const struct pnr_storage *storage, char buffer[PNR_SOURCE_SIZE]);

/* @storage on @transport. A port that was meant for the other transport is left behind. */
struct pnr_storage pnr_storage_over(const struct pnr_storage *storage,
				    enum pnr_transport transport);
bool pnr_storage_is_read_only(const struct pnr_storage *storage);
/* Whether two hosts are the same name, or the same address however it is spelled. */
bool pnr_same_host(const char *a, const char *b);

/* The port, or 0 if it is the usual one of the transport. */
unsigned pnr_storage_unusual_port(const struct pnr_storage *storage);
/* Whether two exports may be one directory: with fsid=0, its path is longer under NFSv3. */
bool pnr_same_export(const char *a, const char *b);
/* The port, with the default filled in. */
unsigned pnr_storage_port(const struct pnr_storage *storage);
/*
 * Appends the options that mount.nfs gets, such as "proto=rdma,port=20049,vers=4.2,hard,noatime".
 * The port of TCP is written only when it was given, and "hard" unless the options say otherwise.
 */
void pnr_storage_mount_options(const struct pnr_storage *storage, struct pnr_text *text);
