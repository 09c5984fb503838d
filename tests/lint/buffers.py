"""buffers.py FILE...: finds a PNR_FMT() or the like that is kept beyond the block that owns it.

Compilers miss that, because the buffer passes through a function.
"""
import re
import sys
from pathlib import Path

BUFFER = (r"(?:PNR_(?:FMT|L?PATH|SOURCE|DISK_OF_\w+|KERNEL_RELEASE|GUEST_NAME|SPAN_STRING"
          r"|FIRST_LINE|LINK_TARGET)|CLI_SIZE)\(")
VALUE = rf"(?:[^;(]*[?:]\s+)?{BUFFER}"
RETURNED = re.compile(rf"^\t+return {VALUE}", re.MULTILINE)
ASSIGNED = re.compile(rf"^(\t+)\*?(\w+)(?:[.\[]|->)?[\w.\[\]>+-]* =\s+{VALUE}", re.MULTILINE)


def outlives(source, assignment):
    """Whether the variable was declared outside the block, braced or not, that assigns to it."""
    indent, name = assignment.groups()
    if len(indent) == 1:
        return False
    openers = re.finditer(rf"^{indent[1:]}\S", source[:assignment.start()], re.MULTILINE)
    block = source[list(openers)[-1].start():assignment.start()]
    return not re.search(rf"^{indent}\w[\w() ]* \**{name}\b", block, re.MULTILINE)


def faults(files):
    for file in files:
        source = Path(file).read_text()
        kept = [found for found in ASSIGNED.finditer(source) if outlives(source, found)]
        for found in (*kept, *RETURNED.finditer(source)):
            line = source.count("\n", 0, found.start()) + 1
            yield f"{file}:{line}: this buffer ends with its block"


if __name__ == "__main__":
    sys.exit("\n".join(faults(sys.argv[1:])) or None)
