"""`doctor` and the hook on a real node, with one fault after another."""
import time
from concurrent.futures import ThreadPoolExecutor

from support.tree import Report

MOUNT = "/mnt/pve/fast"
DROP_IN = "/etc/systemd/system/mnt-pve-fast.mount.d/pve-nfs-rdma.conf"
HOOK = "/usr/libexec/pve-nfs-rdma/hook"
BENEATH = ("mount --mkdir --bind --make-private /mnt/pve /mnt/x; "
           "cd /mnt/x/fast; {}; umount -l /mnt/x")


def edit(path, expression):
    return f"cp -p {path} /run/kept; sed -i '{expression}' {path}", f"cp -p /run/kept {path}"


def away(path):
    return f"mv {path} {path}.away", f"mv {path}.away {path}"


def export(clients):
    line = "echo '/export/vm {}' >/etc/exports; exportfs -ra"
    return line.format(clients), line.format("*(rw,no_root_squash)")


# Where, how it is made and mended, and the first cause with a word of it. None costs a connection.
QUIET_FAULTS = [
    ("pve1", "echo blacklist rpcrdma >/etc/modprobe.d/a.conf", "rm /etc/modprobe.d/a.conf",
     "module", "failed", "blacklist"),
    ("pve1", *away("/etc/libibverbs.d"), "providers", "warning", "ibverbs-providers"),
    ("pve1", *edit("/etc/fstab", "s/port=20049/port=20050/"), "listener", "failed", "nfs.conf"),
    ("pve1", BENEATH.format("chattr -i .; echo data >lost"), BENEATH.format("rm lost; chattr +i ."),
     "hidden-files", "warning", "/dev/vda"),
    ("pve1", f"chmod 750 {MOUNT}/dump", f"chmod 755 {MOUNT}/dump",
     "container-backups", "warning", f"{MOUNT}/dump"),
    ("nas", *away("/export/vm/.pve-nfs-rdma.fast"), "answer", "warning", "--accept-share"),
    ("nas", *export("*(rw)"), "root-access", "failed", "give the export no_root_squash"),
    ("nas", *export("192.0.2.12(rw)"), "export", "failed", "add 192.0.2.11 to the export"),
]


def doctor(node, *arguments, before="true"):
    return Report(node.run(f"{before}; pve-nfs-rdma doctor --json {' '.join(arguments)}", None, 60))


def add(node):
    node.pnr("add", "fast", "192.0.2.1:/export/vm", "--content", "images,backup")


def test_doctor_names_the_first_cause(lab):
    node, nas = lab.pve1, lab.nas
    add(node)
    nas.run("echo data >/export/vm/images/disk")
    healthy = doctor(node).expect_nothing()
    assert {check["id"] for check in healthy.checks if check["state"] != "ok"} == {
        "flow-control", "last-boot"}, healthy.checks

    # The guests start while the keeper is paused, and the share comes after them.
    node.run(f"systemctl stop pve-nfs-rdma@fast; touch -d yesterday {DROP_IN}; umount {MOUNT}")
    doctor(node).expect_first("keeper", "failed", "systemctl start pve-nfs-rdma@fast")
    node.run("systemctl restart pve-guests; systemctl start pve-nfs-rdma@fast")
    node.wait_until(f"findmnt {MOUNT}")
    doctor(node).expect_first("last-boot", "warning", "started without it")
    # Sync would put the edited fstab line back, in the middle of a later fault.
    node.run("systemctl restart pve-guests; systemctl stop pve-nfs-rdma-sync")

    for where, make, mend, *cause in QUIET_FAULTS:
        getattr(lab, where).run(make)
        report = doctor(node)
        getattr(lab, where).run(mend)
        report.expect_first(*cause)
        assert report["last-boot"]["state"] == "ok"

    doctor(node, "fsat").expect_first("name", "failed", "did you mean the storage 'fast'")
    doctor(node, "198.51.100.1").expect_first("route", "failed")
    doctor(node, "198.51.100.1", before="ip route add 198.51.100.0/24 dev eth0").expect_first(
        "gid", "failed", "eth0")
    captured = ("mount --mkdir -o proto=tcp,vers=4.1 nas:/export/vm /mnt/iso; "
                "echo nas:/export/vm /mnt/b nfs proto=rdma,vers=4.1 >>/etc/fstab; "
                "mount --mkdir /mnt/b")
    doctor(node, "/mnt/b", before=captured).expect_first("transport", "failed", "/mnt/iso")
    # Only the mount's own connection is cut, so the server still answers doctor's probes.
    ports = [line.split()[2].rpartition(":")[2] for line in
             node.run("ss -Htn state established dport = :2049").out.splitlines()]
    cut = ("nft 'table ip cut { chain out { type filter hook output priority 0; "
           f"tcp sport {{ {', '.join(ports)} }} drop; }}; }}'")
    hung = doctor(node, "/mnt/iso", "--timeout=3", before=cut)
    hung.expect_first("answer", "failed", "the mount does not")

    nas.drop("jumbo")
    doctor(node, "fast", "--timeout=5").expect_first("frames", "failed", "MTU")
    nas.heal()
    # Before the outages: deleting the adapter may block while a mount tries to reconnect.
    node.run("rdma link del rxe0")
    doctor(node, "fast").expect_first("adapter", "failed")
    node.run("rdma link add rxe0 type rxe netdev eth1")
    nas.run("printf '[nfsd]\\nvers4.2=n\\n' >/etc/nfs.conf.d/old.conf; "
            "systemctl restart nfs-server")
    doctor(node, "fast").expect_first("version", "failed", "vers4.2=y")
    nas.drop("rdma")
    doctor(node, "fast", "--timeout=3").expect_first("listener", "failed", "4791")


def test_the_hook_waits_and_fails_with_the_cause(lab):
    node, nas = lab.pve1, lab.nas
    snippet = "/var/lib/vz/snippets/pve-nfs-rdma-hook"
    add(node)
    node.run("sed -i 's/content iso/content snippets,iso/' /etc/pve/storage.cfg; "
             "pve-nfs-rdma hook install --wait 60; cd /etc/pve/local/qemu-server; "
             "echo 'scsi0: fast:100/a.raw' >100.conf; echo 'scsi0: local:101/a.raw' >101.conf")
    assert "'fast' is ready" in node.run(f"{snippet} 100 pre-start").out
    node.run("mkdir -p /var/lib/prometheus/node-exporter; "
             "systemctl start pve-nfs-rdma-metrics.timer")
    node.wait_until("grep 'on_rdma.*fast.* 1$' /var/lib/prometheus/node-exporter/*.prom", 20)

    node.run(f"systemctl stop pve-nfs-rdma@fast; umount {MOUNT}")
    close, reopen = export("192.0.2.12(rw)")
    nas.run(close)
    node.run("systemctl start pve-nfs-rdma@fast")
    with ThreadPoolExecutor() as pool:
        start = pool.submit(node.run, f"{snippet} 100 pre-start")
        node.run(f"{snippet} 101 pre-start; {snippet} 100 post-stop")
        began = time.monotonic()
        backup = node.run(f"env -i STOREID=fast {HOOK} --wait 3 job-init", status=1)
        assert time.monotonic() - began > 3 and not start.done()
        nas.run(reopen)
    assert "'fast' is unmounted" in backup.err and "add 192.0.2.11 to" in backup.err, backup
    assert "waiting up to" in start.result().err and "is ready" in start.result().out


def test_both_reach_every_node(cluster):
    cluster.pve2.run("rdma link del rxe0")
    text = cluster.pve1.pnr("doctor", "nas", "--all-nodes", status=1).out
    first, second = text.split("pve2:\n")
    assert "Nothing wrong" in first and "Start here: node: there is no RDMA adapter" in second, text

    cluster.pve1.run("sed -i 's/content iso/content snippets,iso/' /etc/pve/storage.cfg; "
                     "pve-nfs-rdma hook install --all-nodes --wait 7")
    cluster.pve2.run("grep -e '--wait 7' /var/lib/vz/snippets/pve-nfs-rdma-hook")
