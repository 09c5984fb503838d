"""pve-nfs-rdma-stanza against what the real Proxmox VE did with the same input."""
import json
import re
import shlex

import pytest

from support.programs import TOP, run

RECORDED = TOP / "tests/recorded"
VERSIONS = {"": "9.1.7", ".pve8": "8.3.8"}
BROKEN = {"missing-key", "bad-path", "none-mixed"}
# Proxmox VE does these without a word.
SILENT = {"repeated-id", "local-replaced"}


def cases(folder, suffix):
    return [pytest.param(path, mark, id=path.stem + mark)
            for path in sorted((RECORDED / folder).glob("*" + suffix)) for mark in VERSIONS]


def recording(case, mark, suffix):
    own = case.with_name(case.stem + mark + suffix)
    return own if own.exists() else case.with_suffix(suffix)


def stanza(command, file, mark, *arguments):
    return run("pve-nfs-rdma-stanza", command, "--file", file, "--json",
               "--pve-version", VERSIONS[mark], *arguments, status=None)


def as_text(value):
    if isinstance(value, dict):
        value = [f"{key}={item}" for key, item in value.items()]
    return ",".join(sorted(value)) if isinstance(value, list) else str(value)


def meaning(file, mark):
    return {storage["id"]: None if storage["broken"] else
            {"type": storage["type"], **storage["properties"]}
            for storage in stanza("list", file, mark).json["storages"]}


def copy(source, file):
    """The recordings call an unknown type nfsrdma, which is not unknown to us."""
    file.write_bytes(source.read_bytes().replace(b"nfsrdma: ", b"unknown: "))
    return file


@pytest.mark.parametrize("case, mark", cases("storage-cfg", ".cfg"))
def test_reads_as_proxmox_does(case, mark, tmp_path):
    recorded = json.loads(recording(case, mark, ".json").read_text())
    case = copy(case, tmp_path / "storage.cfg")
    found = meaning(case, mark)
    assert list(found) == recorded["order"]
    assert found == {
        name: keys and {key: as_text(value) for key, value in keys.items() if key != "priority"}
        for name, keys in recorded["ids"].items()}

    # Proxmox VE blames the last line of a broken stanza, and we its header.
    broken = re.compile("missing value for|illegal path for|unable to combine")
    problems = stanza("check", case, mark).json["problems"]
    assert [problem["line"] for problem in problems if problem["code"] not in BROKEN | SILENT] == [
        int(re.search(r"line (\d+)", warning)[1])
        for warning in recorded["warnings"] if not broken.search(warning)]
    assert (sum(problem["code"] in BROKEN for problem in problems)
            == sum(bool(broken.search(warning)) for warning in recorded["warnings"]))


def translate(words):
    """Our command line for one of pvesm's."""
    command, *rest = words
    ours = ["--type", rest.pop(0)] if command == "add" else []
    ours.append(rest.pop(0))
    while rest:
        key = rest.pop(0).removeprefix("--")
        value = rest.pop(0) if rest and not rest[0].startswith("--") else "1"
        ours += ["--delete", value] if key == "delete" else [f"{key}={value}"]
    return "remove" if command == "remove" else "set", ours


# pvesm fails here, and we do not. We activate nothing, and can work around a broken stanza.
WE_SUCCEED = {"004": "slow", "011": "fast", "012": "aa", "020": "nas"}


def block(file, name):
    """The lines of one stanza, with the items of lists in order."""
    found = re.search(rf"^\w+: {name}\n(\t.*\n)*", file.read_text() + "\n", re.M)
    return found and re.sub(r"(?<=\tcontent ).*",
                            lambda items: ",".join(sorted(items[0].split(","))), found[0])


@pytest.mark.parametrize("case, mark", cases("written", ".args"))
def test_writes_as_proxmox_does(case, mark, tmp_path):
    file, before = tmp_path / "storage.cfg", case.with_suffix(".before")
    if before.exists():
        copy(before, file)
    command, arguments = translate(shlex.split(case.read_text()))
    done = stanza(command, file, mark, *arguments)
    wanted = recording(case, mark, ".cfg")
    number = case.name[:3]

    if number in WE_SUCCEED:
        assert done.expect(0).json["changed"]
        assert set(meaning(file, mark)) ^ set(meaning(wanted, mark)) == {WE_SUCCEED[number]}
    elif int(recording(case, mark, ".exit").read_text()):
        # Removing what is not there is no failure of ours.
        assert done.json["changed"] is False if number == "018" else done.status != 0
        assert file.read_bytes() == wanted.read_bytes()
    else:
        name = done.expect(0).json["id"]
        assert block(file, name) == block(wanted, name)
        ours, theirs = meaning(file, mark), meaning(wanted, mark)
        if number == "010":  # Its writer drops another stanza's "disable 0".
            del ours["aa"]["disable"]
        assert ours == theirs
