#include "sync/plugin.h"

#include <sys/stat.h>

#include "base/program.h"
#include "node/plugin.h"
#include "pve-config/schema.h"

#define LOADER "/usr/share/perl5/PVE/Storage.pm"
#define PERL_MS 20000
#define RETRY_MS 60000

static int64_t changed_at(const char *file)
{
	struct stat status;

	return stat(file, &status) < 0
		       ? 0
		       : status.st_ctim.tv_sec * 1000000 + status.st_ctim.tv_nsec / 1000;
}

bool pnr_plugin_loads(const struct pnr_ctx *ctx, struct pnr_plugin_check *last)
{
	static const char question[] = "PVE::Storage::Plugin->lookup('" PNR_PLUGIN_TYPE "')";
	static const char *const argv[] = { "/usr/bin/perl", "-T", "-MPVE::Storage", "-e",
					    question,	     NULL };
	int64_t stamp = changed_at(PNR_PLUGIN_FILE);
	struct pnr_error fault;

	if (!stamp)
		return false;
	stamp += changed_at(LOADER);
	if (stamp == last->stamp && (last->loads || !pnr_expired(last->due)))
		return last->loads;

	bool loads = pnr_program_run(ctx, argv, pnr_deadline_in(PERL_MS), &fault) == 0;

	if (!loads && stamp != last->stamp)
		pnr_log(ctx, LOG_WARNING, "Proxmox VE does not load our plugin: %s", fault.cause);
	pnr_plugin_note(ctx, loads);
	*last = (struct pnr_plugin_check){ loads, stamp, pnr_deadline_in(RETRY_MS) };
	return loads;
}
