/* Counters that rise while the other checks run. Their totals say nothing about today. */
#include <inttypes.h>

#include "doctor/check.h"

#define SHORTEST_WINDOW_MS 1000

#define LOSS "the network drops packets: compare MTU and flow control on node, switch and server"
#define STARVED "the adapter runs out of buffers: look for CPUs that are overloaded"
#define DAMAGE "the link is faulty: replace the cable or the transceiver"

/* Each driver has names of its own. */
static const struct {
	const char *file, *remedy;
} port_counters[] = {
	{ "counters/link_downed", DAMAGE },
	{ "counters/link_error_recovery", DAMAGE },
	{ "counters/symbol_error", DAMAGE },
	{ "counters/port_rcv_errors", DAMAGE },
	{ "counters/port_xmit_discards", LOSS },
	/* mlx5 */
	{ "hw_counters/rx_icrc_encapsulated", DAMAGE },
	{ "hw_counters/packet_seq_err", LOSS },
	{ "hw_counters/out_of_sequence", LOSS },
	{ "hw_counters/local_ack_timeout_err", LOSS },
	{ "hw_counters/out_of_buffer", STARVED },
	/* mlx4 */
	{ "hw_counters/rq_num_oos", LOSS },
	{ "hw_counters/sq_num_oos", LOSS },
	{ "hw_counters/sq_num_to", LOSS },
	{ "hw_counters/sq_num_tree", LOSS },
	/* cxgb4, which counts for the whole adapter */
	{ "../../hw_counters/ip4RetransSegs", LOSS },
	{ "../../hw_counters/ip6RetransSegs", LOSS },
	/* bnxt_re */
	{ "hw_counters/seq_err_naks_rcvd", LOSS },
	{ "hw_counters/to_retransmits", LOSS },
	/* irdma */
	{ "hw_counters/tcpRetransSegs", LOSS },
	/* rxe */
	{ "hw_counters/rcvd_seq_err", LOSS },
	{ "hw_counters/out_of_seq_request", LOSS },
	{ "hw_counters/retry_exceeded_err", LOSS },
};

#define KEY(port, file) PNR_FMT("%s/%u/%s", (port)->adapter, (port)->number, file)

void pnr_counters_begin(struct doctor_state *doctor)
{
	uint64_t value;

	doctor->began = pnr_now();
	doctor->counters = json_object_new_object();
	PNR_EACH(port, &doctor->ports)
		for (size_t i = 0; i < PNR_COUNT(port_counters); i++)
			if (pnr_port_counter(doctor->ctx, port, port_counters[i].file, &value))
				pnr_json_set_int(doctor->counters, KEY(port, port_counters[i].file),
						 (int64_t)value);
}

/* Returns the seconds since the checks began. */
static double await_window(const struct doctor_state *doctor)
{
	pnr_sleep_until(doctor->began + SHORTEST_WINDOW_MS);
	return (double)(pnr_now() - doctor->began) / 1000;
}

/* A counter that was reset meanwhile has not risen. */
static uint64_t rise(uint64_t before, uint64_t after)
{
	return after > before ? after - before : 0;
}

void pnr_check_port_errors(const struct check_context *context)
{
	const struct pnr_port *port = context->server->port;
	PNR_AUTO(text) struct pnr_text risen = { 0 };
	const char *remedy = NULL;
	double seconds = 0;
	bool sees_loss = port->fabric == PNR_INFINIBAND; /* elsewhere only the driver's own tell */

	for (size_t i = 0; i < PNR_COUNT(port_counters); i++) {
		const char *file = port_counters[i].file, *key = KEY(port, file);
		uint64_t before = pnr_json_int(context->doctor->counters, key), after;

		if (!pnr_json_get(context->doctor->counters, key))
			continue;
		seconds = await_window(context->doctor);
		sees_loss |= !pnr_after(file, "counters/");
		if (!pnr_port_counter(context->ctx, port, file, &after) || !rise(before, after))
			continue;
		pnr_text_join(&risen, ", ",
			      PNR_FMT("%s +%" PRIu64, basename(file), after - before));
		remedy = remedy ?: port_counters[i].remedy;
	}
	if (remedy)
		pnr_check_warn(context,
			       PNR_FMT("on %s in %.1f s: %s", port->adapter, seconds,
				       pnr_text_string(&risen)),
			       remedy);
	else if (seconds > 0 && sees_loss)
		pnr_check_pass(context, PNR_FMT("none on %s in %.1f s", port->adapter, seconds));
	else
		pnr_check_skip(context,
			       PNR_FMT("%s has no known counters of lost packets", port->adapter));
}

void pnr_check_retransmissions(const struct check_context *context)
{
	const struct pnr_mount *then = context->share->mount, *now = NULL;
	PNR_AUTO(mounts) struct pnr_mounts mounts = { 0 };
	double seconds = await_window(context->doctor);

	if (pnr_mounts_read(context->ctx, &mounts, NULL) == 0)
		now = pnr_mounts_at(&mounts, then->path);
	if (!now || now->id != then->id)
		return pnr_check_skip(context, "the share was unmounted during the checks");

	const struct pnr_mount_counters *a = &then->counters, *b = &now->counters;
	uint64_t connects = rise(a->connects, b->connects);
	uint64_t repeats =
		rise(rise(a->operations, b->operations), rise(a->transmissions, b->transmissions));
	uint64_t errors = rise(a->bad_replies + a->marshal_failures + a->timeouts,
			       b->bad_replies + b->marshal_failures + b->timeouts);

	/* An idle connection closes, so our own check may have opened each of them once. */
	if (!repeats && !errors && connects <= now->connections)
		return pnr_check_pass(context, PNR_FMT("none in %.1f s", seconds));
	pnr_check_warn(context,
		       PNR_FMT("in %.1f s: %" PRIu64 " connections made, %" PRIu64
			       " calls repeated, %" PRIu64 " failed",
			       seconds, connects, repeats, errors),
		       "see 'dmesg' here and on the server, and compare MTU and flow control on "
		       "node, switch and server");
}
