"""The fast tier as tests see it: nodes in namespaces, and a server. See tests/fast/README.md."""
import contextlib
import functools
import json
import os
import select
import shlex
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from support.fast_calls import Listener, answer_program, read_to_end
from support.fast_nas import ADDRESSES, Nas, mount_table
from support.fast_pve import EtcPve, Pvesm, Sshd, ssh
from support.fast_root import make_files
from support.image import locked
from support.lab import archive
from support.network import private_network
from support.packages import RELEASES, export_commit
from support.programs import BUILD, TOP, Result, execute

# Where the lab's own mount namespace has its files, which so vanish with it.
SCRATCH = Path("/dev/shm")
CGROUP_PREFIX = "pve-nfs-rdma-test."
DIES_WITH_US = ["setpriv", "--pdeathsig", "KILL"]
# A node shares this machine's kernel, and must not change it.
CONFINED = ["setpriv", "--bounding-set=-sys_module,-sys_time,-sys_boot,-sys_rawio,-syslog,"
                       "-audit_control,-mac_admin,-wake_alarm"]
ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", "HOME": "/root",
               "LANG": "C.UTF-8"}


def wait_for(condition, seconds=30, what="the condition"):
    """Returns the first true value of condition()."""
    deadline, pause = time.monotonic() + seconds, 0.01
    while not (value := condition()):
        assert time.monotonic() < deadline, f"{what} did not come within {seconds} s"
        time.sleep(pause := min(1.3 * pause, 0.25))
    return value


def child_of(pid):
    return int(wait_for(Path(f"/proc/{pid}/task/{pid}/children").read_text, what="a child"))


@functools.cache
def own_cgroup():
    top = execute(["findmnt", "--types=cgroup2", "--first-only", "-no", "TARGET"]).out.strip()
    return Path(top + Path("/proc/self/cgroup").read_text().split("0::")[1].strip())


def remove_cgroup(cgroup):
    for directory, _, _ in os.walk(cgroup, topdown=False):
        os.rmdir(directory)


class Job:
    """A command that runs on a node while the test goes on."""

    def __init__(self, argv):
        self._process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                                         stderr=subprocess.PIPE, env=ENVIRONMENT)

    def is_running(self):
        return self._process.poll() is None

    def signal(self, number):
        """Signals its process group, as a terminal does for Ctrl-C."""
        os.killpg(child_of(self._process.pid), number)

    def wait(self, status=0, timeout=60):
        """Its Result. The status of one that a signal has ended is negative."""
        streams = self._process.communicate(timeout=timeout)
        return Result(subprocess.CompletedProcess(self._process.args, self._process.returncode,
                                                  *streams)).expect(status)


class Node:
    def __init__(self, lab, number):
        self.lab, self.name, self.address = lab, f"pve{number}", f"192.0.2.{10 + number}"
        self.folder = lab.folder / self.name
        self.cgroup = own_cgroup() / f"{CGROUP_PREFIX}{lab.holder}.{self.name}"
        self.pid = None  # of its systemd, as this machine counts
        self.etc_pve_stalled, self.quorate = False, True
        self.at_etc_pve_write = None  # the number of a write, and what to call before it
        self.before_etc_pve = lambda operation, path: None  # may raise OSError
        self.pvesm, self.sshd = Pvesm(), Sshd()
        self.calls = []  # the argument vector of each run of a stand-in
        self.stand_ins = {"mount.nfs": lab.nas.mount_nfs, "mount.nfs4": lab.nas.mount_nfs,
                          "pvesm": self.pvesm, "ssh": ssh}
        self._mounts, self._listeners, self._boots = {}, [], 0
        self._unshare = self._pidfd = None

    # Commands

    def _enter(self, script):
        assert self.is_on, f"{self.name} is off"
        return ["nsenter", f"--target={self.pid}", "--all", "setsid", *CONFINED,
                "bash", "--norc", "-c", script]

    def run(self, script, status=0, timeout=60, **more):
        """Runs a shell script, which stops at its first failing command."""
        return execute(self._enter(f"set -e; {script}"), status, timeout, env=ENVIRONMENT, **more)

    def start(self, script):
        """Starts a shell script, and returns its Job."""
        return Job(self._enter(f"set -e; {script}"))

    def succeeds(self, script):
        """Whether the script ends with 0 or with 1. Any other status fails the test."""
        result = self.run(f"echo; {script}", status=None)
        assert result.status in (0, 1) and result.out, result
        return result.status == 0

    def wait_until(self, script, seconds=30):
        wait_for(lambda: self.run(script, None).status == 0, seconds, f"on {self.name}, {script}")

    def read(self, path):
        return self.run(f"cat {shlex.quote(path)}").out

    def write(self, path, text, mode="644"):
        self.run(f"install -D -m {mode} /dev/stdin {shlex.quote(path)}", input=text.encode())

    def unpack(self, folder):
        """Lays the files in one of this machine's directories over the node's, as dpkg would."""
        self.run("tar -C / -x --touch --no-overwrite-dir --keep-directory-symlink",
                 input=archive(folder))

    def journal(self, unit=None):
        """The log of this boot."""
        return self.run("journalctl -q -o short-precise" + (f" -u {unit}" if unit else "")).out

    # The product

    def pnr(self, *arguments, status=0, **more):
        return self.run(shlex.join(["pve-nfs-rdma", *map(str, arguments)]), status, **more)

    def start_pnr(self, *arguments):
        return self.start(shlex.join(["exec", "pve-nfs-rdma", *map(str, arguments)]))

    def add(self, name, export, *arguments, **more):
        """`add` over TCP, which is all that this kernel has."""
        return self.pnr("add", name, export.source, "--transport", "tcp", *arguments, **more)

    def refuses(self, *arguments, code):
        """Asserts that the command fails with that code and leaves no trace. Returns the error."""
        before = self.traces()
        error = self.pnr(*arguments, "--json", status=1).json["error"]
        assert error["code"] == code, error
        assert self.traces() == before
        return error

    def status(self, name):
        """The storage's entry in the result of `status`."""
        return self.pnr("status", name, "--json", status=None).json["storages"][0]

    def keeper(self, name, setting="MainPID"):
        """A property of the keeper's unit."""
        return self.run(f"systemctl show --value -p {setting} pve-nfs-rdma@{name}").out.strip()

    def stop_keeper(self, name):
        """Also waits for the units that follow it, which put the link back and end a hold."""
        self.run(f"systemctl stop pve-nfs-rdma{{,-guard,-shutdown}}@'{name}'")

    def check_now(self, name):
        """Cuts the keeper's pause short."""
        self.run(f"systemctl kill --kill-who=main --signal=HUP pve-nfs-rdma@{name}")

    def wait_for_keeper(self, name, words):
        """Hurries the keeper until its journal has these words."""
        def is_logged():
            self.check_now(name)
            return words in self.journal(f"pve-nfs-rdma@{name}")

        wait_for(is_logged, 60, f"'{words}' in the journal")

    def is_guarded(self, name):
        """Whether the guard link is in place, so that Proxmox VE would use the storage."""
        return (self.folder / "root/var/lib/pve-nfs-rdma" / name).is_symlink()

    def nfs_mounts(self):
        """The source of the NFS mount at each path."""
        lines = map(str.split, self.read("/proc/mounts").splitlines())
        return {line[1]: line[0] for line in lines if line[2] in ("nfs", "nfs4")}

    def traces(self):
        """All that `add` could leave behind, to compare before and after."""
        return self.run("cat /etc/fstab /etc/pve/storage.cfg; grep ' nfs' /proc/mounts || true; "
                        "find /etc/systemd/system /mnt -xdev | sort; "
                        "ls -A /var/lib/pve-nfs-rdma || true; "
                        "systemctl list-units --plain --no-legend 'pve-nfs-rdma@*'").out

    # What else goes on in a node

    def start_guest(self, vmid, disk, command="sleep infinity"):
        """A stand-in for a running VM, whose configuration names the volume `disk`."""
        self.run(shlex.join(["start-guest", str(vmid), disk, "sh", "-c", command]))

    def stop_guest(self, vmid):
        self.run(f"systemctl stop guest-{vmid}")

    def mount(self, source, path, options="vers=4.2"):
        """Mounts by hand, for example beneath a share."""
        self.run(f"mkdir -p {shlex.quote(path)}; "
                 + shlex.join(["mount", "-t", "nfs", "-o", options, source, path]))

    @contextlib.contextmanager
    def stalled_systemd(self):
        os.kill(self.pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(self.pid, signal.SIGCONT)

    @contextlib.contextmanager
    def stalled_etc_pve(self):
        self.etc_pve_stalled = True
        try:
            yield
        finally:
            self.etc_pve_stalled = False

    # Power

    @property
    def is_on(self):
        return self._unshare is not None and self._unshare.poll() is None

    def power_on(self):
        """Returns once commands can run, which is before the boot is over."""
        self.cgroup.mkdir()
        self._unshare = subprocess.Popen([
            *DIES_WITH_US, "sh", "-c", 'echo $$ >"$0/cgroup.procs" && exec "$@"', self.cgroup,
            "nsenter", f"--target={self.lab.holder}", "--mount",
            "unshare", "--mount", "--uts", "--ipc", "--net", "--cgroup", "--pid", "--kill-child",
            TOP / "tests/fast/node/init", SCRATCH / self.name, self.name, *CONFINED,
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=ENVIRONMENT,
            start_new_session=True)
        with self._unshare.stdin as go_on, self._unshare.stdout as output:
            said = output.readline()
            assert said == b"ready\n", f"{self.name} could not mount its root: {said}"
            self.pid = child_of(self._unshare.pid)
            self._pidfd = os.pidfd_open(self.pid)
            self._plug_in()
            assert self.attach(EtcPve(self), "pmxcfs", "pmxcfs", "/etc/pve", self.pid) == 0
            go_on.write(b"\n")
        wait_for(Path(f"/proc/{self.pid}/root/run/systemd/private").exists, 60, "systemd")

    def wait_for_boot(self, seconds=60):
        wait_for(lambda: self.boot_state() not in ("", "offline", "initializing", "starting"),
                 seconds, f"the end of the boot of {self.name}")

    def boot_state(self):
        return self.run("systemctl is-system-running", None).out.strip()

    def power_off(self):
        """Pulls the plug. The files stay, except for /run."""
        if self._pidfd is not None:
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(self._pidfd, signal.SIGKILL)
            os.close(self._pidfd)
        elif self._unshare:
            self._unshare.kill()
        while self._mounts:
            self._mounts.popitem()[1].close()
        if self._unshare:
            self._unshare.wait(60)
            wait_for(lambda: "populated 0" in (self.cgroup / "cgroup.events").read_text())
            remove_cgroup(self.cgroup)
        self._unshare = self._pidfd = self.pid = None

    def shut_down(self, seconds=60):
        self.run("systemctl --no-block start poweroff.target", status=None)
        assert select.select([self._pidfd], [], [], seconds)[0], f"{self.name} did not shut down"
        self.power_off()

    def reboot(self):
        """Shuts down in order, and returns as power_on() does."""
        self.shut_down()
        self.power_on()

    # For the lab and the stand-ins

    def install(self, product):
        make_files(self.folder, self.name, product)
        self._listeners = [
            Listener(self.folder / "test/programs", functools.partial(answer_program, self)),
            Listener(self.folder / "test/mount-tables", self._answer_for_proc)]

    def close(self):
        self.power_off()
        for listener in self._listeners:
            listener.close()

    def _plug_in(self):
        """The kernel may take its time to clear away the last boot's cable."""
        self._boots += 1
        cable = f"{self.name}-{self._boots}"
        execute(["ip", "-batch", "-"], input=(
            f"link add {cable} up type veth peer eth0 netns {self.pid}\n"
            f"route replace {self.address} dev {cable}\n").encode())
        execute(["nsenter", f"--target={self.pid}", "--net", "ip", "-batch", "-"], input=(
            "link set lo up\nlink set eth0 up\n"
            f"address add {self.address}/24 dev eth0\n").encode())

    def attach(self, file_system, kind, source, target, pid, options=()):
        """Mounts it in the namespace of `pid`, under a type of its own. Returns mount's status."""
        fs_type = f"fuse.{kind}-{id(file_system):x}"
        self._mounts[fs_type] = file_system
        result = execute(["nsenter", f"--target={pid}", "--mount", "--pid", "mount", "-cin",
                          "-t", fs_type, "-o", ",".join([*options, file_system.mount_options]),
                          source, target], None, pass_fds=[file_system.device], env=ENVIRONMENT)
        if result.status:
            print(result)
            file_system.close()
        return result.status and 32

    def _answer_for_proc(self, connection):
        kind, _, mountinfo = os.fsdecode(read_to_end(connection)).partition("\n")
        whole_lines = mountinfo[:mountinfo.rfind("\n") + 1]  # The reader may have been killed.
        connection.sendall(os.fsencode(mount_table(kind, whole_lines, self._mounts)))

    def log_in(self, command, stdin, stdout, stderr):
        return subprocess.call(self._enter(command), stdin=stdin, stdout=stdout, stderr=stderr,
                               env=ENVIRONMENT)


class Lab:
    def __init__(self, holder, product):
        self.holder, self.product = holder, product
        self.folder = Path(f"/proc/{holder}/root{SCRATCH}")
        self.etc_pve = self.folder / "etc-pve"
        self.etc_pve_writes = []  # the node and the operation of each
        self.nas = Nas(self.folder / "exports")
        self.nas.export("/export/vm")
        self.nodes = self.pve1, self.pve2, self.pve3 = [Node(self, number) for number in (1, 2, 3)]
        self.members = []
        (self.etc_pve / "priv/lock").mkdir(parents=True)
        (self.etc_pve / "storage.cfg").write_text(
            "dir: local\n\tpath /var/lib/vz\n\tcontent iso,vztmpl,backup\n\n")

    def start(self, nodes, product=True):
        """Boots new members. `product` may be False, or a directory with another release."""
        for node in nodes:
            node.install(self.product if product is True else product and Path(product))
            for kind in ("qemu-server", "lxc"):
                (self.etc_pve / "nodes" / node.name / kind).mkdir(parents=True)
        self.members += nodes
        self.announce()
        for node in nodes:
            node.power_on()
        for node in nodes:
            node.wait_for_boot()

    def announce(self, offline=()):
        """Writes each member's .members, which lists these nodes as offline."""
        listed = {node.name: {"id": number, "online": int(node not in offline), "ip": node.address}
                  for number, node in enumerate(self.members, 1)}
        cluster = {"name": "lab", "version": 1, "nodes": len(listed), "quorate": 1}
        for node in self.members:
            content = {"nodename": node.name, "version": 1}
            if len(listed) > 1:
                content.update(cluster=cluster, nodelist=listed)
            (node.folder / ".members.new").write_text(json.dumps(content))
            (node.folder / ".members.new").rename(node.folder / ".members")


@contextlib.contextmanager
def installed_product():
    with tempfile.TemporaryDirectory(prefix="installed-") as folder:
        execute(["make", "-s", "-C", TOP, f"DESTDIR={folder}", "install", "build/mount-tables.so"],
                timeout=900)
        yield Path(folder)


def released_product(version):
    """The same of a release. It is built once from its commit, and kept."""
    folder = BUILD / "releases" / version
    with locked(f"release-{version}"), \
            tempfile.TemporaryDirectory(prefix="release-", dir=BUILD) as name:
        if not folder.exists():
            source = Path(name)
            export_commit(RELEASES[version], source)
            execute(["make", "-s", "-j2", "-C", source, f"DESTDIR={source}/installed", "install"],
                    timeout=900)
            folder.parent.mkdir(exist_ok=True)
            (source / "installed").rename(folder)
    return folder


@contextlib.contextmanager
def scratch_namespace():
    """A process whose mount namespace has an empty SCRATCH, for as long as its stdin is open."""
    script = f"mount -t tmpfs -o mode=755 tmpfs {SCRATCH} && echo ready && exec cat"
    with subprocess.Popen(["unshare", "--mount", "sh", "-c", script], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE, start_new_session=True) as holder:
        assert holder.stdout.readline() == b"ready\n", "the fast tier needs root"
        yield holder.pid


def remove_abandoned_cgroups():
    """A run that was killed takes its nodes with it, but leaves their empty cgroups."""
    for cgroup in own_cgroup().glob(f"{CGROUP_PREFIX}*"):
        if not Path("/proc", cgroup.name.split(".")[1]).exists():
            with contextlib.suppress(OSError):
                remove_cgroup(cgroup)


@contextlib.contextmanager
def open_lab(product):
    """Any number of these can be open on a machine, in different processes."""
    remove_abandoned_cgroups()
    with private_network(), scratch_namespace() as holder, contextlib.ExitStack() as stack:
        execute(["ip", "-batch", "-"],
                input="".join(f"address add {a}/32 dev lo\n" for a in ADDRESSES).encode())
        lab = Lab(holder, product)
        for responder in lab.nas.responders:
            stack.enter_context(responder)
        for node in lab.nodes:
            stack.callback(node.close)
        yield lab
