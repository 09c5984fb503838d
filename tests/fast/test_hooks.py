"""The guests' hook and the programs in notify.d, beside a real keeper."""
import errno

from support.fast import wait_for

HOOK = "/usr/libexec/pve-nfs-rdma/hook --wait 0 100 pre-start"


def test_a_guest_starts_on_a_degraded_storage_but_not_without_the_guard_link(node, export):
    node.add("fast", export)
    node.start_guest(100, "fast:100/disk.raw")
    export.claims = {"vers": "4.1"}
    assert node.status("fast")["state"] == "degraded"
    assert "'fast' is ready" in node.run(HOOK).out

    node.stop_keeper("fast")
    node.run("rm /var/lib/pve-nfs-rdma/fast")
    assert "lacks its guard link" in node.run(HOOK, status=1).err


def test_a_soft_mount_that_gave_up_is_announced_by_all_but_leftovers(node, export):
    node.add("isos", export, "--content", "iso", "--options", "soft")
    for name in ("a", "b~", "c.dpkg-old", "d-not-executable", "z"):
        node.write(f"/etc/pve-nfs-rdma/notify.d/{name}",
                   f'#!/bin/sh\n[ "$2" != hung ] || echo {name} >>/run/notified\n',
                   mode="644" if "not-executable" in name else "755")
    node.run("touch /run/notified")

    export.errors = dict.fromkeys(("getattr", "lookup", "statfs"), errno.EIO)
    node.check_now("isos")
    wait_for(lambda: "z" in node.read("/run/notified"), what="the last program")
    assert node.read("/run/notified").split() == ["a", "z"]
    assert not node.is_guarded("isos")
