"""Real playbooks under both ends of the supported Ansible versions, through to the files."""
import re

import pytest
import yaml

from support.playbooks import INSTALLATIONS, Controller, task
from support.programs import TOP, run

FSTAB = "//nas/share /mnt/smb cifs username=me,password=hunter2 0 0\n"
HERE = {"here": {"ansible_connection": "local"}}
EVERYTHING = {
    "id": "fast", "source": "192.0.2.1:/export/$HOME ~", "path": "/mnt/fast", "state": "present",
    "options": ["noatime", "rsize=1048576"], "nfs_version": "4.1", "nconnect": 4, "port": 20050,
    "transport": "prefer-rdma", "boot_wait": 0, "content": ["images", "backup"],
    "nodes": ["pve1", "pve2"], "preallocation": False, "prune_backups": {"keep-all": True},
    "max_protected_backups": -1, "snapshot_as_volume_chain": True, "format": "qcow2",
    "content_dirs": {"backup": "bk"}, "bwlimit": {"default": 1024, "restore": 512}, "type": "dir",
    "accept_share": True, "offline_guests_stopped": True,
    "accept_mapped_root": True, "ignore_probe": True, "timeout": 30}


@pytest.fixture(params=INSTALLATIONS)
def controller(request, tmp_path):
    return Controller(tmp_path, request.param)


@pytest.fixture
def root(tmp_path):
    (tmp_path / "root/etc/pve").mkdir(parents=True)
    (tmp_path / "root/etc/fstab").write_text(FSTAB)
    return tmp_path / "root"


def test_every_argument_reaches_the_files(controller, root):
    (root / "etc/fstab").write_text(FSTAB + "nas:/old /mnt/old nfs rdma,hard,bg 0 0\n")
    storages = [
        EVERYTHING,
        {"id": "lone", "source": "nas:/lone", "no_register": True},
        {"id": "typed", "source": "192.0.2.9:/vm", "standby": "192.0.2.2, 192.0.2.3",
         "options": "(noatime, proto=RDMA)", "nodes": "all", "bwlimit": "move=1, clone=2",
         "content": "images, iso", "nconnect": 6, "spread": True},
        {"id": "old", "source": "nas:/old", "path": "/mnt/old", "adopt": True},
        {"id": "native", "source": "nas:/native", "type": "nfs"},
        {"id": "left", "source": "nas:/left", "nodes": ["pve1"]},
        {"id": "left", "nodes": []},
        {"id": "left", "state": "absent", "this_node": True}]
    role = {"import_role": {"name": "pve_nfs_rdma.cluster.node", "tasks_from": "storages"}}
    controller.play(HERE, {"tasks": [role], "vars": {
        "pve_nfs_rdma_storages": [{**each, "root": str(root)} for each in storages]}})

    fstab = (root / "etc/fstab").read_text()
    lines = {line.split()[1]: line.split() for line in fstab.splitlines()}
    assert set(lines) == {"/mnt/smb", "/mnt/fast", "/mnt/pve/lone", "/mnt/pve/typed", "/mnt/old"}
    assert set(lines["/mnt/pve/typed"][3].split(",")) >= {
        "noatime", "proto=rdma", "x-pve-nfs-rdma.standby=192.0.2.2+192.0.2.3",
        "x-pve-nfs-rdma.spread=1"}
    assert lines["/mnt/fast"][0] == r"192.0.2.1:/export/$HOME\040~"
    assert set(lines["/mnt/fast"][3].split(",")) >= {
        "noatime", "rsize=1048576", "vers=4.1", "nconnect=4", "port=20050",
        "x-pve-nfs-rdma.transport=prefer-rdma", "x-pve-nfs-rdma.boot-wait=0"}
    assert "x-pve-nfs-rdma.id=old" in lines["/mnt/old"][3]
    stanzas = {each["id"]: each for each in
               run("pve-nfs-rdma-stanza", "list", "--json", "--root", root).json["storages"]}
    assert set(stanzas) == {"local", "fast", "old", "native", "left", "typed"}
    assert "nodes" not in stanzas["typed"]["properties"]
    assert stanzas["native"]["type"] == "nfs" and "nodes" not in stanzas["left"]["properties"]
    assert stanzas["fast"]["properties"].items() >= {
        "path": "/mnt/fast", "content": "backup,images", "nodes": "pve1,pve2",
        "preallocation": "off", "prune-backups": "keep-all=1", "max-protected-backups": "-1",
        "snapshot-as-volume-chain": "1", "format": "qcow2", "content-dirs": "backup=bk",
        "bwlimit": "default=1024,restore=512"}.items()


def test_check_mode_predicts_and_diffs_keep_secrets(controller, root):
    present = {"id": "fast", "source": "nas:/vm", "root": str(root)}
    absent = {**present, "state": "absent"}
    done, results = controller.results_of(HERE, [
        task("storage", "add_check", present, check_mode=True),
        task("storage", "add", present),
        task("storage", "again_check", present, check_mode=True),
        task("storage", "refused", {**present, "nconnect": 99}, ignore_errors=True),
        task("storage", "remove_check", absent, check_mode=True),
        task("storage", "remove", absent),
        task("storage", "again", absent)], "--diff", "-v")
    assert [name for name, result in results.items() if result["changed"]] == [
        "add_check", "add", "remove_check", "remove"]
    assert results["add_check"]["diff"] == results["add"]["diff"]
    assert "+dir: fast" in done.out and "-nas:/vm /mnt/pve/fast nfs" in done.out
    assert "hunter2" not in done.out
    assert results["refused"]["error"]["code"] == "usage" and "16" in results["refused"]["msg"]
    assert (root / "etc/fstab").read_text() == FSTAB


def test_only_check_mode_works_without_the_package(controller, root):
    controller.environment["PATH"] = "/usr/bin"
    storage = {"id": "fast", "source": "nas:/vm", "root": str(root)}
    _, results = controller.results_of(HERE, [
        task("storage", "add", storage),
        task("storage", "remove", {**storage, "state": "absent"}),
        task("status_info", "status", {}),
        task("list_info", "list", {}),
        task("scan_info", "scan", {"servers": ["127.0.0.1"]}),
        task("storage", "real", storage, check_mode=False, ignore_errors=True)], "--check")
    assert [name for name, result in results.items() if result["changed"]] == ["add"]
    assert results["status"]["storages"] == results["list"]["storages"] == []
    assert results["scan"]["servers"] == []
    assert "not installed" in results["real"]["msg"]


def test_the_role_picks_its_package_and_refuses_a_misspelt_argument(controller, tmp_path):
    for name in ("bookworm/pve-nfs-rdma_9+deb12_all.deb", "trixie/pve-nfs-rdma_9+deb13_all.deb"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch()

    def check(storages, status):
        variables = {**HERE["here"], "ansible_become": False, "pve_nfs_rdma_storages": storages,
                     "pve_nfs_rdma_packages": str(tmp_path)}
        return controller.play({"here": variables}, "pve_nfs_rdma.cluster.cluster", "--check",
                               status=status)

    assert check([], 0).changed == {"here": 1}
    assert "nconect" in check([{"id": "fast", "nconect": 4}], 2).out


def test_the_module_the_role_and_the_program_have_the_same_arguments():
    def load(path):
        return yaml.safe_load((TOP / "ansible/roles/node" / path).read_text())

    source = (TOP / "ansible/plugins/modules/storage.py").read_text()
    documented = {"timeout", *yaml.safe_load(source.split('"""')[1])["options"]}
    flags = {flag.replace("-", "_") for command in ("add", "set", "remove") for flag in
             re.findall(r"^  (?:-o, )?--([\w-]+)", run("pve-nfs-rdma", command, "-h").out, re.M)}
    assert documented - {"id", "source", "state"} == flags - {
        "dry_run", "json", "output_format", "version",
        "server", "export", "shared"}  # the last three are there for the habits of pvesm
    assert documented == set(load("tasks/storages.yml")[0]["pve_nfs_rdma.cluster.storage"])
    assert documented == set(load("meta/argument_specs.yml")["argument_specs"]["main"]["options"]
                             ["pve_nfs_rdma_storages"]["options"])
