#include "base/index.h"

#include <linkhash.h>

#include "base/path.h"

void pnr_index_put(struct pnr_index *index, const char *name, const void *value)
{
	if (!index->table)
		index->table = lh_kchar_table_new(16, NULL);
	if (!index->table ||
	    (!pnr_index_get(index, name) && lh_table_insert(index->table, name, value) < 0))
		index->failed = true;
}

void *pnr_index_get(const struct pnr_index *index, const char *name)
{
	void *value = NULL;

	if (index->table && name)
		lh_table_lookup_ex(index->table, name, &value);
	return value;
}

void *pnr_index_above(const struct pnr_index *index, const char *path)
{
	char folder[PATH_MAX];
	void *value;

	PNR_COPY(folder, path);
	while (!(value = pnr_index_get(index, folder)) && folder[0] == '/' && folder[1])
		pnr_path_to_parent(folder);
	return value;
}

void pnr_drop_index(struct pnr_index *index)
{
	if (index->table)
		lh_table_free(index->table);
	*index = (struct pnr_index){ 0 };
}
