/* Mounts and unmounts, in a child that can be abandoned. */
#pragma once

#include "base/ctx.h"
#include "base/storage.h"

#define PNR_IDENTITY_SIZE 65

/*
 * The host name under which @storage is mounted. The kernel merges an NFSv4 mount into any
 * connection with the same client identity, whatever its transport or address; so for NFSv4 over
 * RDMA this names both the host and the server's @address. Otherwise it is @host itself.
 */
void pnr_client_identity(const struct pnr_storage *storage, const char *host, const char *address,
			 char ret[PNR_IDENTITY_SIZE]);

/*
 * Makes one attempt to mount @storage on its path, from a UTS namespace named @identity. Success
 * says nothing about the transport: read that back from the kernel.
 */
int pnr_mount_as(const struct pnr_ctx *ctx, const struct pnr_storage *storage, const char *identity,
		 pnr_deadline deadline, struct pnr_error *err);

/* Never by force and never lazily. Works with the server dead. -EBUSY if something holds it. */
int pnr_unmount(const struct pnr_ctx *ctx, const char *path, pnr_deadline deadline,
		struct pnr_error *err);
