"""Adoption under a real systemd. Automounts need autofs, and are in the lab."""
import re

UNITS = "/etc/systemd/system"
ADOPT = ("add", "vm", "--adopt", "--transport", "tcp")


def add_stanza(node, content="images"):
    node.run(f"printf 'dir: vm\\n\\tpath /mnt/vm\\n\\tcontent {content}\\n\\tshared 1\\n\\n' "
             ">>/etc/pve/storage.cfg; mkdir /mnt/vm")


def add_mount_unit(node, export):
    node.write(f"{UNITS}/mnt-vm.mount",
               f"[Mount]\nWhat={export.source}\nWhere=/mnt/vm\nType=nfs\nOptions=vers=4.2\n"
               "[Unit]\nBefore=app.service\n[Install]\nWantedBy=multi-user.target\n")
    node.run("systemctl enable mnt-vm.mount")
    add_stanza(node)


def add_service(node, name, command):
    node.write(f"{UNITS}/{name}.service",
               f"[Service]\nType=oneshot\nRemainAfterExit=yes\nExecStart=sh -c '{command}'\n"
               "[Install]\nWantedBy=multi-user.target\n")


def live_mount(node):
    return node.run("grep ' /mnt/vm ' /proc/self/mountinfo").out


def test_a_mount_unit_is_adopted_under_a_guest(node, export):
    add_mount_unit(node, export)
    node.run("systemctl start mnt-vm.mount")
    node.start_guest(100, "vm:100/vm-100-disk-0.raw")
    mount = live_mount(node)

    node.pnr(*ADOPT)
    assert live_mount(node) == mount and len(export.mounts) == 1
    assert node.run("systemctl show --value -p SourcePath mnt-vm.mount").out == "/etc/fstab\n"
    assert node.status("vm")["state"] == "ok" and node.is_guarded("vm")

    node.stop_guest(100)
    node.reboot()
    node.wait_for_boot()
    assert node.nfs_mounts() == {"/mnt/vm": export.source} and node.status("vm")["state"] == "ok"


def test_a_failed_adoption_brings_the_unit_back(node, export):
    add_mount_unit(node, export)
    export.mount_error = "Connection refused"
    node.refuses(*ADOPT, code="mount-failed")
    assert node.run("systemctl is-enabled mnt-vm.mount").out == "enabled\n"
    export.heal()
    node.run("systemctl start mnt-vm.mount")


def test_the_ordering_of_a_line_holds_at_the_next_boot(node, export):
    add_service(node, "tunnel", "sleep 1; ! grep /mnt/vm /proc/mounts && touch /run/first")
    add_service(node, "app", "grep /mnt/vm /proc/mounts && touch /run/last")
    node.run(f"systemctl enable app; echo '{export.source} /mnt/vm nfs nofail,"
             "x-systemd.requires=tunnel.service,x-systemd.before=app.service 0 0' >>/etc/fstab")
    add_stanza(node, "iso")
    node.pnr(*ADOPT)

    node.reboot()
    node.wait_for_boot()
    node.run("ls /run/first /run/last")
    mount = live_mount(node)
    node.run("systemctl stop tunnel")
    assert live_mount(node) == mount


def test_doctor_starts_with_the_command_that_fixes_it_all(node, export):
    node.run(f"echo '{export.source} /mnt/vm nfs soft,timeo=14,nofail,noatime 0 0' >>/etc/fstab")
    add_stanza(node)
    start = node.pnr("doctor", status=1).out.partition("Start here:")[2]
    assert "soft,short-timeout,guard,ordering,mounted" in start

    node.run(re.search("run '(.*)'", start)[1])
    checks = node.pnr("doctor", "--json").json["checks"]
    assert [check for check in checks if check["subject"] == "vm" and check["remedy"]] == []
    assert "noatime" in live_mount(node)


def test_a_mount_that_is_written_down_nowhere(node, export):
    add_stanza(node)
    node.mount(export.source, "/mnt/vm", "vers=4.1,noatime")
    mount = live_mount(node)

    assert not node.pnr(*ADOPT, "--json").json["pending"]
    line = node.read("/etc/fstab").splitlines()[-1]
    assert line.startswith(f"{export.source} /mnt/vm nfs proto=tcp,vers=4.1,hard,noatime,")
    assert "rsize" not in line and live_mount(node) == mount
