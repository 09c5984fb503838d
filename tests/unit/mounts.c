#include "host/mounts.h"

#include "host/holders.h"
#include "node/health.h"
#include "node/live.h"
#include "tests/unit/harness.h"

#define ROOT_MOUNT "28 1 254:0 / / rw shared:1 - ext4 /dev/vda rw\n"
#define SHARE(id, path, source, options)                                                           \
	id " 28 0:41 / " path " rw,relatime - nfs4 " source " rw,vers=4.2,hard," options           \
	   ",addr=192.0.2.1\n"
#define FAST SHARE("54", "/mnt/fast", "nas:/vm", "proto=rdma,port=20049")
#define HEADING(path) "device nas:/vm mounted on " path " with fstype nfs4 statvers=1.1\n"
#define RDMA_LINE                                                                                  \
	"\txprt:\trdma 0 0 2 0 0 30 29 1 30 0 0 0 2 8480 184 0 0 38072 3 4 0 5 6 11 0 0 0\n"
#define TCP_LINE "\txprt:\ttcp 801 0 1 0 0 7 7 0 7 0 2 0 0\n"

static struct pnr_mounts parse(const char *mountinfo, const char *mountstats)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_mounts mounts = { 0 };

	test_write("proc/self/mountinfo", mountinfo);
	test_write("proc/self/mountstats", mountstats);
	EXPECT_INT(pnr_mounts_read(ctx, &mounts, NULL), 0);
	return mounts;
}

TEST(counters_are_summed_over_connections)
{
	PNR_AUTO(mounts)
	struct pnr_mounts mounts =
		parse(ROOT_MOUNT SHARE("54", "/mnt/a\\040b", "nas:/vm", "proto=rdma,nconnect=2"),
		      HEADING("/mnt/a\\040b") "\tbytes:\t1 2 3 4 50 60 7 8\n"
					      "\tRPC iostats version: 1.1  p/v: 100003/4 "
					      "(nfs)\n" RDMA_LINE RDMA_LINE
					      "\t  READ: 3 4 1 0\n\t WRITE: 5 5 0 0\n");
	const struct pnr_mount *mount = pnr_mounts_at(&mounts, "/mnt/a b");
	const struct pnr_mount_counters wanted = { 4, 60, 58, 2,  6,  8,     10,    12,
						   8, 9,  1,  50, 60, { 3 }, { 5 }, { 29, 29 } };

	EXPECT(mount);
	EXPECT_INT(mount->connections, 2);
	EXPECT_INT(pnr_mount_transport(mount), PNR_RDMA);
	EXPECT(memcmp(&mount->counters, &wanted, sizeof(wanted)) == 0);
}

TEST(one_tcp_connection_or_none_at_all_is_not_rdma)
{
	PNR_AUTO(mounts)
	struct pnr_mounts mixed = parse(FAST, HEADING("/mnt/fast") RDMA_LINE TCP_LINE);
	PNR_AUTO(mounts) struct pnr_mounts unknown = parse(FAST, "");

	EXPECT_INT(pnr_mount_transport(mixed.items), PNR_TCP);
	EXPECT_INT(pnr_mount_transport(unknown.items), PNR_TCP);
}

TEST(the_topmost_of_two_mounts_gets_its_own_connections)
{
	PNR_AUTO(mounts)
	struct pnr_mounts mounts =
		parse(FAST SHARE("55", "/mnt/fast", "nas:/vm", "proto=tcp"),
		      HEADING("/mnt/fast") RDMA_LINE HEADING("/mnt/fast") TCP_LINE);

	EXPECT_INT(pnr_mount_transport(mounts.items), PNR_RDMA);
	EXPECT_INT(pnr_mount_transport(pnr_mounts_at(&mounts, "/mnt/fast")), PNR_TCP);
}

TEST(identities_are_pinned_and_long_ones_stay_distinct)
{
	const char *host = "a-very-long-host-name-in-a-rack-far-away.datacentre.example.org";
	struct pnr_storage storage = { .version = PNR_NFS_4_2 };
	char first[PNR_IDENTITY_SIZE], second[PNR_IDENTITY_SIZE];

	pnr_client_identity(&storage, "pve1", "192.0.2.1", first);
	EXPECT_STR(first, "pve1-rdma-192.0.2.1");
	pnr_client_identity(&storage, host, "192.0.2.1", first);
	pnr_client_identity(&storage, host, "192.0.2.2", second);
	EXPECT_INT(strlen(first), 64);
	EXPECT(!pnr_equal(first, second));
	storage.version = PNR_NFS_3;
	pnr_client_identity(&storage, "pve1", "192.0.2.1", first);
	EXPECT_STR(first, "pve1");
}

TEST(a_bind_mount_holds_a_share_but_a_copy_or_a_sibling_does_not)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(mounts) struct pnr_mounts mounts = parse(ROOT_MOUNT FAST, "");
	PNR_AUTO(text) struct pnr_text holders = { 0 };

	test_write("proc/7/comm", "init\n");
	test_write("proc/7/ns/pid", "");
	EXPECT_INT(symlink("mnt:[1]", "proc/7/ns/mnt"), 0);
	test_write("proc/7/mountinfo",
		   FAST SHARE("55", "/mnt/other", "nas:/other", "proto=rdma")
			   SHARE("56", "/mnt/isos", "nas:/vm/iso", "proto=rdma")
				   SHARE("57", "/data", "nas:/vm/ct", "proto=rdma"));
	test_write("sys/block/loop3/loop/backing_file", "/mnt/fast/disk.raw\n");
	test_write("sys/block/loop4/loop/backing_file", "/mnt/faster/disk.raw\n");
	pnr_holders_find(ctx, &mounts, pnr_mounts_at(&mounts, "/mnt/fast"), "/mnt/isos", &holders);
	EXPECT_STR(holders.data, "a bind mount on /data, seen by process 7 (init), "
				 "/dev/loop3 (/mnt/fast/disk.raw)");
}

/* The keeper was content with the mount "1:2". */
static struct pnr_health judge(const char *export, const char *connection,
			       struct pnr_share_check found, bool had_marker)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(mounts)
	struct pnr_mounts mounts = parse(FAST, PNR_FMT(HEADING("/mnt/fast") "%s", connection));
	struct pnr_share share = { .name = "fast",
				   .storage = { "fast", "192.0.2.1", .version = PNR_NFS_4_2 },
				   .mount = mounts.items };
	struct pnr_check check = { .job = { ctx, &share, found }, .had_marker = had_marker };

	PNR_COPY(share.storage.export, export);
	PNR_COPY(check.job.found.identity, "1:2");
	pnr_check_identity(&check, check.trust.mount);
	check.job.found = found;
	return pnr_health_judge(&mounts, &check);
}

static enum pnr_state verdict(const char *export, const char *connection,
			      struct pnr_share_check found)
{
	return judge(export, connection, found, true).state;
}

TEST(only_a_share_that_had_a_marker_can_be_the_wrong_one)
{
	const struct pnr_share_check fine = { .marked = true };
	const struct pnr_share_check unmarked = { .identity = "1:2" },
				     replaced = { .identity = "1:3" };
	const struct pnr_share_check emptied = { .identity = "1:2", .empty = true };

	EXPECT_INT(judge("/vm", RDMA_LINE, emptied, false).state, PNR_OK);
	EXPECT_INT(verdict("/vm", RDMA_LINE, emptied), PNR_WRONG_EXPORT);
	EXPECT_INT(verdict("/vm", RDMA_LINE, replaced), PNR_WRONG_EXPORT);
	EXPECT_INT(verdict("/vm", RDMA_LINE, unmarked), PNR_OK);
	EXPECT_INT(verdict("/new", RDMA_LINE, unmarked), PNR_WRONG_EXPORT);
	EXPECT_INT(verdict("/new", RDMA_LINE, fine), PNR_DEGRADED);
	EXPECT_INT(verdict("/vm", TCP_LINE, fine), PNR_DEGRADED);
	EXPECT_INT(verdict("/vm", RDMA_LINE, (struct pnr_share_check){ .error = ESTALE }),
		   PNR_STALE);
}

static enum pnr_fault with_space(uint64_t size, uint64_t available, bool out_of_inodes)
{
	return judge("/vm", RDMA_LINE,
		     (struct pnr_share_check){ .marked = true,
					       .size = size,
					       .available = available,
					       .out_of_inodes = out_of_inodes },
		     true)
		.fault;
}

TEST(a_share_is_nearly_full_before_it_is_full)
{
	EXPECT_INT(with_space(1ULL << 40, 200ULL << 30, false), PNR_FAULT_NONE);
	EXPECT_INT(with_space(1ULL << 40, 100ULL << 30, false), PNR_FAULT_NEARLY_FULL);
	EXPECT_INT(with_space(1ULL << 40, 60 << 20, false), PNR_FAULT_FULL);
	EXPECT_INT(with_space(1ULL << 40, 200ULL << 30, true), PNR_FAULT_FULL);
	EXPECT_INT(with_space(64 << 20, 60 << 20, false), PNR_FAULT_NONE);
	EXPECT_INT(with_space(0, 0, false), PNR_FAULT_NONE);
}
