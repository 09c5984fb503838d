#include "failover/proof.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/standby.h"
#include "failover/connections.h"
#include "host/share.h"
#include "probe/frames.h"
#include "probe/versions.h"

#define ADDRESS_MS 10000
#define CREATE_MS 5000
#define REMOVE_MS 2000

/* Only root may write to this file, so its rights show that the server takes us for the same user.
 */
#define PROOF_FILE(is_single) name_file(is_single, (char[NAME_MAX + 1]){ 0 })
static const char *name_file(bool is_single, char buffer[NAME_MAX + 1])
{
	struct utsname host;

	uname(&host);
	return pnr_format(buffer, NAME_MAX + 1, ".pve-nfs-rdma-proof.%s%s", host.nodename,
			  is_single ? ".once" : "");
}

static bool wants_file(const struct pnr_proof *proof, const struct pnr_group_mount *member)
{
	return member->storage && member->storage->standby[0] &&
	       !pnr_storage_is_read_only(member->storage) &&
	       (!proof->is_single || member->mount == proof->group->mount);
}

static int create_in_child(void *data, struct pnr_error *err)
{
	PNR_AUTO(close)
	int fd = open(*(char **)data, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	(void)err;
	return fd < 0 ? -errno : 0;
}

static void renew_deadline(const struct pnr_proof *proof, struct pnr_link *link)
{
	const struct pnr_ctx *ctx = proof->group->node.ctx;

	link->deadline =
		pnr_ctx_deadline(ctx, proof->is_quick ? PNR_QUICK_PROOF_MS
						      : pnr_probe_ms(ctx, PNR_RDMA, ADDRESS_MS));
}

static int open_link(const struct pnr_proof *proof, const char *address, struct pnr_link *link,
		     struct pnr_error *err)
{
	struct pnr_addresses parsed;
	int r = pnr_addresses_find(address, false, pnr_now(), &parsed, err);

	if (r < 0)
		return r;
	*link = (struct pnr_link){ proof->group->node.ctx, PNR_RDMA, parsed.items[0],
				   proof->group->mount->port ?: PNR_RDMA_PORT };
	renew_deadline(proof, link);
	return pnr_link_open(link, err);
}

static uint64_t name_of(const struct pnr_group_mount *member)
{
	return pnr_hash(member->export, strlen(member->export));
}

/* Gives the reference one item for each member, in their order. */
static void match_members(struct pnr_proof *proof)
{
	struct pnr_reference before = proof->reference, *after = &proof->reference;

	after->count = 0;
	PNR_EACH(member, proof->group) {
		struct pnr_known_export *item = &after->items[after->count++];

		*item = (struct pnr_known_export){ name_of(member) };
		PNR_EACH(known, &before)
			if (known->name == item->name)
				*item = *known;
	}
}

static int look(struct pnr_proof *proof, struct pnr_nfs4 *session, size_t index,
		bool wants_verifier, struct pnr_export_evidence *ret, struct pnr_error *err)
{
	const struct pnr_group_mount *member = &proof->group->items[index];
	int r = pnr_evidence_gather(session, member->export,
				    wants_file(proof, member) ? PROOF_FILE(proof->is_single) : NULL,
				    wants_verifier, ret, err);

	proof->reference.items[index].is_stuck = r == -ETIMEDOUT && !session->link->undelivered;
	return r;
}

/* The file is made once, and the proof does without it: the share may be frozen or full. */
static int learn(struct pnr_proof *proof, size_t index, bool wants_verifier, struct pnr_error *err)
{
	const struct pnr_group_mount *member = &proof->group->items[index];
	struct pnr_known_export *item = &proof->reference.items[index];
	struct pnr_nfs4 *session = &proof->reference.session;
	char *file = PNR_FMT("%s/%s", member->mount->path, PROOF_FILE(proof->is_single));
	int r = look(proof, session, index, wants_verifier, &item->shown, err);

	if (r == 0 && wants_file(proof, member) && !item->shown.file && !item->lacks_file) {
		item->lacks_file = true;
		pnr_task_run(create_in_child, &file, sizeof(file), pnr_deadline_in(CREATE_MS),
			     NULL);
		renew_deadline(proof, session->link);
		r = look(proof, session, index, wants_verifier, &item->shown, err);
	}
	item->lacks_file &= !item->shown.file;
	item->is_known |= r == 0;
	return r;
}

static int fail_stuck(const struct pnr_link *link, struct pnr_error *err)
{
	return pnr_link_fail(
		link, err, ETIMEDOUT, PNR_E_NO_REPLY,
		"the server has yet to answer an earlier call about one of its exports",
		"look for a disk or pool that hangs on the server");
}

static int renew_reference(struct pnr_proof *proof, struct pnr_link *link, struct pnr_error *err)
{
	struct pnr_nfs4 *session = &proof->reference.session, fresh;
	const struct pnr_mount *mount = proof->group->mount;
	bool has_verifier = false;
	int r = open_link(proof, mount->address, link, err);

	if (r == 0)
		r = session->has_session ? pnr_nfs4_resume(session, link, err) : 1;
	if (r == PNR_NFS_DELAY)
		return fail_stuck(link, err);
	if (r > 0 && (r = pnr_nfs4_open(&fresh, link, mount->version, err)) == 0)
		*session = fresh;
	for (size_t i = 0; r == 0 && i < proof->reference.count; i++) {
		r = learn(proof, i, !has_verifier, err);
		has_verifier |= proof->reference.items[i].shown.verifier != 0;
	}
	return r;
}

/* With @lacks_session, only an unchanged verifier tells the server from a copy of it. */
static int compare_exports(struct pnr_proof *proof, struct pnr_nfs4 *session, bool lacks_session,
			   struct pnr_error *err)
{
	const struct pnr_endpoint *endpoint = &session->link->endpoint;

	for (size_t i = 0; i < proof->reference.count; i++) {
		const struct pnr_known_export *known = &proof->reference.items[i];
		const char *export = proof->group->items[i].export;
		struct pnr_export_evidence shown;

		if (!known->is_known)
			return pnr_fail(err, EAGAIN, PNR_E_NOT_PROVEN,
					PNR_FMT("cannot move to %s", endpoint->address),
					PNR_FMT("%s has been mounted since the last proof", export),
					"bring the address in use back");
		if (known->is_stuck && session != &proof->reference.session)
			continue;

		int r = look(proof, session, i, lacks_session, &shown, err);

		r = r ?: pnr_export_compare(&known->shown, &shown, export, endpoint, err);
		if (r < 0)
			return r;
		lacks_session &= !shown.verifier || shown.verifier != known->shown.verifier;
	}
	return lacks_session ? pnr_proof_refuse_copy(proof, endpoint, err) : 0;
}

/* After a loss this opens another session, which must not take the place of the lasting one. */
static int check_frames(struct pnr_proof *proof, struct pnr_link *link, struct pnr_error *err)
{
	struct pnr_nfs4 *lasting = &proof->reference.session, session = *lasting;
	int r = pnr_frames_send(link, PNR_VERSION_BIT(proof->group->mount->version), err);

	r = r < 0 ? r : pnr_frames_fetch4(&session, err);
	if (session.client == lasting->client)
		*lasting = session;
	else
		pnr_drop_nfs4(&session);
	return r < 0 ? r : 0;
}

/* For a target on which the lasting session does not work, but gives @status. */
static int prove_apart(struct pnr_proof *proof, struct pnr_link *link, int status,
		       struct pnr_error *err)
{
	PNR_AUTO(nfs4) struct pnr_nfs4 own = { 0 };
	bool knows_session = status == PNR_NFS_SEQ_MISORDERED;
	int r = pnr_nfs4_open(&own, link, proof->group->mount->version, err)
			?: pnr_server_compare(&proof->reference.session, &own, &link->endpoint,
					      err);

	if (r < 0)
		return r;
	if (!proof->is_blind)
		return knows_session || status == PNR_NFS_DELAY
			       ? fail_stuck(link, err)
			       : pnr_proof_refuse_copy(proof, &link->endpoint, err);
	PNR_EACH(known, &proof->reference) {
		bool is_still_stuck = known->is_stuck && status == PNR_NFS_DELAY;

		if (is_still_stuck && !proof->has_passed)
			return fail_stuck(link, err);
		knows_session |= is_still_stuck;
		known->is_stuck &= proof->has_passed;
	}
	return compare_exports(proof, &own, !knows_session && !proof->accepts_restart, err);
}

/* A blind proof skips the large frames: losing those only pauses. */
static int prove_target(struct pnr_proof *proof, const char *address, struct pnr_link *link,
			struct pnr_error *err)
{
	struct pnr_nfs4 *session = &proof->reference.session;
	int r = open_link(proof, address, link, err) ?: pnr_nfs4_resume(session, link, err);

	if (r != PNR_NFS_OK)
		return r < 0 ? r : prove_apart(proof, link, r, err);
	r = compare_exports(proof, session, false, err);
	return r < 0 || proof->is_blind ? r : check_frames(proof, link, err);
}

static int prepare(struct pnr_proof *proof, struct pnr_link *in_use, struct pnr_error *err)
{
	if (proof->group->unfit.code[0])
		return pnr_pass_on(err, ENOTSUP, &proof->group->unfit);
	match_members(proof);
	if (!proof->is_blind)
		return renew_reference(proof, in_use, err);
	if (proof->reference.session.has_session)
		return 0;
	return pnr_fail(err, EAGAIN, PNR_E_NOT_PROVEN, "cannot move to a standby",
			"the address in use failed before it could be compared with any other",
			"bring the address in use back");
}

void pnr_proof_add(struct pnr_proof *proof, const char *address)
{
	struct pnr_proof_target *target = &proof->items[proof->count++];

	PNR_COPY(target->address, address);
}

int pnr_proof_run(void *data, struct pnr_error *err)
{
	struct pnr_proof *proof = data;
	PNR_AUTO(link) struct pnr_link in_use = { 0 };
	struct pnr_error fault;

	(void)err;
	prctl(PR_SET_NAME, PNR_SHARE_CHILD);

	int prepared = prepare(proof, &in_use, &fault);

	PNR_EACH(target, proof) {
		PNR_AUTO(link) struct pnr_link link = { 0 };
		int r = prepared ?: prove_target(proof, target->address, &link, &fault);

		target->error = r < 0 ? fault : (struct pnr_error){ 0 };
		proof->is_over = !proof->is_single && target == &proof->items[proof->count - 1];
	}
	if (!proof->is_single || !in_use.state)
		return 0;
	renew_deadline(proof, &in_use);
	proof->reference.session.link = &in_use;
	pnr_drop_nfs4(&proof->reference.session);
	unlink(PNR_FMT("%s/%s", proof->group->mount->path, PROOF_FILE(true)));
	return 0;
}

static int run_for_command(struct pnr_proof *proof, struct pnr_error *err)
{
	const struct pnr_ctx *ctx = proof->group->node.ctx;
	/* A timeout of the caller's holds for each of the addresses. */
	int64_t allowed = ctx->timeout_ms ? ctx->timeout_ms * (2 + (int64_t)proof->count)
					  : pnr_probe_ms(ctx, PNR_RDMA, PNR_PROOF_MS);
	int r = pnr_task_run(pnr_proof_run, proof, sizeof(*proof), pnr_deadline_in(allowed), err);

	return r == -ETIME ? pnr_share_fail_to_open("cannot prove the addresses", err) : r;
}

int pnr_standbys_prove(const struct pnr_ctx *ctx, const struct pnr_storage *storage,
		       struct pnr_error *warning, struct pnr_error *err)
{
	struct pnr_address_list list = pnr_storage_addresses(storage);
	PNR_AUTO(group) struct pnr_group group = { 0 };
	struct pnr_proof proof = { &group, .is_single = true };
	struct pnr_connections connections;
	int r = pnr_group_read(ctx, storage->path, storage, &group, err);

	if (r < 0)
		return r;
	for (size_t i = 0; i < list.count; i++)
		if (!pnr_equal(list.items[i], group.mount->address))
			pnr_proof_add(&proof, list.items[i]);
	r = run_for_command(&proof, err);
	if (r < 0)
		return r;
	PNR_EACH(target, &proof)
		if (target->error.code[0])
			return pnr_pass_on(err, EIO, &target->error);
	*warning = group.stranger;
	if (!warning->code[0])
		pnr_connections_read(ctx, group.mount, &connections, warning);
	return 0;
}

bool pnr_proof_refutes(const struct pnr_error *err)
{
	return PNR_ERROR_IS(err, PNR_E_OTHER_SERVER, PNR_E_EXPORT_CLOSED, PNR_E_CANNOT_MOVE,
			    PNR_E_LARGE_FRAMES_DROPPED);
}

static int remove_in_child(void *data, struct pnr_error *err)
{
	const char *file = PNR_FMT("%s/%s", *(const char **)data, PROOF_FILE(false));

	(void)err;
	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	return unlink(file) < 0 ? -errno : 0;
}

void pnr_proof_file_remove(const char *path)
{
	pnr_task_run(remove_in_child, &path, sizeof(path), pnr_deadline_in(REMOVE_MS), NULL);
}
