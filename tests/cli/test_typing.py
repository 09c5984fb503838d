"""What people type works, or the error shows the right form."""
import re
import shlex

import pytest

from support.manual import PROGRAMS, flags_by_command
from support.programs import run
from support.root import CONFIG, FSTAB, Root

SOURCE = "192.0.2.1:/export/vm"
PLAIN = f"fast {SOURCE}"


@pytest.fixture
def root(tmp_path):
    return Root(tmp_path)


def mistake(*words):
    error = run("pve-nfs-rdma", *words, "--json", status=2).json["error"]
    return f"{error['cause']}\n{error['remedy']}"


@pytest.mark.parametrize("typed, meant", [
    ("fast --server 192.0.2.1 --export /export/vm", PLAIN),
    ("nfs fast -server 192.0.2.1 -export /export/vm --shared 1", PLAIN),
    (f"nfs {PLAIN} --shared", PLAIN),
    ("fast --server=2001:db8::1 --export=/vm", "fast [2001:db8::1]:/vm"),
    ("nfs --server 192.0.2.1 --export /export/vm", f"nfs {SOURCE}"),
    (f"{PLAIN} -content iso", f"{PLAIN} --content iso"),
    (f"{PLAIN} -o rdma", PLAIN),
    (f"{PLAIN} -overs=4.1 -o=noatime", f"{PLAIN} --options vers=4.1,noatime"),
    (f"{PLAIN} -options noatime", f"{PLAIN} --options noatime"),
    *[(f"{PLAIN} {flag}4.1", f"{PLAIN} --nfs-version 4.1")
      for flag in ("--vers ", "--vers=", "--version ", "--version=", "--nfsvers ", "-vers v")],
    (f"{PLAIN} --content images --content iso --options nconnect=4 --options noatime",
     f"{PLAIN} --content images,iso --options nconnect=4,noatime"),
    (f"{PLAIN} --prune-backups keep-last=1,keep-daily=2 --prune-backups keep-last=3",
     f"{PLAIN} --prune-backups keep-daily=2,keep-last=3"),
    (f"{PLAIN} --nodes pve1 --nodes=", PLAIN),
    (f"{PLAIN} --nconn 4 --s 1 --max-protected-backups -1",
     f"{PLAIN} --nconnect=4 --snapshot-as-volume-chain=1 --max-protected-backups=-1"),
    *[(f"{PLAIN} {flag} {quote}{items.replace(',', ', ')}{quote}", f"{PLAIN} {flag} {items}")
      for quote in ("'", "") for flag, items in (
          ("--standby", "192.0.2.2,192.0.2.3"), ("--content", "images,iso,backup"),
          ("--nodes", "pve1,pve2"), ("--options", "noatime,nconnect=4"),
          ("--prune-backups", "keep-last=1,keep-daily=2"), ("--bwlimit", "move=1,clone=2"),
          ("--content-dirs", "iso=a,backup=b"))],
    (f"{PLAIN} --bwlimit 'move=1, clone=2' --bwlimit ' move=3 , clone=4'",
     f"{PLAIN} --bwlimit move=3,clone=4"),
    (f"fast -o noatime, {SOURCE} --content iso, --nconnect 2",
     f"{PLAIN} -o noatime --content iso --nconnect 2"),
    (f"{PLAIN} --nodes all", PLAIN),
    (f"{PLAIN} --nodes pve1 --nodes ' ALL'", PLAIN),
    (f"{PLAIN} -o proto=RDMA", PLAIN),
    (f"{PLAIN} -o RDMA,Vers=4.1,NOATIME,X-a.B=C", f"{PLAIN} -o vers=4.1,noatime,X-a.B=C"),
    (f"{PLAIN} --transport Prefer-RDMA", f"{PLAIN} --transport prefer-rdma"),
    (f"{PLAIN} -o '(rw,noatime,vers=4.1,hard,proto=rdma,port=20049)' -o (nconnect=4, nodev)",
     f"{PLAIN} -o noatime,vers=4.1,nconnect=4,nodev"),
    (f"--nconnect 4 -- {PLAIN}", f"{PLAIN} --nconnect 4")])
def test_other_forms_mean_the_same(tmp_path, typed, meant):
    first, second = Root(tmp_path / "typed"), Root(tmp_path / "meant")
    assert "warning" not in first.pnr("add", *shlex.split(typed)).err
    second.pnr("add", *meant.split())
    assert first.files() == second.files()


@pytest.mark.parametrize("typed, shown", [
    (f"add {PLAIN} /mnt/vm", "--path /mnt/vm"),
    ("add fast 192.0.2.1 /export/vm", "one word, SERVER:/EXPORT"),
    (f"add {PLAIN} --content images iso", "joined by commas"),
    (f"add {PLAIN} nconnect=4", "mount options follow --options"),
    (f"add {PLAIN} --dry-run 1", "take no value"),
    ("add fast --server 192.0.2.1", "need each other"),
    ("add fast --server 192.0.2.1 --export vm", "starts with '/'"),
    (f"add {PLAIN} --export /other", "either"),
    (f"add {PLAIN} --version", "--nfs-version"),
    (f"add {PLAIN} --vers", "--nfs-version"),
    (f"add {PLAIN} --vers 5", "3, 4.0, 4.1 and 4.2"),
    (f"add {PLAIN} --conetnt iso", "is it --content?"),
    (f"add {PLAIN} -contnet iso", "is it --content?"),
    (f"add {PLAIN} --dryrun", "is it --dry-run?"),
    (f"add {PLAIN} -n", "is it --dry-run?"),
    (f"add {PLAIN} --mountpoint=/mnt/vm", "is it --path?"),
    (f"add {PLAIN} --tcp", "is it --transport?"),
    (f"add {PLAIN} -host 192.0.2.1", "is it --server?"),
    (f"add {PLAIN} --con iso", "--content or --content-dirs"),
    (f"add {PLAIN} --is_mountpoint yes", "add sets that key"),
    (f"add {PLAIN} --rsize 65536", "go in --options"),
    (f"add {PLAIN} --dry-run=0", "takes no value"),
    (f"add {PLAIN} --path --dry-run", "'--path DIR'"),
    (f"add {PLAIN} \u2013dry-run", "long dash"),
    ("add", f"'pve-nfs-rdma add {PLAIN}"),
    ("remove fast --force", "never removes a storage that is in use"),
    ("doctor --nodes pve1 fast pve2", "joined by commas"),
    *[(f"{command} --nodes pve1", "--nodes needs --all-nodes")
      for command in ("status", "doctor", "hook install")],
    ("status --version 4.1", "cannot choose an NFS version"),
    ("shim enabel", "is it 'enable'?"),
    ("hook local", "it needs install")])
def test_the_error_shows_the_right_form(root, typed, shown):
    command, *words = typed.split()
    before = root.files()
    assert shown in mistake(command, "--root", root.path, *words)
    assert root.files() == before


@pytest.mark.parametrize("typed, meant", [
    ("stauts", "status"), ("STATUS", "status"), ("ls", "list"), ("rm", "remove"),
    ("benchmark", "bench"), ("doc", "doctor"), ("help ad", "add"), ("xyz", None)])
def test_the_nearest_command_is_suggested(typed, meant):
    assert re.findall(r"is it '(.*)'", mistake(*typed.split())) == ([meant] if meant else [])


def test_an_option_before_the_command():
    assert "'pve-nfs-rdma status --verbose'" in mistake("--verbose", "status")


@pytest.mark.parametrize("name", ["text,json", "prometheus,nagios", "yaml", ""])
def test_one_output_format_is_needed(root, name):
    done = root.pnr("status", "--output-format", name, status=2)
    assert not done.out and "only one: text, json, prometheus or nagios" in done.err


def test_of_two_values_the_last_counts_and_the_first_is_named(root):
    done = root.pnr("add", "fast", SOURCE, "--nconnect", 2, "--nconnect", 4)
    assert "ignored --nconnect 2" in done.err and "nconnect=4" in root.fstab.read_text()
    assert "warning" not in root.pnr("add", "fast", "--nconnect", 4, "--nconnect", 4).err


def test_the_version_of_the_program_is_still_there():
    assert {run("pve-nfs-rdma", *words.split()).out
            for words in ("--version", "add --version", "add --vers", "status fast --version")
            } == {run("pve-nfs-rdma-fstab", "--version").out}


@pytest.mark.parametrize("program", PROGRAMS)
def test_help_has_examples_that_use_the_commands_flags(program):
    assert run(program, status=2).out == run(program, "--help").out
    for command, flags in flags_by_command(program).items():
        text = run(program, *command.split(), "--help").out
        assert not command or run(program, "help", command).out == text
        example, = re.findall(f"^Example: {program} {command}(.*)", text, re.M)
        assert set(re.findall(r"--[\w-]+", example)) <= flags


def test_the_fstab_tool_has_the_same_habits():
    def tool(*words):
        return run("pve-nfs-rdma-fstab", "help", SOURCE, *words)

    assert "vers=4.1,nconnect=4,hard,noatime" in tool(
        "--vers", "4.1", "-o", "nconnect=4", "-o", "noatime").out
    assert "does not use RDMA" in tool("-o", "rw,proto=tcp").err
    assert not tool("-o", "rw,proto=tcp", "--transport", "tcp").err


def install_pve(root, version):
    root.write("var/lib/dpkg/status", f"Package: libpve-storage-perl\nVersion: {version}\n")


@pytest.mark.parametrize("content", ["vm-vol", "vm-state", "ct-vol"])
def test_the_volume_types_of_proxmox_9_3_are_guest_disks(root, content):
    def add(*more, status):
        return root.pnr("add", "fast", SOURCE, "--content", content, "--json", *more,
                        status=status).json

    install_pve(root, "9.1.7")
    error = add(status=1)["error"]
    assert error["code"] == "pve-too-old" and content in error["what"]
    install_pve(root, "9.1.26")
    assert add("-o", "soft", status=1)["error"]["code"] == "soft-mount"
    add(status=0)
    assert f"content {content}\n" in root.config.read_text()
    assert "boot-wait" not in root.fstab.read_text()


@pytest.mark.parametrize("more, proto, warns", [
    ([], "tcp", True), (["--transport", "tcp"], "tcp", False),
    (["--transport", "rdma"], "rdma", False)])
def test_pasted_options_do_not_choose_tcp_silently(root, more, proto, warns):
    done = root.pnr("add", "fast", SOURCE, "-o", "rw,hard,proto=tcp,port=2049,sec=sys", *more)
    assert f"proto={proto}," in root.fstab.read_text()
    assert ("does not use RDMA" in done.err) == warns


def test_options_that_are_replaced_are_named(root):
    root.pnr("add", "fast", SOURCE, "-o", "noatime,nodev,rsize=262144,sec=sys,nconnect=4")
    warning, = root.pnr("add", "fast", "-o", "dev,rsize=524288", "--json").json["warnings"]
    assert "drops noatime,sec=sys;" in warning and "nconnect=4" in root.fstab.read_text()


def test_a_node_that_is_no_member_is_named(root):
    def warnings(nodes):
        return root.pnr("add", "fast", SOURCE, "--nodes", nodes, "--dry-run", "--json"
                        ).json["warnings"]

    assert warnings("pve1,pev2") == []
    root.join_cluster()
    assert warnings("pve1, pve2") == warnings("all") == []
    assert warnings("pve1,pev2") == [
        "check --nodes: the cluster has no node 'pev2'; is it 'pve2'?"]
    for nodes in ("pev2", "al", "pev1,pev2"):
        assert "the cluster has no node" in root.pnr(
            "add", "fast", SOURCE, "--nodes", nodes, "--dry-run", status=2).err


@pytest.mark.parametrize("program, command, status", [
    ("pve-nfs-rdma", "status", 1), ("pve-nfs-rdma", "add", 2), ("pve-nfs-rdma", "remove", 0),
    ("pve-nfs-rdma-stanza", "show", 1)])
def test_the_nearest_storage_is_suggested(root, program, command, status):
    root.pnr("add", "fast", SOURCE)
    for typed, suggested in (("fats", True), ("FAST", True), ("backups", False)):
        done = run(program, command, "--root", root.path, typed, status=status)
        assert ("is it 'fast'?" in done.err) == suggested


def stanza_set(root, *words, **more):
    return run("pve-nfs-rdma-stanza", "set", "--root", root.path, *words, **more)


def test_all_nodes_lifts_a_restriction(root):
    for lift in (lambda: root.pnr("add", "fast", "--nodes", "all"),
                 lambda: stanza_set(root, "fast", "nodes=all")):
        root.pnr("add", "fast", SOURCE, "--nodes", "pve1")
        assert "\tnodes pve1\n" in root.config.read_text()
        lift()
        assert "nodes" not in root.config.read_text()


def test_a_node_may_be_named_all(root):
    root.join_cluster()
    members = root.path / "etc/pve/.members"
    members.write_text(members.read_text().replace("pve2", "all"))
    for restrict in (lambda: root.pnr("add", "fast", "--nodes", "all"),
                     lambda: stanza_set(root, "fast", "nodes=all")):
        root.pnr("add", "fast", SOURCE, "--nodes", "")
        restrict()
        assert "\tnodes all\n" in root.config.read_text()


def test_a_stanza_gets_options_as_mount_needs_them(root):
    stanza_set(root, "nas", "--type", "nfs", "server=nas", "export=/vm",
               "options=(vers=4.2, proto=RDMA)")
    assert "\toptions vers=4.2,proto=rdma\n" in root.config.read_text()


def test_standbys_that_were_edited_into_a_stanza_may_have_spaces(root):
    root.append(root.config, "nfsrdma: fast\n\tserver 192.0.2.1\n\texport /vm\n"
                             "\tnfsrdma-standby 192.0.2.2, 192.0.2.3\n")
    listed = run("pve-nfs-rdma-stanza", "list", "--root", root.path, "--json").json["storages"]
    assert [each["properties"].get("nfsrdma-standby") for each in listed
            if each["id"] == "fast"] == ["192.0.2.2,192.0.2.3"]


@pytest.mark.parametrize("options", ["proto=RDMA", "(rw,proto=rdma)"])
def test_fstab_is_still_read_as_mount_reads_it(root, options):
    root.append(root.fstab, f"{SOURCE} /mnt/vm nfs {options} 0 0\n")
    findings = run("pve-nfs-rdma-fstab", "--check", root.fstab, "--json").json["findings"]
    assert [each["code"] for each in findings] == ["bad-entry"]


@pytest.mark.parametrize("server", [
    "192.0.2", "192.0.2.256", "192.0.2.1.1", "192.0.2.010", "192.0.21", "1920021", "0xc0000201",
    "192.0.2.l", "192.O.2.1", "l92.0.2.1", "192.0.2.1O", "192.0.2l", "192.0-2.1", "[192.0.2]"])
def test_a_mistyped_address_is_no_host_name(root, server):
    before = root.files()
    for done in (root.pnr("add", "fast", f"{server}:/vm", status=2),
                 root.pnr("add", "fast", "--server", server, "--export", "/vm", status=2),
                 run("pve-nfs-rdma-fstab", "fast", f"{server}:/vm", status=2),
                 stanza_set(root, "nas", "--type", "nfs", f"server={server}", "export=/vm",
                            status=2)):
        assert "mistyped IPv4 address" in done.err
    assert root.files() == before


@pytest.mark.parametrize("command", ["scan", "doctor"])
def test_a_mistyped_address_is_not_called(command):
    assert "mistyped IPv4 address" in mistake(command, "127.0.1")


@pytest.mark.parametrize("server", [
    "nas1", "3par", "nas.10g", "10.1.example.com", "192.0.2.1.example", "192-0-2-1",
    "[2001:db8::1]", "[::ffff:192.0.2.1]"])
def test_a_name_may_hold_numbers(root, server):
    root.pnr("add", "fast", f"{server}:/vm")
    assert f"\n{server}:/vm " in root.fstab.read_text()


def test_a_stored_address_with_leading_zeros_works_and_is_named(root):
    root.pnr("add", "fast", SOURCE)
    root.fstab.write_text(root.fstab.read_text().replace("192.0.2.1", "192.0.2.001"))
    root.pnr("add", "fast", "--nconnect", 2)
    assert re.search(r"^192.0.2.001:/export/vm .*nconnect=2", root.fstab.read_text(), re.M)
    findings = run("pve-nfs-rdma-fstab", "--check", root.fstab, "--json", status=None).json
    assert "mistyped-address" in [each["code"] for each in findings["findings"]]


@pytest.mark.parametrize("words, limit", [
    (["a" * 201, SOURCE], "200 characters"),
    (["fast", "a" * 254 + ":/vm"], "253 characters"),
    (["fast", "a" * 2000 + ":/vm"], "253 characters"),
    (["fast", "nas:/" + "a" * 1024], "1024 bytes"),
    (["fast", SOURCE, "--path", "/" + "a" * 248], "248 bytes"),
    (["fast", SOURCE, "--path", "/" + "a-" * 60 + "a"], "253 bytes"),
    (["fast", SOURCE, "-o", "a" * 1024], "1023 bytes"),
    (["fast", SOURCE, "-o", "rw," * 3000 + "rw"], "8191 bytes"),
    (["fast", SOURCE, "--standby", "192.0.2.2,192.0.2.3,192.0.2.4,192.0.2.5"], "at most 3"),
    (["fast", SOURCE, "--boot-wait", "86401"], "86400"),
    (["fast", SOURCE, "--timeout", "86401"], "86400")], ids=lambda value: str(value)[:20])
def test_a_refusal_for_size_names_its_limit(root, words, limit):
    assert limit in mistake("add", "--root", root.path, *words)


def test_too_many_words_name_their_limit(root):
    assert "more than 64" in stanza_set(root, "local", *["--delete=nodes"] * 65, status=2).err
    assert "at most 64" in stanza_set(root, "local", *["shared=0"] * 64, status=2).err


HAND_MADE = "dir: fast\n\tpath /mnt/fast\n\tshared 1\n\n"
BOTH = CONFIG.decode() + HAND_MADE


@pytest.mark.parametrize("config, cause", [
    (BOTH.replace("\n", "\r\n").encode(), "CRLF line ends"),
    (BOTH.replace("\n", "\r").encode(), "carriage returns"),
    (BOTH.encode("utf-16"), "UTF-16"),
    (HAND_MADE.encode("utf-8-sig"), "byte order mark"),
    (BOTH.replace("\n\n", "\n").encode(), "no empty line"),
    (BOTH.replace("fast\n", "slow\n").replace("\n\n", "\n").encode(), "has no 'fast'")],
    ids=lambda value: value if isinstance(value, str) else "")
def test_adopt_names_what_hides_the_stanza(tmp_path, config, cause):
    root = Root(tmp_path, FSTAB + f"{SOURCE} /mnt/fast nfs rdma,port=20049 0 0\n".encode(), config)
    before = root.files()
    assert cause in mistake("add", "--root", root.path, "fast", "--adopt")
    assert root.files() == before
