/* Many small files of /etc/pve, read by one child. */
#pragma once

#include "base/ctx.h"
#include "base/error.h"

/* Sorted by name. Start from { 0 }. */
struct pnr_pmxcfs_files {
	struct pnr_pmxcfs_file {
		char name[NAME_MAX + 1]; /* the entry of the directory, without the suffix */
		int error;		 /* a negative errno if it could not be read */
		struct pnr_text text;
	} * items;
	size_t count;
};

/* Reads each @folder/NAME@suffix. The suffix may be a name beneath NAME, such as "/report". */
int pnr_pmxcfs_read_folder(const struct pnr_ctx *ctx, const char *folder, const char *suffix,
			   struct pnr_pmxcfs_files *ret, struct pnr_error *err);
void pnr_drop_pmxcfs_files(struct pnr_pmxcfs_files *files);
