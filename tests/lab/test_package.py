"""The package's life: on a cluster under Ansible, and upgrades from 0.2.0 with guests writing."""
import concurrent.futures
import functools
import time

import pytest

from support.lab import SUITE, archive
from support.packages import built_packages, released_package
from support.playbooks import Controller
from support.qemu import together
from support.repository import make_repository

FAST = {"id": "fast", "source": "192.0.2.1:/export/vm", "nconnect": 2}
KEEPER_PID = "systemctl show --value --property MainPID pve-nfs-rdma@fast"
GUARD = "/var/lib/pve-nfs-rdma/fast"
GENERATOR = "/run/systemd/system-generators/systemd-fstab-generator"
REPORT = "/etc/pve/local/pve-nfs-rdma.json"
# Other people's lines. Short-lived attributes make a share block soon after its server has gone.
# The line beneath a share stays unmounted: see the limit in docs/boot-and-outages.md.
OTHER_LINES = """\
192.0.2.1:/export/vm/theirs /mnt/theirs nfs vers=3,timeo=50,actimeo=1 0 0
192.0.2.1:/export/vm/auto /mnt/auto nfs vers=3,timeo=50,actimeo=1,x-systemd.automount 0 0
tmpfs /mnt/theirs/beneath tmpfs _netdev,nofail 0 0
/mnt/theirs/source /mnt/bound none bind,_netdev,nofail 0 0
tmpfs /mnt/last tmpfs defaults 0 0
"""
SHARES = "/mnt/pve/fast /mnt/pve/paused /mnt/theirs /mnt/auto /mnt/bound"


@pytest.fixture(scope="session")
def package():
    """Asked for first, so that the guests do not wait for the build."""
    return next(built_packages(SUITE).glob("pve-nfs-rdma_*.deb"))


@pytest.fixture(scope="session")
def last_release():
    return released_package("0.2.0", SUITE)


def provision(controller, nodes, package, storage, *flags, tasks=()):
    hosts = {node.name: {
        "ansible_host": "127.0.0.1", "ansible_port": node.port, "ansible_user": "root",
        "ansible_ssh_private_key_file": str(node.key),
        "ansible_ssh_common_args": "-F none -o StrictHostKeyChecking=no "
                                   "-o UserKnownHostsFile=/dev/null"} for node in nodes}
    hosts["pve1"]["pve_nfs_rdma_packages"] = str(package.parents[1])
    hosts["pve2"] |= {"pve_nfs_rdma_repository": "file:/srv/apt", "pve_nfs_rdma_repository_key":
                      str(controller.folder / "apt/pve-nfs-rdma.asc")}
    variables = {"pve_nfs_rdma_storages": [storage]}
    return controller.play(hosts, {"roles": ["pve_nfs_rdma.cluster.node"], "vars": variables,
                                   "tasks": list(tasks)}, *flags).changed


def check_provisioning(controller, nodes, package):
    predicted = provision(controller, nodes, package, FAST, "--check")
    for node in nodes:
        node.run("command -v pve-nfs-rdma || test -e /mnt/pve", status=1)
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


def test_the_life_of_the_package(package, bare_cluster, tmp_path):
    nodes = (bare_cluster.pve1, bare_cluster.pve2)
    controller = Controller(tmp_path)
    nodes[1].run("mkdir /srv/apt; tar -C /srv/apt -x",
                 input=archive(make_repository(tmp_path / "apt")))
    # A resumed guest has the time of its snapshot, and APT refuses a signature from the future.
    nodes[1].run(f"date --set @{time.time():.0f}")
    check_provisioning(controller, nodes, package)
    assert "file:/srv/apt" in nodes[1].run("apt-cache policy pve-nfs-rdma").out
    check_concurrent_stanzas(nodes)
    nodes[0].run("touch /mnt/pve/fast/written")

    absent = {"id": "fast", "state": "absent"}
    assert any(provision(controller, nodes, package, absent, "--diff", tasks=[
        {"raw": """sed -i 's/"nodelist": {/&"pve3": {"online": 0},/' /etc/pve/local/.members""",
         "changed_when": False},
        {"pve_nfs_rdma.cluster.storage": absent, "register": "found",
         "failed_when": "found.changed or 'pve3: ' not in found.msg"}]).values())
    for node in nodes:
        node.run("grep fast /etc/fstab /proc/mounts /etc/pve/storage.cfg", status=1)
    bare_cluster.nas.run("test -e /export/vm/written")


def install(node, package):
    node.run("cat >/run/package.deb; dpkg -i /run/package.deb", input=package.read_bytes())


def users_files(node):
    """Each file that an administrator keeps, with its inode and the time of its last change."""
    return node.run("find /etc/fstab /etc/pve /etc/systemd/system -not -type d "
                    "-not -name 'pve-nfs-rdma.json*' -not -path '/etc/pve/pve-nfs-rdma/*' "
                    "-printf '%p %i %C@\\n' | sort").out


def units_and_mounts(node):
    """What systemd has made of fstab, and the mounts with their IDs."""
    return node.run("grep -rl '^SourcePath=/etc/fstab' /run/systemd/generator | sort; "
                    "systemctl show --property Id,SourcePath,ActiveState 'mnt-*' | sort; "
                    "grep ' /mnt/' /proc/self/mountinfo").out


def undisturbed(node):
    """What a remount, an inactive moment or an edit would change."""
    return (users_files(node), node.run("grep ' /mnt/pve/' /proc/self/mountinfo").out,
            node.run("stat -c '%n %i %z' /var/lib/pve-nfs-rdma/{fast,plain}").out)


def test_guests_write_on_while_a_cluster_is_upgraded_node_by_node(package, last_release,
                                                                  bare_cluster):
    nas, nodes = bare_cluster.nas, bare_cluster.nodes
    nas.run("cd /export/vm; mkdir -p plain fast/pve1 fast/pve2")
    together(*(functools.partial(install, node, last_release) for node in nodes))
    nodes[0].pnr("add", "fast", "192.0.2.1:/export/vm/fast", "--all-nodes")
    for vmid, node in enumerate(nodes, 100):
        node.pnr("add", "plain", "192.0.2.1:/export/vm/plain")  # There, this made no definition.
        node.start_writer(vmid, "fast", f"/mnt/pve/fast/{node.name}")
    before = [undisturbed(node) for node in nodes]

    for node in nodes:
        keeper = node.run(KEEPER_PID).out.strip()
        install(node, package)
        node.wait_until(f"pid=$({KEEPER_PID}); [ $pid != 0 ] && [ $pid != {keeper} ] && "
                        """grep '"name": *"[0-9a-f]' /var/lib/pve-nfs-rdma/.fast.generation && """
                        "test -e /etc/pve/pve-nfs-rdma/plain.json && pve-nfs-rdma list --check",
                        180)
        for each in nodes:
            each.wait_for_writer()
        assert [undisturbed(each) for each in nodes] == before

    listed = nodes[0].pnr("list", "--json").json
    assert "0.2.0" not in [row["version"] for row in listed["nodes"]]
    assert [storage["definition"] for storage in listed["storages"]] == ["active"] * 2
    for vmid, node in enumerate(nodes, 100):
        node.finish_writer(vmid, nas, f"/export/vm/fast/{node.name}")


def begin_outage_on_the_last_release(nas, node, last_release):
    """Returns units_and_mounts(), as they were while all was well."""
    nas.run("cd /export/vm; mkdir -p fast paused other auto theirs/beneath theirs/source")
    install(node, last_release)
    node.run("cat >>/etc/fstab", input=OTHER_LINES.encode())
    for name in ("fast", "paused"):
        node.pnr("add", name, f"192.0.2.1:/export/vm/{name}", "--options", "actimeo=3")
    node.run("systemctl stop pve-nfs-rdma@paused; pve-nfs-rdma shim enable; "
             "systemctl start mnt-auto.automount mnt-bound.mount mnt-last.mount; "
             "ls /mnt/auto")
    node.start_writer(100, "fast", "/mnt/pve/fast")
    before = units_and_mounts(node)
    assert "/mnt-last.mount\n" in before and "/mnt-auto.automount\n" in before

    nas.drop("everything", node)  # The server's IPv6 address still answers.
    node.wait_until(f"! test -L {GUARD}")
    node.wait_until(f"test $(for share in {SHARES}; do "
                    "{ timeout -s KILL 2 stat $share >/dev/null || echo hung; } & "
                    f"done | wc -l) = {len(SHARES.split())}")
    return before


def check_upgrade(node, package):
    keeper = node.run(KEEPER_PID).out.strip()
    # The package must bring its protection before it reloads systemd, as at a first install.
    node.run(f"rm {GENERATOR}")
    before = users_files(node)
    install(node, package)
    node.wait_until(f"pid=$({KEEPER_PID}); [ $pid != 0 ] && [ $pid != {keeper} ] && "
                    "systemctl show --property StatusText pve-nfs-rdma@fast | grep 'is hung'")
    assert node.run("systemctl is-active pve-nfs-rdma@paused", status=3).out == "inactive\n"
    node.run("test -L /usr/local/sbin/pvesm")
    assert node.status("fast")["state"] == "hung"
    node.wait_until(f"systemctl is-active pve-nfs-rdma-sync && grep hung {REPORT}")
    node.run("systemctl is-active pve-nfs-rdma-guard@fast")
    assert users_files(node) == before


def check_another_storage_comes_and_goes(node):
    # As after `make install`, which leaves the link to the first add.
    node.run(f"rm {GENERATOR}")
    node.pnr("add", "other", "[2001:db8::1]:/export/vm/other")
    assert node.connections("/mnt/pve/other") == ["rdma"]
    node.pnr("remove", "other")


def check_purge(node):
    # A link that enables the timer must go with the package.
    kept = [line for line in users_files(node).splitlines() if "metrics.timer " not in line]
    node.run("systemctl start --no-block pve-nfs-rdma-metrics")  # It waits for the hung shares.
    assert "stay mounted" in node.run("dpkg --purge pve-nfs-rdma").err
    node.run(f"test -L {GUARD}; test ! -L /usr/local/sbin/pvesm")
    assert node.run("systemctl list-units --no-legend 'pve-nfs-rdma*.service'").out == ""
    node.run(f"test -e {REPORT} || pgrep -f '^/usr/libexec/pve-nfs-rdma/(sync|keeper)'", status=1)
    assert users_files(node).splitlines() == kept
    assert node.run("find /run/systemd /usr/lib/tmpfiles.d /usr/libexec -path '*/system-generators'"
                    " -o -path '/usr/*pve-nfs-rdma*'").out == ""


def test_systemd_and_a_guest_survive_an_upgrade_in_an_outage(package, last_release, stopped_lab):
    nas, node = stopped_lab.nas, stopped_lab.pve1
    stopped_lab.start([node], product=False)
    before = begin_outage_on_the_last_release(nas, node, last_release)

    check_upgrade(node, package)
    assert units_and_mounts(node) == before
    check_another_storage_comes_and_goes(node)
    assert units_and_mounts(node) == before
    # The lab masks most generators for speed, but none of a real node's may block either.
    node.run("mv /etc/systemd/system-generators /run/masks")
    for verb in ("daemon-reload", "daemon-reexec"):
        node.run(f"timeout 80 systemctl {verb}")  # A stalled generator is killed after 90 s.
        assert units_and_mounts(node) == before
    node.run("mv /run/masks /etc/systemd/system-generators")
    check_purge(node)
    assert units_and_mounts(node) == before

    nas.heal()
    node.wait_for_writer(180)
    # A link can outlive the program, as after a downgrade. systemd then runs its own generator.
    node.run(f"mkdir $(dirname {GENERATOR}); ln -s /usr/libexec/pve-nfs-rdma/generator {GENERATOR}"
             f"; timeout 120 stat {SHARES}; systemctl daemon-reload")
    assert units_and_mounts(node) == before
    install(node, package)
    node.wait_until("systemctl is-active pve-nfs-rdma@fast && "
                    "systemctl is-active pve-nfs-rdma@paused && "
                    "systemctl is-active pve-nfs-rdma-sync")
    node.wait_for_writer()
    node.finish_writer(100, nas, "/export/vm/fast")
    assert units_and_mounts(node) == before
