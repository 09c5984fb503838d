/* The review of one NFS entry. */
#include <arpa/inet.h>
#include <libmount.h>
#include <limits.h>

#include "base/array.h"
#include "base/standby.h"
#include "fstab-gen/entry.h"
#include "fstab-gen/review.h"

#define SMALL_TRANSFER 65536
#define SHORT_TIMEO 100	       /* tenths of a second */
#define LONGEST_USUAL_CACHE 60 /* seconds: the default of acregmax and acdirmax */

/* nfs(5), and what mount(8) offers for every type. Each may also have "no" in front. */
#define KNOWN_OPTIONS                                                                              \
	"ro,soft,softerr,softreval,timeo,retrans,rsize,wsize,bsize,ac,acregmin,acregmax,acdirmin," \
	"acdirmax,actimeo,max_connect,rdirplus,sec,sharecache,resvport,lookupcache,fsc,sloppy,"    \
	"xprtsec,mountport,mountproto,mounthost,mountvers,namlen,lock,cto,acl,local_lock,posix,"   \
	"migration,trunkdiscovery,write,alignwrite,fatal_neterrors,atime,diratime,relatime,"       \
	"strictatime,lazytime,dev,exec,suid,sync,dirsync,symfollow,mand,iversion,silent,loud,"     \
	"comment,context,fscontext,defcontext,rootcontext,shared,private,slave,unbindable"

struct subject {
	const struct pnr_fstab_entry *entry;
	struct pnr_storage storage;
	struct pnr_fstab_review *review;
};

static void report(const struct subject *subject, bool error, const char *code, const char *seen,
		   const char *remedy)
{
	struct pnr_fstab_finding finding = { code, error, .entry = subject->entry };

	pnr_fstab_review_add(subject->review, finding, seen, remedy);
}

static void warn(const struct subject *subject, const char *code, const char *seen,
		 const char *remedy)
{
	report(subject, false, code, seen, remedy);
}

static void warn_of_disks(const struct subject *subject, enum pnr_harm harm, const char *code,
			  const char *seen, const char *remedy)
{
	struct pnr_fstab_finding finding = { code, .entry = subject->entry, .harm = harm };

	pnr_fstab_review_add(subject->review, finding, seen, remedy);
}

/* UINT_MAX if the option is absent. */
static unsigned number_of(const struct subject *subject, const char *name)
{
	unsigned number = UINT_MAX;
	size_t length = 0;
	char *value = NULL;

	if (mnt_optstr_get_option(subject->storage.options, name, &value, &length) == 0 && value)
		pnr_parse_number(PNR_FMT("%.*s", (int)length, value), 0, UINT_MAX, &number);
	return number;
}

static void review_safety(const struct subject *subject)
{
	const char *options = subject->storage.options;

	if (pnr_options_are_soft(options))
		warn_of_disks(
			subject, PNR_CORRUPTS_GUEST_DISKS, "soft",
			"a soft mount fails writes during an outage, which corrupts guests' disks",
			"use 'hard' wherever guests keep their disks");
	else if (pnr_options_fail_io(options))
		warn_of_disks(subject, PNR_CORRUPTS_GUEST_DISKS, "fatal-neterrors",
			      "with fatal_neterrors, even a hard mount fails writes when the "
			      "network goes down, which corrupts guests' disks",
			      "remove fatal_neterrors");
	else if (pnr_fstab_has(subject->entry, "fatal_neterrors"))
		warn(subject, "new-option",
		     "kernels before about 6.15 refuse to mount with fatal_neterrors",
		     "remove it; this value is the default");
	if (pnr_list_has(options, "noac") || number_of(subject, "actimeo") == 0 ||
	    number_of(subject, "acdirmax") == 0)
		warn(subject, "noac",
		     "attributes are not cached, so Proxmox VE hangs as soon as the server does",
		     "remove noac, actimeo=0 and acdirmax=0");
	if (number_of(subject, "timeo") < SHORT_TIMEO)
		warn(subject, "short-timeout",
		     PNR_FMT("timeo=%u is in tenths of a second, so a busy server counts as lost",
			     number_of(subject, "timeo")),
		     "remove timeo; the default is 600");
}

static const struct {
	const char *options, *code, *effect;
} weakening[] = {
	{ "nolock,local_lock=all,local_lock=posix,local_lock=flock", "local-locks",
	  "NFSv3 keeps locks on this node, so programs on two nodes can hold the same one" },
	{ "nocto", "weak-consistency",
	  "opening a disk does not ask the server for changes, so a guest that has moved here can "
	  "read old data" },
	{ "nosharecache", "weak-consistency",
	  "two mounts of the export each cache the same file, and one can read old data" },
	{ "softreval", "weak-consistency",
	  "old attributes are used when the server is silent, so the share seems to work when it "
	  "does not" },
};

static void review_guest_disks(const struct subject *subject)
{
	char *rest = PNR_FMT("%s", subject->storage.options);

	for (const char *item; (item = strsep(&rest, ","));) {
		const char *name = PNR_FMT("%.*s", (int)strcspn(item, "="), item);
		const char *remedy = PNR_FMT("remove %s wherever guests keep their disks", name);

		for (size_t i = 0; i < PNR_COUNT(weakening); i++)
			if (pnr_list_has(weakening[i].options, item))
				warn_of_disks(subject, PNR_WEAKENS_GUEST_DISKS, weakening[i].code,
					      PNR_FMT("with %s, %s", item, weakening[i].effect),
					      remedy);
		if (pnr_list_has("actimeo,acregmin,acregmax,acdirmin,acdirmax", name) &&
		    number_of(subject, name) > LONGEST_USUAL_CACHE)
			warn_of_disks(subject, PNR_WEAKENS_GUEST_DISKS, "weak-consistency",
				      PNR_FMT("with %s, a disk that another node has made or "
					      "resized can look unchanged for that many seconds",
					      item),
				      remedy);
	}
}

static void review_transfer_size(const struct subject *subject)
{
	static const char *const names[] = { "rsize", "wsize" };

	for (size_t i = 0; i < PNR_COUNT(names); i++) {
		unsigned size = number_of(subject, names[i]);

		if (size && size < SMALL_TRANSFER) {
			warn(subject, "small-transfers",
			     PNR_FMT("%s=%u cuts large transfers into many requests", names[i],
				     size),
			     "remove rsize and wsize; client and server then agree on the largest");
			return;
		}
	}
}

static void review_boot(const struct subject *subject)
{
	const struct pnr_fstab_entry *entry = subject->entry;
	const char *server = subject->storage.server;
	struct pnr_error slip;

	if (!entry->id && subject->storage.transport != PNR_RDMA)
		return;
	if (pnr_fstab_has(entry, "bg"))
		warn(subject, "bg",
		     "'bg' does not retry when the adapter is late, and guests do not wait for it",
		     "remove it; the keeper of 'pve-nfs-rdma add' retries");
	if (pnr_fstab_has(entry, "x-systemd.automount"))
		warn(subject, "automount",
		     "Proxmox VE takes an automount point for a mounted share, even if it fails",
		     "remove x-systemd.automount");
	if (pnr_server_check_typed(server, &slip) < 0)
		warn(subject, "mistyped-address",
		     PNR_FMT("%s looks like a mistyped IPv4 address, and may lead to another host",
			     server),
		     slip.remedy);
	else if (!pnr_server_is_address(server) && !pnr_equal(server, "localhost"))
		warn(subject, "needs-dns",
		     PNR_FMT("the name %s must resolve at boot, when a DNS server that is a guest "
			     "is not yet running",
			     server),
		     "use the server's address, or list the name in /etc/hosts");
	if (entry->id && (!pnr_fstab_has(entry, "nofail") || pnr_fstab_has(entry, "noauto")))
		warn(subject, "edited",
		     "the line has lost 'nofail' or gained 'noauto', which changes the boot",
		     PNR_FMT("run 'pve-nfs-rdma add %s' to write it again", entry->id));
}

static void review_rdma(const struct subject *subject)
{
	const struct pnr_fstab_entry *entry = subject->entry;

	if (subject->storage.transport != PNR_RDMA)
		return;
	if (subject->storage.ipv6 && !pnr_fstab_has(entry, "proto=rdma6"))
		report(subject, true, "rdma-family",
		       "the server has an IPv6 address, but only "
		       "proto=rdma6 speaks IPv6",
		       "write proto=rdma6");
	else if (!pnr_fstab_has(entry, "proto"))
		warn(subject, "bare-rdma", "a Proto= in /etc/nfsmount.conf overrides a bare 'rdma'",
		     "write proto=rdma");
	if (pnr_fstab_has(entry, "xprtsec=tls") || pnr_fstab_has(entry, "xprtsec=mtls"))
		report(subject, true, "rdma-tls", "the kernel refuses TLS over RDMA",
		       "remove xprtsec, or use TCP");
	if (subject->storage.version == PNR_NFS_ANY)
		warn(subject, "unpinned-version",
		     "without an exact version, mount tries older ones and hides the first error",
		     "add the vers= that 'pve-nfs-rdma scan' shows for RDMA");
	if (!entry->id)
		warn(subject, "unmanaged",
		     "nothing waits for the adapter, retries, or keeps this mount from joining a "
		     "TCP connection to the same server",
		     "take it over with 'pve-nfs-rdma add ID --adopt --path MOUNT-POINT'");
}

static const char *spelling_remedy(const struct subject *subject, const char *name)
{
	struct in_addr address;

	return subject->storage.standby[0] && inet_pton(AF_INET, name, &address) == 1
		       ? "join standbys with '+' in fstab, because a comma starts the next option"
		       : "compare its spelling with nfs(5)";
}

static void review_spelling(const struct subject *subject)
{
	char *rest = PNR_FMT("%s", subject->storage.options), *item;

	while ((item = strsep(&rest, ","))) {
		const char *name = strsep(&item, "="), *negated = pnr_after(name, "no");

		if (*name && strncasecmp(name, "x-", 2) != 0 &&
		    !pnr_list_has(KNOWN_OPTIONS, negated ? negated : name))
			warn(subject, "unknown-option",
			     PNR_FMT("'%.50s' is not an option of the stock NFS client", name),
			     spelling_remedy(subject, name));
	}
}

void pnr_fstab_review_entry(const struct pnr_fstab_entry *entry, struct pnr_fstab_review *review)
{
	struct subject subject = { .entry = entry, .review = review };
	struct pnr_error err;
	int r = pnr_entry_read(entry, &subject.storage, NULL, &err);

	/* Other people's lines may mount where Proxmox VE could not use them. */
	if (r < 0 && !entry->id) {
		struct pnr_fstab_entry moved = *entry;

		moved.path = PNR_FMT("/mnt");
		r = pnr_entry_read(&moved, &subject.storage, NULL, &err);
	}
	if (r < 0) {
		report(&subject, entry->id, "bad-entry", err.cause, err.remedy);
		return;
	}
	if (pnr_storage_check_standby(&subject.storage, &err) < 0)
		report(&subject, true, "unsafe-standby", PNR_FMT("%s: %s", err.what, err.cause),
		       err.remedy);
	review_safety(&subject);
	if (!subject.storage.without_guest_disks)
		review_guest_disks(&subject);
	review_transfer_size(&subject);
	review_boot(&subject);
	review_rdma(&subject);
	review_spelling(&subject);
}
