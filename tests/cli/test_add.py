"""add, remove and status on the files under a root."""
import json
import random

import pytest

from support.programs import TOP
from support.promises import broken_promises
from support.root import CONFIG, FSTAB, Root

SOURCE = "192.0.2.1:/export/vm"
GOLDEN = TOP / "tests/golden"
HAND_MADE = "dir: hand\n  path /mnt/hand\n  content iso,images\n  preallocation off\n  shared 1\n"
NFS_STANZA = "nfs: old\n\texport /export/vm\n\tpath /mnt/pve/old\n\tserver 192.0.2.1\n"


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path)


def refusal(root, command, *arguments, status=1):
    before = root.files()
    result = root.pnr(command, *arguments, "--json", status=status).json
    assert root.files() == before and result["changed"] is False and result["error"]["remedy"]
    return result["error"]


def our_line(root):
    return root.fstab.read_text().splitlines()[-1]


def test_the_results_are_pinned(root):
    results = {
        "add": root.pnr("add", "fast", SOURCE, "--json").json,
        "status": root.pnr("status", "--json", status=1).json | {"checked_at": 0},
        "remove": root.pnr("remove", "fast", "--json").json,
    }
    assert broken_promises(json.loads((GOLDEN / "results.json").read_text()), results) == []


def test_what_the_first_release_stored_is_still_ours(tmp_path):
    stored = json.loads((GOLDEN / "stored-0.1.json").read_text())
    root = Root(tmp_path)
    for name, content in stored["files"].items():
        root.write(name, content)
    for name, target in stored["links"].items():
        (tmp_path / target[1:]).mkdir(parents=True)
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(target)
    for name in ("fast", "isos"):
        assert not root.pnr("add", name, "--json").json["changed"]
        root.pnr("remove", name)
    assert root.files() == {"etc/fstab": FSTAB, "etc/pve/storage.cfg": CONFIG}


def test_a_dry_run_shows_the_same_steps_and_writes_nothing(root):
    root.append(root.fstab, "//nas/x /mnt/x cifs password=secret 0 0\n")
    before = root.files()
    text = root.pnr("add", "fast", SOURCE, "--dry-run").out
    planned = root.pnr("add", "fast", SOURCE, "--dry-run", "--json")
    assert root.files() == before
    assert f"+ {SOURCE} /mnt/pve/fast nfs" in text and "secret" not in text + planned.out
    assert planned.json["steps"] == root.pnr("add", "fast", SOURCE, "--json").json["steps"]


@pytest.mark.parametrize("fstab, config", [
    (b"", b""),
    (FSTAB.replace(b"\n", b"\r\n"), CONFIG),
    (FSTAB[:-1], CONFIG[:-2]),
    (b"\xef\xbb\xbf" + FSTAB + "# café\nbroken\n".encode(), CONFIG + b"# z\ndir: zz\n\tpath /z\n"),
])
def test_odd_files_keep_their_bytes(tmp_path, fstab, config):
    root = Root(tmp_path, fstab, config)
    root.pnr("add", "fast", SOURCE)
    assert root.fstab.read_bytes().startswith(fstab) and config in root.config.read_bytes()
    assert not root.pnr("add", "fast", SOURCE, "--json").json["changed"]
    root.pnr("remove", "fast")
    assert root.fstab.read_bytes() == fstab
    assert root.config.read_bytes().rstrip(b"\n") == config.rstrip(b"\n")


def test_a_file_that_proxmox_misreads_is_named(tmp_path):
    root = Root(tmp_path, config=(CONFIG + b"dir: zz\n\tpath /z\n\n").replace(b"\n", b"\r\n"))
    assert "CR" in root.pnr("add", "fast", SOURCE).err


def test_any_order_of_adds_and_removes_restores_the_files(root):
    chance = random.Random(1)
    before = root.files()
    present = set()
    for _ in range(40):
        name = chance.choice(["aa", "b-b", "c.c", "D_d"])
        if chance.random() < 0.4:
            assert root.pnr("remove", name, "--json").json["changed"] == (name in present)
            present.discard(name)
            continue
        flags = chance.choice([[], ["--options=noatime"], ["--content=iso"], ["--nodes=n"]])
        root.pnr("add", name, f"nas:/{name} x", *flags)
        assert not root.pnr("add", name, f"nas:/{name} x", *flags, "--json").json["changed"]
        present.add(name)
    for name in present:
        root.pnr("remove", name)
    assert root.files() == before


def test_a_linked_fstab_keeps_its_link_and_mode(root):
    root.write("conf/fstab", FSTAB)
    (root.path / "conf/fstab").chmod(0o600)
    root.fstab.unlink()
    root.fstab.symlink_to("/conf/fstab")
    root.pnr("add", "fast", SOURCE)
    assert root.fstab.is_symlink() and SOURCE in (root.path / "conf/fstab").read_text()
    assert (root.path / "conf/fstab").stat().st_mode & 0o777 == 0o600


def test_no_link_leads_out_of_the_root(tmp_path):
    root = Root(tmp_path / "root")
    (tmp_path / "outside").mkdir()
    for folder in ("var", "etc/systemd"):
        (root.path / folder).symlink_to(tmp_path / "outside")
    root.pnr("add", "fast", SOURCE)
    assert list((tmp_path / "outside").iterdir()) == []
    assert not root.pnr("add", "fast", "--json").json["changed"]


def test_what_is_left_out_stays(root):
    root.pnr("add", "fast", SOURCE, "--nconnect", 4, "--options", "noatime", "--nodes", "pve1")
    root.config.write_text(root.config.read_text().replace("images,rootdir", "rootdir,iso,images"))
    assert not root.pnr("add", "fast", "--json").json["changed"]
    assert not root.pnr("add", "fast", "--content", "iso,images,rootdir", "--json").json["changed"]
    root.pnr("add", "fast", "192.0.2.2:/export/vm", "--nodes", "")
    assert "nconnect=4,hard,noatime" in our_line(root) and "nodes" not in root.config.read_text()


def test_the_boot_wait_follows_the_content_unless_it_was_chosen(root):
    steps = root.pnr("add", "fast", SOURCE, "--content", "iso", "--json").json["steps"]
    assert "boot-wait=0" in our_line(root) and "guests wait" not in str(steps)
    root.config.write_text(root.config.read_text().replace("content iso\n", "content iso,images\n"))
    assert root.pnr("status", "--json", status=1).json["storages"][0]["drift"]
    root.pnr("add", "fast")
    assert "boot-wait" not in our_line(root)
    root.pnr("add", "fast", "--content", "iso", "--boot-wait", 0)
    root.pnr("add", "fast", "--content", "iso,images")
    assert "boot-wait=0" in our_line(root)


def test_registering_guest_disks_later_raises_the_boot_wait_at_once(root):
    root.pnr("add", "fast", SOURCE, "--no-register", "--content", "iso")
    root.pnr("add", "fast")
    assert "boot-wait" not in our_line(root)


def test_harmful_options_are_warned_of_when_they_are_written(root):
    assert "noac" in root.pnr("add", "fast", SOURCE, "--options", "noac").err
    assert root.pnr("add", "fast", "--json").json["warnings"] == []


def test_a_neighbour_decides_nconnect(root):
    root.pnr("add", "first", SOURCE, "--nconnect", 4)
    error = refusal(root, "add", "second", "192.0.2.1:/b", "--nconnect", 2)
    assert error["code"] == "nconnect-conflict" and "'first'" in error["cause"]
    root.pnr("add", "second", "192.0.2.1:/b")
    assert "nconnect=4" in our_line(root)
    root.pnr("add", "third", "192.0.2.1:/c", "--nconnect", 2, "--nfs-version", "4.1")


@pytest.mark.parametrize("fstab, config, arguments, code, words", [
    ("", "", ["--options", "soft"], "soft-mount", "corrupts"),
    ("", "", ["--options", "softerr", "--content", "rootdir"], "soft-mount", "corrupts"),
    ("", "", ["--options", "ro"], "read-only", "read-only"),
    ("", "lvm: fast\n\tvgname x\n", [], "id-in-use", "lvm"),
    ("", "dir: fast\n\tpath /x\n", [], "id-in-use", "--adopt"),
    ("nas:/x /mnt/pve/fast nfs rdma 0 0\n", "", [], "path-in-use", "--adopt"),
    ("LABEL=big /mnt/pve/fast/ ext4 rw 0 0\n", "", [], "path-in-use", "LABEL=big"),
    ("", "dir: vms\n\tpath /mnt/pve/fast/vms\n", [], "path-in-use", "guest disks"),
    ("", "dir: vms\n\tpath /v\n", ["--path", "/v/images/x"], "path-in-use", "guest disks"),
    ("", "", ["--path", "/etc/pve/x"], "path-in-use", "/etc"),
    ("", "", ["--path", "/var"], "path-in-use", "/var/lib"),
    ("", "", ["--path", "/root"], "path-in-use", "/root"),
    ("", NFS_STANZA, [], "folder-in-use", "'old'"),
    (f"{SOURCE}/ /mnt/hand nfs rdma 0 0\n", HAND_MADE, [], "folder-in-use", "'hand'"),
    ("/dev/sdb /mnt/pve/fast/x ext4 rw 0 0\n", "", [], "boot-cycle", "_netdev,nofail"),
])
def test_refusals(root, fstab, config, arguments, code, words):
    root.append(root.fstab, fstab)
    root.append(root.config, config)
    error = refusal(root, "add", "fast", SOURCE, *arguments)
    assert error["code"] == code and words in error["cause"] + error["remedy"]


def test_a_unit_or_a_link_on_the_path_is_refused(root):
    root.write("etc/systemd/system/mnt-pve-fast.mount", "[Mount]\n")
    assert "mnt-pve-fast.mount" in refusal(root, "add", "fast", SOURCE)["cause"]
    (root.path / "data").symlink_to("/srv")
    assert "/srv/x" in refusal(root, "add", "fast", SOURCE, "--path", "/data/x")["remedy"]


@pytest.mark.parametrize("arguments", [
    ["fast", SOURCE, "--options", "xprtsec=tls"], [SOURCE],
    ["f", SOURCE], ["fast"], ["fast", "nas"], ["fast", "nas:/a\nb"],
    ["fast", SOURCE, "--path", "/mnt/a b"], ["fast", SOURCE, "--content", "disks"],
    ["fast", SOURCE, "--nconnect", "17"], ["fast", SOURCE, "--type", "zfs"],
    ["fast", SOURCE, "--all-nodes"], ["fast", SOURCE, "--nodes", "pve1.example.org"],
])
def test_bad_usage(root, arguments):
    before = root.files()
    assert root.pnr("add", *arguments, "--json", status=2).json["error"]["code"] == "usage"
    assert root.files() == before


def test_read_only_and_soft_shares_serve_isos(root):
    root.pnr("add", "isos", SOURCE, "--options", "ro,soft", "--content", "iso,vztmpl")
    assert "\tcreate-subdirs 0\n" in root.config.read_text() and "hard" not in our_line(root)


def test_without_proxmox_only_no_register_works(root):
    root.config.unlink()
    root.config.parent.rmdir()
    assert refusal(root, "add", "fast", SOURCE)["code"] == "no-pmxcfs"
    root.pnr("add", "fast", SOURCE, "--no-register")
    root.pnr("remove", "fast")
    assert root.files() == {"etc/fstab": FSTAB}


def test_hidden_files_are_reported_and_kept(root):
    root.write("mnt/pve/fast/images/100/disk.raw", "data")
    assert "hides 1 local file" in root.pnr("add", "fast", SOURCE).err
    root.pnr("remove", "fast")
    assert root.files()["mnt/pve/fast/images/100/disk.raw"] == b"data"


def test_in_a_cluster(root):
    root.join_cluster()
    assert "stays inactive on pve2" in root.pnr("add", "fast", SOURCE).err
    assert "--this-node" in refusal(root, "remove", "fast", status=2)["remedy"]
    root.pnr("remove", "fast", "--this-node")
    assert root.fstab.read_bytes() == FSTAB and "dir: fast" in root.config.read_text()
    row, = root.pnr("status", "--json", status=1).json["storages"]
    assert row["next_command"] == "pve-nfs-rdma add fast --all-nodes"


@pytest.mark.parametrize("file, content, name", [
    ("nodes/pve1/qemu-server/100.conf", "name: a\n\n[snap]\nscsi0: fast:100/a.qcow2\n", "VM 100"),
    ("nodes/pve1/lxc/101.conf", "mp0: /mnt/pve/fast/data,mp=/data\n", "CT 101"),
    ("jobs.cfg", "vzdump: nightly\n\tstorage fast\n", "nightly"),
])
def test_remove_names_what_refers_to_the_storage(root, file, content, name):
    root.pnr("add", "fast", SOURCE)
    root.write(f"etc/pve/{file}", content)
    assert name in refusal(root, "remove", "fast")["cause"]


def test_remove_minds_a_storage_within_the_share(root):
    root.write("etc/hostname", "pve1\n")
    root.pnr("add", "fast", SOURCE)
    root.append(root.config, "dir: backups\n\tpath /mnt/pve/fast/backups\n")
    assert "'backups'" in refusal(root, "remove", "fast")["cause"]
    root.append(root.config, "\tnodes elsewhere\n")
    root.pnr("remove", "fast")


def test_adopting_never_hides_the_local_disks_of_guests(root):
    root.append(root.config, HAND_MADE)
    root.write("mnt/hand/images/100/a.raw", "data")
    root.write("etc/pve/nodes/pve1/qemu-server/100.conf", "scsi0: hand:100/a.raw\n")
    assert "VM 100" in refusal(root, "add", "hand", SOURCE, "--adopt")["cause"]


def test_adopting_over_tcp_keeps_the_port(root):
    root.append(root.fstab, f"{SOURCE} /mnt/hand nfs proto=tcp,port=12049 0 0\n")
    root.pnr("add", "hand", "--adopt", "--path", "/mnt/hand", "--transport", "tcp")
    assert "proto=tcp,port=12049," in our_line(root)


def test_remove_leaves_strangers_alone(root):
    root.append(root.config, NFS_STANZA)
    root.write("mnt/pve/old/.keep", "")
    (root.path / "mnt/pve/gone").mkdir()
    assert refusal(root, "remove", "old")["code"] == "not-ours"
    assert not root.pnr("remove", "old", "--this-node", "--json").json["changed"]
    assert not root.pnr("remove", "gone", "--json").json["changed"]


@pytest.mark.parametrize("mount_point", ["/mnt/hand", "/mnt"])
def test_adopting_keeps_path_settings_and_harmless_options(root, mount_point):
    root.append(root.fstab, f"{SOURCE} {mount_point} nfs rdma,rw,bg,hard,noatime 0 0\n# end\n")
    root.append(root.config, HAND_MADE)
    assert "bg" in root.pnr("add", "hand", "--adopt").err
    assert root.fstab.read_bytes() == FSTAB + (
        f"{SOURCE} {mount_point} nfs proto=rdma,port=20049,vers=4.2,hard,noatime,nofail,_netdev,"
        "x-pve-nfs-rdma.id=hand 0 0\n# end\n").encode()
    lines = set(root.config.read_text().splitlines())
    assert lines > set(HAND_MADE.splitlines())
    assert "is_mountpoint /var/lib/pve-nfs-rdma/hand" in map(str.strip, lines)
    assert not root.pnr("add", "hand", "--adopt", "--json").json["changed"]


def test_an_adopted_stanza_waits_for_the_other_nodes(root):
    root.join_cluster()
    root.append(root.config, NFS_STANZA)
    assert "pve2 could not be asked" in root.pnr("add", "old", "--adopt").err
    assert NFS_STANZA in root.config.read_text() and "id=old" in our_line(root)


def test_converting_an_nfs_storage_and_back(root):
    root.append(root.config, NFS_STANZA + "\toptions vers=4.1\n\tprune-backups keep-last=2\n")

    def stanza():
        lines = root.config.read_text()[len(CONFIG):].strip().splitlines()
        return lines[0], sorted(line.strip() for line in lines[1:])

    root.pnr("add", "old", "--adopt")
    assert our_line(root).startswith(f"{SOURCE} /mnt/pve/old nfs proto=rdma,port=20049,vers=4.1,")
    assert stanza() == ("dir: old", [
        "content images", "create-base-path 0", "is_mountpoint /var/lib/pve-nfs-rdma/old",
        "path /mnt/pve/old", "prune-backups keep-last=2", "shared 1"])
    root.pnr("add", "old", "--adopt", "--type", "nfs")
    root.pnr("remove", "old", "--this-node")
    assert root.fstab.read_bytes() == FSTAB
    assert stanza() == ("nfs: old", [
        "content images", "export /export/vm", "options vers=4.1,proto=rdma", "path /mnt/pve/old",
        "prune-backups keep-last=2", "server 192.0.2.1"])


def test_the_nfs_type_refuses_a_tcp_neighbour(root):
    root.append(root.config, NFS_STANZA)
    assert refusal(root, "add", "own", "192.0.2.1:/b", "--type", "nfs")["code"] == "captured"
    root.pnr("add", "own", "192.0.2.1:/b", "--type", "nfs", "--nfs-version", 3)
    assert root.files().keys() == {"etc/fstab", "etc/pve/storage.cfg"}


def test_status_shows_the_drift_that_add_then_mends(root):
    root.pnr("add", "fast", SOURCE)
    before = root.files()
    (root.path / "var/lib/pve-nfs-rdma/fast").unlink()
    root.write("etc/systemd/system/mnt-pve-fast.mount.d/pve-nfs-rdma.conf", "[Unit]\n")
    root.fstab.write_text(root.fstab.read_text().replace("nofail,", "bg,"))
    assert len(root.pnr("status", "--json", status=1).json["storages"][0]["drift"]) == 3
    assert root.pnr("status", status=1).out.count("drift:") == 3
    root.pnr("add", "fast")
    assert root.files() == before
    assert root.pnr("status", "none", "--json", status=1).json["error"]["code"] == "no-storage"
