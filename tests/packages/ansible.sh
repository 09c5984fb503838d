#!/bin/sh
# The collection must work with the Ansible of both Debian 12 (2.14) and 13 (2.19). This unpacks the
# other release's, with its Python, into the cache.
set -eu

folder=${XDG_CACHE_HOME:-$HOME/.cache}/pve-nfs-rdma/other-ansible
[ ! -e "$folder/python3" ] || exit 0

case $(cat /etc/debian_version) in
12*) suite=trixie ;;
*) suite=bookworm ;;
esac
rm -rf --one-file-system "$folder"
mkdir -p "$folder"
mmdebstrap --quiet --variant=extract --include=ansible-core,python3-voluptuous "$suite" \
	"$folder/root"

install /dev/stdin "$folder/python3" <<'END'
#!/bin/sh
root=$(dirname "$0")/root
libraries=/lib/x86_64-linux-gnu
exec "$(find "$root" -maxdepth 4 -type f -name 'ld-linux-*')" \
	--library-path "$root$libraries:$root/usr$libraries" "$root/usr/bin/python3" "$@"
END
