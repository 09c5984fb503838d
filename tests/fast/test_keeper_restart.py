"""In an outage, only a deliberate stop of the keeper may put the guard link back."""
import contextlib
import ctypes
import os
import struct

import pytest

from support.cluster import disable_sync
from support.fast import released_product, wait_for
from support.programs import TOP

UNIT = "pve-nfs-rdma@fast"
IN_MOVED_TO, IN_CREATE = 0x80, 0x100
EVENT = struct.Struct("iIII")


@contextlib.contextmanager
def arrivals_of_the_link(node):
    """Gives a function that counts how often the link has appeared since the last call."""
    libc = ctypes.CDLL(None)
    with open(libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC), "rb", buffering=0) as events:
        assert libc.inotify_add_watch(events.fileno(),
                                      bytes(node.folder / "root/var/lib/pve-nfs-rdma"),
                                      IN_MOVED_TO | IN_CREATE) > 0

        def count():
            data, names = events.read(1 << 16), []
            while data:
                end = EVENT.size + EVENT.unpack_from(data)[3]
                names.append(data[EVENT.size:end].rstrip(b"\0"))
                data = data[end:]
            return names.count(b"fast")

        yield count


def begin_outage(node, export):
    node.add("fast", export)
    # The link of a mount that the keeper has not let in is never put back.
    node.wait_for_keeper("fast", "fast is ok")
    export.hang()
    node.wait_for_keeper("fast", "fast is hung")
    assert not node.is_guarded("fast")


def replace_keeper(node, script):
    """Runs the script, in which $pid is the keeper, and waits for the next one's first verdict."""
    old = node.keeper("fast")
    node.run(f"pid={old}; {script}")
    wait_for(lambda: node.keeper("fast") not in ("0", old), what=f"a new keeper after '{script}'")
    wait_for(lambda: "fast is hung" in node.run(f"journalctl _PID={node.keeper('fast')}").out,
             what="its verdict")


def configure(node, setting):
    node.write(f"/etc/systemd/system/{UNIT}.service.d/test.conf", f"[Service]\n{setting}\n")
    node.run("systemctl daemon-reload")


def test_no_crash_or_restart_puts_the_link_back_but_a_stop_does(node, export):
    begin_outage(node, export)
    with arrivals_of_the_link(node) as arrivals:
        for script in ("kill -KILL $pid", "ulimit -c 0; kill -SEGV $pid", "kill -TERM $pid",
                       "kill -INT $pid", f"systemctl restart {UNIT}",
                       "systemctl restart 'pve-nfs-rdma*'",
                       f"systemctl daemon-reexec; systemctl try-restart {UNIT}"):
            replace_keeper(node, script)
            assert arrivals() == 0, script

        node.run(f"systemctl stop {UNIT}")
        assert arrivals() == 1 and node.is_guarded("fast")
    assert node.status("fast")["keeper"] == "stopped"
    assert node.run("systemctl --failed --no-legend").out == ""


def test_a_stop_between_a_crash_and_the_restart_puts_the_link_back(node, export):
    begin_outage(node, export)
    configure(node, "RestartSec=1h")
    node.run(f"kill -KILL {node.keeper('fast')}")
    wait_for(lambda: node.keeper("fast", "SubState") == "auto-restart")
    node.run("systemctl daemon-reload")
    assert not node.is_guarded("fast")

    node.run(f"systemctl stop {UNIT}")
    wait_for(lambda: node.is_guarded("fast"), 10, "the link")

    # A keeper that cannot run at all leaves the storage as a stopped one does.
    node.run(f"systemctl start {UNIT}")
    wait_for(lambda: not node.is_guarded("fast"), what="the withdrawal")
    disable_sync(node)
    node.run(f"sed -i /x-pve-nfs-rdma/d /etc/fstab; systemctl restart {UNIT}", status=1)
    wait_for(lambda: node.is_guarded("fast"), 10, "the link")


def test_a_stuck_keeper_is_reported_and_the_watchdog_replaces_it(node, export):
    node.add("fast", export)
    assert node.keeper("fast", "WatchdogUSec") == "30s"
    node.run(f"kill -STOP {node.keeper('fast')}")
    assert node.status("fast")["keeper"] == "running"
    node.run("touch -d '-21 seconds' /run/pve-nfs-rdma/fast.keeper")
    report = node.pnr("status", status=1).out
    assert "the keeper is stuck" in report and f"systemctl restart {UNIT}" in report

    configure(node, "WatchdogSec=5")
    node.run(f"systemctl restart {UNIT}")
    assert node.status("fast")["keeper"] == "running"

    # The outage takes longer to notice than the watchdog waits, so a working keeper must feed it.
    export.hang()
    node.wait_for_keeper("fast", "fast is hung")
    assert node.keeper("fast", "NRestarts") == "0"
    with arrivals_of_the_link(node) as arrivals:
        replace_keeper(node, "kill -STOP $pid")
        assert arrivals() == 0
    assert "Watchdog timeout" in node.journal(UNIT)


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_upgrade_in_an_outage_keeps_the_link_away(stopped_lab, export, release):
    node = stopped_lab.pve1
    stopped_lab.start([node], released_product(release))
    begin_outage(node, export)
    writer = node.start("echo late >/mnt/pve/fast/images/disk")
    node.write("/run/postinst", (TOP / "debian/pve-nfs-rdma.postinst").read_text().replace(
        "#DEBHELPER#", "systemd-tmpfiles --create pve-nfs-rdma.conf"))

    with arrivals_of_the_link(node) as arrivals:
        for former in (release, "today's version"):
            node.unpack(stopped_lab.product)
            replace_keeper(node, "sh /run/postinst configure")
            assert arrivals() == 0, former
        assert node.status("fast")["state"] == "hung"

        export.heal()
        writer.wait()
        wait_for(arrivals, what="the link")
    assert node.status("fast")["state"] == "ok" and len(export.mounts) == 1
