"""What scan and shim do before any packet is sent."""
import os
import re

import pytest

from support.programs import BUILD, execute, run

SHIM = re.search('LIBEXECDIR "(.*)"', (BUILD / "config.h").read_text())[1] + "/pvesm"


@pytest.mark.parametrize("arguments, cause", [
    ([], "it needs SERVER"),
    (["192.0.2.0/24"], "not an export or a subnet"),
    (["nas.invalid:/export"], "not an export or a subnet"),
    (["nas.invalid:2049"], "neither a host name nor an IP address"),
    (["nas.invalid", "-o", "rdma,soft"], "only rdma and port="),
    (["nas.invalid", "--port", "65536"], "out of range"),
    (["nas.invalid"] * 65, "from 1 to 64")])
def test_bad_usage(arguments, cause):
    assert cause in run("pve-nfs-rdma", "scan", "--json", *arguments,
                        status=2).json["error"]["cause"]


def test_the_shim_links_only_libc():
    dynamic = execute(["readelf", "--dynamic", BUILD / "pvesm"]).out
    assert re.findall(r"NEEDED.*\[(.*)\]", dynamic) == ["libc.so.6"]


def shim(root, action, status=0):
    return run("pve-nfs-rdma", "shim", action, "--json", "--root", root, status=status).json


def install(root):
    (root / SHIM[1:]).parent.mkdir(parents=True)
    (root / SHIM[1:]).touch(0o755)
    return root / "usr/local/sbin/pvesm"


def test_enable_and_disable_are_safe_to_repeat(tmp_path):
    assert shim(tmp_path, "enable", 1)["error"]["code"] == "not-installed"
    link = install(tmp_path)
    assert [shim(tmp_path, "enable")["changed"] for _ in range(2)] == [True, False]
    assert shim(tmp_path, "status")["enabled"] and os.readlink(link) == SHIM
    assert [shim(tmp_path, "disable")["changed"] for _ in range(2)] == [True, False]
    assert not shim(tmp_path, "status")["enabled"] and not link.is_symlink()


@pytest.mark.parametrize("make", [lambda link: link.touch(), lambda link: link.symlink_to("other")])
def test_another_pvesm_in_that_place_stays(tmp_path, make):
    link = install(tmp_path)
    link.parent.mkdir(parents=True)
    make(link)
    before = link.lstat()
    assert shim(tmp_path, "enable", 1)["error"]["code"] == "path-in-use"
    assert not shim(tmp_path, "disable")["changed"] and not shim(tmp_path, "status")["enabled"]
    assert link.lstat().st_ino == before.st_ino
