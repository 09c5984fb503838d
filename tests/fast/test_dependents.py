"""What lies on a live share: other storages, and file systems that the kernel mounts itself."""
from support.fast import wait_for

FAST = "/mnt/pve/fast"
GUARD = "/var/lib/pve-nfs-rdma/fast"


def test_a_storage_inside_the_share_is_guarded_and_kept_fresh(lab, node, export):
    node.add("fast", export, "--content", "iso")
    (export.directory / "vms/images").mkdir(parents=True)
    with open(lab.etc_pve / "storage.cfg", "a") as config:
        config.write(f"dir: inner\n\tpath {FAST}/vms\n\tcontent images\n\tis_mountpoint {FAST}\n\n")
    assert any("'inner'" in drift for drift in node.status("fast")["drift"])

    node.pnr("add", "fast")
    assert node.read("/etc/pve/storage.cfg").count(f"is_mountpoint {GUARD}\n") == 2
    assert "boot-wait=0" not in node.read("/etc/fstab")

    def is_refreshed():
        node.check_now("fast")
        paths = {str(operation.path) for operation in export.operations("getattr")}
        return all(any(path.endswith(name) for path in paths) for name in ("/vms", "/vms/images"))

    export.log.clear()
    wait_for(is_refreshed, what="the keeper's look at the inner directories")


def test_only_a_child_that_the_kernel_would_mount_belongs_to_the_share(lab, node, export):
    """This tier mounts the child by hand, so it does not go with its parent, and runs are dry."""
    node.add("fast", export)
    child = lab.nas.export("/export/vm/child")
    namesake = lab.nas.export("/export/vm2")
    child.claims = namesake.claims = {"proto": "rdma"}
    node.mount(child.source, f"{FAST}/child")

    assert node.pnr("status", "--json").json["other_mounts"] == []
    assert node.pnr("remove", "fast", "--dry-run", "--json").json["changed"]
    remount = node.pnr("add", "fast", "--options", "noatime", "--dry-run", "--json").json
    assert not remount["pending"] and "unmount" in [step["action"] for step in remount["steps"]]

    node.run(f"systemd-run -q -u holder --service-type=exec --working-directory {FAST}/child "
             "sleep inf")
    assert "(sleep)" in node.refuses("remove", "fast", code="in-use")["cause"]
    node.run("systemctl stop holder")

    node.mount(namesake.source, f"{FAST}/2")
    assert [m["path"] for m in node.pnr("status", "--json").json["other_mounts"]] == [f"{FAST}/2"]
    assert f"{FAST}/2" in node.refuses("remove", "fast", code="in-use")["cause"]
