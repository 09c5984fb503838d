/* One element of a scan's "servers": the result for one address. */
#pragma once

#include "base/json.h"
#include "probe/survey.h"

json_object *pnr_scan_entry(const char *server, const struct pnr_survey *survey,
			    const struct pnr_survey_options *options);
/* For a server that could not be surveyed at all. */
json_object *pnr_scan_entry_of_failure(const char *server, const struct pnr_error *err);
