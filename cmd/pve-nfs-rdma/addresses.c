#include "cmd/pve-nfs-rdma/addresses.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "node/failover-state.h"

const char *address_text(json_object *item, char buffer[256])
{
	const char *adapter = pnr_json_string(item, "adapter");
	const char *state = pnr_json_string(item, "state");

	int64_t connections = pnr_json_int(item, "connections");

	return pnr_format(buffer, 256, "%s%s%s is %s%s%s", pnr_json_string(item, "address"),
			  *adapter ? " on " : "", adapter, state,
			  connections ? PNR_FMT(" with %" PRId64 " connection%s", connections,
						connections > 1 ? "s" : "")
				      : "",
			  pnr_json_int(item, "calls")
				  ? PNR_FMT(" (%" PRId64 " calls)", pnr_json_int(item, "calls"))
				  : "");
}

void addresses_print(json_object *storage)
{
	json_object *move = pnr_json_get(storage, "last_move");
	time_t moved = pnr_json_int(move, "time");
	char when[64];

	PNR_JSON_EACH(item, pnr_json_get(storage, "addresses"))
		printf("  address:  %s%s\n", ADDRESS_TEXT(item),
		       pnr_json_bool(item, "in_use") && pnr_json_bool(storage, "pinned")
			       ? ", on request"
			       : "");
	if (pnr_json_bool(storage, "away"))
		puts("  note:     away from the mounted address, the server cannot recall "
		     "delegations: a "
		     "migration may fail once, and a program that locks a file may get errors");
	if (!move)
		return;
	strftime(when, sizeof(when), "%F %T %Z", localtime(&moved));
	printf("  moves:    %" PRId64 "; at %s it %s\n", pnr_json_int(storage, "moves"), when,
	       PNR_MOVE_TEXT(move));
}
