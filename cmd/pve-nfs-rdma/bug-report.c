/* Only what is named here goes in: fstab, storage.cfg and the journal can hold others' secrets. */
#include "base/array.h"
#include "base/file.h"
#include "base/path.h"
#include "base/program.h"
#include "cmd/pve-nfs-rdma/commands.h"
#include "config.h"
#include "host/module.h"
#include "node/node.h"
#include "node/stanza.h"
#include "node/state-file.h"
#include "pve-config/edit.h"
#include "status/status.h"
#include "sync/list.h"

#define PROGRAM_MS 20000
#define MAX_FILE_SIZE (1 << 20)
/* What such a program has printed may hold the address of a webhook, with its token. */
#define NOTIFIERS "/etc/pve-nfs-rdma/notify.d/"

struct archive {
	const struct pnr_ctx *ctx;
	char folder[32];
	int error;
};

static const struct question {
	const char *file;
	const char *argv[16];
} questions[] = {
	{ "packages.txt",
	  { "dpkg-query", "--show", "*pve-nfs-rdma*", "pve-manager", "libpve-storage-perl",
	    "nfs-common", "rdma-core", "ibverbs-providers", "systemd" } },
	{ "rdma-devices.txt", { "rdma", "-details", "dev", "show" } },
	{ "rdma-links.txt", { "rdma", "-details", "link", "show" } },
	{ "rdma-counters.txt", { "rdma", "statistic", "show" } },
	{ "interfaces.txt", { "ip", "-details", "address", "show" } },
	{ "journal.txt",
	  { "journalctl", "--no-pager", "--output=short-iso", "--lines=2000",
	    "--unit=pve-nfs-rdma*" } },
	{ "kernel-log.txt",
	  { "journalctl", "--no-pager", "--output=short-iso", "--lines=500", "--dmesg",
	    "--grep=nfs|rpc|rdma|mlx|bnxt|irdma|cxgb|infiniband" } },
};

static const char *const own_files[] = {
	"/etc/systemd/system/*.d/pve-nfs-rdma*.conf",
	PNR_RUNTIME_FOLDER "/*",
	"/etc/os-release",
};

static void put(struct archive *archive, const char *name, const struct pnr_text *text)
{
	int r = pnr_file_publish(PNR_FMT("%s/%s", archive->folder, name), pnr_text_string(text));

	archive->error = archive->error ?: text->failed ? -ENOMEM : r;
}

/* A part that cannot be gathered says why, which is worth knowing too. */
static void put_json(struct archive *archive, const char *name, json_object *result,
		     const struct pnr_error *fault)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	PNR_AUTO(json) json_object *failure = result ? NULL : json_object_new_object();

	if (!result)
		pnr_json_set_error(failure, "error", fault);
	pnr_text_printf(&text, "%s\n", pnr_json_format(result ?: failure));
	put(archive, name, &text);
}

static void put_configuration(struct archive *archive)
{
	PNR_AUTO(node) struct pnr_node node = { 0 };
	PNR_AUTO(text) struct pnr_text fstab = { 0 }, stanzas = { 0 };

	pnr_node_read(archive->ctx, PNR_READ_ALL, &node, NULL);
	PNR_EACH(entry, &node.fstab.entries)
		if (entry->id)
			pnr_text_printf(&fstab, "%.*s\n", (int)entry->line.length,
					entry->line.start);
	PNR_EACH(stanza, &node.config)
		if (pnr_stanza_is_ours(stanza))
			pnr_config_stanza_text(&node.config, stanza->id, &stanzas);
	put(archive, "fstab", &fstab);
	put(archive, "storage.cfg", &stanzas);
}

static void put_own_files(struct archive *archive)
{
	PNR_AUTO(text) struct pnr_text all = { 0 }, text = { 0 };

	pnr_text_printf(&all, "pve-nfs-rdma " PNR_VERSION " on Linux %s\n",
			PNR_KERNEL_RELEASE(archive->ctx));
	for (size_t i = 0; i < PNR_COUNT(own_files); i++) {
		PNR_AUTO(paths)
		struct pnr_paths found =
			pnr_glob(PNR_FMT("%s%s", archive->ctx->root, own_files[i]));

		PNR_EACH(file, &found) {
			const char *path = *file + strlen(archive->ctx->root);

			if (pnr_file_read(PNR_PATH(archive->ctx, "%s", path), MAX_FILE_SIZE,
					  &text) == 0)
				pnr_text_printf(&all, "\n==> %s\n%s", path, pnr_text_string(&text));
		}
	}
	put(archive, "files.txt", &all);
}

static void put_answer(struct archive *archive, const struct question *question)
{
	PNR_AUTO(program) struct pnr_program program = { 0 };
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct pnr_error fault;
	int r = pnr_program_start(archive->ctx, &program, question->argv, &fault)
			?: pnr_program_wait(&program, pnr_ctx_deadline(archive->ctx, PROGRAM_MS),
					    &fault);

	for (struct pnr_line line = { 0 }; pnr_text_next_line(&program.output, &line);)
		if (!memmem(line.start, line.length, NOTIFIERS, strlen(NOTIFIERS)))
			pnr_text_printf(&text, "%.*s\n", (int)line.length, line.start);
	if (r != 0)
		pnr_text_printf(&text, "%s: %s\n", fault.what, fault.cause);
	put(archive, question->file, &text);
}

static int pack(const struct archive *archive, const char *file, struct pnr_error *err)
{
	const char *argv[] = { "tar",
			       "--create",
			       "--gzip",
			       "--remove-files",
			       "--directory=/tmp",
			       "--file=-",
			       "--transform=s,^[^/]*,pve-nfs-rdma-report,",
			       strrchr(archive->folder, '/') + 1,
			       NULL };
	PNR_AUTO(program) struct pnr_program tar = { 0 };
	int r = pnr_program_start(archive->ctx, &tar, argv, err)
			?: pnr_program_wait(&tar, pnr_deadline_in(PROGRAM_MS), err);

	if (r != 0)
		return r < 0 ? r : -EIO;
	r = archive->error ?: pnr_file_replace(file, &tar.output, 0600, NULL);
	return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot write %s", file)) : 0;
}

int bug_report_write(const struct pnr_ctx *ctx, const char *file, json_object *findings,
		     struct pnr_error *err)
{
	struct archive archive = { ctx, "/tmp/pve-nfs-rdma.XXXXXX" };
	PNR_AUTO(json) json_object *status = NULL;
	PNR_AUTO(json) json_object *list = NULL;
	struct pnr_error fault;

	if (!mkdtemp(archive.folder))
		return pnr_fail_errno(err, errno, "cannot make a directory in /tmp");
	put_json(&archive, "doctor.json", findings, NULL);
	pnr_status_report(ctx, NULL, 0, &status, &fault);
	put_json(&archive, "status.json", status, &fault);
	pnr_list_report(ctx, NULL, 0, &list, &fault);
	put_json(&archive, "list.json", list, &fault);
	put_configuration(&archive);
	put_own_files(&archive);
	for (size_t i = 0; !ctx->offline && i < PNR_COUNT(questions); i++)
		put_answer(&archive, &questions[i]);
	return pack(&archive, file, err);
}
