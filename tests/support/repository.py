"""A signed APT repository of the built packages, with a key that is made for the test."""
import os
import tempfile

from support.programs import TOP, execute

KEY = "packages@example.org"


def make_repository(folder):
    with tempfile.TemporaryDirectory() as home:
        environment = {"PATH": os.defpath, "GNUPGHOME": home}
        try:
            execute(["gpg", "--batch", "--passphrase=", "--quick-generate-key", KEY, "ed25519"],
                    env=environment)
            execute(["make", "-C", TOP, "apt-repository", f"KEY={KEY}", f"APT_REPOSITORY={folder}"],
                    env=environment)
        finally:
            execute(["gpgconf", "--kill", "gpg-agent"], env=environment)
    return folder
