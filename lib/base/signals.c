#include "base/signals.h"

#include "base/array.h"

static const int interruptions[] = { SIGHUP, SIGINT, SIGTERM };

struct pnr_signals pnr_signals_hold(void)
{
	struct pnr_signals signals;
	sigset_t held;

	sigemptyset(&held);
	for (size_t i = 0; i < PNR_COUNT(interruptions); i++)
		sigaddset(&held, interruptions[i]);
	sigprocmask(SIG_BLOCK, &held, &signals.before);
	return signals;
}

/* A signal that the caller ignores, or holds back itself, is not meant for us. */
int pnr_signals_check(const struct pnr_signals *signals, struct pnr_error *err)
{
	sigset_t pending;

	sigpending(&pending);
	for (size_t i = 0; i < PNR_COUNT(interruptions); i++) {
		struct sigaction handling;

		sigaction(interruptions[i], NULL, &handling);
		if (sigismember(&pending, interruptions[i]) && handling.sa_handler != SIG_IGN &&
		    !sigismember(&signals->before, interruptions[i]))
			return pnr_fail(err, EINTR, PNR_E_INTERRUPTED,
					"the command was stopped, and has undone its steps",
					"a signal arrived", "run the same command again");
	}
	return 0;
}

void pnr_drop_signals(struct pnr_signals *signals)
{
	sigprocmask(SIG_SETMASK, &signals->before, NULL);
}
