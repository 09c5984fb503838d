"""The plugin's schema, which can stop every Proxmox program, and the stand-in that loads it."""
import json
import os
import re
import shlex

import pytest

from support.plugin import PERL, RECORDED, lay_out
from support.programs import TOP, execute, run
from support.root import Root

RELEASES = ("pve8", "pve9")
STANZA = "nfsrdma: fast\n\tserver 192.0.2.1\n\texport /export/vm\n"


class Node:
    def __init__(self, folder, **more):
        self.folder, self.parent = folder, lay_out(folder, **more)
        (folder / "priv").mkdir()

    def perl(self, *arguments, status=0):
        return execute(["perl", "-T", "-I", self.folder / PERL, *arguments], status,
                       env={"STAND_IN_ETC_PVE": str(self.folder), "PATH": os.defpath})

    def pvesm(self, *arguments):
        return self.perl(self.folder / "usr/sbin/pvesm", *arguments, status=None)

    def plugin(self, name, code):
        file = self.folder / PERL / f"PVE/Storage/Custom/{name}.pm"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"package PVE::Storage::Custom::{name}; "
                        f"use parent 'PVE::Storage::DirPlugin'; {code}; 1;")


@pytest.mark.parametrize("release, api, answered", [
    ("pve8", 11, 11), ("pve9", 15, 15), ("pve9", 17, 17), ("pve9", 18, 17)])
def test_the_schema_suits_each_api(tmp_path, release, api, answered):
    node = Node(tmp_path, release=release, api=api)
    result = node.perl("-MPVE::Storage", "-MJSON::PP", "-e", """
        my $class = PVE::Storage::Plugin->lookup('nfsrdma');
        print encode_json({ map { $_ => $class->$_ } qw(api properties options plugindata) })""")
    assert ("older storage API" in result.err) if api > answered else result.err == ""
    plugin, parent = result.json, node.parent
    own, options, data = plugin["properties"], plugin["options"], plugin["plugindata"]
    assert int(plugin["api"]) == answered
    assert all(name.startswith("nfsrdma-") and {"title", "description", "type"} <= set(schema)
               for name, schema in own.items())
    assert set(options) - set(parent["property_names_taken"]) == set(own)
    assert set(parent["dir_options"]) - set(options) == {"is_mountpoint", "create-base-path",
                                                         "mkdir"}
    assert [name for name in options if "optional" not in options[name]] == ["server"]
    assert options["shared"]["fixed"] and "isolate-properties" not in data
    assert data["content"] == parent["dir_plugindata"]["content"]
    assert data["meta"] == {"display-name": "NFS over RDMA"}
    assert {*data["advanced-properties"], *data["hidden-properties"]} <= {
        *options, "snapshot-as-volume-chain"}

    # Each key that Proxmox VE can write is one that we read and check.
    (tmp_path / "cfg").write_text(STANZA)
    keys = run("pve-nfs-rdma-stanza", "set", "fast", "x=1", "--file", tmp_path / "cfg", "--json",
               status=None).json["error"]["remedy"].removeprefix("the keys are ").split(", ")
    assert set(keys) ^ set(options) <= {"maxfiles", "snapshot-as-volume-chain"}


@pytest.mark.parametrize("release", RELEASES)
def test_the_plugin_calls_only_what_its_parent_has(release):
    parent = json.loads((RECORDED / release / "parent.json").read_text())
    source = (TOP / "hooks/plugin/NfsRdmaPlugin.pm").read_text()
    called = set(re.findall(r"(?:\$class|DirPlugin)->(?:SUPER::)?(\w+)", source))
    assert len(called) > 4 and called <= set(parent["dir_function_names"])


FAULTS = {
    "api equals APIVER": "", "api 10": "sub api { 10 }", "api 8": "sub api { 8 }",
    "api 17": "sub api { 17 }", "does not compile": "use Missing::Module",
    "properties() inherited from the Directory plugin": "undef *properties",
    "declares server again": "sub properties { { server => {} } }",
    "two plugins declare one name": "sub properties { { nconnect => {} } }",
    **{f"options() names {key}": f"sub options {{ {{ '{key}' => {{}} }} }}"
       for key in ("snapshot-as-volume-chain", "maxfiles")},
}


@pytest.mark.parametrize("release", RELEASES)
def test_the_stand_in_loads_as_recorded(tmp_path, release):
    def gist(text):
        """The name in the first error varies, and the places in Proxmox's source do not matter."""
        found = re.search(r"^(Plugin |Error |duplicate |undefined ).*", text, re.MULTILINE)
        return found and re.sub(r"'(bwlimit|mkdir|path|create-.*|is_.*)'| at /.*| in @INC.*", "",
                                found[0])

    cases = dict(case.split("\n", 1)
                 for case in (RECORDED / release / "loader.txt").read_text().split("## ")[1:])
    node = Node(tmp_path, release=release, plugin=False)
    for title, fault in FAULTS.items():
        for name in ("Aa", "Bb"):
            node.plugin(name, f"sub type {{ '{name}' }} sub api {{ PVE::Storage::APIVER() }} "
                              "sub properties { +{} } "
                              + (fault if name == "Aa" or title.startswith("two") else ""))
        result = node.pvesm("status")
        assert (gist(result.err), result.status == 0) == (
            gist(cases[title]), "[exit 0]" in cases[title]), title


TRACE = """
    sub type { 'trace' } sub api { PVE::Storage::APIVER() } sub properties { +{} }
    for my $name (qw(check_config on_add_hook on_update_hook on_update_hook_full on_delete_hook
                     check_connection activate_storage status)) {
        *{$name} = sub {
            my ($class, @words) = @_;
            my $json = JSON::PP->new->canonical->allow_nonref;
            print "  $name(", join(', ', map { $json->encode($_ // 'undef') } @words), ')',
                -d "$ENV{STAND_IN_ETC_PVE}/priv/lock/file-storage_cfg"
                ? '  [lock file-storage_cfg]' : '', "\\n";
            PVE::Storage::DirPlugin->can($name)->(@_);
        };
    }"""


@pytest.mark.parametrize("release", RELEASES)
def test_the_stand_in_calls_a_plugin_as_recorded(tmp_path, release):
    def calls(text):
        text = text.replace('"', "").replace("content-dirs:{},", "").replace("<cache>", "{}")
        return re.findall(r"^  \w+\(.*", text, re.MULTILINE)

    node = Node(tmp_path, release=release, plugin=False)
    node.plugin("Trace", TRACE)
    recorded = (RECORDED / release / "call-order.txt").read_text()
    replayed = 0
    for case in recorded.replace("/srv/t", str(tmp_path / "t")).split("$ pvesm ")[1:]:
        words = shlex.split(case.split("\n")[0])
        if words[0] in ("add", "set", "remove", "status"):
            result = node.pvesm(*words)
            assert (calls(result.out), result.status == 0) == (calls(case), "[exit 0]" in case)
            assert result.err.splitlines() == re.findall(r"stderr: (.*)", case)
            replayed += 1
    assert replayed == 14


def test_a_path_of_another_vendors_storage_is_in_use(tmp_path):
    root = Root(tmp_path)
    root.append(root.config, "\nacme: one\n\tpath /srv/acme/\n\tcontent images\n\nacme: two\n\n")
    for path, owner in (("/srv/acme", "one"), ("/srv/acme/images/x", "one"),
                        ("/mnt/pve/two", "two")):
        error = root.pnr("add", "fast", "192.0.2.1:/export/vm", "--path", path, "--json",
                         status=1).json["error"]
        assert error["code"] == "path-in-use" and f"'{owner}'" in error["cause"]
    root.pnr("add", "fast", "192.0.2.1:/export/vm", "--path", "/srv/acme2")


def test_the_offline_tools_leave_the_type_to_the_cluster(tmp_path):
    root = Root(tmp_path)
    assert "which nodes have the plugin" in root.pnr(
        "add", "fast", "192.0.2.1:/export/vm", "--type", "nfsrdma", status=2).err
    root.append(root.config, f"\n{STANZA}")
    before = root.config.read_text()
    for words in (["remove", "fast"], ["set", "fast", "--type", "dir"],
                  ["set", "new", "--type", "nfsrdma", "server=nas"]):
        assert run("pve-nfs-rdma-stanza", *words, "--root", root.path, "--json",
                   status=1).json["error"]["code"] == "unknown-type"
    assert root.config.read_text() == before


def test_the_package_stays_while_a_storage_needs_it(tmp_path):
    def prerm(action, status):
        return execute(["sh", TOP / "debian/pve-nfs-rdma-plugin.prerm", action], status,
                       env={"DPKG_ROOT": str(tmp_path), "PATH": os.defpath}).err

    root = Root(tmp_path)
    prerm("remove", 0)
    root.append(root.config, f"\n{STANZA}")
    root.write("etc/pve/pve-nfs-rdma/erased.json", json.dumps({"entry": {"type": "nfsrdma"}}))
    assert prerm("remove", 1).splitlines()[-2:] == [
        f"  pve-nfs-rdma set {name} --type dir" for name in ("erased", "fast")]
    prerm("upgrade", 0)
