#include "probe/address.h"

#include <arpa/inet.h>
#include <netdb.h>

#include "base/task.h"

struct lookup {
	const char *name;
	bool only_ipv6;
	struct pnr_addresses found;
};

static void add_family(struct pnr_addresses *addresses, const struct addrinfo *list, int family)
{
	for (; list && addresses->count < PNR_MAX_ADDRESSES; list = list->ai_next) {
		bool wanted = list->ai_family == family;

		for (size_t i = 0; wanted && i < addresses->count; i++)
			wanted = memcmp(&addresses->items[i].any, list->ai_addr, list->ai_addrlen);
		if (wanted)
			memcpy(&addresses->items[addresses->count++], list->ai_addr,
			       list->ai_addrlen);
	}
}

static int fail_lookup(struct pnr_error *err, int errnum, const char *name, const char *cause,
		       const char *checks)
{
	return pnr_fail(err, errnum, PNR_E_UNKNOWN_HOST,
			PNR_FMT("cannot find the address of %s", name), cause,
			PNR_FMT("%s, or give the server's address", checks));
}

static int look_up(void *data, struct pnr_error *err)
{
	struct lookup *lookup = data;
	struct addrinfo *list, hints = { .ai_family = lookup->only_ipv6 ? AF_INET6 : AF_UNSPEC,
					 .ai_socktype = SOCK_STREAM };
	int r = getaddrinfo(lookup->name, NULL, &hints, &list);

	if (r != 0)
		return fail_lookup(err, ENXIO, lookup->name, gai_strerror(r),
				   "check the spelling, /etc/hosts and DNS");
	add_family(&lookup->found, list, AF_INET);
	add_family(&lookup->found, list, AF_INET6);
	freeaddrinfo(list);
	return 0;
}

static bool parse_literal(const char *text, union pnr_address *ret)
{
	if (inet_pton(AF_INET, text, &ret->v4.sin_addr) == 1)
		ret->any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, text, &ret->v6.sin6_addr) == 1)
		ret->any.sa_family = AF_INET6;
	return ret->any.sa_family != AF_UNSPEC;
}

int pnr_addresses_find(const char *server, bool only_ipv6, pnr_deadline deadline,
		       struct pnr_addresses *ret, struct pnr_error *err)
{
	struct lookup lookup = { .name = server, .only_ipv6 = only_ipv6 };
	int r = 0;

	if (parse_literal(server, &lookup.found.items[0]))
		lookup.found.count = 1;
	else
		r = pnr_task_run(look_up, &lookup, sizeof(lookup), deadline, err);
	if (r == -ETIME)
		return fail_lookup(err, ETIMEDOUT, server, "timed out waiting for the name server",
				   "raise --timeout, check /etc/resolv.conf");
	if (r == 0)
		*ret = lookup.found;
	return r;
}

union pnr_address pnr_address_with_port(const union pnr_address *address, unsigned port)
{
	union pnr_address copy = *address;

	if (copy.any.sa_family == AF_INET6)
		copy.v6.sin6_port = htons(port);
	else
		copy.v4.sin_port = htons(port);
	return copy;
}

char *pnr_address_text(const struct sockaddr *address, char buffer[INET6_ADDRSTRLEN])
{
	if (getnameinfo(address, sizeof(union pnr_address), buffer, INET6_ADDRSTRLEN, NULL, 0,
			NI_NUMERICHOST) != 0)
		buffer[0] = '\0';
	return buffer;
}
