"""One definition for the cluster: set, list, exceptions, and the nodes that follow."""
import json

import pytest

from support.cluster import (FAST, add_everywhere, definition, line_of, listed, set_, settle,
                             wait_for_sync)
from support.fast import wait_for
from support.plugin import PERL, STAND_IN


@pytest.fixture
def nodes(cluster, export):
    add_everywhere(cluster, "fast", export)
    return cluster.members


def live_options(node, path=FAST):
    return node.run(f"grep ' {path} ' /proc/mounts").out


def test_set_changes_every_node_without_ssh(cluster, nodes, export):
    one, two = nodes
    two.sshd.unreachable = True
    before = [node.traces() for node in nodes], definition(cluster)
    planned = one.pnr("set", "fast", "--options", "noatime", "--dry-run").out
    assert "+ fast: options noatime" in planned and "would change" in planned
    assert ([node.traces() for node in nodes], definition(cluster)) == before

    result, rows = set_(one, "fast", "--options", "noatime", "--content", "images,iso")
    assert result["changed"] and [row["sync"] for row in rows.values()] == ["applied"] * 2
    assert line_of(one) == line_of(two) and "noatime" in line_of(one)
    assert all("noatime" in live_options(node) for node in nodes)
    assert "content images,iso" in two.read("/etc/pve/storage.cfg")
    assert definition(cluster)["entry"]["content"] == "images,iso"
    assert all(node.pnr("status").status == 0 for node in nodes)
    assert not set_(two, "fast", "--options", "noatime")[0]["changed"]

    text = two.pnr("list").out
    assert f"fast: {export.source} on {FAST}" in text and "--options noatime" in text
    assert [line.split() for line in text.splitlines()[-2:]] == [
        [name, "ok", "applied", "-"] for name in ("pve1", "pve2")]


def test_one_command_without_ssh_finds_a_hung_node(cluster, nodes, export):
    one, two = nodes

    def wait_for_check(status):
        wait_for(lambda: settle(two) or one.pnr("list", "--check", status=None).status == status,
                 90)

    logins = len(two.sshd.commands)
    wait_for_check(0)
    export.hang(two)
    wait_for_check(1)
    assert listed(one)["pve2"]["fault"] == "hung"
    assert one.pnr("list", "--output-format", "nagios", status=2).out.startswith(
        "NFS-RDMA CRITICAL - fast on pve2 is hung | ")
    export.heal()
    wait_for_check(0)
    assert len(two.sshd.commands) == logins
    one.quorate = False
    wait_for_check(1)
    assert "UNKNOWN - this node has no quorum" in one.pnr(
        "list", "--output-format", "nagios", status=3).out


def test_a_change_that_fails_here_is_not_published(cluster, nodes):
    before = definition(cluster)
    other = cluster.nas.export("/export/other")
    nodes[0].refuses("set", "fast", other.source, code="wrong-share")
    nodes[0].refuses("set", "fast", "--options", "soft", code="soft-mount")
    nodes[0].refuses("set", "fast", "--path", "/mnt/elsewhere", code="id-in-use")
    assert "is it 'fast'?" in nodes[0].refuses("set", "fats", code="no-storage")["cause"]
    assert "is it 'fast'?" in nodes[0].refuses("add", "fats", "--follow",
                                               code="no-definition")["cause"]
    assert "is it 'pve2'?" in nodes[0].pnr("set", "fast", "--nodes", "pev2", status=2).err

    # A copy has the marker, but guests on two nodes would see two versions of their disks.
    (other.directory / ".pve-nfs-rdma.fast").mkdir()
    nodes[1].start_guest(100, "fast:100/disk.raw")
    nodes[0].refuses("set", "fast", other.source, code="wrong-share")
    assert definition(cluster) == before


def test_a_node_that_fails_is_named_and_tries_again_at_the_next_set(cluster, nodes):
    one, two = nodes
    working, before = two.stand_ins["mount.nfs"], two.traces()
    two.stand_ins["mount.nfs"] = lambda call: call.fail(32, "mount.nfs: Protocol error")
    result, rows = set_(one, "fast", "--options", "noatime", status=1)
    assert not result["ok"] and (rows["pve1"]["sync"], rows["pve2"]["sync"]) == (
        "applied", "failed")
    assert "Protocol error" in rows["pve2"]["error"]["cause"] and two.traces() == before

    calls = len(two.calls)
    settle(two)
    assert len(two.calls) == calls, "it must back off"
    row = two.status("fast")
    assert row["definition"]["differences"] == "options is empty, not noatime"
    assert any("definition" in drift for drift in row["drift"])
    assert 'definition_differs{storage="fast"} 1' in two.pnr(
        "status", "--output-format", "prometheus", status=1).out

    two.stand_ins["mount.nfs"] = working
    assert set_(one, "fast")[1]["pve2"]["sync"] == "applied"


def test_a_busy_share_changes_once_its_guest_has_left(cluster, nodes, export):
    one, two = nodes
    two.start_guest(100, "fast:100/disk.raw", f"exec sleep infinity >{FAST}/images/disk.raw")
    rows = set_(one, "fast", "--options", "noatime")[1]
    assert (rows["pve2"]["sync"], rows["pve2"]["guests_to_move"]) == ("pending", [100])
    assert rows["pve2"]["details"][1:] == ["fast is in use by VM 100"]
    assert "noatime" in line_of(two) and "noatime" not in live_options(two)
    assert two.is_guarded("fast")

    two.stop_guest(100)
    wait_for_sync(one, two, "applied")
    assert "noatime" in live_options(two) and two.is_guarded("fast")


def test_nconnect_changes_for_all_that_share_the_connections(cluster, nodes):
    one, two = nodes
    cluster.nas.shares_connections = True
    add_everywhere(cluster, "iso", cluster.nas.export("/export/iso"), "--content", "iso")
    (cluster.etc_pve / "pve-nfs-rdma/iso.json").unlink()
    error = one.refuses("add", "fast", "--nconnect", 4, code="nconnect-conflict")
    assert "pve-nfs-rdma set iso --nconnect 4" in error["remedy"]
    two.start_guest(100, "iso:iso/a.iso")

    done = one.pnr("set", "fast", "--nconnect", 4, "--json")
    assert done.json["together"] == ["iso"] and "share these connections: iso" in done.err
    assert [(row["sync"], row["guests_to_move"]) for row in done.json["nodes"]] == [
        ("applied", []), ("pending", [100])]

    def connections(node):
        return [node.status(name)["connections"] for name in ("fast", "iso")]

    assert (connections(one), connections(two)) == ([4, 4], [1, 1])
    # No guest is on fast, and mounting it alone again would change nothing.
    row = two.status("fast")
    assert row["fault"] == "pending" and "'pve-nfs-rdma list fast'" in row["remedy"]
    assert "pve-nfs-rdma add" not in two.pnr("doctor", "fast", status=None).out
    two.stop_guest(100)
    wait_for_sync(one, two, "applied")
    assert connections(two) == [4, 4]
    set_(two, "iso", "--nconnect", 1)
    assert connections(one) == connections(two) == [1, 1]


def test_a_node_that_was_off_follows_before_its_guests_start(cluster, nodes):
    one, two = nodes
    two.shut_down()
    cluster.announce(offline=[two])
    assert set_(one, "fast", "--options", "noatime")[1]["pve2"]["sync"] == "offline"
    add_everywhere(cluster, "second", cluster.nas.export("/export/second"))

    cluster.announce()
    two.power_on()
    two.wait_for_boot()
    mounts = two.read("/var/log/mounts-at-guests-start").splitlines()
    assert any(FAST in mount and "noatime" in mount for mount in mounts)
    assert any("/mnt/pve/second" in mount for mount in mounts)
    assert two.read("/etc/fstab") == one.read("/etc/fstab")


def test_a_node_that_joins_later_follows_once_it_has_quorum(cluster, nodes):
    one, three = cluster.pve1, cluster.pve3
    cluster.start([three], product=False)
    assert listed(one)["pve3"]["sync"] == "unknown"

    three.quorate = False
    three.unpack(cluster.product)
    three.run("systemctl daemon-reload; systemctl start pve-nfs-rdma-sync")
    settle(three)
    assert three.nfs_mounts() == {}

    three.quorate = True
    wait_for(lambda: listed(one)["pve3"]["sync"] == "applied", 30, "the new node")
    assert line_of(three) == line_of(one) and three.is_guarded("fast")
    assert three.sshd.commands == []


def test_a_node_that_missed_the_removal_cleans_up_unless_the_share_is_in_use(cluster, nodes):
    one, two = nodes
    two.run(f"systemd-run -q -u holder --service-type=exec --working-directory {FAST} sleep 999")
    two.sshd.unreachable = True
    assert one.pnr("remove", "fast", "--all-nodes", "--json").json["left_out"] == ["pve2"]
    assert definition(cluster)["nodes"] == {"pve2": "to-clean-up"}
    wait_for_sync(one, two, "pending")
    assert FAST in two.nfs_mounts()

    two.run("systemctl stop holder")
    wait_for(lambda: settle(two) or definition(cluster) is None, what="the clean-up")
    assert two.nfs_mounts() == {} and line_of(two) == ""
    settle(one, two)
    assert one.pnr("list", "--json").json["storages"] == []


def test_a_node_can_differ_or_stay_out_on_purpose(cluster, nodes, export):
    one, two = nodes
    direct = export.source.replace(cluster.nas.address, cluster.nas.second_address)
    assert "differs from the cluster on purpose" in two.pnr("add", "fast", direct).err
    assert definition(cluster)["nodes"] == {"pve2": {"source": direct}}
    assert two.status("fast")["definition"] == {
        "state": "active", "differences": None, "left_out": False,
        "exception": f"source is {direct}, not {export.source}"}
    assert 'definition_exception{storage="fast"} 1' in two.pnr(
        "status", "--output-format", "prometheus").out
    assert "on purpose" in two.pnr("doctor", "fast", status=None).out
    two.refuses("set", "fast", "192.0.2.3:/export/vm", code="node-differs")

    rows = set_(two, "fast", export.source, "--options", "noatime")[1]
    assert rows["pve2"]["sync"] == "applied" and direct in rows["pve2"]["exception"]
    assert line_of(two) == line_of(one).replace(export.source, direct) != line_of(one)
    two.pnr("add", "fast", "--follow")
    assert line_of(two) == line_of(one) and definition(cluster)["nodes"] == {}

    two.pnr("remove", "fast", "--this-node")
    settle(two)
    assert two.nfs_mounts() == {} and listed(one)["pve2"]["sync"] == "left-out"
    row = two.status("fast")
    assert "on purpose" in row["cause"] and row["next_command"] == "pve-nfs-rdma add fast --follow"
    guard, = (check for check in two.pnr("doctor", "fast", "--json", status=None).json["checks"]
              if check["id"] == "guard")
    assert (guard["state"], guard["remedy"]) == ("warning", row["remedy"])
    assert 'definition_exception{storage="fast"} 1' in two.pnr(
        "status", "fast", "--output-format", "prometheus", status=1).out
    one.pnr("status", "--all-nodes")
    two.write("/etc/pve/nodes/pve2/qemu-server/100.conf", "scsi0: fast:100/vm-100-disk-0.raw\n")
    assert "on purpose" in one.pnr("status", "--all-nodes", status=1).out
    two.pnr("add", "fast", "--follow")
    assert line_of(two) == line_of(one) and definition(cluster)["nodes"] == {}


def test_a_single_node_sets_and_restores_its_stanza(lab, node, export):
    node.add("fast", export, "--content", "iso")
    assert set_(node, "fast", "--boot-wait", 7)[1]["pve1"]["sync"] == "applied"
    assert "boot-wait=7" in line_of(node)
    node.pnr("add", "fast", "--boot-wait", 8)
    assert (definition(lab)["settings"]["boot-wait"], definition(lab)["nodes"]) == ("8", {})
    node.run("pvesm set fast --content iso,backup --prune-backups keep-last=3")
    settle(node)
    before = node.run("pve-nfs-rdma-stanza show fast --json").json

    node.run("pvesm remove fast")
    settle(node)
    assert "dir: fast" not in node.read("/etc/pve/storage.cfg") and FAST in node.nfs_mounts()
    node.pnr("add", "fast")
    assert node.run("pve-nfs-rdma-stanza show fast --json").json == before


def test_a_healthy_cluster_writes_nothing_and_a_flapping_one_little(cluster, nodes, export):
    one = nodes[0]
    settle(*nodes)
    cluster.etc_pve_writes.clear()
    for _ in range(3):
        settle(*nodes)
    assert cluster.etc_pve_writes == []

    one.run("systemctl kill --signal=STOP pve-nfs-rdma@fast")
    state = json.loads(one.read("/run/pve-nfs-rdma/fast.keeper"))
    for flap in range(14):
        one.write("/run/pve-nfs-rdma/fast.keeper",
                  json.dumps(state | {"state": ("hung", "ok")[flap % 2]}))
        settle(one)
    assert 1 <= cluster.etc_pve_writes.count(("pve1", "rename")) <= 7


def test_each_change_of_state_reaches_the_cluster_log(node, export):
    node.write(f"/{PERL}/PVE/SafeSyslog.pm", (STAND_IN / PERL / "PVE/SafeSyslog.pm").read_text())
    node.write(f"/{PERL}/PVE/Cluster.pm", r"""package PVE::Cluster; use PVE::SafeSyslog;
        sub log_msg { splice @_, 1, 0, PVE::SafeSyslog::tag();
                      open my $f, '>>', '/var/log/cluster'; print $f join('|', @_), "\n"; close $f;
                      sleep 999 if -e '/run/stalled' } 1;""")
    node.add("fast", export)
    node.run("touch /run/stalled")
    export.make_stale()
    export.mount_error = "bad \x01 byte \\ here"
    node.wait_until("grep -q unmounted /var/log/cluster")
    export.heal()
    node.wait_until("grep -q 'is ok' /var/log/cluster")
    log = node.read("/var/log/cluster").splitlines()
    assert log[0].startswith(
        "err|pve-nfs-rdma|root@pam|NFS/RDMA storage 'fast' is stale: the handle is stale")
    assert "bad ?x01 byte ? here" in log[1] and "\\" not in "".join(log)
    assert log[-1] == "info|pve-nfs-rdma|root@pam|NFS/RDMA storage 'fast' is ok"
