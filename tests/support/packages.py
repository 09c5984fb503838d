"""The Debian packages, built for a release inside the lab's image of it."""
import functools
import shutil
import sys

from support.image import image_folder, locked, make_inside
from support.programs import BUILD, TOP, execute

RELEASES = {"0.1.0": "98ef0a2df96c74174d1d5a12d03b1a987d05b876",
            "0.2.0": "09bb29ee6fa9d8effd59a53407e8039047528341"}


@functools.cache
def built_packages(suite):
    """The folder that holds them."""
    make_inside(image_folder(suite), "WERROR=1", "deb-here", fills=BUILD / "deb" / suite)
    return BUILD / "deb" / suite


def released_package(version, suite):
    """The main package of a release, built once from its commit and kept beside the image."""
    image = image_folder(suite)
    package = image / f"pve-nfs-rdma_{version}.deb"
    with locked(f"release-{suite}"):
        if not package.exists():
            source = BUILD / "deb" / f"source-{version}-{suite}"
            export_commit(RELEASES[version], source)
            make_inside(image, "-C", source.relative_to(TOP), "deb-here")
            built = next((source / "build/deb" / suite).glob("pve-nfs-rdma_*.deb"))
            shutil.move(built, package.with_suffix(".new")).rename(package)
            shutil.rmtree(source)
    return package


def export_commit(commit, folder):
    git = ["git", "-c", "safe.directory=*", "-C", TOP]
    assert execute([*git, "cat-file", "-e", commit], status=None).status == 0, \
        f"the git history lacks the release's commit {commit}; run 'git fetch --unshallow'"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    execute([*git, "archive", "--output", folder / "source.tar", commit])
    execute(["tar", "-C", folder, "-xf", folder / "source.tar"])


if __name__ == "__main__":
    print(*sorted(built_packages(sys.argv[1]).glob("*.deb")), sep="\n")
