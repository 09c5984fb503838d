/* May a node give its HA guests away, and to whom? */
#include "base/array.h"
#include "ha/decide.h"
#include "tests/unit/harness.h"

#define NOW 1000
#define ON(node) "{'node': '" node "', 'state': 'started'}"
#define ACTIVE "{'timestamp': 1000, 'mode': 'active'}"
#define PIN(nodes, more) "node-affinity: pin\n\tresources vm:100\n\tnodes " nodes "\n" more
#define TIE(name, affinity, guests)                                                                \
	"resource-affinity: " name "\n\tresources " guests "\n\taffinity " affinity "\n\n"

static struct pnr_cut cut_off(void)
{
	return (struct pnr_cut){ .is_dead = true,
				 .version = PNR_NFS_4_2,
				 .takeover = { PNR_TAKEOVER_SAFE } };
}

#define EXPECT_CUT(change, words)                                                                  \
	do {                                                                                       \
		struct pnr_cut cut = cut_off();                                                    \
		cut.change;                                                                        \
		struct pnr_objection found = pnr_ha_judge_cut(&cut);                               \
		EXPECT_CONTAINS(found.text, words);                                                \
	} while (0)

TEST(only_a_dead_path_behind_a_fence_counts)
{
	struct pnr_cut plain = cut_off();

	EXPECT(!pnr_ha_judge_cut(&plain).text[0]);
	EXPECT_CUT(has_path = true, "an address of the server answers");
	EXPECT_CUT(is_dead = false, "may be slow");
	EXPECT_CUT(version = PNR_NFS_4_0, "cannot be discarded");
	EXPECT_CUT(takeover.answer = PNR_TAKEOVER_NOT_YET, "takeover: not-yet");
	EXPECT_CUT(takeover.answer = PNR_TAKEOVER_RESET, "takeover: reset");
	EXPECT_CUT(seconds_left = 1, "1 s left");
}

static json_object *sections(const char *string, bool has_typed_ids)
{
	PNR_AUTO(text) struct pnr_text text = test_text(string);

	return pnr_ha_parse_sections(&text, has_typed_ids);
}

/* VM 100 and CT 101 are on pve1, and VM 200 is on pve2. */
static struct pnr_ha cluster(const char *vm_100, const char *rules)
{
	return (struct pnr_ha){
		.manager = json_tokener_parse(
			"{'timestamp': 1000, 'node_status': {'pve3': 'online', 'pve1': 'online', "
			"'pve2': 'online', 'pve4': 'maintenance'}, 'service_status': {"
			"'vm:100': " ON("pve1") ", 'ct:101': " ON("pve1") ", 'vm:200': " ON(
				"pve2") "}}"),
		.lrms = json_tokener_parse("{'pve1': " ACTIVE ", 'pve2': " ACTIVE
					   ", 'pve3': " ACTIVE ", 'pve4': " ACTIVE "}"),
		.resources = sections(PNR_FMT("vm: 100\n%s\nct: 101\n\nvm: 200\n", vm_100), true),
		.rules = sections(rules, false),
		.groups = sections("group: only\n\tnodes pve1,pve2\n\trestricted 1\n\n"
				   "group: home\n\tnodes pve1\n\n"
				   "group: loose\n\tnodes pve1\n\tnofailback 1\n",
				   false),
	};
}

static const char *stack(const struct pnr_ha *ha, bool is_quorate, int64_t now)
{
	static struct pnr_objection found;

	found = pnr_ha_judge_stack(ha, "pve1", is_quorate, now);
	return found.text;
}

TEST(ha_must_be_at_work)
{
	PNR_AUTO(ha) struct pnr_ha ha = cluster("", "");

	EXPECT_STR(stack(&ha, true, NOW + 20), "");
	EXPECT_CONTAINS(stack(&ha, false, NOW), "no quorum");
	EXPECT_CONTAINS(stack(&ha, true, NOW + 60), "no master");
	pnr_json_set_string(pnr_json_get(ha.lrms, "pve1"), "mode", "restart");
	EXPECT_CONTAINS(stack(&ha, true, NOW), "pve-ha-lrm");
	EXPECT_STR(stack(&ha, true, 0), "");
	pnr_text_printf(&ha.commands, "disarm-ha freeze\n");
	EXPECT_CONTAINS(stack(&ha, true, 0), "disarmed");
	pnr_drop_text(&ha.commands);
	pnr_json_set(ha.manager, "disarm", json_object_new_object());
	EXPECT_CONTAINS(stack(&ha, true, 0), "disarmed");
}

TEST(only_a_guest_that_is_to_run_here_is_saved)
{
	PNR_AUTO(ha) struct pnr_ha ha = cluster("\tstate stopped\n", "");

	EXPECT(pnr_ha_keeps_here(&ha, "ct:101", "pve1"));
	EXPECT(!pnr_ha_keeps_here(&ha, "vm:100", "pve1"));
	EXPECT(!pnr_ha_keeps_here(&ha, "vm:200", "pve1"));
	EXPECT(!pnr_ha_keeps_here(&ha, "vm:300", "pve1"));
	pnr_json_set_string(pnr_ha_service(&ha, "ct:101"), "state", "error");
	EXPECT(!pnr_ha_keeps_here(&ha, "ct:101", "pve1"));
}

/* The targets of the first @count guests of pve1, or the objection. */
static const char *place(struct pnr_ha ha, size_t count, const char *answered)
{
	static struct pnr_objection found;
	struct pnr_leaver items[] = { { "vm:100", "VM 100" }, { "ct:101", "CT 101" } };

	PNR_COPY(items[0].nodes, answered);
	PNR_COPY(items[1].nodes, answered);
	found = pnr_ha_place(&ha, &(struct pnr_leavers){ items, count });
	if (!found.text[0])
		found = pnr_objection("%s %s", items[0].target, items[1].target);
	pnr_drop_ha(&ha);
	return found.text;
}

TEST(guests_are_spread_over_the_nodes_that_answered)
{
	EXPECT_STR(place(cluster("", ""), 2, "pve2,pve3"), "pve3 pve2");
	EXPECT_STR(place(cluster("", ""), 2, "pve2"), "pve2 pve2");
	EXPECT_CONTAINS(place(cluster("", ""), 1, ""), "every storage of VM 100");
	EXPECT_CONTAINS(place(cluster("", ""), 1, "pve4"), "would not keep VM 100");
}

TEST(no_guest_goes_to_a_node_whose_lrm_has_stopped)
{
	struct pnr_ha stopped = cluster("", ""), dead = cluster("", "");

	pnr_json_set_string(pnr_json_get(stopped.lrms, "pve3"), "mode", "restart");
	EXPECT_STR(place(stopped, 1, "pve2,pve3"), "pve2 ");
	pnr_json_set_int(pnr_json_get(dead.lrms, "pve3"), "timestamp", NOW - 60);
	EXPECT_CONTAINS(place(dead, 1, "pve3"), "would not keep VM 100");
}

TEST(a_guest_goes_only_where_ha_will_leave_it)
{
	const char *stays = "\tfailback 0\n", *all = "pve2,pve3";

	EXPECT_STR(place(cluster("", PIN("pve1,pve2", "\tstrict 1\n")), 1, all), "pve2 ");
	EXPECT_STR(place(cluster("", PIN("pve1:1,pve2:2,pve3:1", "")), 1, all), "pve2 ");
	EXPECT_STR(place(cluster("", PIN("pve4", "")), 1, all), "pve3 ");
	EXPECT_STR(place(cluster("", PIN("pve1", "\tdisable\n")), 1, all), "pve3 ");
	EXPECT_STR(place(cluster(stays, PIN("pve1", "")), 1, all), "pve3 ");
	EXPECT_CONTAINS(place(cluster("", PIN("pve1", "")), 1, all), "failback");
	EXPECT_CONTAINS(place(cluster("", PIN("pve1:2,pve2:1", "")), 1, all), "failback");
	EXPECT_CONTAINS(place(cluster(stays, PIN("pve1", "\tstrict 1\n")), 1, all), "rules");
}

TEST(the_groups_of_proxmox_ve_8_count_too)
{
	EXPECT_STR(place(cluster("\tgroup only\n", ""), 1, "pve2,pve3"), "pve2 ");
	EXPECT_STR(place(cluster("\tgroup loose\n", ""), 1, "pve2,pve3"), "pve3 ");
	EXPECT_CONTAINS(place(cluster("\tgroup only\n", ""), 1, "pve3"), "would not keep");
	EXPECT_CONTAINS(place(cluster("\tgroup home\n", ""), 1, "pve3"), "would not keep");
}

TEST(guests_that_belong_together_or_apart_stay_so)
{
	const char *together = TIE("a", "positive", "vm:100,ct:101");

	EXPECT_STR(place(cluster("", together), 2, "pve2,pve3"), "pve3 pve3");
	EXPECT_CONTAINS(place(cluster("", together), 1, "pve3"), "would move ct:101 along");
	EXPECT_CONTAINS(place(cluster("", TIE("a", "negative", "vm:100,vm:200")), 1, "pve2"),
			"would not keep VM 100");
	EXPECT_CONTAINS(place(cluster("", TIE("a", "negative", "vm:100,ct:101")), 2, "pve3"),
			"would not keep CT 101");
	EXPECT_CONTAINS(place(cluster("", TIE("a", "positive", "vm:100,ct:101")
						  TIE("b", "negative", "ct:101,vm:200")),
			      2, "pve2"),
			"would not keep VM 100");
}

TEST(a_migration_that_is_stuck_keeps_its_target)
{
	struct pnr_ha ha = cluster("", "");

	pnr_json_set_string(pnr_ha_service(&ha, "vm:100"), "target", "pve2");
	EXPECT_CONTAINS(place(ha, 1, "pve3"), "would not keep");
}

TEST(the_setting_needs_a_kernel_that_can_discard)
{
	struct pnr_storage storage = { "fast", "192.0.2.1", .abandon_after = 30 };
	struct pnr_error err;

	EXPECT_INT(pnr_ha_check_setting(&storage, "6.5.11-4-pve", &err), 0);
	EXPECT_INT(pnr_ha_check_setting(&storage, "6.14.8-2-pve", &err), 0);
	EXPECT_INT(pnr_ha_check_setting(&storage, "6.2.16-3-pve", &err), -ENOTSUP);
	EXPECT_CONTAINS(err.cause, "before Linux 6.5");
}
