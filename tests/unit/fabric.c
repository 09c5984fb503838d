/* Checks of doctor, on a node that is made up. */
#include "doctor/check.h"
#include "tests/unit/harness.h"

/* Open vSwitch needs a kernel module. */
TEST(an_open_vswitch_port_is_known_by_its_driver)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(json) json_object *results = json_object_new_array();
	PNR_AUTO(text) struct pnr_text blocked = { 0 };
	struct doctor_server server = { .route = { .interface = "vmbr1",
						   .driver = "openvswitch" } };
	struct doctor_state doctor = { 0 };

	pnr_check_gid(&(struct check_context){ ctx, &doctor, &server, .id = "gid",
					       .results = results, .blocked = &blocked });
	EXPECT_CONTAINS(pnr_json_string(pnr_json_item(results, 0), "seen"),
			"Open vSwitch port vmbr1");
	EXPECT_CONTAINS(pnr_json_string(pnr_json_item(results, 0), "remedy"),
			"not in Open vSwitch");
}

/* A failure would tell of a server that was never asked. */
TEST(a_probe_that_fails_on_this_node_is_a_warning)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(json) json_object *results = json_object_new_array();
	PNR_AUTO(text) struct pnr_text blocked = { 0 };
	struct doctor_server server = { { .server = "127.0.0.1", .transport = PNR_RDMA } };
	struct doctor_state doctor = { 0 };

	test_write("sys/class/infiniband/ionic_0/node_type", "1: CA\n");
	pnr_check_listener(&(struct check_context){ ctx, &doctor, &server, .id = "listener",
						    .results = results, .blocked = &blocked });

	json_object *result = pnr_json_item(results, 0);

	EXPECT_STR(pnr_json_string(result, "state"), "warning");
	EXPECT_CONTAINS(pnr_json_string(result, "seen"), "the server could not be asked");
	EXPECT_CONTAINS(pnr_json_string(result, "seen"), "ionic_0");
	EXPECT_STR(blocked.data, "listener");
}
