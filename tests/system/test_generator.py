"""Our program in front of the real systemd-fstab-generator, in a mount namespace with hung shares.

A FUSE mount that no daemon serves stands for a share whose server is silent.
"""
import os
import re
import subprocess

import pytest

from support.programs import BUILD, TOP, execute, run

NAME = "systemd-fstab-generator"
REAL = f"/lib/systemd/system-generators/{NAME}"
OURS = BUILD / "generator"
FSTAB = """\
nas:/vm /mnt/fast nfs proto=rdma,nofail,_netdev,x-pve-nfs-rdma.id=fast 0 0
nas:/a /mnt/with\\040space nfs4 defaults 0 0
nas:/b /mnt/fast/beneath nfs _netdev,nofail 0 0
nas:/c /mnt/auto nfs x-systemd.automount 0 0
/mnt/fast/iso /mnt/bound none bind,_netdev 0 0
tmpfs /mnt/link/last tmpfs defaults 0 0
"""
# The mounts are shared, as under systemd, but only within this namespace.
PREPARE = """
for directory in /run /mnt /usr/local; do mount -t tmpfs none $directory; done
mkdir /run/upper /run/work /run/out
mount -t overlay -o lowerdir=/etc,upperdir=/run/upper,workdir=/run/work none /etc
rm -rf /etc/fstab /etc/systemd/system-generators
mkdir -p /etc/systemd/system-generators /usr/local/lib/systemd/system-generators /mnt/local
mount -t tmpfs none /mnt/local
mkdir /mnt/local/target
ln -s target /mnt/local/link
ln -s local/link /mnt/link
mount --make-rshared /
echo ready
exec cat
"""


class Namespace:
    def __init__(self):
        self.holder = subprocess.Popen(["unshare", "--mount", "sh", "-ec", PREPARE],
                                       stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.devices = []
        assert self.holder.stdout.readline() == b"ready\n"
        self.write("/etc/fstab", FSTAB)

    def run(self, *argv, **more):
        return execute(["nsenter", "--mount", "--target", self.holder.pid, *argv], **more)

    def write(self, path, text, mode="644"):
        self.run("install", "-m", mode, "/dev/stdin", path, input=text.encode())

    def hang(self, path):
        device = os.open("/dev/fuse", os.O_RDWR)
        self.devices.append(device)
        self.run("mount", "-ci", "-t", "fuse.sshfs", "-o",
                 f"fd={device},rootmode=40000,user_id=0,group_id=0", "nas:", path,
                 pass_fds=[device])

    def generate(self, *argv, seconds=60, **more):
        """The units that were written, and what was said."""
        self.run("find", "/run/out", "-mindepth", "1", "-delete")
        said = self.run("timeout", seconds, "env", "SYSTEMD_LOG_TARGET=console", *argv,
                        *["/run/out"] * 3, **more).err
        return self.run("sh", "-c", "cd /run/out; find . -type l -printf '%p %l\\n' | sort; "
                        "grep -r . . | sort").out, said

    def close(self):
        for device in self.devices:
            os.close(device)
        self.holder.communicate()


@pytest.fixture
def node():
    namespace = Namespace()
    yield namespace
    namespace.close()


@pytest.fixture
def at_boot(node):
    """The real generator's units, with no share mounted."""
    node.run("mkdir", "-p", "/mnt/fast/beneath", "/mnt/with space", "/mnt/auto", "/mnt/bound")
    units, _ = node.generate(REAL)
    assert "mnt-local-target-last.mount" in units and "mnt-auto.automount" in units
    return units


def test_hung_shares_cost_no_unit_and_stay_mounted(node, at_boot):
    for path in ("/mnt/fast/beneath", "/mnt/fast", "/mnt/with space", "/mnt/auto"):
        node.hang(path)
    node.run("mount", "-c", "--bind", "/mnt/fast", "/mnt/bound")
    node.run("mount", "-c", "--bind", "/mnt/local/target", "/mnt/auto")
    mounts = node.run("cat", "/proc/self/mountinfo").out
    assert " shared:" in mounts
    assert "last.mount" not in node.generate(REAL, seconds=1, status=124)[0]

    assert node.generate(OURS)[0] == at_boot
    assert node.run("cat", "/proc/self/mountinfo").out == mounts


@pytest.mark.parametrize("call, fault", [
    ("clone", "error=EAGAIN"), ("unshare", "error=EPERM"), ("mount", "error=EINVAL"),
    ("unshare", "signal=KILL"),
])
def test_after_any_failure_the_real_generator_runs_and_nothing_is_detached(node, at_boot, call,
                                                                           fault):
    node.run("mkdir", "/mnt/not-in-fstab")
    node.hang("/mnt/not-in-fstab")
    mounts = node.run("cat", "/proc/self/mountinfo").out
    units, said = node.generate("strace", "-f", "-o", "/dev/null",
                                f"--inject={call}:{fault}", OURS)
    assert "cannot hide the shares" in said and units == at_boot
    assert node.run("cat", "/proc/self/mountinfo").out == mounts


def test_without_an_fstab_in_the_namespace_the_real_generator_runs_outside_it(node):
    node.run("rm", "/etc/fstab")
    assert "cannot hide the shares" in node.generate(OURS)[1]


def test_a_generator_that_fails_runs_once_and_gives_its_status(node):
    node.write(f"/etc/systemd/system-generators/{NAME}", '#!/bin/sh\necho "$@" >&2; exit 3', "755")
    assert node.generate(OURS, status=3) == ("", "/run/out /run/out /run/out\n")


@pytest.mark.parametrize("directory", ["/etc", "/usr/local/lib"])
@pytest.mark.parametrize("command, outcome", [
    ("ln -s /dev/null $0", "masked"), (": >$0", "masked"),
    ("printf '#!/bin/sh\\necho mine >$1/unit' >$0; chmod +x $0", "replaced"),
    ("echo not executable >$0", "ignored"), ("ln -s /gone $0", "ignored"),
    (f"ln -s {OURS} $0", "ignored"),
])
def test_an_override_counts_as_it_does_for_systemd(node, at_boot, directory, command, outcome):
    node.run("sh", "-ec", command, f"{directory}/systemd/system-generators/{NAME}")
    assert node.generate(OURS)[0] == {"masked": "", "replaced": "./unit:mine\n",
                                      "ignored": at_boot}[outcome]


def test_it_needs_no_library_that_systemd_lacks():
    needed = re.findall(r"NEEDED.*\[(lib\w+)", execute(["readelf", "-d", OURS]).out)
    assert "libc" in needed and set(needed) <= {"libc", "libmount"}


def test_the_link_of_tmpfiles_leads_to_the_program_and_replaces_nothing(tmp_path):
    execute(["make", "-s", "-C", TOP, f"DESTDIR={tmp_path}", "install-generator"], timeout=600)
    create = ["systemd-tmpfiles", "--create", f"--root={tmp_path}"]
    link = tmp_path / "run/systemd/system-generators" / NAME
    execute(create)
    assert os.access(tmp_path / os.readlink(link)[1:], os.X_OK)
    link.unlink()
    link.write_text("mine")
    execute(create)
    assert link.read_text() == "mine"


def test_it_runs_nothing_without_a_directory():
    assert "usage: generator" in run("generator", status=2).err
