"""
A stand-in for Proxmox VE's HA: its master, and the LRM of each node. It works on the directory
behind /etc/pve. tests/cli/test_ha_stand_in.py holds it to recordings of the real programs.
"""
import contextlib
import json
import threading
import time

MAX_RESTART = MAX_RELOCATE = 1


class Ha:
    """`guests` has is_running(), start() and stop(), each for a node's name and a VMID."""

    def __init__(self, etc_pve, names, guests):
        self.etc_pve, self.names, self.guests = etc_pve, names, guests
        self.log, self.commands = [], []
        self.services, self.wanted = {}, {}
        self.extra = {}  # for the master's status
        self.lrm_runs = lambda name: True
        self._results, self._tries, self._lock = {}, {}, threading.RLock()
        (etc_pve / "ha").mkdir(exist_ok=True)

    def add(self, vmid, name, state="started"):
        with self._lock:
            sid = f"vm:{vmid}"
            self.services[sid], self.wanted[sid] = {"node": name, "state": state}, "started"
            self._publish()

    def place(self, vmid):
        with self._lock:
            service = self.services[f"vm:{vmid}"]
            return service["node"], service["state"]

    def run_master(self):
        with self._lock:
            self._read_commands()
            for sid, service in self.services.items():
                self._advance(sid, service, self._results.pop(sid, None))
            self._publish()

    def run_lrms(self):
        for sid, service in list(self.services.items()):
            if sid in self._results or not self.lrm_runs(service["node"]):
                continue
            if service["state"] == "started":
                self._keep_running(sid, service["node"])
            elif service["state"] in ("relocate", "migrate"):
                self._move(sid, service["node"], service["target"])

    @contextlib.contextmanager
    def at_work(self, period=3):
        """The real daemons take 10 s for a round."""
        ended, failures = threading.Event(), []

        def work():
            try:
                while not ended.wait(period):
                    self.run_master()
                    self.run_lrms()
            except Exception as failure:
                failures.append(failure)

        thread = threading.Thread(target=work)
        self.run_master()
        thread.start()
        try:
            yield self
        finally:
            ended.set()
            thread.join()
            print("HA's log:", *self.log, *failures, sep="\n")
        assert not failures

    def _write(self, name, text):
        draft = self.etc_pve / f"{name}.new"
        draft.write_text(text)
        draft.rename(self.etc_pve / name)

    def _shown(self, sid):
        state = self.services[sid]["state"]
        return "disabled" if (state, self.wanted[sid]) == ("stopped", "disabled") else state

    def _publish(self):
        now = int(time.time())
        self._write("ha/resources.cfg", "".join(
            f"{sid.replace(':', ': ')}\n\tstate {state}\n\n" for sid, state in self.wanted.items()))
        self._write("ha/manager_status", json.dumps({
            "master_node": self.names[0], "node_status": dict.fromkeys(self.names, "online"),
            "timestamp": now, "service_status": self.services, **self.extra}))
        self._write("ha/status", "".join(f"service {sid} ({each['node']}, {self._shown(sid)})\n"
                                         for sid, each in self.services.items()))
        for name in self.names:
            self._write(f"nodes/{name}/lrm_status",
                        json.dumps({"timestamp": now, "state": "active", "mode": "active"}))

    def _read_commands(self):
        queue, taken = self.etc_pve / "ha/crm_commands", self.etc_pve / "ha/taken"
        with contextlib.suppress(FileNotFoundError):
            if not queue.read_text().endswith("\n"):
                return
            queue.rename(taken)
            for command in taken.read_text().splitlines():
                verb, sid, *_, last = command.split()
                self.commands.append(command)
                if verb == "set":
                    self.wanted[sid] = last
                elif last != self.services[sid]["node"]:
                    self.log.append(f"got crm command: {command}")
                    self.services[sid]["cmd"] = [verb, last]

    def _change(self, sid, state, **places):
        service = self.services[sid]
        details = ", ".join(f"{key} = {value}" for key, value in places.items())
        self.log.append(f"service '{sid}': state changed from '{service['state']}' to '{state}'"
                        + (f"  ({details})" if details else ""))
        for key in "cmd", "target":
            service.pop(key, None)
        service.update(places, state=state)

    def _advance(self, sid, service, works):
        state, name = service["state"], service["node"]
        if state == "error" and self.wanted[sid] == "disabled":
            service.pop("failed_nodes", None)
            self._change(sid, "stopped")
        elif state in ("stopped", "freeze") and self.wanted[sid] == "started":
            if self.lrm_runs(name):
                self._change(sid, "started")
        elif state in ("relocate", "migrate") and works:
            self._change(sid, "started", node=service["target"])
        elif state == "started" and "cmd" in service:
            self._change(sid, "relocate", node=name, target=service["cmd"][1])
        elif state == "started" and works is False:
            self._recover(sid, service)

    def _recover(self, sid, service):
        """It knows nothing of storage, and takes any node that has not failed."""
        failed = service.setdefault("failed_nodes", [])
        failed.append(service["node"])
        if len(failed) > MAX_RELOCATE:
            self._change(sid, "error")
        else:
            self._change(sid, "migrate", node=service["node"],
                         target=next(name for name in self.names if name not in failed))

    def _keep_running(self, sid, name):
        vmid = int(sid[3:])
        if self.guests.is_running(name, vmid):
            return
        self.log.append(f"starting service {sid}")
        if self.guests.start(name, vmid):
            self.log.append(f"service status {sid} started")
            self._tries[sid] = 0
        elif self._tries.get(sid, 0) < MAX_RESTART:
            self._tries[sid] = self._tries.get(sid, 0) + 1
            self.log.append(f"restart policy: retry number {self._tries[sid]} for service '{sid}'")
        else:
            self._tries[sid], self._results[sid] = 0, False

    def _move(self, sid, name, target):
        vmid = int(sid[3:])
        if self.guests.is_running(name, vmid):
            self.guests.stop(name, vmid)
        nodes = self.etc_pve / "nodes"
        (nodes / name / f"qemu-server/{vmid}.conf").rename(
            nodes / target / f"qemu-server/{vmid}.conf")
        self._tries[sid], self._results[sid] = 0, True


class Guests:
    """The guests of test nodes. Like Proxmox VE, it starts none on a storage that is inactive."""

    def __init__(self, nodes, command="exec sleep infinity"):
        self.nodes, self.command = {node.name: node for node in nodes}, command
        self.stopped_by_ha = []

    def is_running(self, name, vmid):
        return self.nodes[name].succeeds(f"test -e /proc/$(cat /run/qemu-server/{vmid}.pid "
                                         "2>/dev/null || echo none)/fd/0")

    def start(self, name, vmid):
        node = self.nodes[name]
        disk = node.read(f"/etc/pve/nodes/{name}/qemu-server/{vmid}.conf").split()[1].split(",")[0]
        storage = disk.split(":")[0]
        if not node.succeeds(f"test -L /var/lib/pve-nfs-rdma/{storage} && "
                             f"grep -q ' /mnt/pve/{storage} ' /proc/mounts"):
            return False
        assert not any(self.is_running(other, vmid) for other in self.nodes), "it would run twice"
        node.start_guest(vmid, disk, self.command)
        return True

    def stop(self, name, vmid):
        self.stopped_by_ha.append(vmid)
        self.nodes[name].run(f"systemctl kill --signal KILL guest-{vmid}")
