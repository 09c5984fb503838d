/* Arrays that grow: any struct with the members `items` and `count`. */
#pragma once

#include <stddef.h>

#define PNR_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Appends a zeroed item to *@list and yields its address, or NULL without memory. */
#define PNR_APPEND(list)                                                                           \
	((__typeof__((list)->items))pnr_array_append(&(list)->items, &(list)->count,               \
						     sizeof(*(list)->items)))

/* Points @item at each item of *@list in turn. */
// NOLINTBEGIN(bugprone-macro-parentheses): @item is a declarator
#define PNR_EACH(item, list)                                                                       \
	for (__typeof__((list)->items[0]) *item = (list)->items;                                   \
	     item && item < (list)->items + (list)->count; item++)
// NOLINTEND(bugprone-macro-parentheses)

void *pnr_array_append(void *items, size_t *count, size_t size);
