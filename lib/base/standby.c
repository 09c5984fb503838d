#include "base/standby.h"

#include <arpa/inet.h>

#define KIND "a standby"
#define USE_A_BOND "use a bond or a floating address instead"

static bool is_ipv4(const char *text)
{
	struct in_addr address;

	return inet_pton(AF_INET, text, &address) == 1;
}

static int check_item(const char *item, const char *earlier, struct pnr_error *err)
{
	struct pnr_storage parsed = { 0 };
	struct in_addr address;

	if (pnr_storage_set_server(&parsed, item, NULL) == 0 && parsed.ipv6)
		return pnr_refuse(err, KIND, item,
				  "the kernel cannot move a connection to an IPv6 address",
				  "give an IPv4 address, or " USE_A_BOND);
	if (inet_pton(AF_INET, item, &address) != 1)
		return pnr_refuse(err, KIND, item, "it is not an IPv4 address",
				  "give the address alone, as in '--standby 198.51.100.1'");
	if (ntohl(address.s_addr) >> 24 == 0 || ntohl(address.s_addr) >= INADDR_UNSPEC_GROUP)
		return pnr_refuse(err, KIND, item, "no single host can have that address",
				  "give the address of the server's other port");
	if (pnr_list_has(earlier, item))
		return pnr_refuse(err, KIND, item, "it is given twice", "give it once");
	return 0;
}

int pnr_storage_set_standby(struct pnr_storage *storage, const char *list, struct pnr_error *err)
{
	char accepted[sizeof(storage->standby)] = "";
	char *rest = *list ? pnr_list_tidy(PNR_FMT("%s", list)) : NULL;
	size_t count = 0;

	for (const char *item; (item = strsep(&rest, ",+")); count++) {
		int r = check_item(item, accepted, err);

		if (r < 0)
			return r;
		if (count == PNR_STANDBY_MAX)
			return pnr_refuse(err, KIND, item,
					  "a storage has at most " PNR_STRINGIFY(PNR_STANDBY_MAX),
					  "leave some out");
		PNR_COPY(accepted, PNR_FMT("%s%s%s", accepted, count ? "," : "", item));
	}
	PNR_COPY(storage->standby, accepted);
	return 0;
}

struct pnr_address_list pnr_storage_addresses(const struct pnr_storage *storage)
{
	struct pnr_address_list list = { 0 };
	char *rest = is_ipv4(storage->server) ? PNR_FMT("%s,%s", storage->server, storage->standby)
					      : NULL;

	for (const char *item; (item = strsep(&rest, ","));)
		if (!list.count || (*item && !pnr_equal(item, storage->server)))
			pnr_copy(list.items[list.count++], INET_ADDRSTRLEN, item);
	return list;
}

bool pnr_storage_has_address(const struct pnr_storage *storage, const char *address)
{
	return pnr_same_host(storage->server, address) ||
	       (*address && pnr_list_has(storage->standby, address));
}

static int refuse(const struct pnr_storage *storage, const char *cause, const char *remedy,
		  struct pnr_error *err)
{
	return pnr_fail(err, EINVAL, PNR_E_CANNOT_MOVE,
			PNR_FMT("cannot move %s between addresses", PNR_SOURCE(storage)), cause,
			remedy);
}

static bool has_option(const struct pnr_storage *storage, const char *start)
{
	return strstr(PNR_FMT(",%s", storage->options), PNR_FMT(",%s", start));
}

int pnr_storage_check_movable(const struct pnr_storage *storage, struct pnr_error *err)
{
	if (storage->transport != PNR_RDMA || storage->prefer_rdma)
		return refuse(storage, "only a mount that is sure to use RDMA can be moved",
			      "give '--transport rdma'; for TCP, use a bond", err);
	if (storage->ipv6)
		return refuse(storage, "the kernel cannot move a connection that uses IPv6",
			      "give the server's IPv4 address, or " USE_A_BOND, err);
	if (!is_ipv4(storage->server))
		return refuse(storage, "the server is given by name, which may lead to any address",
			      "give its IPv4 address in SERVER:/EXPORT", err);
	if (storage->version == PNR_NFS_3)
		return refuse(storage,
			      "an NFSv3 server remembers requests by address, so one that is sent "
			      "again may run twice",
			      "give '--nfs-version 4.2' or 4.1, or " USE_A_BOND, err);
	if (storage->version == PNR_NFS_4_0)
		return refuse(
			storage,
			"NFSv4.0 has no sessions, so a request that is sent again may run twice",
			"give '--nfs-version 4.2' or 4.1, or " USE_A_BOND, err);
	if (has_option(storage, "sec=krb5"))
		return refuse(storage, "another address cannot be proven without a Kerberos ticket",
			      USE_A_BOND, err);
	if (has_option(storage, "max_connect=") || has_option(storage, "trunkdiscovery"))
		return refuse(storage, "with trunking, the kernel chooses the addresses itself",
			      "leave max_connect and trunkdiscovery out of --options", err);
	return 0;
}

int pnr_storage_check_standby(const struct pnr_storage *storage, struct pnr_error *err)
{
	struct pnr_error fault;

	if (!storage->standby[0])
		return 0;
	if (pnr_list_has(storage->standby, storage->server))
		return pnr_refuse(
			err, KIND, storage->server, "it is the address in the source",
			"give --standby only the server's other addresses, or '' for none");
	if (pnr_storage_check_movable(storage, &fault) == 0)
		return 0;
	return pnr_reword(err, EINVAL, &fault, fault.what, fault.cause,
			  PNR_FMT("%s; " PNR_DO_WITHOUT_STANDBY, fault.remedy));
}
