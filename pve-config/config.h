/* storage.cfg, read as Proxmox VE reads it. */
#pragma once

#include "base/storage.h"

/* The version of libpve-storage-perl, which decides what keys and types there are. */
typedef unsigned pnr_pve_version;
#define PNR_PVE_VERSION(major, minor, patch) (1000000U * (major) + 1000U * (minor) + (patch))
#define PNR_PVE_NEWEST PNR_PVE_VERSION(999, 0, 0)

/* The largest file that pmxcfs holds. */
#define PNR_CONFIG_MAX 1048576

/* What Proxmox VE makes of a file that is not as it would have written it. */
enum pnr_problem_kind {
	PNR_PROBLEM_BOM,
	PNR_PROBLEM_UTF16,
	PNR_PROBLEM_CR,
	PNR_PROBLEM_CRLF,
	PNR_PROBLEM_NO_EMPTY_LINE,
	PNR_PROBLEM_BAD_HEADER,
	PNR_PROBLEM_BAD_ID,
	PNR_PROBLEM_MISSING_KEY,
	PNR_PROBLEM_BAD_PATH,
	PNR_PROBLEM_NONE_MIXED,
	PNR_PROBLEM_UNKNOWN_TYPE,
	PNR_PROBLEM_STRAY_LINE,
	PNR_PROBLEM_NOT_A_KEY,
	PNR_PROBLEM_UNKNOWN_KEY,
	PNR_PROBLEM_REPEATED_KEY,
	PNR_PROBLEM_BAD_VALUE,
	PNR_PROBLEM_REPEATED_ID,
	PNR_PROBLEM_LOCAL_REPLACED,
};

struct pnr_problem {
	enum pnr_problem_kind kind;
	unsigned line;
	size_t offset;	  /* of that line */
	const char *hint; /* static text that completes the remedy, or NULL */
};

/* Sorted by line. */
struct pnr_problems {
	struct pnr_problem *items;
	size_t count;
};

/* Whether a whole storage is lost or broken by it, and not just a line. */
bool pnr_problem_is_serious(const struct pnr_problem *problem);
/* @text is the file. The code of @ret names the kind. */
void pnr_problem_describe(const struct pnr_problem *problem, const struct pnr_text *text,
			  struct pnr_error *ret);

struct pnr_property {
	char *key, *value;
	unsigned line; /* 0 for a default */
};

struct pnr_stanza {
	char *type, *id;
	unsigned line; /* of the header; 0 for the built-in local */
	bool broken;   /* PVE can neither use it nor write the file back */
	/* Its own lines in the text, without any that PVE takes over from a following stanza. */
	size_t start, end;
	struct pnr_property *items;
	size_t count;
};

/*
 * The storages that PVE sees, in its order. Start from { 0 }. It points into the parsed text, which
 * must outlive it.
 */
struct pnr_config {
	const struct pnr_text *text;
	pnr_pve_version version;
	struct pnr_stanza *items;
	size_t count;
	/* Those that a later one of the same ID overrides, and those of a type that we do not know.
	 */
	struct pnr_stanzas {
		struct pnr_stanza *items;
		size_t count;
	} overridden, foreign;
	struct pnr_problems problems;
};

/* Fails only past the limits: whatever PVE would warn about is recorded, not refused. */
int pnr_config_parse(const struct pnr_text *text, pnr_pve_version version, struct pnr_config *ret,
		     struct pnr_error *err);
void pnr_drop_config(struct pnr_config *config);
void pnr_drop_stanza(struct pnr_stanza *stanza);

const struct pnr_stanza *pnr_config_find(const struct pnr_config *config, const char *id);
/* Another ID for which @id may be a typing slip, or NULL. */
const char *pnr_config_similar(const struct pnr_config *config, const char *id);
struct pnr_property *pnr_stanza_find(const struct pnr_stanza *stanza, const char *key);
/*
 * The value that PVE uses, with the defaults for content and path filled in, or NULL. Lists are
 * sorted and joined by commas, and booleans are "0" or "1". A broken stanza has no values.
 */
const char *pnr_stanza_get(const struct pnr_stanza *stanza, const char *key);

/*
 * Fails, naming the line and the repair, if PVE misreads the file in a way that loses or breaks a
 * storage: CRLF, a BOM, a missing empty line, a broken stanza.
 */
int pnr_config_check(const struct pnr_config *config, struct pnr_error *err);
/* The same, but only for what hides the stanza of @id. */
int pnr_config_check_hidden(const struct pnr_config *config, const char *id, struct pnr_error *err);

/* The folder of a content type, relative to the path. @content_dirs is that key's value or NULL. */
void pnr_content_folder(const char *type, const char *content_dirs, char *buffer, size_t size);

/* The path that must be a mount point, or a link to one, for @stanza to be active; or NULL. */
const char *pnr_stanza_mount_point(const struct pnr_stanza *stanza);
