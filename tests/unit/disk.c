#include "host/disk.h"

#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "harness.h"

/* libblkid reads an image as it reads a device. */
static void make_disk(const struct pnr_ctx *ctx, const char *label)
{
	const char *const argv[] = { "/sbin/mkswap", "-L", label, "dev/sdb1", NULL };

	test_write("dev/sdb1", "");
	EXPECT_INT(truncate("dev/sdb1", 1 << 20), 0);
	EXPECT_INT(pnr_program_run(ctx, argv, pnr_deadline_in(30000), NULL), 0);
}

static void link_disk(const struct pnr_ctx *ctx, const char *folder, const char *name)
{
	EXPECT_INT(pnr_make_folders(PNR_PATH(ctx, "/dev/%s", folder)), 0);
	EXPECT_INT(symlink("/dev/sdb1", PNR_PATH(ctx, "/dev/%s/%s", folder, name)), 0);
}

TEST(a_tag_leads_to_its_device)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	const char *name = "/dev/sdb1 (swap, label my data)";

	make_disk(ctx, "my data");
	link_disk(ctx, "disk/by-uuid", "12ab");
	link_disk(ctx, "disk/by-label", "my\\x20data");
	EXPECT_STR(PNR_DISK_OF_SOURCE(ctx, "UUID=12ab"), name);
	EXPECT_STR(PNR_DISK_OF_SOURCE(ctx, "LABEL=\"my data\""), name);
	EXPECT_STR(PNR_DISK_OF_SOURCE(ctx, "/dev/sdb1"), name);
}

TEST(an_absent_disk_keeps_its_source)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();

	EXPECT_STR(PNR_DISK_OF_SOURCE(ctx, "UUID=12ab"), "UUID=12ab");
	EXPECT_STR(PNR_DISK_OF_SOURCE(ctx, "/dev/sdz"), "/dev/sdz");
	EXPECT_STR(PNR_DISK_OF_SOURCE(ctx, "tmpfs"), "tmpfs");
}

TEST(a_mount_names_its_device_or_dataset)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_mount zfs = { .source = PNR_FMT("rpool/ROOT/pve-1"), .type = PNR_FMT("zfs") };
	struct pnr_mount root = { .source = PNR_FMT("/dev/root"),
				  .type = PNR_FMT("ext4"),
				  .device = makedev(8, 17) };

	make_disk(ctx, "a\033b");
	link_disk(ctx, "block", "8:17");
	EXPECT_STR(PNR_DISK_OF_MOUNT(ctx, &zfs), "rpool/ROOT/pve-1 (zfs)");
	EXPECT_STR(PNR_DISK_OF_MOUNT(ctx, &root), "/dev/sdb1 (swap, label a\\x1bb)");
}
