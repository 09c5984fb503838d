#include "host/share.h"

#include <sys/stat.h>

#include "base/file.h"
#include "tests/unit/harness.h"

static struct pnr_share_check check_share(const char *folders)
{
	struct pnr_share_check check = { "share", "fast", folders };

	EXPECT_INT(pnr_task_run(pnr_share_check_run, &check, sizeof(check), pnr_deadline_in(60000),
				NULL),
		   0);
	EXPECT_INT(check.error, 0);
	return check;
}

TEST(the_folders_that_proxmox_makes_are_no_content)
{
	EXPECT_INT(pnr_make_folders("share"), 0);
	EXPECT(!check_share("images,template/iso").folders_exist);
	EXPECT_INT(pnr_share_make_folders("share", "images,template/iso", pnr_deadline_in(60000),
					  NULL),
		   0);
	EXPECT(check_share("images,template/iso").folders_exist);
	EXPECT(check_share("").empty);
	test_write("share/images/100/disk.raw", "");
	EXPECT(!check_share("").empty);
}

TEST(the_mark_of_a_storage_in_a_folder_is_there_and_nowhere_else)
{
	struct pnr_share_check check = { "share", "fast", .base = "/pve" };
	const char *mark = "pve/.pve-nfs-rdma.fast";
	pnr_deadline deadline = pnr_deadline_in(60000);

	EXPECT_INT(pnr_make_folders("share"), 0);
	EXPECT_INT(pnr_share_make_folders("share", mark, deadline, NULL), 0);
	EXPECT_INT(pnr_task_run(pnr_share_check_run, &check, sizeof(check), deadline, NULL), 0);
	EXPECT(check.marked && !check_share("").marked);
	EXPECT_INT(pnr_share_remove_folder("share", mark, deadline), 0);
	EXPECT_INT(rmdir("share/pve"), 0);
}

TEST(links_that_the_server_planted_are_not_followed)
{
	struct pnr_error err;

	EXPECT_INT(pnr_make_folders("share") + pnr_make_folders("etc"), 0);
	EXPECT_INT(symlink("../etc", "share/template"), 0);
	EXPECT_INT(symlink("../etc", "share/.pve-nfs-rdma.fast"), 0);
	EXPECT_INT(pnr_share_make_folders("share", "template/iso", pnr_deadline_in(60000), &err),
		   -ENOTDIR);
	EXPECT_STR(err.code, "not-a-folder");
	EXPECT_INT(rmdir("etc"), 0);
	EXPECT(!check_share("").marked);
}
