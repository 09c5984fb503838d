/*
 * All that touches a mounted share. Each runs in a child that can be abandoned, and none follows a
 * symbolic link that the server shows.
 */
#pragma once

#include <stdint.h>

#include "base/storage.h"
#include "base/task.h"

/* The name of those children, which let go of a share as soon as their parent ends. */
#define PNR_SHARE_CHILD "pnr-share"

/* One check of a share. It opens no file, so it does not wait out the server's grace period. */
struct pnr_share_check {
	const char *path;
	const char *id;	     /* whose marker to look for */
	const char *folders; /* relative, joined by commas; their cached attributes are renewed */
	const char *base;    /* the folder with the marker, if that is not the root: "/pve" */
	bool had_marker; /* noted before the check, as the marker may be made while it is under way
			  */

	int error; /* an errno, such as ESTALE; the rest holds only if it is 0 */
	bool marked;
	bool empty; /* no marker, and nothing but empty folders */
	bool folders_exist;
	uint64_t size, used, available; /* bytes */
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
int pnr_share_refuse_squashed(const char *what, const char *cause, struct pnr_error *err);

/* @folders are relative, and joined by commas. */
int pnr_share_make_folders(const char *path, const char *folders, pnr_deadline deadline,
			   struct pnr_error *err);
int pnr_share_remove_folder(const char *path, const char *name, pnr_deadline deadline,
			    struct pnr_error *err);

/* For use inside such a child: opens @folder beneath @share, and makes it first if @make. */
int pnr_share_open_folder(int share, const char *folder, bool make);
