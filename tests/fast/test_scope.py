"""A storage belongs to the cluster, whichever way it was added."""
import json

import pytest

from support.cluster import (FAST, SYNC, definition, line_of, listed, set_, settle, undefine,
                             wait_for_sync)
from support.data import active_on, upgrade
from support.fast import released_product, wait_for
from support.tree import Report


@pytest.fixture
def trio(stopped_lab):
    stopped_lab.start(list(stopped_lab.nodes))
    return stopped_lab


def direct(lab, export):
    return export.source.replace(lab.nas.address, lab.nas.second_address)


def on_each_at_once(nodes, *arguments):
    jobs = [node.start_pnr(*arguments, "--json") for node in nodes]
    return [job.wait().json for job in jobs]


def test_the_nodes_follow_a_plain_add_unless_they_are_not_named(trio, export):
    one, two, three = trio.nodes
    one.add("fast", export, "--nodes", "pve1,pve2", "--options", "noatime")
    wait_for_sync(one, two, "applied")
    assert line_of(two) == line_of(one) and active_on(two) == export.directory
    settle(three)
    assert three.nfs_mounts() == {} and listed(one)["pve3"]["sync"] == "not-used"
    assert two.sshd.commands == []


def test_a_play_runs_the_same_add_on_every_node(trio, export):
    add = ("add", "fast", export.source, "--transport", "tcp")
    on_each_at_once(trio.nodes, *add)
    assert [node.pnr(*add, "--json").json["changed"] for node in trio.nodes] == [False] * 3

    on_each_at_once(trio.nodes, *add, "--boot-wait", 9)
    assert (definition(trio)["settings"]["boot-wait"], definition(trio)["nodes"]) == ("9", {})
    for node in trio.nodes:
        node.pnr(*add, "--options", "noatime")
    assert (definition(trio)["settings"]["options"], definition(trio)["nodes"]) == ("noatime", {})
    assert all(node.pnr("status").status == 0 for node in trio.nodes)


@pytest.mark.parametrize("flags", [(), ("--no-register",)])
def test_a_play_gives_each_node_its_own_source(cluster, export, flags):
    one, two = cluster.members
    two.pnr("add", "fast", direct(cluster, export), "--transport", "tcp", *flags)
    one.add("fast", export)
    for _ in range(2):
        settle(one, two)
    assert export.source in line_of(one) and direct(cluster, export) in line_of(two)


def test_the_storages_of_the_last_release_are_defined_and_no_mount_changes(stopped_lab, export):
    lab = stopped_lab
    one, two, three = lab.nodes
    lab.start(list(lab.nodes), released_product("0.2.0"))
    one.pnr("add", "fast", direct(lab, export), "--transport", "tcp", "--boot-wait", 20)
    for node in two, three:
        node.add("fast", export)
    settle(*lab.nodes)
    before = [line_of(node) for node in lab.nodes], list(export.mounts)
    assert definition(lab) is None

    for node in lab.nodes:
        upgrade(node)
        settle(*lab.nodes)
    for node in lab.nodes:
        wait_for_sync(one, node, "applied")
    assert definition(lab)["settings"]["source"] == export.source
    assert definition(lab)["nodes"] == {"pve1": {"source": direct(lab, export), "boot-wait": "20"}}
    assert ([line_of(node) for node in lab.nodes], export.mounts) == before
    assert all(mount.is_mounted for mount in export.mounts)


def test_a_node_without_the_storage_stays_out_of_its_migration(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes")
    two.pnr("remove", "fast", "--this-node")
    undefine(cluster)
    (cluster.etc_pve / "nodes/pve2/pve-nfs-rdma.json").unlink()
    for node in one, two:
        node.run(f"systemctl start {SYNC}")
    wait_for(lambda: settle(one, two) or definition(cluster))
    assert definition(cluster)["nodes"] == {"pve2": "left-out"} and two.nfs_mounts() == {}

    # Nor does it keep a play's setting from becoming the cluster's.
    one.pnr("add", "fast", "--boot-wait", 9)
    assert definition(cluster)["settings"]["boot-wait"] == "9"
    one.pnr("remove", "fast", "--this-node")
    assert "fast is on no node" in one.pnr("list", "--output-format", "nagios", status=1).out


def test_a_node_that_cannot_follow_is_named_here_and_there(cluster, export):
    one, two = cluster.members
    two.stand_ins["mount.nfs"] = lambda call: call.fail(32, "mount.nfs: Protocol error")
    one.add("fast", export)
    wait_for_sync(one, two, "failed")
    Report(one.pnr("doctor", "--json")).expect_first("followers", "warning", "Protocol error")
    assert "Protocol error" in two.status("fast")["cause"]


def test_list_follows_the_nodes_of_the_stanza_at_once(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes")
    wait_for(lambda: settle(two) or listed(one)["pve2"]["state"] == "ok")
    one.run("pvesm set fast --nodes pve1")
    assert listed(one)["pve2"]["state"] != "ok"
    wait_for(lambda: settle(two) or listed(one)["pve2"]["fault"] == "not-in-use")
    set_(one, "fast", "--nodes", "all")
    assert listed(one)["pve2"]["state"] == "ok"


def test_a_node_with_its_own_source_cannot_move_the_data_alone(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes")
    two.run(f"systemctl stop {SYNC}")
    two.pnr("add", "fast", direct(cluster, export))
    cluster.nas.elsewhere[cluster.nas.second_address, export.path] = cluster.nas.export("/other")
    two.stop_keeper("fast")
    two.run(f"umount {FAST}")
    error = two.pnr("add", "fast", "--accept-share", "--json", status=1).json["error"]
    assert "move together" in error["cause"] and active_on(one) == export.directory


def test_a_node_that_has_not_reported_holds_the_definition_back_until_set(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes")
    undefine(cluster)
    (cluster.etc_pve / "nodes/pve2/pve-nfs-rdma.json").unlink()
    one.run(f"systemctl start {SYNC}")
    settle(one)
    assert definition(cluster) is None
    set_(one, "fast")
    assert definition(cluster)["settings"]["source"] == export.source


def test_the_stanza_comes_back_from_the_report_of_a_storage_without_a_definition(lab, node, export):
    node.add("fast", export, "--content", "iso")
    entry = definition(lab)["entry"]
    undefine(lab)
    report = lab.etc_pve / "nodes/pve1/pve-nfs-rdma.json"
    report.write_text(json.dumps(json.loads(report.read_text())
                                 | {"storages": {"fast": {"entry": entry}}}))
    node.run("pvesm remove fast")
    node.pnr("add", "fast")
    assert definition(lab)["entry"] == entry


def test_the_definition_goes_with_the_last_node_that_has_a_removed_storage(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes")
    wait_for_sync(one, two, "applied")
    one.run("pvesm remove fast")
    one.pnr("remove", "fast", "--this-node")
    assert definition(cluster)
    two.pnr("remove", "fast", "--this-node")
    assert definition(cluster) is None and one.pnr("list", "--json").json["storages"] == []


def test_a_storage_that_is_put_back_with_other_settings_has_them_everywhere(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes")
    one.run("pvesm remove fast")
    one.add("fast", export, "--boot-wait", 11)
    wait_for_sync(one, two, "applied")
    assert "boot-wait=11" in line_of(two) and definition(cluster)["nodes"] == {}


def test_a_reinstalled_host_gets_its_storage_back_from_etc_pve(lab, node, export):
    node.add("fast", export, "--nconnect", 4)
    line = line_of(node)
    node.close()
    node.folder.rename(lab.folder / "old-disk")
    node.install(lab.product)
    lab.announce()
    node.power_on()
    node.wait_for_boot()
    wait_for(lambda: node.is_guarded("fast"))
    assert line_of(node) == line and FAST in node.nfs_mounts()


def test_list_advises_how_to_finish_an_adoption(cluster, export):
    one, two = cluster.members
    for node in one, two:
        node.run(f"mkdir -p {FAST}; echo '{export.source} {FAST} nfs proto=tcp 0 0' >>/etc/fstab")
    with open(cluster.etc_pve / "storage.cfg", "a") as config:
        config.write(f"\ndir: fast\n\tpath {FAST}\n\tcontent images\n\tshared 1\n")
    one.pnr("add", "fast", "--adopt", "--transport", "tcp")
    assert "'pve-nfs-rdma add fast --adopt --all-nodes' takes" in one.pnr("list").out
    one.pnr("add", "fast", "--adopt", "--all-nodes", "--transport", "tcp")
    assert one.pnr("list", "--json").json["storages"][0]["registered"]


def test_adopting_everywhere_gives_each_node_the_flags_and_keeps_its_source(cluster, export):
    one, two = cluster.members
    sources = {one: export.source, two: direct(cluster, export)}
    for node, source in sources.items():
        node.run(f"mkdir -p {FAST}; echo '{source} {FAST} nfs proto=tcp,soft 0 0' >>/etc/fstab")
    with open(cluster.etc_pve / "storage.cfg", "a") as config:
        config.write(f"\ndir: fast\n\tpath {FAST}\n\tcontent images\n\tshared 1\n")
    one.pnr("add", "fast", "--adopt", "--all-nodes", "--transport", "tcp", "--options", "noatime")
    settle(one, two)
    for node, source in sources.items():
        assert source in line_of(node) and "noatime" in line_of(node)
        assert "soft" not in line_of(node) and node.status("fast")["registered"]
    assert "adopt-with" not in definition(cluster)
    assert "noatime" not in str(two.sshd.commands)
