/* Finds the shares and servers that the checks look at. */
#include "doctor/check.h"

static bool is_wanted(const struct doctor_state *doctor, const struct pnr_share *share)
{
	const struct pnr_storage *storage = &share->storage;
	const char *target = doctor->target;
	struct pnr_storage named = { 0 };

	/* Unless they are asked for, mounts over TCP matter only where a dir storage needs them. */
	if (!target)
		return storage->id[0] || storage->transport == PNR_RDMA ||
		       storage->port == PNR_RDMA_PORT || pnr_stanza_is(share->stanza, "dir");
	if (target[0] == '/') {
		char *path = PNR_FMT("%s", target);

		pnr_path_tidy(path);
		return pnr_path_within(path, storage->path);
	}
	if (pnr_node_stanza(&doctor->node, target) || pnr_node_managed(&doctor->node, target))
		return pnr_equal(storage->id, target) ||
		       pnr_node_share_of(&doctor->node, target, NULL) == share ||
		       (!storage->id[0] && pnr_equal(share->name, target));
	if (pnr_storage_set_source(&named, target, NULL) == 0)
		return pnr_equal(PNR_SOURCE(&named), PNR_SOURCE(storage));
	return pnr_storage_set_server(&named, target, NULL) == 0 &&
	       strcasecmp(named.server, storage->server) == 0 &&
	       (storage->id[0] || storage->transport == PNR_RDMA);
}

/* A share that cannot be read is left to the review of its file. */
static bool choose_shares(struct doctor_state *doctor)
{
	PNR_EACH(item, &doctor->node.shares) {
		const struct pnr_share *known = *item;
		bool is_used = pnr_stanza_is_used_on(known->stanza, doctor->node.members.self);
		const char *path = is_used ? pnr_stanza_get(known->stanza, "path") : NULL;

		if (!known->storage.server[0] || (known->kind == PNR_PVE_NFS && !is_used) ||
		    !is_wanted(doctor, known))
			continue;

		struct doctor_share *share = PNR_APPEND(&doctor->shares);

		if (!share)
			return false;
		*share = (struct doctor_share){
			.known = known,
			.storage = known->storage,
			.stanza = path && pnr_path_within(path, known->storage.path) ? known->stanza
										     : NULL,
			.mount = known->mount && known->mount->nfs ? known->mount : NULL,
		};
		PNR_COPY(share->name, known->name);
		/* On a standby, the way to the first address is no longer the way of the data. */
		if (share->mount && known->storage.standby[0] &&
		    pnr_list_has(known->storage.standby, share->mount->address)) {
			PNR_COPY(share->storage.server, share->mount->address);
			share->storage.standby[0] = '\0';
		}
	}
	return true;
}

struct pnr_fstab_entry pnr_doctor_entry(const struct doctor_share *share,
					char source[PNR_SOURCE_SIZE])
{
	if (share->known->line)
		return *share->known->line;
	return (struct pnr_fstab_entry){ .source = pnr_storage_source(&share->storage, source),
					 .type = (char *)"nfs",
					 .options = (char *)share->known->options,
					 .path = (char *)share->storage.path,
					 .nfs = true };
}

const struct pnr_share_verdict *pnr_doctor_verdict(struct doctor_state *doctor,
						   const struct doctor_share *share)
{
	if (!doctor->has_verdicts) {
		for (size_t i = 0; i < doctor->shares.count; i++)
			doctor->verdicts[i].share = doctor->shares.items[i].known;
		pnr_shares_check(&doctor->node, doctor->verdicts, doctor->shares.count,
				 pnr_ctx_deadline(doctor->ctx, DOCTOR_WAIT_MS));
		doctor->has_verdicts = true;
	}
	return &doctor->verdicts[share - doctor->shares.items];
}

static struct doctor_server *find_or_add_server(struct doctor_state *doctor,
						const struct pnr_storage *storage)
{
	PNR_EACH(server, &doctor->servers)
		if (pnr_equal(server->storage.server, storage->server) &&
		    server->storage.transport == storage->transport &&
		    server->storage.ipv6 == storage->ipv6 &&
		    pnr_storage_port(&server->storage) == pnr_storage_port(storage))
			return server;

	struct doctor_server *server = &doctor->servers.items[doctor->servers.count++];

	PNR_COPY(server->storage.server, storage->server);
	server->storage.transport = storage->transport;
	server->storage.ipv6 = storage->ipv6;
	server->storage.port = storage->port;
	return server;
}

/* For a target that this node has no share for: a server, or an export, that is yet to be added. */
static int take_argument(struct doctor_state *doctor, struct pnr_error *err)
{
	const char *what = PNR_FMT("cannot check '%.200s'", doctor->target);
	const struct pnr_stanza *stanza = pnr_node_stanza(&doctor->node, doctor->target);
	struct pnr_storage storage = { .transport = PNR_RDMA };
	bool is_source = strstr(doctor->target, ":/");

	if (pnr_node_managed(&doctor->node, doctor->target) ||
	    (stanza && (stanza->broken || pnr_list_has("dir,nfs," PNR_PLUGIN_TYPE, stanza->type))))
		return 0; /* the checks of the two files say what is wrong with it */
	if (stanza || doctor->target[0] == '/')
		return pnr_fail(err, ENOENT, PNR_E_NO_SUCH_STORAGE, what, "it is not on NFS",
				"run 'pve-nfs-rdma doctor' alone to check every share");

	int r = pnr_server_check_typed(doctor->target, err);

	if (r == 0)
		r = is_source ? pnr_storage_set_source(&storage, doctor->target, err)
			      : pnr_storage_set_server(&storage, doctor->target, err);
	if (r < 0)
		return r;

	struct doctor_share *share = PNR_APPEND(&doctor->shares);

	if (!share)
		return pnr_fail_memory(err);
	*share = (struct doctor_share){ .storage = storage };
	PNR_COPY(share->name, is_source ? PNR_SOURCE(&storage) : storage.server);
	return 0;
}

int pnr_doctor_open(struct doctor_state *doctor, const char *target, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = doctor->ctx;
	int r = pnr_ports_read(ctx, &doctor->ports, err)
			?: pnr_node_read(ctx, PNR_READ_ALL, &doctor->node, err);

	if (r == 0)
		pnr_node_find_dependents(&doctor->node, &doctor->node.config_error);
	pnr_definitions_read(&doctor->node, &doctor->definitions, NULL);
	doctor->has_sysfs = access(PNR_PATH(ctx, "/sys/class"), F_OK) == 0;
	doctor->target = target;
	if (r == 0 && !choose_shares(doctor))
		r = pnr_fail_memory(err);
	if (r == 0 && target && !doctor->shares.count)
		r = take_argument(doctor, err);
	if (r < 0)
		return r;
	doctor->verdicts = calloc(doctor->shares.count + 1, sizeof(*doctor->verdicts));
	doctor->servers.items = calloc(doctor->shares.count + 1, sizeof(*doctor->servers.items));
	if (!doctor->verdicts || !doctor->servers.items)
		return pnr_fail_memory(err);
	doctor->wants_rdma = !doctor->shares.count;
	PNR_EACH(share, &doctor->shares) {
		share->server = find_or_add_server(doctor, &share->storage);
		doctor->wants_rdma |= share->storage.transport == PNR_RDMA;
	}
	return 0;
}

void pnr_drop_doctor(struct doctor_state *doctor)
{
	PNR_EACH(share, &doctor->shares)
		pnr_drop_text(&share->blocked);
	PNR_EACH(server, &doctor->servers)
		pnr_drop_text(&server->blocked);
	free(doctor->shares.items);
	free(doctor->servers.items);
	pnr_drop_text(&doctor->blocked);
	pnr_drop_ports(&doctor->ports);
	free(doctor->verdicts);
	pnr_drop_definitions(&doctor->definitions);
	pnr_drop_node(&doctor->node);
	pnr_drop_ha(&doctor->ha);
	json_object_put(doctor->reports);
	json_object_put(doctor->counters);
}
