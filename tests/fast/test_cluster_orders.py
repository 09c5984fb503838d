"""Commands in an order that could leave two nodes on different shares under one ID."""
import pytest

from support.cluster import (FAST, add_everywhere, definition, line_of, listed, set_, settle,
                             wait_for_sync)


@pytest.fixture
def nodes(cluster, export):
    add_everywhere(cluster, "fast", export)
    return cluster.members


def copy_of_the_share(cluster):
    copy = cluster.nas.export("/export/copy")
    (copy.directory / ".pve-nfs-rdma.fast").mkdir()
    return copy


def remove_while_off(cluster, one, two):
    two.shut_down()
    cluster.announce(offline=[two])
    one.pnr("remove", "fast", "--all-nodes")


@pytest.mark.parametrize("arguments", [(), ("--all-nodes", "--path", "/mnt/new")])
def test_a_node_that_missed_a_removal_gets_the_new_storage_of_that_id(cluster, nodes, arguments):
    one, two = nodes
    remove_while_off(cluster, one, two)
    one.add("fast", cluster.nas.export("/export/new"), *arguments)

    cluster.announce()
    two.power_on()
    two.wait_for_boot()
    settle(two)
    assert line_of(two) == line_of(one)
    wait_for_sync(one, two, "applied")
    assert two.nfs_mounts().keys() == one.nfs_mounts().keys() and two.is_guarded("fast")


def test_set_does_not_bring_a_removed_storage_back(cluster, nodes):
    one, two = nodes
    remove_while_off(cluster, one, two)
    one.refuses("set", "fast", code="no-storage")
    assert definition(cluster)["nodes"] == {"pve2": "to-clean-up"}


def test_a_disabled_storage_follows_before_it_is_enabled(cluster, nodes):
    one = nodes[0]
    copy = copy_of_the_share(cluster)
    one.run("pvesm set fast --disable 1")
    set_(one, "fast", copy.source)
    for node in nodes:
        assert copy.source in line_of(node)
        assert copy.source in node.run(f"grep ' {FAST} ' /proc/mounts").out


def test_set_waits_for_a_node_that_it_adds_to_the_storage(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes", "--nodes", "pve1")
    settle(one, two)
    assert set_(one, "fast", "--nodes", "pve1,pve2")[1]["pve2"]["sync"] == "applied"
    assert two.is_guarded("fast")


def test_a_copy_is_refused_under_guests_from_a_node_without_the_share(cluster, nodes):
    one, two = nodes
    one.pnr("remove", "fast", "--this-node")
    two.start_guest(100, "fast:100/disk.raw")
    copy = copy_of_the_share(cluster)
    assert "on pve2" in one.refuses("set", "fast", copy.source, code="wrong-share")["remedy"]
    assert "--accept-share" in two.refuses("set", "fast", copy.source, code="wrong-share")["remedy"]
    two.stop_guest(100)
    assert set_(two, "fast", copy.source, "--accept-share")[1]["pve2"]["sync"] == "applied"


def test_a_copy_is_refused_while_a_node_has_its_own_source(cluster, nodes, export):
    one, two = nodes
    two.pnr("add", "fast", export.source.replace(cluster.nas.address, cluster.nas.second_address))
    copy = copy_of_the_share(cluster)
    error = one.refuses("set", "fast", copy.source, code="wrong-share")
    assert "pve-nfs-rdma add fast --follow" in error["remedy"]
    two.pnr("add", "fast", "--follow")
    set_(one, "fast", copy.source)
    assert copy.source in line_of(two) and listed(one)["pve2"]["sync"] == "applied"
