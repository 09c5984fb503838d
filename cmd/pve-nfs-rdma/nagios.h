/* The results of `status` and `list` as a plugin for Nagios and Icinga. */
#pragma once

#include "base/json.h"

/* These print to stdout, and return the plugin's exit status. */
int status_print_nagios(json_object *status);
int list_print_nagios(json_object *list);
/* Whether that would find nothing to warn of. */
bool list_is_well(json_object *list);
