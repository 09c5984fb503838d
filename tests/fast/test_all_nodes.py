"""add, remove and status with --all-nodes."""
import re

from support.cluster import add_everywhere

FAST = "/mnt/pve/fast"
EVERYWHERE = ("--transport", "tcp", "--all-nodes")


def rows(result):
    return {row["name"]: row.get("error") or row["result"] for row in result.json["nodes"]}


def traces(cluster):
    return [node.traces() for node in cluster.members]


def test_add_status_and_remove_reach_every_node(cluster):
    one, two = cluster.members
    odd = cluster.nas.export("/export/it's$(id);<b>")
    before = traces(cluster)

    added = rows(one.add("fast", odd, "--all-nodes", "--json"))
    assert (added["pve1"]["changed"], added["pve2"]["changed"]) == (True, True)
    assert one.nfs_mounts() == two.nfs_mounts() == {FAST: odd.source}
    assert one.read("/etc/fstab") == two.read("/etc/fstab")
    assert two.read("/etc/pve/storage.cfg").count("dir: fast\n") == 1
    assert [path.name for path in odd.directory.glob(".*")] == [".pve-nfs-rdma.fast"]
    status = rows(two.pnr("status", "--all-nodes", "--json"))
    assert [status[name]["storages"][0]["state"] for name in ("pve1", "pve2")] == ["ok", "ok"]

    assert "--all-nodes" in one.pnr("remove", "fast", status=2).err
    two.pnr("remove", "fast", "--all-nodes")
    assert traces(cluster) == before
    assert [call for node in (one, two) for call in node.calls if call[0] == "pvesm"] == [
        ["pvesm", "remove", "fast"]]


def test_ssh_carries_no_settings(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes", "--options", "noatime", "--content", "iso")
    one.pnr("add", "fast", "--all-nodes", "--boot-wait", 77)
    assert two.read("/etc/fstab") == one.read("/etc/fstab") and "=77" in two.read("/etc/fstab")
    assert two.sshd.commands and not re.search("noatime|77|iso|tcp|/export", str(two.sshd.commands))


def test_a_failure_on_one_node_rolls_the_other_back(cluster, export):
    before = traces(cluster)
    cluster.pve2.stand_ins["mount.nfs"] = lambda call: call.fail(32, "mount.nfs: Protocol error")
    result = cluster.pve1.add("fast", export, "--all-nodes", "--json", status=1)

    assert "Protocol error" in rows(result)["pve2"]["cause"]
    assert [mount.node for mount in export.mounts] == [cluster.pve1]
    assert traces(cluster) == before


def test_nodes_that_see_different_files_are_rolled_back(cluster, export):
    def mount_decoy(call):
        call.arguments[0] = cluster.nas.export("/export/decoy").source
        return cluster.nas.mount_nfs(call)

    before = traces(cluster)
    cluster.pve2.stand_ins["mount.nfs"] = mount_decoy
    cluster.pve1.refuses("add", "fast", export.source, *EVERYWHERE, code="wrong-share")
    assert traces(cluster) == before


def test_an_absent_node_is_named_and_can_catch_up(cluster, export):
    one, two = cluster.members
    two.sshd.unreachable = True
    first = rows(one.add("fast", export, "--all-nodes", "--options", "noatime", "--json"))
    assert first["pve2"]["code"] == "node-unreachable"
    assert "pve-nfs-rdma add fast" in first["pve2"]["remedy"]
    assert one.status("fast")["state"] == "ok" and two.nfs_mounts() == {}

    two.sshd.unreachable = False
    cluster.announce(offline=[two])
    assert rows(one.pnr("status", "--all-nodes", "--json", status=1))["pve2"]["code"] == (
        "node-offline")
    assert two.sshd.commands == []

    cluster.announce()
    second = rows(two.pnr("add", "fast", "--all-nodes", "--json"))
    assert (second["pve1"]["changed"], second["pve2"]["changed"]) == (False, True)
    assert two.read("/etc/fstab") == one.read("/etc/fstab")


def test_remove_changes_no_node_while_one_uses_the_share(cluster, export):
    one, two = cluster.members
    add_everywhere(cluster, "fast", export)
    two.run(f"systemd-run -q --service-type=exec --working-directory {FAST} sleep infinity")
    before = traces(cluster)

    assert rows(one.pnr("remove", "fast", "--all-nodes", "--json", status=1))["pve2"]["code"] == (
        "in-use")
    assert "does not have it" not in one.pnr("remove", "fast", "--all-nodes", status=1).out
    assert traces(cluster) == before


def test_a_name_that_is_no_members_is_caught(cluster, export):
    wrong = ("--all-nodes", "--nodes", "pve1,pev2")
    for command in ("status", "doctor"):
        assert "no node 'pev2'; is it 'pve2'?" in cluster.pve1.pnr(command, *wrong, status=2).err
    assert "no node 'pev2'" in cluster.pve1.add("fast", export, *wrong, "--dry-run").err


def test_a_new_storage_counts_as_added_on_every_node(cluster, export):
    for expected in (True, False):
        rows = cluster.pve1.add("fast", export, "--all-nodes", "--json").json["nodes"]
        assert [row["result"]["added"] for row in rows] == [expected] * 2
