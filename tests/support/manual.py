"""What the programs say of themselves in --help."""
import functools
import re

from support.programs import run

PROGRAMS = ("pve-nfs-rdma", "pve-nfs-rdma-fstab", "pve-nfs-rdma-stanza")


@functools.cache
def flags_by_command(program):
    """A program without commands has the one command ""."""
    listing = run(program, "--help").out.partition("\nCommands:\n")[2]
    return {command: set(re.findall(r"^  (?:-., )?(--[\w-]+)",
                                    run(program, *command.split(), "--help").out, re.M))
            for command in re.findall(r"^  ([a-z-]+)", listing, re.M) or [""]}
