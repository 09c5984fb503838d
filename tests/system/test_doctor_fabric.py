"""Adapters that the lab lacks: sysfs trees, with the route from a network namespace of our own."""
import contextlib
import itertools
import threading

import pytest

from support.programs import BUILD, execute
from support.tree import OPTIONS, Report, Tree

GID = "::ffff:192.0.2.11"
NETWORK = """ip link add "$1" mtu "$2" type veth peer name peer
ip link set "$1" up; ip link set peer up; ip address add 192.0.2.11/24 dev "$1"; shift 2; exec "$@"
"""


@pytest.fixture
def node(tmp_path):
    tree = Tree(tmp_path)
    tree.software()
    tree.share()
    tree.mounted("rdma")
    tree.interface("ens1")
    tree.port(gid=GID, interface="ens1")
    return tree


def doctor(node, interface="ens1", mtu=9000):
    return Report(execute(["unshare", "--net", "sh", "-ec", NETWORK, "sh", interface, mtu,
                           BUILD / "pve-nfs-rdma", "doctor", "--root", node.root, "--json"], None))


@contextlib.contextmanager
def meanwhile(step):
    """Calls step(1), step(2) and so on, until the block ends."""
    done = threading.Event()

    def repeat():
        for number in itertools.takewhile(lambda _: not done.wait(0.02), itertools.count(1)):
            step(number)

    thread = threading.Thread(target=repeat)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


def test_a_plain_roce_port_with_old_errors(node):
    node.write(f"{node.port()}/hw_counters/packet_seq_err", "123456\n")
    report = doctor(node).expect_nothing()
    assert report["mtu"]["seen"] == "9000 on ens1, for RoCE packets of 4096 bytes"
    assert report["port-errors"]["state"] == report["retransmissions"]["state"] == "ok"


def test_no_route(node):
    node.share(server="198.51.100.1")
    assert doctor(node).expect_first("route", "failed")["gid"]["state"] == "skipped"


def test_a_route_past_the_adapter(node):
    doctor(node, "eno1").expect_first("gid", "failed", "leaves by eno1 (veth)")


def test_the_routes_port_is_down_while_another_is_up(node):
    node.port(state="1: DOWN", phys_state="2: Polling")
    node.port("mlx5_1")
    doctor(node).expect_first("link", "failed", "mlx5_0 port 1 is DOWN")


def test_a_bridge_on_roce_and_on_iwarp(node):
    node.interface("vmbr1", "bridge", ["ens1"])
    node.port(gid=GID, interface="vmbr1")
    doctor(node, "vmbr1").expect_first("interface", "warning", "bridge vmbr1")
    node.port(gid="200::1", interface="ens1", **{"../../node_type": "4: RNIC"})
    doctor(node, "vmbr1").expect_first("gid", "failed", "bridge vmbr1")


@pytest.mark.parametrize("mode, second_port, second_adapter, sound", [
    ("active-backup", "0000:02:00.0", "rocep2s0f0", True),
    ("802.3ad", "0000:01:00.1", None, True),
    ("802.3ad", "0000:01:00.0", "rocep1s0f0", True),
    ("802.3ad", "0000:01:00.1", "rocep1s0f1", False),
    ("802.3ad", "0000:02:00.0", None, False),
])
def test_a_vlan_on_a_bond(node, mode, second_port, second_adapter, sound):
    node.hardware("ens1", "0000:01:00.0", "mlx5_core", "rocep1s0f0", "bond0")
    node.hardware("ens2", second_port, "mlx5_core", second_adapter, "bond0")
    node.interface("bond0", "bond", ["ens1", "ens2"], mode=mode)
    node.interface("bond0.7", "vlan", ["bond0"])
    node.port("rocep1s0f0", gid=GID, interface="bond0.7")
    report = doctor(node, "bond0.7")
    report.expect_nothing() if sound else report.expect_first("interface", "warning", mode)


def test_a_bond_that_changes_its_hardware_address(node):
    node.hardware("ens1", "0000:01:00.0", "mlx5_core", "rocep1s0f0", "bond0")
    node.interface("bond0", "bond", ["ens1"], mode="active-backup")
    node.port("rocep1s0f0", gid=GID, interface="bond0")
    node.write("sys/class/net/bond0/bonding/fail_over_mac", "none 0\n")
    doctor(node, "bond0").expect_nothing()
    node.write("sys/class/net/bond0/bonding/fail_over_mac", "active 1\n")
    doctor(node, "bond0").expect_first("interface", "warning", "hardware address")


def test_a_bond_takes_rdma_from_an_e810(node):
    node.write("sys/module/ice/initstate", "live\n")
    node.hardware("ens2", "0000:02:00.0", "ice", master="bond0")
    node.interface("bond0", "bond", ["ens2"], mode="active-backup")
    doctor(node, "bond0").expect_first("gid", "failed", "take ens2 out of the bond")
    doctor(node, "eno1").expect_first("gid", "failed", "leaves by eno1")
    node.remove("sys/class/infiniband")
    doctor(node, "bond0").expect_first("adapter", "failed", "take ens2 out of the bond")
    node.interface("bond0", "bridge", ["ens2"])
    doctor(node, "bond0").expect_first("adapter", "failed", "modprobe irdma")


def test_an_adapter_without_roce_v2(node):
    node.port(**{"gid_attrs/types/3": "IB/RoCE v1"})
    assert "RoCE v1 only" in doctor(node).expect_nothing()["gid"]["seen"]
    node.port(**{"gid_attrs/types/4": "RoCE v2"})
    assert "v1" not in doctor(node)["gid"]["seen"]


def test_a_driver_whose_loss_counters_are_unknown_is_not_passed(node):
    node.port(**{"counters/symbol_error": 0, "hw_counters/something_new": 0})
    assert doctor(node)["port-errors"]["state"] == "skipped"


@pytest.mark.parametrize("missing", ["etc/libibverbs.d", "dev/infiniband"])
def test_a_mount_needs_no_verbs_provider(node, missing):
    node.remove(missing)
    doctor(node).expect_first("providers", "warning", "mounts work")
    node.mounted("tcp")
    doctor(node).expect_first("providers", "failed")


def test_pnfs_is_not_plain_rdma(node):
    node.mounted("rdma", pnfs="LAYOUT_FLEX_FILES")
    doctor(node).expect_first("pnfs", "warning", "transport")


def test_mtus_that_are_too_small(node):
    doctor(node, mtu=1100).expect_first("mtu", "warning", "512 bytes")
    node.interface("ens2", mtu=1500)
    node.interface("bond0", "bond", ["ens1", "ens2"], mode="active-backup")
    node.port(gid=GID, interface="bond0")
    doctor(node, "bond0").expect_first("mtu", "warning", "1500 on ens2")


def test_infiniband(node):
    node.port(gid="fe80::2:c903:a1:b2c1", link_layer="InfiniBand", rate="100 Gb/sec (4X EDR)")
    node.write("sys/class/net/ib0/address",
               "80:00:02:08:fe:80:00:00:00:00:00:00:00:02:c9:03:00:a1:b2:c1\n")
    assert "100 Gb/s" in doctor(node, "ib0", 2044).expect_nothing()["link"]["seen"]


@pytest.mark.parametrize("counter, word", [("hw_counters/out_of_sequence", "flow control"),
                                           ("hw_counters/sq_num_to", "flow control"),
                                           ("../../hw_counters/ip4RetransSegs", "drops packets"),
                                           ("counters/symbol_error", "cable")])
def test_port_errors_that_rise(node, counter, word):
    file = node.root / node.port() / counter

    def count(number):
        node.write("next", f"{number}\n")
        (node.root / "next").rename(file)

    node.write(file, "0\n")
    with meanwhile(count):
        doctor(node).expect_first("port-errors", "warning", f"{file.name} +", word)


@pytest.mark.parametrize("counter, word", [("connects", " 0 calls"), ("transmissions", " 0 conn")])
def test_a_mount_that_reconnects_or_repeats_itself(node, counter, word):
    with meanwhile(lambda number: node.mounted("rdma", **{counter: 10 + number})):
        doctor(node).expect_first("retransmissions", "warning", word)


def test_tcp_in_place_of_rdma(node):
    node.mounted("tcp")
    doctor(node).expect_first("transport", "failed", "over TCP", "--adopt")
    node.remove("etc/fstab")
    node.write("etc/pve/storage.cfg")
    doctor(node).expect_first("transport", "failed", "over TCP")


def test_a_share_on_tcp_needs_no_adapter(node):
    node.share("proto=tcp,vers=4.2")
    node.mounted("tcp")
    node.write("proc/self/mountinfo",
               (node.root / "proc/self/mountinfo").read_text().replace("port=20049,", ""))
    node.remove("sys/class/infiniband")
    assert doctor(node).expect_nothing()["transport"]["state"] == "ok"


@pytest.mark.parametrize("kernel, word", [("6.8.12-9-pve", "ignores"), ("6.14.8", "again")])
def test_fewer_connections_than_asked_for(node, kernel, word):
    node.share(f"{OPTIONS},nconnect=4")
    node.mounted("rdma", "rdma")
    node.write("proc/sys/kernel/osrelease", kernel)
    doctor(node).expect_first("nconnect", "warning", "2 of 4", word)


def test_hidden_files_name_their_disk(node):
    node.write("mnt/pve/fast/dump/backup.vma", "data")
    doctor(node).expect_first("hidden-files", "warning", "rpool/ROOT/pve-1")


def doctor_after(node, commands):
    script = NETWORK.replace("shift 2", f"{commands}; shift 2")
    return Report(execute(["unshare", "--net", "sh", "-ec", script, "sh", "ens1", 9000,
                           BUILD / "pve-nfs-rdma", "doctor", "--root", node.root, "--json"], None))


@pytest.mark.parametrize("command, seen", [
    ("route add blackhole 192.0.0.0/21", "blackhole route for 192.0.0.0/21"),
    ("route add prohibit default", "prohibit route for 0.0.0.0/0"),
    ("rule add pref 40000 to 192.0.2.0/25 blackhole", "blackhole rule for 192.0.2.0/25"),
])
def test_a_route_that_would_fail_a_hard_mount_once_the_link_is_down(node, command, seen):
    doctor_after(node, f"ip {command}").expect_first("fatal-routes", "warning", seen)


def test_routes_that_a_hard_mount_waits_out_or_never_meets(node):
    doctor_after(node, "ip route add unreachable default; ip route add blackhole 192.0.2.128/25; "
                 "ip rule add from 198.51.100.7 prohibit").expect_nothing()


def test_a_standby_behind_the_same_port(node):
    node.share(options=f"{OPTIONS},x-pve-nfs-rdma.standby=192.0.2.2")
    assert "both reached through mlx5_0 port 1" in doctor(node)["standby-ports"]["seen"]
