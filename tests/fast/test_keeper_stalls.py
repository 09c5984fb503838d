"""The keeper goes on whatever else on the node stands still or fails."""
import contextlib
import json
import signal
from pathlib import Path

import pytest

from support.fast import wait_for
from support.tree import Report

FAST = "/mnt/pve/fast"
LINK = "/var/lib/pve-nfs-rdma/fast"
UNIT = "pve-nfs-rdma@fast"
NOBODY = "setpriv --reuid=65534 --regid=65534 --clear-groups"


@pytest.fixture(autouse=True)
def storage(node, export):
    node.add("fast", export)


def saved(node):
    return json.loads(Path(f"/proc/{node.pid}/root/run/pve-nfs-rdma/fast.keeper").read_text())


def wait_for_state(node, keeper, state):
    """Needs no systemd."""
    def is_reached():
        node.run(f"kill -HUP {keeper}")
        return saved(node)["state"] == state

    wait_for(is_reached, 25, f"the state {state}")


def children(node, keeper):
    """The state of each child, by its ID."""
    lines = node.run(f"ps -o pid=,state= --ppid {keeper} || true").out.splitlines()
    return dict(map(str.split, lines))


def checking_children(node, keeper):
    return node.run(f"pgrep -P {keeper} pnr-share || true").out.split()


def waiting_check(node, keeper):
    """The child that is in the middle of a check, and not resting between two."""
    return next((child for child in checking_children(node, keeper)
                 if "futex" not in node.run(f"cat /proc/{child}/wchan || true").out), None)


@contextlib.contextmanager
def failing_forks(node, keeper):
    """RLIMIT_NPROC does not bind root, and a node's cgroup may lack the pids controller."""
    tracer = node.start(f"exec strace -qq -o /dev/null -e trace=clone -e inject=clone:error=EAGAIN "
                        f"-p {keeper}")
    yield
    tracer.signal(signal.SIGINT)
    tracer.wait(status=None)


def link_leads_to_the_share(node):
    """As Proxmox VE resolves is_mountpoint, but without touching the share."""
    return node.run(f"readlink {LINK} || true").out.strip() == FAST


def test_it_needs_no_systemd_no_pmxcfs_and_no_lock_that_a_user_can_take(node, export):
    keeper = node.keeper("fast")
    node.write("/run/lock-all", """
        for file in $(find /run/pve-nfs-rdma /var/lib/pve-nfs-rdma ! -type l -readable) \\
                / /run /etc /etc/fstab /mnt/pve; do
            exec {fd}<$file && flock $fd && echo $file
        done >/tmp/locking
        mv /tmp/locking /tmp/locked
        exec sleep infinity""")
    node.run(f"systemd-run --quiet {NOBODY} bash /run/lock-all")
    node.wait_until("test -e /tmp/locked")
    locked = node.read("/tmp/locked").split()
    assert "/run/pve-nfs-rdma" in locked and "/run/pve-nfs-rdma/.lock" not in locked
    node.run("rm /var/lib/pve-nfs-rdma/.fast.marked")

    with node.stalled_systemd():
        row = node.pnr("status", "--timeout=1", "--json", status=1, timeout=15).json["storages"][0]
        assert (row["state"], row["keeper"]) == ("ok", "running")
        assert "systemd did not answer" in str(row["drift"])

        with node.stalled_etc_pve():
            export.hang()
            wait_for_state(node, keeper, "hung")
            assert not node.is_guarded("fast")
            export.heal()
            wait_for_state(node, keeper, "ok")

            node.wait_until(f"umount {FAST}")
            wait_for(lambda: len(export.mounts) == 2 and node.is_guarded("fast"), what="a mount")
    assert node.keeper("fast") == keeper
    assert node.succeeds("test -e /var/lib/pve-nfs-rdma/.fast.marked")


def test_it_learns_soon_what_add_has_registered(node, export):
    def checks_only_the_content():
        export.log.clear()
        done = saved(node)["checks"]
        wait_for(lambda: saved(node)["checks"] > done, what="a check")
        paths = {operation.path for operation in export.log}
        return "/images" in paths and "/snippets" not in paths

    wait_for(checks_only_the_content, 15, "a check of the content directories alone")


def test_one_child_makes_the_quick_checks_and_does_not_hold_the_share(node, export):
    def child_after_checks(count):
        done = saved(node)["checks"]
        wait_for(lambda: saved(node)["checks"] >= done + count, what="more checks")
        return checking_children(node, keeper)

    # With a fresh keeper, the content directories are known from the start.
    node.run(f"systemctl restart {UNIT}")
    keeper = node.keeper("fast")
    wait_for(lambda: saved(node)["checks"] >= 1)
    [child] = child_after_checks(1)
    export.log.clear()
    assert child_after_checks(1) == [child] and export.operations("statfs")

    node.run(f"kill -KILL {child}")
    [successor] = child_after_checks(1)
    assert successor != child and saved(node)["state"] == "ok"
    export.full = True
    assert child_after_checks(1) == [successor] and saved(node)["fault"] == "full"
    node.run(f"umount {FAST}")


def test_an_add_that_ends_while_the_keeper_reads_is_not_taken_for_a_removal(lab, node):
    config = lab.etc_pve / "storage.cfg"
    record = node.folder / "root/var/lib/pve-nfs-rdma/.fast.registered"
    with_stanza = config.read_text()
    node.run(f"systemctl stop {UNIT}; rm /run/pve-nfs-rdma/fast.keeper")
    config.write_text(with_stanza.partition("dir: fast")[0])
    record.unlink()

    def finish_adding(operation, path):
        if path == "/.members" and not record.exists():
            config.write_text(with_stanza)
            record.touch()

    node.before_etc_pve = finish_adding
    node.run(f"systemctl start {UNIT}")
    wait_for(lambda: saved(node)["checks"] >= 2, what="two checks")
    assert record.exists() and saved(node)["state"] == "ok"


def test_a_child_that_is_slow_to_die_leaves_no_zombie(node, export):
    keeper = node.keeper("fast")
    # FUSE cannot end a call that the server has read and not answered.
    export.hangs_at = "statfs"
    wait_for(lambda: export.mounts[0].keeps_a_call_waiting, what="a waiting check")
    export.hang()
    node.run(f"umount --lazy --no-canonicalize {FAST}")
    slow = wait_for(lambda: waiting_check(node, keeper))
    wait_for_state(node, keeper, "unmounted")
    assert children(node, keeper)[slow] == "D"

    export.heal()
    wait_for_state(node, keeper, "ok")
    assert slow not in children(node, keeper)


def test_a_failed_fork_and_a_dead_child_are_reported(node, export):
    keeper = node.keeper("fast")

    def kill_the_check():
        node.run(f"kill -KILL {wait_for(lambda: waiting_check(node, keeper))}")

    export.hang(probe_answers=True)
    kill_the_check()
    node.wait_for_keeper("fast", "fast is degraded: the keeper cannot check the share: a child")
    assert node.is_guarded("fast")

    export.hang()
    wait_for_state(node, keeper, "hung")
    kill_the_check()
    node.wait_for_keeper("fast", "fast is hung: the keeper cannot check the share: a child")
    assert not node.is_guarded("fast")
    wait_for(lambda: "cannot check" not in saved(node)["cause"], what="the real cause")
    export.heal()
    wait_for_state(node, keeper, "ok")

    with failing_forks(node, keeper):
        wait_for_state(node, keeper, "degraded")
        assert "cannot start a child process" in node.journal(UNIT)
        assert "cannot start a child process" in node.pnr("status", status=1).out
    wait_for_state(node, keeper, "ok")
    assert node.keeper("fast") == keeper


def test_on_a_read_only_root_the_link_is_covered(node, export):
    node.wait_for_keeper("fast", "fast is ok")
    node.run("mount -o remount,bind,ro /")
    export.hang()
    wait_for_state(node, node.keeper("fast"), "hung")
    assert not node.succeeds(f"test -e {LINK}")
    assert node.pnr("status", "--timeout=1", "--json", status=1).json["storages"][0][
        "linked"] is False

    node.run(f"systemctl restart {UNIT}")
    assert not link_leads_to_the_share(node)
    node.run(f"systemctl stop {UNIT}")
    assert link_leads_to_the_share(node)

    node.run(f"systemctl start {UNIT}")
    wait_for(lambda: not link_leads_to_the_share(node), what="the cover")
    export.heal()
    wait_for_state(node, node.keeper("fast"), "ok")
    assert link_leads_to_the_share(node) and LINK not in node.read("/proc/mounts")


def test_a_link_that_cannot_be_moved_at_all_is_reported_loudly(node, export):
    node.write(f"/etc/systemd/system/{UNIT}.service.d/test.conf",
               "[Service]\nSystemCallFilter=~move_mount\n")
    node.run(f"systemctl daemon-reload; systemctl restart {UNIT}; mount -o remount,bind,ro /")
    export.hang()
    node.wait_for_keeper("fast", "its guard link is stuck")
    assert "Read-only file system" in node.run(f"journalctl -p err -u {UNIT}").out
    assert "its guard link is stuck" in node.pnr("status", "--timeout=1", status=1).out

    node.run("mount -o remount,bind,rw /")
    wait_for(lambda: "stuck" not in saved(node)["cause"], what="the end of the complaint")
    assert not node.is_guarded("fast")


def test_a_full_run_is_named_and_the_keeper_goes_on(node, export):
    keeper = node.keeper("fast")
    # Stopped, so that it has no temporary file whose blocks would be freed afterwards.
    node.run(f"kill -STOP {keeper}; mount -o remount,size=64m /run; rm -f /run/pve-nfs-rdma/*-new;"
             f" cat /dev/zero >/run/filler || kill -CONT {keeper}")
    export.full = True
    node.wait_until(f"kill -HUP {keeper}; grep degraded /run/pve-nfs-rdma/fast.keeper")
    export.heal()
    node.wait_until(f"""kill -HUP {keeper}; grep '"ok"' /run/pve-nfs-rdma/fast.keeper""")
    assert (node.status("fast")["keeper"], node.status("fast")["drift"]) == ("running", [])
    first = Report(node.pnr("doctor", "fast", "--json", status=1)).troubles[0]
    assert first["id"] == "run-space" and "/run is full" in first["seen"]
    node.run("rm /run/filler")
    node.pnr("doctor", "fast")
