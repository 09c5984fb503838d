/* What add, set and remove share: their request, and the text for their result. */
#pragma once

#include "change/request.h"
#include "cmd/cli/cli.h"

int change_request(const struct cli_call *call, const char *id, const char *source,
		   struct pnr_request **ret, struct pnr_error *err);
/* Prints the outcome @r of either command, on one node or on all, and returns the exit status. */
int change_finish(const struct cli_call *call, int r, json_object *result,
		  const struct pnr_error *err);
void change_print_set(json_object *result);
