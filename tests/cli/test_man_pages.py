"""The man pages keep up with --help."""
import re

import pytest

from support.manual import PROGRAMS, flags_by_command
from support.programs import TOP


def flags_in(text):
    return set(re.findall(r"\*(--[\w-]+)\*", text))


@pytest.mark.parametrize("program", [*PROGRAMS, "hook"])
def test_each_command_has_its_flags_and_no_others(program):
    page = next(TOP.glob(f"[ch]*/*/*{program}.8.scd")).read_text()
    sections = {part.split()[0]: part for part in re.split(r"^##? ", page, flags=re.M)}
    common = flags_in(sections["OPTIONS"])
    for command, flags in flags_by_command(program).items():
        assert flags_in(sections[command or "OPTIONS"]) | common == flags, command


def test_every_program_has_a_page():
    folders = [main.parent for main in TOP.glob("[ch]*/*/main.c")]
    assert folders and [folder for folder in folders if not list(folder.glob("*.8.scd"))] == []
