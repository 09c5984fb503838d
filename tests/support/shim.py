"""Runs the pvesm shim with a stand-in for Proxmox's own."""


def with_proxmox(folder):
    """The start of a command line under which /usr/sbin/pvesm is folder/pvesm. Needs root."""
    script = 'mount -t overlay -o "lowerdir=$0:/usr/sbin" none /usr/sbin && exec "$@"'
    return ["unshare", "--mount", "sh", "-c", script, folder]
