"""What Proxmox VE gives a node of the fast tier: /etc/pve, pvesm, and SSH to the other nodes."""
import errno
import re
import stat
import time

from support.fuse import ROOT, FileSystem, refuse

WWW_DATA = 33
OWN_FILES = (".members", "local")
SSH_FAILED = PERL_DIED = 255


class EtcPve(FileSystem):
    """The cluster's directory, with the two files that differ from node to node."""

    def __init__(self, node):
        self._node = node
        super().__init__()

    def directory(self):
        return self._node.lab.etc_pve

    def locate(self, request):
        if request.node == ROOT and request.name in OWN_FILES:
            return self._node.folder / request.name
        return super().locate(request)

    def is_stalled(self):
        return self._node.etc_pve_stalled

    def admit(self, request, path):
        self._node.before_etc_pve(request.operation, path)
        if request.writes:
            self._count_write(request.operation)
        if request.writes and not self._node.quorate:
            refuse(errno.EACCES)

    def _count_write(self, operation):
        writes = self._node.lab.etc_pve_writes
        writes.append((self._node.name, operation))
        if self._node.at_etc_pve_write and self._node.at_etc_pve_write[0] == len(writes):
            self._node.at_etc_pve_write[1]()

    def present(self, status):
        mode = 0o640 if stat.S_ISREG(status.st_mode) else 0o755
        if not self._node.quorate:
            mode &= ~stat.S_IWUSR
        return stat.S_IFMT(status.st_mode) | mode, 0, WWW_DATA


class Pvesm:
    """pvesm remove ID, and pvesm set ID [--KEY VALUE]... [--delete KEY,...]"""

    def __init__(self):
        self.error = None  # what it says as it fails
        self.fails_late = False  # whether it has made its change by then
        self.hangs = False

    def __call__(self, call):
        call.wait_while(lambda: self.hangs or call.node.etc_pve_stalled)
        if self.error and not self.fails_late:
            return call.fail(PERL_DIED, self.error)
        if len(call.arguments) < 2 or call.arguments[0] not in ("remove", "set"):
            return call.fail(PERL_DIED, "ERROR: the stand-in knows only 'remove ID' and 'set ID'")
        verb = "delete" if call.arguments[0] == "remove" else "update"
        error = self._under_lock(call)
        if error or self.error:
            return call.fail(PERL_DIED, self.error or f"{verb} storage failed: {error}")
        return 0

    def _under_lock(self, call):
        lock = call.node.lab.etc_pve / "priv/lock/file-storage_cfg"
        if not call.node.quorate:
            return "cfs-lock 'file-storage_cfg' error: no quorum!"
        deadline = time.monotonic() + 10
        while True:
            try:
                lock.mkdir(parents=True)
                break
            except FileExistsError:
                if time.monotonic() > deadline:
                    return "cfs-lock 'file-storage_cfg' error: got lock request timeout"
                call.wait_while(lambda: lock.exists() and time.monotonic() <= deadline)
        try:
            return self._edit(call.node.lab.etc_pve / "storage.cfg", *call.arguments)
        finally:
            lock.rmdir()

    def _edit(self, file, command, name, *options):
        text = file.read_text()
        found = re.search(rf"^\w+: *{re.escape(name)}\n(?:[ \t].*\n)*\n*", text, re.MULTILINE)
        if not found:
            return f"storage '{name}' does not exist"
        stanza = self._with_options(found[0], options) if command == "set" else ""
        draft = file.with_suffix(".cfg.tmp")
        draft.write_text(text[:found.start()] + stanza + text[found.end():])
        draft.rename(file)
        return None

    def _with_options(self, stanza, options):
        heading, *lines = stanza.strip().splitlines()
        settings = {line.split()[0]: line for line in lines}
        for option, value in zip(options[::2], options[1::2], strict=True):
            key = option.lstrip("-")
            if key == "delete":
                settings = {k: line for k, line in settings.items() if k not in value.split(",")}
            elif key == "disable":  # which is written without a value, or not at all
                settings.pop(key, None)
                settings.update({key: f"\t{key}"} if value == "1" else {})
            elif key != "digest":
                settings[key] = f"\t{key} {value}"
        return "\n".join([heading, *settings.values()]) + "\n\n"


class Sshd:
    """How a node takes logins from the other nodes."""

    def __init__(self):
        self.unreachable = False
        self.silent = False  # No command starts and no status comes back, while this is set.
        self.delay = 0  # seconds before each command starts
        self.commands = []


def ssh(call):
    """The stand-in for ssh [OPTION]... [root@]HOST COMMAND..."""
    words, settings = list(call.arguments), {}
    while words[0].startswith("-") and (word := words.pop(0)) != "--":
        if word[1] in "eiloFp":
            key, _, value = (word[2:] or words.pop(0)).partition("=")
            settings[key] = value
    host, command = words[0].rpartition("@")[2], " ".join(words[1:])
    node = next((node for node in call.node.lab.nodes if host in (node.name, node.address)), None)
    if not node or not node.is_on or node.sshd.unreachable:
        return call.fail(SSH_FAILED, f"ssh: connect to host {host} port 22: No route to host")
    patience = (int(settings.get("ServerAliveInterval", 0))
                * int(settings.get("ServerAliveCountMax", 3))) or float("inf")

    def stays_silent():
        deadline = time.monotonic() + patience
        call.wait_while(lambda: node.sshd.silent and time.monotonic() < deadline)
        return node.sshd.silent

    start = time.monotonic() + node.sshd.delay
    call.wait_while(lambda: time.monotonic() < start)
    if not stays_silent():
        node.sshd.commands.append(command)
        status = node.log_in(command, *call.streams)
        if not stays_silent():
            return SSH_FAILED if status < 0 else status
    return call.fail(SSH_FAILED, f"Timeout, server {host} not responding.")
