"""Real playbooks against a cluster. Each run of Ansible is slow, so each does much."""
import json
import re

import pytest

from support.cluster import add_everywhere, definition, line_of, wait_for_sync
from support.playbooks import Controller, hosts_of, task
from support.plugin import install
from support.programs import TOP

LOCAL = "dir: local\n\tpath /var/lib/vz\n\tcontent iso,snippets\n\n"
EXTRAS = ("systemctl is-active pve-nfs-rdma-metrics.timer || true; cat /etc/vzdump.conf; "
          "find /usr/local/sbin/pvesm /var/lib/vz /etc/pve-nfs-rdma ! -type d "
          "-printf '%f\\n' | sort")


@pytest.fixture
def controller(tmp_path):
    return Controller(tmp_path)


def part_of_role(name, **variables):
    return {"include_role": {"name": "pve_nfs_rdma.cluster.node", "tasks_from": name},
            "vars": variables}


def tell_dpkg(node, *packages):
    node.run("mkdir -p /var/cache/apt/archives")
    node.write("/var/lib/dpkg/status", "".join(
        f"Package: {name}\nStatus: install ok installed\nVersion: {version}\nArchitecture: all\n"
        "Maintainer: none\nDescription: none\n\n" for name, version in packages))


def test_the_manual_s_example_while_one_node_lacks_the_package(stopped_lab, controller, tmp_path):
    lab, one, two = stopped_lab, stopped_lab.pve1, stopped_lab.pve2
    lab.start([one])
    lab.start([two], product=False)
    (lab.etc_pve / "storage.cfg").write_text(LOCAL)
    tell_dpkg(one, ("base-files", "12"), ("pve-nfs-rdma", "1+deb12"))
    tell_dpkg(two, ("base-files", "12"))
    for node in (one, two):
        node.write("/etc/vzdump.conf", "#script: FILENAME\n")
    (tmp_path / "pve-nfs-rdma_1+deb12_all.deb").touch()
    example = re.search(r"```yaml\n(.*?)```", (TOP / "docs/ansible.md").read_text(), re.S)[1]
    # This kernel has no RDMA.
    (tmp_path / "example.yml").write_text(re.sub(r"( +)nconnect.*\n", r"\g<0>\1transport: tcp\n",
                                                 example))
    variables = json.dumps({
        "pve_nfs_rdma_packages": str(tmp_path), "pve_nfs_rdma_shim": True,
        "pve_nfs_rdma_guest_hook": True, "pve_nfs_rdma_backup_hook": True,
        "pve_nfs_rdma_notify": "start-guests, mail-root"})

    def play(*flags):
        return controller.play(hosts_of(one, two), "example.yml", "-e", variables, *flags)

    def state():
        return [(node.traces(), node.run(EXTRAS).out) for node in (one, two)]

    before = state()
    predicted = play("--check", "--diff")
    assert "+dir: fast" in predicted.out and predicted.changed["pve2"]
    assert state() == before and not definition(lab)

    done = play("--limit", "pve1")
    assert done.changed["pve1"] == predicted.changed["pve1"]
    assert "pve2" in done.err and "package" in done.err
    assert definition(lab)["settings"]["nconnect"] == "4" and not definition(lab, "old")
    assert one.run(EXTRAS).out.splitlines() == [
        "active", "#script: FILENAME", "script: /usr/libexec/pve-nfs-rdma/hook",
        "mail-root", "pve-nfs-rdma-hook", "pvesm", "start-guests"]
    assert play("--limit", "pve1").changed == {"pve1": 0}

    two.unpack(lab.product)
    two.run("systemctl daemon-reload; systemctl start pve-nfs-rdma-sync")
    wait_for_sync(one, two, "applied")
    assert line_of(two) == line_of(one)

    one.write("/etc/pve-nfs-rdma/notify.d/webhook", "#!/bin/sh\n")
    one.run("echo 'script: /mine' >>/etc/vzdump.conf")
    off = {f"pve_nfs_rdma_{name}": False
           for name in ("metrics", "shim", "guest_hook", "backup_hook")}
    done = controller.play(hosts_of(one), {"tasks": [
        part_of_role("extras", pve_nfs_rdma_notify=[], **off),
        {"block": [part_of_role("backup-hook", pve_nfs_rdma_backup_hook=True)],
         "rescue": [{"debug": {}}]},
        {"block": [part_of_role("notify", pve_nfs_rdma_notify=["webhook", "mail"])],
         "rescue": [{"debug": {}}]}]})
    assert "names another script" in done.out and "webhook, and not mail" in done.out
    assert one.run(EXTRAS).out.splitlines() == [
        "inactive", "#script: FILENAME", "script: /mine", "webhook"]


def test_the_life_of_a_definition(cluster, export, tmp_path):
    controller, (one, two) = Controller(tmp_path, "other"), cluster.members
    fast = {"id": "fast", "source": export.source, "transport": "tcp", "type": "dir",
            "all_nodes": True}
    changed = {**fast, "options": ["noatime"], "content": ["images", "iso"]}
    absent = {"id": "fast", "state": "absent", "all_nodes": True}

    def changes(results):
        return [name for name, result in results.items() if result["changed"]]

    _, results = controller.results_of(hosts_of(one), [
        task("storage", "add", {**fast, "require_all": True}),
        task("storage", "again", fast),
        task("storage", "set_check", changed, check_mode=True),
        task("storage", "set", changed),
        task("storage", "set_again", changed),
        task("storage", "differ", {"id": "fast", "boot_wait": 7}),
        task("storage", "keep", changed),
        task("list_info", "list", {}),
        task("storage", "follow", {"id": "fast", "follow": True}),
        task("storage", "differ_again", {"id": "fast", "boot_wait": 7}),
        task("storage", "all_follow", {"id": "fast", "follow": True, "all_nodes": True})], "--diff")
    assert changes(results) == [
        "add", "set_check", "set", "differ", "follow", "differ_again", "all_follow"]
    assert results["set_check"]["diff"] == results["set"]["diff"]
    assert "fast: options noatime" in results["set"]["diff"][-1]["after"]
    assert [node["sync"] for node in results["set"]["nodes"]] == ["applied"] * 2
    assert "boot-wait is 7" in results["list"]["storages"][0]["nodes"][0]["exception"]
    assert line_of(one) == line_of(two) and "noatime" in line_of(two)
    assert definition(cluster)["nodes"] == {}

    two.power_off()
    cluster.announce(offline=[two])
    strict = {"require_all": True}
    _, results = controller.results_of(hosts_of(one), [
        task("storage", "strict_set", {**fast, **strict, "nconnect": 2}, ignore_errors=True),
        task("storage", "set", {**fast, "nconnect": 2}),
        task("storage", "strict_remove", {**absent, **strict}, ignore_errors=True),
        task("storage", "remove", absent),
        task("storage", "again", absent)])
    assert changes({name: results[name] for name in results if not results[name]["failed"]}) == [
        "set", "remove"]
    for name in ("set", "remove"):
        assert results[f"strict_{name}"]["failed"] and "pve2" in results[f"strict_{name}"]["msg"]
        assert results[name]["left_out"] == ["pve2"]
    assert not line_of(one) and definition(cluster)["nodes"] == {"pve2": "to-clean-up"}


def test_a_task_names_the_other_storages_that_it_changes(cluster, export, tmp_path):
    add_everywhere(cluster, "fast", export)
    add_everywhere(cluster, "iso", cluster.nas.export("/export/iso"))
    _, results = Controller(tmp_path, "other").results_of(hosts_of(cluster.pve1), [
        task("storage", "set", {"id": "fast", "all_nodes": True, "nconnect": 4}, check_mode=True)])
    warning, = results["set"]["warnings"]
    assert "shares its connections with iso" in warning


def test_the_role_waits_for_the_plugin_although_etc_pve_cannot_be_mapped(node, controller):
    install(node)
    assert "No such device" in node.run(
        "python3 -c 'import mmap; mmap.mmap(0, 0, access=mmap.ACCESS_READ)' "
        "</etc/pve/local/pve-nfs-rdma.json", 1).err
    done = controller.play(hosts_of(node), {"tasks": [part_of_role("await-plugin")]})
    assert done.changed == {"pve1": 0}


def test_a_list_in_one_string_may_have_spaces(lab, node, export, controller):
    node.add("fast", export)
    node.add("iso", lab.nas.export("/export/iso"))
    _, results = controller.results_of(
        hosts_of(node), [task("status_info", "status", {"ids": "fast, iso"})])
    assert [each["id"] for each in results["status"]["storages"]] == ["fast", "iso"]
