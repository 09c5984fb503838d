"""A cluster in the middle of an upgrade: one node is still on 0.1.0."""
from support.cluster import FAST, definition, line_of, listed, set_, settle, wait_for_sync
from support.data import upgrade
from support.fast import released_product


def test_a_node_on_the_first_release_takes_part_and_follows_after_its_upgrade(stopped_lab, export):
    lab = stopped_lab
    new, old = lab.pve1, lab.pve2
    lab.start([new])
    lab.start([old], released_product("0.1.0"))
    old.run("test ! -e /usr/libexec/pve-nfs-rdma/sync")

    for name, share in (("fast", export), ("brief", lab.nas.export("/export/brief"))):
        added = new.add(name, share, "--all-nodes", "--boot-wait", 20, "--json").json
        assert added["defined"] and added["left_out"] == []
        assert old.status(name)["state"] == "ok" and line_of(old, name) == line_of(new, name)
    assert new.pnr("status", "--all-nodes", "--json").json["ok"]

    before = old.read("/etc/fstab"), old.read("/proc/mounts")
    rows = set_(new, "fast", "--options", "noatime")[1]
    assert (rows["pve1"]["sync"], rows["pve2"]["sync"]) == ("applied", "unknown")
    assert listed(new)["pve2"]["sync"] == "unknown" and "pve2" in new.pnr("list").out
    assert (old.read("/etc/fstab"), old.read("/proc/mounts")) == before
    assert old.status("fast")["state"] == "ok"

    new.pnr("remove", "brief", "--all-nodes")
    assert definition(lab, "brief") is None
    for node in (new, old):
        assert list(node.nfs_mounts()) == [FAST] and line_of(node, "brief") == ""

    upgrade(old)
    wait_for_sync(new, old, "applied")
    assert line_of(old) == line_of(new) and definition(lab)["nodes"] == {}
    old.run(f"grep ' {FAST} .*noatime' /proc/mounts")
    settle(new, old)
    assert old.is_guarded("fast") and list(old.nfs_mounts()) == [FAST]
