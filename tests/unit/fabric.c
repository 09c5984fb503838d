/* Open vSwitch needs a kernel module, so the route that it would give is made up. */
#include "doctor/check.h"
#include "tests/unit/harness.h"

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
