/*
 * Making, deleting or listing files drops the cached attributes of their directory. If the server
 * is lost before they are fetched again, Proxmox VE blocks on that directory for the whole outage.
 */
#pragma once

/*
 * For a child that stays: starts a thread that fetches them as soon as this node has done so in
 * the share at @path, or in one of its comma-separated @folders. Both must stay as they are.
 */
void pnr_share_keep_renewed(const char *path, const char *folders);
