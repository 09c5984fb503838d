"""`ok` means that a guest can work, and everything that judges a storage says the same."""
import errno
import shutil
import time

import pytest

from support.fast import wait_for
from support.verdicts import all_agree, keepers_verdict

FAST = "/mnt/pve/fast"
MARKER = ".pve-nfs-rdma.fast"
GIB = 1 << 30
CHANGES = ("create", "mkdir", "rmdir", "setattr", "unlink", "write")


def test_a_share_that_takes_no_writes_stays_active_but_is_not_ok(node, export):
    node.add("fast", export)
    all_agree(node, "fast", "ok")

    export.read_only = True
    status, finding = all_agree(node, "fast", "degraded", "read-only", "root-access")
    assert "turned read-only" in finding["remedy"] and finding["remedy"] == status["remedy"]

    export.heal()
    export.root_squashed = True
    all_agree(node, "fast", "degraded", "root-squashed", "root-access")

    export.heal()
    all_agree(node, "fast", "ok")


def test_the_other_faults_of_a_mounted_share(node, export):
    node.add("fast", export)
    node.run("systemctl stop pve-nfs-rdma-sync")  # It would mount the idle share again.
    export.claims = {"vers": "4.1"}
    all_agree(node, "fast", "degraded", "differs", "answer")

    export.heal()
    export.errors = {"statfs": errno.EIO}
    all_agree(node, "fast", "degraded", "error", "answer")

    export.heal()
    node.start_guest(100, "fast:100/disk.raw")
    export.make_stale()
    all_agree(node, "fast", "stale", "stale", "answer")


def test_a_share_warns_before_it_is_full(node, export):
    node.add("fast", export)
    export.mounts[-1].space = lambda: (100 * GIB, 9 * GIB)
    all_agree(node, "fast", "ok", "nearly-full", "answer")
    export.mounts[-1].space = lambda: (100 * GIB, 1 << 20)
    all_agree(node, "fast", "degraded", "full", "answer")
    export.mounts[-1].space = lambda: (100 * GIB, 11 * GIB)
    all_agree(node, "fast", "ok")


def test_a_share_that_is_mounted_for_reading_may_be_full_and_read_only(node, export):
    node.add("isos", export, "--content", "iso", "--options", "ro")
    export.read_only = export.full = True
    all_agree(node, "isos", "ok")


def test_every_storage_with_too_few_connections_is_degraded(lab, node, export):
    other = lab.nas.export("/export/other")
    node.add("fast", export, "--nconnect", 4)
    node.add("other", other)
    node.run("systemctl stop pve-nfs-rdma-sync")  # It would mount the idle shares again.
    export.connections = other.connections = 2
    for name in ("fast", "other"):
        status, finding = all_agree(node, name, "degraded", "few-connections", "nconnect")
        assert "2 of 4" in status["cause"] and finding["seen"] == status["cause"]
        assert "first mount" in status["cause"]


def test_a_new_mount_without_the_marker_is_the_wrong_export(node, export):
    node.add("fast", export)
    stray = node.lab.nas.new_directory()
    (stray / "notes.txt").write_text("not the storage")
    disk = export.replace(stray)
    export.make_stale()

    wait_for(lambda: node.check_now("fast") or len(export.mounts) > 1, what="a new mount")
    status, finding = all_agree(node, "fast", "wrong-export", "wrong-export", "mounted|answer")
    assert "--accept-share" not in status["next_command"]
    assert finding["remedy"].startswith("on the server, check")
    assert node.pnr("add", "fast", "--json", status=1).json["error"]["code"] == "wrong-share"
    assert [file.name for file in stray.iterdir()] == ["notes.txt"]

    export.replace(disk)
    all_agree(node, "fast", "ok")


def test_a_marker_that_is_deleted_under_guests_only_warns(node, export):
    node.add("fast", export)
    (export.directory / "images/disk.raw").write_text("data")
    all_agree(node, "fast", "ok")
    shutil.rmtree(export.directory / MARKER)
    all_agree(node, "fast", "ok", "marker-missing", "answer")

    # A share may be nearly full for months, and the next boot would be the first to tell.
    export.mounts[-1].space = lambda: (100 * GIB, 9 * GIB)
    all_agree(node, "fast", "ok", "marker-missing", "answer")


def test_a_storage_in_a_subdirectory_of_its_mount_is_healthy(lab, node, export):
    (export.directory / "pve/images").mkdir(parents=True)
    node.run(f"echo {export.source} {FAST} nfs proto=tcp,vers=4.2 0 0 >>/etc/fstab; "
             f"mkdir {FAST}; mount {FAST}")
    with open(lab.etc_pve / "storage.cfg", "a") as config:
        config.write(f"dir: fast\n\tpath {FAST}/pve\n\tcontent images\n\tshared 1\n"
                     f"\tis_mountpoint {FAST}\n\n")
    node.pnr("add", "fast", "--adopt", "--transport", "tcp")
    assert (export.directory / "pve" / MARKER).is_dir()
    all_agree(node, "fast", "ok")

    node.reboot()
    node.wait_for_boot()
    all_agree(node, "fast", "ok")


def test_two_exports_of_one_directory(lab, node, export):
    twin = lab.nas.export("/export/twin", export.directory)
    node.add("fast", export)
    error = node.refuses("add", "twin", twin.source, "--transport", "tcp", "--content", "iso",
                         code="folder-in-use")
    assert "fsid" in error["remedy"]

    # This is how a release that did not refuse would have left the two.
    twin.replace()
    node.add("twin", twin, "--content", "iso")
    shutil.copytree(twin.directory / ".pve-nfs-rdma.twin", export.directory / ".pve-nfs-rdma.twin")
    twin.replace(export.directory)
    for name, other in (("twin", "fast"), ("fast", "twin")):
        status, _ = all_agree(node, name, "degraded", "same-directory", "answer")
        assert f"'{other}'" in status["cause"] and "fsid" in status["remedy"]


@pytest.fixture
def copy(lab, node, export):
    """Two storages shared an export, until 'isos' moved to a copy, which has both markers."""
    node.add("fast", export)
    node.add("isos", export, "--content", "iso")
    all_agree(node, "isos", "ok")
    moved = lab.nas.export("/export/copy")
    shutil.copytree(export.directory, moved.directory, dirs_exist_ok=True)
    node.add("isos", moved, "--accept-share")
    return moved


def test_a_copy_of_a_share_is_not_the_same_directory(node, copy):
    all_agree(node, "isos", "ok")
    all_agree(node, "fast", "ok")


def test_a_copy_does_not_hang_with_its_original(node, export, copy):
    node.stop_keeper("fast")  # So its guard link stays.
    export.hang(probe_answers=True)
    status = node.pnr("status", "isos", "--json", "--timeout", 10, status=None).json
    assert (status["storages"][0]["state"], status["storages"][0]["fault"]) == ("ok", None)


def test_the_keeper_notices_within_a_minute_and_never_writes(lab, node):
    exports = {name: lab.nas.export(f"/export/{name}")
               for name in ("read-only", "root-squashed", "full", "not-in-use", "well")}
    for name, export in exports.items():
        node.add(name, export)
    for name in exports:
        wait_for(lambda: keepers_verdict(node, name) == ("ok", None))
    assert "degraded" not in node.journal()
    well = exports.pop("well")
    well.log.clear()

    deadline = time.monotonic() + 60
    exports["read-only"].read_only = exports["full"].full = True
    exports["root-squashed"].root_squashed = True
    node.run("pvesm set not-in-use --disable 1")
    for name in exports:
        while keepers_verdict(node, name) != ("degraded", name):
            assert time.monotonic() < deadline, name
            time.sleep(1)
        assert node.is_guarded(name)
    wait_for(lambda: well.operations("access"), what="a thorough check")
    assert not well.operations("open", "read", *CHANGES)
