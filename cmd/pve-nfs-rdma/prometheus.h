/* The result of `status` in Prometheus's text format. */
#pragma once

#include "base/json.h"

/* Appends to @text. A storage that is down keeps its health series, with the value 0. */
void status_format_prometheus(json_object *status, struct pnr_text *text);
