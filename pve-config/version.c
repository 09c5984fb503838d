/* Which Proxmox VE is installed. Reading dpkg's records works under a root, and starts nothing. */
#include <sys/param.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "pve-config/file.h"

bool pnr_pve_version_parse(const char *text, pnr_pve_version *ret)
{
	const char *epoch = strchr(text, ':');
	unsigned parts[3] = { 0 };

	text = epoch ? epoch + 1 : text;
	if (*text < '0' || *text > '9')
		return false;
	for (size_t i = 0; i < 3; i++) {
		char *end;
		unsigned long part = strtoul(text, &end, 10);

		parts[i] = MIN(part, 999);
		if (*end != '.')
			break;
		text = end + 1;
	}
	*ret = PNR_PVE_VERSION(parts[0], parts[1], parts[2]);
	return true;
}

pnr_pve_version pnr_pve_installed(const struct pnr_ctx *ctx)
{
	PNR_AUTO(fclose) FILE *file = fopen(PNR_PATH(ctx, "/var/lib/dpkg/status"), "re");
	PNR_AUTO(free) char *line = NULL;
	pnr_pve_version version = PNR_PVE_NEWEST;
	bool ours = false;
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		if (pnr_after(line, "Package: "))
			ours = pnr_equal(line, "Package: libpve-storage-perl\n");
		else if (ours && pnr_after(line, "Status: ") && strstr(line, " config-files"))
			ours = false;
		else if (ours && pnr_after(line, "Version: ") &&
			 pnr_pve_version_parse(pnr_after(line, "Version: "), &version))
			break;
	}
	return version;
}
