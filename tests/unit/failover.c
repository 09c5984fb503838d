/* When the mover moves, what it takes for one server, and which connections it touches. */
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "failover/connections.h"
#include "failover/fence.h"
#include "failover/proof.h"
#include "host/netlink.h"
#include "node/hold.h"
#include "tests/unit/harness.h"

#define NOW 10000000
#define HOUR (3600 * 1000)

enum {
	A,
	B,
	C
};

/* On A, with three paths that have answered for an hour, and were proven a while ago. */
static struct pnr_situation calm(void)
{
	struct pnr_situation situation = { .count = 3,
					   .now = NOW,
					   .proof_due = NOW + 10000,
					   .return_ms = pnr_return_ms(0, 0),
					   .preferred = A,
					   .requested = PNR_NO_PATH,
					   .only_safe = PNR_NO_PATH };

	for (int i = A; i <= C; i++)
		situation.items[i] = (struct pnr_server_path){ .is_allowed = true,
							       .reach = PNR_ANSWERS,
							       .since = NOW - HOUR,
							       .answered_at = NOW - 100,
							       .proven = PNR_PROVEN,
							       .proven_at = NOW - 20000 };
	situation.items[A].connections = 4;
	return situation;
}

static void stop(struct pnr_situation *situation, int path, enum pnr_reach reach, int ago_ms)
{
	situation->items[path].reach = reach;
	situation->items[path].since = situation->items[path].answered_at = NOW - ago_ms;
}

static void run_on(struct pnr_situation *situation, int path)
{
	situation->items[A].connections = 0;
	situation->items[path].connections = 4;
}

#define EXPECT_DECISION(situation, wanted, to, fence)                                              \
	do {                                                                                       \
		struct pnr_decision decision_ = pnr_decide(situation);                             \
		EXPECT_INT(decision_.action, wanted);                                              \
		EXPECT_INT(decision_.target, to);                                                  \
		EXPECT_INT(decision_.fences, fence);                                               \
	} while (0)
#define EXPECT_STAY(situation) EXPECT_DECISION(situation, PNR_STAY, PNR_NO_PATH, false)
#define EXPECT_PROOF(situation) EXPECT_DECISION(situation, PNR_PROVE_ALL, PNR_NO_PATH, false)

TEST(standbys_are_proven_at_intervals)
{
	struct pnr_situation situation = calm();

	EXPECT_STAY(&situation);
	situation.proof_due = NOW;
	EXPECT_PROOF(&situation);
}

TEST(a_path_in_doubt_is_fenced_but_not_left)
{
	struct pnr_situation situation = calm();

	situation.items[A].unacknowledged_since = NOW - 20;
	situation.items[B].unacknowledged_since = NOW - 200;
	EXPECT_STAY(&situation);
	situation.items[A].unacknowledged_since = NOW - 200;
	situation.proof_due = NOW;
	EXPECT_DECISION(&situation, PNR_STAY, PNR_NO_PATH, true);

	/* With nowhere to go, a fence could only delay the path's return. */
	situation.items[B].proven = PNR_PROOF_FAILED;
	stop(&situation, C, PNR_SILENT, 5000);
	EXPECT_STAY(&situation);
}

TEST(doubt_follows_the_round_trip_but_not_one_lost_packet)
{
	struct pnr_situation situation = calm();
	struct pnr_server_path *path = &situation.items[A];

	path->unacknowledged_since = NOW - 170;
	EXPECT_INT(pnr_contact(&situation), PNR_IN_DOUBT);
	for (int i = 0; i < 5; i++) {
		path->round_trip_ms = pnr_round_trip_ms(path->round_trip_ms, 150);
		EXPECT_INT(pnr_contact(&situation), PNR_IN_CONTACT);
	}
	path->round_trip_ms = pnr_round_trip_ms(0, 540);
	path->unacknowledged_since = NOW - 300;
	EXPECT_INT(pnr_contact(&situation), PNR_IN_DOUBT);
}

TEST(only_a_path_that_has_answered_and_carries_nothing_is_cut_off)
{
	struct pnr_situation situation = calm();

	stop(&situation, B, PNR_SILENT, 9000);
	stop(&situation, A, PNR_SLOW, 9000);
	EXPECT_INT(pnr_contact(&situation), PNR_IN_CONTACT);
	stop(&situation, A, PNR_SILENT, 9000);
	EXPECT_INT(pnr_contact(&situation), PNR_NO_NEWS);
	situation.items[A].has_answered = true;
	EXPECT_INT(pnr_contact(&situation), PNR_CUT_OFF);
	situation.refuted_at = NOW - 2000;
	EXPECT_INT(pnr_contact(&situation), PNR_IN_CONTACT);
	situation.refuted_at = NOW - 6000;
	EXPECT_INT(pnr_contact(&situation), PNR_CUT_OFF);
	stop(&situation, A, PNR_REACH_UNKNOWN, 9000);
	EXPECT_INT(pnr_contact(&situation), PNR_NO_NEWS);
}

TEST(a_silent_path_is_fenced_and_left_only_after_a_fresh_proof)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 1400);
	EXPECT_DECISION(&situation, PNR_PROVE_BLIND, B, true);
	situation.items[B].proven_at = NOW;
	EXPECT_DECISION(&situation, PNR_MOVE, B, true);
	EXPECT_INT(pnr_decide(&situation).reason, PNR_FOR_FAILURE);
}

TEST(a_refused_standby_is_passed_over_and_later_tried_without_a_fence)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 1400);
	situation.items[B].proven = PNR_PROOF_FAILED;
	EXPECT_DECISION(&situation, PNR_PROVE_BLIND, C, true);
	situation.items[C].is_allowed = false;
	EXPECT_DECISION(&situation, PNR_PROVE_BLIND, B, false);
	situation.items[B].proven_at = NOW;
	EXPECT_STAY(&situation);
}

TEST(a_server_that_is_slow_or_gone_is_not_left)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SLOW, 60000);
	EXPECT_STAY(&situation);
	stop(&situation, A, PNR_REACH_UNKNOWN, 60000);
	EXPECT_STAY(&situation);

	/* The others have yet to notice that they are silent too. */
	stop(&situation, A, PNR_SILENT, 1400);
	situation.items[B].answered_at = situation.items[C].answered_at = NOW - 1200;
	EXPECT_STAY(&situation);
	stop(&situation, B, PNR_SILENT, 1400);
	stop(&situation, C, PNR_SLOW, 1400);
	EXPECT_STAY(&situation);
}

TEST(a_path_that_carries_the_kernels_replies_is_not_left)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 5000);
	situation.heard_at = NOW - 100;
	EXPECT_STAY(&situation);
}

TEST(after_an_outage_of_all_paths_the_one_in_use_gets_time_to_return)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 60000);
	stop(&situation, B, PNR_SILENT, 60000);
	situation.items[C].since = NOW - 2000;
	EXPECT_STAY(&situation);
	situation.items[C].since = NOW - 7000;
	EXPECT_DECISION(&situation, PNR_PROVE_BLIND, C, true);
}

TEST(an_interrupted_move_is_finished)
{
	struct pnr_situation situation = calm();

	situation.items[C].connections = 1;
	situation.items[A].proven_at = situation.items[C].proven_at = NOW;
	EXPECT_DECISION(&situation, PNR_MOVE, A, false);
	EXPECT_INT(pnr_decide(&situation).reason, PNR_TO_FINISH);

	/* Replies come through the connection that has moved. */
	stop(&situation, A, PNR_SILENT, 5000);
	situation.heard_at = NOW;
	EXPECT_DECISION(&situation, PNR_MOVE, C, true);
}

TEST(the_return_waits_for_minutes_of_health_and_never_undoes_a_request)
{
	struct pnr_situation situation = calm();

	run_on(&situation, B);
	situation.items[A].since = NOW - 179000;
	EXPECT_STAY(&situation);
	situation.items[A].since = NOW - 181000;
	EXPECT_PROOF(&situation);
	situation.items[A].proven_at = NOW;
	EXPECT_DECISION(&situation, PNR_MOVE, A, false);
	situation.moved_at = NOW - 1000;
	EXPECT_STAY(&situation);
	situation.moved_at = 0;
	situation.is_pinned = true;
	EXPECT_STAY(&situation);
	situation.is_pinned = false;
	situation.items[A].proven = PNR_PROOF_FAILED;
	EXPECT_STAY(&situation);
}

TEST(a_flapping_path_is_trusted_later_each_time)
{
	int64_t wait = pnr_return_ms(0, NOW);

	EXPECT_INT(wait, 180000);
	EXPECT_INT(wait = pnr_return_ms(wait, wait + 1000), 360000);
	for (int i = 0; i < 10; i++)
		wait = pnr_return_ms(wait, wait + 1000);
	EXPECT_INT(wait, HOUR);
	EXPECT_INT(pnr_return_ms(wait, 3 * HOUR), 180000);
}

TEST(delegations_bring_even_a_pinned_mount_back_at_once)
{
	struct pnr_situation situation = calm();

	run_on(&situation, B);
	situation.is_pinned = true;
	situation.only_safe = A;
	situation.items[A].since = situation.items[A].proven_at = NOW - 500;
	EXPECT_DECISION(&situation, PNR_MOVE, A, false);
	EXPECT_INT(pnr_decide(&situation).reason, PNR_FOR_DELEGATIONS);
}

TEST(a_request_needs_a_proof_too_and_chooses_the_target)
{
	struct pnr_situation situation = calm();

	situation.requested = C;
	EXPECT_PROOF(&situation);
	situation.items[C].proven_at = NOW;
	EXPECT_DECISION(&situation, PNR_MOVE, C, false);
	stop(&situation, A, PNR_SILENT, 1400);
	EXPECT_DECISION(&situation, PNR_MOVE, C, true);
}

/* The code of the refusal, or "". */
static const char *compare(const struct pnr_evidence *known, const struct pnr_evidence *shown,
			   bool accepts_restart)
{
	static struct pnr_group_mount mount = { .export = "/vm" };
	static const struct pnr_storage storage = { "fast" };
	static struct pnr_error err;
	const struct pnr_group group = { .storage = &storage, .items = &mount, .count = 1 };

	return pnr_evidence_compare(&group, known, shown, &(struct pnr_endpoint){ "198.51.100.1" },
				    accepts_restart, &err) < 0
		       ? err.code
		       : "";
}

#define EXPECT_CHANGED(field, value, code, code_after_restart)                                     \
	do {                                                                                       \
		struct pnr_evidence shown_ = known;                                                \
		shown_.field = value;                                                              \
		EXPECT_STR(compare(&known, &shown_, false), code);                                 \
		EXPECT_STR(compare(&known, &shown_, true), code_after_restart);                    \
	} while (0)

TEST(only_the_same_running_server_with_the_same_rights_passes)
{
	struct pnr_evidence known = { 1, 2, { { 3, { PNR_WRITABLE, 4, PNR_NFS_OK, 5, 6 } } }, 1 };

	EXPECT_STR(compare(&known, &known, false), "");
	EXPECT_CHANGED(items[0].shown.verifier, 9, "other-server", "");
	EXPECT_CHANGED(owner, 9, "other-server", "other-server");
	EXPECT_CHANGED(minor_owner, 9, "other-server", "other-server");
	EXPECT_CHANGED(items[0].shown.folder, 9, "other-server", "other-server");
	EXPECT_CHANGED(items[0].shown.file, 9, "other-server", "other-server");
	EXPECT_CHANGED(items[0].shown.write_status, PNR_NFS_NOENT, "other-server", "other-server");
	EXPECT_CHANGED(items[0].shown.access, PNR_MISSING, "export-closed", "export-closed");
	EXPECT_CHANGED(items[0].shown.access, PNR_READ_ONLY, "export-closed", "export-closed");
	EXPECT_CHANGED(items[0].name, 9, "not-proven", "not-proven");
	/* Root is squashed, and the directory is open to all. */
	EXPECT_CHANGED(items[0].shown, ((struct pnr_export_evidence){ PNR_WRITABLE, 4, 13 }),
		       "export-closed", "export-closed");

	known.items[0].shown = (struct pnr_export_evidence){ PNR_READ_ONLY, 4 };
	EXPECT_STR(compare(&known, &known, true), "cannot-move");
}

#define SWITCHES "sys/kernel/sunrpc/xprt-switches/"

static const char *content(const char *path)
{
	static struct pnr_text text;

	EXPECT_INT(pnr_file_read(path, 100, &text), 0);
	return text.data;
}

static int finish_move(struct pnr_move *move, const struct pnr_ctx *ctx,
		       const struct pnr_mount *mount)
{
	int r;

	while ((r = pnr_move_step(move, ctx, mount, NULL)) == 0)
		pnr_sleep_until(pnr_deadline_in(10));
	return r;
}

TEST(a_move_writes_a_whole_line_to_the_connections_of_its_own_mount_alone)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(move) struct pnr_move move = { "198.51.100.11" };
	struct pnr_mount mount = { .device = makedev(0, 41),
				   .address = "192.0.2.1",
				   .connections = 2 };

	test_write("sys/fs/nfs/0:41/nfs_client/switch/xprt-7-rdma/dstaddr", "192.0.2.1\n");
	test_write("sys/fs/nfs/0:41/nfs_client/switch/xprt-3-rdma/dstaddr", "192.0.2.1\n");
	test_write(SWITCHES "switch-1/xprt-1-rdma/dstaddr", "192.0.2.1\n");
	EXPECT_INT(finish_move(&move, ctx, &mount), 1);
	EXPECT_STR(content("sys/fs/nfs/0:41/nfs_client/switch/xprt-3-rdma/dstaddr"),
		   "198.51.100.11\n");
	EXPECT_STR(content(SWITCHES "switch-1/xprt-1-rdma/dstaddr"), "192.0.2.1\n");

	pnr_drop_move(&move);
	PNR_COPY(move.target, "nas");
	EXPECT_INT(finish_move(&move, ctx, &mount), -EINVAL);
	EXPECT_STR(content("sys/fs/nfs/0:41/nfs_client/switch/xprt-7-rdma/dstaddr"),
		   "198.51.100.11\n");
}

TEST(an_older_kernel_must_leave_no_doubt_about_the_connections)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_mount mount = { .path = PNR_FMT("/mnt"),
				   .address = "192.0.2.1",
				   .connections = 1 };
	struct pnr_connections found;
	struct pnr_error err;

	test_write(SWITCHES "switch-0/xprt-0-tcp/dstaddr", "192.0.2.1\n");
	test_write(SWITCHES "switch-1/xprt-1-rdma/dstaddr", "192.0.2.10\n");
	EXPECT_INT(pnr_connections_read(ctx, &mount, &found, &err), -ENOTSUP);
	test_write(SWITCHES "switch-2/xprt-2-rdma/dstaddr", "192.0.2.1\n");
	EXPECT_INT(pnr_connections_read(ctx, &mount, &found, &err), 0);
	EXPECT_CONTAINS(found.items[0].file, "xprt-2-rdma");

	test_write("proc/fs/nfsd/portlist", "rdma 20049\ntcp 2049\n");
	EXPECT_INT(pnr_connections_read(ctx, &mount, &found, &err), -ENOTSUP);
	test_write("proc/fs/nfsd/portlist", "tcp 2049\n");
	test_write(SWITCHES "switch-3/xprt-3-rdma/dstaddr", "192.0.2.1\n");
	EXPECT_INT(pnr_connections_read(ctx, &mount, &found, &err), -ENOTSUP);
	EXPECT_CONTAINS(err.cause, "other connections");
}

TEST(a_move_on_an_older_kernel_keeps_sight_of_its_connections)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(move) struct pnr_move move = { "198.51.100.1" };
	struct pnr_mount mount = { .path = PNR_FMT("/mnt"),
				   .address = "192.0.2.1",
				   .connections = 1 };

	test_write(SWITCHES "switch-1/xprt-1-rdma/dstaddr", "192.0.2.1\n");
	EXPECT_INT(finish_move(&move, ctx, &mount), 1);
	EXPECT_STR(content(SWITCHES "switch-1/xprt-1-rdma/dstaddr"), "198.51.100.1\n");
}

static void pretend_to_mount(const char *const paths[], const char *const mounted[])
{
	PNR_AUTO(text) struct pnr_text info = { 0 }, stats = { 0 }, volumes = { 0 };

	for (int i = 0; paths[i]; i++) {
		pnr_text_printf(&info,
				"%d 1 0:%d / %s rw - nfs4 192.0.2.1:/e%d rw,vers=4.2,port=20049,"
				"addr=198.51.100.1\n",
				50 + i, 50 + i, paths[i], i);
		pnr_text_printf(&stats,
				"device x mounted on %s with fstype nfs4\n\txprt:\trdma 0\n",
				paths[i]);
		pnr_text_printf(&volumes, "v4 %s 4e51 0:%d 1:0 no\n", mounted[i], 50 + i);
	}
	test_write("proc/self/mountinfo", info.data);
	test_write("proc/self/mountstats", stats.data);
	test_write("proc/fs/nfsfs/volumes", volumes.data);
}

/* The cause for which the group of /mnt/a may not go to @address, or "". */
static const char *objection(const struct pnr_ctx *ctx, const char *address)
{
	PNR_AUTO(group) struct pnr_group group = { 0 };
	static struct pnr_error err;

	EXPECT_INT(pnr_group_read(ctx, "/mnt/a", NULL, &group, &err), 0);
	EXPECT_STR(group.mounted_address, "192.0.2.1");
	return pnr_group_allows(&group, address, &err) < 0 ? err.cause : "";
}

TEST(every_mount_on_the_connections_has_a_say)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	const char *const one_client[] = { "c0000201", "c0000201" };

	test_write("etc/fstab", "192.0.2.1:/e0 /mnt/a nfs rdma,x-pve-nfs-rdma.id=aa,"
				"x-pve-nfs-rdma.standby=198.51.100.1+203.0.113.1\n"
				"192.0.2.1:/e1 /mnt/b nfs rdma,x-pve-nfs-rdma.id=bb,"
				"x-pve-nfs-rdma.standby=198.51.100.1\n");
	pretend_to_mount((const char *[]){ "/mnt/a", "/mnt/b", NULL }, one_client);
	EXPECT_STR(objection(ctx, "198.51.100.1"), "");
	EXPECT_CONTAINS(objection(ctx, "203.0.113.1"), "the storage 'bb'");
	pretend_to_mount((const char *[]){ "/mnt/a", "/srv", NULL }, one_client);
	EXPECT_CONTAINS(objection(ctx, "192.0.2.1"), "/srv shares the connections");
	/* That one was mounted where ours has moved to, and so has connections of its own. */
	pretend_to_mount((const char *[]){ "/mnt/a", "/srv", NULL },
			 (const char *[]){ "c0000201", "c6336401" });
	EXPECT_STR(objection(ctx, "192.0.2.1"), "");
}

static void count_rule(const struct pnr_routing_entry *rule, void *count)
{
	*(int *)count += rule->head->rtm_dst_len > 0;
}

static int rules_after_sweep(void)
{
	int count = 0;

	EXPECT_INT(pnr_fences_sweep(NULL), 0);
	EXPECT_INT(pnr_routing_each(RTM_GETRULE, AF_UNSPEC, count_rule, &count), 0);
	return count;
}

TEST(a_fence_lasts_while_a_process_or_a_hold_wants_it)
{
	struct pnr_held_mount held = { "fast" };
	struct pnr_hold hold = { PNR_HOLDING, .fenced = "192.0.2.1", .mounts = { &held, 1 } };
	const struct pnr_ctx node = { 0 };

	/* A fence needs rules and a /run of the test's own, which only root can have. */
	if (unshare(CLONE_NEWNET | CLONE_NEWNS) < 0)
		return;
	EXPECT_INT(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	EXPECT_INT(mount("tmpfs", "/run", "tmpfs", 0, NULL), 0);

	int fence = pnr_fence_raise(&node, "192.0.2.1", NULL);

	EXPECT(fence >= 0);
	EXPECT_INT(rules_after_sweep(), 5);
	EXPECT_INT(pnr_hold_save(&node, &hold), 0);
	pnr_drop_close(&fence);
	EXPECT_INT(rules_after_sweep(), 5);
	hold.phase = PNR_NO_HOLD;
	EXPECT_INT(pnr_hold_save(&node, &hold), 0);
	EXPECT_INT(rules_after_sweep(), 0);

	PNR_AUTO(close) int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	EXPECT_INT(
		ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }),
		0);
	fence = pnr_fence_raise(&node, "::1", NULL);
	EXPECT_INT(rules_after_sweep(), 6);
	pnr_drop_close(&fence);
	EXPECT_INT(rules_after_sweep(), 0);
}
