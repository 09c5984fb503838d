#include "node/share.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/escape.h"
#include "node/stanza.h"
#include "pve-config/config.h"

const char *pnr_registration_name(enum pnr_registration registration)
{
	static const char *const names[] = {
		[PNR_REGISTERED] = "active",	   [PNR_NEVER_REGISTERED] = "none",
		[PNR_REMOVED] = "removed",	   [PNR_DISABLED] = "disabled",
		[PNR_OTHER_NODES] = "other-nodes",
	};

	return names[registration];
}

bool pnr_registration_has_ended(enum pnr_registration registration)
{
	return registration >= PNR_REMOVED;
}

bool pnr_share_is_read_only(const struct pnr_share *share)
{
	return share->mount ? pnr_list_has(share->mount->options, "ro")
			    : pnr_storage_is_read_only(&share->storage);
}

bool pnr_share_marker_base(const struct pnr_ctx *ctx, const struct pnr_share *share,
			   char ret[PNR_BASE_SIZE])
{
	bool was_seen = share->storage.id[0] && pnr_guard_knows_marker(ctx, share->storage.id, ret);

	if (!was_seen || share->use.registration == PNR_REGISTERED)
		pnr_copy(ret, PNR_BASE_SIZE, share->use.base);
	return was_seen;
}

const char *pnr_share_add_command(const struct pnr_share *share, char buffer[1024])
{
	const struct pnr_add_flags *flags = &share->use.add_flags;
	PNR_AUTO(text) struct pnr_text path = { 0 };

	if (share->kind == PNR_MANAGED || share->stanza)
		return pnr_format(buffer, 1024, "pve-nfs-rdma add %s%s", share->name,
				  PNR_FMT("%s%s%s", flags->adopt ? " --adopt" : "",
					  flags->all_nodes ? " --all-nodes" : "",
					  flags->no_register ? " --no-register" : ""));
	pnr_text_shell_word(&path, share->storage.path);
	return pnr_format(buffer, 1024, "pve-nfs-rdma add ID --adopt --path %s",
			  pnr_text_string(&path));
}

bool pnr_share_holds(const struct pnr_share *share, const struct pnr_stanza *own, const char *types)
{
	PNR_EACH(inner, &share->dependents.storages)
		if (pnr_stanza_holds(*inner, types))
			return true;
	return pnr_stanza_holds(own, types);
}

bool pnr_share_must_guard(const struct pnr_share *share, const struct pnr_stanza *inner)
{
	const char *guard = pnr_stanza_mount_point(inner);

	return pnr_stanza_is(inner, "dir") && (!guard || pnr_equal(guard, share->storage.path));
}
