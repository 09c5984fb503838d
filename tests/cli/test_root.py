"""--root stays inside its root, wherever the links in it point."""
import pytest

from support.root import Root

SOURCE = "192.0.2.1:/export/vm"
SNIPPETS = b"dir: local\n\tpath /var/lib/vz\n\tcontent snippets\n\n"


def tree(folder):
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*"))


@pytest.mark.parametrize("climbs", [False, True])
@pytest.mark.parametrize("linked", [
    "usr/local", "usr/local/sbin", "var", "var/lib/vz", "var/lib/pve-nfs-rdma", "etc/systemd",
    "etc/systemd/system/mnt-pve-fast.mount.d", "run"])
def test_no_command_changes_a_file_outside(tmp_path, linked, climbs):
    root, outside = Root(tmp_path / "root", config=SNIPPETS), tmp_path / "outside"
    outside.mkdir()
    link = root.path / linked
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to("../" * 30 + str(outside) if climbs else outside)
    inside = root.path / outside.relative_to("/")
    inside.mkdir(parents=True)
    (inside / "lib/vz" if linked == "var" else root.path / "var/lib").mkdir(parents=True,
                                                                            exist_ok=True)
    if linked not in ("var", "var/lib/vz"):
        (root.path / "var/lib/vz").mkdir()
    root.write("usr/libexec/pve-nfs-rdma/pvesm", "")
    (root.path / "usr/libexec/pve-nfs-rdma/pvesm").chmod(0o755)

    for command in (["shim", "enable"], ["hook", "install"], ["add", "fast", SOURCE]):
        assert root.pnr(*command, "--json").json["changed"]
        assert tree(outside) == []
    assert tree(inside) or linked == "run"
    for command in (["shim", "disable"], ["remove", "fast"]):
        assert root.pnr(*command, "--json").json["changed"]


def test_remove_and_shim_disable_delete_nothing_outside(tmp_path):
    root, outside = Root(tmp_path / "root"), tmp_path / "outside"
    root.pnr("add", "fast", SOURCE)
    (root.path / "mnt/pve").rename(outside)
    (root.path / "mnt/pve").symlink_to(outside)
    (outside / "pvesm").symlink_to("/usr/libexec/pve-nfs-rdma/pvesm")
    (root.path / "usr/local").mkdir(parents=True)
    (root.path / "usr/local/sbin").symlink_to(outside)

    root.pnr("remove", "fast")
    assert not root.pnr("shim", "disable", "--json").json["changed"]
    assert tree(outside) == ["fast", "pvesm"]
