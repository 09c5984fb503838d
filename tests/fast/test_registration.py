"""A node follows what is done to its storages in Proxmox VE, and unmounts nothing unasked."""
import time

import pytest

from support.fast import wait_for
from support.verdicts import all_agree

FAST = "/mnt/pve/fast"
ENDINGS = {
    "removed": ("pvesm remove fast", "removed"),
    "disabled": ("pvesm set fast --disable 1", "disabled"),
    "other-nodes": ("pvesm set fast --nodes pve2", "only on other nodes"),
}


def boot_without_the_server(node, export):
    node.shut_down()
    export.mount_error = "Connection refused"
    node.power_on()


def assert_guests_wait_for_the_share(node, export):
    def has_failed_twice():
        node.check_now("fast")
        return sum(call[0] == "mount.nfs" for call in node.calls) >= 3

    node.calls.clear()
    wait_for(lambda: "Connection refused" in node.journal("pve-nfs-rdma@fast"), what="a first try")
    wait_for(has_failed_twice, what="further tries")
    assert node.boot_state() == "starting"
    export.heal()
    node.wait_for_boot()
    assert FAST in node.read("/var/log/mounts-at-guests-start")


@pytest.mark.parametrize("registration", ENDINGS)
def test_nothing_waits_for_a_storage_that_is_no_longer_used(node, export, registration):
    command, words = ENDINGS[registration]
    node.add("fast", export)
    node.run(command)

    status, finding = all_agree(node, "fast", "degraded", "not-in-use", "registration")
    assert status["registration"] == registration and not status["drift"]
    assert words in status["cause"] and words in finding["seen"]
    for advice in (node.pnr("status", status=1).out, finding["remedy"]):
        assert "'pve-nfs-rdma remove fast --this-node'" in advice
    assert [mount.is_mounted for mount in export.mounts] == [True]

    node.shut_down()
    export.hang()
    node.power_on()
    node.wait_for_boot(40)
    assert node.succeeds("systemctl is-active pve-guests")
    status = node.status("fast")
    assert status["state"] == "unmounted" and words in status["cause"]


def test_without_quorum_a_missing_storage_proves_nothing(node, export):
    node.add("fast", export)
    node.run("pvesm remove fast")
    node.quorate = False
    status = node.status("fast")
    assert (status["state"], status["registration"]) == ("ok", None)

    boot_without_the_server(node, export)
    export.heal()
    wait_for(node.nfs_mounts, what="the mount")
    assert node.boot_state() == "starting"
    node.quorate = True
    node.wait_for_boot()
    assert FAST in node.read("/var/log/mounts-at-guests-start")


def test_a_storage_that_was_never_registered_stays_as_it_is(node, export):
    node.add("fast", export, "--no-register")
    status, _ = all_agree(node, "fast", "ok")
    assert status["registration"] == "none"

    boot_without_the_server(node, export)
    assert_guests_wait_for_the_share(node, export)


def test_a_guest_that_came_later_makes_the_boot_wait_for_its_iso(lab, node, export):
    node.add("fast", export, "--content", "iso")
    boot_without_the_server(node, export)
    node.wait_for_boot(40)

    (lab.etc_pve / "nodes/pve1/qemu-server/100.conf").write_text(
        "onboot: 1\nide2: fast:iso/tools.iso,media=cdrom\n")
    boot_without_the_server(node, export)
    assert_guests_wait_for_the_share(node, export)


def test_without_a_boot_wait_a_healthy_share_still_comes_before_the_guests(node, export):
    node.add("fast", export, "--boot-wait", 0)
    node.shut_down()
    export.mount_hangs = True
    node.calls.clear()
    node.power_on()
    wait_for(lambda: any(call[0] == "mount.nfs" for call in node.calls), what="a first try")
    time.sleep(3)  # The keeper decides again every second.
    assert node.keeper("fast", "ActiveState") == "activating"

    export.heal()
    node.wait_for_boot()
    assert FAST in node.read("/var/log/mounts-at-guests-start")


def test_an_id_that_has_gone_to_another_storage_counts_as_removed(lab, node, export):
    node.add("fast", export)
    node.run("pvesm remove fast")
    with open(lab.etc_pve / "storage.cfg", "a") as config:
        config.write("lvmthin: fast\n\tthinpool data\n\tvgname nvme\n\tcontent images\n\n")
    (lab.etc_pve / "nodes/pve1/qemu-server/100.conf").write_text(
        "onboot: 1\nscsi0: fast:vm-100-disk-0\n")

    status, _ = all_agree(node, "fast", "degraded", "not-in-use", "registration")
    assert status["registration"] == "removed" and "another storage" in status["cause"]
    assert "add fast" not in node.pnr("doctor", "fast", status=None).out

    boot_without_the_server(node, export)
    node.wait_for_boot(40)
    node.run(status["next_command"])
    assert "fast" not in node.read("/etc/fstab")
    assert "lvmthin: fast" in node.read("/etc/pve/storage.cfg")


def test_a_backup_does_not_wait_for_a_storage_that_is_no_longer_used(node, export):
    hook = "STOREID=fast /usr/libexec/pve-nfs-rdma/hook --wait 0 job-init"
    node.add("fast", export, "--content", "backup")
    node.stop_keeper("fast")
    node.run(f"umount {FAST}")
    assert "unmounted" in node.run(hook, status=1).err
    node.run("pvesm set fast --disable 1")
    node.run(hook)
