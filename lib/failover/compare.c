/* Why an address does not lead to the same server and the same data. */
#include "failover/proof.h"

#define WHAT(endpoint) PNR_FMT("cannot move to %s", (endpoint)->address)
#define CHECK_ADDRESS "check that the address belongs to the same server, and not to a copy of it"
#define ALLOW_TRUNKING                                                                             \
	"on ONTAP, set -v4.1-trunking to enabled for the SVM, and give only addresses of one of "  \
	"its nodes"

static int refuse_server(const struct pnr_endpoint *endpoint, const char *cause, const char *remedy,
			 struct pnr_error *err)
{
	return pnr_fail(err, ENOMEDIUM, PNR_E_OTHER_SERVER, WHAT(endpoint), cause, remedy);
}

static int refuse_export(const struct pnr_endpoint *endpoint, const char *export,
			 const char *problem, struct pnr_error *err)
{
	return pnr_fail(err, EACCES, PNR_E_EXPORT_CLOSED, WHAT(endpoint),
			PNR_FMT("%s %s through that address", export, problem),
			PNR_FMT("on the server, export it to %s with the same options as to this "
				"node's other address",
				endpoint->source));
}

int pnr_export_compare(const struct pnr_export_evidence *known,
		       const struct pnr_export_evidence *shown, const char *export,
		       const struct pnr_endpoint *endpoint, struct pnr_error *err)
{
	/* A move cannot harm a mount whose export is gone already. */
	if (!pnr_is_usable(known->access))
		return 0;
	if (!pnr_is_usable(shown->access))
		return refuse_export(endpoint, export, "is not open to this node", err);
	if (shown->folder != known->folder)
		return refuse_server(
			endpoint, PNR_FMT("%s is another directory through that address", export),
			CHECK_ADDRESS ", and that the export has one fsid", err);
	if (shown->access < known->access ||
	    (shown->file && known->is_writable && !shown->is_writable))
		return refuse_export(endpoint, export, "cannot be written by root", err);
	return 0;
}

int pnr_server_compare(const struct pnr_nfs4 *known, const struct pnr_nfs4 *shown,
		       const struct pnr_endpoint *endpoint, struct pnr_error *err)
{
	if (shown->owner == known->owner && shown->minor_owner == known->minor_owner)
		return 0;
	if (known->ontap && shown->ontap)
		return refuse_server(endpoint, "ONTAP does not let a session reach that address",
				     ALLOW_TRUNKING, err);
	if (shown->owner != known->owner)
		return refuse_server(endpoint, "another server answers there", CHECK_ADDRESS, err);
	return refuse_server(endpoint,
			     "another part of the server answers there, which does not share "
			     "sessions with the first",
			     "use the server's own failover, with a floating address", err);
}

int pnr_proof_refuse_copy(const struct pnr_proof *proof, const struct pnr_endpoint *endpoint,
			  struct pnr_error *err)
{
	if (!proof->is_blind)
		return refuse_server(
			endpoint,
			PNR_FMT("the server there does not know a session made through "
				"%s, so it is another one, or a copy",
				proof->group->mount->address),
			proof->reference.session.ontap ? ALLOW_TRUNKING : CHECK_ADDRESS, err);
	return refuse_server(
		endpoint, "a copy of the server answers there, or the server has restarted",
		PNR_FMT(CHECK_ADDRESS "; if it has restarted, and only this address came back, run "
				      "'pve-nfs-rdma switch %s %s --restarted'",
			proof->group->storage->id, endpoint->address),
		err);
}
