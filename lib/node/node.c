#include "node/node.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

int pnr_fstab_file_read(const struct pnr_ctx *ctx, struct pnr_fstab_file *file,
			struct pnr_error *err)
{
	pnr_drop_fstab_file(file);

	int r = pnr_path_resolve(ctx, PNR_FSTAB_PATH, file->path);

	if (r == 0)
		r = pnr_file_read(PNR_PATH(ctx, "%s", file->path), PNR_FSTAB_MAX_SIZE, &file->text);
	if (r == -EFBIG)
		return pnr_fail(err, EFBIG, PNR_E_TOO_LARGE, "cannot read " PNR_FSTAB_PATH,
				PNR_FMT("it is larger than %d MiB", PNR_FSTAB_MAX_SIZE >> 20),
				"see whether something has written into it by mistake");
	if (r < 0 && r != -ENOENT)
		return pnr_fail_errno(err, r, "cannot read " PNR_FSTAB_PATH);
	return pnr_fstab_parse(&file->text, &file->entries, err);
}

void pnr_drop_fstab_file(struct pnr_fstab_file *file)
{
	pnr_drop_fstab(&file->entries);
	pnr_drop_text(&file->text);
}

static int read_config(struct pnr_node *node, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = node->ctx;

	node->has_config =
		pnr_pmxcfs_state(ctx, &node->pmxcfs, &node->config_error) == 0 &&
		pnr_config_load(ctx, &node->config_text, &node->config, &node->config_error) == 0;
	if (node->has_config)
		return pnr_members_read(ctx, &node->members, err);
	pnr_drop_config(&node->config);
	pnr_drop_text(&node->config_text);
	return pnr_config_parse(&node->config_text, pnr_pve_installed(ctx), &node->config, err);
}

int pnr_node_read(const struct pnr_ctx *ctx, enum pnr_reading reading, struct pnr_node *node,
		  struct pnr_error *err)
{
	bool tolerant = reading == PNR_READ_ALL;
	int r = pnr_fstab_file_read(ctx, &node->fstab, tolerant ? &node->fstab_error : err);

	node->ctx = ctx;
	pnr_host_name(ctx, node->members.self);
	if (tolerant || (r == 0 && reading == PNR_READ_USUAL && !ctx->offline))
		r = pnr_mounts_read(ctx, &node->mounts, err);
	if (r < 0)
		return r;
	if (reading != PNR_READ_FSTAB)
		r = read_config(node, tolerant ? &node->config_error : err);
	if (r < 0 && !tolerant)
		return r;
	if (reading != PNR_READ_FSTAB &&
	    !pnr_mount_units_read(ctx, &node->fstab.entries, &node->units))
		return pnr_fail_memory(err);
	return pnr_node_find_shares(node) ? 0 : pnr_fail_memory(err);
}

int pnr_node_check_config(const struct pnr_node *node, struct pnr_error *err)
{
	return node->has_config ? 0 : pnr_pass_on(err, ENOTCONN, &node->config_error);
}

void pnr_drop_node(struct pnr_node *node)
{
	pnr_node_drop_shares(node);
	pnr_drop_guests(&node->guests);
	pnr_drop_config(&node->config);
	pnr_drop_text(&node->config_text);
	pnr_drop_members(&node->members);
	pnr_drop_units(&node->units);
	pnr_drop_mounts(&node->mounts);
	pnr_drop_fstab_file(&node->fstab);
}
