#include "hooks/keeper/notifier.h"

#include <sys/stat.h>

#include "config.h"

#define CLUSTER_LOG PNR_LIBEXECDIR "/cluster-log"
#define PROGRAMS "/etc/pve-nfs-rdma/notify.d/*"
#define PROGRAM_MS 30000

/* A full queue folds the newest changes into one, so that the last word is always the truth. */
void notifier_add(struct notifier *notifier, const struct pnr_health *health, enum pnr_state old)
{
	if (notifier->count == NOTIFIER_QUEUE)
		old = notifier->queue[--notifier->count].old;
	notifier->queue[notifier->count++] = (struct change){ *health, old };
}

static bool should_run(const char *path)
{
	struct stat status;
	bool is_leftover = strchr(path, '~') || strstr(path, ".dpkg-");

	return !is_leftover && stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	       (status.st_mode & S_IXUSR);
}

static void warn(const struct notifier *notifier, const struct pnr_error *fault)
{
	pnr_log(notifier->ctx, LOG_WARNING, "%s: %s",
		notifier->programs.gl_pathv[notifier->next - 1], fault->cause);
}

static void start_next(struct notifier *notifier)
{
	const struct change *change = &notifier->queue[0];
	const char *argv[] = { notifier->programs.gl_pathv[notifier->next++],
			       notifier->id,
			       pnr_state_name(change->health.state),
			       pnr_state_name(change->old),
			       change->health.cause,
			       NULL };
	struct pnr_error fault;

	notifier->deadline = pnr_deadline_in(PROGRAM_MS);
	if (should_run(argv[0]) &&
	    pnr_program_start(notifier->ctx, &notifier->program, argv, &fault) < 0)
		warn(notifier, &fault);
}

static bool is_running(struct notifier *notifier)
{
	struct pnr_error fault;

	if (!notifier->program.started)
		return false;

	int r = pnr_program_wait(&notifier->program, pnr_now(), &fault);

	if (r == -ETIME && !pnr_expired(notifier->deadline))
		return true;
	if (r != 0)
		warn(notifier, &fault);
	pnr_drop_program(&notifier->program);
	return false;
}

bool notifier_step(struct notifier *notifier)
{
	while (notifier->count && !is_running(notifier)) {
		if (!notifier->next)
			glob(PROGRAMS,
			     glob(CLUSTER_LOG, 0, NULL, &notifier->programs) ? 0 : GLOB_APPEND,
			     NULL, &notifier->programs);
		if (notifier->next < notifier->programs.gl_pathc) {
			start_next(notifier);
			continue;
		}
		globfree(&notifier->programs);
		notifier->programs = (glob_t){ 0 };
		notifier->next = 0;
		memmove(notifier->queue, notifier->queue + 1,
			--notifier->count * sizeof(notifier->queue[0]));
	}
	return notifier->count;
}
