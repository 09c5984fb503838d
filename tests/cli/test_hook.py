"""`hook install`, and the phases in which the hook has nothing to do."""
import os

import pytest

from support.programs import execute, run
from support.tree import Tree

NAME = "pve-nfs-rdma-hook"


@pytest.fixture
def tree(tmp_path):
    tree = Tree(tmp_path / "root")
    tree.write("etc/pve/storage.cfg", "dir: local\n\tpath /var/lib/vz\n\tcontent iso,snippets\n\n"
               "dir: sub\n\tpath /mnt/share/sub\n\tcontent snippets\n"
               "\tcontent-dirs snippets=a/b\n\n"
               "dir: plain\n\tpath /srv\n\tcontent iso\n\nlvm: thick\n\tvgname pve\n")
    tree.write("proc/self/mountinfo", "50 20 0:60 / /mnt/share rw - nfs4 nas:/ rw,vers=4.2\n")
    tree.write("proc/self/mountstats")
    for folder in ("var/lib/vz", "mnt/share"):
        (tree.root / folder).mkdir(parents=True)
    return tree


def install(tree, *arguments, **more):
    return run("pve-nfs-rdma", "hook", "install", "--root", tree.root, "--json", *arguments, **more)


def test_installing_is_safe_to_repeat(tree):
    file = tree.root / "var/lib/vz/snippets" / NAME
    assert install(tree, umask=0o077).json == {
        "ok": True, "changed": True, "volume": f"local:snippets/{NAME}",
        "file": f"/var/lib/vz/snippets/{NAME}", "wait": 120, "dry_run": False}
    assert file.stat().st_mode & 0o777 == 0o755
    assert not install(tree).json["changed"]
    assert install(tree, "--wait", "7").json["changed"] and "--wait 7 " in file.read_text()
    assert os.listdir(file.parent) == [NAME]
    execute(["sh", "-n", file])


def remove(tree, *arguments, **more):
    return run("pve-nfs-rdma", "hook", "remove", "--root", tree.root, "--json", *arguments,
               **more).json


def test_a_dry_run_predicts_and_changes_nothing(tree):
    file = tree.root / "var/lib/vz/snippets" / NAME
    assert install(tree, "--dry-run").json["changed"] and not remove(tree, "--dry-run")["changed"]
    assert not file.parent.exists()
    file.parent.mkdir()
    assert install(tree, "--dry-run").json["changed"] and not remove(tree, "--dry-run")["changed"]
    assert install(tree).json["changed"] and not install(tree, "--dry-run").json["changed"]
    assert install(tree, "--dry-run", "--wait", "7").json["changed"]
    assert remove(tree, "--dry-run")["changed"] and "--wait 120 " in file.read_text()


def test_removing_is_safe_to_repeat_and_takes_only_our_file(tree):
    file = tree.root / "var/lib/vz/snippets" / NAME
    assert not remove(tree)["changed"] and not file.parent.exists()
    install(tree)
    assert [remove(tree)["changed"] for _ in range(2)] == [True, False] and not file.exists()
    file.write_text("mine")
    assert remove(tree, status=1)["error"]["code"] == "file-in-use" and file.read_text() == "mine"
    assert "is it 'local'?" in remove(tree, "locla", status=1)["error"]["cause"]


@pytest.mark.parametrize("path, line, remedy", [
    ("etc/pve/nodes/pve2/qemu-server/100.conf", f"hookscript: local:snippets/{NAME}",
     "'qm set 100 --delete hookscript' on pve2"),
    ("etc/vzdump.conf", f"script: /var/lib/vz/snippets/{NAME}", "line 1 of /etc/vzdump.conf")])
def test_a_snippet_in_use_stays(tree, path, line, remedy):
    install(tree)
    tree.write(path, line + "\n")
    assert remedy in remove(tree, status=1)["error"]["remedy"]
    tree.write(path, f"#{line}\nide2: local:iso/a.iso\n")
    assert remove(tree)["changed"]


def test_a_share_is_taken_with_a_warning(tree):
    assert "local storage" in install(tree, "sub").err
    assert (tree.root / "mnt/share/sub/a/b" / NAME).is_file()


@pytest.mark.parametrize("link, target, status", [
    ("sub", "", 1), ("sub/a", "", 1), ("sub/a/b", "", 1), (f"sub/a/b/{NAME}", "new", 1),
    (f"sub/a/b/.{NAME}.new", "new", 0),
])
def test_a_servers_link_is_never_followed(tree, tmp_path, link, target, status):
    outside = tmp_path / "outside"
    outside.mkdir()
    link = tree.root / "mnt/share" / link
    link.parent.mkdir(parents=True, exist_ok=True)
    link.symlink_to(outside / target)
    install(tree, "sub", status=status)
    assert not os.listdir(outside)


def test_another_file_of_that_name_stays(tree):
    tree.write(f"var/lib/vz/snippets/{NAME}", "mine")
    assert install(tree, status=1).json["error"]["code"] == "file-in-use"
    assert (tree.root / "var/lib/vz/snippets" / NAME).read_text() == "mine"


@pytest.mark.parametrize("storage, remedy", [
    ("plain", "pvesm set plain --content iso,snippets"), ("thick", "directory storage"),
    ("nowhere", "pvesm status"),
])
def test_a_storage_that_cannot_hold_it(tree, storage, remedy):
    assert remedy in install(tree, storage, status=1).json["error"]["remedy"]


@pytest.mark.parametrize("words", ["100 post-start", "100 pre-stop", "job-start", "new-phase",
                                   "pre-stop stop 100", "backup-start snapshot 100"])
def test_other_phases_pass_in_silence(words):
    result = run("hook", *words.split(), env={})
    assert result.out == result.err == ""
