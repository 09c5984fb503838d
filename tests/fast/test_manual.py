"""Runs the manual's examples page after page on a cluster, over TCP, which is all it has."""
import re

from support.fast import wait_for
from support.programs import TOP

PAGES = ("README.md", "docs/getting-started.md", "docs/cluster.md", "docs/guests.md",
         "docs/hooks.md", "docs/first-node.md", "docs/maintenance.md")
# tests/lab/test_late_writes.py runs these in one.
WITHOUT_AN_OUTAGE = {"abandon": "not-cut-off", "release": "nothing-held"}


def examples(page):
    """Its calls of our program. The others need Proxmox VE itself, or a package to install."""
    blocks = re.findall(r"^```sh\n(.*?)^```", (TOP / page).read_text(), re.M | re.S)
    return [re.sub(r" add \w+ \S+:/\S+", r"\g<0> --transport tcp", line)
            for line in re.findall(r"^pve-nfs-rdma .*", "".join(blocks), re.M)]


def test_the_examples_work(cluster, export):
    node = cluster.pve1
    cluster.nas.export("/export/library")
    ran = 0
    for page in PAGES:
        if page != PAGES[0] and not node.succeeds("grep -q id=fast /etc/fstab"):
            node.add("fast", export, "--all-nodes")
        for example in examples(page):
            done = node.run(example, status=None)
            # The manual says to run the line that this error prints.
            if "hook install" in example and done.status:
                node.run(re.search("'(pvesm set local .*?)'", done.out)[1])
                done = node.run(example, status=None)
            refusal = WITHOUT_AN_OUTAGE.get(example.split()[1])
            assert refusal in done.err if refusal else done.status == 0, f"{page}: {done!r}"
            ran += 1
            if example.endswith("--this-node"):
                wait_for(lambda: not node.pnr("status", "--all-nodes", status=None).status)
                node.pnr("status", "fast", "--all-nodes")
    assert ran > 12
    assert "backup,iso,vztmpl,snippets" in node.read("/etc/pve/storage.cfg")

    by_hand = re.search(r"```sh\n(umount .*?)```", (TOP / PAGES[-1]).read_text(), re.S)[1]
    node.run("systemctl stop pve-nfs-rdma-sync")
    node.stop_keeper("library")
    node.run(by_hand.replace("fast", "library"))
    node.run("! grep library /etc/fstab /proc/mounts && ! ls -A /mnt/pve /var/lib/pve-nfs-rdma "
             "/etc/systemd/system | grep library")
