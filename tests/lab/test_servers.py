"""Servers that are not a plain nfsd: nfs-ganesha, owners by name, mapped users, no lockd."""
from support.tree import Report

GANESHA = """
NFS_CORE_PARAM { Protocols = 4; Enable_NLM = false; Enable_RQUOTA = false; }
NFSv4 { Grace_Period = 30; Lease_Lifetime = 10; DomainName = nas.example; }
NFS_KRB5 { Active_krb5 = false; }
EXPORT { Export_Id = 1; Path = /export/named; Pseudo = /export/named; Access_Type = RW;
         SecType = sys; Squash = none; FSAL { Name = VFS; } }
EXPORT { Export_Id = 2; Path = /export/mapped; Pseudo = /export/mapped; Access_Type = RW;
         SecType = sys; Squash = all; FSAL { Name = VFS; } }
"""
OTHER_DOMAIN = "sed -i 's/^# Domain.*/Domain = nas.example/' /etc/idmapd.conf"
OWNERS_BY_NAME = f"""{OTHER_DOMAIN}
    systemctl restart nfs-idmapd; echo N >/sys/module/nfsd/parameters/nfs4_disable_idmapping"""
SHARES = {"named": 100, "mapped": 101}


def doctor(node, *arguments):
    return Report(node.pnr("doctor", "--json", *arguments, status=None))


def add_both(node, transport):
    """Both shares show root's files as someone else's, but only one of them maps root."""
    warnings = {name: node.pnr("add", name, f"192.0.2.1:/export/{name}", "--transport",
                               transport).err for name in SHARES}
    assert "by names" in warnings["named"] and "maps root" not in warnings["named"], warnings
    assert "maps root" in warnings["mapped"], warnings
    for name in SHARES:
        assert node.connections(f"/mnt/pve/{name}") == [transport]
        assert node.run(f"stat -c %u /mnt/pve/{name}/images").out != "0\n"
    assert [(check["subject"], check["id"], check["state"]) for check in doctor(node).troubles] == [
        ("mapped", "root-access", "warning")]


def write_through_an_outage(node, nas, begin, end):
    """A guest on each share pauses, and loses nothing. Each has a /run of its own for its count."""
    for name, vmid in SHARES.items():
        node.run(f"mkdir /run/{name}")
        node.start_guest(vmid, f"{name}:{vmid}/disk.raw",
                         f"exec unshare -m sh -c 'mount --bind /run/{name} /run; "
                         f"exec checked-writer.py write /mnt/pve/{name}/images/disk.raw'")
    both_write = "test -s /run/named/written -a -s /run/mapped/written"
    node.wait_until(both_write)
    begin()
    node.wait_until("! test -L /var/lib/pve-nfs-rdma/named -o -L /var/lib/pve-nfs-rdma/mapped", 40)
    node.run("rm /run/*/written")
    end()
    node.wait_until(both_write, 90)
    node.wait_until("pve-nfs-rdma status")
    for name, vmid in SHARES.items():
        node.run(f"ln -sf /run/{name}/written /run/{name}/written.cleanly /run")
        node.finish_writer(vmid, nas, f"/export/{name}/images")
        assert node.succeeds(f"test -e /run/{name}/written.cleanly")
    assert nas.run("find /export -name '.nfs*' -o -name '.pve-nfs-rdma-*'").out == ""


def test_ganesha(lab):
    """Debian builds it without RDMA."""
    node, nas = lab.pve1, lab.nas
    nas.write("/etc/ganesha/ganesha.conf", GANESHA)
    start = "mkdir -p /run/ganesha; ganesha.nfsd -L /var/log/ganesha.log -p /run/ganesha.pid"
    nas.run(f"systemctl stop nfs-server; {OTHER_DOMAIN}; mkdir /export/named; "
            f"mkdir -m 777 /export/mapped; {start}")
    nas.wait_until("grep -q 'NOT IN GRACE' /var/log/ganesha.log")
    error = node.pnr("add", "named", "192.0.2.1:/export/named", "--json", status=1).json["error"]
    assert error["code"] == "no-listener"
    add_both(node, "tcp")
    write_through_an_outage(node, nas, lambda: nas.run("kill -KILL $(cat /run/ganesha.pid)"),
                            lambda: nas.run(start))


def test_nfsd_with_names_for_owners_and_with_all_squash(lab):
    node, nas = lab.pve1, lab.nas
    nas.run(f"{OWNERS_BY_NAME}; install -d -o 1024 /export/mapped")
    nas.export("/export/named")
    nas.export("/export/mapped", "rw,all_squash,anonuid=1024")
    add_both(node, "rdma")
    write_through_an_outage(node, nas, lambda: nas.drop("everything"), nas.heal)

    assert "by names" in doctor(node, "named")["root-access"]["seen"]
    node.run(f"{OTHER_DOMAIN}; nfsidmap -c")
    assert doctor(node, "named")["root-access"]["seen"] == "root may write"

    nas.run("chown -R 0 /export/mapped")
    status = node.status("mapped")
    assert (status["state"], status["fault"]) == ("degraded", "root-squashed")
    nas.run("sed -i s/all_squash/no_root_squash/ /etc/exports; exportfs -ra")
    assert node.status("mapped")["state"] == "ok"


def test_nfsv3_without_lockd_and_a_node_without_a_verbs_provider(lab):
    node, nas = lab.pve1, lab.nas
    add = ("add", "old", "192.0.2.1:/export/vm", "--nfs-version", 3)
    port = nas.run("rpcinfo -p | awk '/tcp.*nlockmgr/ { print $4; exit }'").out.strip()
    filter_lockd = ("nft 'table inet fault { chain in { type filter hook input priority 0; "
                    f"tcp dport {port} drop; }}; }}'")
    before = node.traces()
    nas.run(filter_lockd)
    assert node.pnr(*add, "--json", status=1).json["error"]["code"] == "no-locks"
    assert node.traces() == before
    nas.heal()
    node.pnr(*add)
    assert doctor(node, "old")["locks"]["state"] == "ok"
    nas.run(filter_lockd)
    doctor(node, "old").expect_first("locks", "failed", "nlockmgr")
    nas.heal()
    nas.wait_until("! ls -A /export/vm | grep -e '^.nfs' -e '^.pve-nfs-rdma-'")

    nas.export("/export/new")
    error = node.pnr("add", "new", "192.0.2.1:/export/new", "--port", 20050, "--ignore-probe",
                     "--timeout", 3, "--json", status=1).json["error"]
    assert error["what"].startswith("cannot mount"), error
    node.run("rm /etc/libibverbs.d/rxe.driver")
    added = node.pnr("add", "new", "192.0.2.1:/export/new")
    assert "failed on this node" in added.err and "NFS 4.2" in added.out
    assert node.connections("/mnt/pve/new") == ["rdma"]
    report = doctor(node, "new").expect_first("providers", "warning", "mounts need none")
    assert report["root-access"]["state"] == "ok"
