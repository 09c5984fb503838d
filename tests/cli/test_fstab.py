"""pve-nfs-rdma-fstab, judged by systemd and util-linux where they have a say."""
import random

import pytest

from support.programs import TOP, execute, run

SOURCE = "192.0.2.1:/export/vm"
TAIL = "nofail,_netdev,x-pve-nfs-rdma.id=fast"
USUAL = "proto=rdma,port=20049,vers=4.2,hard"
OURS = f"{SOURCE} /mnt/pve/fast nfs {USUAL},{TAIL} 0 0\n"


def tool(*arguments, **more):
    return run("pve-nfs-rdma-fstab", *arguments, **more)


def findings(text):
    result = tool("--check", "-", "--json", status=None,
                  input=text if isinstance(text, bytes) else text.encode())
    assert result.status == bool(result.json["errors"])
    assert all(finding["seen"] and finding["remedy"] for finding in result.json["findings"])
    return [(finding["line"], finding["code"]) for finding in result.json["findings"]]


def test_the_entry_and_its_ordering_are_pinned():
    assert tool("fast", SOURCE).out == (TOP / "tests/golden/fstab-entry.txt").read_text()


@pytest.mark.parametrize("typed, source, options", [
    ([SOURCE + "/"], SOURCE, USUAL),
    ([SOURCE, "--options", "rdma,rw,bg,hard"], SOURCE, USUAL),
    ([SOURCE, "--options", "noatime, nfsvers=4.1 ,"], SOURCE,
     "proto=rdma,port=20049,vers=4.1,hard,noatime"),
    ([SOURCE, "--nconnect", "4", "--options", "nconnect=2,tcp"], SOURCE,
     "proto=tcp,vers=4.2,nconnect=4,hard"),
    (["[2001:db8::1]:/vm"], "[2001:db8::1]:/vm", USUAL.replace("rdma", "rdma6")),
    (["2001:db8::1:/vm"], "[2001:db8::1]:/vm", USUAL.replace("rdma", "rdma6")),
    (["nas:/my vms"], r"nas:/my\040vms", USUAL),
])
def test_what_people_type(typed, source, options):
    entry = tool("fast", *typed, "--json").json["entry"]
    assert entry == f"{source} /mnt/pve/fast nfs {options},{TAIL} 0 0\n"


@pytest.mark.parametrize("typed, cause", [
    (["nas"], "SERVER:/EXPORT"),
    (["nas:/a\nb"], "control character"),
    ([SOURCE, "--options", "ro noatime"], "space"),
    ([SOURCE, "--options", "udp"], "only RDMA and TCP"),
    ([SOURCE, "--options", "rsize=1M"], "whole number"),
    ([SOURCE, "--nconnect", "17"], "1 to 16"),
    ([SOURCE, "--path", "/" + "a-" * 60], "longer than 253 bytes"),
])
def test_refusals_name_the_cause(typed, cause):
    assert cause in tool("fast", *typed, status=2).err


def random_results(count):
    dice = random.Random(7)
    for number in range(count):
        parts = ["".join(dice.choices("aZ9-_.@", k=dice.randint(0, 6))) + "x" for _ in range(3)]
        path = "/" + "/".join(parts) + dice.choice(["", "/"])
        source = dice.choice([SOURCE, "[2001:db8::1]:/a b", "nas:/café#1"])
        yield path, tool(f"s-{number}", source, "--path", path, "--json").json


def test_unit_names_equal_systemds():
    paths, results = zip(*random_results(100))
    names = execute(["systemd-escape", "--path", "--suffix=mount", *paths]).out.split()
    assert [result["unit"] for result in results] == names


def test_systemd_accepts_what_we_write(tmp_path):
    results = [result for _, result in random_results(10)]
    fstab, units = tmp_path / "fstab", tmp_path / "units"
    fstab.write_text("".join(result["entry"] for result in results))
    units.mkdir()
    execute(["/lib/systemd/system-generators/systemd-fstab-generator", units, units, units],
            env={"SYSTEMD_FSTAB": str(fstab), "SYSTEMD_PROC_CMDLINE": ""})
    for result in results:
        drop_in = units / result["ordering_path"].removeprefix("/etc/systemd/system/")
        drop_in.parent.mkdir()
        drop_in.write_text(result["ordering"])
    verified = execute(["systemd-analyze", "verify", "--man=no", "--",
                        *(units / result["unit"] for result in results)])
    assert str(tmp_path) not in verified.err


@pytest.mark.parametrize("source", [SOURCE, "[2001:db8::1]:/a b"])
def test_findmnt_accepts_what_we_write(source, tmp_path):
    fstab = tmp_path / "fstab"
    fstab.write_text(tool("fast", source, "--path", "/mnt", "--json").json["entry"])
    execute(["findmnt", "--verify", "--tab-file", fstab])
    read = execute(["findmnt", "--fstab", "--tab-file", fstab, "--json"]).json
    assert read["filesystems"][0]["source"] == source


@pytest.mark.parametrize("option, code", [
    ("bg", "bg"), ("soft", "soft"), ("noac", "noac"), ("actimeo=0", "noac"),
    ("wsize=8192", "small-transfers"), ("timeo=14", "short-timeout"), ("noauto", "edited"),
    ("x-systemd.automount", "automount"), ("xprtsec=tls", "rdma-tls"),
    ("noatiem", "unknown-option"), ("nconnect=99", "bad-entry"),
])
def test_a_harmful_option_is_found(option, code):
    assert findings("# first\n" + OURS.replace("hard", option)) == [(2, code)]


@pytest.mark.parametrize("text, found", [
    (OURS + "nas:/iso /mnt/iso nfs defaults\n/mnt/pve/fast/a /a none bind,_netdev,nofail", []),
    (OURS.replace("192.0.2.1", "nas"), [(1, "needs-dns")]),
    (OURS.replace("192.0.2.1", "[2001:db8::1]"), [(1, "rdma-family")]),
    (f"{SOURCE} /mnt/a nfs rdma,rw,bg,hard 0 0",
     [(1, "bg"), (1, "bare-rdma"), (1, "unpinned-version"), (1, "unmanaged")]),
    (OURS + OURS, [(2, "duplicate-mount-point"), (2, "duplicate-id")]),
    (OURS + "UUID=12ab /mnt/pve/fast/a ext4 defaults 0 2", [(2, "boot-cycle")]),
    (OURS + "/mnt/pve/fast/a /a none bind 0 0", [(2, "boot-cycle")]),
    (OURS + "nas:/a /a nfs rw, hard 0 0", [(2, "broken-line")]),
    (OURS.replace("\n", "\r\n"), [(1, "line-ends")]),
    ("\ufeff" + OURS, [(1, "bom")]),
    (OURS.encode("utf-16"), [(1, "encoding")]),
])
def test_review(text, found):
    assert findings(text) == found


def test_a_broken_line_is_not_quoted():
    line = b"//nas/a /a cifs user=me, password=secret 0 0\n"
    assert "secret" not in tool("--check", "-", input=line, status=1).out
