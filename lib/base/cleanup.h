/* Variables that release what they hold when they go out of scope. */
#pragma once

#include <dirent.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* PNR_AUTO(x) calls pnr_drop_x(&variable). Initialise such a variable where it is declared. */
#define PNR_AUTO(x) __attribute__((cleanup(pnr_drop_##x)))

/* Hands a pointer to a new owner, and leaves NULL behind. */
#define PNR_TAKE(pointer)                                                                          \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

static inline void pnr_drop_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void pnr_drop_close(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static inline void pnr_drop_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

static inline void pnr_drop_closedir(DIR **folder)
{
	if (*folder)
		closedir(*folder);
}
