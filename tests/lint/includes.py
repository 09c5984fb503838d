"""Checks that includes point one way: programs, then jobs, then parts, then base."""
import re
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
LAYERS = [{"base"}, {"probe", "host", "fstab-gen", "pve-config"}, {"node"}, {"cluster"}, {"change"},
          {"keeper", "status", "scan", "doctor", "bench"}, {"hook", "lib"}, {"cmd", "hooks"}]
RANK = {part: rank for rank, parts in enumerate(LAYERS) for part in parts}


def part_of(path):
    return path.parts[1] if path.parts[0] == "lib" and len(path.parts) > 2 else path.parts[0]


def wrong_includes():
    for folder in ("cmd", "hooks", "lib", "fstab-gen", "pve-config"):
        for file in sorted((TOP / folder).rglob("*.[ch]")):
            own = part_of(file.relative_to(TOP))
            for header in re.findall(r'^#include "(.+/.+)"', file.read_text(), re.MULTILINE):
                other = part_of(Path(header))
                if other != own and RANK[other] >= RANK[own] and (own, other) != ("hooks", "cmd"):
                    yield f"{file.relative_to(TOP)}: {own} must not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(wrong_includes()) or None)
