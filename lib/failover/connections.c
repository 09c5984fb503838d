#include "failover/connections.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"
#include "failover/fence.h"

/* A write that waits for a connection's lock can miss its release, so it is made again. */
#define WRITE_MS 1000
/* Behind a fence, the kernel tries again after 3 s. It must be gone by then. */
#define REST_MS 2000
#define NEWER_KERNEL "boot Linux 6.5 or later"

static int refuse(const struct pnr_mount *mount, const char *cause, const char *remedy,
		  struct pnr_error *err)
{
	return pnr_fail(err, ENOTSUP, PNR_E_CANNOT_MOVE,
			PNR_FMT("cannot move the connections of %s", mount->path), cause, remedy);
}

/* The numbers in their names are reused, but sysfs numbers its inodes as it makes them. */
static int by_age(const void *a, const void *b)
{
	const struct pnr_connection *first = a, *second = b;

	return (first->inode > second->inode) - (first->inode < second->inode);
}

/* It reads only the address: on some kernels, more crashes for the connections of callbacks. */
static void read_switch(struct pnr_connections *ret)
{
	PNR_AUTO(paths)
	struct pnr_paths files = pnr_glob(PNR_FMT("%s/xprt-*-rdma/dstaddr", ret->folder));

	ret->count = 0;
	for (size_t i = 0; i < files.count && ret->count < PNR_COUNT(ret->items); i++) {
		struct pnr_connection *connection = &ret->items[ret->count];
		const char *text = PNR_FIRST_LINE(files.items[i]);
		struct in6_addr parsed;
		struct stat status;

		if (stat(files.items[i], &status) < 0)
			continue;
		connection->inode = status.st_ino;
		ret->count +=
			PNR_COPY(connection->file, files.items[i]) &&
			inet_pton(strchr(text, ':') ? AF_INET6 : AF_INET, text, &parsed) == 1 &&
			PNR_COPY(connection->address, text);
	}
	qsort(ret->items, ret->count, sizeof(*ret->items), by_age);
}

static bool serves_rdma(const struct pnr_ctx *ctx)
{
	PNR_AUTO(text) struct pnr_text ports = { 0 };

	pnr_file_read(PNR_PATH(ctx, "/proc/fs/nfsd/portlist"), 1 << 16, &ports);
	return strstr(pnr_text_string(&ports), "rdma");
}

static bool reaches(const struct pnr_connections *connections, const char *address)
{
	PNR_EACH(connection, connections)
		if (pnr_equal(connection->address, address))
			return true;
	return false;
}

/* Before Linux 6.5, nothing leads from a mount to its connections but their address. */
static int search(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
		  struct pnr_connections *ret, struct pnr_error *err)
{
	PNR_AUTO(paths)
	struct pnr_paths folders = PNR_GLOB(ctx, "/sys/kernel/sunrpc/xprt-switches/switch-*");
	struct pnr_connections candidate;
	unsigned matches = 0;

	if (serves_rdma(ctx))
		return refuse(
			mount,
			"this node serves NFS over RDMA too, and its kernel does not tell the "
			"two kinds of connection apart",
			NEWER_KERNEL, err);
	PNR_EACH(folder, &folders) {
		PNR_COPY(candidate.folder, *folder);
		read_switch(&candidate);
		if (reaches(&candidate, mount->address) && !matches++)
			*ret = candidate;
	}
	if (matches > 1)
		return refuse(mount,
			      PNR_FMT("other connections lead to %s too, and this kernel does not "
				      "tell whose they are",
				      mount->address),
			      "mount that address with one NFS version only, or " NEWER_KERNEL,
			      err);
	return 0;
}

static int check_count(const struct pnr_mount *mount, const struct pnr_connections *connections,
		       struct pnr_error *err)
{
	if (connections->count && connections->count == mount->connections)
		return 0;
	return refuse(mount,
		      PNR_FMT("sysfs shows %zu of its %u connections as RDMA", connections->count,
			      mount->connections),
		      NEWER_KERNEL, err);
}

int pnr_connections_read(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
			 struct pnr_connections *ret, struct pnr_error *err)
{
	const char *client = PNR_LPATH(ctx, "/sys/fs/nfs/%u:%u/nfs_client", major(mount->device),
				       minor(mount->device));
	int r = 0;

	ret->count = 0;
	if (access(client, F_OK) == 0) {
		PNR_COPY(ret->folder, PNR_FMT("%s/switch*", client));
		read_switch(ret);
	} else {
		r = search(ctx, mount, ret, err);
	}
	r = r ?: check_count(mount, ret, err);
	if (r < 0)
		ret->count = 0;
	return r;
}

/* True also if the file cannot be read. */
static bool shows(const struct pnr_connection *connection, const char *file, const char *words)
{
	const char *folder = pnr_path_to_parent(PNR_FMT("%s", connection->file));
	PNR_AUTO(text) struct pnr_text text = { 0 };

	return pnr_file_read(PNR_FMT("%s/%s", folder, file), 4096, &text) < 0 ||
	       strstr(pnr_text_string(&text), words);
}

bool pnr_connections_are_down(const struct pnr_connections *connections)
{
	PNR_EACH(connection, connections)
		if (shows(connection, "xprt_state", "CONNECT"))
			return false;
	return true;
}

/*
 * The kernel accepts any text here, and anything but an IPv4 address ruins the mount for good. It
 * also drops the last byte unseen, so the line feed is needed.
 */
static int write_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_move_order *order = data;
	const char *what = PNR_FMT("cannot write %s", order->connection.file);
	PNR_AUTO(close) int fd = open(order->connection.file, O_RDWR | O_CLOEXEC);
	char present[INET6_ADDRSTRLEN] = "";
	struct in_addr target;

	if (fd < 0 || read(fd, present, sizeof(present) - 1) < 0)
		return pnr_fail_errno(err, errno, what);
	if (inet_pton(AF_INET, order->target, &target) != 1)
		return pnr_fail_errno(err, EINVAL, what);
	/* Its name may have gone to another connection since it was listed. */
	if (!pnr_equal(present, PNR_FMT("%s\n", order->connection.address)))
		return 0;

	const char *line = PNR_FMT("%s\n", inet_ntoa(target));

	while (order->awaits_idle && !shows(&order->connection, "xprt_info", "tasks_queuelen=0"))
		pnr_sleep_until(pnr_deadline_in(1));
	return pwrite(fd, line, strlen(line), 0) < 0 ? pnr_fail_errno(err, errno, what) : 0;
}

/* The kernel gives a call to the least busy connection, which breaks unless it is acknowledged. */
static int call_in_child(void *data, struct pnr_error *err)
{
	const struct pnr_move_order *order = data;

	(void)err;
	statfs(order->target, &(struct statfs){ 0 });
	return 0;
}

static int step_writer(struct pnr_move_writer *writer, pnr_task_fn *fn,
		       const struct pnr_move_order *order, struct pnr_error *err)
{
	int r = writer->task.page ? pnr_task_wait(&writer->task, pnr_now(), err) : 0;

	if (r == -ETIME && !pnr_expired(writer->deadline))
		return 0;
	pnr_drop_task(&writer->task);
	if (r < 0 && r != -ETIME)
		return r;
	writer->order = *order;
	writer->deadline = pnr_deadline_in(WRITE_MS);
	return pnr_task_start(&writer->task, fn, &writer->order, sizeof(writer->order), err);
}

static int step_connection(struct pnr_move *move, size_t index, const struct pnr_ctx *ctx,
			   struct pnr_error *err)
{
	struct pnr_move_writer *writer = &move->writers[index];
	struct pnr_move_order order = { move->connections.items[index], move->targets[index],
					move->is_planned && !pnr_expired(move->idle_due) };

	if (move->is_planned && !order.awaits_idle) {
		if (!writer->has_fence)
			writer->fence = pnr_fence_raise(ctx, order.target, NULL);
		writer->has_fence = true;
		move->rest_end = pnr_deadline_in(REST_MS);
	}
	return step_writer(writer, write_in_child, &order, err);
}

int pnr_move_step(struct pnr_move *move, const struct pnr_ctx *ctx, const struct pnr_mount *mount,
		  struct pnr_error *err)
{
	struct pnr_connections *connections = &move->connections;
	bool is_done = true;
	int r;

	if (connections->count) {
		read_switch(connections);
		r = check_count(mount, connections, err);
	} else {
		r = pnr_connections_read(ctx, mount, connections, err);
		move->idle_due = pnr_deadline_in(WRITE_MS);
	}
	for (size_t i = 0; r == 0 && i < connections->count; i++) {
		if (pnr_equal(connections->items[i].address, move->targets[i]))
			continue;
		is_done = false;
		r = step_connection(move, i, ctx, err);
	}
	return r < 0 ? r : is_done && pnr_expired(move->rest_end);
}

void pnr_connections_sever(struct pnr_move *move, const struct pnr_connections *connections,
			   const char *path)
{
	for (size_t i = 0; i < connections->count; i++) {
		const struct pnr_connection *connection = &connections->items[i];
		bool is_ipv6 = strchr(connection->address, ':');

		if (shows(connection, "xprt_state", "CONNECTED"))
			step_writer(&move->writers[i], is_ipv6 ? call_in_child : write_in_child,
				    &(struct pnr_move_order){
					    *connection, is_ipv6 ? path : connection->address },
				    NULL);
	}
}

void pnr_drop_move(struct pnr_move *move)
{
	for (size_t i = 0; i < PNR_COUNT(move->writers); i++) {
		pnr_drop_task(&move->writers[i].task);
		if (move->writers[i].has_fence)
			pnr_drop_close(&move->writers[i].fence);
	}
	if (move->rest_end)
		pnr_fences_sweep(NULL);
	memset(move, 0, sizeof(*move));
}
