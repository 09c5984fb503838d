/* May this node give its HA guests away, and to whom? Nothing here reads or changes anything. */
#pragma once

#include "node/hold.h"
#include "pve-config/ha.h"

/*
 * Refuses --abandon-after where the queue could not be held back and discarded. @kernel is the
 * release of Linux that will mount the share, or NULL if that is not known.
 */
int pnr_ha_check_setting(const struct pnr_storage *storage, const char *kernel,
			 struct pnr_error *err);

/* A reason not to act. It is "" if there is none. */
struct pnr_objection {
	char text[512];
};

PNR_PRINTF(1) struct pnr_objection pnr_objection(const char *format, ...);

/* What this node knows by itself about a storage that hangs. */
struct pnr_cut {
	bool is_dead;  /* the hold says so of the path in use */
	bool has_path; /* that path, or a standby, answers or may do so */
	int64_t seconds_left;
	enum pnr_nfs_version version;
	struct pnr_takeover takeover;
};

struct pnr_objection pnr_ha_judge_cut(const struct pnr_cut *cut);

/* An HA guest of this node that cannot run here. */
struct pnr_leaver {
	char sid[16], name[16];
	char nodes[2048]; /* where all its storages work, joined by commas */
	char target[PNR_NODE_NAME_SIZE];
};

/* Start from { 0 }. */
struct pnr_leavers {
	struct pnr_leaver *items;
	size_t count;
};

/* Whether HA has the guest on @self, and is to keep it running. */
bool pnr_ha_keeps_here(const struct pnr_ha *ha, const char *sid, const char *self);
/* Whether HA would do as it is asked. At boot its daemons may have yet to start: give @now 0. */
struct pnr_objection pnr_ha_judge_stack(const struct pnr_ha *ha, const char *self, bool is_quorate,
					int64_t now);
/* Gives each of the @leavers a target that HA will accept and keep, or else objects. */
struct pnr_objection pnr_ha_place(const struct pnr_ha *ha, struct pnr_leavers *leavers);
