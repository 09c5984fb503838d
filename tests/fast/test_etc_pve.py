"""/etc/pve as pmxcfs can be: stalled, with files that are torn or gone for a moment, and locked."""
import errno

import pytest

from support.fast import wait_for
from support.fuse import Later, refuse

LOCK = "/priv/lock/file-storage_cfg"


def stanzas(prefix, count):
    return "".join(f"dir: {prefix}{n}\n\tpath /mnt/{prefix}{n}\n\n" for n in range(count))


def listed(node):
    return [row["id"] for row in node.run("pve-nfs-rdma-stanza list --json").json["storages"]]


def test_no_command_waits_for_ever_on_a_stalled_etc_pve(node, export):
    node.add("fast", export)
    node.start_guest(100, "fast:100/disk.raw")
    before = node.traces()
    with node.stalled_etc_pve():
        jobs = {command: node.start(f"exec {command}") for command in (
            "pve-nfs-rdma doctor", "pve-nfs-rdma status", "pve-nfs-rdma hook install",
            "pve-nfs-rdma hook remove", "pve-nfs-rdma bench fast", "pve-nfs-rdma add fast",
            "pve-nfs-rdma remove fast", "pve-nfs-rdma-stanza list", "pve-nfs-rdma-stanza check",
            "pve-nfs-rdma-stanza set more path=/mnt/more",
            "/usr/libexec/pve-nfs-rdma/hook 100 pre-start")}
        results = {command: job.wait(status=None, timeout=45) for command, job in jobs.items()}
    assert {command: result for command, result in results.items()
            if "(pmxcfs) does not answer" not in " ".join((result.out + result.err).split())} == {}
    assert node.traces() == before


def test_a_file_that_is_gone_for_a_moment_is_not_taken_for_empty(lab, node):
    config, misses = lab.etc_pve / "storage.cfg", []
    old = config.read_text()

    def lose_it_twice(operation, path):
        if (operation, path) == ("lookup", "/storage.cfg") and len(misses) < 2:
            misses.append(path)
            refuse(errno.ENOENT)

    node.before_etc_pve = lose_it_twice
    node.run("pve-nfs-rdma-stanza set more path=/mnt/more")
    assert len(misses) == 2 and config.read_text() == old + "dir: more\n\tpath /mnt/more\n\n"


def test_a_file_that_grows_between_two_reads_is_not_mixed_with_its_successor(lab, node):
    config = lab.etc_pve / "storage.cfg"
    versions = [stanzas("old", 2), stanzas("new", 4)]

    def replace_it(operation, path):
        if (operation, path) == ("read", "/storage.cfg") and versions:
            config.write_text(versions.pop(0))

    node.before_etc_pve = replace_it
    assert [name for name in listed(node) if name != "local"] == ["old0", "old1"]


def test_a_long_file_is_read_until_it_is_the_same_twice(lab, node):
    config, old, new = lab.etc_pve / "storage.cfg", stanzas("old", 3000), stanzas("new", 3000)
    versions = [old[:1 << 16] + new[1 << 16:], new]

    def replace_it(operation, path):
        if (operation, path) == ("open", "/storage.cfg") and versions:
            config.write_text(versions.pop(0))

    node.before_etc_pve = replace_it
    assert {name[:3] for name in listed(node) if name != "local"} == {"new"}


@pytest.mark.parametrize("is_second", [False, True])
def test_add_does_not_wait_on_a_share_under_the_cluster_lock(lab, node, export, is_second):
    config, changes = lab.etc_pve / "storage.cfg", []

    def hang_under_the_lock(operation, path):
        if path == LOCK and operation in ("mkdir", "rmdir"):
            if not changes:
                export.hang()
            if not changes and is_second:  # Another node has added the storage meanwhile.
                config.write_text(config.read_text() + "dir: fast\n\tpath /mnt/pve/fast\n"
                                  "\tis_mountpoint /var/lib/pve-nfs-rdma/fast\n\tshared 1\n\n")
                (lab.etc_pve / "pve-nfs-rdma").mkdir()
                (lab.etc_pve / "pve-nfs-rdma/fast.generation").write_text(
                    '{"format": 1, "name": "0123456789abcdef", "number": 1}')
            changes.append(operation)

    node.before_etc_pve = hang_under_the_lock
    # A wait on the share would last for all of this timeout.
    adding = node.start_pnr("add", "fast", export.source, "--transport=tcp", "--timeout=600",
                            "--json")
    wait_for(lambda: changes[:2] == ["mkdir", "rmdir"], what="the release of the lock")
    export.heal()
    result = adding.wait(status=int(is_second)).json
    assert not is_second or result["error"]["code"] == "wrong-share"


def test_a_lock_that_vanishes_while_it_is_looked_up_is_tried_again(lab, node):
    misses = []

    def lose_it_once(operation, path):
        if (operation, path) == ("mkdir", LOCK) and not misses:
            misses.append(path)
            refuse(errno.ENOENT)

    node.before_etc_pve = lose_it_once
    node.run("pve-nfs-rdma-stanza set more path=/mnt/more")
    assert misses and "more" in listed(node)


def test_children_that_pmxcfs_holds_do_not_pile_up(node, export):
    def hold(operation, path):
        raise Later

    def stuck():
        node.check_now("fast")
        assert "does not answer" in node.pnr("list", "--timeout", 1, status=1).err
        return node.run("ps -e -o state=").out.split().count("D")

    node.add("fast", export)
    # Like libfuse without -o intr, it keeps a request although its caller has been killed.
    next(iter(node._mounts.values()))._interrupt = lambda request: None
    node.before_etc_pve = hold
    try:
        counts = [stuck() for _ in range(8)]
    finally:
        node.before_etc_pve = lambda operation, path: None
    # One each of the command, the keeper and sync, which may all have asked before any gave up.
    assert 1 <= counts[0] and max(counts) <= 3, counts
    node.pnr("list")
