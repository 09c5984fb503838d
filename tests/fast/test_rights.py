"""Servers that map users, send owners by name, or grant no locks."""
import errno

from support.fast import wait_for

TCP = ("--transport", "tcp")
VENDORS = ("no_root_squash", "Maproot", "-superuser sys", "No mapping")


def doctor(node, *arguments):
    report = node.pnr("doctor", *arguments, "--json", "--timeout", 5, status=None).json
    return report["ok"], {check["id"]: check for check in report["checks"]}


def names_vendors(text):
    return all(word in text for word in VENDORS)


def test_owners_by_name_are_no_mapping(node, export):
    export.owner_is_nobody = True
    added = node.add("fast", export, "--format", "subvol")
    assert "owners by names" in added.err and "maps root" not in added.err
    assert node.status("fast")["state"] == "ok"
    assert doctor(node, "fast")[1]["root-access"]["state"] == "ok"


def test_a_share_that_maps_users_is_accepted_with_a_warning(node, export):
    export.users_mapped = True
    warning = node.add("fast", export).err
    assert "subvolumes" in warning and names_vendors(warning)
    assert node.status("fast")["state"] == "ok"
    ok, checks = doctor(node, "fast")
    assert ok and checks["root-access"]["state"] == "warning"
    assert names_vendors(checks["root-access"]["remedy"])
    node.add("fast", export, "--content", "images,backup")
    assert doctor(node, "fast")[1]["root-access"]["state"] == "ok"
    assert not list(export.directory.glob(".pve-nfs-rdma-*"))


def test_subvolumes_on_such_a_share_need_the_override(node, export):
    export.users_mapped = True
    subvolumes = ("add", "fast", export.source, *TCP, "--format", "subvol")
    remedy = node.refuses(*subvolumes, code="root-squashed")["remedy"]
    assert names_vendors(remedy) and remedy.endswith("--accept-mapped-root")
    node.add("fast", export)
    node.refuses(*subvolumes, code="root-squashed")
    node.pnr(*subvolumes, "--accept-mapped-root")
    assert node.pnr("add", "fast", "--nconnect", 2, "--json").json["changed"]


def test_a_container_in_a_subvolume_is_not_moved_to_such_a_share(lab, node, export):
    node.add("fast", export)
    node.write("/etc/pve/local/lxc/101.conf", "rootfs: fast:101/vm-101-disk-0.raw,size=8G\n")
    node.write("/etc/pve/local/lxc/102.conf", "rootfs: fast:102/subvol-102-disk-0.subvol,size=0\n")
    other = lab.nas.export("/export/other", export.directory)
    other.users_mapped = True
    assert "CT 102" in node.refuses("add", "fast", other.source, code="root-squashed")["cause"]
    node.run("rm /etc/pve/local/lxc/102.conf")
    node.pnr("add", "fast", other.source)


def test_every_command_has_one_remedy_for_a_root_that_may_not_write(node, export):
    export.root_squashed = True
    remedy = node.refuses("add", "fast", export.source, *TCP, code="root-squashed")["remedy"]
    assert names_vendors(remedy) and remedy.endswith("mapped to")
    assert remedy in node.pnr("scan", node.lab.nas.address).out
    export.heal()
    node.add("fast", export)
    export.root_squashed = True
    status = node.status("fast")
    assert (status["state"], status["remedy"]) == ("degraded", remedy)
    ok, checks = doctor(node, "fast")
    assert not ok and checks["root-access"]["remedy"] == remedy


def test_locks_that_hang_or_fail(node, export):
    export.locks_hang = True
    error = node.refuses("add", "fast", export.source, *TCP, "--timeout", 5, code="no-locks")
    assert "timed out" in error["cause"] and "nlockmgr" in error["remedy"]
    assert not list(export.directory.iterdir())

    export.heal()
    export.errors = {"lock": errno.ENOLCK}
    assert "cannot lock" in node.add("fast", export, "--content", "backup").err
    assert doctor(node, "fast")[1]["locks"]["state"] == "warning"
    node.refuses("add", "fast", "--content", "images", code="no-locks")

    export.heal()
    node.add("fast", export, "--content", "images")
    assert doctor(node, "fast")[1]["locks"]["state"] == "ok"
    export.locks_hang = True
    ok, checks = doctor(node, "fast")
    assert not ok and checks["locks"]["state"] == "failed"

    export.heal()
    export.hangs_at = "create"
    ok, checks = doctor(node, "fast")
    assert ok and "did not open a file in time" in checks["locks"]["seen"]
    export.heal()
    wait_for(lambda: not list(export.directory.glob(".pve-nfs-rdma-*")))


def test_a_read_only_share_is_tried_with_a_file_that_it_has(node, export):
    (export.directory / "template/iso").mkdir(parents=True)
    export.read_only = export.locks_hang = True
    node.add("isos", export, "--content", "iso")
    assert doctor(node, "isos")[1]["locks"]["state"] == "skipped"
    (export.directory / "template/iso/debian.iso").touch()
    assert doctor(node, "isos")[1]["locks"]["state"] == "warning"
    node.pnr("remove", "isos")
    # QEMU opens these without a lock.
    assert "cannot lock" in node.add("isos", export, "--content", "iso,import", "--timeout", 5).err


def test_set_tries_content_that_asks_more_of_the_server(node, export):
    export.users_mapped = True
    # An automatic boot wait would change with the content, and be reason enough for a trial.
    node.add("fast", export, "--content", "backup", "--boot-wait", 5)
    export.errors = {"lock": errno.ENOLCK}
    assert node.pnr("set", "fast", "--content", "backup,vztmpl", "--json").json["changed"]
    assert "lock" in node.pnr("set", "fast", "--content", "images", status=1).err
    export.errors = {}
    subvolumes = ("set", "fast", "--content", "rootdir", "--format", "subvol")
    assert "--accept-mapped-root" in node.pnr(*subvolumes, status=1).err
    assert "content backup,vztmpl" in node.read("/etc/pve/storage.cfg")
    assert node.pnr(*subvolumes, "--accept-mapped-root", "--json").json["changed"]
