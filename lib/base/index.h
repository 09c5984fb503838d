/* Finds things by name in constant time. The names are not copied. */
#pragma once

#include <stdbool.h>

/* Start from { 0 }. Running out of memory sets @failed. */
struct pnr_index {
	struct lh_table *table;
	bool failed;
};

/* The first value for a name stays. */
void pnr_index_put(struct pnr_index *index, const char *name, const void *value);
/* NULL if there is none, also for a NULL @name. */
void *pnr_index_get(const struct pnr_index *index, const char *name);
/* The value for the tidy @path, or else for the nearest directory above it. */
void *pnr_index_above(const struct pnr_index *index, const char *path);
void pnr_drop_index(struct pnr_index *index);
