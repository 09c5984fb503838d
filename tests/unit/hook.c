#include "hook/hook.h"
#include "tests/unit/harness.h"

static void write_node(void)
{
	test_write("etc/fstab", "a:/1 /mnt/pve/fast nfs proto=rdma,x-pve-nfs-rdma.id=fast\n"
				"a:/2 /mnt/pve/fast2 nfs proto=rdma,x-pve-nfs-rdma.id=fast2\n"
				"a:/3 /mnt/theirs nfs proto=rdma\n");
	test_write("etc/pve/storage.cfg",
		   "dir: fast\n\tpath /mnt/pve/fast\n\tis_mountpoint /var/lib/pve-nfs-rdma/fast\n\n"
		   "dir: inner\n\tpath /mnt/pve/fast2/inner\n\n"
		   "dir: absent\n\tpath /mnt/a\n\tis_mountpoint /var/lib/pve-nfs-rdma/absent\n\n"
		   "dir: theirs\n\tpath /mnt/theirs\n\tis_mountpoint yes\n\n");
}

static void expect_guest_needs(const char *config, const char *wanted)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(text) struct pnr_text ids = { 0 };

	write_node();
	test_write("etc/pve/nodes/other/qemu-server/100.conf", config);
	EXPECT_INT(pnr_needs_of_guest(ctx, 100, &ids, NULL), 0);
	EXPECT_STR(pnr_text_string(&ids), wanted);
}

TEST(a_guest_needs_only_our_storages_that_it_starts_with)
{
	expect_guest_needs("scsi0: fast:100/a.raw\nscsi1: fast:100/b.raw\n", "fast");
	expect_guest_needs("scsi0: theirs:100/a.raw\nide2: local:iso/a.iso\n", "");
	expect_guest_needs("unused0: fast:100/a.raw\n[old]\nscsi0: inner:100/a.raw\n", "");
	expect_guest_needs("scsi0: inner:100/a.raw\nscsi1: absent:100/a.raw\n", "fast2,absent");
	expect_guest_needs("scsi0: /mnt/pve/fast2/a.raw\n", "fast2");
}

TEST(an_unknown_guest_is_named)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(text) struct pnr_text ids = { 0 };
	struct pnr_error err;

	write_node();
	EXPECT_INT(pnr_needs_of_guest(ctx, 101, &ids, &err), -ENOENT);
	EXPECT_STR(err.code, "no-guest");
}

TEST(a_backup_needs_its_storage_or_the_one_under_its_folder)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(text) struct pnr_text ids = { 0 };

	write_node();
	EXPECT_INT(pnr_needs_of_backup(ctx, NULL, NULL, &ids, NULL), 0);
	EXPECT_INT(pnr_needs_of_backup(ctx, "local", NULL, &ids, NULL), 0);
	EXPECT_INT(ids.length, 0);
	EXPECT_INT(pnr_needs_of_backup(ctx, NULL, "/mnt//pve/fast2/dump/", &ids, NULL), 0);
	EXPECT_INT(pnr_needs_of_backup(ctx, "fast", NULL, &ids, NULL), 0);
	EXPECT_STR(pnr_text_string(&ids), "fast2,fast");
}
