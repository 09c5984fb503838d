"""The examples for notify.d. Mail, systemd and Proxmox are stand-ins that note their calls."""
import email
import http.server
import json
import os
import threading

import pytest

from support.programs import TOP, execute

CAUSE = 'nas:/a "b" \\x1b $(touch x) `id` 100% é'
# /run and /etc are replaced in a mount namespace of our own.
ISOLATED = 'mount --bind "$1/run" /run; mount --bind "$1/etc" /etc; shift; exec "$@"'


class Node:
    def __init__(self, folder):
        self.folder = folder
        for name in ("run", "etc", "bin", "notify.d"):
            (folder / name).mkdir()
        for example in ("mail-root", "webhook", "start-guests"):
            (folder / "notify.d" / example).symlink_to(TOP / "hooks/notify" / example)

    def stand_in(self, name, script):
        (self.folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.folder / "bin" / name).chmod(0o755)

    def notify(self, example, state, before, status=0):
        """Returns what the stand-ins printed."""
        return execute(["unshare", "--mount", "sh", "-ec", ISOLATED, "sh", self.folder,
                        self.folder / "notify.d" / example, "fast", state, before, CAUSE], status,
                       env={"PATH": f"{self.folder}/bin:/usr/bin:/bin"}).out


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path)


def test_mail(node):
    node.stand_in("sendmail", '[ "$*" = "-i root" ] && cat')
    assert node.notify("mail-root", "ok", "starting") == ""
    mail = email.message_from_bytes(node.notify("mail-root", "hung", "ok").encode())
    assert mail["Subject"] == f"{os.uname().nodename}: storage fast is hung"
    assert f"from ok to hung.\nCause: {CAUSE}\n" in mail.get_payload(decode=True).decode()


def test_webhook(node):
    posted, statuses = [], [503, 200, 404]

    class Receiver(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(statuses.pop(0))
            self.end_headers()

    with http.server.HTTPServer(("127.0.0.1", 0), Receiver) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        (node.folder / "webhook.conf").write_text(f'url = "http://127.0.0.1:{server.server_port}"')
        node.notify("webhook", "ok", "starting")
        node.notify("webhook", "hung", "ok")
        node.notify("webhook", "ok", "hung", status=22)
        server.shutdown()
    name = os.uname().nodename
    assert len(posted) == 3 and posted[1] == {
        "node": name, "storage": "fast", "state": "hung", "previous": "ok", "cause": CAUSE,
        "text": f"{name}: storage fast is hung: {CAUSE}"}


@pytest.fixture
def booted(node):
    node.stand_in("systemctl", "echo active")
    node.stand_in("systemd-run", 'echo "$@"')
    for name, text in {"qemu-server/100": "scsi0: fast:100/a.raw\n",
                       "qemu-server/101": "# was fast:\nscsi0: superfast:a\n[old]\nscsi0: fast:a\n",
                       "lxc/200": "rootfs: volume=fast:200/a.raw\n"}.items():
        file = node.folder / f"etc/pve/local/{name}.conf"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
    return node


def test_a_late_share_starts_its_guests_once(booted):
    assert booted.notify("start-guests", "unmounted", "starting") == ""
    assert booted.notify("start-guests", "ok", "unmounted").endswith("startall --vms 100,200\n")
    assert booted.notify("start-guests", "ok", "unmounted") == ""


def test_a_share_that_was_on_time_never_starts_guests(booted):
    assert booted.notify("start-guests", "ok", "starting") == ""
    assert booted.notify("start-guests", "ok", "unmounted") == ""


def test_a_fresh_mount_after_an_outage_starts_no_guests(booted):
    """The keeper sends no notification for a share that is on time."""
    for state, before in ("hung", "ok"), ("unmounted", "hung"), ("ok", "unmounted"):
        assert booted.notify("start-guests", state, before) == ""


def test_guests_are_left_to_proxmox_while_it_still_waits(booted):
    booted.stand_in("systemctl", "echo inactive")
    assert booted.notify("start-guests", "ok", "unmounted") == ""
