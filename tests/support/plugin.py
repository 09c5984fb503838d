"""Our storage plugin, and the stand-in for the library of Proxmox VE that loads it."""
import json
import shlex
import shutil
import tempfile
from pathlib import Path

from support.programs import TOP, execute

STAND_IN = TOP / "tests/pve-storage"
RECORDED = TOP / "tests/recorded/plugin"
PERL = "usr/share/perl5"
PLUGIN = f"/{PERL}/PVE/Storage/Custom/NfsRdmaPlugin.pm"


def lay_out(folder, release="pve9", api=None, plugin=True):
    """The files of a node that has that release, or one like it with another API version."""
    shutil.copytree(STAND_IN / "usr", folder / "usr")
    parent = json.loads((RECORDED / release / "parent.json").read_text())
    if api:
        parent.update(apiver=str(api), apiage=api - 9)
    (folder / PERL / "PVE/parent.json").write_text(json.dumps(parent))
    if plugin:
        execute(["make", "-s", "-C", TOP, f"DESTDIR={folder}", "install-plugin"])
    return parent


def install(node, **more):
    """Returns once the node has told the cluster whether it has the plugin."""
    with tempfile.TemporaryDirectory() as folder:
        lay_out(Path(folder), **more)
        node.unpack(folder)
    wait_for_report(node, more.get("plugin", True))


def wait_for_report(node, has_plugin):
    node.run("systemctl reload-or-restart pve-nfs-rdma-sync")
    node.wait_until(f"""grep '"plugin": *{json.dumps(has_plugin)}' """
                    f"/etc/pve/nodes/{node.name}/pve-nfs-rdma.json", 60)


def pvesm(node, *arguments, status=0):
    """With status="fails", any failure is right: Perl exits with errno, or with SSH's 255."""
    command = shlex.join(["pvesm", *map(str, arguments)])
    return node.run(f"{command} || exit 1", 1) if status == "fails" else node.run(command, status)


def stanza(node, name="fast"):
    """Its type and its keys, or None."""
    for section in node.read("/etc/pve/storage.cfg").split("\n\n"):
        header, *lines = section.strip().splitlines() or [""]
        if header.endswith(f": {name}"):
            return {"type": header.split(":")[0],
                    **dict(line.strip().partition(" ")[::2] for line in lines)}
    return None
