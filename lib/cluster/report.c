#include "cluster/report.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "cluster/parse.h"
#include "config.h"
#include "pve-config/access.h"
#include "pve-config/folder.h"
#include "pve-config/write.h"

#define FORMAT 1
#define NODES PNR_PMXCFS_FOLDER "/nodes"
#define FILE_NAME "/pve-nfs-rdma.json"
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

int pnr_reports_read(const struct pnr_node *node, json_object **ret, struct pnr_error *err)
{
	PNR_AUTO(pmxcfs_files) struct pnr_pmxcfs_files files = { 0 };
	int r = pnr_pmxcfs_read_folder(node->ctx, NODES, FILE_NAME, &files, err);

	if (r < 0)
		return r;
	*ret = json_object_new_object();
	PNR_EACH(file, &files) {
		PNR_AUTO(text) struct pnr_text why = { 0 };
		json_object *report = file->error ? NULL : parse(&file->text, &why);

		pnr_json_set(*ret, file->name,
			     report ?: pnr_json_text(why.data ?: strerror(-file->error)));
	}
	return 0;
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
