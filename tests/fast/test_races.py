"""
Commands that race on three nodes end as they would have one after the other.

RACE_SEEDS=1,2,3 and RACE_ROUNDS=18 explore further.
"""
import itertools
import os
import random
import time

import pytest

from support.cluster import FAST, definition, line_of, settle
from support.data import active_on
from support.fast import wait_for

SEEDS = os.environ.get("RACE_SEEDS", "1").split(",")
ROUNDS = int(os.environ.get("RACE_ROUNDS", 8))
REMOVE = ("remove", "fast", "--all-nodes")


def commands(export):
    add = ("add", "fast", export.source, "--transport", "tcp")
    return [add, (*add, "--all-nodes"), ("set", "fast", "--options", "noatime", "--wait", 0),
            ("set", "fast", "--content", "images,iso", "--wait", 0), REMOVE]


def debris(lab, export):
    """What is neither a whole storage nor none at all."""
    defined = definition(lab)
    has_stanza = "dir: fast" in (lab.etc_pve / "storage.cfg").read_text()
    found = {node.name: (line_of(node), FAST in node.nfs_mounts(), active_on(node))
             for node in lab.nodes}
    if not has_stanza:
        return (defined, found) if defined or set(found.values()) != {("", False, None)} else None
    line = found["pve1"][0]
    is_whole = (defined and defined.get("settings") and defined["nodes"] == {}
                and set(found.values()) == {(line, True, export.directory)}
                and ("noatime" in line) == (defined["settings"]["options"] == "noatime"))
    return None if is_whole else (defined, found)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_race_leaves_a_whole_storage_or_none(stopped_lab, export, seed):
    lab, chance = stopped_lab, random.Random(seed)
    lab.start(list(lab.nodes))
    races = list(itertools.combinations_with_replacement(commands(export), 3))
    races = [race for race in races if REMOVE in race and len(set(race)) > 1]
    for race in chance.choices(races, k=ROUNDS):
        if chance.random() < 0.8:
            lab.pve1.add("fast", export, "--all-nodes")
        jobs = []
        for node, words in zip(chance.sample(lab.nodes, 3), chance.sample(race, 3)):
            jobs.append((words, node.start_pnr(*words)))
            time.sleep(chance.choice([0, 0, 0.1, 0.3, 0.6, 1]))
        results = [(words, job.wait(status=None)) for words, job in jobs]
        print(*(f"{words}: {result.status} {result.err[-300:]}" for words, result in results),
              sep="\n")
        try:
            wait_for(lambda: settle(*lab.nodes) or not debris(lab, export), 45)
        except AssertionError:
            pytest.fail(f"the race has left {debris(lab, export)}")
