"""One emulated guest: its QEMU process, and commands in it over SSH."""
import json
import shlex
import socket
import subprocess
import time

from support.programs import execute

HOSTS = {"nas": 1, "pve1": 11, "pve2": 12}  # the last part of each guest's addresses


def wait_for(condition, seconds, what="the condition"):
    """Returns the first true value of condition()."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come within {seconds} s"
        time.sleep(0.25)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Guest:
    def __init__(self, name, image, folder):
        self.name = name
        self.address = f"192.0.2.{HOSTS[name]}"
        self.image = image
        self.folder = folder
        self.disk = folder / f"{name}.qcow2"
        self.key = image / "key"
        self.port = None
        self._qemu = None

    def _file(self, kind):
        return self.folder / f"{self.name}.{kind}"

    def _wire(self):
        """The server's QEMU is the hub into which the nodes plug. No packet leaves it."""
        def plug(node, name, server):
            return ["-netdev", f"stream,id={name},server={server},addr.type=unix,"
                               f"addr.path={self.folder}/{node}.wire"]

        if self.name != "nas":
            return plug(self.name, "wire", "off")
        words = ["-netdev", "hubport,id=wire,hubid=0"]
        for node in ("pve1", "pve2"):
            words += plug(node, node, "on")
            words += ["-netdev", f"hubport,id=to-{node},hubid=0,netdev={node}"]
        return words

    def power_on(self, snapshot=None):
        """Resumes a snapshot, or boots from the disk as it is."""
        host = HOSTS[self.name]
        self.port = free_port()
        self._file("qmp").unlink(missing_ok=True)
        self._qemu = subprocess.Popen([
            "setpriv", "--pdeathsig", "KILL", "qemu-system-x86_64", "-machine", "q35",
            "-accel", "tcg", "-m", "1024", "-nodefaults", "-display", "none",
            "-serial", f"file:{self._file('log')}",
            "-qmp", f"unix:{self._file('qmp')},server=on,wait=off",
            "-kernel", self.image / "vmlinuz", "-initrd", self.image / "initrd",
            "-append", "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 mitigations=off "
                       f"cryptomgr.notests systemd.hostname={self.name} "
                       f"systemd.setenv=LAB_HOST={host}",
            "-drive", f"file={self.disk},if=virtio,cache=unsafe", "-device", "virtio-rng-pci",
            "-netdev", f"user,id=ssh,restrict=on,ipv6=off,hostfwd=tcp:127.0.0.1:{self.port}-:22",
            "-device", f"virtio-net-pci,netdev=ssh,addr=5,mac=52:54:00:00:00:{host:02x}",
            *self._wire(),
            "-device", f"virtio-net-pci,netdev=wire,addr=6,mac=52:54:00:00:01:{host:02x}",
            *(["-loadvm", snapshot] if snapshot else []),
        ], stdin=subprocess.DEVNULL)
        wait_for(self._file("qmp").exists, 30, f"QEMU for {self.name}")
        if self.name == "nas":
            wait_for((self.folder / "pve2.wire").exists, 30, "the hub")

    def power_off(self):
        """Pulls the plug: what the guest had not written to its disk is lost."""
        if not self._qemu:
            return
        self._hang_up()
        self._qemu.terminate()
        self._qemu.wait()
        self._qemu = None
        if self.name == "nas":
            for wire in self.folder.glob("*.wire"):
                wire.unlink()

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

    def run(self, script, status=0, timeout=180, **more):
        """Runs a shell script, which stops at its first failing command."""
        return execute([*self.ssh(), f"set -e; {script}"], status, timeout, **more)

    def succeeds(self, script):
        return self.run(script, status=None).status == 0

    def wait_until(self, script, seconds=60):
        """Polls inside the guest, which is cheaper than a login for each look."""
        loop = f"until {{ {script}; }} >/dev/null 2>&1; do sleep 0.5; done"
        result = self.run(f"timeout {seconds} bash -c {shlex.quote(loop)}", None, seconds + 60)
        assert result.status == 0, f"on {self.name}, not within {seconds} s: {script}"

    def wait_for_login(self, script="true"):
        wait_for(lambda: self.succeeds(script), 420, f"a login on {self.name}")

    def read(self, path):
        return self.run(f"cat {shlex.quote(path)}").out

    def write(self, path, text, mode="644"):
        self.run(f"install -D -m {mode} /dev/stdin {shlex.quote(path)}", input=text.encode())

    def reboot(self):
        """Returns as soon as the new system takes logins, which is before its boot is over."""
        boot_id = "/proc/sys/kernel/random/boot_id"
        before = self.read(boot_id).strip()
        self.run("systemctl reboot", status=None)
        self._hang_up()
        time.sleep(15)  # Logins would only slow the shutdown.
        self.wait_for_login(f"! grep -q {before} {boot_id}")
