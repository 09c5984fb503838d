"""Reboots. They are slow, so the two nodes each go through one of their own at the same time."""
import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

SOURCE = "192.0.2.1:/export/vm"
FAST = "/mnt/pve/fast"


def moment(journal, unit, message):
    """When systemd said that about the unit."""
    return next(int(entry["__MONOTONIC_TIMESTAMP"]) for entry in journal
                if entry.get("UNIT") == unit and entry["MESSAGE"].startswith(message))


def boot_with_a_late_adapter_and_a_tcp_mount(node):
    node.run("echo 'nas:/export/backup /mnt/backup nfs vers=4.2,proto=tcp 0 0' >>/etc/fstab; "
             "mkdir /mnt/backup; mount /mnt/backup; echo DELAY=20 >/etc/default/adapter")
    assert node.pnr("add", "fast", SOURCE, "--json").json["storage"]["version"] == "4.2"
    assert (node.connections(FAST), node.connections("/mnt/backup")) == (["rdma"], ["tcp"])
    node.pnr("add", "image", "192.0.2.1:/export/image", "--root", "/", "--no-register")
    assert node.connections("/mnt/pve/image") == []

    node.reboot()
    node.wait_until("systemctl is-active pve-guests", 300)
    found = {line.split()[1]: line.split()[3].split(",")
             for line in node.read("/var/log/mounts-at-guests-start").splitlines()}
    for path in (FAST, "/mnt/pve/image"):
        assert {"proto=rdma", "vers=4.2"} <= set(found[path])
        assert node.connections(path) == ["rdma"]
    assert "proto=tcp" in found["/mnt/backup"]
    assert node.pnr("status", "--json").json["ok"]

    journal = [json.loads(line) for line in
               node.run("journalctl -b -1 -o json --output-fields UNIT,MESSAGE _PID=1")
               .out.splitlines()]
    assert (moment(journal, "pve-guests.service", "Stopped")
            < moment(journal, "mnt-pve-fast.mount", "Unmounting")
            < moment(journal, "mnt-pve-fast.mount", "Unmounted")
            < moment(journal, "networking.service", "Stopping"))


def boot_without_the_server(node, nas):
    node.pnr("add", "fast", "192.0.2.1:/export/lost", "--boot-wait", 5)
    nas.drop("everything", node)
    node.reboot()
    node.wait_until("systemctl is-active pve-guests", 300)
    assert FAST not in node.read("/proc/mounts")
    node.run("test -x /run/systemd/system-generators/systemd-fstab-generator")
    assert "Operation not permitted" in node.run(f"touch {FAST}/disk", status=1).err
    assert node.status("fast")["state"] == "unmounted"


def test_reboots(stopped_lab):
    lab = stopped_lab
    lab.start([lab.pve1, lab.pve2])
    for export in ("backup", "image", "lost"):
        lab.nas.export(f"/export/{export}")
    with ThreadPoolExecutor() as pool:
        for boot in (pool.submit(boot_with_a_late_adapter_and_a_tcp_mount, lab.pve1),
                     pool.submit(boot_without_the_server, lab.pve2, lab.nas)):
            boot.result()
    # This part is timed, so it has the machine to itself.
    lab.nas.heal()
    lab.pve2.wait_until(f"grep ' {FAST} .*proto=rdma' /proc/mounts", 15)
    lab.pve2.wait_until("pve-nfs-rdma status")


@pytest.mark.long
def test_add_completes_after_a_power_cut(lab):
    node = lab.pve1
    fstab = node.read("/etc/fstab")
    # Holds add where it first touches the link: after the fstab line, and before the mount.
    node.run("sync; systemd-run -q strace -o /dev/null -e inject=rename:delay_enter=600s "
             f"-P /var/lib/pve-nfs-rdma/fast pve-nfs-rdma add fast {SOURCE}")
    node.wait_until("grep x-pve-nfs-rdma /etc/fstab")
    time.sleep(1)
    node.power_off()
    node.power_on()
    node.wait_for_login()
    node.wait_until("systemctl is-active pve-guests", 300)
    assert node.read("/etc/fstab").startswith(fstab)
    assert "fast" not in node.read("/etc/pve/storage.cfg")
    assert node.pnr("add", "fast", SOURCE, "--json").json["changed"]
    status = node.pnr("status", "--json").json["storages"][0]
    assert status["registered"] and status["transport"] == "rdma"
