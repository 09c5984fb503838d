/* The proof that one share can be mounted, or the reason why it cannot. */
#pragma once

#include "probe/link.h"

/* pnr_probe_share() on a link that is open. It leaves @share's endpoint alone. */
int pnr_share_prove(struct pnr_link *link, const struct pnr_storage *storage,
		    struct pnr_probed_share *share, struct pnr_error *err);
