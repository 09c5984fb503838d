#include "cluster/report.h"

#include <inttypes.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/parse.h"
#include "cluster/settings.h"
#include "config.h"
#include "pve-config/pmxcfs.h"

#define FORMAT 1
#define NODES PNR_PMXCFS_FOLDER "/nodes"
#define FILE_NAME "/pve-nfs-rdma.json"
#define HOST_KEY_NAME "/ssh_known_hosts"
#define OWN_PATH(node) PNR_FMT(PNR_REPORT_PATH, (node)->members.self)

static json_object *parse(const struct pnr_text *text, struct pnr_text *why)
{
	PNR_AUTO(json) json_object *report = pnr_cluster_parse(text, why);
	int64_t format = pnr_json_int(report, "format");

	if (report && format != FORMAT)
		pnr_text_printf(why, "%s",
				format > FORMAT ? "a newer release of pve-nfs-rdma has written it"
						: "it has no format number");
	return format == FORMAT ? PNR_TAKE(report) : NULL;
}

/* Proxmox VE publishes the host key of each installation when that joins the cluster. */
static json_object *installation_of(const struct pnr_text *host_key)
{
	return pnr_json_text(PNR_FMT("%016" PRIx64, pnr_hash(host_key->data, host_key->length)));
}

static void drop_outlived(json_object *reports, const struct pnr_pmxcfs_files *host_keys)
{
	PNR_EACH(key, host_keys) {
		PNR_AUTO(json) json_object *present = installation_of(&key->text);
		json_object *writer =
			pnr_json_get(pnr_json_get(reports, key->name), "installation");

		if (writer && key->text.length && !json_object_equal(writer, present))
			pnr_json_delete(reports, key->name);
	}
}

int pnr_reports_read(const struct pnr_node *node, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 }, host_keys = { 0 };
	int r = pnr_pmxcfs_read_folder(node->ctx, NODES, FILE_NAME, &files, err)
			?: pnr_pmxcfs_read_folder(node->ctx, NODES, HOST_KEY_NAME, &host_keys, err);

	if (r < 0)
		return r;
	*ret = json_object_new_object();
	PNR_EACH(file, &files) {
		PNR_AUTO(text) struct pnr_text why = { 0 };
		json_object *report = file->error ? NULL : parse(&file->text, &why);

		pnr_json_set(*ret, file->name,
			     report ?: pnr_json_text(why.data ?: strerror(-file->error)));
	}
	drop_outlived(*ret, &host_keys);
	return 0;
}

int pnr_reports_prune(const struct pnr_node *node, struct pnr_error *err)
{
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 };
	int r = pnr_pmxcfs_read_folder(node->ctx, NODES, FILE_NAME, &files, err);

	PNR_EACH(file, &files)
		if (r == 0 && !pnr_members_find(&node->members, file->name))
			r = pnr_pmxcfs_write(node->ctx, PNR_FMT(PNR_REPORT_PATH, file->name), NULL,
					     err);
	return r;
}

void pnr_report_sign(const struct pnr_node *node, json_object *report)
{
	PNR_AUTO(text) struct pnr_text key = { 0 };

	if (pnr_pmxcfs_read(node->ctx, PNR_FMT(PNR_KNOWN_HOSTS, node->members.self), &key, NULL) >
		    0 &&
	    key.length)
		pnr_json_set(report, "installation", installation_of(&key));
}

int pnr_report_read(const struct pnr_node *node, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 }, why = { 0 };
	int r = pnr_pmxcfs_read(node->ctx, OWN_PATH(node), &text, err);

	*ret = parse(&text, &why);
	return r < 0 ? r : 0;
}

void pnr_reports_lacking_plugin(const struct pnr_node *node, json_object *reports,
				const char *known, struct pnr_text *ret)
{
	PNR_EACH(member, &node->members)
		if (!pnr_json_bool(pnr_json_get(reports, member->name), "plugin") &&
		    !pnr_equal(member->name, known))
			pnr_text_join(ret, ", ", member->name);
}

bool pnr_reported_mount(json_object *reports, const char *name, const char *id,
			struct pnr_storage *ret)
{
	json_object *settings =
		pnr_json_get(pnr_report_storage(pnr_json_get(reports, name), id), "settings");

	return settings && pnr_settings_read(settings, id, ret, NULL) == 0;
}

void pnr_report_note_mount(const struct pnr_node *node, const char *id,
			   const struct pnr_storage *mount)
{
	PNR_AUTO(json) json_object *report = NULL;

	if (!node->has_config || !node->pmxcfs.quorate ||
	    pnr_report_read(node, &report, NULL) < 0 || !report)
		return;

	json_object *storages = pnr_json_get(report, "storages"),
		    *storage = pnr_json_get(storages, id);

	if (mount)
		pnr_json_set(storage ?: pnr_json_set(storages, id, json_object_new_object()),
			     "settings", pnr_settings_json(mount, PNR_ALL_SETTINGS));
	else
		pnr_json_delete(storages, id);
	if (mount || storage)
		pnr_report_write(node, report, NULL);
}

json_object *pnr_report_new(void)
{
	json_object *report = json_object_new_object();

	pnr_json_set_int(report, "format", FORMAT);
	pnr_json_set_string(report, "version", PNR_VERSION);
	pnr_json_set_bool(report, "running", true);
	pnr_json_set(report, "storages", json_object_new_object());
	return report;
}

int pnr_report_write(const struct pnr_node *node, json_object *report, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text text = { 0 };

	pnr_text_printf(&text, "%s\n", pnr_json_format(report));
	return text.failed ? pnr_fail_memory(err)
			   : pnr_pmxcfs_write(node->ctx, OWN_PATH(node), &text, err);
}
