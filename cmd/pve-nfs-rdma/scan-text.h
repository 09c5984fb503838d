/* A scan's result for people, and in the shapes of Proxmox's pvesm. */
#pragma once

#include "base/json.h"

void scan_print(json_object *report);
/* For a report on one server. Reports its failure too, and returns the exit status. */
int scan_print_as_pvesm(json_object *report, bool as_json);
