"""The steps of `add` that mount and use the share, and their undoing."""
import errno

import pytest

FAST = "/mnt/pve/fast"
TCP = ("--transport", "tcp")


def mounts_made(node):
    return [call for call in node.calls if call[0] == "mount.nfs" and call[2] == FAST]


def test_add_mounts_verifies_and_starts_the_keeper(node, export):
    node.add("fast", export, "--content", "images,iso")

    assert node.nfs_mounts() == {"/mnt/pve/fast": export.source}
    assert len(export.operations("write")) == len(export.operations("read")) == 2
    assert (export.directory / "template/iso").is_dir()
    assert "dir: fast\n" in node.read("/etc/pve/storage.cfg")
    assert node.is_guarded("fast")
    assert node.keeper("fast", "ActiveState") == "active"
    assert node.status("fast")["state"] == "ok"


def test_a_dry_run_and_a_second_run_touch_nothing(node, export):
    before = node.traces()
    assert node.add("fast", export, "--dry-run", "--json").json["changed"]
    assert (node.traces(), export.mounts) == (before, [])

    node.add("fast", export)
    before, keeper = node.traces(), node.keeper("fast")
    assert not node.add("fast", export, "--json").json["changed"]
    assert (node.traces(), node.keeper("fast"), len(export.mounts)) == (before, keeper, 1)


def test_a_mount_that_fails_is_undone(node, export):
    for words, code in (("access denied by server", "export-closed"),
                        ("Protocol not supported", "no-version"),
                        ("Connection refused", "mount-failed")):
        export.mount_error = words
        assert words in node.refuses("add", "fast", export.source, *TCP, code=code)["cause"]
    export.heal()
    export.mount_hangs = True
    node.refuses("add", "fast", export.source, *TCP, "--timeout", 5, code="timeout")
    assert len(mounts_made(node)) == 4


def test_a_mount_over_another_transport_is_undone(node, export):
    export.claims = {"proto": "rdma"}
    node.refuses("add", "fast", export.source, *TCP, code="captured")
    assert len(export.mounts) == 1


@pytest.mark.parametrize("fault, value, code", [
    ("errors", {"create": errno.EACCES}, "root-squashed"),
    ("errors", {"create": errno.EROFS}, "read-only"),
    ("errors", {"getattr": errno.EACCES}, "export-closed"),
    ("errors", {"mkdir": errno.EIO}, "system"),
    ("hangs_at", "write", "large-frames-dropped"),
])
def test_a_share_that_mounts_but_does_not_work_is_undone(node, export, fault, value, code):
    setattr(export, fault, value)
    node.refuses("add", "fast", export.source, *TCP, "--timeout", 6, code=code)
    assert len(export.mounts) == 1


def test_a_link_in_the_place_of_a_directory_is_not_followed(node, export):
    (export.directory / "images").symlink_to("/root")
    node.add("fast", export, "--content", "images,iso,backup", "--content-dirs", "iso=images/iso",
             status=None)
    assert export.operations("mkdir") and node.run("ls /root").out == ""


def test_a_keeper_that_does_not_start_undoes_the_mount(node, export):
    node.write("/etc/systemd/system/pve-nfs-rdma@.service.d/fail.conf",
               "[Service]\nExecStartPre=false\nRestart=no\n"
               "[Unit]\nCollectMode=inactive-or-failed\n")
    node.refuses("add", "fast", export.source, *TCP, code="systemd")
    assert export.operations("write")


def test_losing_quorum_before_the_last_step_undoes_all_others(node, export):
    def mount_and_lose_quorum(call):
        node.quorate = False
        return node.lab.nas.mount_nfs(call)

    node.stand_ins["mount.nfs"] = mount_and_lose_quorum
    node.refuses("add", "fast", export.source, *TCP, code="no-quorum")
    assert "Started pve-nfs-rdma@fast" in node.journal()
    assert not list(export.directory.glob(".pve-nfs-rdma*"))


def test_undoing_keeps_what_an_editor_saved_meanwhile(node, export):
    fstab = node.read("/etc/fstab")

    def edit_and_mount(call):
        node.run("echo '# mine' >>/etc/fstab")
        return node.lab.nas.mount_nfs(call)

    node.stand_ins["mount.nfs"] = edit_and_mount
    export.mount_error = "Connection refused"
    node.add("fast", export, status=1)
    assert node.read("/etc/fstab") == fstab + "# mine\n"


def test_two_exports_of_one_directory_are_refused(lab, node, export):
    node.add("fast", export)
    twin = lab.nas.export("/export/twin", export.directory)
    node.refuses("add", "twin", twin.source, *TCP, code="folder-in-use")


def test_a_change_remounts_an_idle_share(node, export):
    node.add("fast", export)
    result = node.pnr("add", "fast", "--nconnect", 4, "--json").json

    assert result["changed"] and not result["pending"]
    assert [mount.options.get("nconnect") for mount in export.mounts if mount.is_mounted] == ["4"]
    status = node.status("fast")
    assert (status["state"], status["linked"], status["drift"]) == ("ok", True, [])


def test_a_remount_that_fails_brings_the_old_mount_back(lab, node, export):
    node.add("fast", export)
    typo = lab.nas.export("/export/typo")
    node.refuses("add", "fast", typo.source, code="wrong-share")
    assert typo.mounts and node.nfs_mounts() == {FAST: export.source}
    assert node.is_guarded("fast") and node.status("fast")["state"] == "ok"


def test_a_change_waits_while_a_guest_runs(node, export):
    node.add("fast", export)
    node.start_guest(100, "fast:100/vm-100-disk-0.raw")
    busy = node.pnr("add", "fast", "--options", "noatime", "--json").json

    assert busy["changed"] and busy["pending"] and busy["guests_to_move"] == [100]
    assert "noatime" in node.read("/etc/fstab")
    assert len(mounts_made(node)) == 1 and node.nfs_mounts() == {FAST: export.source}
    assert node.status("fast")["fault"] == "pending" and node.is_guarded("fast")

    node.stop_guest(100)
    assert not node.pnr("add", "fast", "--json").json["pending"]
    assert "noatime" in node.run(f"findmnt -no OPTIONS {FAST}").out
    assert node.status("fast")["state"] == "ok"


@pytest.mark.parametrize("server", ["192.0.2.1", "nas"])
def test_another_server_s_mount_of_the_same_export_is_not_taken_over(node, export, server):
    source, path = f"{server}:{export.path}", "/mnt/pve/fast"
    add = ("add", "fast", source, "--transport", "tcp")
    node.mount(f"{node.lab.nas.second_address}:{export.path}", path)
    error = node.refuses(*add, code="path-in-use")
    assert node.lab.nas.second_address in error["cause"] and "--adopt" in error["remedy"]

    node.run(f"umount {path}")
    node.mount(source, path)
    node.pnr(*add)
    assert node.status("fast")["state"] == "ok" and len(export.mounts) == 2


def test_options_are_judged_by_the_storages_inside_the_share_too(node, export):
    node.add("fast", export, "--content", "iso")
    node.run("printf 'dir: vms\\n\\tpath /mnt/pve/fast/vms\\n\\tcontent images\\n\\n' "
             ">>/etc/pve/storage.cfg")
    for command in ("add", "set"):
        for options, code in (("soft", "soft-mount"), ("softerr", "soft-mount"),
                              ("ro", "read-only")):
            error = node.refuses(command, "fast", "--options", options, code=code)
            assert "the storage 'vms'" in error["remedy"]
    node.run("pvesm set vms --content iso")
    node.pnr("add", "fast", "--options", "soft")
