/* This node's report to the cluster. */
#pragma once

#include "sync/standing.h"

/* @last, the report that the cluster has, may be NULL. */
json_object *pnr_own_report(struct pnr_sync_view *view, json_object *last);
/* Renews only what the keepers say, for while a change is half done. */
void pnr_own_report_renew(const struct pnr_node *node, json_object *report);
