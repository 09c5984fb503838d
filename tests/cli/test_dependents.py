"""Each way to refer to a share counts alike for the boot wait and for `remove`."""
import pytest

from support.root import Root

MEDIA = "/mnt/pve/media"
GUARD = "/var/lib/pve-nfs-rdma/media"
VM, CT = "etc/pve/nodes/pve1/qemu-server/100.conf", "etc/pve/nodes/pve1/lxc/100.conf"
PVE_NFS = f"nfs: media\n\tserver 192.0.2.1\n\texport /media\n\tpath {MEDIA}\n\tcontent iso\n\n"
LINKS = {
    "srv/link": f"{MEDIA}/films",
    "srv/relative": "../mnt/pve/media",
    "var/lib/vz/template/iso/linked.iso": f"{MEDIA}/a.iso",
    "var/lib/vz/images/100": f"{MEDIA}/100",
}
NEEDED = [
    (VM, "ide2: media:iso/a.iso,media=cdrom"),
    (VM, "cdrom: media:iso/a.iso"),
    (VM, f"scsi1: file={MEDIA}/disk.raw,size=1G"),
    (VM, "hookscript: media:snippets/hook.pl"),
    (VM, "cicustom: meta=local:snippets/a,user=media:snippets/b"),
    (VM, f"args: -drive if=none,file={MEDIA}/extra.img"),
    (VM, "virtiofs0: films,cache=auto"),
    (VM, "[PENDING]\nide2: media:iso/a.iso"),
    (VM, "ide2: local:iso/linked.iso,media=cdrom"),
    (VM, "scsi0: local:100/vm-100-disk-0.raw"),
    (CT, f"mp0: {MEDIA}/films,mp=/films"),
    (CT, "mp0: /srv/link/new,mp=/films"),
    (CT, "mp0: /srv/relative,mp=/films"),
    (CT, "mp0: /srv/bound/new,mp=/films"),
    (CT, f"lxc.mount.entry: {MEDIA}/films films none bind 0 0"),
]
ONLY_KEPT = [
    (VM, "unused0: media:100/old.raw"),
    (VM, "[before]\nide2: media:iso/a.iso"),
    (VM, "vmstatestorage: media"),
]
UNRELATED = [
    (VM, "ide2: media2:iso/a.iso"),
    (VM, "ide2: local:iso/plain.iso"),
    (VM, "#ide2: media:iso/a.iso"),
    (CT, f"mp0: {MEDIA}2,mp=/films"),
    (CT, f"mp0: /srv/films,mp={MEDIA}"),
]


@pytest.fixture
def root(tmp_path):
    """A node whose storage 'media' is of Proxmox VE's own type, with no guest disks."""
    root = Root(tmp_path)
    root.write("etc/hostname", "pve1\n")
    root.append(root.config, PVE_NFS)
    for name, target in LINKS.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).symlink_to(target)
    return root


def waits_at_boot(root):
    root.pnr("add", "media", "--adopt")
    return b"boot-wait=0" not in root.fstab.read_bytes()


def objection(root):
    """Why the storage cannot be removed, or ""."""
    result = root.pnr("remove", "media", "--dry-run", "--json", status=None).json
    assert "error" not in result or result["error"]["code"] == "in-use", result
    return result["error"]["cause"] if "error" in result else ""


@pytest.mark.parametrize("file, setting", NEEDED + ONLY_KEPT + UNRELATED)
def test_what_a_guest_refers_to(root, file, setting):
    root.write(file, f"onboot: 1\n{setting}\n")
    if "virtiofs" in setting:
        root.write("etc/pve/mapping/directory.cfg",
                   f"films\n\tmap node=pve2,path=/srv\n\tmap node=pve1,path={MEDIA}/films\n")
    if "bound" in setting:
        root.append(root.fstab, f"{MEDIA}/films /srv/bound none bind,_netdev,nofail 0 0\n")

    assert waits_at_boot(root) == ((file, setting) in NEEDED)
    assert ("100 on pve1" in objection(root)) == ((file, setting) not in UNRELATED)


@pytest.mark.parametrize("file, onboot, ha, waits", [
    (VM, 0, "", False),
    (VM.replace("pve1", "pve2"), 1, "", False),
    (VM, 0, "vm: 100\n\tstate started\n", True),
    (VM, 0, "vm: 100\n\tcomment started by default\n", True),
    (VM, 0, "vm: 100\n\tstate stopped\n", False),
])
def test_only_guests_that_start_here_are_waited_for(root, file, onboot, ha, waits):
    root.write(file, f"onboot: {onboot}\nide2: media:iso/a.iso\n")
    root.write("etc/pve/ha/resources.cfg", ha)
    assert waits_at_boot(root) == waits
    assert "VM 100" in objection(root)


def test_a_boot_wait_of_zero_names_the_guests_that_it_puts_at_risk(root):
    root.write(VM, "onboot: 1\nide2: media:iso/a.iso\n")
    assert "VM 100" in root.pnr("add", "media", "--adopt", "--boot-wait", 0).err


@pytest.mark.parametrize("file, text, words", [
    ("etc/pve/jobs.cfg", "vzdump: nightly\n\tstorage media\n", "backup job nightly"),
    ("etc/pve/jobs.cfg", f"vzdump: nightly\n\tdumpdir {MEDIA}/dump\n", "backup job nightly"),
    ("etc/pve/jobs.cfg", "vzdump: j\n\tfleecing enabled=1,storage=media\n", "backup job j"),
    ("etc/pve/vzdump.cron", "0 1 * * * root vzdump --all --storage media\n", "vzdump.cron"),
    ("etc/vzdump.conf", "tmpdir: /srv/link\n", "/etc/vzdump.conf"),
    ("etc/pve/mapping/directory.cfg", f"films\n\tmap node=pve1,path={MEDIA}\n", "mapping films"),
    ("etc/fstab", f"{MEDIA}/swap none swap sw,nofail 0 0\n", "of fstab"),
    ("etc/fstab", f"/dev/sdb {MEDIA}/disk ext4 _netdev,nofail 0 0\n", f"for {MEDIA}/disk"),
    ("etc/pve/storage.cfg", "dir: linked\n\tpath /srv/link\n", "'linked'"),
])
def test_what_else_keeps_a_storage(root, file, text, words):
    assert not waits_at_boot(root) and not objection(root)
    path = root.path / file
    root.append(path, text) if path.exists() else root.write(file, text)
    assert words in objection(root)


@pytest.mark.parametrize("guard", ["", f"\tis_mountpoint {MEDIA}\n"])
def test_storages_inside_get_the_guard_link_and_the_boot_waits_for_their_disks(root, guard):
    root.append(root.config, f"dir: vms\n\tpath {MEDIA}/vms\n\tcontent images\n{guard}\n"
                             f"dir: beside\n\tpath {MEDIA}2\n\tcontent images\n\n")
    assert waits_at_boot(root)
    guarded = [stanza.split()[1] for stanza in root.config.read_text().split("\n\n")
               if f"is_mountpoint {GUARD}" in stanza]
    assert guarded == ["media", "vms"]
    assert root.pnr("status", "--json", status=1).json["storages"][0]["drift"] == []


@pytest.mark.parametrize("folder, content", [("dump", "backup"), ("template/cache", "vztmpl")])
def test_a_directory_of_another_storage_that_is_a_link_into_the_share(root, folder, content):
    def guard_warnings():
        checks = root.pnr("doctor", "media", "--json", status=None).json["checks"]
        return [check["seen"] for check in checks
                if check["id"] == "guard" and check["state"] == "warning"]

    assert not waits_at_boot(root) and not objection(root) and not guard_warnings()
    (root.path / "var/lib/vz" / folder).symlink_to(f"{MEDIA}/elsewhere")
    words = f"the {content} directory of the storage 'local'"
    assert words in objection(root)
    assert words in "".join(guard_warnings())
