"""Adopting automounts, which need the kernel's autofs."""
SOURCE = "192.0.2.1:/export/vm"
UNITS = "/etc/systemd/system"


def types_at(node, path):
    """The file systems on `path`, from the bottom up."""
    lines = map(str.split, node.run("cat /proc/mounts").out.splitlines())
    return [line[2] for line in lines if line[1] == path]


def test_an_automount_unit_under_a_writer(lab):
    node = lab.pve1
    node.run(f"cd {UNITS}; printf '[Mount]\\nWhat={SOURCE}\\nWhere=/mnt/vm\\nType=nfs\\n"
             "Options=rdma,port=20049,vers=4.2\\n' >mnt-vm.mount; "
             "printf '[Automount]\\nWhere=/mnt/vm\\nTimeoutIdleSec=600\\n[Install]\\n"
             "WantedBy=multi-user.target\\n' >mnt-vm.automount; "
             "systemctl enable --now mnt-vm.automount; ls /mnt/vm; "
             "printf 'dir: vm\\n\\tpath /mnt/vm\\n\\tcontent images\\n\\n' >>/etc/pve/storage.cfg")
    node.start_writer(100, "vm", "/mnt/vm")
    mounts = node.run("grep /mnt/vm /proc/self/mountinfo").out

    assert "do not stop its unit" in node.pnr("add", "vm", "--adopt").err
    node.run("systemctl daemon-reload")
    assert node.pnr("status", "--json").json["ok"]
    assert node.run("grep /mnt/vm /proc/self/mountinfo").out == mounts
    assert types_at(node, "/mnt/vm") == ["autofs", "nfs4"]
    node.finish_writer(100, lab.nas, "/export/vm")

    assert not node.pnr("add", "vm", "--options", "noatime", "--json").json["pending"]
    assert types_at(node, "/mnt/vm") == ["nfs4"]
    assert node.pnr("status", "--json").json["ok"]


def test_an_automount_line_that_is_not_mounted(lab):
    node = lab.pve1
    node.run(f"echo '{SOURCE} /mnt/vm nfs rdma,noauto,x-systemd.automount 0 0' >>/etc/fstab; "
             "systemctl daemon-reload; systemctl start mnt-vm.automount")
    fstab = node.run("cat /etc/fstab").out
    adopt = ("add", "vm", "--adopt", "--path", "/mnt/vm", "--json")

    failed = node.pnr(*adopt, "--options", "no-such-option", status=1).json
    assert failed["error"]["code"] == "mount-failed"
    assert (node.run("cat /etc/fstab").out, types_at(node, "/mnt/vm")) == (fstab, ["autofs"])

    assert not node.pnr(*adopt).json["pending"]
    assert types_at(node, "/mnt/vm") == ["nfs4"]
    assert node.pnr("status", "--json").json["ok"]
