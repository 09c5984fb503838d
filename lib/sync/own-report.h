/* This node's report to the cluster. */
#pragma once

#include "sync/standing.h"

/* @last, the report that the cluster has, may be NULL. */
json_object *pnr_own_report(struct pnr_sync_view *view, json_object *last);
