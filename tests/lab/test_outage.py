"""The keeper's watch, through real outages."""
import re
import time

import pytest

from support.cluster import disable_sync
from support.programs import TOP
from support.qemu import together

SOURCE = "192.0.2.1:/export/vm"
FAST = "/mnt/pve/fast"
LINK = "/var/lib/pve-nfs-rdma/fast"
KEEPER = "pve-nfs-rdma@fast"
LATE_WRITER = """import os, signal, sys, time
disk = os.open(sys.argv[1], os.O_WRONLY | os.O_CREAT)
os.mkdir("/run/opened")
while not os.path.exists("/run/write"):
    time.sleep(0.2)
os.write(disk, b"late")
os.mkdir("/run/cached")
signal.pause()
"""


def record_changes(node):
    node.write("/etc/pve-nfs-rdma/notify.d/record", '#!/bin/sh\necho "$1 $2 $3" >>/run/changes\n',
               mode="755")
    node.run("touch /run/changes")


def changes(node, name):
    return [line.split()[1] for line in node.read("/run/changes").splitlines()
            if line.split()[0] == name]


def keeper_pid(node, name):
    return node.run(f"systemctl show --value -p MainPID pve-nfs-rdma@{name}").out.strip()


def set_up_as_the_manual_says(nas):
    section = (TOP / "docs/server-and-fabric.md").read_text().split("\n## ")[1]
    files = re.findall(r"^In `(/\S+)`.*?```\w+\n(.*?)```", section, re.M | re.S)
    assert len(files) == 3
    nas.run("rm /etc/nfs.conf.d/lab.conf /etc/exports; mount --make-private /; mkdir /disk /late; "
            "mount --bind /disk /export/vm")
    for path, text in files:
        nas.run(f"mkdir -p $(dirname {path}); cat >>{path}", input=text.encode())
    nas.run(re.findall(r"```sh\n(.*?)```", section, re.S)[-1])


def restart_with_a_late_disk(nas):
    nas.run("systemctl stop nfs-server; mount --move /export/vm /late; "
            "systemctl --no-block start nfs-server; sleep 6; grep -x 0 /proc/fs/nfsd/threads; "
            "mount --move /late /export/vm; systemctl start nfs-server")


def restart_with_the_full_grace_period(node, nas):
    """It would end once all clients were back, but one of NFSv4.0 has no way to say so."""
    node.run(f"mount -o vers=4.0 {SOURCE} /srv; touch /srv/known")
    restart_with_a_late_disk(nas)
    nas.run("grep -x 90 /proc/fs/nfsd/nfsv4gracetime")
    time.sleep(20)
    assert nas.read("/proc/fs/nfsd/v4_end_grace") == "N\n"


def lose_rdma_for_a_minute(node, nas):
    nas.drop("rdma", node)
    end = time.monotonic() + 60
    node.wait_until(f"test ! -L {LINK}", 15)
    report = node.run("timeout 5 pve-nfs-rdma status --json", status=1).json
    fast = report["storages"][0]
    assert [entry["state"] for entry in report["storages"]] == ["hung", "hung"]
    assert fast["guests"] == [100] and fast["since"] and "192.0.2.11" in fast["route"]
    assert fast["identity"] == "pve1-rdma-192.0.2.1" and "doctor" in fast["next_command"]
    assert "fast is hung" in node.run(f"systemctl status {KEEPER}").out

    spare = "/var/lib/pve-nfs-rdma/spare"
    node.wait_until(f"test ! -L {spare}", 15)
    crashed = keeper_pid(node, "spare")
    node.run("systemctl kill --signal KILL pve-nfs-rdma@spare")
    node.wait_until("journalctl _PID=$(systemctl show --value -p MainPID pve-nfs-rdma@spare | "
                    f"grep -vx {crashed}) | grep 'spare is hung'", 40)
    node.run(f"test ! -L {spare}; systemctl stop pve-nfs-rdma@spare; test -L {spare}")

    time.sleep(max(0, end - time.monotonic()))
    # The mover and the check that hangs; at times a ping, and the child for the quick checks.
    assert int(node.run(f"pgrep -c -P {keeper_pid(node, 'fast')}").out) in (2, 3, 4)
    nas.heal()


def recovers(node):
    node.wait_for_writer(240)
    node.wait_until(f"test -L {LINK}", 15)


def start_work(node, export):
    record_changes(node)
    node.pnr("add", "fast", f"192.0.2.1:{export}")
    node.start_writer(100, "fast", FAST)
    node.run("systemd-run -q -p StandardOutput=file:/run/rounds poll-storage.py fast")


def check_work(node, nas, export):
    node.finish_writer(100, nas, export)
    assert node.connections(FAST) == ["rdma"]
    rounds = [line.split() for line in node.read("/run/rounds").splitlines() if line != "begin"]
    assert max(float(seconds) for _, seconds in rounds) < 5
    logged = node.run(f"journalctl -o cat -u {KEEPER} | grep -c '^fast is hung'").out
    assert int(logged) == changes(node, "fast").count("hung")
    return {state for state, _ in rounds}


def lose_rdma_and_recover(node, nas):
    recovers(node)
    node.wait_until("test -L /var/lib/pve-nfs-rdma/spare && pve-nfs-rdma status")
    seen = len(changes(node, "fast"))
    lose_rdma_for_a_minute(node, nas)
    recovers(node)
    node.wait_until("tail -n 1 /run/changes | grep 'fast ok hung'")
    assert changes(node, "fast")[seen:] == ["hung", "ok"]
    node.wait_until(f"journalctl -u {KEEPER} | tail -n 3 | grep 'is over.*guests waited: 100$'")
    assert node.status("fast")["last_outage"]["seconds"] >= 60


def sit_out_the_grace_period_and_lose_the_adapter(node, nas):
    nas.wait_until("grep Y /proc/fs/nfsd/v4_end_grace", 200)
    recovers(node)
    node.run("rdma link del rxe0")
    node.wait_until(f"test ! -L {LINK}", 15)
    node.run("rdma link add rxe0 type rxe netdev eth1")
    recovers(node)


@pytest.mark.long
def test_a_writer_and_proxmox_ride_out_outages(stopped_lab):
    """Outages are mostly waiting, so after the server's restart each node has its own at once."""
    lab = stopped_lab
    lab.start(lab.nodes)
    one, two, nas = lab.pve1, lab.pve2, lab.nas
    nas.run("printf '[nfsd]\\ngrace-time=90\\nlease-time=90\\n' >/etc/nfs.conf.d/usual.conf")
    set_up_as_the_manual_says(nas)
    nas.run("echo Y >/proc/fs/lockd/nlm_end_grace")  # Until then, add would get no lock.
    nas.export("/export/spare")
    nas.export("/export/second")
    together(lambda: start_work(one, "/export/vm"), lambda: start_work(two, "/export/second"))
    one.pnr("add", "spare", "192.0.2.1:/export/spare")

    restart_with_the_full_grace_period(two, nas)
    together(lambda: lose_rdma_and_recover(one, nas),
             lambda: sit_out_the_grace_period_and_lose_the_adapter(two, nas))
    assert check_work(one, nas, "/export/vm") == {"active", "inactive"}
    assert "active" in check_work(two, nas, "/export/second")


def cut_off_right_after_changes(node):
    """No check comes between the changes and the cut, and still Proxmox VE does not block."""
    keeper = keeper_pid(node, "fast")
    node.run(f"mkdir {FAST}/images/100; kill -HUP {keeper}; sleep 3; kill -STOP {keeper}; sleep 1; "
             f"ls {FAST}/images; touch {FAST}/dump/backup; sleep 0.5")
    node.drop("everything")
    node.run(f"kill -CONT {keeper}")
    first_round = node.run("timeout 15 poll-storage.py fast | head -n 2 || true").out.split()
    assert len(first_round) == 3 and float(first_round[2]) < 5, first_round


def lose_locks_beside_a_child_file_system(node, nas):
    node.pnr("add", "fast", "192.0.2.1:/tank", "--content", "images,rootdir,backup")
    node.run(f"mkdir -p /sys/fs/cgroup/lxc/101; systemd-run -q -u locker sh -c 'exec 3>{FAST}/db; "
             "echo $$$$ >/sys/fs/cgroup/lxc/101/cgroup.procs; flock 3; echo $$$$ >/run/locker; "
             "until test -e /run/go; do sleep 1; done; /bin/echo lost >&3 || touch /run/failed; "
             "exec sleep infinity'")
    node.wait_until("test -s /run/locker")
    node.run(f"ls {FAST}/deep/child/; grep {FAST}/deep/child /proc/mounts")
    cut_off_right_after_changes(node)
    node.wait_until(f"! timeout 2 stat {FAST}", 90)
    node.run("timeout 30 systemctl daemon-reexec; timeout 30 systemctl is-active ssh")
    nas.wait_until("""python3 -c 'import os; os.lockf(os.open("/tank/db", 1), os.F_TLOCK, 0)'""")
    node.heal()

    node.wait_until(f"systemctl status {KEEPER} | grep 'Status.*lost their locks'", 120)
    status = node.status("fast")
    assert (status["fault"], status["lease_seconds"], status["linked"]) == ("lost-locks", 10, True)
    locker = node.read("/run/locker").strip()
    assert f"process {locker} (sh) of CT 101" in status["cause"]
    node.run("touch /run/go")
    node.wait_until("test -e /run/failed")
    node.run(f"kill {locker}")
    node.wait_until(f"pve-nfs-rdma status && test -e {FAST}/deep/child/own")


def leave_a_write_pending(node, cut):
    """systemd soon gives up on this writer, so it does not keep the network up for its write."""
    node.write("/run/writer.py", LATE_WRITER)
    node.run(f"systemd-run -q -p TimeoutStopSec=1 python3 /run/writer.py {FAST}/{node.name}")
    node.wait_until("test -e /run/opened")
    cut()
    node.run("touch /run/write")
    node.wait_until(f"test -e /run/cached -a ! -L {LINK}")


@pytest.mark.long
def test_lost_locks_child_file_systems_and_powering_off(stopped_lab):
    lab = stopped_lab
    lab.start(lab.nodes)
    nas = lab.nas
    nas.run("mkdir -p /tank/deep/child; mount -t tmpfs child /tank/deep/child; "
            "touch /tank/deep/child/own")
    nas.export("/tank", "rw,no_root_squash,crossmnt")
    nas.export("/tank/deep/child", "rw,no_root_squash,fsid=31")

    def the_server_returns_in_the_shutdown(node):
        lose_locks_beside_a_child_file_system(node, nas)
        leave_a_write_pending(node, lambda: node.drop("everything"))
        node.run("systemd-run -q -p DefaultDependencies=no sh -c 'sleep 20; nft flush ruleset'; "
                 "systemctl --no-block poweroff", status=None)
        node.wait_until_off(180)
        assert nas.read("/tank/pve1") == "late"

    def the_server_stays_away(node):
        node.pnr("add", "fast", SOURCE)
        # Were only the replies dropped, the write could still get there.
        leave_a_write_pending(node, lambda: nas.drop("everything", node))
        node.run("systemctl --no-block poweroff", status=None)
        node.wait_until_off(180)
        assert nas.read("/export/vm/pve2") == ""

    together(lambda: the_server_returns_in_the_shutdown(lab.pve1),
             lambda: the_server_stays_away(lab.pve2))


def test_a_check_leaves_every_attribute_cached(lab):
    """Listing a directory that has changed makes the kernel forget its time of access."""
    node, nas = lab.pve1, lab.nas
    node.pnr("add", "fast", SOURCE)
    node.run(f"systemctl stop {KEEPER}")
    nas.run("touch /export/vm/new")
    node.pnr("status", status=None)
    nas.drop("rdma", node)
    node.run(f"timeout 10 stat {FAST} {FAST}/images")


@pytest.mark.long
def test_full_load_never_withdraws_the_link(lab):
    """The load lasts well beyond the 22 s after which the keeper calls a share stalled."""
    node = lab.pve1
    record_changes(node)
    node.pnr("add", "fast", SOURCE)
    node.run(f"fio --name load --directory {FAST} --rw randwrite --bs 1M --size 64M --direct 1 "
             "--ioengine libaio --iodepth 32 --numjobs 2 --time_based --runtime 35", timeout=400)
    assert changes(node, "fast") == []
    assert node.pnr("status", "--json").json["ok"]


def test_stale_and_wrong_shares(lab):
    node, nas = lab.pve1, lab.nas
    record_changes(node)
    node.pnr("add", "fast", SOURCE)

    def replace_export(fill):
        nas.run(f"exportfs -ua; mv /export/vm /export/gone; {fill}; rm -r /export/gone; "
                "exportfs -a")

    def mount_id():
        return node.run("stat -c %y /run/pve-nfs-rdma/fast.mount").out

    first = mount_id()
    node.run(f"systemd-run -q -u container unshare -m sh -c 'mount --bind {FAST}/images /srv; "
             "touch /run/bound; exec sleep infinity'")
    node.wait_until("test -e /run/bound")
    replace_export("cp -a /export/gone /export/vm")
    node.wait_until("grep 'fast stale' /run/changes")
    time.sleep(5)
    status = node.status("fast")
    assert (status["state"], status["linked"]) == ("stale", False) and "/srv" in status["held_by"]
    assert mount_id() == first
    node.run("systemctl stop container")
    node.wait_until("pve-nfs-rdma status")
    assert mount_id() != first

    nas.run("touch /export/vm/images/disk; rm -r /export/vm/.pve-nfs-rdma.fast")
    node.wait_until(f"systemctl status {KEEPER} | grep 'Status.*the marker directory is gone'")
    assert node.status("fast")["linked"]
    node.pnr("add", "fast", "--accept-share")

    nas.run("cp -a /export/vm /export/disk")
    replace_export("mkdir /export/vm")
    node.wait_until("grep 'fast wrong-export' /run/changes")
    assert not node.succeeds(f"test -L {LINK} && grep -q {FAST} /proc/mounts && test -L {LINK}")
    replace_export("mv /export/disk /export/vm")
    node.wait_until(f"pve-nfs-rdma status && test -e {FAST}/images/disk")


def test_a_share_captured_by_tcp_is_degraded_until_add(lab):
    node = lab.pve1
    lab.nas.export("/export/backup")
    node.pnr("add", "fast", SOURCE)
    disable_sync(node)
    node.run(f"systemctl stop {KEEPER}; umount {FAST}; mount -o vers=4.2 nas:/export/backup /srv; "
             f"mount {FAST}; systemctl start {KEEPER}")
    node.wait_until(f"systemctl status {KEEPER} | grep 'Status.*degraded'")
    status = node.status("fast")
    assert (status["state"], status["transport"], status["linked"]) == ("degraded", "tcp", True)
    assert node.pnr("status", "--output-format", "nagios", status=1).out.startswith("NFS-RDMA WARN")
    node.run(status["next_command"])
    assert node.connections(FAST) == ["rdma"]
    node.pnr("status", "--output-format", "prometheus", "--output", "/run/metrics.prom")
    assert 'pve_nfs_rdma_on_rdma{storage="fast"} 1\n' in node.read("/run/metrics.prom")
