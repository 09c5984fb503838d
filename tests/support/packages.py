"""The Debian packages, built for a release inside the lab's image of it."""
import functools
import sys

from support.image import image_folder, make_inside
from support.programs import BUILD


@functools.cache
def built_packages(suite):
    """The folder that holds them."""
    make_inside(image_folder(suite), "deb-here")
    return BUILD / "deb" / suite


if __name__ == "__main__":
    print(*sorted(built_packages(sys.argv[1]).glob("*.deb")), sep="\n")
