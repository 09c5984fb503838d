"""No command waits for ever on /etc/pve. A FIFO stands for a file that pmxcfs does not serve."""
import os

import pytest

from support.programs import run
from support.root import Root

SOURCE = "192.0.2.1:/export/vm"
CONFIG = "etc/pve/storage.cfg"


@pytest.fixture
def root(tmp_path):
    made = Root(tmp_path)
    made.pnr("add", "fast", SOURCE)
    return made


def stall(root, name):
    file = root.path / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.unlink(missing_ok=True)
    os.mkfifo(file)


@pytest.mark.parametrize("file, command", [
    (CONFIG, ["hook", "install"]), (CONFIG, ["add", "fast"]), (CONFIG, ["remove", "fast"]),
    ("etc/pve/.members", ["add", "fast"]), ("etc/pve/jobs.cfg", ["remove", "fast"]),
    ("etc/pve/nodes/pve1/qemu-server/100.conf", ["remove", "fast"])])
def test_a_command_gives_up_and_names_pmxcfs(root, file, command):
    stall(root, file)
    fstab = root.fstab.read_bytes()
    error = root.pnr(*command, "--timeout=1", "--json", status=1, timeout=30).json["error"]
    assert error["code"] == "no-pmxcfs" and "does not answer" in error["cause"]
    assert root.fstab.read_bytes() == fstab


@pytest.mark.parametrize("command", [["list"], ["check"], ["set", "more", "path=/mnt/more"]])
@pytest.mark.parametrize("flag", ["--root", "--file"])
def test_the_stanza_tool_gives_up(root, command, flag):
    stall(root, CONFIG)
    place = root.path if flag == "--root" else root.config
    done = run("pve-nfs-rdma-stanza", *command, flag, place, "--timeout=1", "--json", status=1,
               timeout=30)
    assert done.json["error"]["code"] == "no-pmxcfs"


def test_doctor_and_status_report_on_the_rest(root):
    stall(root, CONFIG)
    checks = root.pnr("doctor", "--timeout=1", "--json", status=1, timeout=30).json["checks"]
    found = next(check for check in checks if check["id"] == "storage-cfg")
    assert found["state"] == "failed" and "does not answer" in found["seen"]
    assert root.pnr("status", "--timeout=1", "--json", status=1,
                    timeout=30).json["storages"][0]["id"] == "fast"
