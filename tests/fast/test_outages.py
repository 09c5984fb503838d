"""What the keeper does and says around an outage."""
import json
import time

import pytest

from support import fuse
from support.cluster import add_everywhere
from support.fast import wait_for
from support.tree import Report
from support.verdicts import all_agree, keepers_verdict

FAST = "/mnt/pve/fast"
UNIT = "pve-nfs-rdma@fast"


def wait_for_state(node, state):
    wait_for(lambda: node.check_now("fast") or keepers_verdict(node, "fast")[0] == state, 40)


def cause(node):
    return json.loads(node.read("/run/pve-nfs-rdma/fast.keeper"))["cause"]


def test_an_outage_from_its_start_to_its_end(node, export):
    export.cache_seconds = 30
    node.add("fast", export)
    node.start_guest(100, "fast:100/disk.raw")
    node.start_guest(101, "local:101/disk.raw")
    for name in ("idle", "deep/er/idle", "busy", "listed"):
        (export.directory / name).mkdir(parents=True)
        node.mount(f"{export.source}/{name}", f"{FAST}/{name}")
    node.run(f"echo '{export.source}/listed {FAST}/listed nfs noauto' >>/etc/fstab; "
             f"systemd-run -q --working-directory {FAST}/busy sleep infinity")
    wait_for_state(node, "ok")
    assert node.status("fast")["last_outage"] is None

    began = time.time()
    export.hang()
    wait_for_state(node, "hung")
    wait_for(lambda: set(node.nfs_mounts()) == {FAST, f"{FAST}/busy", f"{FAST}/listed"})
    node.wait_for_keeper("fast", f"cannot unmount {FAST}/busy")

    silent = cause(node)
    export._silent.clear()
    wait_for(lambda: "the server takes new connections" in cause(node))
    assert "takes new connections" in node.status("fast")["cause"] and not node.is_guarded("fast")
    export.hang()
    wait_for(lambda: cause(node) == silent)

    node.stop_guest(100)
    node.run(f"systemctl restart {UNIT}")
    export.heal()
    healed = time.time()
    node.wait_for_keeper("fast", "the outage of fast is over")
    outage = node.status("fast")["last_outage"]
    assert outage["guests"] == [100] and began - 5 <= outage["began"] <= began + 1
    assert healed - 1 <= outage["began"] + outage["seconds"] <= time.time()
    words = f"it lasted {outage['seconds']} s, and these guests waited: 100"
    assert node.journal(UNIT).count(words) == 1 and words in node.pnr("status", status=None).out


@pytest.mark.parametrize("command, folder", [("touch dump/new", "dump"), ("ls images", "images"),
                                             ("mkdir template/new", "template")])
def test_a_directory_is_renewed_without_waiting_for_a_check(node, export, command, folder):
    node.add("fast", export, "--content", "images,backup,iso")
    node.check_now("fast")
    keeper = node.keeper("fast")
    node.wait_until(f"cat /proc/$(pgrep -o -P {keeper} pnr-share)/fdinfo/* | grep -c ^inotify "
                    "| grep -x 5")
    node.run(f"kill -STOP {keeper}; sleep 0.5")
    try:
        export.log.clear()
        node.run(f"cd {FAST}; {command}")
        # Nothing but the renewal looks at this directory.
        wait_for(lambda: any(call.path.endswith("template/iso") for call in export.log), 10)
        wait_for(lambda: any(call.path.endswith(folder) for call in export.operations("getattr")))
        time.sleep(0.5)
        export.log.clear()
        time.sleep(0.5)
        assert not export.log, "the renewal set itself off"
    finally:
        node.run(f"kill -CONT {keeper}")
    assert "nodiratime" in node.run(f"grep ' {FAST} ' /proc/self/mountinfo").out


def test_programs_that_have_lost_their_locks_are_named(node, export, monkeypatch):
    def hold_lock(unit, file, cgroup=""):
        join = f"mkdir -p {cgroup}; echo $$$$ >{cgroup}/cgroup.procs; " if cgroup else ""
        node.run(f"systemd-run -q -u {unit} sh -c '{join}exec flock -F {file} sleep infinity'")
        node.wait_until(f"! flock -n {file} true")
        return node.run(f"systemctl show --value -p MainPID {unit}").out.strip()

    def log_loss(server):
        node.run(f"echo '4,900,1234,-;NFS: {server}: lost 3 locks' >>/dev/kmsg")

    # NFS lists its locks in /proc. FUSE does that only with those that it keeps from its server.
    monkeypatch.setattr(fuse, "FEATURES", fuse.FEATURES & ~(1 << 1 | 1 << 10))
    node.run("test ! -e /dev/kmsg; touch /dev/kmsg")
    log_loss("192.0.2.1")
    node.add("fast", export)
    container = hold_lock("one", f"{FAST}/one", "/sys/fs/cgroup/lxc/101/ns")
    vm = hold_lock("two", f"{FAST}/two", "/sys/fs/cgroup/qemu.slice/100.scope")
    hold_lock("local", "/run/local")
    wait_for_state(node, "ok")
    log_loss("192.0.2.2")
    time.sleep(3)
    assert all_agree(node, "fast", "ok")[0]["lease_seconds"] == 90

    log_loss("192.0.2.1")
    wait_for_state(node, "degraded")
    hold_lock("later", f"{FAST}/later")
    status, _ = all_agree(node, "fast", "degraded", "lost-locks", "answer")
    assert set(status["cause"].split(": ")[1].split(", ")) == {
        f"process {container} (sleep) of CT 101", f"process {vm} (sleep) of VM 100"}
    assert "lease of 90 s" in status["remedy"]
    node.run(f"kill {vm}")
    wait_for(lambda: "VM 100" not in node.status("fast")["cause"])
    assert "CT 101" in node.status("fast")["cause"]
    node.run(f"kill {container}")
    all_agree(node, "fast", "ok")


def test_doctor_tells_a_node_that_is_cut_off_from_a_server_that_is_down(cluster, export):
    def doctor():
        return Report(one.pnr("doctor", "fast", "--json", status=None))

    one, two = cluster.members
    add_everywhere(cluster, "fast", export)
    assert "other-nodes" not in [check["id"] for check in doctor().checks]
    export.hang(one)
    wait_for_state(one, "hung")
    doctor().expect_first("other-nodes", "failed", "the other nodes reach the server (pve2",
                          "do not migrate them live", "reset this node")
    assert keepers_verdict(two, "fast") == ("ok", None)

    # The report of pve2 still says that all is well.
    export.hang()
    report = doctor()
    assert report.troubles[0]["id"] == "listener" and report["other-nodes"]["state"] != "failed"
    wait_for_state(two, "hung")
    assert "does not work on pve2 either" in doctor()["other-nodes"]["seen"]
    assert not list(cluster.etc_pve.glob("pve-nfs-rdma/*.challenge"))
