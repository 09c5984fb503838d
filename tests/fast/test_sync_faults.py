"""The sync service when servers, guests and restored files get in its way."""
from support.advice import command_in
from support.cluster import FAST, add_everywhere, definition, listed, set_, settle, wait_for_sync
from support.data import reinstall
from support.fast import wait_for
from support.tree import Report
from support.verdicts import keepers_verdict

LOCK = "/run/lock/qemu-server/lock-100.conf"


def test_the_node_reports_while_an_attempt_waits_for_its_server(cluster, export):
    one, two = cluster.members
    add_everywhere(cluster, "fast", export)
    go_on = []

    def slow_mount(call):
        call.wait_while(lambda: not go_on)
        return cluster.nas.mount_nfs(call)

    two.calls.clear()
    two.stand_ins["mount.nfs"] = slow_mount
    one.pnr("set", "fast", "--options", "noatime", "--wait", 0)
    wait_for(lambda: two.calls, what="the attempt")
    export.mounts[1 if export.mounts[1].node is two else 0].space = lambda: (1 << 40, 0)
    wait_for(lambda: listed(one)["pve2"]["state"] == "degraded", 20, "the report")
    assert listed(one)["pve2"]["sync"] == "waiting"
    go_on.append(True)
    wait_for_sync(one, two, "applied")


def start_guest_at_each_mount(node):
    """Returns a list for the starts, each of which succeeds if it finds the storage active."""
    starts = []

    def start_guest_and_mount(call):
        starts.append(node.start(f"flock {LOCK} test -L /var/lib/pve-nfs-rdma/fast"))
        node.wait_until("grep -q -e '->' /proc/locks || ! pgrep flock")
        return node.lab.nas.mount_nfs(call)

    node.stand_ins["mount.nfs"] = start_guest_and_mount
    return starts


def test_a_guest_that_starts_during_a_remount_waits_for_it(node, export):
    node.add("fast", export)
    node.run("mkdir -p /run/lock/qemu-server")
    node.start_guest(100, "fast:100/disk.raw")
    set_(node, "fast", "--options", "noatime")
    starts = start_guest_at_each_mount(node)
    node.stop_guest(100)
    wait_for_sync(node, node, "applied")
    assert [start.wait(status=None).status for start in starts] == [0]


def test_add_does_not_remount_under_a_guest_that_starts_meanwhile(node, export):
    node.add("fast", export)
    node.run("mkdir -p /run/lock/qemu-server")
    node.start_guest(100, "fast:100/disk.raw")
    node.stop_guest(100)
    starts = start_guest_at_each_mount(node)
    node.add("fast", export, "--options", "noatime")
    assert [start.wait(status=None).status for start in starts] == [0]

    # The trial of a new address is the last thing before the storage is taken away.
    node.stand_ins["mount.nfs"] = lambda call: (
        node.start_guest(100, "fast:100/disk.raw"), node.lab.nas.mount_nfs(call))[1]
    other = export.source.replace(node.lab.nas.address, node.lab.nas.second_address)
    assert "has just begun" in node.pnr("add", "fast", other, status=1).err
    assert node.nfs_mounts() == {FAST: export.source} and node.is_guarded("fast")


def test_a_planned_change_raises_no_alarm(lab, node, export):
    other = lab.nas.export("/export/other")
    lab.nas.shares_connections = True
    node.add("fast", export)
    node.add("other", other)
    node.start_guest(100, "fast:100/disk.raw")
    set_(node, "fast", "--nconnect", 4)
    mounts = len(other.mounts)
    assert node.pnr("add", "other", "--json").json["pending"] and len(other.mounts) == mounts

    for name in "fast", "other":
        node.check_now(name)
        wait_for(lambda: keepers_verdict(node, name) == ("ok", "pending"))
        assert "nconnect is 1, not 4" in node.status(name)["cause"]
    node.pnr("status")
    node.pnr("status", "--output-format", "nagios")
    Report(node.pnr("doctor", "--json")).expect_nothing()
    assert "degraded" not in node.journal()

    node.stop_guest(100)
    wait_for(lambda: [node.status(name)["connections"] for name in ("fast", "other")] == [4, 4], 60)


def fail_a_remount(node, export):
    node.add("fast", export)
    node.start_guest(100, "fast:100/disk.raw")
    set_(node, "fast", "--nfs-version", "4.1")
    node.stand_ins["mount.nfs"] = lambda call: (
        call.fail(32, "mount.nfs: Protocol not supported") if "vers=4.1" in call.arguments[-1]
        else node.lab.nas.mount_nfs(call))
    node.stop_guest(100)
    wait_for_sync(node, node, "failed")


def test_a_remount_that_fails_brings_the_old_mount_back(node, export):
    fail_a_remount(node, export)
    assert "Protocol not supported" in listed(node)["pve1"]["error"]["cause"]
    assert node.nfs_mounts() == {FAST: export.source} and node.is_guarded("fast")
    assert node.status("fast")["fault"] == "differs"

    node.stand_ins["mount.nfs"] = node.lab.nas.mount_nfs
    assert set_(node, "fast")[1]["pve1"]["sync"] == "applied"


def test_a_failure_does_not_outlive_its_definition(node, export):
    fail_a_remount(node, export)
    node.start_guest(100, "fast:100/disk.raw")
    assert node.status("fast")["fault"] == "differs"
    # The line stays as it is and the share is busy, so sync makes no attempt at this revision.
    set_(node, "fast")
    wait_for(lambda: node.status("fast")["fault"] == "pending")


def test_a_server_that_is_read_only_for_a_while_changes_no_setting(lab, node, export):
    node.add("fast", export, "--content", "iso")
    node.pnr("set", "fast")
    before = definition(lab)
    export.read_only = True
    for command in ("set", "add"):
        node.refuses(command, "fast", "--nconnect", 4, code="read-only")
    assert definition(lab) == before
    assert set_(node, "fast", "--options", "ro")[1]["pve1"]["sync"] == "applied"


def test_a_name_that_has_a_new_address(cluster, export):
    one, two, nas = *cluster.members, cluster.nas
    one.pnr("add", "fast", f"nas:{export.path}", "--transport", "tcp", "--all-nodes")
    two.start_guest(100, "fast:100/disk.raw")
    for node in one, two:
        node.write("/etc/hosts", f"127.0.0.1 localhost\n{nas.second_address} nas\n")
    nas.lose(nas.address)
    wait_for(lambda: f"nas now leads to {nas.second_address}" in str(two.status("fast")), 90)
    # The guest may have written to the old address what the new one lacks.
    wait_for(lambda: "--accept-share" in str(one.status("fast")["remedy"]), 90)
    advice = one.status("fast")["remedy"]
    assert not one.is_guarded("fast")

    two.stop_guest(100)
    wait_for(lambda: keepers_verdict(two, "fast")[1] == "unproven", 60)
    one.run(command_in(advice, "pve-nfs-rdma set %s %s --accept-share"))
    wait_for(lambda: one.is_guarded("fast") and two.is_guarded("fast"), 60)


def test_a_reinstalled_node_with_its_old_fstab_boots_at_once(lab, node, export):
    add_everywhere(lab, "fast", export)
    reinstall(node, fstab=node.read("/etc/fstab"))
    assert FAST in node.read("/var/log/mounts-at-guests-start")
    settle(node)
    wait_for(lambda: keepers_verdict(node, "fast") == ("ok", None), what="a storage that is ok")
