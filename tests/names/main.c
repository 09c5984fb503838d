/* Prints the names that the library gives to programs, as JSON. */
#include <stdio.h>

#include "base/cleanup.h"
#include "change/plan.h"
#include "node/health.h"

int main(void)
{
	PNR_AUTO(json) json_object *names = json_object_new_object();
	json_object *codes = pnr_json_set(names, "codes", json_object_new_array());
	json_object *faults = pnr_json_set(names, "faults", json_object_new_array());
	json_object *actions = pnr_json_set(names, "actions", json_object_new_array());
	struct pnr_error err;

	for (enum pnr_code code = 0; code < PNR_CODE_COUNT; code++) {
		pnr_error_set(&err, code, "", "", "");
		pnr_json_append(codes, pnr_json_text(err.code));
	}
	for (enum pnr_fault fault = PNR_FAULT_NONE + 1; fault < PNR_FAULT_COUNT; fault++)
		pnr_json_append(faults, pnr_json_text(pnr_fault_name(fault)));
	for (enum pnr_action_kind kind = 0; kind < PNR_ACTION_COUNT; kind++)
		pnr_json_append(actions, pnr_json_text(pnr_action_name(kind)));
	return puts(pnr_json_format(names)) < 0;
}
