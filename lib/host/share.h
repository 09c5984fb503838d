/*
 * All that touches a mounted share. Each runs in a child that can be abandoned, and none follows a
 * symbolic link that the server shows.
 */
#pragma once

#include <dirent.h>

#include "base/storage.h"
#include "base/task.h"

/* The name of those children, which let go of a share as soon as their parent ends. */
#define PNR_SHARE_CHILD "pnr-share"

#define PNR_SHARE_MS 15000 /* for each use of a mounted share */
#define PNR_MOUNT_IDENTITY_SIZE 48
#define PNR_RANDOM_NAME_SIZE 17

/* What takes more calls to find out, and so is asked less often. */
struct pnr_share_details {
	int write_error;   /* EROFS, or EACCES if root may not write; else 0 */
	bool root_writes;  /* known for sure: a squashed root would not have been let in */
	char markers[512]; /* the other storages whose markers lie there, joined by commas */
};

/*
 * One check of a share. It opens no file, so it does not wait out the server's grace period, and
 * it writes nothing, so the server's disks may sleep.
 */
struct pnr_share_check {
	const char *path;
	const char *id;	     /* whose marker to look for */
	const char *folders; /* relative, joined by commas; their cached attributes are renewed */
	const char *base;    /* the folder with the marker, if that is not the root: "/pve" */
	bool thorough;	     /* fill in @details; otherwise they stay as they are */
	char generation[PNR_RANDOM_NAME_SIZE]; /* to look for in the marker, or "" */

	bool asked; /* the child has got as far as asking the server */
	int error;  /* an errno, such as ESTALE; the rest holds only if it is 0 */
	char identity[PNR_MOUNT_IDENTITY_SIZE]; /* differs for another mount or directory */
	bool marked, has_generation;
	struct {
		uint64_t inode, changed; /* in a copy of the share, one of these differs */
		int64_t modified;	 /* in seconds */
	} marker;
	bool empty; /* no marker, and nothing but empty folders */
	bool folders_exist;
	uint64_t size, used, available; /* bytes */
	bool out_of_inodes;
	struct pnr_share_details details;
	int64_t milliseconds;
};

/* A pnr_task_fn for a struct pnr_share_check. */
int pnr_share_check_run(void *check, struct pnr_error *err);

/*
 * Writes and reads back 4 KiB and 1 MiB, past the page cache. Fails with the code "root-squashed",
 * "read-only" or "large-frames-dropped" where that is the cause.
 */
int pnr_share_try_io(const char *path, pnr_deadline deadline, struct pnr_error *err);
/* Fails with the code "root-squashed", and its remedy. */
int pnr_share_refuse_squashed(const char *what, struct pnr_error *err);
/* Fails with the code "timeout", and the usual cause of an open() that waits. */
int pnr_share_fail_to_open(const char *what, struct pnr_error *err);

enum pnr_owners {
	PNR_OWNERS_UNKNOWN,
	PNR_OWNERS_KEPT,
	PNR_OWNERS_BY_NAME, /* root is root, but this node cannot translate the server's names */
	PNR_OWNERS_MAPPED,  /* the server treats root as an ordinary user */
};

/* What only an open file can tell about a share: whether root is root there, and locks work. */
struct pnr_share_rights {
	const char *path;
	const char *base;    /* as in struct pnr_share_check */
	const char *folders; /* likewise; a file in one of them is locked if none can be made */
	bool may_write;

	bool has_written;
	enum pnr_owners owners;
	enum {
		PNR_LOCKS_UNKNOWN, /* there was no file to lock */
		PNR_LOCKS_WORK,
		PNR_LOCKS_FAIL,
	} locks;
	struct pnr_error lock_error;
};

/* Leaves no file behind, even if it is killed. After a failure, nothing is known about locks. */
int pnr_share_try_rights(struct pnr_share_rights *rights, pnr_deadline deadline,
			 struct pnr_error *err);

/* What will not work with @owners, and the cure. NULL if all will. */
const char *pnr_owners_limit(enum pnr_owners owners);
const char *pnr_owners_remedy(enum pnr_owners owners);

/* @folders are relative, and joined by commas. */
int pnr_share_make_folders(const char *path, const char *folders, pnr_deadline deadline,
			   struct pnr_error *err);
/* Sets its time of modification to @seconds. This and the next return 0 or a negative errno. */
int pnr_share_stamp_folder(const char *path, const char *name, int64_t seconds,
			   pnr_deadline deadline);
int pnr_share_remove_folder(const char *path, const char *name, pnr_deadline deadline);

/* The rest is for use inside such a child. */

/* Names the child, and opens the mount point as open() does. */
int pnr_share_open(const char *path);
/* Opens @folder beneath @share, and makes it first if @make. */
int pnr_share_open_folder(int share, const char *folder, bool make);
DIR *pnr_share_list_folder(int share, const char *folder);
/* Becomes @user, such that the server is asked again what that user may do. */
int pnr_share_become(uid_t user);
/*
 * For a child that stays: starts a thread that renews the cached attributes of the share at @path,
 * and of its comma-separated @folders, as soon as this node drops them. Both must stay as they are.
 */
void pnr_share_keep_renewed(const char *path, const char *folders);
