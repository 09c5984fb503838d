/* Holds back Ctrl-C, a hangup and SIGTERM, so that work can be undone before they take effect. */
#pragma once

#include <signal.h>

#include "base/error.h"

struct pnr_signals {
	sigset_t before;
};

struct pnr_signals pnr_signals_hold(void);
/* Fails with the code "interrupted" if one of them has arrived. */
int pnr_signals_check(const struct pnr_signals *signals, struct pnr_error *err);
/* One that has arrived takes effect now. */
void pnr_drop_signals(struct pnr_signals *signals);
