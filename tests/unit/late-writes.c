/* Whose writes are held back after an outage, and how the node finds that out. */
#include "failover/late-writes.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "base/array.h"
#include "base/file.h"
#include "failover/review.h"
#include "tests/unit/harness.h"

#define HERE(when) (&(struct pnr_whereabouts){ 100, "pve1", true, true, when })
#define AWAY (&(struct pnr_whereabouts){ 100, "pve2", false, true, 9 })
#define NOWHERE (&(struct pnr_whereabouts){ 100, .is_certain = true })
#define WITHOUT_QUORUM (&(struct pnr_whereabouts){ 100, "pve1", true, false, 1 })
#define DEVICE makedev(0, 41)

/* It was seen to run on this node, and its superblock has writes. */
static struct pnr_writer writer_at_home(void)
{
	struct pnr_writer writer = { .user.vmid = 100, .may_write = true };

	pnr_writer_note(&writer, HERE(1), false);
	writer.stay = PNR_STAY_UNASKED;
	return writer;
}

static enum pnr_write_verdict verdict(struct pnr_writer *writer)
{
	return pnr_writes_judge(
		&(struct pnr_hold){ .writers = { writer, 1 }, .has_writers_listed = true });
}

static enum pnr_write_verdict after(struct pnr_writer *writer, const struct pnr_whereabouts *seen)
{
	pnr_writer_note(writer, seen, false);
	return verdict(writer);
}

TEST(writers_that_live_go_on_without_etc_pve)
{
	struct pnr_writer writer = { .may_write = true };

	EXPECT_INT(pnr_writes_judge(&(struct pnr_hold){ 0 }), PNR_UNDECIDED);
	EXPECT_INT(verdict(&writer), PNR_SEND);
	EXPECT_INT(after(&writer, NULL), PNR_SEND);
}

TEST(a_guest_that_stopped_must_be_shown_to_have_stayed)
{
	struct pnr_writer writer = writer_at_home();

	EXPECT_INT(after(&writer, HERE(2)), PNR_SEND);
	writer.has_ended = true;
	writer.stay = PNR_STAY_UNASKED;
	EXPECT_INT(verdict(&writer), PNR_UNDECIDED);
	EXPECT_INT(after(&writer, NULL), PNR_HOLD_BACK);
	writer.stay = PNR_STAY_UNASKED;
	EXPECT_INT(verdict(&writer), PNR_HOLD_BACK);
	EXPECT_INT(after(&writer, HERE(2)), PNR_SEND);
	EXPECT(!writer.is_suspect);

	writer = writer_at_home();
	writer.has_ended = true;
	EXPECT_INT(after(&writer, WITHOUT_QUORUM), PNR_HOLD_BACK);
	EXPECT_INT(after(&writer, NOWHERE), PNR_HOLD_BACK);
	/* It has been away and back between two looks. */
	EXPECT_INT(after(&writer, HERE(3)), PNR_HOLD_BACK);
	EXPECT(writer.is_suspect);
}

TEST(a_guest_that_left_is_held_back_alive_or_dead_and_after_its_return)
{
	for (int has_ended = 0; has_ended < 2; has_ended++) {
		struct pnr_writer writer = writer_at_home();

		writer.has_ended = has_ended;
		EXPECT_INT(after(&writer, AWAY), PNR_HOLD_BACK);
		EXPECT_INT(after(&writer, HERE(1)), PNR_HOLD_BACK);
		EXPECT_STR(writer.left_for, "pve2");
		writer.may_write = false;
		EXPECT_INT(verdict(&writer), PNR_SEND);
		writer.may_write = writer.is_released = true;
		EXPECT_INT(verdict(&writer), PNR_SEND);
	}
}

TEST(a_guest_that_migrates_in_has_not_left)
{
	struct pnr_writer writer = { .may_write = true };

	EXPECT_INT(after(&writer, AWAY), PNR_SEND);
	writer.has_ended = true;
	EXPECT_INT(after(&writer, AWAY), PNR_HOLD_BACK);
}

TEST(a_first_look_after_the_end_counts_only_at_the_start_of_an_outage)
{
	struct pnr_writer writer = { .has_ended = true, .may_write = true };

	EXPECT_INT(after(&writer, HERE(1)), PNR_HOLD_BACK);
	pnr_writer_note(&writer, HERE(1), true);
	EXPECT_INT(verdict(&writer), PNR_SEND);
}

TEST(a_file_of_no_guest_holds_nothing_back)
{
	struct pnr_writer writer = { .may_write = true };

	pnr_writer_note(&writer, NOWHERE, false);
	writer.has_ended = true;
	EXPECT_INT(after(&writer, NOWHERE), PNR_SEND);
}

TEST(one_suspect_holds_back_all)
{
	struct pnr_writer writers[] = { writer_at_home(), writer_at_home(), writer_at_home() };

	pnr_writer_note(&writers[1], AWAY, false);
	writers[2].has_ended = true;
	EXPECT_INT(pnr_writes_judge(&(struct pnr_hold){ .writers = { writers, 3 },
							.has_writers_listed = true }),
		   PNR_HOLD_BACK);
	EXPECT(!writers[0].is_suspect && writers[1].is_suspect && !writers[2].is_suspect);
}

#define TASKS "sys/kernel/debug/sunrpc/rpc_clnt/1a/tasks"
#define TASK(number, call)                                                                         \
#number " 4281   -107 0x1a 0x5c3e01 2875 nfs_pgio_common_ops [nfs] nfsv4 " call            \
		" a:call_connect [sunrpc] q:delayq\n"
#define PAGES "sys/kernel/debug/bdi/0:41/stats"
#define DIRTY(files) "BdiWriteback: 32 kB\nb_dirty:   " #files "\nb_io:   0\nb_more_io:   0\n"

static struct pnr_superblock pretend_superblock(const struct pnr_ctx *ctx)
{
	test_write("sys/class/bdi/0:41/uevent", "");
	test_write("sys/fs/nfs/0:41/shutdown", "0\n");
	EXPECT_INT(
		symlink("../../../kernel/sunrpc/rpc-clients/clnt-26", "sys/fs/nfs/0:41/nfs_client"),
		0);
	return pnr_superblock_of(ctx, DEVICE);
}

TEST(a_superblock_may_write_unless_the_kernel_shows_that_it_cannot)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(text) struct pnr_text reads = { 0 };
	struct pnr_superblock superblock = pretend_superblock(ctx);
	struct pnr_requests before = { 0 }, later = { 0 };

	EXPECT(pnr_superblock_may_write(ctx, &superblock));
	test_write(PAGES, DIRTY(0));
	EXPECT(pnr_superblock_may_write(ctx, &superblock));
	test_write(TASKS, TASK(7, "GETATTR"));
	test_write("sys/kernel/debug/sunrpc/rpc_clnt/26/tasks", TASK(8, "WRITE"));
	EXPECT(!pnr_superblock_may_write(ctx, &superblock));
	test_write(PAGES, DIRTY(1));
	EXPECT(pnr_superblock_may_write(ctx, &superblock));
	test_write(PAGES, DIRTY(0));
	for (int i = 0; i < 30; i++)
		pnr_text_printf(&reads, "%s", TASK(7, "READ"));
	test_write(TASKS, reads.data);
	EXPECT(pnr_superblock_may_write(ctx, &superblock));

	test_write(TASKS, TASK(7, "GETATTR") TASK(65535, "DEALLOCATE"));
	EXPECT(pnr_superblock_may_write(ctx, &superblock));
	pnr_superblock_list_writes(ctx, &superblock, &before);
	EXPECT(pnr_requests_intersect(&before, &before));
	test_write(TASKS, TASK(7, "GETATTR") TASK(9, "WRITE"));
	pnr_superblock_list_writes(ctx, &superblock, &later);
	EXPECT(!pnr_requests_intersect(&before, &later));

	superblock.instance++;
	EXPECT(!pnr_superblock_may_write(ctx, &superblock));
}

static pid_t start_holder(const char *file, int flags)
{
	PNR_AUTO(close) int fd = open(file, flags | O_CLOEXEC);
	pid_t pid = fork();

	if (pid == 0) {
		sleep(60);
		_exit(0);
	}
	return pid;
}

TEST(a_process_counts_for_the_guest_whose_disk_it_has_open_until_it_is_killed)
{
	static const char *const files[] = { "share/images/100/disk.raw",
					     "share/a/101/vm-101-b.raw", "share/photos/2024/a.jpg",
					     "other/images/102/disk.raw" };
	PNR_AUTO(disk_users) struct pnr_disk_users users = { 0 };
	PNR_AUTO(free) char *folder = getcwd(NULL, 0);
	struct pnr_mount mount = { .device = DEVICE, .path = PNR_FMT("%s/share", folder) };
	const struct pnr_ctx node = { 0 };
	pid_t pids[PNR_COUNT(files)];
	unsigned seen = 0;

	for (size_t i = 0; i < PNR_COUNT(files); i++) {
		test_write(files[i], "");
		pids[i] = start_holder(files[i], i == 1 ? O_RDONLY : O_RDWR);
	}
	EXPECT_INT(pnr_disk_users_find(&node, &(struct pnr_mounts){ &mount, 1 }, &users), 0);
	kill(pids[2], SIGKILL);
	kill(pids[3], SIGKILL);
	EXPECT_INT(users.count, 2);
	PNR_EACH(user, &users) {
		struct pnr_disk_user successor = *user;

		seen += user->vmid;
		successor.instance++;
		EXPECT_INT(user->writes, user->vmid == 100);
		EXPECT(!pnr_disk_user_runs(&node, &successor));
		EXPECT_INT(pnr_disk_user_end(&node, &successor), 0);
		EXPECT(pnr_disk_user_runs(&node, user));
		EXPECT_INT(pnr_disk_user_end(&node, user), 0);
		waitid(P_PID, user->number, &(siginfo_t){ 0 }, WEXITED | WNOWAIT);
		EXPECT(!pnr_disk_user_runs(&node, user));
	}
	EXPECT_INT(seen, 100 + 101);
}

TEST(a_container_counts_through_its_bind_mount)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(disk_users) struct pnr_disk_users users = { 0 };
	struct pnr_mount mount = { .device = DEVICE, .path = PNR_FMT("/mnt/pve/fast") };

	for (unsigned vmid = 200; vmid < 202; vmid++) {
		test_write(PNR_FMT("sys/fs/cgroup/lxc/%u/cgroup.events", vmid), "populated 1\n");
		test_write(PNR_FMT("sys/fs/cgroup/lxc/%u/ns/cgroup.procs", vmid),
			   PNR_FMT("%u\n", vmid));
		test_write(PNR_FMT("proc/%u/mountinfo", vmid),
			   PNR_FMT("50 1 0:%u /data /srv rw - nfs4 nas:/vm rw\n", vmid - 200 + 41));
	}
	EXPECT_INT(pnr_disk_users_find(ctx, &(struct pnr_mounts){ &mount, 1 }, &users), 0);
	EXPECT_INT(users.count, 1);
	EXPECT(users.items[0].vmid == 200 && users.items[0].writes);
	EXPECT(pnr_disk_user_runs(ctx, &users.items[0]));
	test_write("sys/fs/cgroup/lxc/200/cgroup.events", "populated 0\n");
	EXPECT(!pnr_disk_user_runs(ctx, &users.items[0]));
}

TEST(running_guests_are_found_whatever_they_use)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(disk_users) struct pnr_disk_users guests = { 0 };

	test_write("sys/fs/cgroup/lxc/200/cgroup.events", "populated 1\n");
	test_write("sys/fs/cgroup/lxc/201/cgroup.events", "populated 0\n");
	test_write("run/qemu-server/100.pid", "7\n");
	test_write("run/qemu-server/101.pid", "8\n");
	test_write("proc/7/stat", PNR_FMT("7 (kvm) S 1%*s\n", 50, ""));
	EXPECT_INT(pnr_guests_find_running(ctx, &guests), 0);
	EXPECT_INT(guests.count, 2);
	EXPECT_INT(guests.items[0].vmid + guests.items[1].vmid, 100 + 200);
	PNR_EACH(guest, &guests)
		EXPECT(pnr_disk_user_runs(ctx, guest));
}

static const char *takeover(const struct pnr_ctx *ctx, const struct pnr_hold *hold)
{
	EXPECT_INT(pnr_hold_save(ctx, hold), 0);
	return pnr_takeover_of(ctx, "fast").answer;
}

TEST(a_takeover_is_safe_only_behind_a_sealed_fence_on_a_kernel_that_can_discard)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_held_mount mount = { "fast", "/mnt/pve/fast", pretend_superblock(ctx) };
	struct pnr_writer writer = writer_at_home();
	struct pnr_hold hold = { .mounts = { &mount, 1 }, .writers = { &writer, 1 } };

	EXPECT_STR(takeover(ctx, &hold), "reset");
	hold.phase = PNR_HOLDING;
	hold.has_writers_listed = true;
	hold.began = pnr_now() - 200000;
	EXPECT_STR(takeover(ctx, &hold), "reset");
	hold.began = pnr_now();
	EXPECT_STR(takeover(ctx, &hold), "not-yet");
	hold.is_sealed = true;
	EXPECT_STR(takeover(ctx, &hold), "safe");
	PNR_COPY(hold.weakness, "it cannot be fenced");
	EXPECT_STR(takeover(ctx, &hold), "reset");
	hold.weakness[0] = '\0';

	/* Started again now, the guest could be overtaken by its own writes. */
	hold.phase = PNR_SENDING;
	writer.has_ended = true;
	EXPECT_STR(takeover(ctx, &hold), "not-yet");
	EXPECT_INT(pnr_hold_health(ctx, "fast").fault, PNR_FAULT_SENDING);

	hold.phase = PNR_HOLDING;
	writer.is_suspect = true;
	EXPECT_INT(unlink("sys/fs/nfs/0:41/shutdown"), 0);
	EXPECT_STR(takeover(ctx, &hold), "reset");

	struct pnr_health health = pnr_hold_health(ctx, "fast");

	EXPECT_CONTAINS(health.cause, "VM 100 has stopped");
	EXPECT_CONTAINS(health.remedy, "reset this node");
	EXPECT_STR(health.command, "");
}

TEST(etc_pve_shows_a_guest_that_moves)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_whereabouts guests[] = { { 100 }, { 101 }, { 102 } };

	test_write("etc/hostname", "pve1\n");
	test_write("etc/pve/nodes/pve1/qemu-server/100.conf", "");
	test_write("etc/pve/nodes/pve2/lxc/101.conf", "");
	EXPECT_INT(pnr_whereabouts_read(ctx, guests, 3, NULL), 0);
	EXPECT(guests[0].is_here && guests[0].is_certain && guests[0].stamp);
	EXPECT_STR(guests[1].node, "pve2");
	EXPECT(!guests[1].is_here && !guests[2].node[0] && !guests[2].stamp);
}
