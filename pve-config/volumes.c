#include "pve-config/volumes.h"

#include <ctype.h>

#include "base/array.h"
#include "base/cleanup.h"
#include "base/path.h"
#include "pve-config/syntax.h"

/* Without their numbers. */
#define DISK_KEYS "cdrom,ide,sata,scsi,virtio,efidisk,tpmstate,vmstate,rootfs,mp,unused"
/* Their paths are those of the container, and not of the node. */
#define INSIDE_KEYS                                                                                \
	"lxc.init.cmd,lxc.init.cwd,lxc.execute.cmd,lxc.environment,lxc.environment.runtime"

struct reader {
	struct pnr_guest_config config;
	struct pnr_span key;
	bool in_section; /* past the current settings */
	bool needed;
	bool out_of_memory;
};

/* @storage has no start for a path. */
static void add(struct reader *reader, struct pnr_span storage, struct pnr_span name, bool needed)
{
	struct pnr_volume *volume = PNR_APPEND(&reader->config);

	if (!volume) {
		reader->out_of_memory = true;
		return;
	}
	*volume = (struct pnr_volume){ pnr_span_copy(reader->key),
				       storage.start ? pnr_span_copy(storage) : NULL,
				       pnr_span_copy(name), .needed = needed };
	if (!volume->key || !volume->name || (storage.start && !volume->storage))
		reader->out_of_memory = true;
	else if (!storage.start)
		pnr_path_tidy(volume->name);
}

/* ID:NAME or an absolute path; anything else, such as "none", is no volume. */
static void add_volume(struct reader *reader, struct pnr_span volume, bool needed)
{
	struct pnr_span storage, name;

	volume = pnr_span_trim(volume);
	if (pnr_span_starts(volume, "/"))
		add(reader, (struct pnr_span){ 0 }, volume, needed);
	else if (pnr_span_split(volume, ":", &storage, &name))
		add(reader, storage, name, needed);
}

/* The volumes of a comma list: bare items, and the values of the items called one of @names. */
static void add_listed(struct reader *reader, struct pnr_span list, const char *names, bool needed)
{
	struct pnr_span item, name, value;

	while (pnr_span_next(&list, ",", &item)) {
		if (!pnr_span_split(item, "=", &name, &value))
			add_volume(reader, item, needed);
		else if (pnr_span_in(pnr_span_trim(name), names))
			add_volume(reader, value, needed);
	}
}

/* QEMU's raw arguments, and LXC's raw keys, may name a file anywhere. */
static void add_paths(struct reader *reader, struct pnr_span words)
{
	struct pnr_span word;

	while (pnr_span_next(&words, PNR_BLANKS ",=:'\"", &word))
		if (pnr_span_starts(word, "/"))
			add_volume(reader, word, reader->needed);
}

static void add_mapping(struct reader *reader, struct pnr_span list)
{
	struct pnr_span item, name;

	while (pnr_span_next(&list, ",", &item)) {
		if (pnr_span_split(item, "=", &name, &item) && !pnr_span_is(name, "dirid"))
			continue;
		add(reader, (struct pnr_span){ 0 }, item, reader->needed);
		if (!reader->out_of_memory)
			reader->config.items[reader->config.count - 1].mapped = true;
	}
}

static void read_setting(struct reader *reader, struct pnr_span value)
{
	struct pnr_span stem = reader->key, first;

	/* The limit keeps a long key from being copied for every item of a long value. */
	if (stem.length > 32)
		return;
	while (stem.length && isdigit((unsigned char)stem.start[stem.length - 1]))
		stem.length--;
	if (pnr_span_in(stem, DISK_KEYS))
		add_listed(reader, value, "file,volume",
			   reader->needed && !pnr_span_is(stem, "unused"));
	else if (pnr_span_in(stem, "hookscript,cicustom,fleecing-images"))
		add_listed(reader, value, "meta,network,user,vendor", reader->needed);
	else if (pnr_span_is(stem, "vmstatestorage"))
		add(reader, value, pnr_span_of(""), false);
	else if (pnr_span_is(stem, "virtiofs"))
		add_mapping(reader, value);
	else if (pnr_span_is(stem, "lxc.mount.entry") && pnr_span_next(&value, PNR_BLANKS, &first))
		add_paths(reader, first);
	else if (pnr_span_is(stem, "args") ||
		 (pnr_span_starts(stem, "lxc.") && !pnr_span_in(stem, INSIDE_KEYS)))
		add_paths(reader, value);
	else if (pnr_span_is(stem, "lock") && !reader->in_section)
		reader->config.locked = value.length > 0;
	else if (pnr_span_is(stem, "onboot") && !reader->in_section)
		reader->config.on_boot = pnr_span_in(value, "1,yes,on,true");
}

static void read_line(struct reader *reader, struct pnr_span line)
{
	struct pnr_span value;

	if (pnr_span_starts(line, "[")) {
		reader->in_section = true;
		/* Pending changes take effect at the next start. */
		reader->needed = pnr_span_in(line, "[PENDING],[pve:pending]");
	} else if (pnr_span_split(line, ":=", &reader->key, &value)) {
		reader->key = pnr_span_trim(reader->key);
		read_setting(reader, pnr_span_trim(value));
	}
}

int pnr_guest_config_parse(const struct pnr_text *text, struct pnr_guest_config *ret)
{
	struct reader reader = { .needed = true };
	struct pnr_line line = { .next = pnr_after(pnr_text_string(text), PNR_BOM) ? 3 : 0 };

	while (!reader.out_of_memory && pnr_text_next_line(text, &line))
		read_line(&reader, pnr_span_trim(pnr_line_span(&line)));
	if (reader.out_of_memory) {
		pnr_drop_guest_config(&reader.config);
		return -ENOMEM;
	}
	*ret = reader.config;
	return 0;
}

void pnr_drop_guest_config(struct pnr_guest_config *config)
{
	PNR_EACH(volume, config) {
		free(volume->key);
		free(volume->storage);
		free(volume->name);
	}
	free(config->items);
	*config = (struct pnr_guest_config){ 0 };
}
