/*
 * A whole conversation as counted strings: first the list from MOUNT's child, then each RPC reply
 * without its xid. It goes through versions, session, walk and NFSv3 into a scan's JSON.
 */
#undef NDEBUG
#include <assert.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "probe/explore.h"
#include "probe/frames.h"
#include "probe/versions.h"
#include "scan/scan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int replay(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit)
{
	struct pnr_xdr reply = pnr_xdr_opaque(link->state, PNR_REPLY_MAX);

	(void)reply_limit;
	assert(call->length <= PNR_CALL_MAX);
	if (reply.bad)
		return -ECONNRESET;
	/* A buffer of just this size, so that the sanitizer sees any read past the reply. */
	pnr_drop_text(&link->reply);
	link->reply.length = sizeof(link->xid) + reply.left;
	link->reply.data = malloc(link->reply.length);
	assert(link->reply.data);
	memcpy(link->reply.data, call->data, sizeof(link->xid));
	memcpy(link->reply.data + sizeof(link->xid), reply.next, reply.left);
	return 0;
}

/* A conversation is one connection. */
static int refuse(struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail_no_route(link, err);
}

static void keep(void *state)
{
	(void)state;
}

static void converse(struct pnr_xdr *replies, struct pnr_survey *survey)
{
	struct pnr_link link = { .ops = &(struct pnr_link_ops){ refuse, replay, keep },
				 .state = replies };
	struct pnr_verdict *verdict = &survey->verdicts[PNR_TCP];
	struct pnr_findings *findings = &survey->findings[PNR_TCP];
	struct pnr_error *err = &verdict->err;
	struct pnr_nfs4 nfs4 = { 0 };

	findings->stop = pnr_deadline_in(60000);
	verdict->tried = true;
	verdict->works = pnr_versions_find(&link, PNR_NFS_ANY, &verdict->versions, err) == 0 &&
			 pnr_frames_send(&link, verdict->versions, err) >= 0;
	if (verdict->versions & PNR_VERSIONS_4 &&
	    pnr_nfs4_open(&nfs4, &link, pnr_versions_lowest_4(verdict->versions), err) == 0 &&
	    pnr_frames_fetch4(&nfs4, err) >= 0)
		verdict->walked = pnr_explore4(&nfs4, &survey->listing, findings, err) == 0;
	pnr_drop_nfs4(&nfs4);
	pnr_explore3(&link, &survey->listing, findings, err);
	pnr_drop_text(&link.reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct pnr_xdr in = pnr_xdr_over(data, size);
	struct pnr_survey survey = { "192.0.2.1" };

	pnr_listing_read(pnr_xdr_opaque(&in, size), &survey.listing);
	converse(&in, &survey);
	PNR_EACH(finding, &survey.findings[PNR_TCP])
		assert(finding->path[0] == '/' && strlen(finding->path) <= PNR_EXPORT_MAX);

	PNR_AUTO(json)
	json_object *entry = pnr_scan_entry("nas", &survey, &(struct pnr_survey_options){ 0 });

	assert(pnr_is_printable(json_object_to_json_string_ext(entry, JSON_C_TO_STRING_PLAIN)));
	pnr_drop_findings(&survey.findings[PNR_TCP]);
	pnr_drop_listing(&survey.listing);
	return 0;
}
