#include "probe/nfs3.h"

#include "base/cleanup.h"

#define ATTRIBUTE_BYTES 84

enum {
	SETATTR = 2,
	ACCESS = 4,
	READDIRPLUS = 17,
	FSSTAT = 18
};

/* The arguments are @handle, then @count @words. */
static int call(struct pnr_link *link, unsigned procedure, const struct pnr_handle *handle,
		const uint32_t *words, size_t count, struct pnr_xdr *results, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text arguments = { 0 };
	struct pnr_rpc_call rpc = { 3, procedure, &arguments,
				    procedure == READDIRPLUS ? PNR_REPLY_MAX : 0 };
	int status;

	pnr_xdr_put_opaque(&arguments, handle->bytes, handle->length);
	for (size_t i = 0; i < count; i++)
		pnr_xdr_put_u32(&arguments, words[i]);
	do
		status = pnr_nfs_call(link, rpc, results, err);
	while (status == PNR_NFS_DELAY && pnr_rpc_pause(link));
	return status;
}

/* The type from attributes that a server may leave out; it is then taken for a folder. */
static uint32_t read_type(struct pnr_xdr *in)
{
	if (!pnr_xdr_bool(in))
		return PNR_TYPE_FOLDER;

	uint32_t type = pnr_xdr_u32(in);

	pnr_xdr_skip(in, ATTRIBUTE_BYTES - sizeof(type));
	return type;
}

static int read_access(struct pnr_link *link, struct pnr_folder *folder, struct pnr_error *err)
{
	struct pnr_xdr in;
	int status = call(link, ACCESS, &folder->handle, &(uint32_t){ PNR_MAY_WRITE }, 1, &in, err);

	if (status != PNR_NFS_OK) {
		folder->access = pnr_access_after(status);
		return status < 0 ? status : 0;
	}
	if (read_type(&in) != PNR_TYPE_FOLDER)
		folder->access = PNR_NOT_A_FOLDER;
	else
		folder->access = pnr_xdr_u32(&in) & PNR_MAY_WRITE ? PNR_WRITABLE : PNR_SQUASHED;
	return in.bad ? pnr_link_fail_garbled(link, err) : 0;
}

static int read_space(struct pnr_link *link, struct pnr_folder *folder, struct pnr_error *err)
{
	struct pnr_xdr in;
	int status = call(link, FSSTAT, &folder->handle, NULL, 0, &in, err);

	if (status != PNR_NFS_OK)
		return status < 0 ? status : 0;
	read_type(&in);
	folder->size_bytes = pnr_xdr_u64(&in);
	pnr_xdr_u64(&in); /* free, with what is reserved */
	folder->available_bytes = pnr_xdr_u64(&in);
	return in.bad ? pnr_link_fail_garbled(link, err) : 0;
}

/* See pnr_nfs4_tell_read_only(). This one sets nothing, and only if ctime is 0. */
static int tell_read_only(struct pnr_link *link, struct pnr_folder *folder, struct pnr_error *err)
{
	static const uint32_t nothing_guarded[9] = { [6] = true };
	struct pnr_xdr in;
	int status = call(link, SETATTR, &folder->handle, nothing_guarded, 9, &in, err);

	if (status == PNR_NFS_ROFS)
		folder->access = PNR_READ_ONLY;
	return status < 0 ? status : 0;
}

int pnr_nfs3_look(struct pnr_link *link, const struct pnr_handle *handle, struct pnr_folder *ret,
		  struct pnr_error *err)
{
	struct pnr_folder folder = { .handle = *handle };
	int r = read_access(link, &folder, err);

	if (r == 0 && pnr_is_usable(folder.access))
		r = read_space(link, &folder, err);
	if (r == 0 && folder.access == PNR_SQUASHED)
		r = tell_read_only(link, &folder, err);
	if (r == 0)
		*ret = folder;
	return r;
}

int pnr_nfs3_fetch_bulk(struct pnr_link *link, const struct pnr_handle *handle, size_t bytes,
			struct pnr_error *err)
{
	const uint32_t from_the_start[6] = { [4] = bytes, [5] = bytes };
	struct pnr_xdr in;
	int status = call(link, READDIRPLUS, handle, from_the_start, 6, &in, err);

	return status < 0 ? status : 0;
}
