"""
Checks that includes point one way: programs, then jobs, then parts, then base. Also checks that
only lib/node reads the node's files, which includes cannot show, as its headers bring the readers.
"""
import re
import sys
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
LAYERS = [{"base"}, {"probe", "host", "fstab-gen", "pve-config"}, {"node"},
          {"cluster", "failover"}, {"ha"}, {"change"},
          {"keeper", "sync", "status", "scan", "doctor", "bench"}, {"hook", "lib"},
          {"cmd", "hooks"}]
RANK = {part: rank for rank, parts in enumerate(LAYERS) for part in parts}

READS_THE_NODE = re.compile(r"""
    \b pnr_(fstab_file_read | config_load(_file)? | (guests|members|references)_read | host_name
            | pmxcfs_(read|collect|run|state)) \(
    | \b (mnt_table_parse_fstab | mnt_new_table_from_file | setmntent | setfsent) \(
    | \b (pnr_file_read\w* | f?open(at|dir)? | glob | scandir
          | pnr_glob | PNR_GLOB | PNR_FIRST_LINE) \( [^;]*?
      (PNR_(FSTAB_PATH|CONFIG_PATH|PMXCFS_FOLDER) | "/etc/(fstab|pve)(?![\w-]))
""", re.VERBOSE)
MAY_READ = (
    # These must see a file as it is at the moment when they change it.
    "lib/change/steps-files.c", "lib/change/stanza.c",
    # These are the one reader of the cluster's own files.
    "lib/cluster/definition-file.c", "lib/cluster/generation.c", "lib/cluster/report.c",
    # These are tools for one file, which need not be the node's.
    "cmd/fstab/", "cmd/stanza/",
)


def part_of(path):
    return path.parts[1] if path.parts[0] == "lib" and len(path.parts) > 2 else path.parts[0]


def complaints(path, source):
    own = part_of(path)
    for header in re.findall(r'^#include "(.+/.+)"', source, re.MULTILINE):
        other = part_of(Path(header))
        if other != own and RANK[other] >= RANK[own] and (own, other) != ("hooks", "cmd"):
            yield f"{path}: {own} must not include {header}"
    if RANK[own] > RANK["node"] and not str(path).startswith(MAY_READ):
        for call in READS_THE_NODE.finditer(source):
            yield f"{path}: {own} must ask lib/node, and not call {call[0].split('(')[0]}()"


def all_complaints():
    for folder in ("cmd", "hooks", "lib", "fstab-gen", "pve-config"):
        for file in sorted((TOP / folder).rglob("*.[ch]")):
            yield from complaints(file.relative_to(TOP), file.read_text())


if __name__ == "__main__":
    sys.exit("\n".join(all_complaints()) or None)
