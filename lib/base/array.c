#include "base/array.h"

#include <stdlib.h>
#include <string.h>

void *pnr_array_append(void *items, size_t *count, size_t size)
{
	char *block;

	memcpy(&block, items, sizeof(block));
	/* The capacity is the next power of two, so it need not be stored. */
	if ((*count & (*count - 1)) == 0) {
		block = reallocarray(block, *count ? *count * 2 : 1, size);
		if (!block)
			return NULL;
		memcpy(items, &block, sizeof(block));
	}
	return memset(block + (*count)++ * size, 0, size);
}
