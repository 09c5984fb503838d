#include "pve-config/guests.h"

#include "base/file.h"
#include "node/dependents.h"
#include "tests/unit/harness.h"

#define VM(node, vmid) "etc/pve/nodes/" node "/qemu-server/" #vmid ".conf"
#define CT(node, vmid) "etc/pve/nodes/" node "/lxc/" #vmid ".conf"

static bool counts_as_user(const char *configuration)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(node) struct pnr_node node = { 0 };

	test_write("etc/fstab", "a:/1 /mnt/fast nfs x-pve-nfs-rdma.id=BC\n"
				"/mnt/fast/media /srv/media none bind,nofail,_netdev\n"
				"a:/2 /var/lib/vz/template/iso nfs x-pve-nfs-rdma.id=isos\n");
	test_write("etc/hostname", "pve1\n");
	test_write("etc/pve/storage.cfg",
		   "dir: inner\n\tpath /mnt/fast/inner\n\ndir: linked\n\tpath "
		   "/srv/link/vms\n\ndir: above\n\tpath /mnt\n\tcontent-dirs iso=fast/isos\n\n");
	test_write("etc/pve/mapping/directory.cfg",
		   "data\n\tmap node=pve2,path=/elsewhere\n\tmap "
		   "path=/mnt/fast/data,node=pve1\n\nfar\n\tmap node=pve2,path=/mnt/fast\n");
	EXPECT_INT(pnr_make_folders("srv"), 0);
	EXPECT(symlink("/mnt/fast", "srv/link") == 0 || errno == EEXIST);
	test_write(VM("pve1", 100), configuration);
	EXPECT_INT(pnr_node_read(ctx, PNR_READ_USUAL, &node, NULL), 0);
	EXPECT_INT(pnr_node_find_dependents(&node, NULL), 0);
	return pnr_node_managed(&node, "BC")->dependents.guests.count == 1;
}

TEST(a_path_counts_however_it_reaches_the_share)
{
	EXPECT(counts_as_user("scsi0: inner:100/a.raw\n"));
	EXPECT(counts_as_user("scsi0: linked:100/a.raw\n"));
	EXPECT(counts_as_user("ide2: above:iso/a.iso,media=cdrom\n"));
	EXPECT(counts_as_user("mp0: /srv/link/data,mp=/data\n"));
	EXPECT(counts_as_user("mp0: /srv/media/films,mp=/films\n"));
	EXPECT(counts_as_user("mp0: /mnt/other/../fast,mp=/films\n"));
	EXPECT(counts_as_user("virtiofs0: data,cache=always\n"));
	EXPECT(counts_as_user("virtiofs1: cache=always,dirid=data\n"));
	EXPECT(counts_as_user("lxc.hook.pre-start: /mnt/fast/hook\n"));
	EXPECT(counts_as_user("[special:fleecing]\nfleecing-images: BC:100/vm-100-fleece-0.raw\n"));
	EXPECT(!counts_as_user(
		"scsi0: above:100/a.raw\nvirtiofs0: far\nlxc.init.cwd: /mnt/fast\n"));
}

TEST(every_way_of_naming_a_storage_counts)
{
	EXPECT(counts_as_user("scsi30: BC:100/vm-100-disk-0.qcow2,size=1G\n"));
	EXPECT(counts_as_user("ide2: media=cdrom,file=BC:iso/a.iso"));
	EXPECT(counts_as_user("\xef\xbb\xbfrootfs: volume=BC:100/a.raw\r\n"));
	EXPECT(counts_as_user("unused0: BC:100/a.raw\n"));
	EXPECT(counts_as_user("[before]\nvmstate: BC:100/state.raw\n"));
	EXPECT(counts_as_user("vmstatestorage: BC\n"));
	EXPECT(counts_as_user("hookscript: BC:snippets/hook\n"));
	EXPECT(counts_as_user("cicustom: meta=local:snippets/m,user=BC:snippets/u\n"));
	EXPECT(counts_as_user("mp0: /mnt//fast/data,mp=/data\n"));
	EXPECT(counts_as_user("args: -drive if=none,file=/mnt/fast/a.raw\n"));
	EXPECT(counts_as_user("lxc.mount.entry = /mnt/fast data none bind 0 0\n"));
}

TEST(what_only_looks_like_a_storage_does_not_count)
{
	EXPECT(!counts_as_user("net0: virtio=BC:24:11:00:00:01,bridge=vmbr0\n"));
	EXPECT(!counts_as_user("#scsi0: BC:100/a.raw\nname: BC\n"));
	EXPECT(!counts_as_user(
		"scsi0: BCD:100/a.raw\nscsi1: bc:100/a.raw\nide2: none,media=cdrom"));
	EXPECT(!counts_as_user("mp0: local:100/a.raw,mp=/mnt/fast\nmp1: /mnt/faster,mp=/a\n"));
	EXPECT(!counts_as_user("lxc.mount.entry: /srv /mnt/fast none bind\n"));
}

TEST(guests_come_sorted_with_their_state)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(guests) struct pnr_guests guests = { 0 };

	test_write(VM("pve2", 1000), "scsi0: fast:a\nlock: migrate\n");
	test_write(VM("pve1", 100), "onboot: 1\nscsi0: fast:a\n[old]\nlock: snapshot\n");
	test_write(VM("pve1", 101), "scsi0: fast:a\n");
	test_write(VM("pve1", 102) ".tmp.1", "scsi0: fast:a\n");
	test_write(VM("pve1", 101) ".tmp.7", "");
	test_write("etc/pve/ha/resources.cfg", "vm: 101\n\tstate stopped\n\nct: 200\n\tgroup a\n");
	test_write(CT("pve1", 200), "rootfs: fast:a\n");
	test_write("run/qemu-server/100.pid", PNR_FMT("%d\n", getpid()));
	test_write("run/qemu-server/101.pid", "2147483647\n");
	test_write("sys/fs/cgroup/lxc/200/cgroup.procs", "");

	EXPECT_INT(pnr_guests_read(ctx, &guests, NULL), 0);
	EXPECT_INT(guests.count, 4);
	EXPECT(guests.items[0].running && guests.items[0].config.on_boot &&
	       !guests.items[0].config.locked);
	EXPECT(guests.items[1].vmid == 101 && !guests.items[1].running);
	EXPECT(guests.items[2].container && guests.items[2].running);
	EXPECT(guests.items[3].config.locked && !guests.items[3].running);
	EXPECT(!guests.items[1].config.on_boot && guests.items[2].config.on_boot);
	EXPECT_STR(guests.items[3].node, "pve2");
}

TEST(a_guest_needs_its_current_and_pending_disks)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(guests) struct pnr_guests guests = { 0 };

	test_write(VM("pve2", 100), "scsi0: fast:100/a.raw,size=1G\nunused0: old:b\n"
				    "[PENDING]\nscsi1: /dev/sdb\n[monday]\nscsi0: slow:c\n");
	EXPECT_INT(pnr_guests_read(ctx, &guests, NULL), 0);

	struct pnr_guest_config config = guests.items[0].config;

	EXPECT_INT(config.count, 4);
	EXPECT_STR(config.items[0].key, "scsi0");
	EXPECT_STR(config.items[0].storage, "fast");
	EXPECT_STR(config.items[0].name, "100/a.raw");
	EXPECT(config.items[0].needed && !config.items[1].needed);
	EXPECT(config.items[2].needed && !config.items[2].storage && !config.items[3].needed);
}

TEST(backup_jobs_are_found_in_all_three_places)
{
	PNR_AUTO(ctx) struct pnr_ctx *ctx = test_ctx();
	PNR_AUTO(node) struct pnr_node node = { 0 };

	test_write("etc/fstab", "a:/1 /mnt/fast nfs x-pve-nfs-rdma.id=fast\n");
	test_write("etc/pve/jobs.cfg",
		   "vzdump: nightly\n\tfleecing enabled=1,storage=fast\n\tstorage fast\n\n"
		   "vzdump: other\n\tcomment not to storage fast\n\tstorage faster\n");
	test_write("etc/pve/vzdump.cron", "PATH=/bin\n0 1 * * * root vzdump --storage 'fast'\n");
	test_write("etc/vzdump.conf",
		   "#storage: fast\nmode: stop\nstorage: fast\ntmpdir: /mnt/fast/tmp\n");
	EXPECT_INT(pnr_node_read(ctx, PNR_READ_USUAL, &node, NULL), 0);
	EXPECT_INT(pnr_node_find_dependents(&node, NULL), 0);
	EXPECT_STR(pnr_node_managed(&node, "fast")->dependents.jobs.data,
		   "line 4 of /etc/vzdump.conf");
	EXPECT_STR(pnr_node_managed(&node, "fast")->dependents.jobs_by_id.data,
		   "backup job nightly, line 2 of /etc/pve/vzdump.cron, "
		   "line 3 of /etc/vzdump.conf");
}

TEST(content_folders_can_be_overridden)
{
	char folder[64];

	pnr_content_folder("vztmpl", NULL, folder, sizeof(folder));
	EXPECT_STR(folder, "template/cache");
	pnr_content_folder("iso", "backup=bk,iso=/media/iso", folder, sizeof(folder));
	EXPECT_STR(folder, "media/iso");
	pnr_content_folder("rootdir", "backup=bk", folder, sizeof(folder));
	EXPECT_STR(folder, "private");
}
