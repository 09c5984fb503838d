/* A storage's standbys: further addresses of its server, to which a live mount can be moved. */
#pragma once

#include <netinet/in.h>

#include "base/storage.h"

#define PNR_DO_WITHOUT_STANDBY "or do without failover, with --standby ''"

/* The server's address, and then the standbys. */
struct pnr_address_list {
	char items[1 + PNR_STANDBY_MAX][INET_ADDRSTRLEN];
	size_t count;
};

/* Takes IPv4 addresses, joined by commas or, as in fstab, by plus signs. "" stands for none. */
int pnr_storage_set_standby(struct pnr_storage *storage, const char *list, struct pnr_error *err);
/* It is empty for a server that is given by name or by an IPv6 address. */
struct pnr_address_list pnr_storage_addresses(const struct pnr_storage *storage);
/* Whether @address is that of the server or of a standby. */
bool pnr_storage_has_address(const struct pnr_storage *storage, const char *address);

/* Fails with the code "cannot-move" if the settings alone make a live move unsafe. */
int pnr_storage_check_movable(const struct pnr_storage *storage, struct pnr_error *err);
/* The same for a storage that has standbys, which must also differ from its server. */
int pnr_storage_check_standby(const struct pnr_storage *storage, struct pnr_error *err);
