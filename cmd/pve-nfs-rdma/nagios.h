/* The result of `status` as a plugin for Nagios and Icinga. */
#pragma once

#include "base/json.h"

/* Prints to stdout, and returns the plugin's exit status. */
int status_print_nagios(json_object *status);
