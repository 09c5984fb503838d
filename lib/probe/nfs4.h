/* Looks at folders with NFSv4. Nothing here opens a file, so a grace period does not hinder it. */
#pragma once

#include "probe/compound.h"

/*
 * A refusal is no failure: it shows in @ret's access. A folder that root cannot write is
 * PNR_SQUASHED until pnr_nfs4_tell_read_only() has seen it.
 */
int pnr_nfs4_look(struct pnr_nfs4 *nfs4, const char *path, struct pnr_folder *ret,
		  struct pnr_error *err);
/*
 * ACCESS answers alike for a read-only export and a squashed root. A SETATTR that sets nothing
 * tells them apart, and is sent only where ACCESS has said that nothing can be written.
 */
int pnr_nfs4_tell_read_only(struct pnr_nfs4 *nfs4, struct pnr_folder *folder,
			    struct pnr_error *err);

struct pnr_dir_entry {
	char name[NAME_MAX + 1]; /* "" for one that cannot be part of a path */
	uint32_t status;	 /* if not OK, the rest is unknown */
	uint32_t type;
	struct pnr_folder folder; /* its handle and fsid */
};

/* Returns whether to go on. It must make no call on the link. */
typedef bool pnr_dir_entry_fn(void *data, const struct pnr_dir_entry *entry);

/* Reads a folder page by page. Returns an NFS status or a negative errno. */
int pnr_nfs4_list(struct pnr_nfs4 *nfs4, const struct pnr_handle *handle, pnr_dir_entry_fn *fn,
		  void *data, struct pnr_error *err);

/* Asks for the root's attributes, in a session only if the server lacks version 4.0. As above. */
int pnr_nfs4_touch_root(struct pnr_link *link, enum pnr_nfs_version version, struct pnr_error *err);

/* Fetches the root's attributes @times over, for the size of the reply. Returns as above. */
int pnr_nfs4_fetch_bulk(struct pnr_nfs4 *nfs4, unsigned times, struct pnr_error *err);

/*
 * What a server shows of an export through one address, for comparing that with another address.
 * Gathering it writes nothing, so a file system that is frozen or full answers like any other.
 * Handles are kept as hashes. It holds no pointer, so it can be copied and stored.
 */
struct pnr_export_evidence {
	enum pnr_access access;
	uint64_t folder;

	/* Only if a file was named. */
	uint64_t file; /* 0 if it is not there */
	bool is_writable;
	uint64_t verifier; /* Linux draws a new one at each start, and after each failed write */
};

/* Looks at the directory @path, and at its @file unless that is NULL. */
int pnr_evidence_gather(struct pnr_nfs4 *nfs4, const char *path, const char *file,
			bool wants_verifier, struct pnr_export_evidence *ret,
			struct pnr_error *err);
