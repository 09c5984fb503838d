"""What the Debian packages and `make install` give."""
import os

import pytest

from support.lab import SUITE
from support.manual import broken_links
from support.packages import built_packages
from support.programs import TOP, execute, run

PROGRAMS = ("sbin/pve-nfs-rdma", "sbin/pve-nfs-rdma-fstab", "sbin/pve-nfs-rdma-stanza",
            *(f"libexec/pve-nfs-rdma/{name}"
              for name in ("keeper", "sync", "hook", "pvesm", "generator")))
FILES = (*PROGRAMS, "lib/modules-load.d/pve-nfs-rdma.conf", "share/man/man8/pve-nfs-rdma.8",
         "lib/tmpfiles.d/pve-nfs-rdma.conf", "lib/systemd/system/pve-nfs-rdma-guard@.service",
         "lib/systemd/system/pve-nfs-rdma-sync.service",
         "lib/systemd/system/pve-nfs-rdma-shutdown@.service",
         "share/bash-completion/completions/pve-nfs-rdma-stanza",
         "share/zsh/vendor-completions/_pve-nfs-rdma", "lib/systemd/system/pve-nfs-rdma@.service")


@pytest.fixture
def packages():
    return {path.name.split("_")[0]: path for path in built_packages(SUITE).glob("*.deb")}


def test_lintian_finds_nothing(packages):
    assert len(packages) == 4
    execute(["lintian", "--fail-on", "error,warning", *packages.values()], timeout=600)


def test_the_package_has_its_release_its_files_and_what_a_node_lacks(packages):
    def field(name):
        return execute(["dpkg-deb", "--field", packages["pve-nfs-rdma"], name]).out.strip()

    version = run("pve-nfs-rdma", "--version").out.split()[1]
    assert field("Version") == version + {"bookworm": "+deb12", "trixie": "+deb13"}[SUITE]
    assert {"ibverbs-providers", "rdma-core", "nfs-common"} <= set(field("Depends").split(", "))
    contents = execute(["dpkg-deb", "--contents", packages["pve-nfs-rdma"]]).out
    assert [file for file in FILES if file not in contents] == []


def test_the_plugin_is_a_package_of_its_own_that_reloads_the_ha_daemons(packages, tmp_path):
    execute(["dpkg-deb", "--raw-extract", packages["pve-nfs-rdma-plugin"], tmp_path])
    plugin = (tmp_path / "usr/share/perl5/PVE/Storage/Custom/NfsRdmaPlugin.pm").read_text()
    contents = execute(["dpkg-deb", "--contents", packages["pve-nfs-rdma"]]).out
    assert "'/usr/libexec/pve-nfs-rdma/plugin'" in plugin
    assert "/usr/libexec/pve-nfs-rdma/plugin\n" in contents and "perl5" not in contents
    assert "\nactivate-noawait pve-api-updates\n" in (tmp_path / "DEBIAN/triggers").read_text()
    assert "--type dir" in (tmp_path / "DEBIAN/prerm").read_text()


def test_every_link_of_the_installed_manual_works(packages, tmp_path):
    execute(["dpkg-deb", "--extract", packages["pve-nfs-rdma"], tmp_path])
    manual = tmp_path / "usr/share/doc/pve-nfs-rdma"
    assert (manual / "README.md").exists() and broken_links(manual) == []


def test_make_install_from_a_clone_needs_nothing_of_the_checkout(tmp_path):
    clone, prefix, root = tmp_path / "clone", tmp_path / "usr", tmp_path / "root"
    execute(["git", "-c", "safe.directory=*", "clone", "--quiet", f"file://{TOP}", clone])
    execute(["make", "-C", clone, "-j2", "CFLAGS=-O0", f"PREFIX={prefix}", "install"], timeout=900,
            env={"PATH": os.defpath})
    spare = tmp_path / "spare"
    (spare / str(prefix)[1:] / "sbin").mkdir(parents=True)
    (spare / str(prefix)[1:] / "sbin/other").touch()
    for target in ("install", "uninstall"):
        execute(["make", "-C", clone, "CFLAGS=-O0", f"PREFIX={prefix}", f"DESTDIR={spare}", target],
                timeout=900, env={"PATH": f"{os.defpath}:/usr/sbin"})
    assert [path.name for path in spare.rglob("*")
            if not path.is_dir() or "pve-nfs-rdma" in path.name] == ["other"]

    execute(["rm", "-rf", clone])
    assert [file for file in FILES if not (prefix / file).exists()] == []

    (root / "etc/pve").mkdir(parents=True)
    execute([prefix / "sbin/pve-nfs-rdma", "add", "fast", "192.0.2.1:/export/vm", "--root", root])
    assert "dir: fast" in execute([prefix / "sbin/pve-nfs-rdma-stanza", "show", "fast",
                                   "--root", root]).out
    keeper = prefix / "libexec/pve-nfs-rdma/keeper"
    assert f"!{keeper}\n" in next(root.rglob("pve-nfs-rdma.conf")).read_text()
    assert f"ExecStart={keeper} " in (prefix / FILES[-1]).read_text()
    assert "usage: keeper" in execute([keeper], status=2).err
