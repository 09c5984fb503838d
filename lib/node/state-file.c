#include "node/state-file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <time.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/file.h"
#include "base/path.h"

#define STATE_FILE_PATH PNR_RUNTIME_FOLDER "/%s.%s"
#define MAX_STATE_FILE_SIZE (4 << 20)

json_object *pnr_state_file_load(const struct pnr_ctx *ctx, const char *id, const char *kind)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	if (pnr_file_read(PNR_PATH(ctx, STATE_FILE_PATH, id, kind), MAX_STATE_FILE_SIZE, &text) < 0)
		return NULL;
	return pnr_json_parse(&text);
}

int pnr_state_file_save(const struct pnr_ctx *ctx, const char *id, const char *kind,
			json_object *state)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_text_printf(&text, "%s\n", pnr_json_format(state));
	if (text.failed)
		return -ENOMEM;
	return pnr_make_folders(PNR_PATH(ctx, PNR_RUNTIME_FOLDER))
		       ?: pnr_file_publish(PNR_LPATH(ctx, STATE_FILE_PATH, id, kind), text.data);
}

int64_t pnr_state_file_age(const struct pnr_ctx *ctx, const char *id, const char *kind)
{
	struct stat status;

	if (stat(PNR_PATH(ctx, STATE_FILE_PATH, id, kind), &status) < 0)
		return -1;
	return llabs(time(NULL) - status.st_mtime);
}

bool pnr_state_file_remove(const struct pnr_ctx *ctx, const char *id, const char *kind)
{
	return unlink(PNR_LPATH(ctx, STATE_FILE_PATH, id, kind)) == 0;
}

void pnr_state_files_remove(const struct pnr_ctx *ctx, const char *id)
{
	static const char *const kinds[] = { PNR_MOUNT_STATE,	 PNR_KEEPER_STATE,  PNR_SYNC_STATE,
					     PNR_FAILOVER_STATE, PNR_SWITCH_STATE,  PNR_EDIT_STATE,
					     PNR_NEWS_STATE,	 PNR_OUTAGE_STATE,  PNR_LOCKS_STATE,
					     PNR_WAITING_STATE,	 PNR_HANDOVER_STATE };

	for (size_t i = 0; i < PNR_COUNT(kinds); i++)
		pnr_state_file_remove(ctx, id, kinds[i]);
}

bool pnr_sync_has_failed(const struct pnr_ctx *ctx, const char *id, struct pnr_error *why)
{
	PNR_AUTO(json) json_object *state = pnr_state_file_load(ctx, id, PNR_SYNC_STATE);

	return pnr_json_error(state, "error", why);
}

int pnr_runtime_lock_open(const char *name)
{
	int r = pnr_make_folders(PNR_RUNTIME_FOLDER);
	int fd = r < 0 ? -1
		       : open(PNR_FMT(PNR_RUNTIME_FOLDER "/.%s", name),
			      O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	return r < 0 ? r : fd < 0 ? -errno : fd;
}

bool pnr_runtime_lock_exists(const char *name)
{
	return access(PNR_FMT(PNR_RUNTIME_FOLDER "/.%s", name), F_OK) == 0;
}
