#include "host/adapter.h"
#include "host/module.h"
#include "host/route.h"
#include "tests/unit/harness.h"

#define MLX "sys/class/infiniband/mlx5_0/"
#define GID_192_0_2_7 "0000:0000:0000:0000:0000:ffff:c000:0207\n"

/* The adapter that serves an address, or NULL. */
static const char *serving(const char *interface, const char *source)
{
	static struct pnr_port found;
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(ports) struct pnr_ports ports = { 0 };

	EXPECT_INT(pnr_ports_read(ctx, &ports, NULL), 0);

	const struct pnr_port *port = pnr_ports_serving(ctx, &ports, interface, source);

	if (!port)
		return NULL;
	found = *port;
	return found.adapter;
}

TEST(ports_are_sorted_and_described)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(ports) struct pnr_ports ports = { 0 };
	uint64_t count = 0;

	EXPECT_INT(pnr_ports_read(ctx, &ports, NULL), 0);
	EXPECT_INT(ports.count, 0);
	test_write("sys/class/infiniband/mlx5_10/ports/1/state", "1: DOWN\n");
	test_write("sys/class/infiniband/mlx5_2/ports/1/state", "4: ACTIVE\n");
	test_write("sys/class/infiniband/mlx5_2/ports/1/rate", "2.5 Gb/sec (1X SDR)\n");
	test_write("sys/class/infiniband/mlx5_2/ports/1/counters/symbol_error", "5000000000\n");
	test_write("sys/class/infiniband/mlx5_2/ports/1/counters/link_downed", "N/A (no PMA)\n");
	EXPECT_INT(pnr_ports_read(ctx, &ports, NULL), 0);
	EXPECT_INT(ports.count, 2);
	EXPECT(ports.items[0].active && !ports.items[1].active);
	EXPECT_INT(ports.items[0].rate_mbps, 2500);
	EXPECT_STR(ports.items[1].state, "DOWN");
	EXPECT(pnr_port_counter(ctx, &ports.items[0], "counters/symbol_error", &count));
	EXPECT_INT(count, 5000000000);
	EXPECT(!pnr_port_counter(ctx, &ports.items[0], "counters/link_downed", &count));
}

TEST(roce_needs_the_address_on_that_interface)
{
	test_write(MLX "ports/1/gids/0", "0000:0000:0000:0000:0000:0000:0000:0000\n");
	test_write(MLX "ports/1/gids/5", GID_192_0_2_7);
	test_write(MLX "ports/1/gid_attrs/ndevs/5", "vmbr1\n");
	test_write(MLX "ports/1/gids/9", "2001:0db8:0000:0000:0000:0000:0000:0007\n");
	test_write(MLX "ports/1/gid_attrs/ndevs/9", "ens1\n");
	EXPECT_STR(serving("vmbr1", "192.0.2.7"), "mlx5_0");
	EXPECT_STR(serving("ens1", "2001:db8::7"), "mlx5_0");
	EXPECT(!serving("ens1", "192.0.2.7") && !serving("vmbr1", "192.0.2.8"));
}

TEST(an_active_port_of_a_bond_is_preferred)
{
	for (int i = 0; i < 3; i++) {
		const char *port = PNR_FMT("sys/class/infiniband/mlx5_%d/ports/1", i);

		test_write(PNR_FMT("%s/state", port), i == 1 ? "4: ACTIVE\n" : "1: DOWN\n");
		test_write(PNR_FMT("%s/gids/2", port), GID_192_0_2_7);
		test_write(PNR_FMT("%s/gid_attrs/ndevs/2", port), "bond0\n");
	}
	EXPECT_STR(serving("bond0", "192.0.2.7"), "mlx5_1");
}

TEST(infiniband_is_found_by_the_hardware_address)
{
	test_write(MLX "ports/1/link_layer", "InfiniBand\n");
	test_write(MLX "ports/1/gids/0", "fe80:0000:0000:0000:0002:c903:00a1:b2c1\n");
	test_write("sys/class/net/ib0/address",
		   "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:a1:b2:c1\n");
	test_write("sys/class/net/ib1/address",
		   "80:00:02:09:fe:80:00:00:00:00:00:00:00:02:c9:03:00:a1:b2:c2\n");
	EXPECT_STR(serving("ib0", "192.0.2.7"), "mlx5_0");
	EXPECT(!serving("ib1", "192.0.2.7"));
}

TEST(iwarp_takes_a_vlan_but_no_bridge)
{
	test_write("sys/class/infiniband/irdma0/node_type", "4: RNIC\n");
	test_write("sys/class/infiniband/irdma0/ports/1/gids/0",
		   "0200:0000:0001:0000:0000:0000:0000:0000\n");
	test_write("sys/class/infiniband/irdma0/ports/1/gid_attrs/ndevs/0", "ens1\n");
	test_write("sys/class/net/ens1.7/uevent", "DEVTYPE=vlan\nINTERFACE=ens1.7\n");
	test_write("sys/class/net/ens1.7/lower_ens1", "");
	test_write("sys/class/net/vmbr1/uevent", "DEVTYPE=bridge\n");
	test_write("sys/class/net/vmbr1/lower_ens1", "");
	EXPECT_STR(serving("ens1", "192.0.2.7"), "irdma0");
	EXPECT_STR(serving("ens1.7", "192.0.2.7"), "irdma0");
	EXPECT(!serving("vmbr1", "192.0.2.7"));
}

TEST(a_route_names_its_source_and_adapter)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_route route;
	struct pnr_error err;

	test_write("sys/class/net/lo/speed", "25000\n");
	test_write(MLX "ports/2/gids/1", "0000:0000:0000:0000:0000:ffff:7f00:0001\n");
	EXPECT_INT(pnr_route_find(ctx, "127.0.0.1", &route, &err), 0);
	EXPECT_STR(route.source, "127.0.0.1");
	EXPECT_STR(route.interface, "lo");
	EXPECT_STR(route.adapter, "mlx5_0");
	EXPECT(route.port == 2 && route.mtu >= 1280 && route.speed_mbps == 25000);
	EXPECT_INT(pnr_route_find(ctx, "nas", &route, &err), -EINVAL);
}

TEST(a_blacklist_is_reported_but_does_not_stop_a_loaded_module)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_error err;

	EXPECT_INT(pnr_module_load(ctx, &err), -ENOENT);
	EXPECT_STR(err.code, "module-missing");
	test_write("sys/module/rpcrdma/initstate", "live\n");
	EXPECT_INT(pnr_module_check(ctx, &err), 0);
	test_write("etc/modprobe.d/local.conf", "blacklist rpcrdma\n");
	EXPECT_INT(pnr_module_check(ctx, &err), -EPERM);
	test_write("etc/modprobe.d/local.conf", "install rpcrdma /bin/false\n");
	EXPECT_INT(pnr_module_check(ctx, &err), -EPERM);
	EXPECT_INT(pnr_module_load(ctx, &err), 0);
	test_write("proc/cmdline", "ro module_blacklist=nouveau,bnxt_re quiet\n");
	EXPECT(pnr_module_is_blacklisted(ctx, "bnxt_re") &&
	       !pnr_module_is_blacklisted(ctx, "bnxt"));
}

TEST(a_loaded_module_that_does_not_use_sunrpc_is_a_dummy)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	struct pnr_error err;

	test_write("sys/module/rpcrdma/holders/.keep", "");
	test_write("sys/module/sunrpc/holders/nfs", "");
	EXPECT_INT(pnr_module_load(ctx, &err), -ENOTSUP);
	test_write("sys/module/sunrpc/holders/rpcrdma", "");
	EXPECT_INT(pnr_module_load(ctx, &err), 0);
}
