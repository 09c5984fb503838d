"""One emulated guest: its QEMU process, and commands in it over SSH."""
import contextlib
import json
import os
import shlex
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

from support.programs import execute

HOSTS = {"nas": 1, "pve1": 11, "pve2": 12}  # the last part of each guest's addresses
FAULTS = {"everything": "", "rdma": "udp dport 4791", "jumbo": "meta length gt 1500"}
SSH_FAILED = 255
ACCEL = os.environ.get("LAB_ACCEL", "tcg")
# A snapshot fits only the machine on which it was taken.
MACHINE = (f"-machine q35 -accel {ACCEL} -m 1024 -nodefaults -display none -device virtio-rng-pci "
           "-device virtio-net-pci,netdev=ssh,addr=5,mac=52:54:00:00:00:{host:02x} "
           "-device virtio-net-pci,netdev=wire,addr=6,mac=52:54:00:00:01:{host:02x} "
           "-device virtio-9p-pci,fsdev=etc-pve,addr=7,mount_tag=etc-pve")


def wait_for(condition, seconds, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come within {seconds} s"
        time.sleep(0.25)
    return value


def together(*functions):
    """Calls them side by side, and returns their results. A guest can use only one core."""
    with ThreadPoolExecutor() as pool:
        return list(pool.map(lambda function: function(), functions))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Network:
    """The server's QEMU is a hub, with a pair of sockets to each node. No packet leaves it.

    They carry datagrams, because QEMU blocks on a stream that it has accepted once the node at the
    other end stops reading, as it does during a reboot.
    """

    def __init__(self):
        pairs = {node: socket.socketpair(type=socket.SOCK_DGRAM) for node in HOSTS if node != "nas"}
        self._ends = {node: [pair[0]] for node, pair in pairs.items()}
        self._ends["nas"] = [pair[1] for pair in pairs.values()]

    def plug(self, name):
        """QEMU's options for the guest's netdev "wire", and the descriptors that they name."""
        for end in self._ends[name]:
            with contextlib.suppress(BlockingIOError):
                while end.recv(1, socket.MSG_DONTWAIT):  # what came while it was off
                    pass
        fds = [end.fileno() for end in self._ends[name]]
        if name != "nas":
            return ["-netdev", f"dgram,id=wire,local.type=fd,local.str={fds[0]}"], fds
        words = ["-netdev", "hubport,id=wire,hubid=0"]
        for fd in fds:
            words += ["-netdev", f"dgram,id=fd{fd},local.type=fd,local.str={fd}",
                      "-netdev", f"hubport,id=port{fd},hubid=0,netdev=fd{fd}"]
        return words, fds


class Guest:
    def __init__(self, name, image, folder, network):
        self.name = name
        self.address = f"192.0.2.{HOSTS[name]}"
        self.image = image
        self.folder = folder
        self.disk = folder / f"{name}.qcow2"
        self.etc_pve = folder / "etc-pve"  # the same for all guests
        self.key = image / "key"
        self.port = None
        self._network = network
        self._qemu = None

    def _file(self, kind):
        return self.folder / f"{self.name}.{kind}"

    def power_on(self, snapshot=None):
        """Resumes a snapshot, or boots from the disk as it is."""
        host = HOSTS[self.name]
        self.port = free_port()
        self._file("qmp").unlink(missing_ok=True)
        self.etc_pve.mkdir(exist_ok=True)
        wire, fds = self._network.plug(self.name)
        options = (self.image / "kernel-options").read_text().strip()
        argv = [
            "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64",
            *MACHINE.format(host=host).split(),
            "-serial", f"file:{self._file('log')}",
            "-qmp", f"unix:{self._file('qmp')},server=on,wait=off",
            "-kernel", self.image / "vmlinuz", "-initrd", self.image / "initrd",
            "-append", f"{options} systemd.hostname={self.name} systemd.setenv=LAB_HOST={host}",
            "-drive", f"file={self.disk},if=virtio,cache=unsafe",
            "-fsdev", f"local,id=etc-pve,path={self.etc_pve},security_model=none",
            "-netdev", f"user,id=ssh,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self.port}-:22",
            *wire,
            *(["-loadvm", snapshot] if snapshot else []),
        ]
        with open(self._file("err"), "w") as errors:
            self._qemu = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stderr=errors,
                                          pass_fds=fds)
        wait_for(lambda: self._is_running() and self._file("qmp").exists(), 60,
                 f"QEMU for {self.name}")

    def _is_running(self):
        """True, or else it fails with QEMU's last words."""
        assert self._qemu.poll() is None, f"{self.name} has ended: {self._file('err').read_text()}"
        return True

    def power_off(self):
        """Pulls the plug: what the guest had not written to its disk is lost."""
        if not self._qemu:
            return
        self._hang_up()
        self._qemu.terminate()
        self._qemu.wait()
        self._qemu = None

    def wait_until_off(self, seconds):
        """For a guest that has been told to power off."""
        self._qemu.wait(seconds)
        self.power_off()

    def save(self, snapshot):
        self._hang_up()
        with socket.socket(socket.AF_UNIX) as connection:
            connection.connect(str(self._file("qmp")))
            stream = connection.makefile("rw")
            for request in ({"execute": "qmp_capabilities"},
                            {"execute": "human-monitor-command",
                             "arguments": {"command-line": f"savevm {snapshot}"}}):
                print(json.dumps(request), file=stream, flush=True)
                reply = next(r for r in map(json.loads, stream) if "return" in r or "error" in r)
                assert reply.get("return") in ({}, ""), reply

    def ssh(self, *options):
        """The argument vector that logs in as root."""
        settings = ["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null", "LogLevel=ERROR",
                    "BatchMode=yes", "ConnectTimeout=20", "ServerAliveInterval=15",
                    "ControlMaster=auto", "ControlPersist=600", f"ControlPath={self._file('ssh')}"]
        return ["ssh", "-F", "none", "-i", self.key, "-p", str(self.port),
                *(f"-o{setting}" for setting in settings), *options, "root@127.0.0.1"]

    def _hang_up(self):
        if self._file("ssh").exists():
            execute(self.ssh("-O", "exit"), status=None)
            self._file("ssh").unlink(missing_ok=True)

    def _try(self, script, timeout=180, **more):
        return execute([*self.ssh(), f"set -e; {script}"], None, timeout, **more)

    def run(self, script, status=0, timeout=180, **more):
        """Runs a shell script, which stops at its first failing command."""
        result = self._try(script, timeout, **more)
        assert result.status != SSH_FAILED, f"no answer from {self.name}: {result!r}"
        return result.expect(status)

    def succeeds(self, script):
        """The script's yes or no. Trouble (2), a missing program or a signal is neither."""
        result = self.run(script, status=None)
        assert result.status != 2 and result.status < 124, f"neither yes nor no: {result!r}"
        return result.status == 0

    def wait_until(self, script, seconds=60):
        """Polls inside the guest, which is cheaper than a login for each look."""
        loop = f"until {{ {script}; }} >/dev/null 2>&1; do sleep 0.5; done"
        result = self.run(f"timeout {seconds} bash -c {shlex.quote(loop)}", None, seconds + 60)
        assert result.status == 0, f"on {self.name}, not within {seconds} s: {script}"

    def wait_for_login(self, script="true"):
        wait_for(lambda: self._is_running() and self._try(script).status == 0, 420,
                 f"a login on {self.name}")

    def drop(self, fault, sender=None):
        """Drops incoming packets of a kind in FAULTS until heal(), from one guest or from all.

        Never drop them on output: that can break Soft-RoCE until its link is made again.
        """
        source = f"ip saddr {sender.address}" if sender else ""
        self.run("nft -f -", input=f"""table inet fault {{ chain in {{
            type filter hook input priority 0; iifname eth1 {FAULTS[fault]} {source} drop
        }}; }}\n""".encode())

    def heal(self):
        self.run("nft flush ruleset")

    def read(self, path):
        return self.run(f"cat {shlex.quote(path)}").out

    def last_log(self):
        """The end of its journal, or why there is none. This never fails."""
        if not self._qemu:
            return "It is off."
        try:
            result = self._try("journalctl -q -n 120 -o short-precise", timeout=30)
        except subprocess.TimeoutExpired:
            return "It does not answer."
        return result.out + result.err

    def write(self, path, text, mode="644"):
        self.run(f"install -D -m {mode} /dev/stdin {shlex.quote(path)}", input=text.encode())

    def reboot(self):
        """Returns as soon as the new system takes logins, which is before its boot is over."""
        boot_id = "/proc/sys/kernel/random/boot_id"
        before = self.read(boot_id).strip()
        self._try("systemctl reboot")
        self._hang_up()
        time.sleep(5)  # Logins would only slow the shutdown.
        self.wait_for_login(f"! grep -q {before} {boot_id}")
