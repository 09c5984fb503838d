#include "cmd/pvesm/arguments.h"

#include <strings.h>

#include "base/array.h"
#include "base/escape.h"
#include "base/storage.h"

/* @shortest is the length at which the prefix is unique among Proxmox's commands. */
static bool abbreviates(const char *word, const char *command, size_t shortest)
{
	return word && strlen(word) >= shortest && pnr_after(command, word);
}

/* What follows the command, or NULL. An alias cannot be abbreviated. */
static char *const *skip_command(char *const words[])
{
	if (pnr_equal(words[0], "nfsscan"))
		return words + 1;
	if (abbreviates(words[0], "scan", 2) && abbreviates(words[1], "nfs", 1))
		return words + 2;
	return NULL;
}

/* Any prefix, in any case. The first match counts, so that -o is --options. */
static const char *find_option(const char *name, size_t length)
{
	static const char *const names[] = { "server", "options", "output-format" };

	for (size_t i = 0; length && i < PNR_COUNT(names); i++)
		if (strncasecmp(name, names[i], length) == 0)
			return names[i];
	return NULL;
}

static void complain(struct pvesm_scan *scan, const char *complaint)
{
	if (!scan->complaint[0])
		PNR_COPY(scan->complaint, complaint);
}

static void refuse_value(struct pvesm_scan *scan, const char *reason)
{
	complain(scan, PNR_FMT("400 Parameter verification failed.\n%s\n\n", reason));
}

/* Returns how many words it used. */
static int take_option(struct pvesm_scan *scan, char *const words[])
{
	const char *name = words[0] + (words[0][1] == '-' ? 2 : 1);
	size_t length = strcspn(name, "=");
	const char *value = name[length] ? name + length + 1 : words[1];
	const char *option = find_option(name, length);
	char shown[128];

	if (!option || !value) {
		pnr_escape(shown, sizeof(shown), PNR_FMT("%.*s", (int)length, name));
		complain(scan, PNR_FMT(option ? "Option %s requires an argument\n%s"
					      : "Unknown option: %s\n%s",
				       shown, "400 unable to parse option\n"));
		return 1;
	}
	/* Proxmox's takes --server, and ignores it. */
	if (pnr_equal(option, "options"))
		scan->options = value;
	if (pnr_equal(option, "output-format")) {
		scan->json = pnr_list_has("json,json-pretty", value);
		if (!scan->json && !pnr_equal(value, "text"))
			refuse_value(scan, "output-format: value is neither 'text' nor 'json'");
	}
	return name[length] ? 1 : 2;
}

bool pvesm_parse_scan(char *const words[], struct pvesm_scan *ret)
{
	struct pvesm_scan scan = { 0 };
	unsigned positionals = 0;
	bool options_ended = false;

	words = skip_command(words);
	if (!words)
		return false;
	while (*words) {
		if (options_ended || (*words)[0] != '-' || !(*words)[1]) {
			scan.server = *words++;
			positionals++;
		} else if (pnr_equal(*words, "--")) {
			options_ended = true;
			words++;
		} else {
			words += take_option(&scan, words);
		}
	}
	if (positionals != 1)
		complain(&scan,
			 positionals ? "400 too many arguments\n" : "400 not enough arguments\n");
	else if (!pnr_server_is_valid(scan.server))
		refuse_value(&scan, "server: invalid format - value does not look like a valid "
				    "server name or IP address");
	*ret = scan;
	return true;
}
