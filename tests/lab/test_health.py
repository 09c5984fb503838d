"""What a real server can do to a share that still answers, and what `status` then says."""
from support.qemu import wait_for

FAST = "/mnt/pve/fast"
DISK = "/export/disk"  # a small file system of its own


def verdict(node, name="fast"):
    status = node.status(name)
    return status["state"], status["fault"], status["linked"]


def wait_for_verdict(node, name, *expected):
    def is_reached():
        node.run(f"systemctl reload pve-nfs-rdma@{name}")
        print(found := verdict(node, name))
        return found == expected

    wait_for(is_reached, 60, f"{expected} for {name}")


def check_a_disk_that_takes_no_writes(node, nas):
    exports = f"sed -i '\\|{DISK}\"|s/{{}}/{{}}/' /etc/exports; exportfs -ra"
    for fault, make, mend in (
        ("read-only", f"exportfs -f; mount -o remount,ro {DISK}", f"mount -o remount,rw {DISK}"),
        ("root-squashed", exports.format("no_root_squash", "root_squash"),
         exports.format("root_squash", "no_root_squash")),
        ("full", f"! cat /dev/zero >{DISK}/ballast", f"rm {DISK}/ballast"),
    ):
        nas.run(make)
        node.run(f"dd if=/dev/zero of={FAST}/images/disk count=1 conv=fsync", status=1)
        assert verdict(node) == ("degraded", fault, True)
        nas.run(mend)
        assert verdict(node) == ("ok", None, True), f"after {fault}"


def check_a_child_that_the_kernel_mounts(node):
    def visit_child():
        node.run(f"ls {FAST}/child/; grep ' {FAST}/child nfs' /proc/mounts")

    visit_child()
    report = node.pnr("status", "--json").json
    assert report["ok"] and report["other_mounts"] == []
    assert "--adopt" not in node.pnr("doctor", status=None).out

    assert not node.pnr("add", "fast", "--options", "noatime", "--json").json["pending"]
    node.run(f"grep ' {FAST} .*noatime' /proc/mounts")
    visit_child()
    node.pnr("remove", "fast")
    assert FAST not in node.read("/proc/mounts")


def check_two_exports_with_one_fsid(node, nas):
    nas.export("/export/twin", "rw,no_root_squash,fsid=9")
    before = node.traces()
    error = node.pnr("add", "twin", "192.0.2.1:/export/twin", "--content", "iso", "--json",
                     status=1).json["error"]
    assert error["code"] == "folder-in-use" and "fsid" in error["remedy"]
    assert node.traces() == before
    nas.run("sed -i '/twin/s/fsid=9/fsid=10/' /etc/exports; exportfs -ra; exportfs -f")
    node.pnr("add", "twin", "192.0.2.1:/export/twin", "--content", "iso")
    nas.run("test -d /export/twin/template/iso; test ! -e /export/first/template")


def check_a_replaced_export(node, nas):
    """The fsid stays, so the old handle is valid, and leads to the new directory."""
    def swap():
        nas.run("exportfs -ua; cd /export; mv first swap; mv other first; mv swap other; "
                "exportfs -a")

    nas.run("mkdir /export/other; echo 'not the storage' >/export/other/notes.txt")
    swap()
    wait_for_verdict(node, "first", "wrong-export", "wrong-export", False)
    assert "--accept-share" not in node.status("first")["next_command"]
    assert node.pnr("add", "first", "--json", status=1).json["error"]["code"] == "wrong-share"
    assert nas.run("ls -A /export/first").out == "notes.txt\n"
    swap()
    wait_for_verdict(node, "first", "ok", None, True)


def test_ok_means_that_a_guest_can_work(lab):
    node, nas = lab.pve1, lab.nas
    nas.run(f"for top in {DISK} {DISK}/child; do "
            "mount --mkdir -t tmpfs -o size=32M,mode=755 tmpfs $top; done")
    nas.export(DISK, "rw,no_root_squash,crossmnt,fsid=7")
    nas.export(f"{DISK}/child", "rw,no_root_squash,fsid=8")
    nas.export("/export/first", "rw,no_root_squash,fsid=9")
    node.pnr("add", "fast", f"192.0.2.1:{DISK}")
    node.pnr("add", "first", "192.0.2.1:/export/first")
    assert verdict(node) == ("ok", None, True)

    check_a_disk_that_takes_no_writes(node, nas)
    check_a_child_that_the_kernel_mounts(node)
    check_two_exports_with_one_fsid(node, nas)
    check_a_replaced_export(node, nas)
