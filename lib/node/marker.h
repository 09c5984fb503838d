/* The marker directory with its generations, and sentinels, as one mount of a share shows them. */
#pragma once

#include "host/share.h"

struct pnr_marker {
	const char *path; /* of the mount */
	const char *base; /* the storage's directory beneath that, such as "/pve"; as a rule, "" */
	const char *id;
};

/* Checks the share, and looks for the @generation. An error in the answer is a failure too. */
int pnr_marker_check(const struct pnr_marker *marker, const char *generation, pnr_deadline deadline,
		     struct pnr_share_check *ret);
/* Makes the marker, and in it the @generation unless that is "". */
int pnr_marker_put(const struct pnr_marker *marker, const char *generation, pnr_deadline deadline,
		   struct pnr_error *err);
/* Removes the @generation, or for "" the marker, which stays while it holds any. */
int pnr_marker_take(const struct pnr_marker *marker, const char *generation, pnr_deadline deadline);
/* Gives the marker a time that stands for @name. Each keeper that sees this reads /etc/pve. */
int pnr_marker_stamp(const struct pnr_marker *marker, const char *name, pnr_deadline deadline);

/*
 * A sentinel is a directory with a @name that nobody has seen. Another mount shows it only if that
 * is a mount of the very same directory.
 */
int pnr_sentinel_put(const struct pnr_marker *marker, const char *name, pnr_deadline deadline,
		     struct pnr_error *err);
/* Makes one and removes it. Unlike pnr_sentinel_put(), this fails on a share that is full. */
int pnr_sentinel_try(const struct pnr_marker *marker, const char *name, pnr_deadline deadline);
/* 1 if it shows, 0 if not, or a negative errno. */
int pnr_sentinel_look(const struct pnr_marker *marker, const char *name, pnr_deadline deadline);
void pnr_sentinel_take(const struct pnr_marker *marker, const char *name, pnr_deadline deadline);
