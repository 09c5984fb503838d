"""The lab's image, with a snapshot of each guest once booted, and the product compiled for it."""
import contextlib
import fcntl
import hashlib
import os
import shutil
import sys
from pathlib import Path

from support.programs import BUILD, TOP, execute
from support.qemu import HOSTS, MACHINE, Guest, Network

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pve-nfs-rdma"
RECIPE = TOP / "tests/lab/image"
KERNEL = os.environ.get("LAB_KERNEL", "")


@contextlib.contextmanager
def locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def digest_of(paths, base):
    digest = hashlib.sha256()
    for file in sorted(path for path in paths if path.is_file()):
        digest.update(bytes(file.relative_to(base)) + file.read_bytes())
    return digest.hexdigest()[:12]


def image_folder(suite):
    """Builds the image, unless one from the same recipe is cached."""
    folder = CACHE / f"{suite}{KERNEL}-{digest_of(RECIPE.rglob('*'), RECIPE)}"
    with locked(suite):
        if not (folder / "built").exists():
            execute(["rm", "-rf", "--one-file-system", folder])
            folder.mkdir()
            execute([RECIPE / "build", suite, folder, KERNEL], timeout=1800)
            (folder / "built").touch()
    return folder


def siw_module(suite):
    """The driver for software iWARP, as built for the image's kernel."""
    module = image_folder(suite) / "siw.ko"
    with locked("siw"):
        if not module.exists():
            execute([TOP / "tests/lab/build-siw", suite, module.parent], timeout=900)
    return module.read_bytes()


def booted_disks(image, scratch):
    """The folder with each guest's disk and its snapshot "booted". Hold the lab's lock."""
    qemu = execute(["qemu-system-x86_64", "--version"]).out.split()[3]
    folder = image / f"booted-{qemu}-{hashlib.sha256(MACHINE.encode()).hexdigest()[:8]}"
    if folder.exists():
        return folder
    network = Network()
    guests = [Guest(name, image, scratch, network) for name in HOSTS]
    try:
        for guest in guests:
            execute(["qemu-img", "create", "-f", "qcow2", "-b", image / "base.img", "-F", "raw",
                     guest.disk])
            guest.power_on()
        for guest in guests:
            guest.wait_for_login()
            guest.wait_until("rdma link | grep ACTIVE && systemctl is-system-running", 300)
        guests[0].run("systemctl enable --now nfs-server")
        guests[0].wait_until("grep Y /proc/fs/nfsd/v4_end_grace")
        for guest in guests:
            guest.run("sync; echo 1 >/proc/sys/vm/compact_memory")
            guest.save("booted")
    finally:
        for guest in guests:
            guest.power_off()
    draft = folder.with_name("draft")
    draft.mkdir(exist_ok=True)
    for guest in guests:
        shutil.move(guest.disk, draft / guest.disk.name)
    return draft.rename(folder)


def stamp_of_sources(image):
    tops = [path for path in TOP.glob("[!.]*") if path not in (BUILD, TOP / "tests")]
    sources = [path for top in tops for path in (top, *top.rglob("*"))]
    return f".made-{image.name}-{digest_of(sources, TOP)}"


def make_inside(image, *arguments, fills=None):
    """Runs make on this checkout with the image's compiler and libraries.

    If make fills a folder from scratch, name it: that is done only once for the same sources.
    """
    if fills:
        stamp = fills / stamp_of_sources(image)
        with locked(f"make-{image.name}"):
            if not stamp.exists():
                make_inside(image, *arguments)
                stamp.touch()
        return
    script = 'mount --bind "$1" "$2/src"; mount -t proc proc "$2/proc"; ' \
             'mount --rbind /dev "$2/dev"; shift; exec chroot "$@"'
    execute(["nice", "unshare", "--mount", "sh", "-ec", script, "sh", TOP, image / "root",
             "env", "-i", "PATH=/usr/sbin:/usr/bin", "make", "-s", "-j2", "-C", "/src", *arguments],
            timeout=1200)


def staged_product(image, suite):
    """The folder into which `make install` has put the product, as built for that release."""
    build = f"build/lab/{suite}"
    stage = BUILD / "lab" / f"{suite}-installed"
    shutil.rmtree(stage, ignore_errors=True)
    make_inside(image, "WERROR=1", f"BUILD={build}", f"DESTDIR=/src/{build}-installed", "install")
    return stage


if __name__ == "__main__":
    print(image_folder(sys.argv[1]))
