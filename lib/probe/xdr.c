#include "probe/xdr.h"

#include <endian.h>

static size_t padding(size_t length)
{
	return -length & 3;
}

struct pnr_xdr pnr_xdr_over(const void *bytes, size_t length)
{
	return (struct pnr_xdr){ .next = bytes, .left = length };
}

void pnr_xdr_reject(struct pnr_xdr *in)
{
	*in = (struct pnr_xdr){ .bad = true };
}

/* The only place that moves the reader on. NULL if the bytes are not there. */
static const unsigned char *take(struct pnr_xdr *in, size_t length)
{
	const unsigned char *bytes = in->next;

	if (!bytes || length > in->left || padding(length) > in->left - length) {
		pnr_xdr_reject(in);
		return NULL;
	}
	in->next += length + padding(length);
	in->left -= length + padding(length);
	return bytes;
}

void pnr_xdr_skip(struct pnr_xdr *in, size_t length)
{
	take(in, length);
}

void pnr_xdr_fixed(struct pnr_xdr *in, void *ret, size_t length)
{
	const unsigned char *bytes = take(in, length);

	if (bytes)
		memcpy(ret, bytes, length);
	else
		memset(ret, 0, length);
}

uint32_t pnr_xdr_u32(struct pnr_xdr *in)
{
	uint32_t value;

	pnr_xdr_fixed(in, &value, sizeof(value));
	return be32toh(value);
}

uint64_t pnr_xdr_u64(struct pnr_xdr *in)
{
	uint64_t value;

	pnr_xdr_fixed(in, &value, sizeof(value));
	return be64toh(value);
}

bool pnr_xdr_bool(struct pnr_xdr *in)
{
	uint32_t value = pnr_xdr_u32(in);

	if (value > 1)
		pnr_xdr_reject(in);
	return value == 1;
}

struct pnr_xdr pnr_xdr_opaque(struct pnr_xdr *in, size_t limit)
{
	size_t length = pnr_xdr_u32(in);

	if (length > limit)
		pnr_xdr_reject(in);

	const unsigned char *bytes = take(in, length);

	return bytes ? pnr_xdr_over(bytes, length) : *in;
}

bool pnr_xdr_string(struct pnr_xdr *in, char *buffer, size_t size)
{
	struct pnr_xdr string = pnr_xdr_opaque(in, SIZE_MAX);

	buffer[0] = '\0';
	if (!string.next || string.left >= size || memchr(string.next, '\0', string.left))
		return false;
	memcpy(buffer, string.next, string.left);
	buffer[string.left] = '\0';
	return true;
}

void pnr_xdr_put_u32(struct pnr_text *out, uint32_t value)
{
	value = htobe32(value);
	pnr_text_append(out, &value, sizeof(value));
}

void pnr_xdr_put_u64(struct pnr_text *out, uint64_t value)
{
	value = htobe64(value);
	pnr_text_append(out, &value, sizeof(value));
}

void pnr_xdr_put_zeros(struct pnr_text *out, size_t words)
{
	while (words--)
		pnr_xdr_put_u32(out, 0);
}

void pnr_xdr_put_opaque(struct pnr_text *out, const void *bytes, size_t length)
{
	pnr_xdr_put_u32(out, length);
	pnr_text_append(out, bytes, length);
	pnr_text_append(out, "\0\0\0", padding(length));
}

void pnr_xdr_put_string(struct pnr_text *out, const char *string)
{
	pnr_xdr_put_opaque(out, string, strlen(string));
}
