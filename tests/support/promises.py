"""Compares today's results with those that a release gave, as tests/golden has them."""
import json
import os
import re

import yaml

from support.programs import BUILD, TOP, execute

GOLDEN = TOP / "tests/golden"
# Sentences for people, and the time of day, may change. Only their type is promised.
FREE = {"description", "what", "cause", "remedy", "seen", "warnings", "drift", "next_command",
        "held_by", "route", "checked_at", "notes", "detail"}


def golden(name):
    return json.loads((GOLDEN / name).read_text())


def broken_promises(pinned, found, place="", free=False):
    """What `found` lacks of `pinned`. It may have more members and items, in any order."""
    if type(found) is not type(pinned) and not (free and pinned is None):
        return [f"{place} was {pinned!r}, and is {found!r}"]
    if isinstance(pinned, dict):
        return [fault for key, value in pinned.items() for fault in (
            broken_promises(value, found[key], f"{place}/{key}", key in FREE)
            if key in found else [f"{place}/{key} is gone"])]
    if isinstance(pinned, list):
        return [fault for item in pinned for fault in min(
            (broken_promises(item, other, f"{place}[]", free) for other in found),
            key=len, default=[f"{place} has lost {item!r}"])]
    return [] if free or found == pinned else [f"{place} was {pinned!r}, and is {found!r}"]


def restore(stored, folder):
    """Writes the files, links and directories that a release left."""
    for name in stored.get("directories", []):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, content in stored.get("files", {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    for name, target in stored.get("links", {}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        os.symlink(target, folder / name)


def call(command, folder, programs=BUILD):
    """Runs a pinned command line in `folder`, which it knows as "."."""
    program, *arguments = command.split()
    return execute([programs / program, *arguments], status=None, cwd=folder)


def pinned_node(release, folder):
    """Makes `folder` the node on which that release's calls were recorded."""
    restore(golden(f"stored-{release}.json"), folder)
    restore(golden(f"calls-{release}.json")["node"], folder)
    return folder


def offered_flags(command):
    return re.findall(r"(?<![\w-])--?[a-z][\w-]*", call(f"{command} --help", BUILD).out)


def given_names():
    """The library's error codes, faults and actions of steps. Most need a server to appear."""
    return execute([BUILD / "list-names"]).json


def ansible_interfaces():
    """ansible-test's sanity checks hold the modules' code to this documentation."""
    def block(file, name):
        return yaml.safe_load(re.search(f'{name} = r?"""(.*?)"""', file.read_text(), re.S)[1])

    common = block(TOP / "ansible/plugins/doc_fragments/common.py", "DOCUMENTATION")["options"]
    found = {module.stem: {"options": common | block(module, "DOCUMENTATION")["options"],
                           "returns": block(module, "RETURN")}
             for module in (TOP / "ansible/plugins/modules").glob("*.py")}
    role = yaml.safe_load((TOP / "ansible/roles/node/meta/argument_specs.yml").read_text())
    return found | {"node": role["argument_specs"]["main"]}
