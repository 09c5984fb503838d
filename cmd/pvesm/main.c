/*
 * Stands ahead of Proxmox's pvesm in PATH. An NFS scan goes to our scanner, and everything else to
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

/* The scanner lies beside the shim, in a build folder too. */
static int hand_over(const struct pvesm_scan *scan)
{
	char self[PATH_MAX] = "", scanner[PATH_MAX];
	const char *format = scan->json ? "pvesm-json" : "pvesm";
	const char *options = scan->options ? scan->options : "";
	bool found = readlink(SELF, self, sizeof(self) - 1) > 0;

	pnr_format(scanner, sizeof(scanner), "%s/pve-nfs-rdma-scan",
		   found ? pnr_path_to_parent(self) : PNR_LIBEXECDIR);
	execl(scanner, scanner, "scan", "--output-format", format, "--options", options, "--",
	      scan->server, NULL);
	return give_up(scanner, strerror(errno), "reinstall pve-nfs-rdma");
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
