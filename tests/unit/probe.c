/* What no server on loopback or in the lab can show: other RDMA fabrics, and lies in headers. */
#include <endian.h>

#include "base/array.h"
#include "probe/frames.h"
#include "probe/rdma-failure.h"
#include "probe/rpcrdma.h"
#include "probe/survey.h"
#include "probe/versions.h"
#include "tests/unit/harness.h"

#define WORDS(...) words((const uint32_t[]){ __VA_ARGS__ }, sizeof((uint32_t[]){ __VA_ARGS__ }))

static const struct pnr_segment offered = { .key = 7, .length = 64, .address = 9 };
static const unsigned char chunk[64];

/* Good until the next call. */
static struct pnr_xdr words(const uint32_t *values, size_t size)
{
	static uint32_t wire[32];

	for (size_t i = 0; i < size / sizeof(*values); i++)
		wire[i] = htobe32(values[i]);
	return pnr_xdr_over(wire, size);
}

static struct pnr_xdr reply_in(struct pnr_xdr received)
{
	return pnr_rpcrdma_find_reply(received, 5, offered, chunk);
}

TEST(a_reply_is_found_inline_or_in_its_chunk)
{
	struct pnr_xdr reply = reply_in(WORDS(5, 1, 32, 0, 0, 0, 0, 42));

	EXPECT_INT(pnr_xdr_u32(&reply), 42);
	reply = reply_in(WORDS(5, 1, 32, 0, 0, 0, 1, 1, 7, 0, 0, 9, 42)); /* returned unused */
	EXPECT_INT(pnr_xdr_u32(&reply), 42);
	reply = reply_in(WORDS(5, 1, 32, 1, 0, 0, 1, 1, 7, 24, 0, 9));
	EXPECT(reply.next == chunk && reply.left == 24);
}

TEST(a_reply_chunk_must_be_the_one_that_was_offered)
{
	EXPECT(reply_in(WORDS(5, 1, 32, 1, 0, 0, 1, 1, 7, 65, 0, 9)).bad);
	EXPECT(reply_in(WORDS(5, 1, 32, 1, 0, 0, 1, 1, 8, 24, 0, 9)).bad);
	EXPECT(reply_in(WORDS(5, 1, 32, 1, 0, 0, 1, 1, 7, 24, 0, 10)).bad);
	EXPECT(reply_in(WORDS(5, 1, 32, 1, 0, 0, 1, 2, 7, 24, 0, 9, 7, 24, 0, 9)).bad);
}

TEST(errors_and_foreign_headers_hold_no_reply)
{
	EXPECT(reply_in(WORDS(5, 1, 32, 4, 2)).bad);
	EXPECT(reply_in(WORDS(5, 1, 32, 4, 1, 1, 1)).bad);
	EXPECT(reply_in(WORDS(6, 1, 32, 0, 0, 0, 0, 42)).bad);
	EXPECT(reply_in(WORDS(5, 2, 32, 0, 0, 0, 0, 42)).bad);
	EXPECT(reply_in(WORDS(5, 1, 32, 0, 1, 0, 0, 42)).bad);
}

TEST(sends_stay_within_what_the_server_announced)
{
	EXPECT_INT(pnr_rpcrdma_send_limit(NULL, 0), 1024);
	EXPECT_INT(pnr_rpcrdma_send_limit(WORDS(0, 0x01000303).next, 8), 1024);
	EXPECT_INT(pnr_rpcrdma_send_limit(WORDS(0xf6ab0e18, 0x01010301, 0).next, 12), 2048);
	EXPECT_INT(pnr_rpcrdma_send_limit(WORDS(0xf6ab0e18, 0x0100ffff).next, 8), 4096);
}

TEST(each_outcome_of_the_connection_manager_has_its_own_cause)
{
	static const struct {
		enum pnr_rdma_step step;
		int status;
		const char *code;
	} outcomes[] = {
		{ PNR_RDMA_OPEN, -ENODEV, "no-adapter" },
		{ PNR_RDMA_ADDRESS, -ENETUNREACH, "no-route" },
		{ PNR_RDMA_ADDRESS, -ENODEV, "no-rdma-route" },
		{ PNR_RDMA_ADDRESS, -ETIMEDOUT, "no-neighbour" },
		{ PNR_RDMA_ROUTE, -ETIMEDOUT, "no-path" },
		{ PNR_RDMA_ROUTE, -EINVAL, "no-path" },
		{ PNR_RDMA_QUEUES, -ENOBUFS, "adapter-refused" },
		{ PNR_RDMA_CONNECT, 8, "no-listener" },
		{ PNR_RDMA_CONNECT, -ECONNREFUSED, "no-listener" },
		{ PNR_RDMA_CONNECT, -ECONNRESET, "no-listener" },
		{ PNR_RDMA_CONNECT, 10, "rdma-stale" },
		{ PNR_RDMA_CONNECT, 12, "unknown-gid" },
		{ PNR_RDMA_CONNECT, 26, "mtu-mismatch" },
		{ PNR_RDMA_CONNECT, 28, "rdma-declined" },
		{ PNR_RDMA_CONNECT, -ETIMEDOUT, "rdma-silent" },
		{ PNR_RDMA_CONNECT, 3, "rdma-failed" },
	};
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_error err;

	for (size_t i = 0; i < PNR_COUNT(outcomes); i++) {
		EXPECT(pnr_rdma_explain(&(struct pnr_link){ ctx, .fabric = PNR_INFINIBAND },
					outcomes[i].step, outcomes[i].status, &err) < 0);
		EXPECT_STR(err.code, outcomes[i].code);
		EXPECT(err.remedy[0] && pnr_probe_blames_transport(&err));
	}
	EXPECT_STR(err.cause, "the server refused with reason 3");
}

static int refusals_left, refusal_reason;

static int connect_after_refusals(struct pnr_link *link, struct pnr_error *err)
{
	return refusals_left-- > 0 ? pnr_rdma_explain(link, PNR_RDMA_CONNECT, refusal_reason, err)
				   : 0;
}

static int connect_despite(int refusals, int reason, struct pnr_error *err)
{
	static const struct pnr_link_ops ops = { connect_after_refusals };
	struct pnr_link link = { .deadline = pnr_deadline_in(60000), .ops = &ops };

	refusals_left = refusals;
	refusal_reason = reason;
	return pnr_link_reopen(&link, err);
}

TEST(connections_from_before_a_crash_are_no_obstacle)
{
	struct pnr_error err = { 0 };

	EXPECT(connect_despite(PNR_NCONNECT_MAX, 10, &err) == 0 && !err.code[0]);
	EXPECT(connect_despite(1000, 10, &err) < 0);
	EXPECT_STR(err.code, "rdma-stale");
	EXPECT(connect_despite(1, 8, &err) < 0);
	EXPECT_STR(err.code, "no-listener");
}

TEST(an_adapter_that_only_the_kernel_has_blames_user_space)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_error err;

	test_write("sys/class/infiniband/mlx5_0/node_type", "1: CA\n");
	pnr_rdma_explain(&(struct pnr_link){ ctx }, PNR_RDMA_OPEN, -ENODEV, &err);
	EXPECT_CONTAINS(err.cause, "mlx5_0");
	EXPECT_CONTAINS(err.remedy, "ibverbs-providers");
}

static bool is_local(const struct pnr_ctx *ctx, enum pnr_rdma_step step, int status)
{
	struct pnr_error err;

	pnr_rdma_explain(&(struct pnr_link){ ctx }, step, status, &err);
	EXPECT(!strstr(err.cause, "not permitted"));
	return pnr_probe_failed_locally(&err);
}

TEST(only_what_the_kernel_would_not_meet_is_a_local_failure)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();

	EXPECT(!is_local(ctx, PNR_RDMA_OPEN, -ENODEV));
	test_write("sys/class/infiniband/ionic_0/node_type", "1: CA\n");
	EXPECT(is_local(ctx, PNR_RDMA_OPEN, -ENODEV));
	EXPECT(is_local(ctx, PNR_RDMA_ADDRESS, -1));
	EXPECT(is_local(ctx, PNR_RDMA_ROUTE, -ENOMEM));
	EXPECT(is_local(ctx, PNR_RDMA_QUEUES, -ENOBUFS));
	EXPECT(is_local(ctx, PNR_RDMA_CONNECT, -1));
	EXPECT(!is_local(ctx, PNR_RDMA_ADDRESS, -ENODEV));
	EXPECT(!is_local(ctx, PNR_RDMA_CONNECT, -ETIMEDOUT));
	EXPECT(!is_local(ctx, PNR_RDMA_CONNECT, 8));
}

TEST(iwarp_gets_time_for_its_port_mapper)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();

	test_write("sys/class/infiniband/a/node_type", "1: CA\n");
	EXPECT_INT(pnr_probe_ms(ctx, PNR_RDMA, PNR_PING_MS), 4000);
	test_write("sys/class/infiniband/b/node_type", "4: RNIC\n");
	EXPECT_INT(pnr_probe_ms(ctx, PNR_RDMA, PNR_PING_MS), 14000);
	EXPECT_INT(pnr_probe_ms(ctx, PNR_TCP, PNR_PING_MS), 4000);
}

TEST(a_timeout_names_only_causes_that_fit_the_fabric)
{
	static const enum pnr_rdma_step waits[] = { PNR_RDMA_ADDRESS, PNR_RDMA_ROUTE,
						    PNR_RDMA_CONNECT };
	struct pnr_error err;

	for (enum pnr_fabric fabric = PNR_ROCE; fabric <= PNR_IWARP; fabric++) {
		for (size_t i = 0; i < PNR_COUNT(waits); i++) {
			struct pnr_link link = { .fabric = fabric, .asked_at = pnr_now() - 2000 };
			bool route = waits[i] == PNR_RDMA_ROUTE,
			     connect = waits[i] == PNR_RDMA_CONNECT;

			EXPECT(pnr_probe_timed_out(
				pnr_rdma_explain(&link, waits[i], -ETIME, &err)));
			EXPECT_CONTAINS(err.cause, "timed out");
			EXPECT_INT(!!strstr(err.remedy, "subnet manager"),
				   route && fabric == PNR_INFINIBAND);
			EXPECT_INT(!!strstr(err.remedy, "4791"), connect && fabric == PNR_ROCE);
			EXPECT_INT(!!strstr(err.remedy, "3935"), connect && fabric == PNR_IWARP);
			EXPECT_INT(pnr_probe_failed_locally(&err),
				   route && fabric != PNR_INFINIBAND);
		}
	}
	pnr_rdma_explain(&(struct pnr_link){ .asked_at = pnr_now() }, PNR_RDMA_CONNECT, -ETIME,
			 &err);
	EXPECT_STR(err.remedy, "try again with a larger --timeout");
}

TEST(a_host_that_answers_over_tcp_is_not_said_to_be_absent)
{
	struct pnr_survey survey = { 0 };
	struct pnr_verdict *rdma = &survey.verdicts[PNR_RDMA];

	rdma->result = pnr_link_fail_no_neighbour(&(struct pnr_link){ 0 }, &rdma->err);
	pnr_survey_reconcile(&survey);
	EXPECT(!pnr_probe_timed_out(rdma->result));
	PNR_COPY(survey.verdicts[PNR_TCP].endpoint.source, "192.0.2.11");
	pnr_survey_reconcile(&survey);
	EXPECT(pnr_probe_timed_out(rdma->result) && pnr_probe_failed_locally(&rdma->err));
}

TEST(err_chunk_is_an_answer)
{
	EXPECT(pnr_rpcrdma_declines_chunks(WORDS(5, 1, 32, 4, 2), 5));
	EXPECT(!pnr_rpcrdma_declines_chunks(WORDS(6, 1, 32, 4, 2), 5));
	EXPECT(!pnr_rpcrdma_declines_chunks(WORDS(5, 1, 32, 4, 1, 1, 1), 5));
	EXPECT(!pnr_rpcrdma_declines_chunks(WORDS(5, 1, 32, 0, 2), 5));
}

/* How a stand-in for an RDMA server fails a call that it must fetch, and a large inline one. */
static int fetched_result, inline_result;

static int connect_stand_in(struct pnr_link *link, struct pnr_error *err)
{
	(void)err;
	link->inline_call_max = PNR_RPCRDMA_INLINE - PNR_RPCRDMA_HEADER_MAX;
	return 0;
}

static int answer_null(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit)
{
	int r = call->length > link->inline_call_max ? fetched_result
		: call->length > 1500		     ? inline_result
						     : 0;

	(void)reply_limit;
	link->undelivered = r == -ECOMM;
	if (r == 0)
		pnr_text_append(&link->reply, WORDS(link->xid, 1, 0, 0, 0, 0).next, 24);
	return r;
}

static int send_frames(int fetched, int sent_inline, bool always_fits)
{
	static const struct pnr_link_ops ops = { connect_stand_in, answer_null };
	PNR_AUTO(link)
	struct pnr_link link = { .transport = PNR_RDMA, .ops = &ops, .always_fits = always_fits };
	struct pnr_error err = { 0 };

	fetched_result = fetched;
	inline_result = sent_inline;
	pnr_link_reopen(&link, NULL);

	int r = pnr_frames_send(&link, PNR_VERSION_BIT(PNR_NFS_3), &err);

	EXPECT_STR(err.code, r < 0 ? "large-frames-dropped" : "");
	EXPECT(r < 0 || !link.broken);
	return r;
}

TEST(only_an_unacknowledged_call_shows_dropped_frames)
{
	static const int dislikes[] = { -EMSGSIZE, -ETIMEDOUT, -ECONNRESET, -EBADMSG };

	EXPECT_INT(send_frames(0, 0, false), PNR_FULL_BYTES);
	for (size_t i = 0; i < PNR_COUNT(dislikes); i++) {
		EXPECT(send_frames(dislikes[i], 0, false) > 4000);
		EXPECT(send_frames(dislikes[i], dislikes[i], false) > 4000);
		EXPECT(send_frames(dislikes[i], -ECOMM, false) < 0);
		EXPECT_INT(send_frames(dislikes[i], -ECOMM, true), 0);
	}
}
