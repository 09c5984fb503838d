"""What the programs say of themselves in --help, and what the manual says."""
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


def anchors(page):
    text = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", text, re.M)}


def broken_links(folder):
    """Of README.md and docs/ in that directory."""
    def works(page, link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return target.exists() and (not anchor or anchor in anchors(target))

    return [f"{page.name}: {link}" for page in (folder / "README.md", *folder.glob("docs/*.md"))
            for link in re.findall(r"\]\((?!https?:)([^)]+)\)", page.read_text())
            if not works(page, link)]
