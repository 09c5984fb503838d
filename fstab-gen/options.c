#include "fstab-gen/options.h"

#include <libmount.h>
#include <limits.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "fstab-gen/fstab.h"

#define BLANK " \t\r\n"
#define SAFE "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:=/@+~[]"
#define INPUT_MAX 8191

/* What holds anyway, or our line always says. */
#define DEFAULTS                                                                                   \
	"defaults,rw,hard,nofail,_netdev,auto,nouser,intr,nointr,async,suid,dev,exec,relatime,ac," \
	"cto,namlen=255,local_lock=none,timeo=600,retrans=2," PNR_HARMLESS_NETERRORS
/* What would take mounting out of the keeper's hands, or describes one node's live mount. */
#define UNWANTED "bg,fg,retry,noauto,user,users,owner,group,addr,clientaddr,mountaddr"
/* Meant when typed, but mere accidents of one mount when copied from /proc/mounts. */
#define NEGOTIATED "mountport,mountvers,mountproto"
#define NETIDS "rdma,tcp,udp"
#define VERSIONS "v2,v3,v4,v4.0,v4.1,v4.2"
#define NOT_A_MOUNT "remount,bind,rbind,move,loop"
#define NUMERIC "rsize,wsize,timeo,retrans,actimeo,acregmin,acregmax,acdirmin,acdirmax,max_connect"

/* The rightmost of these wins, as it does in the kernel. */
static const char *const rivals[] = {
	"ro,rw",
	"hard,soft,softerr",
	"sync,async",
	"suid,nosuid",
	"dev,nodev",
	"exec,noexec",
	"ac,noac",
	"cto,nocto",
	"lock,nolock",
	"fsc,nofsc",
	"softreval,nosoftreval",
	"sharecache,nosharecache",
};

struct mount_option {
	const char *whole, *name, *value; /* @value is "" for a switch */
};

struct sorting {
	struct pnr_storage storage;
	char *kept; /* libmount's option string */
	struct pnr_text dropped;
	bool copied; /* from /proc/mounts */
	/* These mean something only together with others, so they are applied last. */
	const char *port, *minor_version;
};

static void pnr_drop_sorting(struct sorting *sorting)
{
	free(sorting->kept);
	pnr_drop_text(&sorting->dropped);
}

static int refuse(struct pnr_error *err, const char *option, const char *cause, const char *remedy)
{
	return pnr_refuse(err, "a mount option", option, cause, remedy);
}

static int set_protocol(struct pnr_storage *storage, const char *netid, struct pnr_error *err)
{
	if (!pnr_list_has("rdma,rdma6,tcp,tcp6", netid))
		return pnr_refuse(err, "a protocol", netid,
				  "only RDMA and TCP are safe for a storage",
				  "write proto=rdma or proto=tcp, in lower case");
	pnr_field_set_transport(storage, pnr_after(netid, "rdma") ? PNR_RDMA : PNR_TCP);
	/* An address has its family already; only a name leaves a choice. */
	if (!pnr_server_is_address(storage->server))
		storage->ipv6 = strchr(netid, '6');
	return 0;
}

/* The setting that the option @name gives a value. */
static enum pnr_mount_setting_id setting_of(const char *name)
{
	if (pnr_list_has("proto," NETIDS, name))
		return PNR_SET_TRANSPORT;
	if (pnr_list_has("minorversion," VERSIONS, name))
		return PNR_SET_NFS_VERSION;
	for (size_t i = 0; i < PNR_SET_COUNT; i++)
		if (pnr_list_has(pnr_mount_settings[i].option_names, name))
			return i;
	return PNR_SET_OPTIONS;
}

/* -ENOENT for an option that has no field of its own. */
static int set_field(struct sorting *sorting, const struct mount_option *option,
		     struct pnr_error *err)
{
	struct pnr_storage *storage = &sorting->storage;
	enum pnr_mount_setting_id setting = setting_of(option->name);
	const char *value =
		pnr_list_has(NETIDS "," VERSIONS, option->name) ? option->whole : option->value;

	if (setting == PNR_SET_TRANSPORT)
		return set_protocol(storage, value, err);
	if (setting == PNR_SET_PORT)
		sorting->port = value;
	else if (pnr_equal(option->name, "minorversion"))
		sorting->minor_version = value;
	else if (setting != PNR_SET_OPTIONS)
		return pnr_mount_settings[setting].set(storage, value, err);
	else if (pnr_equal(option->whole, PNR_FSTAB_PREFIX "transport=prefer-rdma"))
		storage->prefer_rdma = true;
	else if (pnr_equal(option->whole, PNR_FSTAB_PREFIX "guest-disks=no"))
		storage->without_guest_disks = true;
	else if (pnr_equal(option->whole, PNR_FSTAB_PREFIX "probe=ignore"))
		storage->ignore_probe = true;
	else if (!pnr_equal(option->name, PNR_FSTAB_PREFIX "id"))
		return -ENOENT;
	return 0;
}

static int check_option(const struct mount_option *option, struct pnr_error *err)
{
	const char *whole = option->whole;
	unsigned number;

	if (strpbrk(whole, BLANK))
		return refuse(err, whole, "it holds a space", "put commas between the options");
	/* The name of a unit may hold escapes, and never goes into our line. */
	if (whole[strspn(whole, pnr_after(whole, "x-systemd.") ? SAFE "\\" : SAFE)] ||
	    !option->name[0] || option->name[0] == '-')
		return refuse(err, whole, "it holds a character that is not safe in fstab",
			      "write plain options, like noatime,nconnect=4");
	if (pnr_list_has(NOT_A_MOUNT, option->name))
		return refuse(err, whole, "it asks for something other than a new NFS mount",
			      "leave it out");
	if (pnr_list_has("mountproto=rdma,mountproto=rdma6", whole))
		return refuse(err, whole, "the MOUNT protocol never runs over RDMA",
			      "leave it out; the data goes over RDMA all the same");
	if (pnr_list_has(NUMERIC, option->name) &&
	    !pnr_parse_number(option->value, 0, UINT_MAX, &number))
		return refuse(err, whole, "its value is not a whole number",
			      "write it in digits, without a unit");
	return 0;
}

static bool is_unwanted(const struct sorting *sorting, const struct mount_option *option)
{
	return pnr_list_has(UNWANTED, option->name) || pnr_after(option->name, "x-systemd.") ||
	       pnr_after(option->whole, "comment=systemd.") ||
	       (sorting->copied && pnr_list_has(NEGOTIATED, option->name));
}

static void forget_rivals(struct sorting *sorting, const char *name)
{
	if (!sorting->kept)
		return;
	mnt_optstr_remove_option(&sorting->kept, name);
	for (size_t i = 0; i < PNR_COUNT(rivals); i++) {
		if (!pnr_list_has(rivals[i], name))
			continue;

		char *rest = PNR_FMT("%s", rivals[i]), *rival;

		while ((rival = strsep(&rest, ",")))
			mnt_optstr_remove_option(&sorting->kept, rival);
	}
}

static int sort_option(struct sorting *sorting, const struct mount_option *option,
		       struct pnr_error *err)
{
	int r = check_option(option, err);

	if (r == 0)
		r = set_field(sorting, option, err);
	if (r != -ENOENT)
		return r;
	if (is_unwanted(sorting, option)) {
		pnr_text_join(&sorting->dropped, ",", option->whole);
		return 0;
	}
	forget_rivals(sorting, option->name);
	if (pnr_list_has(DEFAULTS, option->whole))
		return 0;
	if (mnt_optstr_append_option(&sorting->kept, option->whole, NULL) < 0)
		return pnr_fail_memory(err);
	return 0;
}

static int sort_item(struct sorting *sorting, char *item, struct pnr_error *err)
{
	PNR_AUTO(text) struct pnr_text whole = { 0 };
	struct mount_option option = { .name = pnr_trim(strsep(&item, "="), BLANK) };

	option.value = item ? pnr_trim(item, BLANK) : "";
	pnr_text_printf(&whole, "%s%s%s", option.name, item ? "=" : "", option.value);
	if (whole.failed)
		return pnr_fail_memory(err);
	option.whole = whole.data;
	return whole.length ? sort_option(sorting, &option, err) : 0;
}

static int too_long(const char *options, int limit, struct pnr_error *err)
{
	return pnr_refuse(err, "mount options", options,
			  PNR_FMT("they are longer than %d bytes", limit), "leave some out");
}

static int finish(struct sorting *sorting, struct pnr_error *err)
{
	struct pnr_storage *storage = &sorting->storage;
	int r = sorting->port ? pnr_mount_settings[PNR_SET_PORT].set(storage, sorting->port, err)
			      : 0;

	/* Our line spells out RDMA's usual port, which must not survive a fall-back to TCP. */
	if (storage->transport == PNR_RDMA && storage->port == PNR_RDMA_PORT)
		storage->port = 0;
	if (r == 0 && sorting->minor_version && storage->version != PNR_NFS_3)
		r = pnr_mount_settings[PNR_SET_NFS_VERSION].set(
			storage, PNR_FMT("4.%s", sorting->minor_version), err);
	if (r == 0 && !PNR_COPY(storage->options, sorting->kept ? sorting->kept : ""))
		return too_long(storage->options, PNR_OPTIONS_MAX, err);
	return r;
}

int pnr_entry_set_options(struct pnr_storage *storage, const char *options,
			  struct pnr_text *dropped, struct pnr_error *err)
{
	PNR_AUTO(sorting) struct sorting sorting = { .storage = *storage };
	char copy[INPUT_MAX + 1], *rest = copy, *item;
	int r = 0;

	if (!PNR_COPY(copy, options))
		return too_long(options, INPUT_MAX, err);
	sorting.copied = strstr(options, "mountaddr=");
	while (r == 0 && (item = strsep(&rest, ",")))
		r = sort_item(&sorting, item, err);
	if (r == 0)
		r = finish(&sorting, err);
	if (r < 0)
		return r;
	if (dropped && sorting.dropped.length)
		pnr_text_join(dropped, ",", sorting.dropped.data);
	*storage = sorting.storage;
	return 0;
}

int pnr_option_check(const char *option, enum pnr_mount_setting_id *setting, struct pnr_error *err)
{
	struct pnr_storage scratch = { 0 };

	*setting = setting_of(pnr_trim(PNR_FMT("%.*s", (int)strcspn(option, "="), option), BLANK));
	return pnr_entry_set_options(&scratch, option, NULL, err);
}

bool pnr_setting_is_given(enum pnr_mount_setting_id setting,
			  const char *const values[PNR_SET_COUNT])
{
	char copy[INPUT_MAX + 1], *rest = copy;

	PNR_COPY(copy, values[PNR_SET_OPTIONS] ?: "");
	pnr_options_tidy(copy);
	for (char *item; setting != PNR_SET_OPTIONS && (item = strsep(&rest, ","));)
		if (setting_of(pnr_trim(strsep(&item, "="), BLANK)) == setting)
			return true;
	return values[setting];
}

int pnr_entry_apply(struct pnr_storage *storage, const char *const values[PNR_SET_COUNT],
		    struct pnr_text *dropped, struct pnr_error *err)
{
	const char *options = values[PNR_SET_OPTIONS];
	char copy[INPUT_MAX + 1];

	if (!PNR_COPY(copy, options ?: ""))
		return too_long(copy, INPUT_MAX, err);

	int r = options ? pnr_entry_set_options(storage, pnr_options_tidy(copy), dropped, err) : 0;

	for (size_t i = 0; r == 0 && i < PNR_SET_COUNT; i++)
		if (values[i] && pnr_mount_settings[i].set)
			r = pnr_mount_settings[i].set(storage, values[i], err);
	return r;
}

bool pnr_options_fail_io(const char *options)
{
	return pnr_options_are_soft(options) ||
	       mnt_optstr_get_option(options, "fatal_neterrors", NULL, NULL) == 0;
}

/* Whether the @typed options say anything about the setting @name, even its default. */
static bool mentions(const char *typed, const char *name)
{
	const char *opposite = pnr_after(name, "no") ?: PNR_FMT("no%s", name);
	char copy[INPUT_MAX + 1], *rest = copy;

	PNR_COPY(copy, typed);
	pnr_options_tidy(copy);
	for (char *item; (item = strsep(&rest, ","));) {
		const char *other = pnr_trim(strsep(&item, "="), BLANK);

		if (pnr_equal(other, name) || pnr_equal(other, opposite))
			return true;
		for (size_t i = 0; i < PNR_COUNT(rivals); i++)
			if (pnr_list_has(rivals[i], name) && pnr_list_has(rivals[i], other))
				return true;
	}
	return false;
}

void pnr_entry_explain(const struct pnr_storage *before, const struct pnr_storage *after,
		       const char *const values[PNR_SET_COUNT], struct pnr_text *warnings)
{
	PNR_AUTO(text) struct pnr_text lost = { 0 };
	const char *typed = values[PNR_SET_OPTIONS];
	char *rest = PNR_FMT("%s", before->options);

	if (!typed)
		return;
	if (before->transport == PNR_RDMA && after->transport == PNR_TCP &&
	    !values[PNR_SET_TRANSPORT])
		pnr_text_join(warnings, "\n",
			      "the options name TCP, so this storage does not use RDMA; give "
			      "'--transport rdma' to use it, or '--transport tcp' to confirm");
	for (const char *item; (item = strsep(&rest, ","));)
		if (*item && !mentions(typed, PNR_FMT("%.*s", (int)strcspn(item, "="), item)))
			pnr_text_join(&lost, ",", item);
	if (lost.length)
		pnr_text_join(warnings, "\n",
			      PNR_FMT("--options replaces the earlier options, which drops %s; "
				      "name them again to keep them",
				      lost.data));
}
