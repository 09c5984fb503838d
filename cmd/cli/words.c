/*
 * Takes the habits of getopt_long(), mount and pvesm alike. getopt_long_only() would not do: it
 * reads --vers as --version, and lets each new option spoil the abbreviations of older ones.
 */
#include "cmd/cli/words.h"

#include <ctype.h>

#include "base/array.h"
#include "base/storage.h"

#define EN_DASH "\xe2\x80\x93"
#define EM_DASH "\xe2\x80\x94"
/* After one dash, anything shorter is a run of letters, such as -vh. */
#define SHORTEST_ABBREVIATION 3
#define UNKNOWN (-1)

static const struct cli_option common_options[] = {
	{ "output-format", "FORMAT", "text (the default) or json" },
	{ "json", NULL, "short for --output-format json" },
	{ "timeout", "SECONDS", "how long to wait for an answer" },
	{ "verbose", NULL, "show each step, and the equivalent shell commands" },
	{ "help", NULL, "show this help" },
	{ "version", NULL, "show the version of this program" },
	{ 0 },
};

static const struct {
	const char *ours, *theirs;
} synonyms[] = {
	{ "add", "create,mount,new,set,edit,adopt" },
	{ "remove", "delete,del,rm,destroy,umount,unmount,uninstall" },
	{ "status", "list,ls,show,info" },
	{ "list", "ls,status" },
	{ "doctor", "check,diagnose,test,verify" },
	{ "scan", "nfsscan,discover,probe,showmount" },
	{ "enable", "install,on" },
	{ "disable", "remove,uninstall,off" },
	{ "install", "add,enable" },

	{ "all-nodes", "all,cluster,everywhere" },
	{ "dry-run", "n,check,noop,no-act,pretend,simulate,test" },
	{ "nconnect", "connections" },
	{ "nfs-version", "nfsvers,minorversion" },
	{ "options", "opts,mount-options" },
	{ "output-format", "format" },
	{ "path", "mountpoint,mount-point,target,dir,directory" },
	{ "server", "host,address,ip" },
	{ "this-node", "local" },
	{ "transport", "proto,protocol,rdma,tcp" },
	{ "type", "t" },
	{ "verbose", "debug" },
};

static bool is_synonym(const char *typed, const char *name)
{
	for (size_t i = 0; i < PNR_COUNT(synonyms); i++)
		if (pnr_equal(synonyms[i].ours, name) && pnr_list_has(synonyms[i].theirs, typed))
			return true;
	return false;
}

const char *cli_nearer(const char *typed, const char *best, const char *candidate)
{
	if (is_synonym(typed, best))
		return best;
	return is_synonym(typed, candidate) ? candidate : pnr_nearer(typed, best, candidate);
}

void cli_note_mistake(struct cli_parser *parser, const char *mistake)
{
	if (!parser->mistake[0])
		PNR_COPY(parser->mistake, mistake);
}

void pnr_drop_parser(struct cli_parser *parser)
{
	for (unsigned i = 0; i < parser->count; i++)
		pnr_drop_text(&parser->lists[i]);
	pnr_drop_text(&parser->overruled);
	free(parser->items.items);
}

static void declare(struct cli_parser *parser, const struct cli_option *option)
{
	for (; option && option->name && parser->count < CLI_MAX_OPTIONS; option++)
		parser->declared[parser->count++] = option;
}

static int find_exact(const struct cli_parser *parser, const char *name)
{
	for (unsigned i = 0; i < parser->count; i++)
		if (pnr_equal(parser->declared[i]->name, name))
			return (int)i;
	return UNKNOWN;
}

/* The one option that @name is, or abbreviates. All that it abbreviates go into @matches. */
static int find(const struct cli_parser *parser, const char *name, struct pnr_text *matches)
{
	int found = find_exact(parser, name);
	unsigned count = 0;

	if (found != UNKNOWN || !*name)
		return found;
	for (unsigned i = 0; i < parser->count; i++) {
		const char *full = parser->declared[i]->name;

		if (!pnr_after(full, name) ||
		    pnr_list_has(parser->call->command->never_abbreviated, full))
			continue;
		pnr_text_join(matches, " or ", PNR_FMT("--%s", full));
		found = (int)i;
		count++;
	}
	return count == 1 ? found : UNKNOWN;
}

static bool has_key(const char *list, const char *item)
{
	const char *key = PNR_FMT(",%.*s=", (int)strcspn(item, "="), item);

	return strchr(item, '=') && (pnr_after(list, key + 1) || strstr(list, key));
}

/* Of two items with the same KEY=, the later one counts. An empty value starts the list again. */
static void extend(struct pnr_text *list, const char *value)
{
	PNR_AUTO(text) struct pnr_text earlier = *list;

	*list = (struct pnr_text){ .failed = earlier.failed };
	for (char *rest = earlier.data, *item; *value && (item = strsep(&rest, ","));)
		if (*item && !has_key(value, item))
			pnr_text_join(list, ",", item);
	pnr_text_join(list, ",", value);
}

/* The shell cuts an unquoted list at the space after each comma. A source is never an item. */
static void read_list(struct cli_parser *parser, const char *name, const char *value,
		      struct pnr_text *list)
{
	PNR_AUTO(text) struct pnr_text typed = { 0 };

	pnr_text_printf(&typed, "%s", value);
	while (typed.length && typed.data[typed.length - 1] == ',' && *parser->next &&
	       **parser->next != '-' && !strstr(*parser->next, ":/"))
		pnr_text_printf(&typed, "%s", *parser->next++);
	if (typed.failed)
		list->failed = true;
	else if (pnr_equal(name, "options"))
		extend(list, pnr_options_tidy(typed.data));
	else
		extend(list, pnr_list_tidy(typed.data));
}

static void give(struct cli_parser *parser, int index, const char *value)
{
	struct cli_call *call = parser->call;
	const struct cli_option *option = parser->declared[index];
	unsigned slot = option->repeats ? call->given_count : 0;

	while (slot < call->given_count && !pnr_equal(call->given[slot].name, option->name))
		slot++;
	parser->ended_with_list = pnr_equal(option->value, "LIST");
	if (parser->ended_with_list) {
		read_list(parser, option->name, value, &parser->lists[index]);
		if (parser->lists[index].failed)
			cli_note_mistake(parser, strerror(ENOMEM));
		value = pnr_text_string(&parser->lists[index]);
	} else if (slot < call->given_count && !pnr_equal(call->given[slot].value, value)) {
		pnr_text_join(&parser->overruled, ", ",
			      PNR_FMT("--%s %s", option->name, call->given[slot].value));
	}
	if (slot == CLI_MAX_GIVEN)
		return cli_note_mistake(
			parser, "there are more than " PNR_STRINGIFY(CLI_MAX_GIVEN) " options");
	call->given[slot] = (struct cli_given){ option->name, value };
	call->given_count += slot == call->given_count;
}

static void set_format(struct cli_call *call, const char *name)
{
	PNR_COPY(call->format, name);
	for (char *letter = call->format; *letter; letter++)
		*letter = (char)tolower((unsigned char)*letter);
}

static void take(struct cli_parser *parser, int index, const char *value)
{
	const char *name = parser->declared[index]->name;

	if (pnr_equal(name, "output-format"))
		set_format(parser->call, value);
	else if (pnr_equal(name, "json"))
		set_format(parser->call, "json");
	else if (pnr_equal(name, "timeout"))
		parser->timeout = value;
	else if (pnr_equal(name, "verbose"))
		parser->verbose = true;
	else if (pnr_equal(name, "help"))
		parser->help = true;
	else if (pnr_equal(name, "version"))
		parser->version = true;
	else
		give(parser, index, value);
}

static bool names_option(const struct cli_parser *parser, const char *word)
{
	return word[0] == '-' && find_exact(parser, word + strspn(word, "-")) != UNKNOWN;
}

/* @attached is the value that stood in the option's own word, or NULL. */
static void read_value(struct cli_parser *parser, int index, const char *attached)
{
	const struct cli_option *option = parser->declared[index];
	const char *next = *parser->next;

	if (!option->value && attached)
		cli_note_mistake(parser, PNR_FMT("--%s takes no value", option->name));
	else if (!option->value || attached)
		take(parser, index, attached ?: "1");
	else if (next && !names_option(parser, next))
		take(parser, index, *parser->next++);
	else if (pnr_equal(option->value, "0|1")) /* as in pvesm */
		take(parser, index, "1");
	else
		cli_note_mistake(parser, PNR_FMT("--%s needs a value, as in '--%s %s'",
						 option->name, option->name, option->value));
}

/* "4", "4.1" or "v3", but not an address. */
static bool looks_like_version(const char *word)
{
	const char *number = word ? word + (word[0] == 'v') : "";

	return isdigit((unsigned char)number[0]) && strlen(number) <= 3 &&
	       (!number[1] || number[1] == '.');
}

/* Whoever gives --version or --vers a value means the version of NFS. */
static bool read_nfs_version(struct cli_parser *parser, const char *name, const char *attached)
{
	int index = find_exact(parser, "nfs-version");

	if (!pnr_list_has("vers,versi,versio,version,nfsvers", name) ||
	    !(attached || looks_like_version(*parser->next)))
		return false;
	if (index != UNKNOWN)
		read_value(parser, index, attached);
	else
		cli_note_mistake(
			parser,
			PNR_FMT("this command cannot choose an NFS version with --%s", name));
	return true;
}

static void refuse(struct cli_parser *parser, const char *word, const char *name,
		   const struct pnr_text *matches)
{
	const char *typed = PNR_FMT("%.*s", (int)strcspn(word, "="), word);
	const char *cause = PNR_FMT("%.100s is not an option of this command", typed);
	const char *nearest = NULL;

	for (const struct cli_hint *hint = parser->call->command->hints; hint && hint->names;
	     hint++)
		if (pnr_list_has(hint->names, name))
			return cli_note_mistake(parser, PNR_FMT("%s; %s", cause, hint->advice));
	if (matches->length)
		return cli_note_mistake(parser, PNR_FMT("%s could be %s", typed, matches->data));
	for (unsigned i = 0; i < parser->count; i++)
		nearest = cli_nearer(name, nearest, parser->declared[i]->name);
	cli_note_mistake(parser, nearest ? PNR_FMT("%s; is it --%s?", cause, nearest) : cause);
}

/* False at a letter that no option has, and for -host and the like, which are not -h -o st. */
static bool read_letters(struct cli_parser *parser, const char *letters)
{
	for (; *letters; letters++) {
		unsigned i = 0;

		while (i < parser->count && cli_letter(parser->declared[i]) != *letters)
			i++;
		if (i == parser->count || (parser->declared[i]->value && letters[-1] == 'h'))
			return false;
		if (parser->declared[i]->value && letters[1]) {
			read_value(parser, (int)i, letters + 1 + (letters[1] == '='));
			break;
		}
		read_value(parser, (int)i, NULL);
	}
	return true;
}

static void read_option(struct cli_parser *parser, const char *word)
{
	PNR_AUTO(text) struct pnr_text matches = { 0 };
	bool two_dashes = word[1] == '-', asked_for_help = parser->help;
	const char *start = word + 1 + two_dashes, *equals = strchr(start, '=');
	const char *name = PNR_FMT("%.*s", (int)strcspn(start, "="), start);
	const char *attached = equals ? equals + 1 : NULL;
	int index = two_dashes || strlen(name) >= SHORTEST_ABBREVIATION
			    ? find(parser, name, &matches)
			    : UNKNOWN;

	if (read_nfs_version(parser, name, attached))
		return;
	if (index != UNKNOWN) {
		read_value(parser, index, attached);
	} else if (two_dashes || matches.length || !read_letters(parser, start)) {
		parser->help = asked_for_help;
		refuse(parser, word, name, &matches);
	}
}

/* Words that hold no item stay as they are, to be refused: no arguments would mean everything. */
static void split_arguments(struct cli_parser *parser)
{
	struct cli_call *call = parser->call;

	for (unsigned i = 0; i < call->argument_count; i++) {
		char *rest = pnr_list_tidy(call->arguments[i]);

		for (char *item; (item = strtok_r(rest, ",", &rest));) {
			char **slot = PNR_APPEND(&parser->items);

			if (!slot)
				return cli_note_mistake(parser, strerror(ENOMEM));
			*slot = item;
		}
	}
	if (parser->items.count) {
		call->arguments = parser->items.items;
		call->argument_count = parser->items.count;
	}
}

void cli_parse_words(struct cli_parser *parser, char **words)
{
	struct cli_call *call = parser->call;
	bool options_ended = false;

	declare(parser, call->command->options);
	declare(parser, common_options);
	call->arguments = parser->next = words;
	while (*parser->next) {
		char *word = *parser->next++;
		bool follows_list = parser->ended_with_list;

		parser->ended_with_list = false;
		if (!options_ended && pnr_equal(word, "--")) {
			options_ended = true;
		} else if (!options_ended && word[0] == '-' && word[1]) {
			read_option(parser, word);
		} else if (!options_ended &&
			   (pnr_after(word, EN_DASH) || pnr_after(word, EM_DASH))) {
			cli_note_mistake(parser, PNR_FMT("'%.100s' starts with a long dash, as "
							 "pasted from a web page; type -- instead",
							 word));
		} else {
			words[call->argument_count++] = word;
			if (follows_list)
				parser->after_list = word;
		}
	}
	if (call->command->takes_list)
		split_arguments(parser);
}
