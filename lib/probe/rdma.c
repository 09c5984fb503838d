/* RPC over one reliable RDMA connection. */
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <stdalign.h>
#include <sys/param.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "probe/rdma-failure.h"
#include "probe/rpcrdma.h"

#define PAGE 4096
/* Three tries of ARP. */
#define RESOLVE_MS 3500
#define NUDGES 4

/* Each region has its own rights, so the server reaches only the two chunks. */
struct rdma {
	alignas(PAGE) struct {
		char send[PNR_RPCRDMA_INLINE], receive[PNR_RPCRDMA_INLINE];
	} messages;
	char call_chunk[PNR_CALL_MAX];
	char reply_chunk[PNR_REPLY_MAX];
	struct ibv_mr *messages_region, *call_region, *reply_region;

	struct rdma_event_channel *events;
	struct rdma_cm_id *id;
	struct ibv_comp_channel *completions;
	struct ibv_cq *queue;
	size_t send_limit;
	int nudges; /* that have yet to complete */
};

/* Returns 0, or a status for pnr_rdma_explain(). */
static int await_event(struct rdma *rdma, enum rdma_cm_event_type wanted, pnr_deadline deadline)
{
	struct rdma_cm_event *event;
	int status = pnr_wait_fd(rdma->events->fd, POLLIN, deadline);

	if (status < 0)
		return status == -ETIMEDOUT ? -ETIME : status;
	if (rdma_get_cm_event(rdma->events, &event) < 0)
		return -errno;
	if (event->event != wanted)
		status = event->status ? event->status : -ECONNABORTED;
	else if (wanted == RDMA_CM_EVENT_ESTABLISHED)
		rdma->send_limit = pnr_rpcrdma_send_limit(event->param.conn.private_data,
							  event->param.conn.private_data_len);
	rdma_ack_cm_event(event);
	return status;
}

static int open_channel(struct pnr_link *link, struct rdma *rdma)
{
	(void)link;
	rdma->events = rdma_create_event_channel();
	if (!rdma->events || rdma_create_id(rdma->events, &rdma->id, NULL, RDMA_PS_TCP) < 0)
		return -ENODEV;
	return 0;
}

static void describe_port(struct pnr_link *link, const struct rdma_cm_id *id)
{
	struct ibv_port_attr port = { 0 };

	pnr_address_text(&id->route.addr.src_addr, link->endpoint.source);
	PNR_COPY(link->endpoint.adapter, ibv_get_device_name(id->verbs->device));
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP) {
		link->fabric = PNR_IWARP;
	} else if (ibv_query_port(id->verbs, id->port_num, &port) == 0) {
		link->fabric =
			port.link_layer == IBV_LINK_LAYER_ETHERNET ? PNR_ROCE : PNR_INFINIBAND;
		/* InfiniBand's paths come with their MTU, and 1024 bytes fit a standard frame. */
		link->always_fits =
			link->fabric == PNR_INFINIBAND || port.active_mtu <= IBV_MTU_1024;
	}
}

static int resolve_address(struct pnr_link *link, struct rdma *rdma)
{
	union pnr_address server = pnr_address_with_port(&link->address, link->port);
	struct sockaddr *source = link->source.any.sa_family ? &link->source.any : NULL;

	/* No host has been asked yet, so that error comes from a route of the type unreachable. */
	if (rdma_resolve_addr(rdma->id, source, &server.any, RESOLVE_MS) < 0)
		return errno == EHOSTUNREACH ? -ENETUNREACH : -errno;

	int status = await_event(rdma, RDMA_CM_EVENT_ADDR_RESOLVED, link->deadline);

	if (status == 0)
		describe_port(link, rdma->id);
	return status;
}

static int resolve_route(struct pnr_link *link, struct rdma *rdma)
{
	if (rdma_resolve_route(rdma->id, RESOLVE_MS) < 0)
		return -errno;
	return await_event(rdma, RDMA_CM_EVENT_ROUTE_RESOLVED, link->deadline);
}

static int make_queues(struct pnr_link *link, struct rdma *rdma)
{
	struct ibv_qp_init_attr wanted = {
		.cap = { .max_send_wr = 2 + NUDGES,
			 .max_recv_wr = 2,
			 .max_send_sge = 1,
			 .max_recv_sge = 1 },
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};

	(void)link;
	rdma->completions = ibv_create_comp_channel(rdma->id->verbs);
	if (!rdma->completions || fcntl(rdma->completions->fd, F_SETFL, O_NONBLOCK) < 0)
		return -ENOBUFS;
	rdma->queue = ibv_create_cq(rdma->id->verbs, 4 + NUDGES, NULL, rdma->completions, 0);
	wanted.send_cq = wanted.recv_cq = rdma->queue;
	if (!rdma->queue || rdma_create_qp(rdma->id, NULL, &wanted) < 0)
		return -ENOBUFS;

	struct ibv_pd *domain = rdma->id->qp->pd;

	rdma->messages_region =
		ibv_reg_mr(domain, &rdma->messages, sizeof(rdma->messages), IBV_ACCESS_LOCAL_WRITE);
	rdma->call_region = ibv_reg_mr(domain, rdma->call_chunk, sizeof(rdma->call_chunk),
				       IBV_ACCESS_REMOTE_READ);
	rdma->reply_region = ibv_reg_mr(domain, rdma->reply_chunk, sizeof(rdma->reply_chunk),
					IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
	return rdma->messages_region && rdma->call_region && rdma->reply_region ? 0 : -ENOBUFS;
}

static void note_unacknowledged(const struct pnr_link *link, pnr_deadline since)
{
	if (link->unacknowledged_since)
		*link->unacknowledged_since = since;
}

static int establish(struct pnr_link *link, struct rdma *rdma)
{
	PNR_AUTO(text) struct pnr_text private_data = { 0 };

	pnr_rpcrdma_put_private_data(&private_data);

	struct rdma_conn_param parameters = {
		.private_data = private_data.data,
		.private_data_len = private_data.length,
		.responder_resources = 1, /* Linux declines a client that it cannot read from */
		.retry_count = 6,
	};

	note_unacknowledged(link, pnr_now());
	if (rdma_connect(rdma->id, &parameters) < 0)
		return errno == EINTR && pnr_expired(link->deadline) ? -ETIME : -errno;
	return await_event(rdma, RDMA_CM_EVENT_ESTABLISHED, link->deadline);
}

static int connect_link(struct pnr_link *link, struct pnr_error *err)
{
	static int (*const steps[])(struct pnr_link *, struct rdma *) = {
		[PNR_RDMA_OPEN] = open_channel,	  [PNR_RDMA_ADDRESS] = resolve_address,
		[PNR_RDMA_ROUTE] = resolve_route, [PNR_RDMA_QUEUES] = make_queues,
		[PNR_RDMA_CONNECT] = establish,
	};

	link->state = aligned_alloc(PAGE, sizeof(struct rdma));
	if (!link->state)
		return pnr_fail_memory(err);
	memset(link->state, 0, sizeof(struct rdma));
	for (enum pnr_rdma_step step = 0; step < PNR_COUNT(steps); step++) {
		link->asked_at = pnr_now();

		int status = steps[step](link, link->state);

		if (status != 0)
			return pnr_rdma_explain(link, step, status, err);
	}
	link->inline_call_max = ((struct rdma *)link->state)->send_limit - PNR_RPCRDMA_HEADER_MAX;
	return 0;
}

/* The Receive goes first: a reply that found none would end the connection. */
static int post(struct rdma *rdma, const struct pnr_text *message)
{
	uint32_t key = rdma->messages_region->lkey;
	struct ibv_sge in = { (uintptr_t)rdma->messages.receive, PNR_RPCRDMA_INLINE, key };
	struct ibv_sge out = { (uintptr_t)rdma->messages.send, message->length, key };
	struct ibv_recv_wr receive = { .sg_list = &in, .num_sge = 1 }, *bad_receive;
	struct ibv_send_wr send = { .sg_list = &out, .num_sge = 1, .opcode = IBV_WR_SEND },
			   *bad_send;

	memcpy(rdma->messages.send, message->data, message->length);
	if (ibv_post_recv(rdma->id->qp, &receive, &bad_receive) != 0 ||
	    ibv_post_send(rdma->id->qp, &send, &bad_send) != 0)
		return -ECONNRESET;
	return 0;
}

/* Once connected, any event of the connection manager means that the connection is over. */
static int sleep_on_queue(struct rdma *rdma, pnr_deadline deadline)
{
	struct pollfd watched[] = { { rdma->completions->fd, POLLIN },
				    { rdma->events->fd, POLLIN } };
	struct ibv_cq *queue;
	void *context;

	if (pnr_expired(deadline))
		return -ETIMEDOUT;
	if (poll(watched, PNR_COUNT(watched), pnr_time_left(deadline)) < 0 && errno != EINTR)
		return -errno;
	if (ibv_get_cq_event(rdma->completions, &queue, &context) == 0)
		ibv_ack_cq_events(queue, 1);
	else if (watched[1].revents)
		return -ECONNRESET;
	return 0;
}

static int await_completion(struct rdma *rdma, pnr_deadline deadline, struct ibv_wc *ret)
{
	int r = 0;

	/* Armed before it is read, so that nothing can arrive unnoticed in between. */
	while (r == 0)
		if (ibv_req_notify_cq(rdma->queue, 0) != 0 ||
		    (r = ibv_poll_cq(rdma->queue, 1, ret)) < 0)
			return -ECONNRESET;
		else if (r == 0)
			r = sleep_on_queue(rdma, deadline);
	if (r < 0)
		return r;
	switch (ret->status) {
	case IBV_WC_SUCCESS:
		return 0;
	case IBV_WC_RETRY_EXC_ERR:
		return -ECOMM;
	case IBV_WC_LOC_LEN_ERR:
		return -EBADMSG;
	default:
		return -ECONNRESET;
	}
}

/*
 * An adapter sends a lost packet again only after 0.5 to 2 s, but at once if the other side sees a
 * gap. An empty write shows it the gap, and needs neither a key nor a credit.
 */
static void nudge(struct rdma *rdma)
{
	struct ibv_send_wr write = { .opcode = IBV_WR_RDMA_WRITE }, *bad;

	rdma->nudges += ibv_post_send(rdma->id->qp, &write, &bad) == 0;
}

static int await_message(struct pnr_link *link, bool nudges, struct ibv_wc *ret)
{
	struct rdma *rdma = link->state;

	for (;;) {
		pnr_deadline due = nudges && rdma->nudges < NUDGES ? pnr_deadline_in(link->nudge_ms)
								   : link->deadline;
		int r = await_completion(rdma, MIN(due, link->deadline), ret);

		if (r == 0 && ret->opcode == IBV_WC_RDMA_WRITE)
			rdma->nudges--;
		else if (r == -ETIMEDOUT && due < link->deadline)
			nudge(rdma);
		else
			return r;
	}
}

/* Returns the length of what came back. The Send and the Receive complete in either order. */
static int send_and_receive(struct pnr_link *link, const struct pnr_text *message)
{
	struct rdma *rdma = link->state;
	int length = 0, r = message->failed ? -ENOMEM : post(rdma, message);
	bool acknowledged = false, is_awaited = true;

	note_unacknowledged(link, pnr_now());
	for (int i = 0; i < 2 && r == 0; i++) {
		struct ibv_wc done;

		r = await_message(link, link->nudge_ms && !acknowledged, &done);
		acknowledged |= r == 0;
		/* On iWARP a Send completes once TCP has taken it, so only the reply tells. */
		if (r == 0 && is_awaited &&
		    (link->fabric != PNR_IWARP || done.opcode == IBV_WC_RECV)) {
			is_awaited = false;
			link->acknowledged_ms = (int)(pnr_now() - link->asked_at);
			note_unacknowledged(link, 0);
		}
		if (r == 0 && done.opcode == IBV_WC_RECV)
			length = MIN(done.byte_len, PNR_RPCRDMA_INLINE);
	}
	link->undelivered = !acknowledged && (r == -ETIMEDOUT || r == -ECOMM);
	return r < 0 ? r : length;
}

static struct pnr_segment offer(const struct ibv_mr *region, size_t length)
{
	return (struct pnr_segment){ region->rkey, length, (uintptr_t)region->addr };
}

static int exchange(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit)
{
	PNR_AUTO(text) struct pnr_text message = { 0 };
	struct rdma *rdma = link->state;
	struct pnr_segment call_chunk = { 0 }, reply_chunk = { 0 };

	if (call->length > sizeof(rdma->call_chunk))
		return -EMSGSIZE;
	if (call->length > link->inline_call_max) {
		memcpy(rdma->call_chunk, call->data, call->length);
		call_chunk = offer(rdma->call_region, call->length);
	}
	if (reply_limit > PNR_SMALL_REPLY)
		reply_chunk = offer(rdma->reply_region, sizeof(rdma->reply_chunk));
	pnr_rpcrdma_put_header(&message, link->xid, call_chunk, reply_chunk);
	if (!call_chunk.length)
		pnr_text_append(&message, call->data, call->length);

	int length = send_and_receive(link, &message);

	if (length < 0)
		return length;

	struct pnr_xdr received = pnr_xdr_over(rdma->messages.receive, length);
	struct pnr_xdr reply =
		pnr_rpcrdma_find_reply(received, link->xid, reply_chunk, rdma->reply_chunk);

	if (pnr_rpcrdma_declines_chunks(received, link->xid))
		return -EMSGSIZE;
	if (reply.bad)
		return -EBADMSG;
	/* A copy, which the server cannot change while it is read. */
	pnr_text_append(&link->reply, reply.next, reply.left);
	return 0;
}

static void close_link(void *state)
{
	struct rdma *rdma = state;
	struct ibv_mr *regions[] = { rdma->messages_region, rdma->call_region, rdma->reply_region };

	if (rdma->send_limit)
		rdma_disconnect(rdma->id);
	if (rdma->id && rdma->id->qp)
		rdma_destroy_qp(rdma->id);
	for (size_t i = 0; i < PNR_COUNT(regions); i++)
		if (regions[i])
			ibv_dereg_mr(regions[i]);
	if (rdma->queue)
		ibv_destroy_cq(rdma->queue);
	if (rdma->completions)
		ibv_destroy_comp_channel(rdma->completions);
	if (rdma->id)
		rdma_destroy_id(rdma->id);
	if (rdma->events)
		rdma_destroy_event_channel(rdma->events);
	free(rdma);
}

const struct pnr_link_ops pnr_rdma_ops = { connect_link, exchange, close_link };
