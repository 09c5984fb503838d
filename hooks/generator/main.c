/*
 * Runs systemd-fstab-generator where it cannot see the network file systems.
 *
 * That generator looks at every mount point in fstab. On a share whose server is silent, it blocks
 * until systemd kills it: a reload then loses units, and a re-execution freezes PID 1. Without the
 * shares it sees what it sees at boot, and so writes the same units.
 *
 * If this program cannot be loaded, fstab has no units at all. So it needs no library that systemd
 * itself does not need.
 */
#include <libmount.h>
#include <sched.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "host/generator.h"
#include "host/mounts.h"

/* The dynamic loader also exits with this, and the generator never does. */
#define NOT_RUN 127

/* The directories that rank below the one with our link, in systemd's order. */
static const char *const candidates[] = {
	"/etc/systemd/system-generators/" PNR_GENERATOR_NAME,
	"/usr/local/lib/systemd/system-generators/" PNR_GENERATOR_NAME,
	"/usr/lib/systemd/system-generators/" PNR_GENERATOR_NAME,
	"/lib/systemd/system-generators/" PNR_GENERATOR_NAME,
};

static bool is_this_program(const struct stat *file)
{
	struct stat self;

	return stat("/proc/self/exe", &self) == 0 && self.st_dev == file->st_dev &&
	       self.st_ino == file->st_ino;
}

/* What systemd would run without our link. NULL if an administrator has masked the generator. */
static const char *find_generator(void)
{
	struct stat file;

	for (size_t i = 0; i < PNR_COUNT(candidates); i++) {
		if (stat(candidates[i], &file) < 0 || is_this_program(&file))
			continue;
		if (S_ISCHR(file.st_mode) || (S_ISREG(file.st_mode) && file.st_size == 0))
			return NULL;
		if (S_ISREG(file.st_mode) && (file.st_mode & 0111))
			return candidates[i];
	}
	return NULL;
}

static int compare_paths(const void *a, const void *b)
{
	return strcmp(((const struct pnr_mount *)a)->path, ((const struct pnr_mount *)b)->path);
}

/*
 * Detaches everything on @path and beneath it, also the trigger of an automount. The kernel does
 * not ask the server for this, as long as the way to @path leads through no other share.
 */
static bool detach(const char *path)
{
	bool detached = false;

	while (umount2(path, MNT_DETACH | UMOUNT_NOFOLLOW) == 0)
		detached = true;
	return detached;
}

/* Returns how many shares it has detached, or a negative errno. */
static int detach_shares(const struct pnr_ctx *ctx)
{
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	int count = 0, r = pnr_mounts_read(ctx, &mounts, NULL);

	if (r < 0)
		return r;
	/* A share comes before those beneath it. */
	qsort(mounts.items, mounts.count, sizeof(*mounts.items), compare_paths);
	PNR_EACH(share, &mounts) {
		if (!mnt_fstype_is_netfs(share->type) || pnr_equal(share->path, "/") ||
		    !detach(share->path))
			continue;
		count++;
		/* Those went with it, and looking one up could start an automount. */
		PNR_EACH(other, &mounts)
			if (pnr_path_within(other->path, share->path))
				other->type[0] = '\0';
	}
	return count;
}

static int hide_shares(void)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = NULL;
	int r = pnr_ctx_new(NULL, &ctx);

	if (r < 0)
		return r;
	/* Unless the copies are private, detaching one would also unmount the node's own. */
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return -errno;
	/* Detaching a share can uncover one that was mounted beneath it earlier. */
	do
		r = detach_shares(ctx);
	while (r > 0);
	/* If fstab itself went with a share, the generator would succeed and write nothing. */
	return r == 0 && access("/etc/fstab", R_OK) < 0 ? -errno : r;
}

/* The generator's exit status, or NOT_RUN. */
static int run_without_shares(char **argv)
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		if (hide_shares() == 0)
			execv(argv[0], argv);
		_exit(NOT_RUN);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0 || !WIFEXITED(status))
		return NOT_RUN;
	return WEXITSTATUS(status);
}

int main(int argc, char **argv)
{
	if (argc < 2 || argv[1][0] == '-') {
		fputs("usage: generator DIRECTORY [EARLY-DIRECTORY LATE-DIRECTORY]\n"
		      "systemd runs this as " PNR_GENERATOR_LINK ".\n",
		      stderr);
		return 2;
	}
	argv[0] = (char *)find_generator();
	if (!argv[0])
		return EXIT_SUCCESS;

	int status = run_without_shares(argv);

	if (status != NOT_RUN)
		return status;
	fprintf(stderr, "pve-nfs-rdma: cannot hide the shares, so %s runs with them\n", argv[0]);
	execv(argv[0], argv);
	perror(argv[0]);
	return EXIT_FAILURE;
}
