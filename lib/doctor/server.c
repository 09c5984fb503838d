/* What a server answers. */
#include "doctor/check.h"
#include "probe/address.h"
#include "probe/versions.h"

#define SHARE_WAIT_MS (2 * DOCTOR_WAIT_MS)
#define NFS_CONF "on the server, write '%s' under [nfsd] in /etc/nfs.conf, and restart nfs-server"

/* The first that RDMA can reach, as a mount would end up with. */
static void choose_address(const struct check_context *context,
			   const struct pnr_addresses *addresses)
{
	struct doctor_server *server = context->server;
	struct pnr_route route;

	pnr_address_text(&addresses->items[0].any, server->address);
	for (size_t i = 0; addresses->count > 1 && i < addresses->count; i++) {
		const char *address = PNR_ADDRESS_TEXT(&addresses->items[i].any);

		if (pnr_route_find(context->ctx, address, &route, NULL) == 0 &&
		    (route.adapter[0] || server->storage.transport == PNR_TCP)) {
			PNR_COPY(server->address, address);
			return;
		}
	}
}

static const char *similar_id(const struct doctor_state *doctor, const char *name)
{
	PNR_EACH(entry, &doctor->node.fstab.entries)
		if (entry->id && pnr_edit_distance(entry->id, name) <= 2)
			return entry->id;
	return NULL;
}

void pnr_check_name(const struct check_context *context)
{
	const struct pnr_storage *storage = &context->server->storage;
	const char *meant = similar_id(context->doctor, storage->server);
	struct pnr_addresses addresses;
	struct pnr_error err;

	if (pnr_server_is_address(storage->server)) {
		PNR_COPY(context->server->address, storage->server);
		return;
	}
	if (context->ctx->offline)
		return pnr_check_skip(context, "--root looks up no name");
	if (pnr_addresses_find(storage->server, storage->ipv6,
			       pnr_ctx_deadline(context->ctx, DOCTOR_WAIT_MS), &addresses,
			       &err) < 0) {
		if (meant && pnr_equal(context->doctor->target, storage->server))
			PNR_COPY(err.remedy, PNR_FMT("did you mean the storage '%s'?", meant));
		return pnr_check_fail_with(context, &err);
	}
	choose_address(context, &addresses);
	pnr_check_pass(context, PNR_FMT("it stands for %s", context->server->address));
}

static pnr_deadline probe_deadline(const struct check_context *context, int usual_ms)
{
	return pnr_ctx_deadline(
		context->ctx,
		pnr_probe_ms(context->ctx, context->server->storage.transport, usual_ms));
}

/* A managed share whose working mount is what the failed probe was about, or NULL. */
static const struct doctor_share *working_share(const struct check_context *context)
{
	const struct doctor_share *found = NULL;

	PNR_EACH(share, &context->doctor->shares)
		if ((context->share ? share == context->share : share->server == context->server) &&
		    share->mount && share->storage.id[0] &&
		    (!found || share->storage.ignore_probe) &&
		    pnr_doctor_verdict(context->doctor, share)->health.state == PNR_OK)
			found = share;
	return found;
}

static void report_failure(const struct check_context *context, const struct pnr_error *err)
{
	if (pnr_probe_failed_locally(err))
		return pnr_check_unknown(context,
					 PNR_FMT("the server could not be asked: %s", err->cause),
					 err->remedy);

	const struct doctor_share *share = working_share(context);
	struct pnr_error fault = *err;

	if (share && share->storage.ignore_probe)
		return pnr_check_unknown(context,
					 PNR_FMT("the mount works, and was added with "
						 "--ignore-probe; the probe says: %s",
						 err->cause),
					 err->remedy);
	if (share && pnr_probe_may_be_wrong(err))
		PNR_COPY(fault.remedy,
			 PNR_FMT("%s; or, if only the probe fails, run '%s --ignore-probe'",
				 err->remedy, PNR_ADD_COMMAND(share->known)));
	pnr_check_fail_with(context, &fault);
}

/* A server that is used only with NFSv3 is sent no NFSv4 call. */
static enum pnr_nfs_version version_to_ping(const struct check_context *context)
{
	PNR_EACH(share, &context->doctor->shares)
		if (share->server == context->server && share->storage.version != PNR_NFS_3)
			return PNR_NFS_ANY;
	return PNR_NFS_3;
}

void pnr_check_listener(const struct check_context *context)
{
	const struct pnr_port *port = context->server->port;
	struct pnr_storage storage = context->server->storage;
	struct pnr_error err;

	storage.version = version_to_ping(context);

	int r = pnr_probe_ping(context->ctx, &storage, probe_deadline(context, DOCTOR_WAIT_MS),
			       NULL, &err);

	if (r < 0 && port && PNR_ERROR_IS(&err, PNR_E_RDMA_SILENT) &&
	    pnr_port_has_only_roce_v1(context->ctx, port))
		PNR_COPY(err.remedy, "this adapter has only RoCE v1, which no router passes: check "
				     "that the server is in the same network, and has RoCE v1 too; "
				     "see default_roce_mode in /sys/kernel/config/rdma_cm there");
	/* A version that is off is for the next check to name. */
	if (r < 0 && !(storage.version && PNR_ERROR_IS(&err, PNR_E_NO_VERSION)))
		return report_failure(context, &err);
	pnr_check_pass(context, PNR_FMT("NFS answers over %s on port %u",
					storage.transport == PNR_RDMA ? "RDMA" : "TCP",
					pnr_storage_port(&storage)));
}

static bool blames_frames(const struct doctor_share *share)
{
	return share->probe_result < 0 &&
	       PNR_ERROR_IS(&share->probe_error, PNR_E_LARGE_FRAMES_DROPPED);
}

static bool blames_export(const struct doctor_share *share)
{
	return share->probe_result < 0 && !pnr_probe_blames_transport(&share->probe_error) &&
	       !pnr_probe_failed_locally(&share->probe_error);
}

/* One probe answers for this check and the next two. */
void pnr_check_version(const struct check_context *context)
{
	struct doctor_share *share = context->share;
	struct pnr_storage storage = share->storage;
	struct pnr_error *err = &share->probe_error;

	if (!storage.export[0])
		PNR_COPY(storage.export, "/");
	share->probe_result =
		pnr_probe_share(context->ctx, &storage, probe_deadline(context, SHARE_WAIT_MS),
				&share->probed, err);

	const char *version = pnr_nfs_version_name(storage.version ?: share->probed.version);

	if (share->probe_result == 0 &&
	    !pnr_version_is_supported(share->probed.version, storage.transport,
				      share->probed.ontap))
		return pnr_check_warn(
			context,
			PNR_FMT("NFS %s answers, but NetApp does not list it for RDMA", version),
			"use NFS 4.1, with '--nfs-version 4.1' or 'vers=4.1'");
	if (share->probe_result == 0 || blames_frames(share) || blames_export(share))
		return pnr_check_pass(context,
				      PNR_FMT("NFS%s%s answers", *version ? " " : "", version));
	if (PNR_ERROR_IS(err, PNR_E_NO_VERSION) && *version)
		PNR_COPY(err->remedy,
			 PNR_FMT(NFS_CONF "; or use a version that 'pve-nfs-rdma scan %s' shows",
				 PNR_FMT("vers%s=y", version), storage.server));
	report_failure(context, err);
}

void pnr_check_frames(const struct check_context *context)
{
	if (blames_frames(context->share))
		report_failure(context, &context->share->probe_error);
	else
		pnr_check_pass(context, "large messages pass");
}

void pnr_check_export(const struct check_context *context)
{
	const struct doctor_share *share = context->share;
	const struct pnr_error *err = &share->probe_error;

	if (!share->storage.export[0])
		return;
	if (!blames_export(share))
		pnr_check_pass(context, PNR_FMT("%s is open to %s", share->storage.export,
						share->probed.endpoint.source));
	else
		report_failure(context, err);
}

void pnr_check_pnfs(const struct check_context *context)
{
	if (context->share->mount->pnfs)
		pnr_check_warn(context,
			       "the mount uses pNFS, so its data may go to other servers, on "
			       "connections whose transport the kernel does not show",
			       "switch pNFS off on the server, or check with 'rdma resource show "
			       "cm_id' under load that each data server has an RDMA connection");
}
