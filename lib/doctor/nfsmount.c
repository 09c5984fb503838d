/* nfsmount.conf, from which mount.nfs adds options that no fstab line shows. */
#include <ctype.h>
#include <libmount.h>

#include "doctor/check.h"

#define MAX_SIZE (1 << 20)
#define BLANK " \t\r"

/* From the weakest to the strongest. */
enum section {
	ELSEWHERE,
	GLOBAL,
	OF_SERVER,
	OF_MOUNT_POINT,
};

struct setting {
	char name[32], value[64], place[256];
	enum section section;
};

/* For each name, the setting that wins for one share. */
struct settings {
	struct setting *items;
	size_t count;
};

static void pnr_drop_settings(struct settings *settings)
{
	free(settings->items);
}

static char *lower(char *string)
{
	for (char *at = string; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return string;
}

/* @header is what follows the opening bracket. */
static enum section section_of(char *header, const struct pnr_storage *storage)
{
	char *argument = strsep(&header, "]");
	const char *kind = lower(pnr_trim(strsep(&argument, "\""), BLANK));

	argument = argument ? pnr_trim(argument, BLANK "\"") : NULL;
	if (!argument)
		return pnr_equal(kind, "nfsmount_global_options") ? GLOBAL : ELSEWHERE;
	if (pnr_equal(kind, "server") && strcasecmp(argument, storage->server) == 0)
		return OF_SERVER;
	if (pnr_equal(kind, "mountpoint") && strcasecmp(argument, storage->path) == 0)
		return OF_MOUNT_POINT;
	return ELSEWHERE;
}

static void keep(struct settings *settings, const struct setting *setting)
{
	struct setting *slot = NULL;

	PNR_EACH(known, settings)
		if (pnr_equal(known->name, setting->name))
			slot = known;
	if (!slot)
		slot = PNR_APPEND(settings);
	if (slot && slot->section <= setting->section)
		*slot = *setting;
}

static void read_file(const struct check_context *context, const char *path,
		      struct settings *settings)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };
	struct setting setting = { .section = ELSEWHERE };

	pnr_file_read(path, MAX_SIZE, &text);
	for (struct pnr_line line = { 0 }; pnr_text_next_line(&text, &line);) {
		char *value = pnr_trim(PNR_FMT("%.*s", (int)line.length, line.start), BLANK);

		if (*value == '[')
			setting.section = section_of(value + 1, &context->share->storage);
		if (strchr("[#;", *value) || !strchr(value, '=') || setting.section == ELSEWHERE)
			continue;
		PNR_COPY(setting.name, lower(pnr_trim(strsep(&value, "="), BLANK)));
		PNR_COPY(setting.value, lower(pnr_trim(strsep(&value, "#;"), BLANK "\"'")));
		PNR_COPY(setting.place,
			 PNR_FMT("line %u of %s", line.number, path + strlen(context->ctx->root)));
		keep(settings, &setting);
	}
}

/* mount.nfs passes over a setting only if the line names it. So 'hard' does not stop 'soft'. */
static bool takes_effect(const struct setting *setting, const struct doctor_share *share)
{
	const char *name = setting->name, *options = share->known->options;
	const char *opposite = pnr_after(name, "no") ?: PNR_FMT("no%s", name);

	if (!setting->value[0] || pnr_after(name, "default"))
		return false;
	if (pnr_list_has("vers,nfsvers", name) && share->storage.version != PNR_NFS_ANY)
		return false;
	return mnt_optstr_get_option(options, name, NULL, NULL) != 0 &&
	       mnt_optstr_get_option(options, opposite, NULL, NULL) != 0;
}

static bool is_switch(const struct setting *setting, const char *names, const char *value)
{
	return pnr_list_has(names, setting->name) && pnr_equal(setting->value, value);
}

/* NULL for a setting that changes nothing that a storage depends on. */
static const char *harm_of(const struct setting *setting, const struct doctor_share *share,
			   bool *grave)
{
	bool rdma = share->storage.transport == PNR_RDMA;

	*grave = true;
	if (rdma && ((pnr_equal(setting->name, "proto") && !pnr_after(setting->value, "rdma")) ||
		     is_switch(setting, "tcp,udp", "true")))
		return "takes the mount off RDMA";
	*grave = share->known->use.holds_guests;
	if (is_switch(setting, "soft,softerr", "true") || is_switch(setting, "hard", "false") ||
	    (pnr_equal(setting->name, "fatal_neterrors") && pnr_after(setting->value, "enet")))
		return "makes writes fail during an outage";
	*grave = false;
	if (is_switch(setting, "background,bg,noac,sync,nolock,nocto,nosharecache,softreval",
		      "true") ||
	    is_switch(setting, "ac,foreground,lock,cto,sharecache", "false") ||
	    pnr_list_has("nconnect,rsize,wsize,timeo,retrans,actimeo,acdirmax,port,vers,nfsvers,"
			 "mountproto,mountvers,xprtsec,local_lock,acregmin,acregmax,acdirmin",
			 setting->name))
		return "changes the mount, though fstab does not show it";
	return NULL;
}

void pnr_check_nfsmount_conf(const struct check_context *context)
{
	PNR_AUTO(settings) struct settings settings = { 0 };
	PNR_AUTO(paths)
	struct pnr_paths files = PNR_GLOB(context->ctx, "/etc/nfsmount.conf.d/*.conf");
	bool found = false, grave;

	read_file(context, PNR_PATH(context->ctx, "/etc/nfsmount.conf"), &settings);
	PNR_EACH(file, &files)
		read_file(context, *file, &settings);
	PNR_EACH(setting, &settings) {
		const char *harm = harm_of(setting, context->share, &grave);

		if (!harm || !takes_effect(setting, context->share))
			continue;
		found = true;
		pnr_check_fault(
			context, grave, PNR_FMT("%s=%s %s", setting->name, setting->value, harm),
			PNR_FMT("delete %s, or move it into a section for the mounts that need it",
				setting->place));
	}
	if (!found)
		pnr_check_pass(context, "nothing in that file harms this mount");
}
