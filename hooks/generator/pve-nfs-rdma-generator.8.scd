pve-nfs-rdma-generator(8)

# NAME

pve-nfs-rdma-generator - keep systemd working while a share hangs

# SYNOPSIS

*/usr/libexec/pve-nfs-rdma/generator* _DIRECTORY_ [_EARLY-DIRECTORY_ _LATE-DIRECTORY_]

# DESCRIPTION

*systemd-fstab-generator*(8) looks at every mount point in _/etc/fstab_, and blocks on a share whose
server is silent. *systemctl daemon-reload* then takes 90 seconds and loses units, and *systemctl
daemon-reexec* freezes systemd until the node is reset.

systemd runs this program in that generator's place. It runs the real one in a private mount
namespace, from which NFS and other network file systems are detached, whoever wrote their lines,
with their bind mounts and automounts. The node's own mounts are
not touched. If any of that fails, it says so in the journal, and runs the real generator as systemd
would. If this program is gone, systemd ignores the link to it.

It cannot help while something is mounted inside a hung share: the systemd of Debian 13 visits every
mount before it starts any generator.

A replacement or mask of the generator in _/etc/systemd/system-generators_ or
_/usr/local/lib/systemd/system-generators_ is respected.

# FILES

_/run/systemd/system-generators/systemd-fstab-generator_
	The link to this program. It does not exist yet when systemd reads fstab at boot. Another
	file of that name is left alone, and gets no protection.

_/usr/lib/tmpfiles.d/pve-nfs-rdma.conf_
	Makes the link at boot, and when the package is installed. *pve-nfs-rdma add* and *remove*
	also make it before they reload systemd.

# EXIT STATUS

That of the real generator; 2 for bad usage.

# SEE ALSO

*pve-nfs-rdma*(8), *systemd.generator*(7)
