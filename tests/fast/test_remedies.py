"""Every command that an error or a finding advises is run as printed, and ends the fault."""
import errno
import json
import re
import shutil

import pytest

from support import plugin
from support.advice import command_in, printed_commands
from support.cluster import SYNC, definition, undefine
from support.data import active_on, copy_of, point_fstab_at
from support.fast import wait_for
from support.fuse import refuse
from support.verdicts import keepers_verdict

FAST = "/mnt/pve/fast"
MARKER = ".pve-nfs-rdma.fast"
ADD = "pve-nfs-rdma add %s%s"

# These show something and change nothing, or are no commands.
HARMLESS = re.compile(r"""
    pve-nfs-rdma\ (doctor|scan|status|list|probe|%s) | pve-nfs-rdma-fstab\ --check
    | du | grep | journalctl | pve-nfs-rdma\ PNR_VERSION
    | pve-nfs-rdma-stanza\ (check|list) | ip\ (address|route\ get) | rdma\ (link|resource) | ulimit
    | rpcinfo | pvecm\ (nodes|status) | pvesm\ (scan|status) | systemctl\ status
    | bond- | mtu | try\ later | fast\ 192 | row | pve-nfs-rdma\ (add|set|hook\ install)$
    | ip\ (route|rule)$ | pve-nfs-rdma\ (is\ |writes\ |add\ --type\ nfsrdma$|$) | set\ --type$
""", re.VERBOSE)
# What this tier cannot run, or cannot see the effect of.
OUT_OF_REACH = {
    "packages": r"apt |make install",
    "the kernel's modules": r"modprobe |update-initramfs |proxmox-boot-tool |echo options nfs ",
    "the kernel's NFS client": r"nfsidmap ",
    "an adapter": r"dcb |ethtool |mkdir TOS_FOLDER|add ID --nconnect",
    "a shell on the server": r"exportfs ",
    "Proxmox VE itself": r"pvecm updatecerts|pvenode startall|systemctl restart pve-cluster"
                         r"|pvesm remove$",
    "HA, so tests/fast/test_ha.py runs them": r"ha-manager (set|status)",
    "the reader's own shell": r"hash -r",
    "RDMA, so tests/lab/test_failover.py runs them":
        r"pve-nfs-rdma (set %s --standby|set %s --nconnect 4|switch %s %s --restarted)",
    "a fence, so tests/lab/test_late_writes.py runs them": r"pve-nfs-rdma (abandon|release) %s"
                                                           r"|PNR_(ABANDON|RELEASE)_COMMAND",
}

CASES = {}


def advises(*commands, flags=""):
    """
    Lists a case, which makes a fault and returns its complaint: a function that gives the advice,
    or something false once the fault is gone. `commands` are as in the source, and get `flags`.
    """
    def enter(case):
        CASES[case.__name__] = case, commands, flags
        return case
    return enter


def status(node, name="fast"):
    def complaint():
        found = node.pnr("status", name, "--json", "--timeout", 30, status=None).json["storages"][0]
        return (found["fault"] or found["drift"]) and f"'{found['next_command']}'"
    return complaint


def doctor(node, check, *arguments):
    def complaint():
        checks = node.pnr("doctor", "--json", *arguments, status=None).json["checks"]
        return " ".join(found["remedy"] for found in checks
                        if found["id"] == check and found["state"] in ("warning", "failed"))
    return complaint


def failure(node, *arguments):
    """The remedy of the error, or else the warnings."""
    def complaint():
        result = node.pnr(*arguments, "--json", status=None).json
        return result["error"]["remedy"] if "error" in result else " ".join(
            result.get("warnings", []))
    return complaint


def until(is_done, complaint):
    return lambda: not is_done() and complaint()


def add_stanza(node, heading, *settings):
    with open(node.lab.etc_pve / "storage.cfg", "a") as config:
        config.write("\n\t".join([heading, *settings]) + "\n\n")


def add_line(node, export, options="proto=tcp,vers=4.2", path=FAST):
    node.run(f"echo {export.source} {path} nfs {options} 0 0 >>/etc/fstab; mkdir -p {path}")


def add_pve_nfs(node, export, name="fast"):
    add_stanza(node, f"nfs: {name}", f"server {node.lab.nas.address}", f"export {export.path}",
               f"path /mnt/pve/{name}", "content images")


def stop_keeper(node):
    node.stop_keeper("fast")


# What status advises


@advises(ADD)
def a_stale_share(node, export):
    node.add("fast", export)
    stop_keeper(node)
    export.make_stale()
    return status(node)


@advises(ADD)
def too_few_connections(node, export):
    node.add("fast", export, "--nconnect", 4)
    export.mounts[-1].options["nconnect"] = "2"
    return status(node)


@advises(ADD)
def an_export_that_is_right_again(node, export):
    node.add("fast", export)
    stop_keeper(node)
    disk = export.replace()
    advice = status(node)()
    export.replace(disk)
    return until(lambda: not status(node)(), lambda: advice)


@advises(ADD)
def a_deleted_marker(node, export):
    node.add("fast", export)
    wait_for(lambda: keepers_verdict(node, "fast") == ("ok", None))
    (export.directory / "images/disk.raw").touch()
    shutil.rmtree(export.directory / MARKER)
    return status(node)


@advises("pve-nfs-rdma set %s %s --accept-share")
def a_replica_of_a_server_that_is_gone(node, export):
    node.add("fast", export)
    replica = copy_of(node.lab, export)
    export.hang(probe_answers=True)
    node.wait_for_keeper("fast", "fast is hung")
    return until(lambda: active_on(node) == replica.directory,
                 failure(node, "set", "fast", replica.source))


@advises("pve-nfs-rdma %s %s %s")
def a_line_that_was_pointed_at_a_copy(node, export):
    node.add("fast", export)
    undefine(node.lab)
    point_fstab_at(node, copy_of(node.lab, export).source)
    return failure(node, "add", "fast")


@advises("pve-nfs-rdma set %s SERVER:/EXPORT --accept-share")
def nodes_that_were_on_different_data(node, export):
    node.add("fast", export)
    record = node.lab.etc_pve / "pve-nfs-rdma/fast.generation"
    split = json.loads(record.read_text()) | {"differing": "pve2"}
    record.write_text(json.dumps(split | {"number": split["number"] + 1}))
    node.wait_for_keeper("fast", "different directories")
    return lambda: node.status("fast")["remedy"]


@advises(ADD)
def an_unregistered_share_without_keeper_and_mount(node, export):
    node.add("fast", export, "--no-register")
    stop_keeper(node)
    node.run(f"umount {FAST}")
    return lambda: status(node)() or "fast" in node.read("/etc/pve/storage.cfg")


@advises(ADD)
def a_guard_link_that_nothing_puts_back(node, export):
    a_missing_guard_link(node, export)
    found = node.status("fast")
    assert (found["state"], found["fault"]) == ("degraded", "guard-stuck")
    return status(node)


@advises(ADD)
def a_stanza_that_has_lost_its_guard(node, export):
    node.add("fast", export)
    node.run("pvesm set fast --delete is_mountpoint")
    return status(node)


def add_without(two, node, export):
    node.lab.start([two])
    two.run(f"systemctl stop {SYNC}")
    node.add("fast", export)


@advises(ADD)
def a_node_that_does_not_follow(node, export):
    add_without(node.lab.pve2, node, export)
    return node.lab.pve2, status(node.lab.pve2)


def freeze_keeper(node, export):
    node.add("fast", export)
    wait_for(lambda: keepers_verdict(node, "fast") == ("ok", None))
    node.run(f"kill -STOP {node.keeper('fast')}; touch -d -1min /run/pve-nfs-rdma/fast.keeper")


@advises("systemctl restart PNR_KEEPER_UNIT")
def a_stuck_keeper(node, export):
    freeze_keeper(node, export)
    return status(node)


@advises("pvesm set %s --disable 0")
def a_disabled_storage(node, export):
    node.add("fast", export)
    node.run("pvesm set fast --disable 1")
    return status(node)


@advises("pve-nfs-rdma remove %s --this-node")
def a_removed_storage(node, export):
    traces = node.traces()
    node.add("fast", export)
    node.run("pvesm remove fast")
    return until(lambda: node.traces() == traces, status(node))


@advises("pve-nfs-rdma remove %s --this-node")
def a_storage_for_other_nodes(node, export):
    node.add("fast", export)
    node.run("pvesm set fast --nodes pve2")
    return until(lambda: node.pnr("status", status=None).status == 0, status(node))


@advises("pve-nfs-rdma add ID --adopt --path %s", flags="--transport tcp")
def a_mount_that_is_written_nowhere(node, export):
    export.claims = {"proto": "rdma"}
    node.mount(export.source, "/srv/vm")
    advice = node.pnr("status").out
    export.heal()
    return until(lambda: node.is_guarded("fast"), lambda: advice)


# What doctor advises


@advises(ADD)
def a_missing_ordering(node, export):
    node.add("fast", export)
    node.run("rm -r /etc/systemd/system/mnt-pve-fast.mount.d")
    return doctor(node, "ordering")


@advises(ADD)
def a_missing_guard_link(node, export):
    node.add("fast", export)
    stop_keeper(node)
    node.run("rm /var/lib/pve-nfs-rdma/fast")
    return doctor(node, "drift")


@advises(ADD)
def a_share_that_is_not_mounted(node, export):
    node.add("fast", export)
    stop_keeper(node)
    node.run(f"umount {FAST}")
    return doctor(node, "mounted")


@advises(ADD)
def a_hand_made_line_under_the_clusters_stanza(node, export):
    node.add("fast", export)
    node.pnr("remove", "fast", "--this-node")
    add_line(node, export)
    return doctor(node, "guard")


@advises("pve-nfs-rdma add %s --all-nodes")
def a_node_that_was_left_out(node, export):
    add_without(node.lab.pve2, node, export)
    return doctor(node.lab.pve2, "guard")


@advises("pve-nfs-rdma add %s")
def an_edited_line(node, export):
    node.add("fast", export)
    node.run("systemctl stop pve-nfs-rdma-sync; sed -i s/nofail,// /etc/fstab")
    return doctor(node, "edited")


@advises("pve-nfs-rdma add ID --adopt --path %s", flags="--transport tcp")
def a_line_that_guests_do_not_wait_for(node, export):
    add_line(node, export, "proto=tcp,vers=4.2,nofail", "/srv/vm")
    node.run("mount /srv/vm")
    return doctor(node, "ordering", "/srv/vm")


@advises(ADD, flags="--transport tcp")
def a_storage_that_nothing_mounts_at_boot(node, export):
    (export.directory / "pve").mkdir()
    node.mount(export.source, "/srv/vm")
    add_stanza(node, "dir: vms", "path /srv/vm/pve", "content images", "is_mountpoint /srv/vm")
    return doctor(node, "ordering")


@advises("pve-nfs-rdma add ID --adopt --path MOUNT-POINT", flags="--root /")
def an_rdma_line_without_a_keeper(node, export):
    add_line(node, export, "proto=rdma,port=20049,vers=4.2,hard,nofail,_netdev", "/srv/vm")
    return lambda: "--adopt" in (
        said := node.run("pve-nfs-rdma-fstab --check /etc/fstab", None).out) and said


@advises("pve-nfs-rdma add %s")
def all_that_is_wrong_with_a_hand_made_share(node, export):
    add_line(node, export, "proto=tcp,vers=4.2,soft,nofail")
    add_stanza(node, "dir: fast", f"path {FAST}", "content images", "shared 1")
    node.run(f"mount {FAST}")
    return doctor(node, "adoption")


@advises("systemctl start %s")
def a_stopped_keeper(node, export):
    node.add("fast", export)
    stop_keeper(node)
    return doctor(node, "keeper")


@advises("systemctl restart %s")
def a_keeper_that_doctor_finds_stuck(node, export):
    freeze_keeper(node, export)
    return doctor(node, "keeper")


@advises("mount %s")
def a_hand_made_line_that_is_not_mounted(node, export):
    add_line(node, export)
    return doctor(node, "mounted", FAST)


@advises("pvesm set %s --is_mountpoint %s")
def an_unguarded_storage_inside_our_share(node, export):
    node.add("fast", export)
    add_stanza(node, "dir: inner", f"path {FAST}/inner", "content iso")
    return doctor(node, "guard")


@advises("pvesm set %s --is_mountpoint %s")
def an_unguarded_storage_on_a_hand_made_line(node, export):
    add_line(node, export)
    add_stanza(node, "dir: fast", f"path {FAST}", "content iso")
    return doctor(node, "guard")


@advises("pvesm set %s --is_mountpoint MOUNT-POINT")
def a_shared_directory_without_a_guard(node, export):
    add_stanza(node, "dir: fast", "path /srv/vm", "shared 1")
    return doctor(node, "guard")


@advises("pvesm set %s --shared 0")
def a_local_directory_that_is_called_shared(node, export):
    return a_shared_directory_without_a_guard(node, export)


@advises("mount --mkdir --bind --make-private %s /run/beneath", "chattr -i /run/beneath/%s")
def hidden_files(node, export):
    node.write(f"{FAST}/forgotten", "data")
    node.add("fast", export)

    def complaint():
        node.run("rm -f /run/beneath/fast/forgotten")
        return doctor(node, "hidden-files")()
    return complaint


@advises("chmod o+x", flags=f"{FAST}/dump")
def backups_that_containers_cannot_reach(node, export):
    node.add("fast", export, "--content", "backup")
    dump = export.directory / "dump"
    dump.chmod(0o700)
    mount, admit = export.mounts[-1], export.mounts[-1].admit

    def admit_by_mode(request, path):
        if request.uid and path.endswith("dump") and not dump.stat().st_mode & 0o001:
            refuse(errno.EACCES)
        admit(request, path)

    mount.admit = admit_by_mode
    return doctor(node, "container-backups")


# What add, remove and hook advise


@advises(ADD)
def a_change_that_had_to_wait_without_a_stanza(node, export):
    node.add("fast", export, "--no-register")
    node.start_guest(100, f"{FAST}/disk.raw")
    advice = failure(node, "add", "fast", "--options", "noatime", "--no-register")()
    node.stop_guest(100)
    config = node.read("/etc/pve/storage.cfg")
    return until(lambda: not status(node)() and node.read("/etc/pve/storage.cfg") == config,
                 lambda: advice)


@advises(ADD, flags="--transport tcp")
def adopting_a_storage_inside_a_share(node, export):
    add_pve_nfs(node, export)
    add_stanza(node, "dir: inner", f"path {FAST}/inner", "content iso", f"is_mountpoint {FAST}")
    return until(lambda: node.read("/etc/pve/storage.cfg").count("/pve-nfs-rdma/fast\n") == 2,
                 failure(node, "add", "inner", "--adopt"))


@advises("pve-nfs-rdma add %s --adopt", flags="--transport tcp")
def a_second_storage_for_the_same_disks(node, export):
    add_pve_nfs(node, export, "old")
    return until(lambda: node.is_guarded("old"),
                 failure(node, "add", "fast", export.source, "--transport", "tcp"))


@advises("pve-nfs-rdma add %s --adopt", flags="--transport tcp")
def an_adoption_that_waits_for_another_node(node, export):
    node.lab.start([node.lab.pve2])
    add_pve_nfs(node, export)
    return node.lab.pve2, until(lambda: "dir: fast" in node.read("/etc/pve/storage.cfg"),
                                failure(node, "add", "fast", "--adopt", "--transport", "tcp"))


@advises("pve-nfs-rdma remove %s --all-nodes")
def a_removal_that_was_killed(node, export):
    node.add("fast", export)
    (node.lab.etc_pve / "pve-nfs-rdma/fast.json").write_text(json.dumps(
        {"format": 1, "revision": 1, "removed": True, "nodes": {"pve1": "to-clean-up"}}))
    return until(lambda: definition(node.lab) is None, failure(node, "add", "fast"))


@advises("pvesm set %s --shared 1")
def a_storage_that_is_not_shared(node, export):
    node.lab.start([node.lab.pve2])
    node.add("fast", export, "--shared", 0)
    return failure(node, "add", "fast")


@advises("pve-nfs-rdma remove %s --this-node")
def the_way_back_to_proxmoxs_own_type(node, export):
    node.add("fast", export)
    return until(lambda: "fast" not in node.read("/etc/fstab"),
                 failure(node, "add", "fast", "--adopt", "--type", "nfs"))


@advises("pvesm set ID --disable 1")
def adding_a_disabled_storage(node, export):
    node.add("fast", export)
    return until(lambda: node.status("fast")["registration"] == "disabled",
                 lambda: node.pnr("add", "fast", "--disable", status=2).err)


@advises("add --no-register", flags="fast 192.0.2.1:/export/vm --root /image")
def an_image_without_proxmox(node, export):
    node.run("mkdir -p /image/etc; touch /image/etc/fstab")
    advice = failure(node, "add", "fast", export.source, "--root", "/image")()
    return until(lambda: "fast" in node.read("/image/etc/fstab"),
                 lambda: advice.replace("'add", "'pve-nfs-rdma add"))


@advises("pvesm remove %s")
def removing_a_share_with_a_storage_inside(node, export):
    node.add("fast", export)
    add_stanza(node, "dir: inner", f"path {FAST}/inner", "content iso")
    return failure(node, "remove", "fast")


@advises("pvesm remove %s")
def removing_someone_elses_storage(node, export):
    add_pve_nfs(node, export)
    return failure(node, "remove", "fast")


@advises("pvesm set %s --content %ssnippets")
def a_storage_without_snippets(node, export):
    return failure(node, "hook", "install")


@advises("pve-nfs-rdma set %s")
def following_without_a_definition(node, export):
    node.add("fast", export)
    undefine(node.lab)
    return failure(node, "add", "fast", "--follow")


@advises("rm PNR_DEFINITION_PATH", "pve-nfs-rdma set %s")
def a_damaged_definition(node, export):
    node.add("fast", export)
    node.run(": >/etc/pve/pve-nfs-rdma/fast.json")
    return failure(node, "set", "fast")


@advises("pve-nfs-rdma add %s --follow")
def setting_what_this_node_has_its_own_of(node, export):
    node.lab.start([node.lab.pve2])
    node.add("fast", export, "--all-nodes")
    node.pnr("add", "fast", "--boot-wait", 5)
    return failure(node, "set", "fast", "--boot-wait", 6, "--dry-run")


@advises("pve-nfs-rdma add %s --adopt --all-nodes", flags="--transport tcp")
def setting_someone_elses_storage(node, export):
    add_pve_nfs(node, export)
    return failure(node, "set", "fast", "--dry-run")


@advises("pve-nfs-rdma set %s --nconnect %u")
def another_nconnect_than_the_neighbours(node, export):
    node.add("fast", export)
    node.add("iso", node.lab.nas.export("/export/iso"))
    return failure(node, "add", "iso", "--nconnect", 2)


# The type nfsrdma


def add_with_plugin(node, export):
    plugin.install(node)
    node.add("fast", export, "--type", "nfsrdma")


@advises("pve-nfs-rdma set %s --type dir")
def leaving_the_plugins_type_for_nfs(node, export):
    add_with_plugin(node, export)
    return until(lambda: plugin.stanza(node)["type"] == "dir",
                 failure(node, "add", "fast", "--type", "nfs", "--adopt", "--dry-run"))


@advises("systemctl restart pve-nfs-rdma-sync")
def an_erased_entry(node, export):
    add_with_plugin(node, export)
    node.run("systemctl stop pve-nfs-rdma-sync")
    config = node.lab.etc_pve / "storage.cfg"
    config.write_text(re.sub(r"nfsrdma: fast\n(\t.*\n)*", "", config.read_text()))
    return doctor(node, "plugin")


@advises("pve-nfs-rdma add %s --type nfs --adopt")
def setting_the_type_nfs(node, export):
    node.add("fast", export)
    return until(lambda: plugin.stanza(node)["type"] == "nfs",
                 failure(node, "set", "fast", "--type", "nfs"))


@pytest.mark.parametrize("name", CASES)
def test_the_advice_ends_the_fault(node, export, name):
    case, commands, flags = CASES[name]
    made = case(node, export)
    where, complaint = made if isinstance(made, tuple) else (node, made)
    advice = complaint()
    assert advice, "the fault does not show"
    for template in commands:
        where.run(f"{command_in(advice, template)} {flags}")
    wait_for(lambda: not complaint(), 20, f"the end of: {advice}")


def test_every_command_that_is_advised_has_a_case():
    tested = {command for _, commands, _ in CASES.values() for command in commands}
    printed = printed_commands()
    untested = {command: file for command, file in printed.items()
                if command not in tested and not HARMLESS.match(command)
                and not re.match("|".join(OUT_OF_REACH.values()), command)}
    assert not untested
    assert tested <= set(printed)
