/*
 * Stands ahead of Proxmox's pvesm in PATH. An NFS scan goes to pve-nfs-rdma, and everything else to
 * Proxmox's own. Migration pipes disks through here, so this only ever execs: it opens, prints and
 * changes nothing on the way.
 */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/path.h"
#include "cmd/pvesm/arguments.h"
#include "config.h"

#define REAL_PVESM "/usr/sbin/pvesm"
#define SELF "/proc/self/exe"
/* The statuses of Proxmox's for a refused command line, and of a shell for a missing program. */
#define EXIT_REFUSED 2
#define EXIT_MISSING 127

static int give_up(const char *program, const char *cause, const char *remedy)
{
	fprintf(stderr, "error: the pvesm shim cannot run %s\n  cause: %s\n  fix:   %s\n", program,
		cause, remedy);
	return EXIT_MISSING;
}

static bool is_this_program(const char *path)
{
	struct stat self, other;

	return stat(SELF, &self) == 0 && stat(path, &other) == 0 && self.st_dev == other.st_dev &&
	       self.st_ino == other.st_ino;
}

static int pass_on(char **argv)
{
	const char *remedy = "reinstall libpve-storage-perl, which has Proxmox's pvesm";

	/* A copy of the shim in that place finds this out when its own turn comes. */
	if (is_this_program(REAL_PVESM))
		return give_up(REAL_PVESM, "that is the shim itself", remedy);
	execv(REAL_PVESM, argv);
	return give_up(REAL_PVESM, strerror(errno), remedy);
}

/* In a build folder, the two programs lie side by side. */
static void exec_neighbour(char *const argv[])
{
	char self[PATH_MAX] = "", neighbour[PATH_MAX];

	if (readlink(SELF, self, sizeof(self) - 1) > 0)
		execv(pnr_format(neighbour, sizeof(neighbour), "%s/%s", pnr_path_to_parent(self),
				 argv[0]),
		      argv);
}

static int hand_over(const struct pvesm_scan *scan)
{
	const char *installed = PNR_SBINDIR "/pve-nfs-rdma";
	const char *argv[] = { "pve-nfs-rdma",
			       "scan",
			       "--output-format",
			       scan->json ? "pvesm-json" : "pvesm",
			       "--options",
			       scan->options ? scan->options : "",
			       "--",
			       scan->server,
			       NULL };

	exec_neighbour((char *const *)argv);
	execv(installed, (char *const *)argv);
	return give_up(installed, strerror(errno), "reinstall pve-nfs-rdma");
}

int main(int argc, char **argv)
{
	struct pvesm_scan scan;

	if (argc < 1 || !pvesm_parse_scan(argv + 1, &scan))
		return pass_on(argv);
	if (!scan.complaint[0])
		return hand_over(&scan);
	fprintf(stderr, "%spvesm scan nfs <server>\n", scan.complaint);
	return EXIT_REFUSED;
}
