/* What the caller of add or remove asks for. flags.def lists the flags. */
#pragma once

#include "cluster/settings.h"

/* A mount setting has the same number here as in pnr_mount_settings. */
enum pnr_flag {
#define FLAG(constant, ...) PNR_FLAG_##constant,
#include "change/flags.def"
	PNR_FLAG_THIS_NODE, /* of remove alone */
	PNR_FLAG_COUNT
};

extern const struct pnr_flag_info {
	const char *name;
	enum {
		PNR_MOUNT_FLAG,
		PNR_STANZA_FLAG,
		PNR_CHOICE_FLAG,
		PNR_SWITCH_FLAG,
		PNR_TRIAL_FLAG
	} kind;
} pnr_flags[PNR_FLAG_COUNT];

static inline bool pnr_flag_is_switch(enum pnr_flag flag)
{
	return pnr_flags[flag].kind == PNR_SWITCH_FLAG || pnr_flags[flag].kind == PNR_TRIAL_FLAG;
}

struct pnr_request {
	char *id;
	char *source;			    /* may be NULL */
	const char *values[PNR_FLAG_COUNT]; /* owned; NULL if not given, or switched off */
	json_object *keys; /* of the stanza, that no flag stands for; "" deletes one */
};

/* Sets @flag to each flag that was given. */
#define PNR_EACH_FLAG(flag, request)                                                               \
	for (enum pnr_flag flag = 0; (flag) < PNR_FLAG_COUNT; (flag)++)                            \
		if ((request)->values[flag])

/* pnr_request_set() for our own code. */
int pnr_request_put(struct pnr_request *request, enum pnr_flag flag, const char *value,
		    struct pnr_error *err);

static inline const char *pnr_request_get(const struct pnr_request *request, enum pnr_flag flag)
{
	return request->values[flag];
}

static inline bool pnr_request_has(const struct pnr_request *request, enum pnr_flag flag)
{
	return request->values[flag];
}

/* The mount's settings that it gives. */
pnr_settings pnr_request_settings(const struct pnr_request *request);

static inline void pnr_drop_request(struct pnr_request **request)
{
	pnr_request_free(*request);
}
