"""Adoption takes what people have: units, odd lines, and ordering of their own."""
import re
import shlex

import pytest

from support.programs import run
from support.root import Root

SOURCE = "192.0.2.1:/export/vm"
UNITS = "etc/systemd/system"
STANZA = "dir: vm\n\tpath /mnt/vm\n\tcontent images\n\tshared 1\n\n"
MOUNT = f"[Mount]\nWhat={SOURCE}\nWhere=/mnt/vm\nType=nfs\nOptions=rdma,vers=4.1,noatime\n"
AUTOMOUNT = "[Automount]\nWhere=/mnt/vm\nTimeoutIdleSec=60\n[Install]\nWantedBy=multi-user.target\n"
OURS = (f"{SOURCE} /mnt/vm nfs proto=rdma,port=20049,vers=4.1,hard,noatime,nofail,_netdev,"
        "x-pve-nfs-rdma.id=vm 0 0")
FOR_MOUNT = f"{UNITS}/mnt-vm.mount.d/pve-nfs-rdma-adopted.conf"
FOR_KEEPER = f"{UNITS}/pve-nfs-rdma@vm.service.d/pve-nfs-rdma-adopted.conf"


@pytest.fixture
def root(tmp_path):
    made = Root(tmp_path)
    made.append(made.config, STANZA)
    return made


def enable(root, name, directory=UNITS, by="multi-user.target.wants"):
    (root.path / UNITS / by).mkdir(parents=True, exist_ok=True)
    (root.path / UNITS / by / name).symlink_to(f"/{directory}/{name}")


def adopt(root, *more):
    """Returns the warnings."""
    return "\n".join(root.pnr("add", "vm", "--adopt", "--json", *more).json["warnings"])


def refusal(root, *words, status=1):
    before = root.files()
    error = root.pnr("add", *words, "--json", status=status).json["error"]
    assert root.files() == before
    return "\n".join(error[part] for part in ("what", "cause", "remedy"))


def last_line(root):
    return root.fstab.read_text().splitlines()[-1]


def unit_files(root):
    return {name.removeprefix(f"{UNITS}/"): content for name, content in root.files().items()
            if name.startswith(UNITS) and "pve-nfs-rdma" not in name}


def test_units_are_set_aside_and_disabled(root):
    root.write(f"{UNITS}/mnt-vm.mount", MOUNT)
    root.write(f"{UNITS}/mnt-vm.mount.adopted", "earlier")
    root.write(f"{UNITS}/mnt-vm.automount", AUTOMOUNT)
    enable(root, "mnt-vm.automount")
    enable(root, "mnt-vm.mount", by="remote-fs.target.requires")
    assert "--adopt" in refusal(root, "vm", SOURCE)
    before = root.files()
    assert "mnt-vm.automount and mnt-vm.mount" in root.pnr("add", "vm", "--adopt", "--dry-run").out
    assert root.files() == before

    assert adopt(root) == "" and last_line(root) == OURS
    assert unit_files(root) == {"mnt-vm.mount.adopted": b"earlier",
                                "mnt-vm.mount.adopted-2": MOUNT.encode(),
                                "mnt-vm.automount.adopted": AUTOMOUNT.encode()}
    again = root.pnr("add", "vm", "--adopt", "--json")
    assert not again.json["changed"] and not again.json["warnings"]


@pytest.mark.parametrize("files", [
    {"mnt-vm.mount": "\ufeff" + MOUNT.replace("\n", "\r\n")},
    {"mnt-vm.mount": MOUNT.replace("\n", "\r")},
    {"mnt-vm.mount": MOUNT.replace("t=", "t = ").replace("\n", " \n\t").rstrip()},
    {"mnt-vm.mount": MOUNT.replace("rdma,", "rdma,\\\n# why\n  ") + "#What=old:/a\n;Options=ro\n"},
    {"mnt-vm.mount": MOUNT.replace("Type=nfs\n", "").replace("Where=/mnt/vm\n", "")},
    {"mnt-vm.mount": MOUNT.replace("=nfs", "=nfs4").replace("=/mnt/vm", "=/mnt/vm/")},
    {"mnt-vm.mount": MOUNT.replace("4.1", "3"),
     "mnt-vm.mount.d/new.conf": "[Mount]\nOptions=rdma,vers=4.1,noatime\n"},
    {"misnamed.mount": MOUNT}])
def test_the_ways_to_write_a_unit(root, files):
    for name, text in files.items():
        root.write(f"{UNITS}/{name}", text)
    assert adopt(root) == "" and last_line(root) == OURS
    assert not [name for name in unit_files(root) if name.endswith("mount")]


def test_a_unit_outranks_a_line_unless_it_is_packaged(tmp_path):
    for directory, source in ((UNITS, SOURCE), ("usr/lib/systemd/system", "192.0.2.9:/line")):
        root = Root(tmp_path / directory[:3])
        root.append(root.fstab, "192.0.2.9:/line /mnt/vm nfs rdma 0 0\n")
        root.write(f"{directory}/mnt-vm.mount", MOUNT)
        adopt(root, "--path", "/mnt/vm")
        assert re.findall(r"(\S+) /mnt/vm", root.fstab.read_text()) == [source]


def test_packaged_units_are_only_disabled(root):
    for name, text in (("mnt-vm.mount", MOUNT), ("mnt-vm.automount", AUTOMOUNT)):
        root.write(f"usr/lib/systemd/system/{name}", text)
    enable(root, "mnt-vm.automount", "usr/lib/systemd/system")
    adopt(root)
    assert last_line(root) == OURS and unit_files(root) == {}
    assert root.files()["usr/lib/systemd/system/mnt-vm.mount"] == MOUNT.encode()
    assert not root.pnr("add", "vm", "--json").json["changed"]


@pytest.mark.parametrize("text, words", [
    (MOUNT.replace(SOURCE, "/dev/sdb1").replace("=nfs", "=xfs"), "remove that unit"),
    ("", "masks")])
def test_other_units_are_not_taken(root, text, words):
    root.write(f"{UNITS}/mnt-vm.mount", text)
    assert words in refusal(root, "vm", SOURCE, "--adopt")
    assert "mnt-vm.mount" in refusal(root, "vm", "--adopt", status=2)


def test_a_unit_beside_our_line_is_found_and_the_remedy_works(root):
    adopt(root, SOURCE)
    root.write(f"{UNITS}/mnt-vm.automount", AUTOMOUNT)
    assert "--adopt" in refusal(root, "vm")
    assert "mnt-vm.automount" in follow_doctor(root)


@pytest.mark.parametrize("fields, lacks", [
    ("rdma,vers=4.1,noatime 0 0", "type"), ("rdma,vers=4.1,noatime", "type"),
    ("defaults 0 0", "type"), ("rdma 0", "type"), ("nfs 0 0", "options")])
def test_a_line_that_lacks_a_field(root, fields, lacks):
    root.append(root.fstab, f"{SOURCE} /mnt/vm {fields}\n")
    finding, = run("pve-nfs-rdma-fstab", "--check", root.fstab, "--json", status=1).json["findings"]
    assert (finding["code"], finding["line"]) == ("broken-line", 3)
    assert f"lacks its {lacks}" in finding["seen"]
    assert f"line 3 of fstab lacks its {lacks}" in adopt(root, "-o", "vers=4.1,noatime")
    assert root.fstab.read_text().splitlines()[2:] == [OURS]


def test_unusual_but_whole_lines_lack_nothing(root):
    root.append(root.fstab, "/dev/sr0 /media/cd udf,iso9660 user,noauto 0 0\nproc /proc proc\n"
                            f"{SOURCE} /mnt/vm auto rdma,vers=4.1,noatime\n")
    run("pve-nfs-rdma-fstab", "--check", root.fstab)
    assert adopt(root) == "" and last_line(root) == OURS


@pytest.mark.parametrize("place", ["line", "unit"])
@pytest.mark.parametrize("source, option, flags, named", [
    (SOURCE, "nconnect=32", "--nconnect 4", "--nconnect"),
    (SOURCE, "nconnect=32", "-o nconnect=4,noatime", "--nconnect"),
    (SOURCE, "udp", "--transport rdma", "--transport"),
    (SOURCE, "proto=udp", "-o rdma,noatime", "--transport"),
    (SOURCE, "vers=2", "--nfs-version 4.1", "--nfs-version"),
    (SOURCE, "port=nfs", "--port 20049", "--port"),
    (SOURCE, "rsize=1M", "-o noatime", "--options"),
    ("my_nas:/export/vm", "rw", SOURCE, "SERVER:/EXPORT"),
    ("nas.example.org.:/export/vm", "rw", SOURCE, "SERVER:/EXPORT")])
def test_the_command_line_overrides_a_bad_value(root, place, source, option, flags, named):
    if place == "line":
        root.append(root.fstab, f"{source} /mnt/vm nfs vers=4.1,noatime,{option} 0 0\n")
    else:
        root.write(f"{UNITS}/mnt-vm.mount", MOUNT.replace(SOURCE, source)[:-1] + f",{option}\n")
    error = refusal(root, "vm", "--adopt", "--boot-wait", 5, status=1 if place == "line" else 2)
    assert named in error and ("line 3" if place == "line" else "mnt-vm.mount") in error
    adopt(root, *flags.split())
    assert last_line(root).replace("nconnect=4,", "") == OURS


def test_a_bad_value_in_our_own_line_or_an_nfs_stanza_is_overridden_too(root):
    root.append(root.fstab, OURS.replace("hard", "nconnect=32") + "\n")
    adopt(root, "--nconnect", 4)
    root.append(root.config, "nfs: old\n\texport /old\n\tpath /mnt/pve/old\n\tserver 192.0.2.2\n"
                             "\toptions udp,vers=3\n")
    root.pnr("add", "old", "--adopt", "--transport", "tcp")
    assert "nconnect=4" in root.fstab.read_text() and "proto=tcp,vers=3" in last_line(root)


@pytest.mark.parametrize("option, for_mount, for_keeper, warning", [
    ("before=docker.service", "Before=docker.service", "", ""),
    ("before=/srv/a-b", r"Before=srv-a\x2db.mount", "", ""),
    (r"after=srv-a\x2db.mount", "", r"After=srv-a\x2db.mount", ""),
    ("wants=wg-quick@wg0.service", "", "Wants=wg-quick@wg0.service After=wg-quick@wg0.service", ""),
    ("requires=openibd.service", "", "Wants=openibd.service After=openibd.service", "Wants="),
    ("requires-mounts-for=/srv/keys", "", "RequiresMountsFor=/srv/keys", ""),
    ("before=pve-guests.service", "", "", ""),
    ("requires=network-online.target", "", "", ""),
    ("after=pve-guests.service", "", "", "cycle"),
    ("before=local-fs.target", "", "", "cycle"),
    ("after=docker", "", "", "neither a unit"),
    ("required-by=docker.service", "", "", "no longer depends"),
    ("idle-timeout=60", "", "", "dropped")])
def test_a_lines_ordering_is_kept_or_named_as_lost(root, option, for_mount, for_keeper, warning):
    root.append(root.fstab, f"{SOURCE} /mnt/vm nfs rdma,vers=4.1,noatime,x-systemd.{option} 0 0\n")
    warnings = adopt(root)
    assert (warning in warnings and option in warnings) if warning else warnings == ""
    assert last_line(root) == OURS
    for file, lines in ((FOR_MOUNT, for_mount), (FOR_KEEPER, for_keeper)):
        assert root.files().get(file, b"[Unit]").decode().split() == ["[Unit]", *lines.split()]


def test_a_units_ordering_is_kept_until_the_storage_is_removed(root):
    root.write(f"{UNITS}/mnt-vm.mount", "[Unit]\nDescription=VMs\nBefore=a.service b.service\n"
               f"After=network-online.target c.service\nOnFailure=mail.service\n{MOUNT}")
    root.write(f"{UNITS}/mnt-vm.mount.d/mine.conf", "[Unit]\nAfter=d.service\n")
    assert adopt(root, "--content", "iso") == (
        "OnFailure=mail.service in mnt-vm.mount no longer applies")
    assert "boot-wait=0" not in last_line(root)
    assert root.files()[FOR_MOUNT] == b"[Unit]\nBefore=a.service\nBefore=b.service\n"
    root.append(root.path / FOR_KEEPER, "[Service]\nNice=1")
    assert not root.pnr("add", "vm", "--json").json["changed"]
    root.pnr("add", "vm", "-o", "noatime,x-systemd.after=e.service")
    assert root.files()[FOR_KEEPER] == (b"[Unit]\nAfter=c.service\nAfter=d.service\n"
                                        b"[Service]\nNice=1\n[Unit]\nAfter=e.service\n")
    root.pnr("remove", "vm")
    assert not [name for name in root.files() if "pve-nfs-rdma" in name]
    assert set(unit_files(root)) == {"mnt-vm.mount.adopted", "mnt-vm.mount.d/mine.conf"}


@pytest.mark.parametrize("line, typed, words", [
    ("", "vm", "no fstab line, mount unit or NFS mount is for /mnt/vm"),
    ("", "vn", "storage.cfg has no 'vn'; is it 'vm'?"),
    (f"#{SOURCE} /mnt/vm nfs rdma 0 0", "vm", "line 3 of fstab names /mnt/vm, but it is a comment"),
    (f"{SOURCE} /mnt/vm nfs rdma, hard 0 0", "vm", "line 3 of fstab names /mnt/vm, but mount"),
    ("/dev/sdb1 /mnt/vm xfs defaults 0 0", "vm", "line 3 of fstab, for /mnt/vm, is not of"),
    (f"{SOURCE} /mnt/vm nfs rdma 0 0", "fast", "run 'pve-nfs-rdma add vm --adopt'"),
    (f"{SOURCE} /srv/nas nfs rdma 0 0", "fast", "give '--path /srv/nas'")])
def test_nothing_to_adopt_is_explained(root, line, typed, words):
    root.append(root.fstab, f"{line}\n")
    error = refusal(root, typed, "--adopt", status=2)
    assert "nothing to adopt" in error and words in error


def test_an_fstab_that_mount_cannot_read_is_why_there_is_nothing(root):
    text = f"# shares\n{SOURCE} /mnt/vm nfs rdma 0 0\n"
    for saved, word in ((text.replace("\n", "\r"), "carriage"), (text.encode("utf-16"), "UTF-16")):
        root.write("etc/fstab", saved)
        assert word in refusal(root, "vm", "--adopt", status=2)


def test_nothing_to_adopt_is_a_warning_when_a_source_is_given(root):
    root.append(root.fstab, f"{SOURCE} /srv/nas nfs rdma 0 0\n")
    said = root.pnr("add", "fast", SOURCE, "--adopt").err
    assert "nothing to adopt, so 'fast' is a new storage" in said and "--path /srv/nas" in said
    assert "manages 'fast' already" in root.pnr("add", "fast", "--adopt").err
    root.pnr("add", "own", "192.0.2.2:/own", "--type", "nfs")
    assert "Proxmox VE manages" in root.pnr("add", "own", "--type", "nfs", "--adopt").err


def follow_doctor(root):
    """Runs the command that doctor starts with, and returns that part of its text."""
    start = root.pnr("doctor", status=None).out.partition("Start here:")[2]
    root.pnr(*shlex.split(re.search("run '(pve-nfs-rdma add .*--adopt.*)'", start)[1])[1:])
    assert "Nothing wrong was found" in root.pnr("doctor").out
    return start


@pytest.mark.parametrize("rest, flags", [
    ("/mnt/vm nfs rdma,bg,nofail", "vm --adopt"),
    ("/mnt/vm nfs rdma,noauto,x-systemd.automount", "vm --adopt"),
    ("/mnt/vm nfs rdma,soft,noatime,timeo=14,nolock", "vm --adopt --options noatime"),
    ("/mnt/vm nfs rdma,rsize=8192,wsize=8192", "vm --adopt --options hard"),
    ("/mnt/vm nfs defaults", "vm --adopt --transport tcp"),
    ("/mnt/vm rdma,vers=4.2", "vm --adopt"),
    ("/mnt/vm nfs rdma,nconnect=32,soft", "vm --adopt --options hard --nconnect 16"),
    ("/mnt nfs rdma,bg", "vm --adopt")])
def test_doctor_starts_with_the_adoption_that_fixes_it_all(root, rest, flags):
    root.append(root.fstab, f"{SOURCE} {rest} 0 0\n")
    assert f"run 'pve-nfs-rdma add {flags}'" in follow_doctor(root)


@pytest.mark.parametrize("name, options", [
    ("mnt-vm.mount", "rdma"), ("misnamed.mount", "rdma"), ("mnt-vm.mount", "rdma,nconnect=32")])
def test_doctor_finds_a_share_that_a_unit_mounts(root, name, options):
    root.write(f"{UNITS}/{name}", MOUNT.replace("rdma", options))
    assert "add vm --adopt" in follow_doctor(root)


def test_doctor_names_a_share_that_is_no_storage(tmp_path):
    root = Root(tmp_path)
    root.append(root.fstab, f"{SOURCE} /srv/nas nfs rdma,bg 0 0\n")
    assert "add nas --adopt --path /srv/nas --no-register'" in follow_doctor(root)


def test_doctor_adopts_on_every_node_of_a_cluster(root):
    root.append(root.fstab, f"{SOURCE} /mnt/vm nfs rdma,bg 0 0\n")
    root.join_cluster()
    assert "add vm --adopt --all-nodes'" in root.pnr("doctor", status=1).out.splitlines()[-1]
