"""`doctor --root`: the node's software and adapters, and configurations that people write."""
import pytest

from support.programs import TOP, execute, run
from support.tree import KERNEL, OPTIONS, STANZA, Tree

MODULES = f"lib/modules/{KERNEL}"
DROP_IN = "etc/systemd/system/mnt-pve-fast.mount.d/order.conf"


@pytest.fixture
def tree(tmp_path):
    return Tree(tmp_path)


@pytest.fixture
def node(tree):
    tree.software()
    tree.port()
    return tree


def install_modules(node, modules):
    """Real object files and a real index, for libkmod to read."""
    for path, source in modules.items():
        node.write(f"{MODULES}/{path}")
        execute(["cc", "-c", "-xc", "-o", node.root / MODULES / path, "-"], input=source.encode())
    execute(["/usr/sbin/depmod", "-b", node.root, KERNEL])
    node.remove("sys/module/rpcrdma")


def test_a_sound_node_has_no_finding(node):
    node.port(number=2, state="1: DOWN", phys_state="3: Disabled")
    report = node.doctor().expect_nothing()
    assert report["ports"] == {"id": "ports", "subject": "node", "state": "ok",
                               "seen": "1 of 2 active", "remedy": ""}


@pytest.mark.parametrize("path, check, state, word", [
    ("usr/sbin/mount.nfs", "packages", "failed", "nfs-common"),
    ("usr/lib/systemd", "packages", "warning", "rdma-core"),
    ("sys/module/rpcrdma", "module", "failed", KERNEL),
    ("sys/class/infiniband", "adapter", "failed", "firmware"),
    ("etc/libibverbs.d", "providers", "failed", "ibverbs-providers"),
    ("dev/infiniband", "providers", "failed", "rdma_ucm"),
])
def test_what_is_missing_is_the_only_finding(node, path, check, state, word):
    node.remove(path)
    assert len(node.doctor().expect_first(check, state, word).troubles) == 1


def test_an_absent_adapter_is_traced_to_its_driver(node):
    node.remove("sys/class/infiniband")
    node.write("sys/module/bnxt_en/initstate", "live\n")
    report = node.doctor().expect_first("adapter", "failed", "modprobe bnxt_re", "but bnxt_re is")
    assert report["ports"]["state"] == "skipped"
    node.write("etc/modprobe.d/slow-boot.conf", "blacklist bnxt_re\n")
    node.doctor().expect_first("adapter", "failed", "bnxt_re is blacklisted")


@pytest.mark.parametrize("files, words", [
    ({"state": "1: DOWN", "phys_state": "3: Disabled"}, ["mlx5_0 port 1 is DOWN", "cable"]),
    ({"state": "2: INIT", "link_layer": "InfiniBand"}, ["INIT", "subnet manager"]),
])
def test_a_port_that_is_not_active(node, files, words):
    node.port(**files)
    node.doctor().expect_first("ports", "failed", *words)


def test_a_vendors_dummy_module(node):
    install_modules(node, {"updates/dkms/rpcrdma.ko": """
        __attribute__((section(".modinfo"))) char text[] = "description=rpcrdma dummy module";"""})
    node.doctor().expect_first("module", "failed", "dummy", "mlnx-nfsrdma-dkms")


@pytest.mark.parametrize("folder", ["kernel", "updates/dkms"])
def test_a_module_that_will_not_load(node, folder):
    install_modules(node, {
        "kernel/rpcrdma.ko": "extern int ib_core; int *used = &ib_core;",
        f"{folder}/ib_core.ko": """
            __attribute__((section("__ksymtab_strings"))) char exported[] = "ib_core";""",
    })
    if folder != "kernel":
        node.doctor().expect_first("module", "failed", "vendor's ib_core")
        return
    node.doctor().expect_nothing()
    node.share()
    node.doctor().expect_first("module", "failed", "modprobe rpcrdma")
    node.write("proc/sys/kernel/modules_disabled", "1\n")
    node.doctor().expect_first("module", "failed", "modules_disabled")


def test_a_default_host_name_needs_a_unique_id(node):
    node.write("etc/hostname", "pve.example.org\n")
    node.write("sys/fs/nfs/net/nfs_client/identifier", "(null)\n")
    node.doctor().expect_first("host-name", "warning", "'pve'")
    node.write("sys/module/nfs/parameters/nfs4_unique_id", "8f0c\n")
    node.doctor().expect_nothing()


@pytest.mark.parametrize("more, check, state", [
    ("bg", "bg", "warning"), ("soft", "soft", "failed"), ("softerr", "soft", "failed"),
    ("noac", "noac", "warning"), ("wsize=8192", "small-transfers", "warning"),
    ("nofail", "ordering", "warning"), ("nolock", "local-locks", "warning"),
    ("nocto", "weak-consistency", "warning"), ("fatal_neterrors=none", "new-option", "warning"),
    ("fatal_neterrors=ENETDOWN:ENETUNREACH", "fatal-neterrors", "failed"),
])
def test_harmful_options(tree, more, check, state):
    tree.share(f"{OPTIONS},{more}")
    tree.doctor().expect_first(check, state)


def test_soft_is_tolerable_without_guest_disks(tree):
    tree.share(f"{OPTIONS},soft,nolock,nocto,nofail", stanza=STANZA.replace("images", "iso"))
    tree.doctor().expect_nothing()
    tree.write("etc/pve/storage.cfg", STANZA.replace("images", "iso")
               + "dir: disks\n\tpath /mnt/pve/fast/disks\n\tis_mountpoint /mnt/pve/fast\n")
    tree.doctor().expect_first("soft", "failed")


@pytest.mark.parametrize("more, path, text", [
    ("", "etc/motd", ""),
    (",nofail,x-systemd.before=pve-guests.service", "etc/motd", ""),
    (",nofail", DROP_IN, "[Unit]\r\n Before = a.service pve-storage.target\r\n"),
    (",nofail", "etc/systemd/system/pve-guests.service.d/a.conf", "After=mnt-pve-fast.mount"),
])
def test_each_way_to_come_before_the_guests(tree, more, path, text):
    tree.share(OPTIONS + more)
    tree.write(path, text)
    assert tree.doctor().expect_nothing()["ordering"]["state"] == "ok"


def test_what_add_writes_is_sound_until_its_ordering_goes(tree):
    run("pve-nfs-rdma", "add", "fast", "192.0.2.1:/export/vm", "--root", tree.root)
    tree.doctor().expect_nothing()
    tree.remove("etc/systemd/system/mnt-pve-fast.mount.d")
    tree.doctor().expect_first("ordering", "failed", "pve-nfs-rdma add fast")


def test_an_ordering_that_is_commented_out(tree):
    tree.share(f"{OPTIONS},nofail")
    tree.write(DROP_IN, "[Unit]\n#Before=pve-guests.service\n")
    tree.doctor().expect_first("ordering", "warning")


@pytest.mark.parametrize("guard", ["", "\tis_mountpoint No\n"])
def test_a_shared_folder_needs_a_guard(tree, guard):
    tree.share(stanza=STANZA.replace("\tis_mountpoint yes\n", guard))
    tree.doctor().expect_first("guard", "failed", "pvesm set fast --is_mountpoint /mnt/pve/fast")
    tree.remove("etc/fstab")
    tree.doctor().expect_first("guard", "warning")


def test_a_node_that_was_left_out(tree):
    stanza = STANZA.replace("yes\n", "/var/lib/pve-nfs-rdma/fast\n")
    tree.write("etc/pve/storage.cfg", stanza)
    tree.doctor("fast").expect_first("guard", "failed", "add fast --all-nodes")
    tree.write("etc/pve/storage.cfg", stanza.replace("\tshared", "\tnodes pve2\n\tshared"))
    tree.doctor().expect_nothing()


def test_a_name_must_not_need_dns(tree):
    tree.share(server="nas")
    tree.write("etc/hosts", "192.0.2.2 nas2 # nas\n")
    tree.doctor().expect_first("needs-dns", "warning")
    tree.write("etc/hosts", "192.0.2.1\tnas.example.org NAS")
    tree.doctor().expect_nothing()


def test_proxmoxs_own_type_is_checked_when_it_asks_for_rdma(tree):
    stanza = "nfs: old\n\tserver 192.0.2.1\n\texport /vm\n\toptions vers=4.2,soft"
    tree.write("etc/pve/storage.cfg", stanza)
    tree.doctor().expect_nothing()
    tree.doctor("old").expect_first("soft", "failed")
    tree.write("etc/pve/storage.cfg", stanza + ",proto=rdma")
    assert tree.doctor().expect_first("soft", "failed")["soft"]["subject"] == "old"


def test_files_that_are_misread(tree):
    tree.share(stanza=STANZA.replace("\n", "\r\n") + "dir: b2\r\n\tpath /b\r\n")
    tree.doctor().expect_first("storage-cfg", "failed")
    tree.share(f"{OPTIONS}, nofail")
    tree.doctor().expect_first("broken-line", "failed", "line 1")
    tree.write("etc/fstab", "/dev/sdb1\n")
    tree.doctor().expect_first("broken-line", "warning", "line 1")
    tree.share(f"{OPTIONS},nconnect=99,x-pve-nfs-rdma.id=fast")
    tree.doctor("fast").expect_first("bad-entry", "failed", "99")


@pytest.mark.parametrize("options, text, state", [
    ("rdma,vers=4.2", "[ NFSMount_Global_Options ]\nProto=Tcp\n", "failed"),
    (OPTIONS, "[ NFSMount_Global_Options ]\nProto=Tcp\nDefaultvers=3\nNfsvers=3\n", None),
    (OPTIONS, '[ Server "192.0.2.1" ]\r\n  Soft = True # why not\r\n', "failed"),
    (OPTIONS, "[ NFSMount_Global_Options ]\nLock=False\n", "warning"),
    (OPTIONS, "[ NFSMount_Global_Options ]\nfatal_neterrors=ENETDOWN:ENETUNREACH\n", "failed"),
    (OPTIONS, '[ Server "192.0.2.2" ]\nSoft=True\n', None),
    (OPTIONS, '[mountpoint "/MNT/pve/fast"]\nrsize=8k', "warning"),
    (OPTIONS, '[MountPoint "/mnt/pve/fast"]\nSoft=False\n[NFSMount_Global_Options]\nSoft=True',
     None),
    (OPTIONS, "[ NFSMount_Global_Options ]\n# Soft=True\n", None),
])
def test_nfsmount_conf(tree, options, text, state):
    tree.share(options)
    tree.write("etc/nfsmount.conf.d/site.conf", text)
    if state:
        tree.doctor().expect_first("nfsmount-conf", state, "line 2 of /etc/nfsmount.conf.d/site")
    else:
        tree.doctor().expect_nothing()


def test_hidden_files(tree):
    tree.share()
    (tree.root / "mnt/pve/fast/images").mkdir(parents=True)
    tree.doctor().expect_nothing()
    tree.write("mnt/pve/fast/images/100/disk.raw", "x" * 2**20)
    tree.doctor().expect_first("hidden-files", "warning", "1 beneath /mnt/pve/fast")


@pytest.mark.parametrize("target", ["fast", "/mnt/pve/fast/", "192.0.2.1", "192.0.2.1:/export/vm"])
def test_a_target_narrows_the_checks(tree, target):
    tree.write("etc/pve/storage.cfg", STANZA)
    tree.write("etc/fstab", f"192.0.2.2:/b /mnt/b nfs {OPTIONS},noac\n"
                            f"192.0.2.1:/export/vm /mnt/pve/fast nfs {OPTIONS}\n")
    assert tree.doctor(target).expect_nothing()["options"]["subject"] == "fast"
    tree.doctor().expect_first("noac", "warning")


@pytest.mark.parametrize("target, status, code", [("/srv", 1, "no-such-storage"),
                                                  ("a b", 2, "usage")])
def test_a_target_that_means_nothing(tree, target, status, code):
    result = run("pve-nfs-rdma", "doctor", "--root", tree.root, "--json", target, status=status)
    assert result.json["error"]["code"] == code


def test_the_text_ends_with_the_first_cause_and_escapes_what_it_read(node):
    node.write("etc/hostname", "a\033[2J\n")
    node.remove("etc/libibverbs.d")
    text = run("pve-nfs-rdma", "doctor", "--root", node.root, status=1).out
    assert "\033" not in text and "ok       adapter      node  mlx5_0 (RoCE)\n" in text
    assert text.endswith("Start here: node: libibverbs has no providers, so it sees no adapter\n"
                         "       fix: run 'apt install ibverbs-providers'\n")


def test_the_manual_has_every_check(node):
    node.share()
    manual = (TOP / "cmd/pve-nfs-rdma/pve-nfs-rdma.8.scd").read_text().partition("# CHECKS")[2]
    names = {check["id"] for check in node.doctor().checks}
    assert len(names) > 30 and not [name for name in names if f"*{name}*" not in manual]


@pytest.mark.parametrize("name, status, words", [
    ("", 2, "not a plain file"), ("/", 2, "not a plain file"),
    ("/missing/report.tar.gz", 1, "create the directory /missing")])
def test_a_report_that_cannot_be_written_is_refused_at_once(node, name, status, words):
    assert words in run("pve-nfs-rdma", "doctor", "--root", node.root, "--report", name,
                        status=status).err
