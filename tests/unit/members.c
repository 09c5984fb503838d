#include "pve-config/members.h"

#include "tests/unit/harness.h"

static int read_members(const char *text, struct pnr_members *ret)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();

	if (text)
		test_write("etc/pve/.members", text);
	return pnr_members_read(ctx, ret, NULL);
}

TEST(members_come_sorted_and_may_lack_an_address)
{
	PNR_AUTO(members) struct pnr_members members = { 0 };

	EXPECT_INT(read_members("{\"nodename\": \"pve2\", \"nodelist\": {"
				"\"pve3\": {\"online\": 1, \"ip\": \"-oProxyCommand=x\"},"
				"\"pve2\": {\"online\": 1, \"ip\": \"2001:db8::2\"},"
				"\"pve1\": {\"online\": 0}}}\n",
				&members),
		   0);
	EXPECT_INT(members.count, 3);
	EXPECT_STR(members.items[0].name, "pve1");
	EXPECT(!members.items[0].online && !members.items[0].self && members.items[1].self);
	EXPECT_STR(members.items[1].address, "2001:db8::2");
	EXPECT_STR(members.items[2].address, "");
}

TEST(a_node_alone_is_its_only_member)
{
	PNR_AUTO(members) struct pnr_members bare = { 0 }, standalone = { 0 };

	test_write("etc/hostname", "pve7.example.org\n");
	EXPECT_INT(read_members(NULL, &bare), 0);
	EXPECT(bare.count == 1 && bare.items[0].self && pnr_equal(bare.self, "pve7"));
	EXPECT_INT(read_members("{\"nodename\": \"pve1\", \"version\": 0}", &standalone), 0);
	EXPECT(standalone.count == 1 && standalone.items[0].online);
	EXPECT_STR(standalone.self, "pve1");
}

TEST(a_damaged_list_of_members_is_refused)
{
	struct pnr_members members = { 0 };

	EXPECT_INT(read_members("{\"nodename\": ", &members), -EBADMSG);
	EXPECT_INT(read_members("{\"nodename\": \"a\", \"nodelist\": {\"../b\": {}}}", &members),
		   -EBADMSG);
}
