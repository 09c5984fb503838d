/*
 * MOUNT is asked first, for at most half of the time, since NFS is then asked about its exports.
 * Each transport of each address has a child of its own, so a silent one holds up no other.
 */
#include "probe/survey.h"

#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "probe/frames.h"
#include "probe/versions.h"

/* A child's own waits end at the deadline. This is for one that is stuck in a driver. */
#define BACKSTOP_MS 1000

struct probe_job {
	struct pnr_link link; /* not yet open */
	const struct pnr_listing *listing;
	struct pnr_worker worker;
};

static int try_version4(struct pnr_link *link, const struct pnr_listing *listing,
			struct pnr_verdict *verdict, struct pnr_findings *findings)
{
	PNR_AUTO(nfs4) struct pnr_nfs4 nfs4 = { 0 };
	int r = pnr_nfs4_open(&nfs4, link, pnr_versions_lowest_4(verdict->versions), &verdict->err);

	if (r < 0 || (r = pnr_frames_fetch4(&nfs4, &verdict->err)) < 0) {
		verdict->works = !link->broken;
		return r;
	}
	verdict->reply_bytes = r;
	r = pnr_explore4(&nfs4, listing, findings, &verdict->err);
	verdict->walked = r == 0;
	return r;
}

static int try_version3(struct pnr_link *link, const struct pnr_listing *listing,
			struct pnr_verdict *verdict, struct pnr_findings *findings)
{
	PNR_EACH(listed, listing) {
		if (verdict->reply_bytes || listed->grant.access != PNR_GRANTED)
			continue;

		int r = pnr_frames_fetch3(link, &listed->grant.handle, &verdict->err);

		verdict->works = r >= 0;
		if (r < 0)
			return r;
		verdict->reply_bytes = r;
	}
	return pnr_explore3(link, listing, findings, &verdict->err);
}

static void note_failure(struct pnr_verdict *verdict, struct pnr_findings *findings, int r)
{
	if (r >= 0)
		return;
	verdict->result = r;
	findings->truncations |= r == -ETIMEDOUT ? PNR_TRUNCATED_TIME : PNR_TRUNCATED_FAULT;
}

static void try_transport(struct pnr_link *link, const struct pnr_listing *listing,
			  struct pnr_verdict *verdict, struct pnr_findings *findings)
{
	int r = pnr_link_open(link, &verdict->err);

	verdict->endpoint = link->endpoint;
	if (r < 0 ||
	    (r = pnr_versions_find(link, PNR_NFS_ANY, &verdict->versions, &verdict->err)) < 0 ||
	    (r = pnr_frames_send(link, verdict->versions, &verdict->err)) < 0) {
		verdict->result = r;
		return;
	}
	verdict->call_bytes = r;
	verdict->works = true;
	if (link->transport == PNR_TCP && !link->low_port)
		findings->truncations |= PNR_TRUNCATED_PRIVILEGE;
	if (verdict->versions & PNR_VERSIONS_4)
		note_failure(verdict, findings, try_version4(link, listing, verdict, findings));
	if (verdict->versions & PNR_VERSION_BIT(PNR_NFS_3) && !link->broken)
		note_failure(verdict, findings, try_version3(link, listing, verdict, findings));
}

static int run_job(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	const struct probe_job *job = input;
	PNR_AUTO(link) struct pnr_link link = job->link;
	PNR_AUTO(findings)
	struct pnr_findings findings = { .stop = pnr_deadline_in(pnr_time_left(link.deadline) *
								 9LL / 10) };
	struct pnr_verdict verdict = { .tried = true, .port = link.port };

	(void)err;
	try_transport(&link, job->listing, &verdict, &findings);
	pnr_text_append(output, &verdict, sizeof(verdict));
	pnr_findings_write(&findings, output);
	return 0;
}

static void finish_job(struct probe_job *job, struct pnr_survey *survey)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	struct pnr_verdict *verdict = &survey->verdicts[job->link.transport];
	struct pnr_findings *findings = &survey->findings[job->link.transport];

	if (!pnr_worker_runs(&job->worker))
		return;
	verdict->result = pnr_worker_finish(&job->worker, job->link.deadline + BACKSTOP_MS, &output,
					    &verdict->err);
	if (verdict->result < 0)
		return;

	struct pnr_xdr in = pnr_xdr_over(output.data, output.length);

	pnr_xdr_fixed(&in, verdict, sizeof(*verdict));
	if (verdict->works)
		pnr_findings_read(in, findings);
	survey->truncations |= findings->truncations;
}

static void start_job(struct probe_job *job, struct pnr_survey *survey, struct pnr_link link,
		      const struct pnr_survey_options *options)
{
	struct pnr_verdict *verdict = &survey->verdicts[link.transport];

	if ((options->only_rdma && link.transport != PNR_RDMA) ||
	    (options->names_only && survey->listing.count))
		return;
	link.port = pnr_storage_port(&(struct pnr_storage){
		.transport = link.transport, .port = options->ports[link.transport] });
	link.low_port = true;
	*job = (struct probe_job){ link, &survey->listing };
	*verdict = (struct pnr_verdict){ .tried = true, .port = link.port };
	pnr_worker_start(&job->worker, (struct pnr_work){ run_job, job }, &verdict->err);
}

static void ask_nfs(const struct pnr_ctx *ctx, const struct pnr_addresses *addresses,
		    const struct pnr_survey_options *options, pnr_deadline deadline,
		    struct pnr_surveys *surveys)
{
	struct probe_job jobs[PNR_SURVEY_MAX_ADDRESSES][2] = { 0 };

	for (size_t i = 0; i < surveys->count; i++)
		for (enum pnr_transport transport = PNR_RDMA; transport <= PNR_TCP; transport++)
			start_job(&jobs[i][transport], &surveys->items[i],
				  (struct pnr_link){ ctx, transport, addresses->items[i],
						     .deadline = deadline },
				  options);
	for (size_t i = 0; i < surveys->count; i++)
		for (enum pnr_transport transport = PNR_RDMA; transport <= PNR_TCP; transport++)
			finish_job(&jobs[i][transport], &surveys->items[i]);
}

static void ask_mountd(const struct pnr_survey_options *options, pnr_deadline deadline,
		       struct pnr_surveys *surveys)
{
	struct pnr_worker workers[PNR_SURVEY_MAX_ADDRESSES] = { 0 };
	/* From a high port, a refusal would say nothing about this node. */
	bool privileged = geteuid() == 0;
	struct pnr_mountd_request request = { .deadline = deadline,
					      .all_handles = privileged && !options->names_only };

	for (size_t i = 0; i < surveys->count; i++) {
		PNR_COPY(request.address, surveys->items[i].address);
		pnr_mountd_start(&workers[i], request, &surveys->items[i].listing_err);
	}
	for (size_t i = 0; i < surveys->count; i++) {
		struct pnr_survey *survey = &surveys->items[i];

		if (pnr_worker_runs(&workers[i]))
			pnr_mountd_finish(&workers[i], survey->address, deadline, &survey->listing,
					  &survey->listing_err);
		survey->truncations = survey->listing.truncations;
		if (!privileged && !options->names_only && survey->listing.count)
			survey->truncations |= PNR_TRUNCATED_PRIVILEGE;
	}
}

void pnr_survey_reconcile(struct pnr_survey *survey)
{
	struct pnr_verdict *rdma = &survey->verdicts[PNR_RDMA];
	struct pnr_link link = { .transport = PNR_RDMA,
				 .port = rdma->port,
				 .endpoint = rdma->endpoint };
	bool host_answers = survey->listing.answered || *survey->verdicts[PNR_TCP].endpoint.source;

	if (host_answers && PNR_ERROR_IS(&rdma->err, PNR_E_NO_NEIGHBOUR))
		rdma->result = pnr_link_fail_busy(&link, &rdma->err);
}

int pnr_survey(const struct pnr_ctx *ctx, const char *server,
	       const struct pnr_survey_options *options, pnr_deadline deadline,
	       struct pnr_surveys *ret, struct pnr_error *err)
{
	struct pnr_addresses addresses;
	int r = pnr_addresses_find(server, false, deadline, &addresses, err);

	if (r < 0)
		return r;

	size_t count = MIN(addresses.count, PNR_SURVEY_MAX_ADDRESSES);

	ret->items = calloc(count, sizeof(*ret->items));
	if (!ret->items)
		return pnr_fail_memory(err);
	ret->count = count;
	ret->items[count - 1].last_of_more = count < addresses.count;
	for (size_t i = 0; i < count; i++)
		pnr_address_text(&addresses.items[i].any, ret->items[i].address);
	ask_mountd(options, pnr_deadline_in(pnr_time_left(deadline) / 2), ret);
	ask_nfs(ctx, &addresses, options, deadline, ret);
	PNR_EACH(survey, ret)
		pnr_survey_reconcile(survey);
	return 0;
}

void pnr_drop_surveys(struct pnr_surveys *surveys)
{
	PNR_EACH(survey, surveys) {
		pnr_drop_listing(&survey->listing);
		pnr_drop_findings(&survey->findings[PNR_RDMA]);
		pnr_drop_findings(&survey->findings[PNR_TCP]);
	}
	free(surveys->items);
	*surveys = (struct pnr_surveys){ 0 };
}
