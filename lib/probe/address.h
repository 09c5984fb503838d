/* A server's addresses. */
#pragma once

#include <netinet/in.h>

#include "base/deadline.h"
#include "base/error.h"

#define PNR_MAX_ADDRESSES 64

union pnr_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

struct pnr_addresses {
	union pnr_address items[PNR_MAX_ADDRESSES];
	size_t count;
};

/* At least one address, IPv4 before IPv6. A name is looked up in a child; a literal needs none. */
int pnr_addresses_find(const char *server, bool only_ipv6, pnr_deadline deadline,
		       struct pnr_addresses *ret, struct pnr_error *err);

union pnr_address pnr_address_with_port(const union pnr_address *address, unsigned port);
/* The literal, in a buffer that lives until the end of the enclosing block. */
#define PNR_ADDRESS_TEXT(address) pnr_address_text(address, (char[INET6_ADDRSTRLEN]){ 0 })
char *pnr_address_text(const struct sockaddr *address, char buffer[INET6_ADDRSTRLEN]);
