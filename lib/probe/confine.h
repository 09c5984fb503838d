/* Makes a child harmless before it runs a decoder that trusts its peer too much. */
#pragma once

/*
 * Becomes nobody, with no privilege but to bind low ports, no new processes and little memory. Of
 * the memory that is shared with other processes, only the mappings that hold the two addresses
 * stay. Returns 0 or a negative errno.
 */
int pnr_confine(const void *keep, const void *keep_too);
