#include "probe/listing.h"

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"

static void drop_listed(struct pnr_listed *listed)
{
	free(listed->path);
	free(listed->clients);
}

static struct pnr_listed *add(struct pnr_listing *listing, const char *path, const char *clients)
{
	if (path[0] != '/')
		return NULL;
	if (strlen(path) > PNR_EXPORT_MAX) {
		listing->truncations |= PNR_TRUNCATED_NAMES;
		return NULL;
	}

	listing->name_bytes += strlen(path) + strlen(clients);

	struct pnr_listed fresh = { strdup(path), strdup(clients), .position = listing->count };
	bool possible = fresh.path && fresh.clients && listing->count < PNR_MAX_EXPORTS &&
			listing->name_bytes <= PNR_MAX_NAME_BYTES;
	struct pnr_listed *listed = possible ? PNR_APPEND(listing) : NULL;

	if (listed) {
		*listed = fresh;
	} else {
		drop_listed(&fresh);
		listing->truncations |= PNR_TRUNCATED_EXPORTS;
	}
	return listed;
}

void pnr_listing_add(struct pnr_listing *listing, const char *path, const char *clients)
{
	add(listing, path, clients);
}

static void write_grant(struct pnr_text *out, const struct pnr_grant *grant)
{
	pnr_xdr_put_u32(out, grant->access);
	pnr_xdr_put_opaque(out, grant->handle.bytes, grant->handle.length);
}

static void read_grant(struct pnr_xdr *in, struct pnr_grant *ret)
{
	uint32_t access = pnr_xdr_u32(in);

	ret->access = access <= PNR_GRANTED ? access : PNR_FAULTY;
	pnr_handle_read(in, &ret->handle);
}

void pnr_listing_write(const struct pnr_listing *listing, struct pnr_text *out)
{
	pnr_xdr_put_u32(out, listing->answered);
	pnr_xdr_put_u32(out, listing->truncations);
	write_grant(out, &listing->asked);
	PNR_EACH(listed, listing) {
		pnr_xdr_put_string(out, listed->path);
		pnr_xdr_put_string(out, listed->clients);
		write_grant(out, &listed->grant);
	}
}

static int by_path_then_position(const void *first, const void *second)
{
	const struct pnr_listed *a = first, *b = second;
	int order = strcmp(a->path, b->path);

	return order ? order : (a->position > b->position) - (a->position < b->position);
}

static void sort_and_thin(struct pnr_listing *listing)
{
	size_t kept = 0;

	if (!listing->count)
		return;
	qsort(listing->items, listing->count, sizeof(*listing->items), by_path_then_position);
	PNR_EACH(listed, listing) {
		if (kept && pnr_equal(listed->path, listing->items[kept - 1].path))
			drop_listed(&listing->items[--kept]);
		listing->items[kept++] = *listed;
	}
	listing->count = kept;
}

bool pnr_listing_read(struct pnr_xdr in, struct pnr_listing *ret)
{
	ret->answered = pnr_xdr_bool(&in);
	ret->truncations = pnr_xdr_u32(&in);
	read_grant(&in, &ret->asked);
	while (in.left) {
		char path[PNR_EXPORT_MAX + 1], clients[PNR_CLIENTS_MAX + 1];
		struct pnr_grant grant = { 0 };

		pnr_xdr_string(&in, path, sizeof(path));
		pnr_xdr_string(&in, clients, sizeof(clients));
		read_grant(&in, &grant);

		struct pnr_listed *listed = add(ret, path, clients);

		if (listed)
			listed->grant = grant;
	}
	sort_and_thin(ret);
	if (in.bad)
		pnr_drop_listing(ret);
	return !in.bad;
}

void pnr_drop_listing(struct pnr_listing *listing)
{
	PNR_EACH(listed, listing)
		drop_listed(listed);
	free(listing->items);
	*listing = (struct pnr_listing){ 0 };
}

static int against_path(const void *path, const void *listed)
{
	return strcmp(path, ((const struct pnr_listed *)listed)->path);
}

const struct pnr_listed *pnr_listing_find(const struct pnr_listing *listing, const char *path)
{
	if (!listing->count)
		return NULL;
	return bsearch(path, listing->items, listing->count, sizeof(*listing->items), against_path);
}

const struct pnr_listed *pnr_listing_above(const struct pnr_listing *listing, const char *path)
{
	const struct pnr_listed *found = NULL;
	char above[PNR_EXPORT_MAX + 1];

	PNR_COPY(above, path);
	while (!found && above[0] == '/' && above[1])
		found = pnr_listing_find(listing, pnr_path_to_parent(above));
	return found;
}
