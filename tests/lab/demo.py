"""make demo: scan a server, add a storage, reboot, and find it on RDMA before the guests."""
import sys

from support.lab import open_lab


def say(text):
    print(f"\n# {text}", flush=True)


def show(node, command):
    print(f"root@{node.name}:~# {command}", flush=True)
    print(node.run(f"exec 2>&1; {command}").out, end="", flush=True)


def main():
    with open_lab(print) as lab:
        node = lab.pve1
        lab.start([node])
        say("What does the server offer over RDMA?")
        show(node, "pve-nfs-rdma scan 192.0.2.1")
        say("Add it as shared storage.")
        show(node, "pve-nfs-rdma add fast 192.0.2.1:/export/vm --content images,rootdir")
        show(node, "tail -n 1 /etc/fstab")
        show(node, "cat /etc/pve/storage.cfg")
        say("Reboot, with the adapter coming 20 s late. This takes about a minute.")
        node.run("echo DELAY=20 >/etc/default/adapter")
        node.reboot()
        node.wait_until("systemctl is-active pve-guests", 300)
        say("This is the mount that the guests found when they started.")
        show(node, "grep /mnt/pve/fast /var/log/mounts-at-guests-start")
        show(node, "pve-nfs-rdma status")
        if node.connections("/mnt/pve/fast") != ["rdma"]:
            sys.exit("The storage is not on RDMA.")


if __name__ == "__main__":
    main()
