#include "pve-config/file.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

int pnr_config_load_file(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
			 struct pnr_text *text, struct pnr_config *ret, struct pnr_error *err)
{
	int r = pnr_pmxcfs_read(ctx, path, text, err);

	return r < 0 ? r : pnr_config_parse(text, version, ret, err);
}

int pnr_config_load(const struct pnr_ctx *ctx, struct pnr_text *text, struct pnr_config *ret,
		    struct pnr_error *err)
{
	return pnr_config_load_file(ctx, PNR_CONFIG_PATH, pnr_pve_installed(ctx), text, ret, err);
}

/* Reads @path into @before, and has @change make @after. Returns 1 if they differ and 0 if not. */
static int prepare(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
		   pnr_config_change_fn *change, void *data, struct pnr_text *before,
		   struct pnr_text *after, struct pnr_error *err)
{
	PNR_AUTO(config) struct pnr_config config = { 0 };
	int r = pnr_config_load_file(ctx, path, version, before, &config, err);

	if (r == 0)
		r = change(&config, data, after, err);
	if (r < 0)
		return r;
	return after->failed ? pnr_fail_memory(err) : !pnr_text_equal(before, after);
}

int pnr_config_update_file(const struct pnr_ctx *ctx, const char *path, pnr_pve_version version,
			   pnr_config_change_fn *change, void *data, struct pnr_error *err)
{
	pnr_deadline deadline = pnr_ctx_deadline(ctx, PNR_CONFIG_WAIT_MS);

	do {
		PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
		int r = prepare(ctx, path, version, change, data, &before, &after, err);

		if (r <= 0)
			return r;
		r = pnr_file_replace(PNR_PATH(ctx, "%s", path), &after, 0640, &before);
		if (r != -ESTALE)
			return r < 0 ? pnr_fail_errno(err, r, PNR_FMT("cannot write %s", path)) : 1;
	} while (!pnr_expired(deadline));
	return pnr_fail(err, EBUSY, PNR_E_LOCKED, PNR_FMT("cannot write %s", path),
			"something else keeps changing it", "run the same command again");
}

int pnr_config_update(const struct pnr_ctx *ctx, pnr_config_change_fn *change, void *data,
		      struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text before = { 0 }, after = { 0 };
	PNR_AUTO(cluster_lock)
	struct pnr_cluster_lock lock = { ctx, "file-storage_cfg", PNR_CONFIG_PATH };
	pnr_pve_version version = pnr_pve_installed(ctx);
	struct pnr_pmxcfs state;
	int r = pnr_pmxcfs_state(ctx, &state, err);

	if (r == 0 && !state.quorate)
		r = pnr_pmxcfs_check_writable(ctx, err);
	if (r < 0)
		return r;
	/*
	 * In an image, no daemon would ever break the lock of a killed run. So none is made there,
	 * and the file is replaced like any other. One that someone else made is still respected.
	 */
	if (state.is_image)
		return pnr_cluster_lock_await(&lock, err)
			       ?: pnr_config_update_file(ctx, lock.file, version, change, data,
							 err);
	r = pnr_cluster_lock(&lock, err)
		    ?: prepare(ctx, lock.file, version, change, data, &before, &after, err);
	return r <= 0 ? r : pnr_cluster_write(&lock, &after, err) ?: 1;
}
