/* RPC over TCP: records of marked fragments (RFC 5531, section 11). */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "probe/link.h"
#include "probe/xdr.h"

#define LAST_FRAGMENT 0x80000000U
/* The range that the kernel's client uses, which spares the ports of well-known services. */
#define FIRST_LOW_PORT 665
#define LOW_PORTS (IPPORT_RESERVED - FIRST_LOW_PORT)

static bool bind_low_port(int fd, sa_family_t family)
{
	const union pnr_address any = { .v6.sin6_family = family };
	unsigned start = arc4random_uniform(LOW_PORTS);

	for (unsigned i = 0; i < LOW_PORTS; i++) {
		union pnr_address local =
			pnr_address_with_port(&any, FIRST_LOW_PORT + (start + i) % LOW_PORTS);

		if (bind(fd, &local.any, sizeof(local)) == 0) {
			/* Mounts need these few ports too: leave none in TIME_WAIT. */
			struct linger at_once = { .l_onoff = 1 };

			setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
			return true;
		}
		if (errno != EADDRINUSE)
			break;
	}
	return false;
}

static int connect_socket(int fd, const union pnr_address *address, pnr_deadline deadline)
{
	int failure = 0;

	if (connect(fd, &address->any, sizeof(*address)) < 0 && errno != EINPROGRESS)
		return -errno;

	int r = pnr_wait_fd(fd, POLLOUT, deadline);

	getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){ sizeof(failure) });
	return r < 0 ? r : -failure;
}

static int explain(const struct pnr_link *link, int errnum, struct pnr_error *err)
{
	if (pnr_is_shortage(errnum))
		return pnr_fail_errno(err, errnum, "cannot make a TCP connection");
	switch (errnum) {
	case ENETUNREACH:
	case EADDRNOTAVAIL:
	case EAFNOSUPPORT:
		return pnr_link_fail_no_route(link, err);
	case EHOSTUNREACH:
		return pnr_link_fail_no_neighbour(link, err);
	case ECONNREFUSED:
		return pnr_link_fail(link, err, errnum, PNR_E_NO_LISTENER,
				     "the host answers, but nothing listens on that port",
				     "start the NFS service on the server, or give its port");
	case ETIMEDOUT:
		return pnr_link_fail_timeout(
			link, err, PNR_E_TCP_SILENT, "an answer to the request to connect",
			"check that the server is on, and the firewalls on the way");
	default:
		return pnr_link_fail(link, err, errnum, PNR_E_TCP_FAILED, strerror(errnum),
				     "check this node's firewall");
	}
}

static int tcp_connect(struct pnr_link *link, struct pnr_error *err)
{
	union pnr_address local, server = pnr_address_with_port(&link->address, link->port);
	int *fd = link->state = malloc(sizeof(*fd));

	if (!fd)
		return pnr_fail_memory(err);
	*fd = socket(server.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (*fd < 0)
		return explain(link, errno, err);
	setsockopt(*fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	link->low_port = link->low_port && bind_low_port(*fd, server.any.sa_family);

	int r = connect_socket(*fd, &server, link->deadline);

	if (r < 0)
		return explain(link, -r, err);
	if (getsockname(*fd, &local.any, &(socklen_t){ sizeof(local) }) == 0)
		pnr_address_text(&local.any, link->endpoint.source);
	return 0;
}

/* The clock is read on every round, as a server that never pauses would keep poll() happy. */
static int transfer(const struct pnr_link *link, short direction, char *bytes, size_t length)
{
	const int *fd = link->state;

	for (size_t done = 0; done < length;) {
		if (pnr_expired(link->deadline))
			return -ETIMEDOUT;

		ssize_t count = direction == POLLIN
					? recv(*fd, bytes + done, length - done, 0)
					: send(*fd, bytes + done, length - done, MSG_NOSIGNAL);

		if (count > 0)
			done += count;
		else if (count == 0)
			return -ECONNRESET;
		else if (errno == EAGAIN)
			pnr_wait_fd(*fd, direction, link->deadline);
		else if (errno != EINTR)
			return -errno;
	}
	return 0;
}

static int receive_record(struct pnr_link *link)
{
	char bytes[PNR_REPLY_MAX];
	uint32_t mark;

	do {
		int r = transfer(link, POLLIN, (char *)&mark, sizeof(mark));

		if (r < 0)
			return r;
		mark = ntohl(mark);

		size_t length = mark & ~LAST_FRAGMENT;

		if (length > sizeof(bytes) - link->reply.length)
			return -EBADMSG;
		r = transfer(link, POLLIN, bytes, length);
		if (r < 0)
			return r;
		pnr_text_append(&link->reply, bytes, length);
	} while (!(mark & LAST_FRAGMENT));
	return 0;
}

static bool has_unacknowledged_bytes(const int *fd)
{
	int bytes;

	return ioctl(*fd, SIOCOUTQ, &bytes) == 0 && bytes > 0;
}

static int tcp_exchange(struct pnr_link *link, const struct pnr_text *call, size_t reply_limit)
{
	PNR_AUTO(text) struct pnr_text record = { 0 };

	(void)reply_limit; /* a stream needs no room set aside */
	pnr_xdr_put_u32(&record, LAST_FRAGMENT | call->length);
	pnr_text_append(&record, call->data, call->length);

	int r = record.failed ? -ENOMEM : transfer(link, POLLOUT, record.data, record.length);

	if (r == 0)
		r = receive_record(link);
	if (r == -ETIMEDOUT)
		link->undelivered = has_unacknowledged_bytes(link->state);
	return r;
}

static void tcp_close(void *fd)
{
	pnr_drop_close(fd);
	free(fd);
}

const struct pnr_link_ops pnr_tcp_ops = { tcp_connect, tcp_exchange, tcp_close };
