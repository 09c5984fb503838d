#include "base/storage.h"

#include <arpa/inet.h>
#include <ctype.h>
#include <strings.h>

#include "base/escape.h"
#include "base/path.h"

#define LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define DIGITS "0123456789"
#define ALPHANUMERIC LETTERS DIGITS

static const char *const version_names[] = { "", "3", "4.0", "4.1", "4.2" };

const char *pnr_transport_name(enum pnr_transport transport)
{
	return transport == PNR_RDMA ? "rdma" : "tcp";
}

const char *pnr_nfs_version_name(enum pnr_nfs_version version)
{
	return version_names[version];
}

bool pnr_nfs_version_parse(const char *name, enum pnr_nfs_version *ret)
{
	for (enum pnr_nfs_version version = PNR_NFS_3; version <= PNR_NFS_4_2; version++) {
		if (pnr_equal(name, version_names[version])) {
			*ret = version;
			return true;
		}
	}
	return false;
}

static bool consists_of(const char *string, const char *allowed)
{
	return string[strspn(string, allowed)] == '\0';
}

bool pnr_id_is_valid(const char *id)
{
	size_t length = strlen(id);

	return length >= 2 && strchr(LETTERS, id[0]) && strchr(ALPHANUMERIC, id[length - 1]) &&
	       consists_of(id, ALPHANUMERIC "-_.");
}

bool pnr_dir_path_is_valid(const char *path)
{
	return path[0] == '/' && path[1] && consists_of(path, ALPHANUMERIC "-_.@/");
}

static bool is_ipv6(const char *server)
{
	struct in6_addr address;

	return inet_pton(AF_INET6, server, &address) == 1;
}

bool pnr_server_is_valid(const char *server)
{
	if (is_ipv6(server))
		return true;
	for (const char *label = server;; label++) {
		size_t length = strspn(label, ALPHANUMERIC "-");

		if (!length || label[0] == '-' || label[length - 1] == '-')
			return false;
		label += length;
		if (*label != '.')
			return *label == '\0';
	}
}

bool pnr_server_is_address(const char *server)
{
	struct in_addr address;

	return strchr(server, ':') || inet_pton(AF_INET, server, &address) == 1;
}

bool pnr_options_are_soft(const char *options)
{
	return pnr_list_has(options, "soft") || pnr_list_has(options, "softerr");
}

static void lower_option(char *option)
{
	bool is_protocol = !strncasecmp(option, "proto=", strlen("proto=")) ||
			   !strncasecmp(option, "mountproto=", strlen("mountproto="));
	/* For mount, X-name and x-name differ. */
	size_t length =
		strncasecmp(option, "x-", 2) ? strcspn(option, is_protocol ? "," : ",=") : 0;

	for (size_t i = 0; i < length; i++)
		option[i] = (char)tolower((unsigned char)option[i]);
}

char *pnr_options_tidy(char *options)
{
	size_t length;

	while ((length = strlen(pnr_list_tidy(options))) > 2 && options[0] == '(' &&
	       options[length - 1] == ')')
		options[0] = options[length - 1] = ' ';
	for (size_t i = 0; i < length; i += strcspn(options + i, ",") + 1)
		lower_option(options + i);
	return options;
}

int pnr_refuse(struct pnr_error *err, const char *kind, const char *value, const char *cause,
	       const char *remedy)
{
	return pnr_fail(err, EINVAL, PNR_E_USAGE, PNR_FMT("cannot use '%.150s' as %s", value, kind),
			cause, remedy);
}

/* No host name ends in a number (RFC 1123), and none is all numbers but for one slip. */
static bool resembles_ipv4(const char *server)
{
	unsigned numbers = 0, words = 0;
	bool is_number = false;
	struct in_addr address;

	for (char *rest = PNR_FMT("%s", server), *label; (label = strsep(&rest, "."));) {
		is_number = consists_of(label, DIGITS);
		numbers += is_number;
		words += !is_number;
	}
	return is_number || (words == 1 && (numbers == 2 || numbers == 3)) ||
	       inet_aton(server, &address);
}

int pnr_server_check_typed(const char *typed, struct pnr_error *err)
{
	const char *start = typed + (typed[0] == '[');
	const char *server = PNR_FMT("%.*s", (int)strcspn(start, ":]"), start);
	const char *rest = start + strlen(server);
	bool is_ipv6_group = rest[0] == ':' && rest[1] != '/';

	if (is_ipv6_group || !pnr_server_is_valid(server) || pnr_server_is_address(server) ||
	    !resembles_ipv4(server))
		return 0;
	return pnr_refuse(
		err, "a server", server, "it looks like a mistyped IPv4 address",
		"write four numbers from 0 to 255 without leading zeros, as in 192.0.2.1");
}

int pnr_storage_set_id(struct pnr_storage *storage, const char *id, struct pnr_error *err)
{
	if (strstr(id, ":/"))
		return pnr_refuse(err, "a storage ID", id, "it looks like a source",
				  "give an ID first, as in 'fast 192.0.2.1:/export/vm'");
	if (!pnr_id_is_valid(id))
		return pnr_refuse(
			err, "a storage ID", id, "Proxmox VE would refuse it",
			"use two or more letters, digits, '-', '_' and '.', starting with a "
			"letter and ending with a letter or digit");
	if (!PNR_COPY(storage->id, id))
		return pnr_refuse(err, "a storage ID", id,
				  PNR_FMT("it is longer than %d characters", PNR_ID_MAX),
				  "shorten it");
	return 0;
}

int pnr_storage_set_server(struct pnr_storage *storage, const char *server, struct pnr_error *err)
{
	size_t length = strlen(server);
	bool bracketed = length > 2 && server[0] == '[' && server[length - 1] == ']';
	const char *bare = bracketed ? PNR_FMT("%.*s", (int)length - 2, server + 1) : server;

	if (strlen(bare) > PNR_SERVER_MAX)
		return pnr_refuse(err, "a server", server,
				  PNR_FMT("it is longer than %d characters", PNR_SERVER_MAX),
				  "give the server's address");
	if (!pnr_server_is_valid(bare))
		return pnr_refuse(err, "a server", server,
				  "it is neither a host name nor an IP address",
				  "give the name or the address alone; a port goes in --port");
	PNR_COPY(storage->server, bare);
	storage->ipv6 = is_ipv6(bare);
	return 0;
}

int pnr_storage_set_source(struct pnr_storage *storage, const char *source, struct pnr_error *err)
{
	const char *colon = strstr(source, ":/");

	if (!colon || pnr_after(source, "nfs://"))
		return pnr_refuse(err, "a source", source,
				  "it does not have the form SERVER:/EXPORT",
				  "write it like 192.0.2.1:/export/vm; 'pve-nfs-rdma scan SERVER' "
				  "lists the exports");
	if (!pnr_is_printable(colon))
		return pnr_refuse(err, "a source", source,
				  "the export holds a control character, or is not UTF-8",
				  "export it under a plain name");
	if (!PNR_COPY(storage->export, colon + 1))
		return pnr_refuse(err, "a source", source,
				  PNR_FMT("the export is longer than %d bytes", PNR_EXPORT_MAX),
				  "export it under a shorter name");
	pnr_path_tidy(storage->export);
	return pnr_storage_set_server(storage, PNR_FMT("%.*s", (int)(colon - source), source), err);
}

int pnr_storage_set_path(struct pnr_storage *storage, const char *path, struct pnr_error *err)
{
	const char *remedy = "choose a directory such as /mnt/pve/ID";

	if (!PNR_COPY(storage->path, path))
		return pnr_refuse(err, "a mount point", path,
				  PNR_FMT("it is longer than %d bytes", PNR_MOUNT_POINT_MAX),
				  remedy);
	pnr_path_tidy(storage->path);
	if (!pnr_dir_path_is_valid(storage->path))
		return pnr_refuse(
			err, "a mount point", path,
			"Proxmox VE accepts only an absolute path of letters, digits, '-', "
			"'_', '.' and '@'",
			remedy);
	if (strstr(PNR_FMT("%s/", storage->path), "/../"))
		return pnr_refuse(err, "a mount point", path, "systemd does not accept '..' in one",
				  remedy);
	return 0;
}

char *pnr_storage_source(const struct pnr_storage *storage, char buffer[PNR_SOURCE_SIZE])
{
	return pnr_format(buffer, PNR_SOURCE_SIZE,
			  strchr(storage->server, ':') ? "[%s]:%s" : "%s:%s", storage->server,
			  storage->export);
}

unsigned pnr_storage_port(const struct pnr_storage *storage)
{
	if (storage->port)
		return storage->port;
	return storage->transport == PNR_RDMA ? PNR_RDMA_PORT : PNR_TCP_PORT;
}

void pnr_storage_mount_options(const struct pnr_storage *storage, struct pnr_text *text)
{
	pnr_text_printf(text, "proto=%s%s", pnr_transport_name(storage->transport),
			storage->ipv6 ? "6" : "");
	if (storage->transport == PNR_RDMA || storage->port)
		pnr_text_printf(text, ",port=%u", pnr_storage_port(storage));
	if (storage->version != PNR_NFS_ANY)
		pnr_text_printf(text, ",vers=%s", pnr_nfs_version_name(storage->version));
	if (storage->nconnect)
		pnr_text_printf(text, ",nconnect=%u", storage->nconnect);
	if (!pnr_options_are_soft(storage->options))
		pnr_text_printf(text, ",hard");
	if (storage->options[0])
		pnr_text_printf(text, ",%s", storage->options);
}

struct pnr_storage pnr_storage_over(const struct pnr_storage *storage, enum pnr_transport transport)
{
	struct pnr_storage copy = *storage;

	if (transport != storage->transport)
		copy.port = 0;
	copy.transport = transport;
	return copy;
}

bool pnr_storage_is_read_only(const struct pnr_storage *storage)
{
	return pnr_list_has(storage->options, "ro");
}

bool pnr_same_host(const char *a, const char *b)
{
	struct in6_addr first, second;

	if (inet_pton(AF_INET6, a, &first) == 1 && inet_pton(AF_INET6, b, &second) == 1)
		return IN6_ARE_ADDR_EQUAL(&first, &second);
	return strcasecmp(a, b) == 0;
}

unsigned pnr_storage_unusual_port(const struct pnr_storage *storage)
{
	return storage->port == (storage->transport == PNR_RDMA ? PNR_RDMA_PORT : PNR_TCP_PORT)
		       ? 0
		       : storage->port;
}

bool pnr_same_export(const char *a, const char *b)
{
	size_t first = strlen(a), second = strlen(b);

	return first >= second ? pnr_equal(a + first - second, b)
			       : pnr_equal(b + second - first, a);
}
