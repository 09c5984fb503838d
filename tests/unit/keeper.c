/* The keeper's checks, with a local folder for the share. Outages are the lab's business. */
#include "base/file.h"
#include "keeper/keeper.h"
#include "node/guard.h"
#include "tests/unit/harness.h"

static void pretend_to_mount(void)
{
	PNR_AUTO(free) char *share = NULL;

	EXPECT_INT(pnr_make_folders("share/.pve-nfs-rdma.fast"), 0);
	share = realpath("share", NULL);
	test_write("etc/fstab",
		   PNR_FMT("192.0.2.1:/vm %s nfs rdma,x-pve-nfs-rdma.id=fast\n", share));
	test_write("proc/self/mountinfo",
		   PNR_FMT("54 28 0:41 / %s rw - nfs4 192.0.2.1:/vm rw,port=20049,addr=192.0.2.1\n",
			   share));
	test_write("proc/self/mountstats",
		   PNR_FMT("device 192.0.2.1:/vm mounted on %s with fstype nfs4\n\txprt:\trdma 0\n",
			   share));
}

static enum pnr_state check(struct pnr_keeper *keeper)
{
	for (uint64_t before = keeper->state.checks; keeper->state.checks == before;)
		pnr_keeper_step(keeper);
	return keeper->state.health.state;
}

TEST(the_link_goes_with_the_mark_and_the_content_and_returns_with_them)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(keeper) struct pnr_keeper keeper = { 0 };

	pretend_to_mount();
	EXPECT_INT(pnr_keeper_open(ctx, "fast", &keeper, NULL), 0);
	EXPECT_INT(check(&keeper), PNR_OK);
	EXPECT_INT(pnr_guard_read(ctx, "fast", NULL), PNR_GUARD_IN_PLACE);
	EXPECT_INT(check(&keeper), PNR_OK);

	EXPECT_INT(rmdir("share/.pve-nfs-rdma.fast"), 0);
	EXPECT_INT(check(&keeper), PNR_WRONG_EXPORT);
	EXPECT_INT(pnr_guard_read(ctx, "fast", NULL), PNR_GUARD_WITHDRAWN);

	test_write("share/images/100/disk.raw", "");
	EXPECT_INT(check(&keeper), PNR_OK);
	EXPECT_CONTAINS(keeper.state.health.cause, "the marker directory is gone");
	EXPECT_INT(pnr_guard_read(ctx, "fast", NULL), PNR_GUARD_IN_PLACE);
}

TEST(a_damaged_fstab_does_not_stop_a_running_keeper)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(keeper) struct pnr_keeper keeper = { 0 };
	PNR_AUTO(keeper) struct pnr_keeper next = { 0 };
	struct pnr_error err;

	pretend_to_mount();
	EXPECT_INT(pnr_keeper_open(ctx, "fast", &keeper, NULL), 0);
	test_write("etc/fstab", "");
	EXPECT_INT(check(&keeper), PNR_OK);
	EXPECT_INT(pnr_keeper_open(ctx, "fast", &next, &err), -ENOENT);
	EXPECT_STR(err.code, "no-storage");
}
