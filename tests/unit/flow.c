/* No device of the lab has flow control, so the kernel's reply is built here. */
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>

#include "doctor/check.h"
#include "tests/unit/harness.h"

TEST(priorities_are_found_among_other_attributes)
{
	const struct {
		struct nlmsghdr header;
		struct dcbmsg dcb;
		struct rtattr name_header;
		char name[8];
		struct rtattr ieee, ets_header;
		char ets[4];
		struct rtattr pfc_header;
		char pfc[sizeof(struct ieee_pfc)];
	} reply = {
		.header = { sizeof(reply), RTM_GETDCB },
		.name_header = { RTA_LENGTH(5), DCB_ATTR_IFNAME },
		.ieee = { RTA_LENGTH(8 + RTA_LENGTH(sizeof(reply.pfc))),
			  DCB_ATTR_IEEE | NLA_F_NESTED },
		.ets_header = { RTA_LENGTH(3), DCB_ATTR_IEEE_ETS },
		.pfc_header = { RTA_LENGTH(sizeof(reply.pfc)), DCB_ATTR_IEEE_PFC },
		.pfc = { 8, 1 << 3 },
	};
	struct pnr_flow_control flow = { 0 };

	for (size_t length = 0; length < sizeof(reply); length++)
		pnr_flow_control_parse(&reply, length, &flow);
	EXPECT(!flow.knows_priorities);
	pnr_flow_control_parse(&reply, sizeof(reply), &flow);
	EXPECT(flow.knows_priorities);
	EXPECT_INT(flow.priorities, 1 << 3);
}

TEST(only_dscp_entries_of_the_application_table_count)
{
	const struct {
		struct nlmsghdr header;
		struct dcbmsg dcb;
		struct rtattr ieee, table;
		struct {
			struct rtattr header;
			struct dcb_app app;
		} entries[3];
	} reply = {
		.header = { sizeof(reply), RTM_GETDCB },
		.ieee = { RTA_LENGTH(RTA_LENGTH(sizeof(reply.entries))), DCB_ATTR_IEEE },
		.table = { RTA_LENGTH(sizeof(reply.entries)), DCB_ATTR_IEEE_APP_TABLE },
		.entries = {
			{ { 8, DCB_ATTR_IEEE_APP }, { IEEE_8021QAZ_APP_SEL_STREAM, 4, 22 } },
			{ { 8, DCB_ATTR_IEEE_APP }, { IEEE_8021QAZ_APP_SEL_DSCP, 4, 64 } },
			{ { 8, DCB_ATTR_IEEE_APP }, { IEEE_8021QAZ_APP_SEL_DSCP, 3, 26 } },
		},
	};
	struct pnr_flow_control flow = { 0 };

	pnr_flow_control_parse(&reply, sizeof(reply), &flow);
	for (size_t dscp = 0; dscp < PNR_DSCP_COUNT; dscp++)
		EXPECT_INT(flow.dscp_priorities[dscp], dscp == 26 ? 1 << 3 : 0);
}

TEST(the_loopback_has_no_flow_control)
{
	struct pnr_flow_control flow;

	pnr_flow_control_read("lo", &flow);
	EXPECT(!flow.knows_priorities && !flow.knows_pauses && !flow.pauses);
}

/* The state and the remedy. */
static const char *verdict(struct pnr_flow_control flow)
{
	static char text[1024];
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(json) json_object *results = json_object_new_array();
	PNR_AUTO(text) struct pnr_text blocked = { 0 };
	struct doctor_server server = { .port = &(struct pnr_port){ "mlx5_0", 1 },
					.route.interface = "top" };
	struct check_context context = { ctx, .server = &server, .id = "flow-control",
					 .results = results, .blocked = &blocked };

	pnr_judge_flow_control(&context, "ens1", &flow);
	return pnr_format(text, sizeof(text), "%s: %s",
			  pnr_json_string(pnr_json_item(results, 0), "state"),
			  pnr_json_string(pnr_json_item(results, 0), "remedy"));
}

#define TOS "sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos"

static const struct pnr_flow_control pfc_on_3 = { true, true, .priorities = 1 << 3 };
static const struct pnr_flow_control dscp_26_on_3 = { true, true, 1 << 3,
						      .dscp_priorities[26] = 1 << 3 };

static void set_driver(const char *driver)
{
	test_write("sys/class/net/ens1/device/uevent", "");
	EXPECT_INT(symlink(driver, "sys/class/net/ens1/device/driver"), 0);
}

TEST(mlx5_follows_the_type_of_service_only_with_a_dscp_entry)
{
	set_driver("mlx5_core");
	EXPECT_CONTAINS(verdict(pfc_on_3), "warning: run 'dcb app add dev ens1 dscp-prio 26:3;");
	EXPECT_CONTAINS(verdict(pfc_on_3), "echo 106 >/" TOS);
	EXPECT_STR(verdict(dscp_26_on_3), "skipped: ");
	test_write(TOS, "0\n");
	EXPECT_CONTAINS(verdict(dscp_26_on_3), "warning: run 'dcb app replace");
	test_write(TOS, "106\n");
	EXPECT_CONTAINS(verdict(pfc_on_3), "warning: ");
	EXPECT_STR(verdict(dscp_26_on_3), "ok: ");
}

TEST(on_a_vlan_mlx5_follows_the_egress_map)
{
	set_driver("mlx5_core");
	test_write(TOS, "106\n");
	test_write("sys/class/net/top/uevent", "DEVTYPE=vlan\n");
	test_write("proc/net/vlan/top",
		   "INGRESS priority mappings: 2:3\n EGRESS priority mappings: 0:3 \n");
	EXPECT_CONTAINS(verdict(pfc_on_3), "warning: ");
	test_write("proc/net/vlan/top", " EGRESS priority mappings: 0:1 2:3 100:5 \n");
	EXPECT_STR(verdict(pfc_on_3), "ok: ");
}

TEST(no_priority_is_guessed_for_another_driver)
{
	set_driver("bnxt_en");
	test_write(TOS, "106\n");
	EXPECT_STR(verdict(pfc_on_3), "skipped: ");
	EXPECT_STR(verdict(dscp_26_on_3), "ok: ");
}

TEST(only_a_known_lack_of_flow_control_is_a_warning)
{
	EXPECT_STR(verdict((struct pnr_flow_control){ true, true, .pauses = true }), "ok: ");
	EXPECT_STR(verdict((struct pnr_flow_control){ false, true }), "skipped: ");
	EXPECT_CONTAINS(verdict((struct pnr_flow_control){ true, true }), "ethtool -A ens1");
}
