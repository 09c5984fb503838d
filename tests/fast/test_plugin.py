"""The type nfsrdma: a stand-in for pvesm drives the plugin, and that the real programs."""
import json
import time

import pytest

from support.cluster import FAST, SYNC, definition, line_of, listed, set_, settle, wait_for_sync
from support.fast import wait_for
from support.playbooks import Controller, hosts_of, task
from support.plugin import PLUGIN, install, pvesm, stanza, wait_for_report


@pytest.fixture
def nodes(cluster):
    """pve1 plays Proxmox VE 9, and pve2 plays 8."""
    install(cluster.pve1)
    install(cluster.pve2, release="pve8")
    pvesm(cluster.pve1, "set", "local")  # which sorts its content, as any later write would
    return cluster.members


def add(node, export, *arguments, name="fast", **more):
    server, path = export.source.split(":")
    return pvesm(node, "add", "nfsrdma", name, "--server", server, "--export", path,
                 "--nfsrdma-transport", "tcp", *arguments, **more)


def add_everywhere(nodes, export, *arguments):
    add(nodes[0], export, *arguments)
    for node in nodes:
        wait_for_sync(nodes[0], node, "applied")
        node.wait_until("cd /var/lib/pve-nfs-rdma; ls .fast.registered .fast.marked")


def state_of(node, name="fast"):
    """The words of its row in pvesm status, after the ID, and what went to stderr."""
    result = pvesm(node, "status")
    return next(line.split()[1:] for line in result.out.splitlines()
                if line.startswith(f"{name} ")), result.err


def wait_until_clean(nodes, traces):
    wait_for(lambda: settle(*nodes) or [node.traces() for node in nodes] == traces, 30, "cleanup")


def test_add_edit_and_remove_reach_every_node(cluster, nodes, export):
    one, two = nodes
    one.sshd.unreachable = two.sshd.unreachable = True
    before = [node.traces() for node in nodes]
    add_everywhere(nodes, export, "--content", "images", "--options", "noatime,vers=4.1")
    assert one.read("/etc/pve/storage.cfg").endswith(
        "nfsrdma: fast\n\tserver 192.0.2.1\n\tcontent images\n\texport /export/vm\n"
        "\tnfsrdma-transport tcp\n\tnfsrdma-version 4.1\n\toptions noatime\n"
        "\tpath /mnt/pve/fast\n\tshared 1\n\n")
    assert line_of(one) == line_of(two) and "vers=4.1" in line_of(one)
    assert (export.directory / ".pve-nfs-rdma.fast").is_dir()
    for node in nodes:
        assert node.nfs_mounts() == {FAST: export.source}
        assert state_of(node)[0][:2] == ["nfsrdma", "active"]
        row = node.status("fast")
        assert (row["state"], row["drift"], row["registered"]) == ("ok", [], True)

    # This is what the dialog sends.
    pvesm(one, "set", "fast", "--content", "images,iso", "--nodes", "", "--disable", "0",
          "--nfsrdma-nconnect", "4", "--nfsrdma-version", "4.1", "--prune-backups", "keep-all=1",
          "--delete", "max-protected-backups,options")
    assert (export.directory / "template/iso").is_dir()
    for node in nodes:
        wait_for_sync(one, node, "applied")
        assert "nconnect=4" in line_of(node) and "noatime" not in line_of(node)

    # Proxmox VE 8 does not tell the plugin of a deletion.
    pvesm(two, "set", "fast", "--options", "nodiratime", "--delete", "nfsrdma-nconnect")
    wait_for(lambda: settle(two, one) or all("nconnect" not in line_of(n) for n in nodes))
    assert "nodiratime" in line_of(one) and "nfsrdma-nconnect" not in stanza(one)

    pvesm(two, "remove", "fast")
    wait_until_clean(nodes, before)
    assert definition(cluster) is None
    assert all("restored" not in node.journal(SYNC) for node in nodes)


def test_a_failure_gives_our_cause_and_leaves_nothing(cluster, nodes, export):
    one, _ = nodes
    before = one.traces()
    cluster.nas.export("/export/iso")
    assert "offers: /export/iso, /export/vm\n" in pvesm(
        one, "add", "nfsrdma", "fast", "--server", cluster.nas.address, "--nfsrdma-transport",
        "tcp", status="fails").err
    export.mount_error = "mount.nfs: Protocol error"
    assert "Protocol error" in add(one, export, status="fails").err
    export.heal()

    for words, refusal in [
        (["--options", "noatime,x-systemd.before=ssh.service"], "meant for a program"),
        (["--options", " x-pve-nfs-rdma.boot-wait=86400"], "Proxmox VE would refuse|meant for"),
        (["--options", "X-mount.mode=777"], "meant for a program"),
        (["--options", "comment=systemd.automount"], "meant for a program"),
        (["--options", "noatime\n/dev/sda /root ext4"], "control characters"),
        (["--options", "--adopt"], "not safe in fstab"),
        (["--options", "bind"], "other than a new NFS mount"),
        (["--options", "soft"], "corrupts guest disks"),
        (["--server", "-oops"], "for server"),
        (["--export", "--dry-run"], "for export"),
        (["--nfsrdma-nconnect", "99"], "1 to 16"),
        (["--content-dirs", "iso=../../etc"], "without '..'"),
        (["--is_mountpoint", "no"], "unexpected property"),
        *((["--path", path], "beneath /mnt") for path in ("/home", "/mnt", "/mnt/pve/", "/mntx")),
        (["--path", "/mnt/../home"], "cannot use"),
    ]:
        error = add(one, export, *words, status="fails").err
        assert any(part in error for part in refusal.split("|")), (words, error)
    assert (one.traces(), definition(cluster)) == (before, None)

    add_everywhere(nodes, export)
    before = one.traces(), definition(cluster)["settings"]
    for options in ("x-systemd.requires=ssh.service", "soft"):
        error = pvesm(one, "set", "fast", "--options", options, status="fails").err
    assert "cannot change the storage 'fast': with soft" in error
    assert (one.traces(), definition(cluster)["settings"]) == before


def test_an_erased_entry_comes_back_and_a_removed_one_does_not(cluster, nodes, export):
    one, two = nodes
    add_everywhere(nodes, export, "--content", "images,backup", "--prune-backups", "keep-last=3")
    config = cluster.etc_pve / "storage.cfg"
    config.write_text(config.read_text().replace("\tshared 1", "\tshared 1\n\tkey-of-tomorrow 7"))
    settle(one)
    entry = stanza(one)

    two.run(f"mv {PLUGIN} /root/plugin")
    wait_for_report(two, False)
    check, = (check for check in one.pnr("doctor", "--json", status=1).json["checks"]
              if check["id"] == "plugin")
    assert check["state"] == "failed" and "plugin: pve2;" in json.dumps(check)
    other = cluster.nas.export("/export/other")
    assert one.refuses("add", "more", other.source, "--type", "nfsrdma",
                       code="no-plugin")["cause"].endswith(": pve2")

    # Only pve1 can put it back, and only when it is asked to.
    for node in nodes:
        settle(node)
        node.run(f"systemctl kill --signal=STOP {SYNC}")
    assert "unsupported type" in pvesm(two, "set", "local", "--content", "iso").err
    assert stanza(one) is None
    two.run("systemctl restart pve-nfs-rdma@fast")
    two.wait_until("""grep '"checks": *[2-9]' /run/pve-nfs-rdma/fast.keeper""")
    assert "removed in Proxmox VE" not in two.journal("pve-nfs-rdma@fast")
    one.run(f"systemctl kill --signal=CONT {SYNC}")
    assert wait_for(lambda: stanza(one), 30) == entry
    one.wait_until("grep '^err|.*is restored: .*plugin on pve2' /var/log/cluster")
    assert all(node.is_guarded("fast") for node in nodes)

    # A node without the plugin can remove it too.
    two.run(f"systemctl kill --signal=CONT {SYNC}")
    two.pnr("remove", "fast", "--all-nodes")
    settle(*nodes)
    assert (stanza(one), definition(cluster), line_of(one)) == (None, None, "")


def test_no_entry_is_made_while_a_node_does_not_load_the_plugin(cluster, export):
    one, two = cluster.members
    install(one)
    install(two, plugin=False)
    two.write(PLUGIN, "package PVE::Storage::Custom::NfsRdmaPlugin; sub api { 3 } 1;")
    settle(two)
    assert "have not reported the plugin: pve2" in add(one, export, status="fails").err
    assert "does not load our plugin" in two.journal(SYNC)
    one.add("fast", export, "--all-nodes")
    one.refuses("set", "fast", "--type", "nfsrdma", "--all-nodes", code="no-plugin")


def test_a_node_that_cannot_load_the_plugin_is_not_ok(nodes, export):
    one, two = nodes
    add_everywhere(nodes, export)

    def expect(state, fault):
        two.run(f"systemctl reload pve-nfs-rdma@fast {SYNC}")
        wait_for(lambda: listed(one)["pve2"]["state"] == state, 60, f"{state} in the list")
        status = two.status("fast")
        assert (status["state"], status["fault"]) == (state, fault)
        assert listed(one)["pve1"]["state"] == "ok"

    two.run(f"mv {PLUGIN} /root/plugin")
    expect("degraded", "no-plugin")
    two.run(f"cp /root/plugin {PLUGIN}")
    expect("ok", None)
    two.write(PLUGIN, "package PVE::Storage::Custom::NfsRdmaPlugin; sub api { 3 } 1;")
    expect("degraded", "no-plugin")


def test_a_removal_wins_over_a_node_that_is_about_to_restore(cluster, nodes, export):
    one, two = nodes
    add_everywhere(nodes, export, "--options", "noatime")
    one.run(f"systemctl stop {SYNC}")
    lock, config = (cluster.etc_pve / name for name in ("priv/lock/file-storage_cfg",
                                                        "storage.cfg"))
    asked = []
    two.before_etc_pve = lambda operation, path: asked.append(str(path))
    lock.mkdir()
    config.write_text(config.read_text().split("nfsrdma:")[0])
    two.run(f"systemctl reload {SYNC}")
    wait_for(lambda: any(path.endswith(lock.name) for path in asked))
    assert one.run("/usr/libexec/pve-nfs-rdma/plugin delete fast").json == {}
    lock.rmdir()
    wait_for(lambda: settle(two) or not line_of(two))
    assert stanza(one) is None and definition(cluster)["nodes"] == {"pve1": "to-clean-up"}
    assert "File exists" not in two.journal(SYNC)

    # pve1 has not cleaned up, and would show the old share under the new storage's name.
    other = cluster.nas.export("/export/other")
    assert "pve1 still has an earlier storage" in add(two, other, status="fails").err

    # A new storage on the same share gets nothing from the line that is left.
    one.add("fast", export, "--type", "nfsrdma", "--nconnect", 2)
    assert "noatime" not in line_of(one) and "options" not in stanza(one)
    pvesm(one, "remove", "fast")
    add(one, export)
    assert "nconnect" not in line_of(one) and "nfsrdma-nconnect" not in stanza(one)


def test_a_storage_that_is_disabled_or_for_other_nodes(cluster, nodes, export):
    one, two = nodes
    before = [node.traces() for node in nodes]
    export.hang()
    add(one, export, "--disable", "1")
    pvesm(one, "set", "fast", "--options", "noatime", "--nodes", "pve2")
    settle(*nodes)
    assert not line_of(one) + line_of(two) and not export.log

    export.heal()
    export.hang(one)
    pvesm(one, "set", "fast", "--disable", "0")
    wait_for_sync(one, two, "applied")
    assert "noatime" in line_of(two) and not line_of(one)
    assert (export.directory / ".pve-nfs-rdma.fast").is_dir()
    wait_for(lambda: settle(two) or stanza(one).get("nfsrdma-version") == "4.2")
    assert "untried" not in definition(cluster) and two.status("fast")["drift"] == []

    pvesm(one, "remove", "fast")
    wait_until_clean(nodes, before)


def test_standbys_go_from_the_key_to_the_definition_and_back(cluster, nodes, export):
    """Proving one needs RDMA, so the storages are disabled. The lab has the rest."""
    one, two = nodes
    first, second = "198.51.100.1", "203.0.113.1"
    over_rdma = ("--nfsrdma-transport", "rdma", "--disable", "1")

    def standbys(name="fast"):
        return (stanza(one, name).get("nfsrdma-standby", ""),
                definition(cluster, name)["settings"]["standby"])

    for value, refusal in [("nas", "not an IPv4 address"), (cluster.nas.address, "in the source"),
                           (f"{first},x-systemd.automount", "not an IPv4 address")]:
        assert refusal in add(one, export, *over_rdma, "--nfsrdma-standby", value,
                              status="fails").err
    for hidden in ("(x-systemd.automount)", "((noatime, HELPER=a))"):
        assert "not for NFS" in add(one, export, "--options", hidden, status="fails").err
    assert "mistyped" in pvesm(one, "add", "nfsrdma", "fast", "--server", "192.0.2", "--export",
                               "/vm", status="fails").err
    assert "sure to use RDMA" in add(one, export, "--nfsrdma-standby", first, status="fails").err

    assert add(one, export, *over_rdma, "--nfsrdma-standby", f"{first}+{second}").err == ""
    assert standbys() == (f"{first},{second}",) * 2
    pvesm(one, "set", "fast", "--nfsrdma-standby", f"{second}, {first}")
    assert standbys() == (f"{second},{first}",) * 2
    pvesm(two, "set", "fast", "--nfsrdma-standby", second)
    assert standbys() == (second, second)
    # Release 0.2.0 reads only format 1, and refuses a setting that it does not know.
    for value, stored in (("1", (2, "1")), ("0", (1, None))):
        pvesm(one, "set", "fast", "--nfsrdma-spread", value)
        written = definition(cluster, "fast")
        assert (written["format"], written["settings"].get("spread")) == stored
    assert "NFSv3" in pvesm(one, "set", "fast", "--nfsrdma-version", "3", status="fails").err
    for node in nodes:
        pvesm(one, "set", "fast", "--nfsrdma-standby", first)
        pvesm(node, "set", "fast", "--delete", "nfsrdma-standby")
        wait_for(lambda: settle(node) or standbys() == ("", ""))
    pvesm(one, "remove", "fast")

    # Without its neighbour's standby, it would keep both from moving.
    one.run(f"pve-nfs-rdma-fstab old {cluster.nas.address}:/export/old --standby {first} "
            "| grep id=old >>/etc/fstab")
    add(one, export, *over_rdma, "--nfsrdma-version", "4.2", name="more")
    assert standbys("more") == (first, first)


def test_a_deletion_on_proxmox_8_survives_the_next_edit(node, export):
    install(node, release="pve8")
    add(node, export, "--options", "noatime", "--nfsrdma-nconnect", "2")
    settle(node)
    node.run(f"systemctl kill --signal=STOP {SYNC}")
    pvesm(node, "set", "fast", "--delete", "options,nfsrdma-nconnect")
    pvesm(node, "set", "fast", "--content", "iso", "--nfsrdma-nconnect", "3")
    assert "options" not in stanza(node)
    node.run(f"systemctl kill --signal=CONT {SYNC}")
    wait_for(lambda: settle(node) or "nconnect=3" in line_of(node))
    assert "noatime" not in line_of(node)


def test_the_stanza_has_the_bytes_of_the_source(lab, node):
    install(node)
    add(node, lab.nas.export("/export/caf\u00e9"), "--content", "iso")
    pvesm(node, "set", "fast", "--content-dirs", "iso=m\u00e9dia")
    assert node.succeeds("grep -x '\texport /export/caf\u00e9' /etc/pve/storage.cfg")
    assert stanza(node)["content-dirs"] == "iso=m\u00e9dia" and node.status("fast")["drift"] == []

    pvesm(node, "add", "nfsrdma", "six", "--server", "2001:db8::1", "--export", "/vm",
          "--disable", "1")
    assert stanza(node, "six")["server"] == "2001:db8::1"
    assert definition(lab, "six")["settings"]["source"] == "[2001:db8::1]:/vm"


def test_conversion_both_ways_leaves_guests_alone(cluster, nodes, export):
    one, two = nodes
    for node in nodes:
        node.add("fast", export, "--options", "noatime", "--content", "images")
    settle(*nodes)
    two.start_guest(100, "fast:100/disk.raw", f"exec sleep infinity >{FAST}/images/disk.raw")
    as_dir, mounts = stanza(one), len(export.mounts)
    kept = [(line_of(node), node.keeper("fast")) for node in nodes]

    result, rows = set_(one, "fast", "--type", "nfsrdma")
    assert result["storage"]["type"] == "nfsrdma" and rows["pve2"]["sync"] == "applied"
    assert stanza(one) == {
        "type": "nfsrdma", "server": "192.0.2.1", "export": "/export/vm", "path": FAST,
        "content": "images", "nfsrdma-transport": "tcp", "nfsrdma-version": "4.2",
        "options": "noatime", "shared": "1"}
    assert state_of(two)[0][:2] == ["nfsrdma", "active"]
    assert not two.pnr("add", "fast", "--json").json["changed"]
    assert "--type dir" in one.pnr("add", "fast", "--type", "nfs", "--adopt", status=2).err

    set_(two, "fast", "--type", "dir")
    assert stanza(one) == as_dir and len(export.mounts) == mounts
    assert [(line_of(node), node.keeper("fast")) for node in nodes] == kept
    pvesm(one, "set", "fast", "--shared", "0")
    assert "--shared 1" in one.pnr("set", "fast", "--type", "nfsrdma", status=2).err
    pvesm(one, "remove", "fast")
    settle(*nodes)
    assert stanza(one) is None


def test_our_commands_keep_the_stanza_in_step(cluster, nodes, export):
    one, two = nodes
    before = [node.traces() for node in nodes]
    other = cluster.nas.export("/export/other")
    assert one.add("fast", export, "--type", "nfsrdma", "--json").json["unprepared_nodes"] == []
    two.add("more", other, "--type", "nfsrdma", "--all-nodes")
    wait_for_sync(one, two, "applied")

    set_(one, "fast", "--nconnect", "2")
    assert stanza(one)["nfsrdma-nconnect"] == "2"
    wait_for(lambda: settle(one) or stanza(one, "more").get("nfsrdma-nconnect") == "2")
    settle(*nodes)

    config = cluster.etc_pve / "storage.cfg"
    right = config.read_text()
    config.write_text(right.replace("nconnect 2", "nconnect 8", 1))
    settle(*nodes)
    row = two.status("fast")
    assert "nfsrdma-nconnect should be 2" in row["drift"][0] and "nconnect=2" in line_of(two)
    two.run(row["next_command"])
    assert config.read_text() == right

    (cluster.etc_pve / "pve-nfs-rdma/fast.json").unlink()
    row = one.status("fast")
    assert "no definition" in row["drift"][0]
    one.run(row["next_command"])
    assert definition(cluster)["entry"]["type"] == "nfsrdma"

    for name in ("fast", "more"):
        one.pnr("remove", name, "--all-nodes")
    wait_until_clean(nodes, before)


def test_ansible_adds_converts_and_removes(cluster, nodes, export, tmp_path):
    one, _ = nodes
    before = [node.traces() for node in nodes]
    fast = {"id": "fast", "source": export.source, "transport": "tcp", "all_nodes": True}
    _, results = Controller(tmp_path).results_of(hosts_of(one), [
        task("storage", "check", {**fast, "type": "nfsrdma"}, check_mode=True),
        task("storage", "add", {**fast, "type": "nfsrdma"}),
        task("storage", "again", {**fast, "type": "nfsrdma"}),
        task("storage", "any_type", fast),
        task("storage", "to_dir", {**fast, "type": "dir"}),
        task("storage", "back", {**fast, "type": "nfsrdma"}),
        task("storage", "remove", {"id": "fast", "state": "absent", "all_nodes": True})])
    assert [(result["changed"], result.get("storage", {}).get("type"))
            for name, result in results.items() if name != "remove"] == [
        (True, "nfsrdma"), (True, "nfsrdma"), (False, "nfsrdma"), (False, "nfsrdma"),
        (True, "dir"), (True, "nfsrdma")]
    wait_until_clean(nodes, before)


def test_status_never_touches_the_share_and_gives_the_cause(node, export):
    install(node)
    add(node, export)
    node.wait_until("""grep '"folders_exist": *true' /run/pve-nfs-rdma/fast.keeper""")
    node.run("systemctl kill --kill-who=main --signal=STOP pve-nfs-rdma@fast")
    export.hang()
    trace = "timeout 9 strace -f -qq -e trace=execve,clone,clone3,fork,vfork pvesm status 2>&1"
    assert int(state_of(node)[0][2]) > 1 << 20
    assert node.run(trace).out.count("(") == 1
    node.run("systemctl kill --kill-who=main --signal=CONT pve-nfs-rdma@fast")

    wait_for(lambda: not node.is_guarded("fast"))
    wait_for(lambda: "storage 'fast' is hung: " in state_of(node)[1])
    assert state_of(node)[0] == ["nfsrdma", "inactive"]
    assert node.status("fast")["cause"] and "clone" not in node.run(trace).out
    pvesm(node, "set", "fast", "--disable", "1", "--nfsrdma-transport", "tcp")
    pvesm(node, "set", "fast", "--disable", "0")

    # Without a keeper, it is a Directory storage like any other.
    export.heal()
    wait_for(lambda: node.is_guarded("fast"))
    node.stop_keeper("fast")
    assert state_of(node)[0] == ["nfsrdma", "active", "2", "1", "1"]
    node.run(f"umount {FAST}")
    assert "not mounted" in state_of(node)[1]


def test_a_hook_ends_in_time_with_its_work_undone(lab, node, export):
    install(node)
    before = node.traces()

    def fails_within(seconds, words):
        start = time.monotonic()
        assert words in add(node, export, status="fails").err
        assert time.monotonic() - start < seconds

    holder = node.start("mkdir -p /run/pve-nfs-rdma; exec flock -F /run/pve-nfs-rdma/.lock "
                        "sh -c 'touch /run/held; exec sleep 99'")
    node.wait_until("test -e /run/held")
    fails_within(10, "is changing a storage here")
    holder.signal(15)
    holder.wait(None)

    export.mount_hangs = True
    fails_within(20, "have no such limit")
    export.heal()
    wait_for(lambda: node.traces() == before)

    with node.stalled_systemd():
        fails_within(22, "systemd")
    node.run("flock /run/pve-nfs-rdma/.lock true")
    assert (node.traces(), definition(lab)) == (before, None)


def test_the_size_of_a_disk_on_a_hung_storage_fails_at_once(node, export):
    install(node)
    add(node, export, "--content", "images")
    (export.directory / "images/cloudinit.raw").write_bytes(bytes(512))
    ask = ("timeout 10 perl -MPVE::Storage -E 'say join q{ }, (PVE::Storage::Custom::NfsRdmaPlugin"
           f"->volume_size_info({{ path => q{{{FAST}}} }}, qw(fast cloudinit.raw), 5))[0, 1]'")
    assert node.run(ask).out == "512 raw\n"
    export.hang()
    wait_for(lambda: '"hung"' in node.read("/run/pve-nfs-rdma/fast.keeper"))
    assert "storage 'fast' is hung" in node.run(f"{ask} || exit 1", 1).err
