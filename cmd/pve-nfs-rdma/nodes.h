/* The table of one storage on every node, which list and set print. */
#pragma once

#include "base/json.h"

void nodes_print(json_object *nodes);
