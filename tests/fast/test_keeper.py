"""The keeper under its real unit: outages, stale handles, unmounts and boots."""
import pytest

from support.fast import wait_for

FAST = "/mnt/pve/fast"


@pytest.fixture(autouse=True)
def storage(node, export):
    node.add("fast", export)


def wait_until_usable_on(node, export, mounts):
    """Waits for the guard link, with that many mounts made so far."""
    def is_usable():
        node.check_now("fast")
        return len(export.mounts) == mounts and node.nfs_mounts() and node.is_guarded("fast")

    wait_for(is_usable, 60, "a usable share")
    assert node.status("fast")["state"] == "ok"


def test_an_outage_makes_the_storage_inactive_and_only_pauses_a_writer(node, export):
    keeper = node.keeper("fast")
    export.hang()
    writer = node.start(f"echo late >{FAST}/images/disk")
    node.wait_for_keeper("fast", "fast is hung")
    assert not node.is_guarded("fast") and writer.is_running()

    export.heal()
    writer.wait()
    wait_until_usable_on(node, export, mounts=1)
    assert (export.directory / "images/disk").read_text() == "late\n"
    assert node.keeper("fast") == keeper


def test_a_stale_share_is_mounted_again_once_nothing_holds_it(node, export):
    node.start_guest(100, "fast:100/disk.raw", f"exec sleep infinity >{FAST}/images/disk.raw")
    wait_for((export.directory / "images/disk.raw").exists)
    export.make_stale()
    node.wait_for_keeper("fast", "fast is stale")
    assert not node.is_guarded("fast") and node.status("fast")["state"] == "stale"
    assert [mount.is_mounted for mount in export.mounts] == [True]

    node.stop_guest(100)
    wait_until_usable_on(node, export, mounts=2)


def test_a_share_that_turns_stale_during_a_check_has_not_lost_its_marker(node, export):
    node.check_now("fast")
    node.wait_until("test -e /var/lib/pve-nfs-rdma/.fast.marked")
    export.stale_at = ".pve-nfs-rdma.fast"
    node.wait_for_keeper("fast", "fast is stale")
    assert "marker" not in node.journal("pve-nfs-rdma@fast")


def test_an_export_that_lost_its_disk_is_inactive_until_that_is_back(node, export):
    disk = export.replace()
    node.wait_for_keeper("fast", "fast is wrong-export")
    assert not node.is_guarded("fast") and not list(export.directory.iterdir())

    export.replace(disk)
    wait_until_usable_on(node, export, mounts=1)


def test_an_unmounted_share_is_write_protected_and_mounted_again(node, export):
    export.mount_error = "Connection refused"
    node.wait_until(f"umount {FAST}")
    node.wait_for_keeper("fast", "Connection refused")
    assert node.status("fast")["state"] == "unmounted"
    assert "not permitted" in node.run(f"mkdir {FAST}/images", status=1).err

    export.heal()
    wait_until_usable_on(node, export, mounts=2)


def test_a_keeper_that_crashed_comes_back_and_keeps_the_mount(node, export):
    crashed = node.keeper("fast")
    node.run(f"kill -KILL {crashed}")
    wait_for(lambda: node.keeper("fast") not in ("0", crashed), what="a new keeper")
    wait_for(lambda: node.keeper("fast", "ActiveState") == "active", what="its readiness")
    wait_until_usable_on(node, export, mounts=1)


def test_guests_wait_for_a_late_server_and_stop_before_the_unmount(node, export):
    node.shut_down()
    export.mount_error = "Connection refused"
    node.power_on()
    wait_for(lambda: "Connection refused" in node.journal("pve-nfs-rdma@fast"), what="a first try")
    assert FAST in node.read("/var/log/mounts-at-guests-stop")
    assert node.boot_state() == "starting"
    assert FAST not in node.read("/var/log/mounts-at-guests-start")

    export.heal()
    node.check_now("fast")
    node.wait_for_boot()
    assert FAST in node.read("/var/log/mounts-at-guests-start")


def test_the_boot_goes_on_without_a_server_that_stays_away(node, export):
    node.pnr("add", "fast", "--boot-wait", 1)
    export.mount_error = "Connection refused"
    node.reboot()
    node.wait_for_boot()
    assert node.succeeds("systemctl is-active pve-guests")
    assert FAST not in node.read("/var/log/mounts-at-guests-start")

    export.heal()
    wait_until_usable_on(node, export, mounts=2)


def test_the_boot_waits_for_a_share_without_disks_only_if_a_guest_needs_it(lab, node):
    isos = lab.nas.export("/export/isos")
    node.add("isos", isos, "--content", "iso")
    isos.mount_error = "Connection refused"
    node.reboot()
    node.wait_for_boot()

    node.write("/etc/pve/nodes/pve1/qemu-server/100.conf", "onboot: 1\nide2: isos:iso/a.iso\n")
    node.reboot()
    node.wait_until("test $(tr -dc 0-9 < <(grep checks /run/pve-nfs-rdma/isos.keeper)) -ge 2")
    assert node.boot_state() == "starting"

    isos.heal()
    node.wait_for_boot()
    assert "/mnt/pve/isos" in node.read("/var/log/mounts-at-guests-start")
