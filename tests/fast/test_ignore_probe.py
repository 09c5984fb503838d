"""A probe informs, and the kernel decides."""
import pytest

from support.fast import wait_for
from support.fast_nas import Responder

TCP = ("--transport", "tcp")
REMEMBERED = "x-pve-nfs-rdma.probe=ignore"
# An adapter that only the kernel has. The stand-in for mount.nfs takes any transport.
NO_PROVIDER = """mount -t tmpfs none /sys/class; mount -t tmpfs none /sys/module
    mkdir -p /sys/class/infiniband/ionic_0 /sys/module/rpcrdma
    echo live >/sys/module/rpcrdma/initstate"""


@pytest.fixture
def hangs_up(monkeypatch):
    """On every call of the probe."""
    def answer(server, call):
        raise ConnectionAbortedError

    monkeypatch.setattr(Responder, "answer", answer)


def troubles(node, status):
    checks = node.pnr("doctor", "fast", "--json", "--timeout", 5, status=status).json["checks"]
    return {check["id"]: check for check in checks if check["state"] in ("warning", "failed")}


def test_the_switch_is_remembered_for_as_long_as_it_is_needed(node, export, hangs_up, monkeypatch):
    error = node.refuses("add", "fast", export.source, *TCP, code="connection-lost")
    assert "--ignore-probe" in error["remedy"]
    assert "a guess" in node.add("fast", export, "--ignore-probe", "--dry-run").err
    assert not export.mounts

    export.claims = {"vers": "4.1"}
    assert "the kernel decides" in node.add("fast", export, "--ignore-probe").err
    assert "vers=4.1" in node.read("/etc/fstab") and REMEMBERED in node.read("/etc/fstab")
    assert node.nfs_mounts() == {"/mnt/pve/fast": export.source}
    mounts = len(export.mounts)
    for flags in ((), ("--ignore-probe",)):
        assert not node.pnr("add", "fast", *flags, "--json").json["changed"]
    assert len(export.mounts) == mounts
    assert "the mount works" in troubles(node, 0)["listener"]["seen"]

    node.reboot()
    wait_for(lambda: node.nfs_mounts(), 10)  # Without the switch, the keeper takes 20 s to try.
    node.wait_for_boot()
    assert node.status("fast")["state"] == "ok"
    export.make_stale()
    export.closed = True
    assert troubles(node, 1)["listener"]["state"] == "failed"

    export.heal()
    monkeypatch.undo()
    node.pnr("add", "fast")
    assert REMEMBERED not in node.read("/etc/fstab")


def test_the_kernel_has_the_last_word(node, export, hangs_up):
    add = ("add", "fast", export.source, *TCP, "--ignore-probe")
    for version in ((), ("--nfs-version", "4.2")):
        export.claims, export.mount_error = {"proto": "rdma"}, None
        node.refuses(*add, *version, code="captured")
        export.mount_error = "access denied by server"
        node.refuses(*add, *version, code="export-closed")


def test_the_switch_is_named_only_where_it_may_help(node, export, request):
    error = node.refuses("add", "fast", export.source + "x", *TCP, code="no-export")
    assert "--ignore-probe" not in error["remedy"]
    node.add("fast", export)
    request.getfixturevalue("hangs_up")
    assert "add fast --ignore-probe" in troubles(node, 1)["listener"]["remedy"]
    export.hangs_at = "write"
    node.refuses("add", "fast", "--ignore-probe", "--timeout", 5, code="large-frames-dropped")
    export.heal()
    node.pnr("add", "fast", "--ignore-probe")
    troubles(node, 0)


def test_a_local_failure_needs_no_switch_and_no_fallback(lab, node, export):
    node.run(NO_PROVIDER)
    added = node.pnr("add", "fast", export.source, "--transport", "prefer-rdma", "--json").json
    assert added["storage"]["live_transport"] == "rdma"
    assert "failed on this node" in added["warnings"][0] and "ionic_0" in added["warnings"][0]
    assert REMEMBERED not in node.read("/etc/fstab")
    assert not node.pnr("add", "fast", "--json").json["changed"]

    other = lab.nas.export("/export/other")
    other.claims = {"proto": "tcp"}
    node.refuses("add", "other", other.source, code="captured")
    added = node.pnr("add", "other", other.source, "--transport", "prefer-rdma")
    assert "falling back to TCP" in added.err
