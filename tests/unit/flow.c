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
	struct doctor_server server = { .port = &(struct pnr_port){ "mlx5_0", 1 } };
	struct check_context context = { ctx, .server = &server, .id = "flow-control",
					 .results = results, .blocked = &blocked };

	pnr_judge_flow_control(&context, "ens1", &flow);
	return pnr_format(text, sizeof(text), "%s: %s",
			  pnr_json_string(pnr_json_item(results, 0), "state"),
			  pnr_json_string(pnr_json_item(results, 0), "remedy"));
}

TEST(pfc_must_cover_the_priority_that_nfs_uses)
{
	struct pnr_flow_control on_3 = { true, true, .priorities = 1 << 3 };

	EXPECT_CONTAINS(verdict(on_3), "warning: ");
	EXPECT_CONTAINS(verdict(on_3), "echo 106 >/sys/kernel/config/rdma_cm/mlx5_0/ports/1/");
	test_write("sys/kernel/config/rdma_cm/mlx5_0/ports/1/default_roce_tos", "106\n");
	EXPECT_STR(verdict(on_3), "ok: ");
}

TEST(only_a_known_lack_of_flow_control_is_a_warning)
{
	EXPECT_STR(verdict((struct pnr_flow_control){ true, true, .pauses = true }), "ok: ");
	EXPECT_STR(verdict((struct pnr_flow_control){ false, true }), "skipped: ");
	EXPECT_CONTAINS(verdict((struct pnr_flow_control){ true, true }), "ethtool -A ens1");
}
