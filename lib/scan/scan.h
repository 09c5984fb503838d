/* The scan: what servers export, and how this node can reach it. */
#pragma once

#include "base/json.h"
#include "probe/survey.h"

#define PNR_SCAN_MAX_SERVERS 64

/*
 * Scans all @servers at once, under one deadline; pve-nfs-rdma-formats(5) describes the result.
 * A server that fails is part of the result, whose "ok" is then false and whose "error" says why.
 * This itself fails only for bad usage, or for lack of memory.
 */
int pnr_scan_report(const struct pnr_ctx *ctx, const char *const servers[], size_t count,
		    const struct pnr_survey_options *options, json_object **ret,
		    struct pnr_error *err);
/* One element of its "servers": the result for one address. */
json_object *pnr_scan_entry(const char *server, const struct pnr_survey *survey,
			    const struct pnr_survey_options *options);
