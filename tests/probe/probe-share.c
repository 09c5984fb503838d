/* Calls the probes of `add` and of the keeper over TCP, and prints what they give as JSON. */
#include "base/cleanup.h"
#include "base/json.h"
#include "probe/share.h"

/* Decides as over RDMA, on a connection that is TCP. The server must be an address. */
static int prove_as_rdma(const struct pnr_storage *storage, pnr_deadline deadline,
			 struct pnr_probed_share *ret, struct pnr_error *err)
{
	PNR_AUTO(link)
	struct pnr_link link = { .transport = PNR_TCP,
				 .port = pnr_storage_port(storage),
				 .deadline = deadline };
	struct pnr_addresses addresses;
	int r = pnr_addresses_find(storage->server, false, deadline, &addresses, err);

	if (r < 0)
		return r;
	link.address = addresses.items[0];
	r = pnr_link_open(&link, err);
	link.transport = PNR_RDMA;
	return r < 0 ? r : pnr_share_prove(&link, storage, ret, err);
}

int main(int argc, char **argv)
{
	PNR_AUTO(json) json_object *result = json_object_new_object();
	struct pnr_storage storage = { .transport = PNR_TCP };
	struct pnr_probed_share share = { 0 };
	struct pnr_ctx ctx = { 0 };
	struct pnr_error err;
	unsigned milliseconds;

	if (argc != 6 || pnr_storage_set_source(&storage, argv[2], &err) < 0 ||
	    !pnr_parse_number(argv[5], 1, 60000, &milliseconds)) {
		fputs("usage: probe-share ping|share|as-rdma SOURCE VERSION OPTIONS MILLISECONDS\n",
		      stderr);
		return 2;
	}
	pnr_nfs_version_parse(argv[3], &storage.version);
	PNR_COPY(storage.options, argv[4]);

	pnr_deadline deadline = pnr_deadline_in(milliseconds);
	int r = pnr_equal(argv[1], "ping")
			? pnr_probe_ping(&ctx, &storage, deadline, &share.endpoint, &err)
		: pnr_equal(argv[1], "as-rdma")
			? prove_as_rdma(&storage, deadline, &share, &err)
			: pnr_probe_share(&ctx, &storage, deadline, &share, &err);

	pnr_json_set_int(result, "errno", -r);
	if (r < 0) {
		pnr_json_set_error(result, "error", &err);
		pnr_json_set_bool(result, "blames_transport", pnr_probe_blames_transport(&err));
	} else {
		pnr_json_set_string(result, "address", share.endpoint.address);
		pnr_json_set_string(result, "version", pnr_nfs_version_name(share.version));
		pnr_json_set_bool(result, "ontap", share.ontap);
		pnr_json_set_bool(result, "read_only", share.read_only);
	}
	puts(pnr_json_format(result));
	return 0;
}
