"""nfs-ganesha with Debian's rpcbind, and exports in memory. Run it in a private network."""
import contextlib
import subprocess

from support.qemu import wait_for

SETTINGS = """
NFS_CORE_PARAM {{ Protocols = {protocols}; Enable_NLM = false; Enable_RQUOTA = false;
                  mount_path_pseudo = true; allow_set_io_flusher_fail = true; }}
NFSv4 {{ Minor_Versions = {minors}; RecoveryRoot = "/run/recovery"; }}
NFS_KRB5 {{ Active_krb5 = false; }}
"""
EXPORT = """
EXPORT {{ Export_Id = {0}; Path = {1}; Pseudo = {1}; SecType = sys; Squash = none;
          FSAL {{ Name = MEM; }} {2} }}
"""
EXPORTS = [(1, "/tank/vm", "Access_Type = RW;"),
           (2, "/tank/iso", "Access_Type = RO;"),
           (3, "/hidden/closed",
            "Access_Type = None; CLIENT { Clients = 192.0.2.7; Access_Type = RW; }"),
           (4, "/only/v4", "Access_Type = RW; Protocols = 4;")]


@contextlib.contextmanager
def ganesha(folder, protocols, minors):
    """Its own /run and process tree keep it from this machine's services, and end with it."""
    settings = folder / "ganesha.conf"
    settings.write_text(SETTINGS.format(protocols=protocols, minors=minors) +
                        "".join(EXPORT.format(*export) for export in EXPORTS))
    log = folder / "log"
    log.touch()
    script = f"""mount -t tmpfs none /run; mkdir /run/rpcbind /run/recovery
        {"rpcbind;" if "3" in protocols else ""} exec ganesha.nfsd -F -f "$0" -L "$1" -p /run/pid"""
    with subprocess.Popen(["unshare", "--mount", "--pid", "--kill-child", "sh", "-ec", script,
                           settings, log]) as server:
        try:
            wait_for(lambda: "NFS SERVER INITIALIZED" in log.read_text() or server.poll(), 30)
            assert server.poll() is None, log.read_text()
            yield
        finally:
            server.kill()
