/* systemd, over D-Bus. */
#pragma once

#include <stdint.h>

#include "base/ctx.h"
#include "base/error.h"

enum pnr_boot_phase {
	PNR_BOOTING,
	PNR_BOOTED, /* also without systemd */
	PNR_SHUTTING_DOWN,
	PNR_PHASE_UNKNOWN, /* systemd did not answer in time */
};

enum pnr_boot_phase pnr_systemd_phase(pnr_deadline deadline);

/* These return when systemd has finished. */
int pnr_systemd_reload(const struct pnr_ctx *ctx, struct pnr_error *err);
int pnr_systemd_start(const struct pnr_ctx *ctx, const char *unit, struct pnr_error *err);
int pnr_systemd_stop(const struct pnr_ctx *ctx, const char *unit, struct pnr_error *err);

struct pnr_unit_state {
	bool installed;
	bool running; /* active, or on its way there */
	bool stopping;
};

int pnr_systemd_state(const char *unit, pnr_deadline deadline, struct pnr_unit_state *ret,
		      struct pnr_error *err);

/* Whether @unit has a job of that type, such as "stop". False if systemd does not say. */
bool pnr_systemd_has_job(const char *unit, const char *wanted, pnr_deadline deadline);

/* The latest of each event in this boot, in microseconds since it began. 0 means never. */
struct pnr_unit_times {
	uint64_t began, ready, stopped;
	int64_t began_at; /* in seconds of the calendar */
};

int pnr_systemd_times(const char *unit, pnr_deadline deadline, struct pnr_unit_times *ret,
		      struct pnr_error *err);

/* 1 if @unit, as systemd has loaded it, wants @other; else 0 or a negative errno. */
int pnr_systemd_wants(const char *unit, const char *other, pnr_deadline deadline,
		      struct pnr_error *err);
