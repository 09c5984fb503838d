"""The steps of `add` that mount and use the share, and their undoing."""


def test_add_mounts_verifies_and_starts_the_keeper(node, export):
    node.add("fast", export, "--content", "images,iso")

    assert node.nfs_mounts() == {"/mnt/pve/fast": export.source}
    assert len(export.operations("write")) == len(export.operations("read")) == 2
    assert (export.directory / "template/iso").is_dir()
    assert "dir: fast\n" in node.read("/etc/pve/storage.cfg")
    assert node.is_guarded("fast")
    assert node.keeper("fast", "ActiveState") == "active"
    assert node.status("fast")["state"] == "ok"
