/* When the mover moves, what it takes for one server, and which connections it touches. */
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sysmacros.h>

#include "base/array.h"
#include "base/file.h"
#include "failover/connections.h"
#include "failover/fence.h"
#include "failover/proof.h"
#include "host/route.h"
#include "node/hold.h"
#include "tests/unit/harness.h"

#define NOW 10000000
#define HOUR (3600 * 1000)

enum {
	A,
	B,
	C
};

static void put(struct pnr_situation *situation, const char *places)
{
	situation->places.count = strlen(places);
	for (int i = A; i <= C; i++)
		situation->items[i].connections = 0;
	for (size_t i = 0; places[i]; i++) {
		situation->places.items[i] = places[i] - 'A';
		situation->items[places[i] - 'A'].connections++;
	}
}

/* On A, with three paths that have answered for an hour, and were proven a while ago. */
static struct pnr_situation calm(void)
{
	struct pnr_situation situation = { .count = 3,
					   .now = NOW,
					   .proof_due = NOW + 10000,
					   .preferred = A,
					   .requested = PNR_NO_PATH,
					   .pinned = PNR_NO_PATH };

	for (int i = A; i <= C; i++)
		situation.items[i] = (struct pnr_server_path){ .is_allowed = true,
							       .reach = PNR_ANSWERS,
							       .since = NOW - HOUR,
							       .answered_at = NOW - 100,
							       .proven = PNR_PROVEN,
							       .proven_at = NOW - 20000 };
	put(&situation, "AAAA");
	return situation;
}

static void stop(struct pnr_situation *situation, int path, enum pnr_reach reach, int ago_ms)
{
	situation->items[path].reach = reach;
	situation->items[path].since = situation->items[path].answered_at = NOW - ago_ms;
}

static void prove_all(struct pnr_situation *situation)
{
	PNR_EACH(path, situation) {
		path->proven_at = NOW;
		if (path->reach == PNR_ANSWERS)
			path->answered_at = NOW;
	}
}

/* "stay", "wait", "prove", "prove B" for a blind proof, or the places after a move. */
static const char *decided(const struct pnr_situation *situation)
{
	static char text[PNR_NCONNECT_MAX + 1];
	struct pnr_decision decision = pnr_decide(situation);

	if (decision.action == PNR_PROVE_BLIND)
		return pnr_format(text, sizeof(text), "prove %c", 'A' + decision.target);
	if (decision.action == PNR_AWAIT_ANSWER)
		return "wait";
	if (decision.action != PNR_MOVE)
		return decision.action == PNR_STAY ? "stay" : "prove";
	for (size_t i = 0; i < decision.places.count; i++)
		text[i] = (char)('A' + decision.places.items[i]);
	text[decision.places.count] = '\0';
	return text;
}

#define EXPECT_NEXT(wanted) EXPECT_STR(decided(&situation), wanted)

TEST(standbys_are_proven_at_intervals)
{
	struct pnr_situation situation = calm();

	EXPECT_NEXT("stay");
	situation.proof_due = NOW;
	EXPECT_NEXT("prove");
}

TEST(a_path_in_doubt_is_left_once_a_standby_has_outlived_it)
{
	struct pnr_situation situation = calm();

	situation.items[A].unacknowledged_since = NOW - 20;
	EXPECT_NEXT("stay");
	situation.items[A].unacknowledged_since = NOW - 200;
	EXPECT_NEXT("prove B");
	situation.items[B].proven_at = NOW;
	EXPECT_NEXT("stay");
	situation.items[A].unacknowledged_since = NOW - 300;
	EXPECT_NEXT("BBBB");

	/* The whole server may have stood still since that proof. */
	situation.items[B].proven_at = NOW - 250;
	EXPECT_NEXT("prove B");
	situation.items[B].proven_at = NOW;
	situation.items[A].heard_at = NOW - 10;
	EXPECT_NEXT("stay");

	situation.items[A].heard_at = 0;
	situation.items[B].proven = situation.items[C].proven = PNR_REFUTED;
	EXPECT_NEXT("stay");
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
	situation.items[A].overheard_at = NOW - 2000;
	EXPECT_INT(pnr_contact(&situation), PNR_IN_CONTACT);
	situation.items[A].overheard_at = NOW - 6000;
	EXPECT_INT(pnr_contact(&situation), PNR_CUT_OFF);
	stop(&situation, A, PNR_REACH_UNKNOWN, 9000);
	EXPECT_INT(pnr_contact(&situation), PNR_NO_NEWS);
}

TEST(a_silent_path_is_left_only_after_a_fresh_proof)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 1400);
	EXPECT_NEXT("prove B");
	situation.items[B].proven_at = NOW;
	EXPECT_NEXT("BBBB");
	EXPECT_INT(pnr_decide(&situation).reason, PNR_FOR_FAILURE);
}

TEST(a_refused_standby_is_passed_over_and_tried_again_later)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 1400);
	situation.items[B].proven = PNR_REFUTED;
	EXPECT_NEXT("prove C");
	situation.items[C].is_allowed = false;
	EXPECT_NEXT("prove B");
	EXPECT(!pnr_decide(&situation).rescues);
	situation.items[B].proven_at = NOW;
	EXPECT_NEXT("stay");

	/* A proof that timed out before the silence costs no time. */
	situation.items[B].proven = PNR_UNFINISHED;
	situation.items[B].proven_at = NOW - 1500;
	EXPECT_NEXT("prove B");
	EXPECT(pnr_decide(&situation).rescues);
}

TEST(a_server_that_is_slow_or_gone_is_not_left)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SLOW, 60000);
	EXPECT_NEXT("stay");

	/* The others have yet to notice that they are silent too. */
	stop(&situation, A, PNR_SILENT, 1400);
	situation.items[B].answered_at = situation.items[C].answered_at = NOW - 1200;
	EXPECT_NEXT("stay");
	stop(&situation, B, PNR_SILENT, 1400);
	stop(&situation, C, PNR_SLOW, 1400);
	EXPECT_NEXT("stay");
}

TEST(on_iwarp_a_path_without_replies_is_left_while_a_standby_replies)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SLOW, 1400);
	situation.items[A].unacknowledged_since = NOW - 1200;
	EXPECT_NEXT("prove B");
	prove_all(&situation);
	EXPECT_NEXT("BBBB");
	situation.items[A].heard_at = NOW - 100;
	EXPECT_NEXT("stay");
}

TEST(a_new_watcher_doubts_a_known_path_before_the_kernel_reconnects)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_REACH_UNKNOWN, 1100);
	situation.items[A].unacknowledged_since = NOW - 1100;
	EXPECT_INT(pnr_contact(&situation), PNR_NO_NEWS);
	situation.items[A].has_answered = true;
	EXPECT_INT(pnr_contact(&situation), PNR_IN_DOUBT);
	prove_all(&situation);
	EXPECT_NEXT("stay");
	situation.items[A].unacknowledged_since = NOW - 500;
	EXPECT_INT(pnr_contact(&situation), PNR_NO_NEWS);
}

TEST(a_failed_adapter_is_left_but_not_a_path_that_carries_the_kernels_replies)
{
	struct pnr_situation situation = calm();

	situation.items[A].has_answered = true;
	stop(&situation, A, PNR_REACH_UNKNOWN, 6000);
	EXPECT_NEXT("prove B");
	situation.items[A].heard_at = NOW - 100;
	EXPECT_NEXT("stay");
	stop(&situation, A, PNR_SILENT, 6000);
	EXPECT_NEXT("stay");
	situation.requested = C;
	EXPECT_NEXT("prove C");
}

TEST(after_an_outage_of_all_paths_the_one_in_use_gets_time_to_return)
{
	struct pnr_situation situation = calm();

	stop(&situation, A, PNR_SILENT, 60000);
	stop(&situation, B, PNR_SILENT, 60000);
	situation.items[C].returned_at = situation.items[C].since = NOW - 2000;
	EXPECT_NEXT("stay");
	situation.items[C].returned_at = NOW - 7000;
	EXPECT_NEXT("prove C");

	/* This one was only slow, as when the server's threads sleep on the dead connection. */
	situation.items[C].returned_at = 0;
	EXPECT_NEXT("prove C");
}

TEST(an_interrupted_move_is_finished_or_undone)
{
	struct pnr_situation situation = calm();

	put(&situation, "AACA");
	EXPECT_NEXT("AAAA");
	prove_all(&situation);
	stop(&situation, A, PNR_SILENT, 5000);
	situation.items[C].heard_at = NOW;
	EXPECT_NEXT("CCCC");
}

TEST(the_return_waits_for_health_and_never_undoes_a_request)
{
	struct pnr_situation situation = calm();

	put(&situation, "BBBB");
	situation.return_ms = pnr_return_ms(0, 0);
	situation.items[A].returned_at = NOW - 14000;
	EXPECT_NEXT("stay");
	situation.items[A].returned_at = NOW - 16000;
	EXPECT_NEXT("prove");
	situation.items[A].proven_at = situation.items[A].answered_at = NOW;
	EXPECT_NEXT("AAAA");
	situation.failed_at = NOW - 1000;
	EXPECT_NEXT("stay");
	situation.failed_at = 0;
	situation.pinned = B;
	EXPECT_NEXT("stay");
	situation.pinned = PNR_NO_PATH;
	situation.items[A].proven = PNR_UNFINISHED;
	EXPECT_NEXT("stay");
}

TEST(a_planned_move_needs_an_answer_after_the_proof)
{
	struct pnr_situation situation = calm();

	put(&situation, "BBBB");
	situation.items[A].proven_at = NOW - 50;
	EXPECT_NEXT("wait");
	situation.items[A].answered_at = NOW - 10;
	EXPECT_NEXT("AAAA");
}

TEST(a_flapping_path_is_trusted_later_each_time)
{
	int64_t wait = pnr_return_ms(0, NOW);

	EXPECT_INT(wait, 15000);
	EXPECT_INT(wait = pnr_return_ms(wait, wait + 1000), 30000);
	for (int i = 0; i < 10; i++)
		wait = pnr_return_ms(wait, wait + 1000);
	EXPECT_INT(wait, HOUR);
	EXPECT_INT(pnr_return_ms(wait, 3 * HOUR), 15000);
}

TEST(a_request_needs_a_proof_too_and_takes_every_connection)
{
	struct pnr_situation situation = calm();

	situation.spreads = true;
	put(&situation, "ABAB");
	situation.requested = C;
	EXPECT_NEXT("prove");
	situation.items[C].proven_at = situation.items[C].answered_at = NOW;
	EXPECT_NEXT("CCCC");
	stop(&situation, A, PNR_SILENT, 1400);
	EXPECT_NEXT("CCCC");
}

TEST(connections_are_spread_over_proven_paths_with_the_main_one_at_home)
{
	struct pnr_situation situation = calm();

	situation.spreads = true;
	put(&situation, "AAAAAA");
	EXPECT_NEXT("prove");
	prove_all(&situation);
	EXPECT_NEXT("ABCABC");
	situation.preferred = B;
	EXPECT_NEXT("BACBAC");
	situation.preferred = A;
	put(&situation, "ABCABC");
	EXPECT_NEXT("stay");
	situation.items[B].proven = PNR_UNFINISHED;
	EXPECT_NEXT("stay");
	situation.items[B].proven = PNR_REFUTED;
	EXPECT_NEXT("AACACC");
	situation.spreads = false;
	EXPECT_NEXT("AAAAAA");
}

TEST(a_dead_path_moves_only_its_own_connections_and_gets_them_back)
{
	struct pnr_situation situation = calm();

	situation.spreads = true;
	prove_all(&situation);
	put(&situation, "ABCABC");
	stop(&situation, A, PNR_SILENT, 1400);
	situation.items[B].heard_at = NOW;
	EXPECT_NEXT("BBCBBC");
	put(&situation, "BBCBBC");
	EXPECT_NEXT("BBCCBC");
	put(&situation, "BBCCBC");
	EXPECT_NEXT("stay");
	situation.items[A].reach = PNR_ANSWERS;
	situation.items[A].answered_at = NOW;
	EXPECT_NEXT("ABCABC");
}

/* The code of the refusal, or "". */
static const char *compare(struct pnr_export_evidence known, struct pnr_export_evidence shown)
{
	static struct pnr_error err;

	return pnr_export_compare(&known, &shown, "/vm", &(struct pnr_endpoint){ "198.51.100.1" },
				  &err) < 0
		       ? err.code
		       : "";
}

#define EXPECT_CHANGED(field, value, code)                                                         \
	do {                                                                                       \
		struct pnr_export_evidence shown_ = known;                                         \
		shown_.field = value;                                                              \
		EXPECT_STR(compare(known, shown_), code);                                          \
	} while (0)

TEST(only_the_same_data_with_the_same_rights_passes)
{
	struct pnr_export_evidence known = { PNR_WRITABLE, 4, 5, true, 6 };

	EXPECT_CHANGED(verifier, 9, ""); /* a write has failed on the server */
	EXPECT_CHANGED(folder, 9, "other-server");
	EXPECT_CHANGED(access, PNR_MISSING, "export-closed");
	EXPECT_CHANGED(access, PNR_SQUASHED, "export-closed");
	/* Root is squashed, and the directory is open to all. */
	EXPECT_CHANGED(is_writable, false, "export-closed");
}

TEST(ontap_has_a_remedy_of_its_own)
{
	struct pnr_nfs4 known = { .owner = 1 }, shown = { .owner = 2 };
	const struct pnr_endpoint endpoint = { "198.51.100.1" };
	struct pnr_error err;

	EXPECT_INT(pnr_server_compare(&known, &known, &endpoint, &err), 0);
	EXPECT(pnr_server_compare(&known, &shown, &endpoint, &err) < 0);
	EXPECT_CONTAINS(err.remedy, "copy");
	known.ontap = shown.ontap = true;
	EXPECT(pnr_server_compare(&known, &shown, &endpoint, &err) < 0);
	EXPECT_CONTAINS(err.remedy, "-v4.1-trunking");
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
	PNR_AUTO(move) struct pnr_move move = { .targets = { "198.51.100.11", "198.51.100.11" } };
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
	PNR_COPY(move.targets[0], "nas");
	PNR_COPY(move.targets[1], "nas");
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
	PNR_AUTO(move) struct pnr_move move = { .targets = { "198.51.100.1" } };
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
