/*
 * A clone of a server has the same name, handles and files. Only the verifier of writes, which a
 * server chooses anew at each start, shows that two addresses lead to one that is running.
 */
#include "base/array.h"
#include "failover/proof.h"

#define WHAT(endpoint) PNR_FMT("cannot move to %s", (endpoint)->address)
#define CHECK_ADDRESS "check that the address belongs to the same server, and not to a copy of it"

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

static int compare_export(const struct pnr_export_evidence *known,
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
	if (known->file && (shown->write_status == PNR_NFS_NOENT ||
			    (shown->write_status == PNR_NFS_OK && shown->file != known->file)))
		return refuse_server(endpoint,
				     PNR_FMT("%s has other files through that address", export),
				     CHECK_ADDRESS, err);
	if (shown->access < known->access || (known->file && !shown->file))
		return refuse_export(endpoint, export, "cannot be written by root", err);
	return 0;
}

static const struct pnr_evidence_item *find_item(const struct pnr_evidence *evidence, uint64_t name)
{
	PNR_EACH(item, evidence)
		if (item->name == name)
			return item;
	return NULL;
}

int pnr_evidence_compare(const struct pnr_group *group, const struct pnr_evidence *reference,
			 const struct pnr_evidence *shown, const struct pnr_endpoint *endpoint,
			 bool accepts_restart, struct pnr_error *err)
{
	bool has_verifier = false, has_restarted = false;

	if (shown->owner != reference->owner)
		return refuse_server(endpoint, "another server answers there", CHECK_ADDRESS, err);
	if (shown->minor_owner != reference->minor_owner)
		return refuse_server(
			endpoint,
			"another part of the server answers there, which does not share "
			"sessions with the first",
			"use the server's own failover, with a floating address", err);
	for (size_t i = 0; i < shown->count; i++) {
		const struct pnr_evidence_item *item = &shown->items[i];
		const struct pnr_evidence_item *known = find_item(reference, item->name);
		const char *export = group->items[i].export;

		if (!known)
			return pnr_fail(err, EAGAIN, PNR_E_NOT_PROVEN, WHAT(endpoint),
					PNR_FMT("%s has been mounted since the last proof", export),
					"bring the address in use back");

		int r = compare_export(&known->shown, &item->shown, export, endpoint, err);

		if (r < 0)
			return r;
		has_verifier |= known->shown.file != 0;
		has_restarted |= known->shown.file && item->shown.verifier != known->shown.verifier;
	}
	if (!has_verifier)
		return pnr_fail(err, EROFS, PNR_E_CANNOT_MOVE, WHAT(endpoint),
				"only a write can tell the server from a copy, and no storage on "
				"these connections can be written",
				"first give the standby to a storage of this server that can be "
				"written, or use a bond");
	if (has_restarted && !accepts_restart)
		return refuse_server(
			endpoint, "a copy of the server answers there, or the server has restarted",
			PNR_FMT(CHECK_ADDRESS
				"; if it has restarted, with delegations off, and only "
				"this address came back, run 'pve-nfs-rdma switch %s "
				"%s --restarted'",
				group->storage->id[0] ? group->storage->id : "ID",
				endpoint->address),
			err);
	return 0;
}
