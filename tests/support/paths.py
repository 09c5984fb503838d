"""A second path between the lab's guests, cuts in either, and guests that would notice."""
from support.lab import STAND_INS
from support.qemu import HOSTS

A, B = "192.0.2.1", "198.51.100.1"
FENCED = "ip rule | grep 'from 0.0.0.0 .* proto 249'"
FULL_LOAD = ("fio --name=load --size=8M --fallocate=none --rw=randwrite --bs=16k --direct=1 "
             "--ioengine=libaio --iodepth=16 --time_based --runtime=1h")

# Soft-RoCE refuses VLANs, and the first adapter has no GID for a tunnel.
SECOND_PATH = """#!/bin/sh -e
sysctl -q net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.arp_announce=2
ip address add 203.0.113.{own}/24 dev eth1
ip link add eth2 address 52:54:00:00:02:{host:02x} type gretap local 203.0.113.{own} \\
    remote 203.0.113.{peer}
ip link set eth2 mtu 8900 up
ip address add 198.51.100.{host}/24 dev eth2
rdma link add rxe1 type rxe netdev eth2
"""
UNIT = """[Unit]
After=adapter.service
Before=nfs-server.service
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/usr/local/bin/second-path
"""
# Two tunnels, each with its own outer addresses, so that either can be cut.
LEGS = """
ip link add both type {kind}
for link in 1 2; do
    ip address add 203.0.113.$((link * 100 + {own}))/24 dev eth1
    ip link add leg$link type gretap local 203.0.113.$((link * 100 + {own})) \\
        remote 203.0.113.$((link * 100 + {peer}))
    ip link set leg$link mtu 8900 master both
    ip link set leg$link up
done
ip link set both mtu 8900 up
ip address add 198.51.100.{own}/24 dev both
rdma link add rxe1 type rxe netdev both
"""
# A silent cut leaves the carrier up, so the bond must ask by ARP, as often as the keeper calls.
BOND = f"bond mode active-backup arp_interval 250 arp_validate active arp_ip_target {B}"
ACTIVE_LEG = "/sys/class/net/both/bonding/active_slave"
LEG_ENDS = {1: "203.0.113.101", 2: "203.0.113.201"}  # on the server


def add_second_path(guest, peer, posing_as=None):
    """Gives the guest eth2 and rxe1, which lead to the peer, now and after a reboot."""
    script = SECOND_PATH.format(own=HOSTS[guest.name], peer=HOSTS[peer.name],
                                host=HOSTS[(posing_as or guest).name])
    guest.write("/usr/local/bin/second-path", script, mode="755")
    guest.run("cd /etc/systemd/system; cat >second-path.service; second-path; "
              "ln -s ../second-path.service multi-user.target.wants", input=UNIT.encode())


def join_twice(nas, node):
    add_second_path(nas, node)
    add_second_path(node, nas)


def join_by_bond(nas, node):
    """The node has a bond that leads to B. A bridge on the server stands for two switches."""
    for guest, peer, kind in ((nas, node, "bridge"), (node, nas, BOND)):
        guest.run("sysctl -q net.ipv4.conf.all.arp_ignore=1"
                  + LEGS.format(kind=kind, own=HOSTS[guest.name], peer=HOSTS[peer.name]))
    node.wait_until(f"grep leg {ACTIVE_LEG}")


def cut(nas, *addresses, only_rdma=False):
    """Silences just these addresses of the server. ARP stays alive, which is the worst case."""
    match = "udp dport 4791" if only_rdma else ""
    rules = "".join(f"ip daddr {address} {match} drop; " for address in addresses)
    nas.run(f"nft 'flush ruleset; table ip fault {{ chain in {{ "
            f"type filter hook input priority 0; {rules}}}; }}'")


def await_states(node, storage, wanted, seconds=60):
    """Waits until the keeper gives each address in `wanted` its state, and no move is under way."""
    tests = [f"""grep -A2 '"address": "{address}"' $file | grep '"state": "{state}"'"""
             for address, state in wanted.items()]
    node.wait_until(f"file=/run/pve-nfs-rdma/{storage}.failover; " + " && ".join(tests), seconds)


def await_takeover(node, storage, answer):
    """Waits until the keeper has found the path dead, and status gives that answer."""
    node.wait_until(f"""grep '"state": "hung"' /run/pve-nfs-rdma/{storage}.keeper""", 20)
    node.wait_until(f"pve-nfs-rdma status {storage} --json --timeout 1 | "
                    f"""grep '"takeover": "{answer}"'""", 30)


def move_guest(node, vmid, target):
    """As an offline migration does it."""
    node.run(f"file=$(echo /etc/pve/nodes/*/*/{vmid}.conf); kind=$(basename $(dirname $file)); "
             f"mkdir -p /etc/pve/nodes/{target}/$kind; mv $file /etc/pve/nodes/{target}/$kind")


def destinations(node):
    """Where the kernel's RDMA connections point. The main one is first, while it is connected."""
    return node.run("cd /sys/kernel/sunrpc/xprt-switches; for folder in */xprt-*-rdma; do "
                    "grep -qs main_xprt=1 $folder/xprt_info && rank=0 || rank=1; "
                    "echo $rank $(cat $folder/dstaddr); done | sort | cut -c 3-").out.split()


class Disks:
    """Writers on storages whose exports are /export/ID, or /export/vm for "fast".

    Like Proxmox VE's VMs they take no locks, unless told to, as programs in containers do.
    """

    def __init__(self, node, nas, locks=False, **counts):
        self._node, self._nas, self._locks = node, nas, locks
        self._disks = {f"{storage}-{number}.raw": storage
                       for storage, count in counts.items() for number in range(count)}
        paths = " ".join(f"/mnt/pve/{storage}/{name}" for name, storage in self._disks.items())
        node.run("rm -rf /run/disks; mkdir /run/disks; touch /run/disks/pauses")
        node.start_guest(100, f"{next(iter(counts))}:100/disk.raw",
                         f"exec checked-disks.py {'write-locked' if locks else 'write'} {paths}")
        self.await_progress()

    def on_server(self, name):
        return f"/export/{self._disks[name].replace('fast', 'vm')}/{name}"

    def await_progress(self, seconds=60):
        """Returns once each has got another block through."""
        written = " -a ".join(f"-e {name}" for name in self._disks)
        self._node.run("rm -f /run/disks/*.raw")
        self._node.wait_until(f"cd /run/disks; test -e errors -o {written}", seconds)
        self.assert_no_errors()

    def assert_no_errors(self):
        assert not self._node.run("cat /run/disks/errors 2>/dev/null || true").out

    def longest_pause(self):
        """In seconds, since the last call. Pauses below a quarter of one count as none."""
        lines = self._node.run("cat /run/disks/pauses; : >/run/disks/pauses").out.splitlines()
        return max((float(line.split()[1]) for line in lines), default=0)

    def read_elsewhere(self, seconds=8):
        """Reads each disk on the server, which recalls any delegation, and goes on.

        Away from the mounted address, a recall takes a lease, which is 10 s in the lab.
        """
        paths = " ".join(map(self.on_server, self._disks))
        self._nas.run(f"timeout {seconds} head -c 4096 {paths} >/dev/null")
        locks = self._nas.run(f"for file in {paths}; do grep -c :$(stat -c %i $file).100.100 "
                              "/proc/locks || true; done").out.split()
        assert locks == [str(int(self._locks))] * len(self._disks)
        self.await_progress()

    def finish(self):
        """Asserts that none saw an error, and that the server has each of their bytes."""
        self._node.stop_guest(100)
        self.assert_no_errors()
        counts = self._node.run(f"cd /run/disks; rm finished; cat {' '.join(self._disks)}")
        words = [f"{self.on_server(name)} {count}"
                 for name, count in zip(self._disks, counts.out.split())]
        self._nas.run(f"python3 - verify {' '.join(words)}",
                      input=(STAND_INS / "usr/local/bin/checked-disks.py").read_bytes())


class QemuDisk:
    """A VM that writes to a qcow2 disk on the storage "fast", through QEMU's own block layer."""

    def __init__(self, node, nas, vmid):
        self._node, self._nas, self._vmid = node, nas, vmid
        name = f"{vmid}/vm-{vmid}-disk-0.qcow2"
        self._on_server = f"/export/vm/images/{name}"
        node.run(f"mkdir -p /mnt/pve/fast/images/{vmid}")
        node.start_guest(vmid, f"fast:{name}",
                         f"exec checked-qemu.py write /mnt/pve/fast/images/{name}")
        self.await_progress()

    def await_progress(self, seconds=60):
        self._node.run("rm -f /run/qemu-written")
        self._node.wait_until("test -s /run/qemu-written", seconds)

    def written(self):
        return int(self._node.read("/run/qemu-written"))

    def _verify(self, count):
        self._nas.run(f"python3 - verify {self._on_server} {count}",
                      input=(STAND_INS / "usr/local/bin/checked-qemu.py").read_bytes())

    def run_on_server(self):
        """Stands for the VM on another node, which takes the next clusters for other blocks."""
        self._nas.run(f"qemu-img check -q -r leaks {self._on_server}; "
                      f"qemu-io -c 'write -P 7 512M 256k' {self._on_server}")

    def verify_on_server(self, count=None):
        """Asserts that the image is sound, with the blocks of both nodes. One that is off cannot
        be asked for its `count`.
        """
        self._verify(count or self.written())
        self._nas.run(f"qemu-io -r -c 'read -P 7 512M 256k' {self._on_server}")

    def finish(self):
        """Asserts that it saw no error, and that the image is sound and has each of its blocks."""
        self._node.stop_guest(self._vmid)
        self._node.run("rm /run/qemu-written.cleanly")
        self._verify(self.written())
