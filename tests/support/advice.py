"""Finds the commands that the programs' messages name, in their source."""
import re

from support.programs import TOP

LITERAL = r'"(?:[^"\\\n]|\\.)*"'
# Literals that the compiler joins, with the macros between and after them.
MESSAGE = re.compile(rf"(LOG_DEBUG,\s*)?({LITERAL}(?:\s*(?:{LITERAL}|[A-Z][A-Z_]+\b))*)")
NOT_TEXT = re.compile(rf"({LITERAL})|/\*.*?\*/|'(?:\\.|[^'\\])'", re.DOTALL)
COMMAND = re.compile(r"(?<![\w%])'([a-z][\w-]+ [^']*)'|^((?:pve-nfs-rdma|pvesm|systemctl) .*)")
PLACEHOLDERS = {"ID": "fast", "MOUNT-POINT": "/srv/vm", "ADDRESS": "198.51.100.1",
                "SERVER:/EXPORT": "192.0.2.1:/export/vm"}


def messages(source):
    for is_debugging, parts in MESSAGE.findall(NOT_TEXT.sub(lambda found: found[1] or "", source)):
        if not is_debugging:
            yield "".join(part[1:-1] if part[0] == '"' else part
                          for part in re.findall(rf"{LITERAL}|\w+", parts))


def printed_commands():
    """Each command that is quoted in a message, or is a whole one, and a file that has it."""
    return {quoted or whole: str(file.relative_to(TOP))
            for folder in ("cmd", "hooks", "lib", "fstab-gen", "pve-config")
            for kind in ("c", "h", "def") for file in (TOP / folder).rglob(f"*.{kind}")
            for message in messages(file.read_text())
            for quoted, whole in COMMAND.findall(message)}


def command_in(advice, template):
    """The quoted command that has the form of `template`, with its placeholders filled in."""
    pattern = re.sub("%[su]|PNR_[A-Z_]+", "[^']*", re.escape(template))
    found = re.search(f"'((?:pve-nfs-rdma )?{pattern})'", advice)
    assert found, f"'{template}' is not in: {advice}"
    return " ".join(PLACEHOLDERS.get(word, word) for word in found[1].split(" "))
