"""The package's life on a cluster: from Ansible's first look to its removal."""
import concurrent.futures

import pytest

from support.lab import SUITE
from support.packages import built_packages
from support.playbooks import Controller

FAST = {"id": "fast", "source": "192.0.2.1:/export/vm", "nconnect": 2}
KEEPER_PID = "systemctl show --value --property MainPID pve-nfs-rdma@fast"
GUARD = "/var/lib/pve-nfs-rdma/fast"
WRITER = ("while date | dd of=/mnt/pve/fast/written conv=fsync status=none; do sleep 1; done; "
          "touch /run/writer-failed")


@pytest.fixture(scope="session")
def package():
    """Asked for first, so that the guests do not wait for the build."""
    return next(built_packages(SUITE).glob("pve-nfs-rdma_*.deb"))


def provision(controller, nodes, package, storage, *flags, tasks=()):
    hosts = {node.name: {
        "ansible_host": "127.0.0.1", "ansible_port": node.port, "ansible_user": "root",
        "ansible_ssh_private_key_file": str(node.key),
        "ansible_ssh_common_args": "-F none -o StrictHostKeyChecking=no "
                                   "-o UserKnownHostsFile=/dev/null"} for node in nodes}
    variables = {"pve_nfs_rdma_packages": str(package.parents[1]),
                 "pve_nfs_rdma_storages": [storage]}
    return controller.play(hosts, {"roles": ["pve_nfs_rdma.cluster.node"], "vars": variables,
                                   "tasks": list(tasks)}, *flags).changed


def check_provisioning(controller, nodes, package):
    predicted = provision(controller, nodes, package, FAST, "--check")
    assert not any(node.succeeds("command -v pve-nfs-rdma || test -e /mnt/pve") for node in nodes)
    assert all(predicted.values())
    assert all(provision(controller, nodes, package, FAST).values())

    # One more run serves for check mode, a real second pass and the other modules.
    assert provision(controller, nodes, package, FAST, "--check", tasks=[
        {"pve_nfs_rdma.cluster.storage": FAST, "check_mode": False},
        {"pve_nfs_rdma.cluster.status_info": {"ids": ["fast"], "timeout": 30}, "register": "found",
         "failed_when": "not found.ok or found.storages[0].transport != 'rdma'"},
        {"pve_nfs_rdma.cluster.scan_info": {"servers": ["192.0.2.1"], "rdma_only": True,
                                            "port": 20049, "timeout": 30}, "register": "found",
         "failed_when": "'/export/vm' not in found.servers[0].exports | map(attribute='path')"},
    ]) == {"pve1": 0, "pve2": 0}
    assert all(set(node.connections("/mnt/pve/fast")) == {"rdma"} for node in nodes)
    assert nodes[0].read("/etc/pve/storage.cfg").count("dir: fast\n") == 1


def check_concurrent_stanzas(nodes):
    def write_ten(node):
        node.run(f"seq 10 | xargs -P10 -I@ pve-nfs-rdma-stanza set {node.name}-@ path=/mnt/@")

    with concurrent.futures.ThreadPoolExecutor() as pool:
        list(pool.map(write_ten, nodes))
    listed = nodes[0].run("pve-nfs-rdma-stanza list --json").json["storages"]
    assert sorted(storage["id"] for storage in listed) == sorted(
        ["local", "fast", *(f"{node.name}-{number}" for node in nodes for number in range(1, 11))])


def check_upgrade_and_removal(nas, node, package):
    """Installing the same version again runs every step of an upgrade."""
    install = f"dpkg -i /var/cache/apt/archives/{package.name}"
    mount = "grep ' /mnt/pve/fast ' /proc/self/mountinfo"
    mounted, keeper = node.run(mount).out, node.run(KEEPER_PID).out.strip()
    node.start_guest(100, "fast:100/disk.raw", WRITER)
    node.pnr("shim", "enable")

    nas.drop("everything")
    assert "share hangs" in node.run(install, timeout=90).err
    node.wait_until(f"pid=$({KEEPER_PID}); [ $pid != 0 ] && [ $pid != {keeper} ]")
    node.wait_until(f"! test -L {GUARD}")
    assert node.succeeds("test -L /usr/local/sbin/pvesm")
    assert "stay mounted" in node.run("dpkg --purge pve-nfs-rdma", timeout=90).err
    assert node.succeeds(f"test -L {GUARD} && ! test -L /usr/local/sbin/pvesm && "
                         "! systemctl is-active pve-nfs-rdma@fast")
    nas.heal()

    nas.run("rm -f /export/vm/written")
    node.run(install)
    node.wait_until("systemctl is-active pve-nfs-rdma@fast")
    nas.wait_until("test -s /export/vm/written", 120)
    assert node.run(mount).out == mounted and not node.succeeds("test -e /run/writer-failed")
    node.stop_guest(100)
    node.run("rm /etc/pve/nodes/*/qemu-server/100.conf")


def test_the_life_of_the_package(package, bare_cluster, tmp_path):
    nodes = (bare_cluster.pve1, bare_cluster.pve2)
    controller = Controller(tmp_path)
    check_provisioning(controller, nodes, package)
    check_concurrent_stanzas(nodes)
    check_upgrade_and_removal(bare_cluster.nas, nodes[0], package)

    absent = {"id": "fast", "state": "absent"}
    assert any(provision(controller, nodes, package, absent, "--diff", tasks=[
        {"raw": """sed -i 's/"nodelist": {/&"pve3": {"online": 0},/' /run/pve-members""",
         "changed_when": False},
        {"pve_nfs_rdma.cluster.storage": absent, "register": "found",
         "failed_when": "found.changed or 'pve3: ' not in found.msg"}]).values())
    for node in nodes:
        assert not node.succeeds("grep fast /etc/fstab /proc/mounts /etc/pve/storage.cfg")
    bare_cluster.nas.run("test -e /export/vm/written")
