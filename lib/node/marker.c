#include "node/marker.h"

#define SENTINEL_ID(name) PNR_FMT("witness-%s", name)
/* Relative to the mount point. */
#define FOLDER(marker, id) (PNR_FMT("%s/" PNR_MARKER, (marker)->base, id) + 1)
#define INSIDE(marker, name)                                                                       \
	(*(name) ? PNR_FMT("%s/%s", FOLDER(marker, (marker)->id), name)                            \
		 : FOLDER(marker, (marker)->id))

int pnr_marker_check(const struct pnr_marker *marker, const char *generation, pnr_deadline deadline,
		     struct pnr_share_check *ret)
{
	*ret = (struct pnr_share_check){ marker->path, marker->id, .base = marker->base };
	PNR_COPY(ret->generation, generation);
	return pnr_task_run(pnr_share_check_run, ret, sizeof(*ret), deadline, NULL) ?: -ret->error;
}

int pnr_marker_put(const struct pnr_marker *marker, const char *generation, pnr_deadline deadline,
		   struct pnr_error *err)
{
	return pnr_share_make_folders(marker->path, INSIDE(marker, generation), deadline, err);
}

int pnr_marker_take(const struct pnr_marker *marker, const char *generation, pnr_deadline deadline)
{
	return pnr_share_remove_folder(marker->path, INSIDE(marker, generation), deadline);
}

/* A full share takes no new directory, so there the marker's time stands for the name. */
static int64_t stamp_of(const char *name)
{
	return 1 + (int64_t)(pnr_hash(name, strlen(name)) % 1000000000);
}

int pnr_marker_stamp(const struct pnr_marker *marker, const char *name, pnr_deadline deadline)
{
	return pnr_share_stamp_folder(marker->path, FOLDER(marker, marker->id), stamp_of(name),
				      deadline);
}

int pnr_sentinel_put(const struct pnr_marker *marker, const char *name, pnr_deadline deadline,
		     struct pnr_error *err)
{
	int r = pnr_share_make_folders(marker->path, FOLDER(marker, SENTINEL_ID(name)), deadline,
				       err);

	return (r == -ENOSPC || r == -EDQUOT) && pnr_marker_stamp(marker, name, deadline) == 0 ? 0
											       : r;
}

int pnr_sentinel_try(const struct pnr_marker *marker, const char *name, pnr_deadline deadline)
{
	struct pnr_marker sentinel = { marker->path, marker->base, SENTINEL_ID(name) };

	return pnr_marker_put(&sentinel, "", deadline, NULL)
		       ?: pnr_marker_take(&sentinel, "", deadline);
}

int pnr_sentinel_look(const struct pnr_marker *marker, const char *name, pnr_deadline deadline)
{
	struct pnr_marker sentinel = { marker->path, marker->base, SENTINEL_ID(name) };
	struct pnr_share_check check;
	int r = pnr_marker_check(&sentinel, "", deadline, &check);

	if (r < 0 || check.marked)
		return r ?: 1;
	return pnr_marker_check(marker, "", deadline, &check)
		       ?: check.marked && check.marker.modified == stamp_of(name);
}

void pnr_sentinel_take(const struct pnr_marker *marker, const char *name, pnr_deadline deadline)
{
	pnr_share_remove_folder(marker->path, FOLDER(marker, SENTINEL_ID(name)), deadline);
}
