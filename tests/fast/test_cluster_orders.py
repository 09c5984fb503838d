"""Commands in an order that could leave two nodes on different shares under one ID."""
import pytest

from support.cluster import (FAST, add_everywhere, definition, line_of, listed, set_, settle,
                             wait_for_sync)
from support.data import active_on, copy_of


@pytest.fixture
def nodes(cluster, export):
    add_everywhere(cluster, "fast", export)
    return cluster.members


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


def test_a_disabled_storage_follows_before_it_is_enabled(cluster, nodes, export):
    one = nodes[0]
    other = export.source.replace(cluster.nas.address, cluster.nas.second_address)
    one.run("pvesm set fast --disable 1")
    set_(one, "fast", other)
    for node in nodes:
        assert other in line_of(node)
        assert other in node.run(f"grep ' {FAST} ' /proc/mounts").out


def test_set_waits_for_a_node_that_it_adds_to_the_storage(cluster, export):
    one, two = cluster.members
    one.add("fast", export, "--all-nodes", "--nodes", "pve1")
    settle(one, two)
    assert set_(one, "fast", "--nodes", "pve1,pve2")[1]["pve2"]["sync"] == "applied"
    assert two.is_guarded("fast")


def test_a_copy_is_refused_under_guests_from_a_node_without_the_share(cluster, nodes, export):
    one, two = nodes
    one.pnr("remove", "fast", "--this-node")
    two.start_guest(100, "fast:100/disk.raw")
    copy = copy_of(cluster, export)
    for node in nodes:
        error = node.refuses("set", "fast", copy.source, code="wrong-share")
        assert "it is a copy" in error["cause"] and "--accept-share" in error["remedy"]
    assert "VM 100 on pve2" in one.refuses("set", "fast", copy.source, "--accept-share",
                                           code="in-use")["cause"]
    two.stop_guest(100)
    assert set_(one, "fast", copy.source, "--accept-share")[1]["pve2"]["sync"] == "applied"
    assert (active_on(one), active_on(two)) == (None, copy.directory)


def test_a_move_to_a_copy_takes_along_a_node_with_its_own_source(cluster, nodes, export):
    one, two = nodes
    two.pnr("add", "fast", export.source.replace(cluster.nas.address, cluster.nas.second_address),
            "--boot-wait", 7)
    copy = copy_of(cluster, export)
    set_(one, "fast", copy.source, "--accept-share")
    assert definition(cluster)["nodes"] == {"pve2": {"boot-wait": "7"}}
    assert listed(one)["pve2"]["sync"] == "applied"
    assert active_on(one) == active_on(two) == copy.directory
