"""The files of a cluster under a --root: its members, its definitions and the nodes' reports."""
import json

from support.root import Root

REVISION = 1700000000
OPTIONS = "proto=rdma,port=20049,vers=4.2,hard,nofail,_netdev"


def settings_of(name):
    return {"source": f"192.0.2.1:/export/{name}", "path": f"/mnt/pve/{name}", "options": "",
            "boot-wait": "300", "transport": "rdma", "port": "20049", "nfs-version": "4.2",
            "nconnect": "1"}


def definition_of(name):
    return {"format": 1, "revision": REVISION, "settings": settings_of(name), "nodes": {},
            "entry": {"type": "dir", **stanza_of(name)}}


def stanza_of(name):
    return {"path": f"/mnt/pve/{name}", "content": "images", "shared": "1",
            "is_mountpoint": f"/var/lib/pve-nfs-rdma/{name}"}


def report_of(names, **changed):
    """That of a node which has applied them all, unless `changed` says otherwise."""
    return {"format": 1, "version": "0.2.0", "running": True, "storages": {
        name: {"settings": settings_of(name), "state": "ok", "cause": "", "sync": "applied",
               "revision": REVISION, **changed} for name in names}}


class ClusterRoot(Root):
    """pve1, in a healthy cluster of `count` nodes that all have the storages `names`."""

    def __init__(self, path, count, names):
        super().__init__(path)
        nodes = {f"pve{number}": {"id": number, "online": 1, "ip": f"192.0.2.{10 + number}"}
                 for number in range(1, count + 1)}
        self.write("etc/pve/.members", json.dumps({
            "nodename": "pve1", "cluster": {"name": "lab", "quorate": 1}, "nodelist": nodes}))
        for name in names:
            self.append(self.fstab, f"192.0.2.1:/export/{name} /mnt/pve/{name} nfs {OPTIONS},"
                                    f"x-pve-nfs-rdma.id={name} 0 0\n")
            self.append(self.config, f"dir: {name}\n" + "".join(
                f"\t{key} {value}\n" for key, value in stanza_of(name).items()) + "\n")
            self.put_definition(name, definition_of(name))
        for node in nodes:
            self.put_report(node, report_of(names))

    def _put(self, name, content):
        self.write(name, content if isinstance(content, bytes) else json.dumps(content, indent=2))

    def put_definition(self, name, content):
        self._put(f"etc/pve/pve-nfs-rdma/{name}.json", content)

    def put_report(self, node, content):
        self._put(f"etc/pve/nodes/{node}/pve-nfs-rdma.json", content)
