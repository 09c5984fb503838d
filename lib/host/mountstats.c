/* /proc/self/mountstats, the only place where the kernel tells each connection's transport. */
#include <ctype.h>
#include <libmount.h>
#include <sys/param.h>

#include "base/cleanup.h"
#include "host/mounts.h"

#define MAX_COLUMNS 32

/* The columns that we use. */
enum {
	/* Of an "xprt:" line. */
	CONNECTS = 2,
	SENDS = 5,
	RECEIVES,
	BAD_XIDS,
	MARSHAL_FAILURES = 18,
	BAD_REPLIES,
	RECYCLED_MRS = 21,
	ORPHANED_MRS,
	/* Of the "bytes:" line. */
	SERVER_READ = 4,
	SERVER_WRITTEN,
	/* Of an operation's line. */
	OPERATIONS = 0,
	TRANSMISSIONS,
	TIMEOUTS,
	ROUND_TRIP_MS = 6,
	EXECUTE_MS,
};

/* Columns that the line lacks read as 0. */
static void read_columns(const char *text, uint64_t columns[MAX_COLUMNS])
{
	for (size_t i = 0; i < MAX_COLUMNS; i++) {
		char *end;

		columns[i] = strtoull(text, &end, 10);
		text = end;
	}
}

static void add_connection(struct pnr_mount *mount, const char *text)
{
	struct pnr_mount_counters *counters = &mount->counters;
	uint64_t columns[MAX_COLUMNS];

	text += strspn(text, " \t");
	read_columns(text + strcspn(text, " \t"), columns);
	if (mount->connections < PNR_NCONNECT_MAX)
		counters->replies[mount->connections] = columns[RECEIVES];
	mount->connections++;
	counters->connects += columns[CONNECTS];
	counters->sends += columns[SENDS];
	counters->receives += columns[RECEIVES];
	counters->bad_xids += columns[BAD_XIDS];
	if (!pnr_after(text, "rdma "))
		return;
	mount->rdma_connections++;
	counters->marshal_failures += columns[MARSHAL_FAILURES];
	counters->bad_replies += columns[BAD_REPLIES];
	counters->recycled_mrs += columns[RECYCLED_MRS];
	counters->orphaned_mrs += columns[ORPHANED_MRS];
}

static void add_io(struct pnr_io_counters *io, const uint64_t columns[MAX_COLUMNS])
{
	io->calls += columns[OPERATIONS];
	io->milliseconds += columns[EXECUTE_MS];
	io->server_milliseconds += MIN(columns[ROUND_TRIP_MS], columns[EXECUTE_MS]);
}

static void read_detail(struct pnr_mount *mount, const char *text)
{
	const char *colon = strchr(text, ':');
	uint64_t columns[MAX_COLUMNS];

	if (!colon)
		return;
	if (pnr_after(text, "xprt:")) {
		add_connection(mount, colon + 1);
	} else if (pnr_after(text, "nfsv4:")) {
		const char *lease = strstr(text, ",lease_time=");

		mount->lease = lease ? strtoul(lease + strlen(",lease_time="), NULL, 10) : 0;
		mount->pnfs = strstr(text, ",pnfs=") && !strstr(text, ",pnfs=not configured");
	} else if (pnr_after(text, "bytes:")) {
		read_columns(colon + 1, columns);
		mount->counters.bytes_read = columns[SERVER_READ];
		mount->counters.bytes_written = columns[SERVER_WRITTEN];
	} else if (isupper((unsigned char)text[0]) && !memchr(text, ' ', colon - text)) {
		read_columns(colon + 1, columns);
		mount->counters.operations += columns[OPERATIONS];
		mount->counters.transmissions += columns[TRANSMISSIONS];
		mount->counters.timeouts += columns[TIMEOUTS];
		if (pnr_after(text, "READ:") || pnr_after(text, "READ_PLUS:"))
			add_io(&mount->counters.reads, columns);
		else if (pnr_after(text, "WRITE:"))
			add_io(&mount->counters.writes, columns);
	}
}

/* Both files list the mounts in one order, which tells apart those that share a path. */
static struct pnr_mount *find_next(struct pnr_mounts *mounts, size_t *position, char *heading)
{
	char *mangled = strstr(heading, " mounted on ");

	if (!mangled)
		return NULL;
	mangled += strlen(" mounted on ");

	PNR_AUTO(free) char *path = mnt_unmangle(mangled);

	for (size_t i = *position; i < mounts->count; i++) {
		if (pnr_equal(mounts->items[i].path, path)) {
			*position = i + 1;
			return &mounts->items[i];
		}
	}
	return NULL;
}

void pnr_mounts_parse_stats(const struct pnr_text *mountstats, struct pnr_mounts *mounts)
{
	struct pnr_mount *mount = NULL;
	struct pnr_line line = { 0 };
	size_t position = 0;

	while (pnr_text_next_line(mountstats, &line)) {
		PNR_AUTO(free) char *text = strndup(line.start, line.length);

		if (!text)
			return;
		if (pnr_after(text, "device ") || pnr_after(text, "no device "))
			mount = find_next(mounts, &position, text);
		else if (mount && mount->nfs)
			read_detail(mount, text + strspn(text, " \t"));
	}
}
