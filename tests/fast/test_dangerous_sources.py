"""One table of sources that would lose a guest's writes, sent through every way in."""
import errno
import json

import pytest

from support import plugin
from support.cluster import SYNC, add_everywhere, definition, listed, set_, settle
from support.data import (active_on, copy_of, hurry, point_fstab_at, replicate, start_guest,
                          wait_until_active)
from support.fast import wait_for
from support.playbooks import Controller, hosts_of, task
from support.verdicts import keepers_verdict


@pytest.fixture
def sources(cluster, export):
    """The storage has once moved to /export/vm, and a guest runs on pve2."""
    nas, (one, two) = cluster.nas, cluster.members
    former = nas.export("/export/former")
    add_everywhere(cluster, "fast", former)
    set_(one, "fast", replicate(former, export).source, "--accept-share")
    wait_until_active(export.directory, one, two)
    start_guest(two)
    nas.elsewhere[nas.second_address, export.path] = copy_of(cluster, export, "/other-server")
    full = copy_of(cluster, export, "/export/full")
    full.errors = {"mkdir": errno.ENOSPC}
    marked = nas.export("/export/marked")
    (marked.directory / ".pve-nfs-rdma.fast").mkdir()
    return {
        "an up-to-date copy": copy_of(cluster, export).source,
        "a replica under the same path on another server": f"{nas.second_address}:{export.path}",
        "a copy that has no room for a sentinel": full.source,
        "the data from before the move": former.source,
        "another installation's share": marked.source,
        "an empty export": nas.export("/export/empty").source,
    }


def by_add(node, source):
    assert node.refuses("add", "fast", source, code="wrong-share")


def by_add_on_all_nodes(node, source):
    assert node.refuses("add", "fast", source, "--all-nodes", code="wrong-share")


def by_set(node, source):
    assert node.refuses("set", "fast", source, code="wrong-share")


def by_sync(node, source):
    lab, good = node.lab, definition(node.lab)
    edited = good | {"revision": good["revision"] + 1}
    edited["settings"] = good["settings"] | {"source": source}
    (lab.etc_pve / "pve-nfs-rdma/fast.json").write_text(json.dumps(edited))
    settle(*lab.members)
    assert [row["error"]["code"] for row in listed(node).values()] == ["wrong-share"] * 2


def by_boot(node, source):
    point_fstab_at(node, source)
    node.reboot()
    wait_for(lambda: keepers_verdict(node, "fast")[0] == "wrong-export"
             and "being asked" not in node.read("/run/pve-nfs-rdma/fast.keeper"), 60, "a verdict")
    assert active_on(node) is None and source in node.read("/etc/fstab")


def by_joining(node, source):
    node.pnr("remove", "fast", "--this-node")
    assert node.refuses("add", "fast", source, code="wrong-share")


@pytest.mark.parametrize("ways", [(by_add, by_add_on_all_nodes, by_set, by_sync),
                                  (by_boot,), (by_joining,)],
                         ids=["commands-and-sync", "boot", "joining"])
def test_no_way_in_makes_it_active(cluster, export, sources, ways):
    one, two = cluster.members
    for way in ways:
        for what, source in sources.items():
            way(one, source)
            assert active_on(one) in (None, export.directory), (way, what)
            assert active_on(two) == export.directory, (way, what)
    hurry(two)
    assert active_on(two) == export.directory


def test_ansible_and_the_plugin_refuse_it_too(cluster, export, sources, tmp_path):
    one, two = cluster.members
    tasks = [task("storage", "found", {"id": "fast", "source": source, "all_nodes": all_nodes},
                  failed_when="found.error.code != 'wrong-share'")
             for source in sources.values() for all_nodes in (False, True)]
    assert Controller(tmp_path).play(hosts_of(one), {"tasks": tasks}).changed == {"pve1": 0}

    # The plugin cannot change a source, so its way in is to add the ID again.
    for node in (one, two):
        plugin.install(node)
    one.pnr("remove", "fast", "--this-node")
    config = cluster.etc_pve / "storage.cfg"
    config.write_text(config.read_text().partition("dir: fast")[0])
    # With reports that are out of date, only the challenge is left to tell.
    two.run(f"systemctl stop {SYNC}")
    two.run("systemd-run -q sh -c 'while sleep 1; do systemctl reload pve-nfs-rdma@fast; done'")
    report = cluster.etc_pve / "nodes/pve2/pve-nfs-rdma.json"
    reported = report.read_text()
    for what, source in sources.items():
        report.write_text(reported.replace(export.source, source))
        server, path = source.split(":")
        said = plugin.pvesm(one, "add", "nfsrdma", "fast", "--server", server, "--export", path,
                            "--nfsrdma-transport", "tcp", status="fails").err
        assert "it is a copy" in said or "VM 100 on pve2" in said, (what, said)
        assert active_on(one) is None and plugin.stanza(one) is None, what
