#include "probe/nfs4.h"

#include <sys/param.h>

#include "base/cleanup.h"

#define PAGE_BYTES 8192
/* Keeps a lookup within the 16 operations that any server allows, and its reply small. */
#define LOOKUPS_AT_ONCE 12

#define ATTRIBUTE(number) (UINT64_C(1) << (number))
#define TYPE ATTRIBUTE(1)
#define FSID ATTRIBUTE(8)
#define RDATTR_ERROR ATTRIBUTE(11)
#define FILEHANDLE ATTRIBUTE(19)
#define SPACE_AVAIL ATTRIBUTE(42)
#define SPACE_TOTAL ATTRIBUTE(44)
/* All 56 of NFSv4.0, but for rdattr_error, the ACL, locations, quotas and two that are only set. */
#define PLAIN_ATTRIBUTES                                                                           \
	((ATTRIBUTE(56) - 1) & ~(RDATTR_ERROR | ATTRIBUTE(12) | ATTRIBUTE(24) | ATTRIBUTE(38) |    \
				 ATTRIBUTE(39) | ATTRIBUTE(40) | ATTRIBUTE(48) | ATTRIBUTE(54)))

static void put_bitmap(struct pnr_text *out, uint64_t attributes)
{
	pnr_xdr_put_u32(out, 2);
	pnr_xdr_put_u32(out, (uint32_t)attributes);
	pnr_xdr_put_u32(out, attributes >> 32);
}

static uint64_t read_bitmap(struct pnr_xdr *in)
{
	uint64_t attributes = 0;

	for (uint32_t words = pnr_xdr_u32(in), i = 0; i < words && !in->bad; i++) {
		uint64_t word = pnr_xdr_u32(in);

		if (i < 2)
			attributes |= word << (32 * i);
		else if (word)
			pnr_xdr_reject(in);
	}
	return attributes;
}

static void read_attributes(struct pnr_xdr *in, struct pnr_dir_entry *entry)
{
	uint64_t present = read_bitmap(in);
	struct pnr_xdr values = pnr_xdr_opaque(in, PNR_REPLY_MAX);

	if (present & TYPE)
		entry->type = pnr_xdr_u32(&values);
	if (present & FSID) {
		entry->folder.fsid[0] = pnr_xdr_u64(&values);
		entry->folder.fsid[1] = pnr_xdr_u64(&values);
	}
	if (present & RDATTR_ERROR)
		entry->status = pnr_xdr_u32(&values);
	if (present & FILEHANDLE)
		pnr_handle_read(&values, &entry->folder.handle);
	if (present & SPACE_AVAIL)
		entry->folder.available_bytes = pnr_xdr_u64(&values);
	if (present & SPACE_TOTAL)
		entry->folder.size_bytes = pnr_xdr_u64(&values);
	/* One that we did not ask for has a length that we do not know. */
	if (values.bad ||
	    present & ~(TYPE | FSID | RDATTR_ERROR | FILEHANDLE | SPACE_AVAIL | SPACE_TOTAL))
		pnr_xdr_reject(in);
}

/* An empty handle stands for the root. Returns the operation that was added. */
static enum pnr_operation start_at(struct pnr_compound *compound, const struct pnr_handle *handle)
{
	if (!handle->length) {
		pnr_compound_add(compound, PNR_OP_PUTROOTFH);
		return PNR_OP_PUTROOTFH;
	}
	pnr_xdr_put_opaque(pnr_compound_add(compound, PNR_OP_PUTFH), handle->bytes, handle->length);
	return PNR_OP_PUTFH;
}

/* Adds a LOOKUP for up to @limit components of *@path, and moves it past them. */
static unsigned add_lookups(struct pnr_compound *compound, const char **path, unsigned limit)
{
	unsigned count = 0;

	for (*path += strspn(*path, "/"); **path && count < limit; count++) {
		size_t length = strcspn(*path, "/");

		pnr_xdr_put_opaque(pnr_compound_add(compound, PNR_OP_LOOKUP), *path, length);
		*path += length + strspn(*path + length, "/");
	}
	return count;
}

/* Moves @folder down a stretch of *@path. Returns an NFS status or a negative errno. */
static int descend(struct pnr_nfs4 *nfs4, const char **path, struct pnr_folder *folder,
		   struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	enum pnr_operation start = start_at(&compound, &folder->handle);
	unsigned lookups =
		add_lookups(&compound, path, MIN(nfs4->max_operations - 3, LOOKUPS_AT_ONCE));
	struct pnr_dir_entry found = { 0 };
	struct pnr_xdr in;

	put_bitmap(pnr_compound_add(&compound, PNR_OP_GETATTR),
		   TYPE | FSID | FILEHANDLE | SPACE_AVAIL | SPACE_TOTAL);
	pnr_xdr_put_u32(pnr_compound_add(&compound, PNR_OP_ACCESS), PNR_MAY_WRITE);

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status != PNR_NFS_OK)
		return status;
	pnr_compound_expect(&in, start);
	while (lookups--)
		pnr_compound_expect(&in, PNR_OP_LOOKUP);
	pnr_compound_expect(&in, PNR_OP_GETATTR);
	read_attributes(&in, &found);
	pnr_compound_expect(&in, PNR_OP_ACCESS);
	pnr_xdr_u32(&in); /* which bits the server can judge */
	found.folder.access = pnr_xdr_u32(&in) & PNR_MAY_WRITE ? PNR_WRITABLE : PNR_SQUASHED;
	if (in.bad || !found.folder.handle.length)
		return pnr_link_fail_garbled(nfs4->link, err);
	*folder = found.folder;
	return found.type == PNR_TYPE_FOLDER ? PNR_NFS_OK : PNR_NFS_NOTDIR;
}

int pnr_nfs4_look(struct pnr_nfs4 *nfs4, const char *path, struct pnr_folder *ret,
		  struct pnr_error *err)
{
	struct pnr_folder folder = { 0 };
	int status;

	do
		status = descend(nfs4, &path, &folder, err);
	while (status == PNR_NFS_OK && *path);
	if (status < 0)
		return status;
	*ret = status == PNR_NFS_OK ? folder : (struct pnr_folder){ pnr_access_after(status) };
	return 0;
}

int pnr_nfs4_tell_read_only(struct pnr_nfs4 *nfs4, struct pnr_folder *folder, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	if (folder->access != PNR_SQUASHED)
		return 0;
	start_at(&compound, &folder->handle);
	/* The anonymous state ID, an empty bitmap, and no values. */
	pnr_xdr_put_zeros(pnr_compound_add(&compound, PNR_OP_SETATTR), 6);

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status == PNR_NFS_ROFS)
		folder->access = PNR_READ_ONLY;
	return status < 0 ? status : 0;
}

struct cursor {
	uint64_t cookie, verifier;
	bool finished;
};

static void read_entry(struct pnr_xdr *in, struct pnr_dir_entry *entry)
{
	pnr_xdr_string(in, entry->name, sizeof(entry->name));
	if (strchr(entry->name, '/') || pnr_equal(entry->name, ".") || pnr_equal(entry->name, ".."))
		entry->name[0] = '\0';
	read_attributes(in, entry);
}

static void read_page(struct pnr_xdr *in, struct cursor *cursor, pnr_dir_entry_fn *fn, void *data)
{
	uint64_t first_cookie = cursor->cookie;

	cursor->verifier = pnr_xdr_u64(in);
	while (pnr_xdr_bool(in)) {
		struct pnr_dir_entry entry = { 0 };

		cursor->cookie = pnr_xdr_u64(in);
		read_entry(in, &entry);
		cursor->finished = in->bad || !fn(data, &entry);
		if (cursor->finished)
			return;
	}
	cursor->finished = pnr_xdr_bool(in);
	if (!cursor->finished && cursor->cookie == first_cookie)
		pnr_xdr_reject(in); /* the same page would come for ever */
}

int pnr_nfs4_list(struct pnr_nfs4 *nfs4, const struct pnr_handle *handle, pnr_dir_entry_fn *fn,
		  void *data, struct pnr_error *err)
{
	for (struct cursor cursor = { 0 }; !cursor.finished;) {
		PNR_AUTO(compound) struct pnr_compound compound = { .reply_limit = PNR_REPLY_MAX };
		enum pnr_operation start = start_at(&compound, handle);
		struct pnr_text *out = pnr_compound_add(&compound, PNR_OP_READDIR);
		struct pnr_xdr in;

		pnr_xdr_put_u64(out, cursor.cookie);
		pnr_xdr_put_u64(out, cursor.verifier);
		pnr_xdr_put_u32(out, PAGE_BYTES); /* of names */
		pnr_xdr_put_u32(out, PAGE_BYTES); /* in all */
		/* Without rdattr_error, one entry that wants Kerberos would fail the page. */
		put_bitmap(out, TYPE | FSID | RDATTR_ERROR | FILEHANDLE);

		int status = pnr_compound_run(nfs4, &compound, &in, err);

		if (status != PNR_NFS_OK)
			return status;
		pnr_compound_expect(&in, start);
		pnr_compound_expect(&in, PNR_OP_READDIR);
		read_page(&in, &cursor, fn, data);
		if (in.bad)
			return pnr_link_fail_garbled(nfs4->link, err);
	}
	return PNR_NFS_OK;
}

int pnr_nfs4_fetch_bulk(struct pnr_nfs4 *nfs4, unsigned times, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { .reply_limit = PNR_REPLY_MAX };
	struct pnr_xdr in;

	pnr_compound_add(&compound, PNR_OP_PUTROOTFH);
	while (times-- && compound.count < nfs4->max_operations)
		put_bitmap(pnr_compound_add(&compound, PNR_OP_GETATTR), PLAIN_ATTRIBUTES);
	return pnr_compound_run(nfs4, &compound, &in, err);
}

int pnr_nfs4_touch_root(struct pnr_link *link, enum pnr_nfs_version version, struct pnr_error *err)
{
	PNR_AUTO(nfs4) struct pnr_nfs4 nfs4 = { 0 };
	int status =
		pnr_nfs4_open(&nfs4, link, PNR_NFS_4_0, err) ?: pnr_nfs4_fetch_bulk(&nfs4, 1, err);

	if (status != PNR_NFS_MINOR_VERS_MISMATCH)
		return status;
	return pnr_nfs4_open(&nfs4, link, version, err) ?: pnr_nfs4_fetch_bulk(&nfs4, 1, err);
}

static uint64_t hash_of(const struct pnr_handle *handle)
{
	return pnr_hash(handle->bytes, handle->length);
}

/* Returns an NFS status or a negative errno. */
static int look_up(struct pnr_nfs4 *nfs4, const struct pnr_handle *folder, const char *name,
		   struct pnr_handle *file, struct pnr_export_evidence *ret, struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	start_at(&compound, folder);
	pnr_xdr_put_string(pnr_compound_add(&compound, PNR_OP_LOOKUP), name);
	pnr_compound_add(&compound, PNR_OP_GETFH);
	pnr_xdr_put_u32(pnr_compound_add(&compound, PNR_OP_ACCESS), PNR_MAY_WRITE);

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status != PNR_NFS_OK)
		return status;
	pnr_compound_expect(&in, PNR_OP_PUTFH);
	pnr_compound_expect(&in, PNR_OP_LOOKUP);
	pnr_compound_expect(&in, PNR_OP_GETFH);
	pnr_handle_read(&in, file);
	pnr_compound_expect(&in, PNR_OP_ACCESS);
	pnr_xdr_u32(&in); /* which bits the server can judge */
	ret->is_writable = pnr_xdr_u32(&in) & PNR_MAY_WRITE;
	if (in.bad)
		return pnr_link_fail_garbled(nfs4->link, err);
	ret->file = hash_of(file);
	return PNR_NFS_OK;
}

/* COMMIT tells the verifier also during a grace period. Returns as above. */
static int commit(struct pnr_nfs4 *nfs4, const struct pnr_handle *file, uint64_t *verifier,
		  struct pnr_error *err)
{
	PNR_AUTO(compound) struct pnr_compound compound = { 0 };
	struct pnr_xdr in;

	start_at(&compound, file);
	pnr_xdr_put_zeros(pnr_compound_add(&compound, PNR_OP_COMMIT), 3); /* the whole file */

	int status = pnr_compound_run(nfs4, &compound, &in, err);

	if (status != PNR_NFS_OK)
		return status;
	pnr_compound_expect(&in, PNR_OP_PUTFH);
	pnr_compound_expect(&in, PNR_OP_COMMIT);
	*verifier = pnr_xdr_u64(&in);
	return in.bad ? pnr_link_fail_garbled(nfs4->link, err) : PNR_NFS_OK;
}

int pnr_evidence_gather(struct pnr_nfs4 *nfs4, const char *path, const char *file,
			bool wants_verifier, struct pnr_export_evidence *ret, struct pnr_error *err)
{
	struct pnr_folder folder;
	struct pnr_handle handle = { 0 };
	int status = pnr_nfs4_look(nfs4, path, &folder, err);

	if (status < 0)
		return status;

	struct pnr_export_evidence shown = { folder.access, hash_of(&folder.handle) };

	if (file && pnr_is_usable(folder.access))
		status = look_up(nfs4, &folder.handle, file, &handle, &shown, err);
	if (status == PNR_NFS_OK && shown.is_writable && wants_verifier)
		status = commit(nfs4, &handle, &shown.verifier, err);
	if (status == PNR_NFS_DELAY)
		return pnr_link_fail_timeout(nfs4->link, err, PNR_E_NO_REPLY,
					     "the server to show a file", "read the server's log");
	if (status < 0)
		return status;
	*ret = shown;
	return 0;
}
