#include "host/disk.h"

#include <blkid.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/path.h"
#include "base/task.h"

#define PROBE_MS 2000

struct disk {
	char name[PATH_MAX];
	char node[PATH_MAX + 1]; /* under the root */
	char type[32], label[128];
};

/* Takes the device that one of udev's links leads to, if there is such a link. */
static void follow(const struct pnr_ctx *ctx, const char *link, struct disk *disk)
{
	char device[PATH_MAX];

	if (pnr_path_resolve(ctx, link, device) == 0 && !pnr_equal(device, link))
		PNR_COPY(disk->name, device);
}

/* blkid_evaluate_tag() would fall back on a scan of every device. */
static void find_by_tag(const struct pnr_ctx *ctx, const char *source, struct disk *disk)
{
	PNR_AUTO(free) char *tag = NULL, *value = NULL;
	char encoded[NAME_MAX + 1];

	if (blkid_parse_tag_string(source, &tag, &value) < 0 ||
	    !pnr_list_has("UUID,LABEL,PARTUUID,PARTLABEL,ID", tag) ||
	    blkid_encode_string(value, encoded, sizeof(encoded)) < 0)
		return;
	/* Not tolower(), which goes by the caller's locale. */
	for (char *letter = tag; *letter; letter++)
		*letter += 'a' - 'A';
	follow(ctx, PNR_FMT("/dev/disk/by-%s/%s", tag, encoded), disk);
}

static int read_superblock(void *data, struct pnr_error *err)
{
	struct disk *disk = data;
	blkid_probe probe = blkid_new_probe_from_filename(disk->node);
	const char *value;

	(void)err;
	if (probe && blkid_do_safeprobe(probe) == 0) {
		if (blkid_probe_lookup_value(probe, "TYPE", &value, NULL) == 0)
			PNR_COPY(disk->type, value);
		if (blkid_probe_lookup_value(probe, "LABEL", &value, NULL) == 0)
			PNR_COPY(disk->label, value);
	}
	blkid_free_probe(probe);
	return 0;
}

static const char *describe(const struct pnr_ctx *ctx, struct disk *disk, char *buffer)
{
	char device[PATH_MAX];

	if (pnr_after(disk->name, "/dev/") && pnr_path_resolve(ctx, disk->name, device) == 0) {
		PNR_COPY(disk->node, PNR_PATH(ctx, "%s", device));
		pnr_task_run(read_superblock, disk, sizeof(*disk), pnr_deadline_in(PROBE_MS), NULL);
	}
	if (!disk->type[0])
		return pnr_escape(buffer, PNR_DISK_NAME_SIZE, disk->name);
	return pnr_escape(buffer, PNR_DISK_NAME_SIZE,
			  PNR_FMT("%s (%s%s%s)", disk->name, disk->type,
				  disk->label[0] ? ", label " : "", disk->label));
}

const char *pnr_disk_of_source(const struct pnr_ctx *ctx, const char *source,
			       char buffer[PNR_DISK_NAME_SIZE])
{
	struct disk disk = { 0 };

	PNR_COPY(disk.name, source);
	find_by_tag(ctx, source, &disk);
	return describe(ctx, &disk, buffer);
}

const char *pnr_disk_of_mount(const struct pnr_ctx *ctx, const struct pnr_mount *mount,
			      char buffer[PNR_DISK_NAME_SIZE])
{
	const char *link = PNR_FMT("/dev/block/%u:%u", major(mount->device), minor(mount->device));
	struct disk disk = { 0 };

	PNR_COPY(disk.name, mount->source);
	PNR_COPY(disk.type, mount->type);
	/* The kernel's name for a root that it mounted itself says nothing. */
	if (pnr_equal(mount->source, "/dev/root"))
		follow(ctx, link, &disk);
	return describe(ctx, &disk, buffer);
}
