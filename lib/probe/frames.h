/*
 * Finds a network that drops large frames, on which small calls and a mount succeed and real
 * transfers hang. Each function returns the bytes that passed, or a negative errno. One loss may
 * be a busy moment, so it reopens the link and tries again.
 */
#pragma once

#include "probe/compound.h"

/* More than a jumbo frame. It fills one of RDMA's 4096 bytes even if it is sent in two parts. */
#define PNR_FULL_BYTES 9216

int pnr_frames_send(struct pnr_link *link, unsigned versions, struct pnr_error *err);
int pnr_frames_fetch4(struct pnr_nfs4 *nfs4, struct pnr_error *err);
/* NFSv3 can only be asked for what is there, so a folder with few entries proves little. */
int pnr_frames_fetch3(struct pnr_link *link, const struct pnr_handle *folder,
		      struct pnr_error *err);
