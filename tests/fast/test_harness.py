"""The stand-ins behave as the other tests take for granted."""
import signal

import pytest

from support.fast import wait_for


@pytest.fixture
def share(node, export):
    node.mount(export.source, "/mnt/share", "vers=4.2,nconnect=4")
    return node


def test_a_share_is_the_servers_directory(share, export):
    share.run("cd /mnt/share; mkdir a; echo one >a/f; mv a/f g; ln g h; ln -s g i; chmod 600 g; "
              "truncate -s 3 h; rmdir a")
    assert share.run("cd /mnt/share; ls; cat i; stat -c %a%h h").out == "g\nh\ni\none6002\n"
    assert (export.directory / "g").read_text() == "one"
    assert ("pve1", "mkdir", "/a") in export.log
    assert share.run("findmnt -no FSTYPE /mnt/share").out == "nfs4\n"

    assert share.read("/proc/self/mountstats").count("xprt:\ttcp") == 4
    export.connections, export.claims = 1, {"proto": "rdma"}
    assert share.read("/proc/self/mountstats").count("xprt:\trdma") == 1

    for fault, words in (("read_only", "Read-only"), ("root_squashed", "Permission denied"),
                         ("full", "No space")):
        setattr(export, fault, True)
        assert words in share.run("touch /mnt/share/new", status=1).err
        export.heal()
    export.owner_is_nobody = True
    assert share.run("stat -c %u /mnt/share/g").out == "65534\n"
    export.replace()
    assert share.run("ls /mnt/share").out == ""
    export.make_stale()
    assert "Stale" in share.run("stat /mnt/share", status=1).err


def test_a_hang_blocks_until_it_heals_and_callers_can_be_killed(share, export):
    export.hang()
    counters = share.read("/proc/self/mountstats")
    waiting = share.start("exec touch /mnt/share/file")
    share.run("timeout --foreground -s KILL 0.3 stat /mnt/share", status=137)
    assert waiting.is_running()
    assert share.read("/proc/self/mountstats") == counters
    export.heal()
    waiting.wait()


def test_a_hang_can_spare_a_node_the_probe_or_the_counters(cluster, export):
    def answers(node):
        return node.pnr("scan", cluster.nas.address, "--timeout", 4, status=None).out.count("/vm")

    def replies():
        return int(one.run("awk '/xprt:/ { print $9 }' /proc/self/mountstats").out)

    one, two = cluster.members
    for node in (one, two):
        node.mount(export.source, "/mnt/share")
    export.hang(one)
    two.run("stat /mnt/share")
    assert answers(two) and not answers(one)

    export.heal()
    export.hang(busy=True)
    before = replies()
    one.run("timeout 0.3 stat /mnt/share", status=124)
    assert answers(one)
    export.heal()
    assert replies() >= before + 10


def test_locks_exclude_each_other_and_can_hang(share, export):
    share.run("flock /mnt/share/lock flock -n /mnt/share/lock true", status=1)
    share.run("flock /mnt/share/lock true")
    export.locks_hang = True
    share.run("cat /mnt/share/lock; timeout 0.3 flock -n /mnt/share/lock true", status=124)


def test_etc_pve_and_systemd_can_stall_and_pvesm_edits(node):
    with node.stalled_etc_pve():
        node.run("timeout 0.3 cat /etc/pve/storage.cfg", status=124)
    with node.stalled_systemd():
        node.run("timeout 0.3 systemctl is-system-running", status=124)
    assert node.boot_state() == "running"
    node.run("pvesm set local --shared 1 --delete content")
    assert node.read("/etc/pve/storage.cfg") == "dir: local\n\tpath /var/lib/vz\n\tshared 1\n\n"


def test_ssh_passes_streams_and_does_not_signal(cluster):
    one, two = cluster.pve1, cluster.pve2
    result = one.run(f"echo in | ssh root@{two.address} 'uname -n; cat >&2; exit 3'", status=3)
    assert (result.out, result.err) == ("pve2\n", "in\n")

    client = one.start("exec ssh pve2 'until test -e /go; do sleep 0.05; done; touch /outlived'")
    wait_for(lambda: len(two.sshd.commands) == 2)
    client.signal(signal.SIGKILL)
    client.wait(-signal.SIGKILL)
    two.run("touch /go")
    two.wait_until("test -e /outlived")

    two.sshd.silent = True
    one.run("timeout 0.5 ssh pve2 true", status=124)
    two.power_off()
    one.run("ssh pve2 true", status=255)
