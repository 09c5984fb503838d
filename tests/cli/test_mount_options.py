"""Options that weaken locking, consistency or hard, and files that add must not make worse."""
import pytest

from support.programs import run
from support.root import FSTAB, Root

SOURCE = "192.0.2.1:/export/vm"
FATAL = "fatal_neterrors=ENETDOWN:ENETUNREACH"
WEAKENING = {
    **dict.fromkeys(["nolock", "local_lock=all", "local_lock=posix", "local_lock=flock"],
                    "local-locks"),
    **dict.fromkeys(["nocto", "nosharecache", "softreval", "actimeo=600", "acregmin=61",
                     "acregmax=61", "acdirmin=61", "acdirmax=61"], "weak-consistency")}


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path)


def review(options):
    line = f"{SOURCE} /mnt/vm nfs vers=3,{options} 0 0\n"
    found = run("pve-nfs-rdma-fstab", "--check", "-", "--json", input=line.encode()).json
    return [finding["code"] for finding in found["findings"]]


@pytest.mark.parametrize("option, code", [*WEAKENING.items(), (FATAL, "fatal-neterrors")])
def test_the_fstab_tool_warns(option, code):
    assert review(option) == [code]
    assert option.split("=")[0] in run("pve-nfs-rdma-fstab", "fast", SOURCE, "-o", option).err


@pytest.mark.parametrize("options", [
    "local_lock=none", "nolock,lock", "nocto,cto", "actimeo=60", "softreval,nosoftreval",
    "nosharecache,sharecache", f"{FATAL},fatal_neterrors=none"])
def test_what_is_taken_back_does_no_harm(options):
    assert set(review(options)) <= {"new-option"}


def test_a_default_that_older_kernels_refuse_is_not_written(root):
    root.pnr("add", "fast", SOURCE, "-o", "rw,fatal_neterrors=none,hard")
    clean = root.fstab.read_text()
    assert "fatal" not in clean and review("fatal_neterrors=none") == ["new-option"]
    root.fstab.write_text(clean.replace(",hard", ",hard,fatal_neterrors=none"))
    root.pnr("add", "fast")
    assert root.fstab.read_text() == clean


def test_add_keeps_fstab_readable(tmp_path):
    small = Root(tmp_path / "small")
    small.pnr("add", "fast", SOURCE)
    room = (16 << 20) - small.fstab.stat().st_size
    full = Root(tmp_path / "full", FSTAB + b"#" * room + b"\n")
    before = full.files()
    assert full.pnr("add", "fast", SOURCE, "--json", status=1).json["error"]["code"] == "too-large"
    assert full.files() == before
    full.fstab.write_bytes(FSTAB + b"#" * (room - 1) + b"\n")
    full.pnr("add", "fast", SOURCE)
    assert full.pnr("remove", "fast", "--json").json["changed"]


@pytest.mark.parametrize("fstab, cause", [
    (FSTAB.decode().encode("utf-16"), "UTF-16"), (FSTAB.replace(b"\n", b"\r"), "carriage")])
def test_add_leaves_an_fstab_alone_that_mount_cannot_read(tmp_path, fstab, cause):
    root = Root(tmp_path, fstab)
    before = root.files()
    assert cause in root.pnr("add", "fast", SOURCE, "--json", status=1).json["error"]["cause"]
    assert root.files() == before


@pytest.mark.parametrize("kind", ["dir", "nfs"])
@pytest.mark.parametrize("option", WEAKENING)
def test_add_warns_once_there_are_guest_disks(root, kind, option):
    def warnings(*more):
        return root.pnr("add", "fast", SOURCE, "--type", kind, "--json", *more).json["warnings"]

    assert warnings("-o", option, "--content", "iso") == []
    assert [option in warning for warning in warnings("--content", "images")] == [True]


def test_fatal_network_errors_are_refused_under_guest_disks(root):
    done = root.pnr("add", "fast", SOURCE, "-o", FATAL, "--json", status=1)
    assert done.json["error"]["code"] == "soft-mount"
    root.pnr("add", "fast", SOURCE, "-o", FATAL, "--content", "iso")
    assert f"hard,{FATAL}" in root.fstab.read_text()
