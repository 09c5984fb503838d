#include "pve-config/guard.h"

#include <ctype.h>

const char *pnr_stanza_mount_point(const struct pnr_stanza *stanza)
{
	const char *value = pnr_stanza_get(stanza, "is_mountpoint");
	const char *path = pnr_stanza_get(stanza, "path");
	char word[8];

	/* Proxmox VE mounts these itself. */
	if (path && pnr_list_has("nfs,cifs,cephfs,glusterfs", stanza->type))
		return path;
	if (!value || !PNR_COPY(word, value))
		return value;
	for (char *at = word; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	if (pnr_list_has("0,off,no,false", word))
		return NULL;
	return pnr_list_has("1,on,yes,true", word) ? path : value;
}
