/* The subcommands, which parse, call the library and print, and what they take from each other. */
#pragma once

#include "change/request.h"
#include "cmd/cli/cli.h"

extern const struct cli_command cmd_scan, cmd_add, cmd_set, cmd_list, cmd_remove, cmd_status,
	cmd_switch, cmd_abandon, cmd_release, cmd_doctor, cmd_bench, cmd_tune, cmd_shim, cmd_hook;

/* What add, set and remove share: their request, and the text for their result. */
int change_request(const struct cli_call *call, const char *id, const char *source,
		   struct pnr_request **ret, struct pnr_error *err);
/* Prints the outcome @r of a change, on one node or on all, and returns the exit status. */
int change_finish(const struct cli_call *call, int r, json_object *result,
		  const struct pnr_error *err);
void change_print_set(json_object *result);

/* The table of one storage on every node. */
void list_print_nodes(json_object *nodes);

/* "ADDRESS on ADAPTER is STATE", until the end of the enclosing block. */
#define ADDRESS_TEXT(item) address_text(item, (char[256]){ 0 })
const char *address_text(json_object *item, char buffer[256]);
/* Prints the indented lines for the members that pnr_failover_describe() has set in @storage. */
void addresses_print(json_object *storage);

#define STATUS_NO_STORAGE "This node has no storage yet; 'pve-nfs-rdma add' makes one."
/* status --watch. It returns as a run() does. */
int status_watch(const struct cli_call *call, struct pnr_error *err);

/* doctor --report: one archive with all that a bug report needs, beside doctor's @findings. */
int bug_report_write(const struct pnr_ctx *ctx, const char *file, json_object *findings,
		     struct pnr_error *err);
