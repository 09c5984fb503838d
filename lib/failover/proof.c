#include "failover/proof.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "failover/delegations.h"
#include "host/share.h"
#include "probe/frames.h"
#include "probe/versions.h"

#define ADDRESS_MS 10000
#define BLIND_MS 5000
#define REMOVE_MS 2000
/* A closed file keeps its delegation for up to two leases, and a guest may open it meanwhile. */
#define SEARCH_MS (5 * 60 * 1000)

/* A session through one address, and what that shows. Start from { 0 }, and do not move it. */
struct visit {
	struct pnr_link link;
	struct pnr_nfs4 nfs4;
	struct pnr_evidence evidence;
};

static void pnr_drop_visit(struct visit *visit)
{
	pnr_drop_nfs4(&visit->nfs4);
	pnr_drop_link(&visit->link);
}

/* Only root may write to this file, so a write shows that the server takes us for the same user. */
#define PROOF_FILE(is_single) name_file(is_single, (char[NAME_MAX + 1]){ 0 })
static const char *name_file(bool is_single, char buffer[NAME_MAX + 1])
{
	struct utsname host;

	uname(&host);
	return pnr_format(buffer, NAME_MAX + 1, ".pve-nfs-rdma-proof.%s%s", host.nodename,
			  is_single ? ".once" : "");
}

static bool is_writable(const struct pnr_group_mount *member)
{
	return member->storage && !pnr_storage_is_read_only(member->storage);
}

/* Returns 1 if the share takes no writes from anyone, so that it cannot serve as evidence. */
static int make_file(const char *file, struct pnr_error *err)
{
	struct stat status;

	if (fstatat(AT_FDCWD, file, &status, AT_SYMLINK_NOFOLLOW) == 0 && S_ISREG(status.st_mode) &&
	    !(status.st_mode & 077) && status.st_nlink == 1)
		return 0;
	unlink(file);

	PNR_AUTO(close) int fd = open(file, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	if (fd < 0 && errno != ESTALE && errno != EROFS)
		return pnr_fail_errno(err, errno, PNR_FMT("cannot create %s", file));
	return fd < 0;
}

static int try_delegations(const struct pnr_proof *proof, struct pnr_error *err)
{
	const char *name = PNR_FMT("%s.open", PROOF_FILE(proof->is_single));

	PNR_EACH(member, proof->group) {
		int r = is_writable(member)
				? pnr_delegations_try(proof->group, member->mount, name, err)
				: 0;

		if (r < 0 && r != -ESTALE && r != -EROFS)
			return r;
	}
	return 0;
}

static int look_for_delegations(struct pnr_proof *proof, struct pnr_error *err)
{
	struct pnr_reference *reference = &proof->reference;
	struct pnr_error fault;
	int r = try_delegations(proof, &fault);

	if (r == 0 && (!reference->search_until || !pnr_expired(reference->search_until)))
		r = pnr_delegations_find_held(proof->group, &fault);
	if (r < 0 && !PNR_ERROR_IS(&fault, PNR_E_DELEGATIONS, PNR_E_DELEGATION_HELD))
		return pnr_pass_on(err, r, &fault);
	reference->delegations = r < 0 ? fault : (struct pnr_error){ 0 };
	reference->search_until = r < 0 ? 0 : reference->search_until ?: pnr_deadline_in(SEARCH_MS);
	return 0;
}

static int make_files(const struct pnr_proof *proof, struct pnr_error *err)
{
	int r = 0;

	PNR_EACH(member, proof->group)
		if (r >= 0 && is_writable(member))
			r = make_file(
				PNR_FMT("%s/%s", member->mount->path, PROOF_FILE(proof->is_single)),
				err);
	return r < 0 ? r : 0;
}

static void renew_deadline(const struct pnr_proof *proof, struct pnr_link *link)
{
	const struct pnr_ctx *ctx = proof->group->node.ctx;

	link->deadline = pnr_ctx_deadline(
		ctx, pnr_probe_ms(ctx, PNR_RDMA, proof->is_blind ? BLIND_MS : ADDRESS_MS));
}

static int open_visit(const struct pnr_proof *proof, const char *address, struct visit *visit,
		      struct pnr_error *err)
{
	const struct pnr_mount *mount = proof->group->mount;
	struct pnr_addresses parsed;
	int r = pnr_addresses_find(address, false, pnr_now(), &parsed, err);

	if (r < 0)
		return r;
	visit->link = (struct pnr_link){ proof->group->node.ctx, PNR_RDMA, parsed.items[0],
					 mount->port ?: PNR_RDMA_PORT };
	renew_deadline(proof, &visit->link);
	return pnr_link_open(&visit->link, err)
		       ?: pnr_nfs4_open(&visit->nfs4, &visit->link, mount->version, err);
}

static int gather(const struct pnr_proof *proof, struct visit *visit, struct pnr_error *err)
{
	const char *file = PROOF_FILE(proof->is_single);
	struct pnr_evidence *evidence = &visit->evidence;

	evidence->owner = visit->nfs4.owner;
	evidence->minor_owner = visit->nfs4.minor_owner;
	PNR_EACH(member, proof->group) {
		struct pnr_evidence_item *item = &evidence->items[evidence->count++];
		int r = pnr_evidence_gather(&visit->nfs4, member->export,
					    is_writable(member) ? file : NULL, &item->shown, err);

		if (r < 0)
			return r;
		/* Two mounts of one export differ in their evidence if only one is written. */
		item->name = pnr_hash(member->export, strlen(member->export)) + is_writable(member);
	}
	return 0;
}

static int check_session(const struct pnr_proof *proof, struct visit *in_use, struct visit *target,
			 struct pnr_error *err)
{
	int r = pnr_session_works_through(&in_use->nfs4, &target->link, err);

	renew_deadline(proof, &in_use->link);
	if (r != 0)
		return r < 0 ? r : 0;
	return pnr_fail(
		err, ENOMEDIUM, PNR_E_OTHER_SERVER,
		PNR_FMT("cannot move to %s", target->link.endpoint.address),
		PNR_FMT("the server there does not know a session made through %s, so it is "
			"another one, or a copy",
			in_use->link.endpoint.address),
		"check that both addresses belong to one running server");
}

static int check_frames(const struct pnr_proof *proof, struct visit *visit, struct pnr_error *err)
{
	int r = pnr_frames_send(&visit->link, PNR_VERSION_BIT(proof->group->mount->version), err);

	r = r < 0 ? r : pnr_frames_fetch4(&visit->nfs4, err);
	return r < 0 ? r : 0;
}

/* @in_use is NULL for a blind proof, which skips the large frames: losing those only pauses. */
static int prove_target(const struct pnr_proof *proof, struct visit *in_use, const char *address,
			struct visit *visit, struct pnr_error *err)
{
	int r = open_visit(proof, address, visit, err);

	if (r == 0 && in_use)
		r = check_session(proof, in_use, visit, err);
	r = r ?: gather(proof, visit, err);
	r = r
		    ?: pnr_evidence_compare(proof->group, &proof->reference.evidence,
					    &visit->evidence, &visit->link.endpoint,
					    proof->accepts_restart, err);
	return r == 0 && in_use ? check_frames(proof, visit, err) : r;
}

static int renew_reference(struct pnr_proof *proof, struct visit *in_use, struct pnr_error *err)
{
	int r = look_for_delegations(proof, err) ?: make_files(proof, err);

	r = r ?: open_visit(proof, proof->group->mount->address, in_use, err);
	r = r ?: gather(proof, in_use, err);
	if (r == 0)
		proof->reference.evidence = in_use->evidence;
	return r;
}

static int prepare(struct pnr_proof *proof, struct visit *in_use, struct pnr_error *err)
{
	if (proof->group->unfit.code[0])
		return pnr_pass_on(err, ENOTSUP, &proof->group->unfit);
	if (!proof->is_blind)
		return renew_reference(proof, in_use, err);
	if (proof->reference.evidence.count)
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
	PNR_AUTO(visit) struct visit in_use = { 0 };
	struct pnr_error fault;

	(void)err;
	prctl(PR_SET_NAME, PNR_SHARE_CHILD);

	int prepared = prepare(proof, &in_use, &fault);

	PNR_EACH(target, proof) {
		PNR_AUTO(visit) struct visit visit = { 0 };
		int r = prepared
				?: prove_target(proof, proof->is_blind ? NULL : &in_use,
						target->address, &visit, &fault);

		target->error = r < 0 ? fault : (struct pnr_error){ 0 };
		proof->is_over = proof->is_blind && target == &proof->items[proof->count - 1];
	}
	PNR_EACH(member, proof->group)
		if (proof->is_single && is_writable(member))
			unlink(PNR_FMT("%s/%s", member->mount->path, PROOF_FILE(true)));
	return 0;
}

int pnr_proof_verdict(const struct pnr_proof *proof, const struct pnr_proof_target *target,
		      struct pnr_error *err)
{
	const struct pnr_error *delegations = &proof->reference.delegations;
	bool is_forbidden =
		delegations->code[0] && !pnr_equal(target->address, proof->group->mounted_address);

	/* A recall can hold the proof's own write up, which then says less than its cause. */
	if (target->error.code[0] && (!is_forbidden || pnr_proof_refutes(&target->error)))
		return pnr_pass_on(err, EIO, &target->error);
	return is_forbidden ? pnr_pass_on(err, ENOTSUP, delegations) : 0;
}

bool pnr_proof_refutes(const struct pnr_error *err)
{
	return PNR_ERROR_IS(err, PNR_E_OTHER_SERVER, PNR_E_EXPORT_CLOSED, PNR_E_CANNOT_MOVE,
			    PNR_E_DELEGATIONS, PNR_E_DELEGATION_HELD, PNR_E_LARGE_FRAMES_DROPPED);
}

static int remove_in_child(void *data, struct pnr_error *err)
{
	const char *file = PNR_FMT("%s/%s", *(const char **)data, PROOF_FILE(false));

	(void)err;
	prctl(PR_SET_NAME, PNR_SHARE_CHILD);
	unlink(PNR_FMT("%s.open", file));
	return unlink(file) < 0 ? -errno : 0;
}

void pnr_proof_file_remove(const char *path)
{
	pnr_task_run(remove_in_child, &path, sizeof(path), pnr_deadline_in(REMOVE_MS), NULL);
}
