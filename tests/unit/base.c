#include <fcntl.h>
#include <sys/stat.h>

#include "base/escape.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "base/storage.h"
#include "base/task.h"
#include "tests/unit/harness.h"

TEST(escape_keeps_accents_and_defuses_the_rest)
{
	char out[64];

	EXPECT_STR(pnr_escape(out, sizeof(out), "/données"), "/données");
	EXPECT_STR(pnr_escape(out, sizeof(out), "a\n\033[2J\xff"), "a\\x0a\\x1b[2J\\xff");
	EXPECT_STR(pnr_escape(out, sizeof(out), "\xc2\x9b\xc0\xaf"), "\\xc2\\x9b\\xc0\\xaf");
	EXPECT_STR(pnr_escape(out, 7, "éééé"), "é...");
}

TEST(shell_words_are_quoted_only_when_needed)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_text_shell_command(&text, (const char *[]){ "add", "h:/a b", "it's $x", "", NULL });
	EXPECT_STR(text.data, "add 'h:/a b' 'it'\\''s $x' ''");
}

TEST(paths_are_tidied_and_compared_by_component)
{
	char path[] = "//mnt/./a//b/.", root[] = "/./";

	pnr_path_tidy(path);
	pnr_path_tidy(root);
	EXPECT_STR(path, "/mnt/a/b");
	EXPECT_STR(root, "/");
	EXPECT(pnr_path_within("/mnt/a/b", "/mnt/a") && pnr_path_within("/mnt", "/"));
	EXPECT(!pnr_path_within("/mnt/ab", "/mnt/a"));
}

TEST(links_never_lead_out_of_the_root)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	char resolved[PATH_MAX];

	test_write("etc/keep", "");
	EXPECT_INT(symlink("/state/fstab", "etc/fstab"), 0);
	EXPECT_INT(symlink("../../../data", "state"), 0);
	EXPECT_INT(pnr_path_resolve(ctx, "/etc/fstab", resolved), 0);
	EXPECT_STR(resolved, "/data/fstab");
	EXPECT_INT(symlink("loop", "loop"), 0);
	EXPECT_INT(pnr_path_resolve(ctx, "/loop", resolved), -ELOOP);
}

TEST(replacing_a_file_keeps_its_mode_and_yields_to_other_writers)
{
	PNR_AUTO(text) struct pnr_text old = test_text("old"), new = test_text("new");
	struct stat status;
	char line[8];

	test_write("file", "old");
	EXPECT_INT(chmod("file", 0600), 0);
	EXPECT_INT(pnr_file_replace("file", &new, 0644, &old), 0);
	EXPECT(stat("file", &status) == 0 && (status.st_mode & 0777) == 0600);

	test_write("file", "theirs");
	EXPECT_INT(pnr_file_replace("file", &old, 0644, &new), -ESTALE);
	EXPECT_INT(pnr_file_read_line("file", line, sizeof(line)), 0);
	EXPECT_STR(line, "theirs");
}

static int count_then_hang(void *data, struct pnr_error *err)
{
	(void)err;
	*(int *)data = 7;
	return pause();
}

TEST(a_hung_task_shows_how_far_it_came)
{
	PNR_AUTO(task) struct pnr_task task = { 0 };
	struct pnr_error err;
	int progress = 0;

	EXPECT_INT(pnr_task_start(&task, count_then_hang, &progress, sizeof(progress), &err), 0);
	while (progress != 7)
		EXPECT_INT(pnr_task_wait(&task, pnr_deadline_in(10), &err), -ETIME);
}

TEST(a_programs_complaint_becomes_the_cause)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	const char *argv[] = { "cat", "missing; file", NULL };
	struct pnr_error err;

	EXPECT_INT(pnr_program_run(ctx, argv, pnr_deadline_in(60000), &err), -EIO);
	EXPECT_CONTAINS(err.cause, "missing; file");
}

TEST(sources_are_taken_as_people_type_them)
{
	struct pnr_storage storage = { 0 };
	struct pnr_error err;

	EXPECT_INT(pnr_storage_set_source(&storage, "2001:db8::1:/a b/", &err), 0);
	EXPECT_STR(PNR_SOURCE(&storage), "[2001:db8::1]:/a b");
	EXPECT(storage.ipv6);
	EXPECT_INT(pnr_storage_set_source(&storage, "nas:/", &err), 0);
	EXPECT_STR(PNR_SOURCE(&storage), "nas:/");
	EXPECT_INT(pnr_storage_set_source(&storage, "nas:/a\nb", &err), -EINVAL);
	EXPECT_INT(pnr_storage_set_source(&storage, "-oremount:/a", &err), -EINVAL);
	EXPECT_INT(pnr_storage_set_source(&storage, "nas/export", &err), -EINVAL);
}
