/* What to change on a server, in the words of each kind that is common. */
#pragma once

#define PNR_MAPPED_ROOT_REMEDY                                                                     \
	"on the server, stop mapping root for this node. Linux: give the export no_root_squash, "  \
	"take all_squash out, and run 'exportfs -ra'. TrueNAS: set Maproot User and Maproot "      \
	"Group to root, and clear Mapall. ONTAP: set '-superuser sys' in the export policy's "     \
	"rule. Synology: set Squash to 'No mapping'"

#define PNR_ROOT_MAY_NOT_WRITE "root may not write there: the server maps it to a user who may not"
#define PNR_ROOT_MAY_NOT_WRITE_REMEDY                                                              \
	PNR_MAPPED_ROOT_REMEDY ". Or give the directory and its files to the user that root is "   \
			       "mapped to"

/* Where an export's clients are listed. */
#define PNR_CLIENT_LISTS                                                                           \
	"Linux: its line in /etc/exports, then 'exportfs -ra'. TrueNAS: Networks or Hosts. "       \
	"ONTAP: '-clientmatch' in the export policy. Synology: NFS Permissions"
