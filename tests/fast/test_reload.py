"""This machine's systemd, reloaded and re-executed while a share hangs."""

UNITS = "systemctl show --property SourcePath mnt-pve-fast.mount mnt-last.mount"


def test_no_unit_is_lost_and_other_storages_come_and_go(lab, node, export):
    node.add("fast", export)
    node.run("echo 'tmpfs /mnt/last tmpfs noauto 0 0' >>/etc/fstab")
    export.hang(probe_answers=True)  # so that the server can give another share
    node.wait_until("{ timeout 1 stat /mnt/pve/fast || echo $?; } | grep -x 124")

    for verb in ("daemon-reload", "daemon-reexec"):
        node.run(f"timeout 60 systemctl {verb}")
        assert node.run(UNITS).out.split() == ["SourcePath=/etc/fstab"] * 2
    node.add("other", lab.nas.export("/export/other"))
    node.pnr("remove", "other")
    assert node.run(UNITS).out.split() == ["SourcePath=/etc/fstab"] * 2
