/* XDR (RFC 4506). Every byte that our own code reads from a server goes through this reader. */
#pragma once

#include <stdint.h>

#include "base/text.h"

/* Reading past the end sets @bad and yields zeros from then on, so one check at the end will do. */
struct pnr_xdr {
	const unsigned char *next;
	size_t left;
	bool bad;
};

struct pnr_xdr pnr_xdr_over(const void *bytes, size_t length);
void pnr_xdr_reject(struct pnr_xdr *in);

uint32_t pnr_xdr_u32(struct pnr_xdr *in);
uint64_t pnr_xdr_u64(struct pnr_xdr *in);
bool pnr_xdr_bool(struct pnr_xdr *in);
void pnr_xdr_skip(struct pnr_xdr *in, size_t length);
void pnr_xdr_fixed(struct pnr_xdr *in, void *ret, size_t length);
/* A reader over the next counted bytes. More than @limit of them is bad. */
struct pnr_xdr pnr_xdr_opaque(struct pnr_xdr *in, size_t limit);
/* False for a string that holds a NUL or does not fit: it is skipped, and @in stays good. */
bool pnr_xdr_string(struct pnr_xdr *in, char *buffer, size_t size);

void pnr_xdr_put_u32(struct pnr_text *out, uint32_t value);
void pnr_xdr_put_u64(struct pnr_text *out, uint64_t value);
void pnr_xdr_put_zeros(struct pnr_text *out, size_t words);
void pnr_xdr_put_opaque(struct pnr_text *out, const void *bytes, size_t length);
void pnr_xdr_put_string(struct pnr_text *out, const char *string);
