"""pve-nfs-rdma-stanza on files as people keep them."""
import codecs
import subprocess

import pytest

from support.programs import BUILD, TOP, run

LOCAL = b"dir: local\n\tpath /var/lib/vz\n\tcontent iso\n\n"
FAST = b"dir: fast\n\tpath /mnt/fast\n\tcontent images\n\n"


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "etc/pve/storage.cfg"
    path.parent.mkdir(parents=True)
    path.write_bytes(LOCAL)
    return path


def stanza(file, *arguments, **more):
    return run("pve-nfs-rdma-stanza", *arguments, "--root", file.parents[2], "--json", **more)


@pytest.mark.parametrize("case", sorted((TOP / "tests/recorded/storage-cfg").glob("*.cfg")),
                         ids=lambda case: case.stem)
def test_every_odd_file_takes_a_stanza_and_gives_it_back(file, case):
    file.write_bytes(case.read_bytes())
    stanza(file, "set", "ours", "path=/mnt/ours", "shared=yes")
    assert file.read_bytes().startswith(case.read_bytes())
    assert stanza(file, "show", "ours").json["properties"] == {
        "path": "/mnt/ours", "shared": "1", "content": "images,rootdir"}
    stanza(file, "remove", "ours")
    assert file.read_bytes() == case.read_bytes()


@pytest.mark.parametrize("text, code, named", [
    ((LOCAL + FAST).replace(b"\n", b"\r\n"), "crlf", "CRLF"),
    (codecs.BOM_UTF8 + FAST, "bom", "BOM"),
    (codecs.BOM_UTF8 + b"\n" + FAST, None, None),
    (FAST.decode().encode("utf-16"), "utf-16", "UTF-16"),
    (FAST.replace(b"\n", b"\r"), "cr", "carriage returns"),
    (LOCAL[:-1] + FAST, "no-empty-line", "'dir: fast' is hidden"),
    (LOCAL + b"  " + FAST, "bad-header", "first column"),
    (FAST.replace(b"/fast", b"/a+b"), "bad-path", "pvesm status"),
    (b"lvm: vg\n\tcontent images\n", "missing-key", "vgname"),
    (b"drbd: plugin\n\tresourcegroup a\n", None, None),
])
def test_a_misread_file_is_named_and_still_takes_a_stanza(file, text, code, named):
    file.write_bytes(text)
    problems = stanza(file, "check", status=1 if code else 0).json["problems"]
    assert [p["code"] for p in problems if p["severity"] == "error"] == ([code] if code else [])
    done = stanza(file, "set", "ours", "path=/mnt/ours")
    assert named in done.json["warnings"][0] if code else done.json["warnings"] == []
    assert file.read_bytes().startswith(text)


@pytest.mark.parametrize("before, arguments, after", [
    (b"dir: aa\n  path /a\n  # why\n  shared 0\n# next\n\n", ["shared=on", "content=iso; backup"],
     b"dir: aa\n  path /a\n  # why\n  content backup,iso\n  shared 1\n# next\n\n"),
    (b"dir: aa\r\n\tpath /a\r\n", ["shared=1"], b"dir: aa\r\n\tpath /a\r\n\tshared 1\r\n"),
    (b"dir: aa\n\tpath /a", ["shared=1"], b"dir: aa\n\tpath /a\n\tshared 1"),
    (b"dir: aa\n\tpath /a\n\tshared yes\n\tshared 0\n", ["shared=1"],
     b"dir: aa\n\tpath /a\n\tshared 1\n"),
    (b"dir: aa\n\tpath /a\n\tnodes n1\n", ["nodes="], b"dir: aa\n\tpath /a\n"),
    (b"dir: aa\n\tdisable\n\tpath /a\n", ["disable=0"], b"dir: aa\n\tpath /a\n"),
    (b"dir: aa\n\tpath /a+b\n", ["path=/ab/"], b"dir: aa\n\tpath /ab\n"),
    (b"dir: aa\n\tpath /a\ndir: bb\n\tshared 1\n", ["shared=0"],
     b"dir: aa\n\tpath /a\n\tshared 0\ndir: bb\n\tshared 1\n"),
    (b"dir: aa\n\tpath /a\n", ["prune-backups=keep-last=3, keep-daily=7"],
     b"dir: aa\n\tpath /a\n\tprune-backups keep-last=3,keep-daily=7\n"),
    (b"nfs: aa\n\texport /e\n\tserver nas\n\toptions vers=3\n\tformat raw\n", ["--type=dir"],
     b"dir: aa\n\tpath /mnt/pve/aa\n\tcontent images\n\tformat raw\n\tshared 1\n"),
    (b"dir: aa\n\tpath /a\n\tis_mountpoint 1\n\tshared 1\n",
     ["--type=nfs", "server=[2001:db8::1]", "export=/a b/"],
     b"nfs: aa\n\texport /a b\n\tpath /a\n\tserver 2001:db8::1\n\tcontent images,rootdir\n"),
])
def test_only_the_named_lines_change(file, before, arguments, after):
    file.write_bytes(before)
    assert stanza(file, "set", "aa", *arguments, "--dry-run").json["changed"] is True
    assert file.read_bytes() == before
    stanza(file, "set", "aa", *arguments)
    assert file.read_bytes() == after


def test_the_same_meaning_is_no_change(file):
    file.write_bytes(b"dir: aa\n path /a/\n shared\n is_mountpoint 1\n nodes b;a\n"
                     b" prune-backups keep-last=3,keep-daily=7\n")
    assert stanza(file, "set", "aa", "path=//a", "shared=TRUE", "is_mountpoint=yes", "nodes=a, b",
                  "content=rootdir,images", "prune-backups=keep-daily=7,keep-last=3", "disable=0",
                  "format=").json["changed"] is False


@pytest.mark.parametrize("before, after", [
    (LOCAL + FAST[:-1] + b"# next\n\n" + LOCAL, LOCAL + b"# next\n\n" + LOCAL),
    (FAST + LOCAL + FAST, LOCAL),
    (FAST[:-1] + LOCAL, LOCAL),
    ((FAST + LOCAL).replace(b"\n", b"\r\n"), LOCAL.replace(b"\n", b"\r\n")),
])
def test_removal_takes_nothing_of_the_neighbours(file, before, after):
    file.write_bytes(before)
    stanza(file, "remove", "fast")
    assert file.read_bytes() == after


def test_a_plugins_storage_is_not_called_absent(file):
    file.write_bytes(b"drbd: aa\n\tresourcegroup a\n")
    assert stanza(file, "remove", "aa", status=1).json["error"]["code"] == "unknown-type"


@pytest.mark.parametrize("text, arguments, code, named", [
    (FAST, ["fast", "nodes=pve1.example.com"], "usage", "without their domain"),
    (FAST, ["fast", "content=none,iso"], "usage", "a list of images"),
    (FAST, ["fast", "is_mountpoint=/a\n\ndir: more"], "usage", "control character"),
    (FAST, ["fast", "content=,"], "usage", "a list of images"),
    (FAST, ["fast", "Shared=1"], "usage", "no such key"),
    (FAST, ["fast", "shared"], "usage", "KEY=VALUE"),
    (FAST, ["fast", "--delete", "path"], "usage", "needs the key path"),
    (FAST, ["new", "path=//"], "usage", "other than /"),
    (FAST, ["new"], "usage", "needs the key path"),
    (FAST, ["new", "--type=lvm"], "usage", "dir or nfs"),
    (FAST, ["fast", "snapshot-as-volume-chain=1"], "fixed-key", "keeps it fixed"),
    (FAST, ["local", "path=/mnt/x"], "id-in-use", "/var/lib/vz"),
    (b"lvm: vg\n\tvgname vg\n", ["vg", "--type=dir", "path=/a"], "id-in-use", "type lvm"),
    (b"drbd: aa\n\tresourcegroup a\n", ["aa", "path=/a"], "id-in-use", "type drbd"),
    (FAST[:-1] + b"dir: bb\n\tnodes n1\n", ["fast", "nodes="], "no-empty-line", "line 4"),
    pytest.param(b"#" * (2**20 - 9), ["aa", "path=/a"], "too-large", "1 MiB", id="full"),
    pytest.param(b"#" * (2**20 + 1), ["aa", "path=/a"], "too-large", "1 MiB", id="overfull"),
])
def test_a_refusal_names_its_cause_and_changes_nothing(file, text, arguments, code, named):
    file.write_bytes(text)
    error = stanza(file, "set", *arguments, status=2 if code == "usage" else 1).json["error"]
    assert error["code"] == code and named in error["cause"] + error["remedy"]
    assert file.read_bytes() == text


@pytest.mark.parametrize("version, setting, accepted", [
    ("8.3.8", "snapshot-as-volume-chain=1", False), ("9.0.4", "snapshot-as-volume-chain=1", False),
    ("9.0.13", "snapshot-as-volume-chain=1", True), ("8.2.7", "content=import", False),
    ("1:8.2.8~bpo1", "content=import", True)])
def test_the_installed_version_decides(file, version, setting, accepted):
    status = file.parents[2] / "var/lib/dpkg/status"
    status.parent.mkdir(parents=True)
    status.write_text("Package: bash\nVersion: 5.2\n\nPackage: libpve-storage-perl\n"
                      f"Status: install ok installed\nVersion: {version}\n\n")
    done = stanza(file, "set", "aa", "path=/a", setting, status=0 if accepted else 1)
    assert accepted or done.json["error"]["code"] == "pve-too-old"


def test_a_file_keeps_its_link_and_mode_among_many_writers(file, tmp_path):
    link = tmp_path / "link"
    link.symlink_to(file)
    file.chmod(0o604)
    writers = [subprocess.Popen([BUILD / "pve-nfs-rdma-stanza", "set", f"s{number}", "path=/a",
                                 "--file", link], stdout=subprocess.DEVNULL)
               for number in range(20)]
    assert [writer.wait() for writer in writers] == [0] * 20
    assert len(stanza(file, "list").json["storages"]) == 21
    assert link.is_symlink() and file.stat().st_mode & 0o777 == 0o604


def test_no_link_leads_out_of_the_root(tmp_path):
    outside, root = tmp_path / "outside", tmp_path / "root"
    outside.write_bytes(LOCAL)
    (root / tmp_path.relative_to("/")).mkdir(parents=True)
    (root / "etc/pve").mkdir(parents=True)
    (root / "etc/pve/storage.cfg").symlink_to(outside)
    run("pve-nfs-rdma-stanza", "set", "aa", "path=/a", "--root", root)
    assert outside.read_bytes() == LOCAL
    assert (root / outside.relative_to("/")).read_bytes() == b"dir: aa\n\tpath /a\n\n"


def test_a_lock_in_an_image_is_respected(file):
    (file.parent / "priv/lock/file-storage_cfg").mkdir(parents=True)
    done = stanza(file, "set", "aa", "path=/a", "--timeout=0.05", status=1)
    assert done.json["error"]["code"] == "locked" and file.read_bytes() == LOCAL


def test_text_output_escapes_what_the_file_holds():
    text = FAST + b"nfs: odd\n\texport /\x1b[2J\n\tserver nas\n\tdisable\n\t\x1b[2J\n"
    listed = run("pve-nfs-rdma-stanza", "list", "--file", "/dev/stdin", input=text).out
    assert listed.splitlines()[2].split() == "odd nfs disabled yes /mnt/pve/odd images -".split()
    for command in (["show", "odd"], ["check"]):
        shown = run("pve-nfs-rdma-stanza", *command, "--file", "/dev/stdin", input=text).out
        assert "\\x1b[2J" in shown and "\x1b" not in shown


def test_a_missing_file_or_folder_is_not_taken_for_an_empty_one(tmp_path):
    assert "No such file" in run("pve-nfs-rdma-stanza", "check", "--file", tmp_path / "x",
                                 status=1).err
    assert "no such directory" in run("pve-nfs-rdma-stanza", "list", "--root", tmp_path,
                                      status=1).err
