"""The manual agrees with the programs. tests/fast/test_manual.py runs its examples."""
import re
import shlex

import pytest

from support.manual import broken_links, flags_by_command
from support.programs import TOP
from support.promises import given_names

PAGES = [TOP / "README.md", *sorted(TOP.glob("docs/*.md"))]


def test_every_link_works():
    assert broken_links(TOP) == []


def test_the_readme_leads_to_every_page():
    readme = (TOP / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_one_page_has_every_error_code_and_no_other():
    codes = given_names()["codes"]
    cells = re.findall(r"^\| (`.*?) \|", (TOP / "docs/errors.md").read_text(), re.M)
    assert sorted(re.findall("`(.+?)`", " ".join(cells))) == sorted(codes)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_use_only_commands_and_flags_that_exist(page):
    pattern = r"(?:^ *(?:[$#] )?|`)(pve-nfs-rdma(?:-fstab|-stanza)? [-a-z][^`\n#|]*)"
    for line in re.findall(pattern, page.read_text(), re.M):
        program, *words = shlex.split(line)
        commands = flags_by_command(program)
        if "" in commands or words[0] in commands or line.count("--"):
            known = commands.get("") or commands[words[0]]
            assert {word for word in words if word.startswith("--")} <= known, line
