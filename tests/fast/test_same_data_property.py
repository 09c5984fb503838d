"""
Three nodes, an original and a copy, and an administrator who does things at random.

SAME_DATA_SEEDS=1,2,3 and SAME_DATA_STEPS=40 explore further. SAME_DATA_RELEASE=0.2.0 shows it fail.
"""
import os
import random
import shutil

import pytest

from support.cluster import FAST, definition, settle
from support.data import DISK, active_on, copy_of, point_fstab_at, replicate, start_guest
from support.fast import released_product

SEEDS = os.environ.get("SAME_DATA_SEEDS", "1").split(",")
STEPS = int(os.environ.get("SAME_DATA_STEPS", 24))
RELEASE = os.environ.get("SAME_DATA_RELEASE")


class World:
    def __init__(self, lab, export, chance):
        self.lab, self.chance = lab, chance
        lab.start(list(lab.nodes), released_product(RELEASE) if RELEASE else True)
        lab.pve1.add("fast", export, "--all-nodes", "--boot-wait", 1)
        (export.directory / DISK).touch()
        self.exports = [export, copy_of(lab, export)]
        self.latest = export  # which has every write
        self.writes, self.host, self.backups = [], None, []
        self.back_up()

    def node(self):
        return self.chance.choice([node for node in self.lab.nodes if node.is_on])

    def other(self):
        return next(export for export in self.exports if export is not self.latest)

    def command(self, *words):
        return self.node().pnr(*words, status=None, timeout=200).status == 0

    def write(self):
        """The guest starts wherever Proxmox VE would let it, and writes while it runs."""
        if not self.host and active_on(node := self.node()) and not self.latest.closed:
            for config in self.lab.etc_pve.glob("nodes/*/qemu-server/100.conf"):
                config.unlink()
            start_guest(node)
            self.host = node
        word = f"write-{len(self.writes)}."
        if self.host and self.host.run(f"echo {word} >>{FAST}/{DISK}", None).status == 0:
            self.writes.append(word)

    def stop_guest(self):
        if self.host:
            self.host.run("systemctl stop guest-100", None)
        self.host = None

    def replicate(self):
        replicate(self.latest, self.other())

    def set_the_other(self):
        self.command("set", "fast", self.other().source, "--wait", 15)

    def add_the_other(self):
        self.command("add", "fast", self.other().source)

    def move(self):
        """The copy is up to date when the command starts, as the manual demands.

        The command also fails if it has moved the storage, and a slow node has yet to follow.
        """
        self.replicate()
        if self.chance.random() < 0.6:
            self.stop_guest()
        before, source = definition(self.lab), self.other().source
        if (self.command("set", "fast", source, "--accept-share", "--wait", 15)
                or before != (now := definition(self.lab)) and now["settings"]["source"] == source):
            self.latest = self.other()
        if self.host:
            self.write()

    def edit_fstab(self):
        node = self.node()
        point_fstab_at(node, self.other().source)
        node.run(f"umount {FAST}", None)

    def repair(self):
        self.lab.nas.heal()
        self.command("set", "fast", self.latest.source, "--wait", 0)
        self.command("add", "fast", "--follow")

    def outage(self):
        self.latest.closed = not self.latest.closed

    def power(self):
        """The node that is off comes back, with its quorum late; or else one goes."""
        off = [node for node in self.lab.nodes if not node.is_on]
        node = off[0] if off else self.node()
        if node is self.host:
            self.stop_guest()
        self.lab.announce(offline=[] if off else [node])
        if off:
            node.quorate = False
            node.power_on()
            node.run("sleep 1")
            node.quorate = True
            node.wait_until("systemctl is-active pve-nfs-rdma-sync", 120)
        else:
            node.shut_down()

    def back_up(self):
        self.backups.append(self.lab.folder / f"backup-{len(self.backups)}")
        shutil.copytree(self.lab.etc_pve / "pve-nfs-rdma", self.backups[-1],
                        ignore=shutil.ignore_patterns("*.challenge*", "*.tmp.*"))

    def restore(self):
        backup = self.chance.choice(self.backups)
        self.back_up()
        shutil.copytree(backup, self.lab.etc_pve / "pve-nfs-rdma", dirs_exist_ok=True)

    def check(self):
        active = {node.name: active_on(node) for node in self.lab.nodes
                  if node.is_on and node.succeeds("systemctl is-active pve-guests || false")}
        directories = set(filter(None, active.values()))
        assert len(directories) <= 1, f"nodes are active on different directories: {active}"
        for directory in directories:
            assert (directory / DISK).read_text().split() == self.writes, "a write is missing"
        return bool(directories)


ACTIONS = (World.write, World.write, World.write, World.stop_guest, World.replicate,
           World.set_the_other, World.add_the_other, World.move, World.move, World.edit_fstab,
           World.repair, World.outage, World.power, World.power, World.restore)


@pytest.mark.parametrize("seed", SEEDS)
def test_no_two_nodes_differ_and_no_write_is_missing(stopped_lab, export, seed):
    chance, steps = random.Random(seed), []
    while len(steps) < STEPS:
        steps += chance.sample(ACTIONS, len(ACTIONS))
    world, usable = World(stopped_lab, export, chance), 0
    for step in steps[:STEPS]:
        print(step.__name__)
        step(world)
        world.check()
        settle(*(node for node in stopped_lab.nodes if node.is_on))
        usable += world.check()
    assert world.writes and usable, "a storage that is never active proves nothing"
