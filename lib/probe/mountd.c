/* The only file that knows libnfs. It uses only what versions 4 and 5 both have. */
#include "probe/mountd.h"

#include <poll.h>
#include <signal.h>
#include <sys/time.h>

/* These do not include what they need, so their order matters. */
/* clang-format off */
#include <nfsc/libnfs.h>
#include <nfsc/libnfs-raw.h>
#include <nfsc/libnfs-raw-mount.h>
#include <nfsc/libnfs-raw-portmap.h>
/* clang-format on */

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"

#define RPCBIND_PORT 111
/* For the child to hand over what it has, after its own waits have ended. */
#define HANDOVER_MS 500

static void drop_listed(struct pnr_listed *listed)
{
	free(listed->path);
	free(listed->clients);
}

/* Leaves out a path that is not absolute, and one past the limits, which it notes. */
static struct pnr_listed *add(struct pnr_listing *listing, const char *path, const char *clients)
{
	if (path[0] != '/')
		return NULL;
	if (strlen(path) > PNR_EXPORT_MAX) {
		listing->truncations |= PNR_TRUNCATED_NAMES;
		return NULL;
	}

	listing->name_bytes += strlen(path) + strlen(clients);

	struct pnr_listed fresh = { strdup(path), strdup(clients), .position = listing->count };
	bool possible = fresh.path && fresh.clients && listing->count < PNR_MAX_EXPORTS &&
			listing->name_bytes <= PNR_MAX_NAME_BYTES;
	struct pnr_listed *listed = possible ? PNR_APPEND(listing) : NULL;

	if (listed) {
		*listed = fresh;
	} else {
		drop_listed(&fresh);
		listing->truncations |= PNR_TRUNCATED_EXPORTS;
	}
	return listed;
}

static void write_grant(struct pnr_text *out, const struct pnr_grant *grant)
{
	pnr_xdr_put_u32(out, grant->access);
	pnr_xdr_put_opaque(out, grant->handle.bytes, grant->handle.length);
}

static void read_grant(struct pnr_xdr *in, struct pnr_grant *ret)
{
	uint32_t access = pnr_xdr_u32(in);

	ret->access = access <= PNR_GRANTED ? access : PNR_FAULTY;
	pnr_handle_read(in, &ret->handle);
}

/* The way out of the child. */
static void write_listing(const struct pnr_listing *listing, struct pnr_text *out)
{
	pnr_xdr_put_u32(out, listing->answered);
	pnr_xdr_put_u32(out, listing->truncations);
	write_grant(out, &listing->asked);
	PNR_EACH(listed, listing) {
		pnr_xdr_put_string(out, listed->path);
		pnr_xdr_put_string(out, listed->clients);
		write_grant(out, &listed->grant);
	}
}

static int by_path_then_position(const void *first, const void *second)
{
	const struct pnr_listed *a = first, *b = second;
	int order = strcmp(a->path, b->path);

	return order ? order : (a->position > b->position) - (a->position < b->position);
}

static void sort_and_thin(struct pnr_listing *listing)
{
	size_t kept = 0;

	if (!listing->count)
		return;
	qsort(listing->items, listing->count, sizeof(*listing->items), by_path_then_position);
	PNR_EACH(listed, listing) {
		if (kept && pnr_equal(listed->path, listing->items[kept - 1].path))
			drop_listed(&listing->items[--kept]);
		listing->items[kept++] = *listed;
	}
	listing->count = kept;
}

bool pnr_listing_read(struct pnr_xdr in, struct pnr_listing *ret)
{
	ret->answered = pnr_xdr_bool(&in);
	ret->truncations = pnr_xdr_u32(&in);
	read_grant(&in, &ret->asked);
	while (in.left) {
		char path[PNR_EXPORT_MAX + 1], clients[PNR_CLIENTS_MAX + 1];
		struct pnr_grant grant = { 0 };

		pnr_xdr_string(&in, path, sizeof(path));
		pnr_xdr_string(&in, clients, sizeof(clients));
		read_grant(&in, &grant);

		struct pnr_listed *listed = add(ret, path, clients);

		if (listed)
			listed->grant = grant;
	}
	sort_and_thin(ret);
	if (in.bad)
		pnr_drop_listing(ret);
	return !in.bad;
}

void pnr_drop_listing(struct pnr_listing *listing)
{
	PNR_EACH(listed, listing)
		drop_listed(listed);
	free(listing->items);
	*listing = (struct pnr_listing){ 0 };
}

static int against_path(const void *path, const void *listed)
{
	return strcmp(path, ((const struct pnr_listed *)listed)->path);
}

const struct pnr_listed *pnr_listing_find(const struct pnr_listing *listing, const char *path)
{
	if (!listing->count)
		return NULL;
	return bsearch(path, listing->items, listing->count, sizeof(*listing->items), against_path);
}

const struct pnr_listed *pnr_listing_above(const struct pnr_listing *listing, const char *path)
{
	const struct pnr_listed *found = NULL;
	char above[PNR_EXPORT_MAX + 1];

	PNR_COPY(above, path);
	while (!found && above[0] == '/' && above[1])
		found = pnr_listing_find(listing, pnr_path_to_parent(above));
	return found;
}

/* One connection, with one call in flight. */
struct client {
	const struct pnr_mountd_request *request;
	struct rpc_context *rpc;
	bool waiting;
	int result;
	/* A reply lives only as long as libnfs's callback, so it is copied from there. */
	void (*copy)(void *reply, void *target);
	void *target;
};

static void on_reply(struct rpc_context *rpc, int status, void *reply, void *data)
{
	struct client *client = data;

	(void)rpc;
	if (!client->waiting)
		return;
	client->waiting = false;
	client->result = status == RPC_STATUS_SUCCESS ? 0 : -EIO;
	if (client->result == 0 && client->copy)
		client->copy(reply, client->target);
}

/* Waits for the call whose start returned @started. Returns 0, -ETIMEDOUT or -EIO. */
static int await(struct client *client, int started, void (*copy)(void *, void *), void *target)
{
	pnr_deadline deadline = client->request->deadline;

	client->copy = copy;
	client->target = target;
	client->result = -EIO;
	for (client->waiting = started == 0; client->waiting;) {
		struct pollfd watched = { rpc_get_fd(client->rpc), rpc_which_events(client->rpc) };

		if (pnr_expired(deadline)) {
			client->result = -ETIMEDOUT;
			break;
		}
		if (poll(&watched, 1, pnr_time_left(deadline)) > 0 &&
		    rpc_service(client->rpc, watched.revents) < 0)
			break;
	}
	client->waiting = false;
	return client->result;
}

static void pnr_drop_client(struct client *client)
{
	if (client->rpc)
		rpc_destroy_context(client->rpc);
}

static int connect_to(struct client *client, unsigned port)
{
	client->rpc = rpc_init_context();
	if (!client->rpc)
		return -ENOMEM;
	rpc_set_uid(client->rpc, 0);
	rpc_set_gid(client->rpc, 0);
	return await(
		client,
		rpc_connect_async(client->rpc, client->request->address, port, on_reply, client),
		NULL, NULL);
}

static int fail(struct pnr_error *err, int result, const char *address, const char *cause)
{
	return pnr_fail(err, -result, PNR_E_NO_MOUNTD,
			PNR_FMT("cannot ask the MOUNT service of %s", address), cause,
			"NFSv3 needs rpcbind and mountd on the server, reachable over TCP; NFSv4 "
			"needs neither");
}

static int fail_step(struct pnr_error *err, int result, const struct client *client,
		     const char *service, const char *otherwise)
{
	return fail(err, result, client->request->address,
		    PNR_FMT("%s %s", service,
			    result == -ETIMEDOUT ? "did not answer in time" : otherwise));
}

static void copy_port(void *reply, void *target)
{
	*(unsigned *)target = *(uint32_t *)reply;
}

/* A universal address ends in the two bytes of the port: "::1.8.1". */
static void copy_port_of_address(void *reply, void *target)
{
	const char *address = ((struct pmap3_string_result *)reply)->addr;
	char *rest = PNR_FMT("%s", address ? address : "");
	unsigned port = 0, byte;

	for (int shift = 0; shift <= 8; shift += 8) {
		char *dot = strrchr(rest, '.');

		if (!dot || !pnr_parse_number(dot + 1, 0, UINT8_MAX, &byte))
			return;
		port |= byte << shift;
		*dot = '\0';
	}
	*(unsigned *)target = port;
}

static int ask_for_port(struct client *client, unsigned *ret)
{
	struct pmap3_mapping mapping = { MOUNT_PROGRAM, MOUNT_V3, (char[]){ "tcp6" },
					 (char[]){ "" }, (char[]){ "" } };

	if (strchr(client->request->address, ':'))
		return await(client,
			     rpc_pmap3_getaddr_async(client->rpc, &mapping, on_reply, client),
			     copy_port_of_address, ret);
	return await(client,
		     rpc_pmap2_getport_async(client->rpc, MOUNT_PROGRAM, MOUNT_V3, IPPROTO_TCP,
					     on_reply, client),
		     copy_port, ret);
}

static int find_port(const struct pnr_mountd_request *request, unsigned *ret, struct pnr_error *err)
{
	PNR_AUTO(client) struct client client = { request };
	int r = connect_to(&client, RPCBIND_PORT);

	if (r < 0)
		return fail_step(err, r, &client, "rpcbind", "cannot be reached on port 111");
	r = ask_for_port(&client, ret);
	if (r < 0)
		return fail_step(err, r, &client, "rpcbind", "gave no proper reply");
	if (*ret == 0 || *ret > UINT16_MAX)
		return fail(err, -ENOENT, request->address, "rpcbind knows no mountd");
	return 0;
}

/* libnfs aligns the nodes of a list to only four bytes, so each is copied before it is read. */
static void join_clients(const void *next, struct pnr_text *clients)
{
	for (struct groupnode group; next; next = group.gr_next) {
		memcpy(&group, next, sizeof(group));

		const char *client = group.gr_name ? group.gr_name : "";

		if (clients->length + strlen(client) + sizeof(",,...") > PNR_CLIENTS_MAX) {
			pnr_text_join(clients, ",", "...");
			return;
		}
		pnr_text_join(clients, ",", client);
	}
}

static void copy_exports(void *reply, void *target)
{
	const void *next = *(exports *)reply;

	for (struct exportnode node; next; next = node.ex_next) {
		PNR_AUTO(text) struct pnr_text clients = { 0 };

		memcpy(&node, next, sizeof(node));
		join_clients(node.ex_groups, &clients);
		add(target, node.ex_dir ? node.ex_dir : "", pnr_text_string(&clients));
	}
}

static bool takes_plain_credentials(const struct mountres3_ok *granted)
{
	for (unsigned i = 0; i < granted->auth_flavors.auth_flavors_len; i++)
		if ((unsigned)granted->auth_flavors.auth_flavors_val[i] <= AUTH_UNIX)
			return true;
	return granted->auth_flavors.auth_flavors_len == 0;
}

static void copy_grant(void *reply, void *target)
{
	const struct mountres3 *result = reply;
	const struct mountres3_ok *granted = &result->mountres3_u.mountinfo;
	struct pnr_grant *grant = target;

	if (result->fhs_status != MNT3_OK) {
		grant->access = pnr_access_after(result->fhs_status);
	} else if (!granted->fhandle.fhandle3_len || granted->fhandle.fhandle3_len > FHSIZE3) {
		grant->access = PNR_FAULTY;
	} else {
		grant->access = takes_plain_credentials(granted) ? PNR_GRANTED : PNR_KERBEROS;
		grant->handle.length = granted->fhandle.fhandle3_len;
		memcpy(grant->handle.bytes, granted->fhandle.fhandle3_val, grant->handle.length);
	}
}

static int fetch_handle(struct client *client, char *path, struct pnr_grant *grant)
{
	int r = await(client, rpc_mount3_mnt_async(client->rpc, on_reply, path, client), copy_grant,
		      grant);

	if (r < 0 || !grant->handle.length)
		return r;
	return await(client, rpc_mount3_umnt_async(client->rpc, on_reply, path, client), NULL,
		     NULL);
}

static void fetch_all_handles(struct client *client, struct pnr_listing *listing)
{
	/* Early enough for the last handle to be given back. */
	pnr_deadline stop = pnr_deadline_in(pnr_time_left(client->request->deadline) * 9LL / 10);

	PNR_EACH(listed, listing) {
		int r = pnr_expired(stop) ? -ETIMEDOUT
					  : fetch_handle(client, listed->path, &listed->grant);

		if (r < 0) {
			listing->truncations |=
				r == -ETIMEDOUT ? PNR_TRUNCATED_TIME : PNR_TRUNCATED_FAULT;
			return;
		}
	}
}

static int ask(struct pnr_mountd_request request, struct pnr_listing *listing,
	       struct pnr_error *err)
{
	PNR_AUTO(client) struct client client = { &request };
	unsigned port = 0;
	int r = find_port(&request, &port, err);

	if (r < 0)
		return r;
	r = connect_to(&client, port);
	if (r < 0)
		return fail_step(err, r, &client, PNR_FMT("mountd on port %u", port),
				 "cannot be reached");
	if (request.path[0])
		r = fetch_handle(&client, request.path, &listing->asked);
	if (r == 0)
		r = await(&client, rpc_mount3_export_async(client.rpc, on_reply, &client),
			  copy_exports, listing);
	if (r < 0)
		return fail_step(err, r, &client, "mountd", "gave no proper reply");
	listing->answered = true;
	if (request.all_handles)
		fetch_all_handles(&client, listing);
	return 0;
}

static int ask_in_child(const void *input, struct pnr_text *output, struct pnr_error *err)
{
	PNR_AUTO(listing) struct pnr_listing listing = { 0 };

	signal(SIGPIPE, SIG_IGN);

	int r = ask(*(const struct pnr_mountd_request *)input, &listing, err);

	write_listing(&listing, output);
	return r;
}

int pnr_mountd_start(struct pnr_worker *worker, struct pnr_mountd_request request,
		     struct pnr_error *err)
{
	return pnr_worker_start(
		worker, (struct pnr_work){ ask_in_child, &request, .is_confined = true }, err);
}

int pnr_mountd_finish(struct pnr_worker *worker, const char *address, pnr_deadline deadline,
		      struct pnr_listing *ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text output = { 0 };
	int r = pnr_worker_finish(worker, deadline + HANDOVER_MS, &output, err);
	bool readable = pnr_listing_read(pnr_xdr_over(output.data, output.length), ret);

	if (r == -ETIME || r == -ECHILD || (r == 0 && !readable))
		return fail(err, -EBADMSG, address,
			    "its reply is too large or malformed, and could not be decoded");
	return r;
}
