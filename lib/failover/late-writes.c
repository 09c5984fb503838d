#include "failover/late-writes.h"

#include "base/array.h"

void pnr_writer_note(struct pnr_writer *writer, const struct pnr_whereabouts *seen, bool is_early)
{
	writer->stay = PNR_STAY_UNPROVEN;
	if (!seen)
		return;
	if (seen->node[0] && !seen->is_here) {
		/* A guest that migrates in runs here before it belongs here. */
		if (writer->has_ended || writer->stamp)
			PNR_COPY(writer->left_for, seen->node);
		return;
	}
	/* While it runs here, a change to its configuration is only an edit. */
	if (writer->has_stamp ? !writer->has_ended && seen->is_here
			      : !writer->has_ended || is_early) {
		writer->has_stamp = true;
		writer->stamp = seen->stamp;
	}
	if (seen->is_certain && writer->has_stamp && writer->stamp == seen->stamp)
		writer->stay = PNR_STAY_PROVEN;
}

/* A configuration that is moved by hand takes a guest away while its process lives. */
bool pnr_writer_is_gone(const struct pnr_writer *writer)
{
	return writer->has_ended || writer->left_for[0];
}

static enum pnr_write_verdict judge(const struct pnr_writer *writer)
{
	if (!pnr_writer_is_gone(writer) || !writer->may_write || writer->is_released)
		return PNR_SEND;
	if (writer->left_for[0] || writer->stay == PNR_STAY_UNPROVEN)
		return PNR_HOLD_BACK;
	if (writer->stay == PNR_STAY_PROVEN)
		return PNR_SEND;
	return writer->is_suspect ? PNR_HOLD_BACK : PNR_UNDECIDED;
}

enum pnr_write_verdict pnr_writes_judge(struct pnr_hold *hold)
{
	enum pnr_write_verdict worst = hold->has_writers_listed ? PNR_SEND : PNR_UNDECIDED;

	PNR_EACH(writer, &hold->writers) {
		enum pnr_write_verdict verdict = judge(writer);

		writer->is_suspect = verdict == PNR_HOLD_BACK;
		worst = verdict > worst ? verdict : worst;
	}
	return worst;
}
